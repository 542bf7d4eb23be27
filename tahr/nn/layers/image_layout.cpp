#include "tahr/nn/layers/image_layout.h"

#include <numeric>

#include "tahr/core/text.h"
#include "tahr/graph/ops/movement.h"
#include "tahr/nn/layer_impl.h"

namespace tahr {

int spatial_rank(std::string_view class_name) { return class_name[class_name.find_first_of("123")] - '0'; }

void describe_choice(Fields& fields, std::string_view name, std::string& value,
                     const std::vector<std::string>& choices) {
  const Fields::Rules rules = fields(name, value);
  value = lowercase(value);
  if (std::ranges::count(choices, value) == 0) rules.one_of(choices);
}

void describe_data_format(Fields& fields, std::string& data_format) {
  describe_choice(fields, "data_format", data_format, {"channels_last", "channels_first"});
}

ImageLayout::ImageLayout(std::string_view class_name, std::string_view data_format)
    : rank_(spatial_rank(class_name)), channels_first_(data_format == "channels_first") {}

std::vector<int> ImageLayout::spatial_axes() const {
  std::vector<int> axes(rank_);
  std::iota(axes.begin(), axes.end(), channels_first_ ? 2 : 1);
  return axes;
}

void ImageLayout::expect(const Shape& shape) const {
  const char* spatial = rank_ == 1 ? "steps" : rank_ == 2 ? "height, width" : "depth, height, width";
  expect_rank(shape, rank_ + 2,
              channels_first_ ? sprint("(batch, channels, {})", spatial) : sprint("(batch, {}, channels)", spatial));
}

Tensor ImageLayout::to_channels_last(const Tensor& x) const {
  expect(x.shape());
  return channels_first_ ? ops::moveaxis(x, 1, -1) : x.with_mask({});
}

Tensor ImageLayout::from_channels_last(const Tensor& x) const { return channels_first_ ? ops::moveaxis(x, -1, 1) : x; }

void require_room(const Tensor& x, std::string_view padding, const Ints& size, const Ints& dilation) {
  for (int axis = 0; axis < std::ssize(size); ++axis) {
    const int64_t extent = (size[axis] - 1) * (dilation.empty() ? 1 : dilation[axis]) + 1;
    if (x.size(axis + 1) >= (padding == "valid" ? extent : 1)) continue;
    fail(
        "Its window spans {} positions of an axis that has only {}. Use padding \"same\", a smaller window or a larger "
        "input, or shrink the input less in the layers before.",
        extent, x.size(axis + 1));
  }
}

void refuse_strides_with_dilation(std::string_view class_name, const Ints& strides, const Ints& dilation) {
  if (std::ranges::max(strides) == 1 || std::ranges::max(dilation) == 1) return;
  fail("{} can't have both 'strides' and 'dilation_rate' above 1. Set one of them to 1.", class_name);
}

void describe_steps(Fields& fields, std::string_view name, Ints& steps) {
  const int rank = spatial_rank(fields.owner());
  fields.sizes(name, steps, rank).between(1, kMostWindowSize);
  if (steps.empty()) steps.assign(rank, 1);
}

}  // namespace tahr

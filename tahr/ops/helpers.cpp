#include "tahr/ops/helpers.h"

#include "tahr/graph/autodiff.h"

namespace tahr {

Tensor last_axis_at(const Tensor& x, int64_t index) { return ops::get_item(x, {Index::ellipsis(), index}); }

void require_one_of(std::string_view kind, std::string_view value, const std::vector<std::string>& known) {
  if (std::ranges::count(known, value) == 0) fail_unknown(kind, value, known);
}

Shape for_each_axis(const Ints& given, int count, std::string_view name, int64_t least) {
  const auto is_wrong = [&](int64_t value) { return value < least || value > INT32_MAX; };
  if ((given.size() != 1 && std::ssize(given) != count) || std::ranges::any_of(given, is_wrong)) {
    fail("'{}' must be a number of {} or more, or one for each of {} axes, and is {}.", name, least, count,
         Config::list_of(given));
  }
  return given.size() == 1 ? Shape(count, given[0]) : Shape(given);
}

Tensor pad_axis(const Tensor& x, int axis, int64_t before, int64_t after, const Tensor& fill) {
  Widths widths(x.rank());
  widths[x.shape().axis(axis)] = {before, after};
  return ops::pad(x, widths, "constant", fill);
}

Tensor windows_along(const Tensor& x, int axis, int64_t size, int64_t stride, int64_t dilation) {
  if (std::min({size, stride, dilation}) < 1 || std::max({size, stride, dilation}) > INT32_MAX) {
    fail("A window needs a positive size, stride and dilation.");
  }
  const int at = x.shape().axis(axis);
  const int64_t room = x.size(at) - (size - 1) * dilation - 1;
  const Shape grid{room < 0 ? 0 : room / stride + 1, size};
  if (size != stride || dilation > 1)
    return ops::take(x, ops::iota(grid, 0) * stride + ops::iota(grid, 1) * dilation, at);
  return ops::reshape(ops::slice_axis(x, at, 0, grid.elements()), x.shape().sub(0, at) + grid + x.shape().from(at + 1));
}

Tensor adjoint(const std::function<Tensor(const Tensor&)>& linear, const Shape& shape, const Tensor& y) {
  const Tensors x = detached({ops::zeros(shape, y.dtype())});
  const Tensor forward = linear(x[0]);
  if (forward.shape() != y.shape()) {
    fail("A result of the shape {} needs an input of the shape {}, and got {}.", shape, forward.shape(), y.shape());
  }
  return or_zeros(vjp({forward}, {y}, x)[0], x[0]);
}

std::pair<int64_t, int64_t> padding_for(std::string_view padding, int64_t size, int64_t extent, int64_t stride) {
  require_one_of("padding", lowercase(padding), {"valid", "same"});
  if (lowercase(padding) == "valid") return {0, 0};
  const Window window = Window{.size = {extent, 1}, .strides = {stride, 1}}.padded_same({size, 1});
  return {window.pad_low[0], window.pad_high[0]};
}

ChannelsLast::ChannelsLast(const Tensor& given, int dimensions, DataFormat format)
    : was_batched(given.rank() == dimensions + 2), was_first_(format == "channels_first") {
  require_one_of("data format", format.value_or("channels_last"), {"channels_last", "channels_first"});
  if (!was_batched && given.rank() != dimensions + 1) {
    fail("Expected {} axes with the channels, or {} with a batch too, and got the shape {}.", dimensions + 1,
         dimensions + 2, given.shape());
  }
  x = was_batched ? given : ops::expand_dims(given, 0);
  if (was_first_) x = ops::moveaxis(x, 1, -1);
}

Tensor ChannelsLast::restored(const Tensor& result) const {
  const Tensor moved = was_first_ ? ops::moveaxis(result, -1, 1) : result;
  return was_batched ? moved : ops::squeeze(moved, 0);
}

}  // namespace tahr

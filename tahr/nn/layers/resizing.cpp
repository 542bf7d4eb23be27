#include "tahr/nn/layers/resizing.h"

#include "tahr/core/text.h"
#include "tahr/data/images/resampling.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/image_layout.h"

namespace tahr {
namespace {

Tensor pad(const Tensor& x, const ImageLayout& layout, const Margins& margins) {
  layout.expect(x.shape());
  std::vector<std::pair<int64_t, int64_t>> widths(x.shape().size());
  for (size_t i = 0; const int axis : layout.spatial_axes()) {
    const Ints& margin = margins[i++];
    widths[axis] = {margin[0], margin[1]};
  }
  return ops::pad(x, widths);
}

Tensor crop(Tensor x, const ImageLayout& layout, const Margins& margins) {
  layout.expect(x.shape());
  for (size_t i = 0; const int axis : layout.spatial_axes()) {
    const Ints& margin = margins[i++];
    if (margin[0] + margin[1] >= x.size(axis)) {
      fail("Cropping {} and {} leaves nothing of axis {}, whose size is {}. Crop less.", margin[0], margin[1], axis,
           x.size(axis));
    }
    x = ops::slice_axis(x, axis, margin[0], x.size(axis) - margin[1]);
  }
  return x;
}

/// Makes each position along an axis into `factor`, each a weighted sum of its neighbours.
Tensor interpolate(const Tensor& x, int axis, int64_t factor, std::string_view interpolation) {
  const int64_t radius = interpolation_radius(interpolation);
  if (radius == 0) return ops::repeat(x, factor, axis);
  // All positions that are a radius away from both ends have the same weights, so a short axis has every kind.
  const int64_t size = x.size(axis);
  const int64_t kinds = std::min(size, 2 * radius + 1);
  const Tensor positions = ops::arange(size);
  const Tensor kind_of = ops::maximum(ops::minimum(positions, radius), positions + (kinds - size));
  Arrays by_shift;
  const Shape trailing(static_cast<size_t>(x.rank() - axis - 1), 1);
  while (std::ssize(by_shift) <= 2 * radius) by_shift.push_back(Array::zeros(Shape{kinds, factor} + trailing));
  for (int64_t position = 0; position < kinds * factor; ++position) {
    const Blend blend = blend_at(position, kinds, kinds * factor, interpolation);
    for (int64_t shift = blend.first - position / factor + radius; const double weight : blend.weights) {
      by_shift[shift++].data<float>()[position] = static_cast<float>(weight);
    }
  }

  std::vector<std::pair<int64_t, int64_t>> widths(x.shape().size());
  widths[axis] = {radius, radius};
  const Tensor padded = ops::pad(x, widths);
  Tensor total;
  for (int64_t shift = 0; shift <= 2 * radius; ++shift) {
    const Tensor neighbours = ops::expand_dims(ops::slice_axis(padded, axis, shift, shift + size), axis + 1);
    const Tensor term = neighbours * ops::take(Tensor(by_shift[shift]), kind_of);
    total = total.defined() ? total + term : term;
  }
  return ops::reshape(total, x.shape().with(axis, size * factor));
}

Tensor resize(const Tensor& x, const ZeroPadding1DOptions& options) {
  return pad(x, {"1D", options.data_format}, Margins(std::vector{options.padding}));
}

Tensor resize(const Tensor& x, const ZeroPadding2DOptions& options) {
  return pad(x, {options.padding.size() == 2 ? "2D" : "3D", options.data_format}, options.padding);
}

Tensor resize(const Tensor& x, const Cropping1DOptions& options) {
  return crop(x, {"1D", "channels_last"}, Margins(std::vector{options.cropping}));
}

Tensor resize(const Tensor& x, const Cropping2DOptions& options) {
  return crop(x, {"2D", options.data_format}, options.cropping);
}

Tensor resize(const Tensor& x, const Cropping3DOptions& options) {
  return crop(x, {"3D", options.data_format}, options.cropping);
}

Tensor resize(Tensor x, const UpSampling3DOptions& options) {
  const ImageLayout layout("3D", options.data_format);
  layout.expect(x.shape());
  for (size_t i = 0; const int axis : layout.spatial_axes()) x = ops::repeat(x, options.size[i++], axis);
  return x;
}

Tensor resize(const Tensor& x, const UpSampling1DOptions& options) {
  ImageLayout("1D", "channels_last").expect(x.shape());
  return ops::repeat(x, options.size, 1);
}

Tensor resize(Tensor x, const UpSampling2DOptions& options) {
  const ImageLayout layout("2D", options.data_format);
  layout.expect(x.shape());
  for (size_t i = 0; const int axis : layout.spatial_axes())
    x = interpolate(x, axis, options.size[i++], options.interpolation);
  return x;
}

template <class Options>
class ResizingLayer : public Configured<Options> {
 public:
  using Configured<Options>::Configured;

  Tensor call(const Tensor& x, const Call& /*call*/) override { return resize(x.with_mask({}), this->options_); }
};

void describe_pair(Fields& fields, std::string_view name, Ints& pair, double least) {
  fields.sizes(name, pair, 2).between(least, kMostWindowSize);
  if (pair.empty()) fail("{}'s option '{}': Expected one size or 2, and got none.", fields.owner(), name);
}

void describe_margins(Fields& fields, std::string_view name, Margins& margins) {
  fields(name, margins).between(0, kMostWindowSize);
  const size_t rank = spatial_rank(fields.owner());
  if (margins.size() == 1) margins.resize(rank, Ints(margins.front()));
  for (Ints& margin : margins) {
    if (margin.size() == 1) margin.push_back(int64_t{margin.front()});
  }
  if (margins.size() == rank && std::ranges::all_of(margins, [](const Ints& pair) { return pair.size() == 2; })) return;
  fail("{}'s option '{}': Expected one number, or for each of {} axes a number or a pair (before, after).",
       fields.owner(), name, rank);
}

template <class Options, class Member, class Value>
Layer make(const char* class_name, const Options& options, Member Options::* member, Value value) {
  return make_layer<ResizingLayer<Options>>(class_name, with(options, member, Member(value)));
}

}  // namespace

void ZeroPadding1DOptions::describe(Fields& fields) {
  describe_pair(fields, "padding", padding, 0);
  describe_data_format(fields, data_format);
}

void ZeroPadding2DOptions::describe(Fields& fields) {
  describe_margins(fields, "padding", padding);
  describe_data_format(fields, data_format);
}

void Cropping1DOptions::describe(Fields& fields) { describe_pair(fields, "cropping", cropping, 0); }

void Cropping2DOptions::describe(Fields& fields) {
  describe_margins(fields, "cropping", cropping);
  describe_data_format(fields, data_format);
}

void Cropping3DOptions::describe(Fields& fields) {
  describe_margins(fields, "cropping", cropping);
  describe_data_format(fields, data_format);
}

void UpSampling3DOptions::describe(Fields& fields) {
  describe_steps(fields, "size", size);
  describe_data_format(fields, data_format);
}

void UpSampling1DOptions::describe(Fields& fields) { fields("size", size).between(1, kMostWindowSize); }

void UpSampling2DOptions::describe(Fields& fields) {
  describe_pair(fields, "size", size, 1);
  describe_data_format(fields, data_format);
  describe_choice(fields, "interpolation", interpolation, interpolation_names());
}

ZeroPadding1D::ZeroPadding1D(int64_t padding, const ZeroPadding1DOptions& options)
    : Layer(make("ZeroPadding1D", options, &ZeroPadding1DOptions::padding, padding)) {}

ZeroPadding1D::ZeroPadding1D(std::initializer_list<int64_t> padding, const ZeroPadding1DOptions& options)
    : Layer(make("ZeroPadding1D", options, &ZeroPadding1DOptions::padding, padding)) {}

ZeroPadding2D::ZeroPadding2D(int64_t padding, const ZeroPadding2DOptions& options)
    : Layer(make("ZeroPadding2D", options, &ZeroPadding2DOptions::padding, padding)) {}

ZeroPadding2D::ZeroPadding2D(std::initializer_list<Ints> padding, const ZeroPadding2DOptions& options)
    : Layer(make("ZeroPadding2D", options, &ZeroPadding2DOptions::padding, padding)) {}

Cropping1D::Cropping1D(int64_t cropping, const Cropping1DOptions& options)
    : Layer(make("Cropping1D", options, &Cropping1DOptions::cropping, cropping)) {}

Cropping1D::Cropping1D(std::initializer_list<int64_t> cropping, const Cropping1DOptions& options)
    : Layer(make("Cropping1D", options, &Cropping1DOptions::cropping, cropping)) {}

Cropping2D::Cropping2D(int64_t cropping, const Cropping2DOptions& options)
    : Layer(make("Cropping2D", options, &Cropping2DOptions::cropping, cropping)) {}

Cropping2D::Cropping2D(std::initializer_list<Ints> cropping, const Cropping2DOptions& options)
    : Layer(make("Cropping2D", options, &Cropping2DOptions::cropping, cropping)) {}

UpSampling1D::UpSampling1D(int64_t size, const UpSampling1DOptions& options)
    : Layer(make("UpSampling1D", options, &UpSampling1DOptions::size, size)) {}

UpSampling2D::UpSampling2D(const Ints& size, const UpSampling2DOptions& options)
    : Layer(make("UpSampling2D", options, &UpSampling2DOptions::size, size)) {}

ZeroPadding3D::ZeroPadding3D(int64_t padding, const ZeroPadding3DOptions& options)
    : Layer(make("ZeroPadding3D", options, &ZeroPadding3DOptions::padding, padding)) {}

ZeroPadding3D::ZeroPadding3D(std::initializer_list<Ints> padding, const ZeroPadding3DOptions& options)
    : Layer(make("ZeroPadding3D", options, &ZeroPadding3DOptions::padding, padding)) {}

Cropping3D::Cropping3D(int64_t cropping, const Cropping3DOptions& options)
    : Layer(make("Cropping3D", options, &Cropping3DOptions::cropping, cropping)) {}

Cropping3D::Cropping3D(std::initializer_list<Ints> cropping, const Cropping3DOptions& options)
    : Layer(make("Cropping3D", options, &Cropping3DOptions::cropping, cropping)) {}

UpSampling3D::UpSampling3D(const Ints& size, const UpSampling3DOptions& options)
    : Layer(make("UpSampling3D", options, &UpSampling3DOptions::size, size)) {}

void register_resizing(Registry<Layer>& registry) {
  register_layer<ResizingLayer<ZeroPadding1DOptions>>(registry, {"ZeroPadding1D"});
  register_layer<ResizingLayer<ZeroPadding2DOptions>>(registry, {"ZeroPadding2D", "ZeroPadding3D"});
  register_layer<ResizingLayer<Cropping1DOptions>>(registry, {"Cropping1D"});
  register_layer<ResizingLayer<Cropping2DOptions>>(registry, {"Cropping2D"});
  register_layer<ResizingLayer<UpSampling1DOptions>>(registry, {"UpSampling1D"});
  register_layer<ResizingLayer<UpSampling2DOptions>>(registry, {"UpSampling2D"});
  register_layer<ResizingLayer<Cropping3DOptions>>(registry, {"Cropping3D"});
  register_layer<ResizingLayer<UpSampling3DOptions>>(registry, {"UpSampling3D"});
}

}  // namespace tahr

#include "tahr/nn/layers/reshaping.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/image_layout.h"

namespace tahr {
namespace {

Tensor rearrange(const Tensor& x, const FlattenOptions& options) {
  const bool moves = options.data_format == "channels_first" && x.rank() > 1;
  return ops::reshape(moves ? ops::moveaxis(x, 1, -1) : x, {x.size(0), x.shape().from(1).elements()});
}

Tensor rearrange(const Tensor& x, const ReshapeOptions& options) {
  const int64_t count = x.shape().from(1).elements();
  Shape target(options.target_shape);
  const auto open = std::ranges::find(target, -1);
  if (open != target.end()) {
    *open = 1;
    *open = count / target.elements();
  }
  if (target.elements() != count) {
    // A size that the model leaves open may yet fit.
    if (open_shapes(std::vector<Shape>{x.shape()})[0].from(1) != x.shape().from(1))
      return ops::zeros(Shape{x.size(0)} + target, x.dtype());
    fail("Each sample has {} values, which don't fill the target_shape {}. Change that, and leave the batch out of it.",
         count, Config::list_of(options.target_shape));
  }
  return ops::reshape(x, Shape{x.size(0)} + target);
}

Tensor rearrange(const Tensor& x, const PermuteOptions& options) {
  std::vector<int> order{0};
  for (const int64_t axis : options.dims) order.push_back(static_cast<int>(axis));
  expect_rank(x.shape(), static_cast<int>(order.size()), "of the batch and of 'dims'");
  return ops::transpose(x, order);
}

Tensor rearrange(const Tensor& x, const RepeatVectorOptions& options) {
  expect_rank(x.shape(), 2, "(batch, features)");
  return ops::broadcast_to(ops::expand_dims(x, 1), {x.size(0), options.n, x.size(1)});
}

template <class Options>
class ReshapingLayer : public Configured<Options> {
 public:
  using Configured<Options>::Configured;

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    expect_min_rank(x.shape(), 1);
    return rearrange(x.with_mask({}), this->options_);
  }
};

class IdentityLayer : public Configured<LayerOptions, LayerImpl> {
 public:
  using Configured::Configured;

  Tensors call(const Tensors& inputs, const Call& /*call*/) override { return inputs; }
};

}  // namespace

void FlattenOptions::describe(Fields& fields) { describe_data_format(fields, data_format); }

void ReshapeOptions::describe(Fields& fields) {
  fields("target_shape", target_shape).required();
  const auto unusual = std::ranges::count_if(target_shape, [](int64_t size) { return size < 1; });
  if (unusual <= 1 && unusual == std::ranges::count(target_shape, -1)) return;
  fail("Reshape's option 'target_shape': Expected sizes of 1 or more, with at most one -1, and got {}.",
       Config::list_of(target_shape));
}

void PermuteOptions::describe(Fields& fields) {
  fields("dims", dims).required();
  for (int64_t axis = 1; axis <= std::ssize(dims); ++axis) {
    if (std::ranges::find(dims, axis) != dims.end()) continue;
    fail("Permute's option 'dims': Expected each of the axes 1 to {} once, and got {}. The batch axis stays first.",
         dims.size(), Config::list_of(dims));
  }
}

void RepeatVectorOptions::describe(Fields& fields) { fields("n", n).required().at_least(1); }

Flatten::Flatten(const FlattenOptions& options)
    : Layer(make_layer<ReshapingLayer<FlattenOptions>>("Flatten", options)) {}

Reshape::Reshape(const Shape& target_shape, const ReshapeOptions& options)
    : Layer(make_layer<ReshapingLayer<ReshapeOptions>>(
          "Reshape", with(options, &ReshapeOptions::target_shape, Ints(target_shape)))) {}

Permute::Permute(const std::vector<int64_t>& dims, const PermuteOptions& options)
    : Layer(make_layer<ReshapingLayer<PermuteOptions>>("Permute", with(options, &PermuteOptions::dims, dims))) {}

RepeatVector::RepeatVector(int64_t n, const RepeatVectorOptions& options)
    : Layer(
          make_layer<ReshapingLayer<RepeatVectorOptions>>("RepeatVector", with(options, &RepeatVectorOptions::n, n))) {}

Identity::Identity(const LayerOptions& options) : Layer(make_layer<IdentityLayer>("Identity", options)) {}

void register_reshaping(Registry<Layer>& registry) {
  register_layer<ReshapingLayer<FlattenOptions>>(registry, {"Flatten"});
  register_layer<ReshapingLayer<ReshapeOptions>>(registry, {"Reshape"});
  register_layer<ReshapingLayer<PermuteOptions>>(registry, {"Permute"});
  register_layer<ReshapingLayer<RepeatVectorOptions>>(registry, {"RepeatVector"});
  register_layer<IdentityLayer>(registry, {"Identity"});
}

}  // namespace tahr

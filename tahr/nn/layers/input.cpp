#include "tahr/nn/layers/input.h"

#include "tahr/core/text.h"
#include "tahr/graph/node.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layers/tables/categories.h"

namespace tahr {
namespace {

struct InputLayerOptions {
  Shape batch_shape;
  std::string dtype = "float32";
  std::string name;
  bool trainable = true;

  void describe(Fields& fields) {
    fields("batch_shape", batch_shape).required().at_least(0);
    fields("dtype", dtype);
    fields.absent({"sparse", "ragged", "optional"});
  }
};

class InputLayer : public Configured<InputLayerOptions, LayerImpl> {
 public:
  using Configured::Configured;

  Tensors call(const Tensors& /*inputs*/, const Call& /*call*/) override {
    fail("An input layer can't be called. It starts a model.");
  }

  Tensors inputs() const override { return outputs(); }

  Tensor tensor() {
    if (const auto node = made_.lock()) return Tensor::of(node);
    if (options_.batch_shape.empty()) fail("The Input '{}' has no axes. Expected at least one, for the batch.", name());
    const TensorType type{options_.dtype == "string" ? kTextType : parse_dtype(options_.dtype), options_.batch_shape};
    const Tensor result = LayerCall::record(handle(), {}, {}, {type}).front();
    made_ = result.node().shared_from_this();
    return result;
  }

 private:
  std::weak_ptr<const Node> made_;
};

}  // namespace

Tensor Input(const Shape& shape, const InputOptions& options) {
  const Shape batch_shape = Shape{options.batch_size.value_or(kAnySize)} + shape;
  return input_tensor(
      make_layer<InputLayer>("InputLayer", InputLayerOptions{batch_shape, options.dtype, options.name}));
}

Tensor input_tensor(const Layer& input_layer) {
  auto* input = dynamic_cast<InputLayer*>(&input_layer.impl());
  if (!input) fail("Expected an InputLayer, and got '{}' ({}).", input_layer.name(), input_layer.class_name());
  const Tensor result = input->tensor();
  input_layer.build(std::vector<Shape>());
  return result;
}

bool is_input(const Tensor& tensor) { return tensor.is_symbolic() && LayerCall::of(tensor).inputs.empty(); }

void register_input(Registry<Layer>& registry) { register_layer<InputLayer>(registry, {"InputLayer"}); }

}  // namespace tahr

// What every layer must do. A new layer adds its rows to `cases`, and gets each check below.

#include <cmath>
#include <set>

#include "tahr/backends/reference/reference.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/runtime/jit.h"
#include "tahr/runtime/trace.h"
#include "tests/support/expect.h"

namespace tahr {
namespace {

using testing::close;
using testing::random_floats;

/// What a layer does when its inputs carry padding masks.
enum class Mask : uint8_t {
  /// It computes what it would without them, and its output has none.
  Dropped,
  /// Its output has a mask, and padding has no effect on the positions which that keeps.
  Kept,
  /// Its output has a mask, but padding affects the other positions.
  Carried,
  /// Its output has no mask, and padding has no effect on it.
  Consumed,
  /// It makes a mask of its own.
  Made,
  /// It refuses a padding mask.
  Refused,
};
using enum Mask;

struct LayerCase {
  std::string class_name;
  /// JSON, with single quotes. A wrapped layer is `{'class_name': ..., 'config': ...}`.
  std::string config;
  /// Batch axis included.
  std::vector<Shape> shapes;
  Mask mask = Dropped;
  /// If set, the inputs are whole numbers below it.
  int64_t ids = 0;
};

const std::vector<LayerCase>& cases() {
  const Shape rows{3, 4};
  const Shape steps{3, 6, 4};
  const Shape image{3, 6, 5, 4};
  const Shape volume{3, 4, 3, 3, 2};
  const Shape rgb{3, 6, 5, 3};
  // clang-format off
  static const std::vector<LayerCase> table{
      {"Dense", "'units': 5, 'activation': 'tanh', 'kernel_regularizer': 'l2', 'activity_regularizer': 'l1'", {steps}, Kept},

      {"Conv1D", "'filters': 6, 'kernel_size': 3, 'padding': 'causal', 'dilation_rate': 2, 'groups': 2", {steps}},
      {"Conv1D", "'filters': 2, 'kernel_size': 2, 'strides': 2, 'data_format': 'channels_first'", {steps}},
      {"Conv2D", "'filters': 3, 'kernel_size': [3, 2], 'strides': [2, 1], 'padding': 'SAME', 'activation': 'elu'", {image}},
      {"Conv2D", "'filters': 4, 'kernel_size': 2, 'dilation_rate': 2, 'groups': 2, 'data_format': 'channels_first'", {image}},
      {"Conv1DTranspose", "'filters': 3, 'kernel_size': 2, 'strides': 3", {steps}},
      {"Conv1DTranspose", "'filters': 3, 'kernel_size': 4, 'strides': 2, 'padding': 'same', 'output_padding': 1", {steps}},
      {"Conv2DTranspose", "'filters': 2, 'kernel_size': [4, 3], 'strides': 2, 'padding': 'same'", {image}},
      {"Conv2DTranspose", "'filters': 2, 'kernel_size': 2, 'dilation_rate': 2, 'data_format': 'channels_first'", {image}},
      {"DepthwiseConv1D", "'kernel_size': 3, 'depth_multiplier': 2", {steps}},
      {"DepthwiseConv2D", "'kernel_size': 3, 'strides': 2, 'padding': 'same', 'use_bias': false", {image}},
      {"SeparableConv1D", "'filters': 3, 'kernel_size': 2, 'dilation_rate': 2", {steps}},
      {"SeparableConv2D", "'filters': 3, 'kernel_size': 3, 'padding': 'same', 'depth_multiplier': 2", {image}},

      {"MaxPooling1D", "'pool_size': 3, 'strides': 2, 'padding': 'same'", {steps}},
      {"MaxPooling2D", "", {image}},
      {"AveragePooling1D", "'pool_size': 2, 'data_format': 'channels_first'", {steps}},
      {"AveragePooling2D", "'pool_size': [3, 2], 'strides': 2, 'padding': 'same'", {image}},
      {"GlobalMaxPooling1D", "", {steps}},
      {"GlobalMaxPooling2D", "'keepdims': true", {image}},
      {"GlobalAveragePooling1D", "", {steps}, Consumed},
      {"GlobalAveragePooling2D", "'data_format': 'channels_first'", {image}},

      {"ZeroPadding1D", "'padding': [2, 0]", {steps}},
      {"ZeroPadding2D", "'padding': [[1, 0], 2]", {image}},
      {"Cropping1D", "'cropping': [0, 0]", {steps}},
      {"Cropping2D", "'cropping': [[1, 2], [0, 1]], 'data_format': 'channels_first'", {image}},
      {"UpSampling1D", "'size': 3", {steps}},
      {"UpSampling2D", "'size': [2, 3]", {image}},
      {"UpSampling2D", "'interpolation': 'bilinear'", {image}},
      {"UpSampling2D", "'size': [3, 1], 'interpolation': 'lanczos3', 'data_format': 'channels_first'", {image}},

      {"Flatten", "", {rows}},
      {"Flatten", "'data_format': 'channels_first'", {image}},
      {"Reshape", "'target_shape': [-1, 2]", {steps}},
      {"Permute", "'dims': [3, 1, 2]", {image}},
      {"RepeatVector", "'n': 3", {rows}},
      {"Identity", "", {steps}, Kept},

      {"BatchNormalization", "'momentum': 0.8", {steps}, Kept},
      {"BatchNormalization", "'axis': 1, 'center': false, 'scale': false", {image}, Kept},
      {"LayerNormalization", "", {steps}, Kept},
      {"LayerNormalization", "'axis': [1, 3], 'center': false", {image}, Carried},
      {"LayerNormalization", "'rms_scaling': true", {steps}, Kept},
      {"GroupNormalization", "'groups': 2", {image}, Carried},
      {"GroupNormalization", "'groups': -1, 'axis': 1", {image}, Carried},
      {"UnitNormalization", "", {steps}, Kept},
      {"RMSNormalization", "", {steps}},
      {"Normalization", "'axis': [1, 2]", {steps}, Kept},
      {"Normalization", "'mean': [1, 2, 3, 4], 'variance': [4, 3, 2, 1], 'invert': true", {steps}, Kept},
      {"Rescaling", "'scale': [1, 2, 3, 4], 'offset': -1", {steps}, Kept},

      {"Add", "", {steps, steps, steps}, Kept},
      {"Add", "", {steps, rows}, Carried},
      {"Subtract", "", {steps, steps}, Kept},
      {"Multiply", "", {steps, steps}, Kept},
      {"Average", "", {steps, steps}, Kept},
      {"Maximum", "", {steps, steps}, Kept},
      {"Minimum", "", {steps, steps, steps}, Kept},
      {"Concatenate", "", {steps, {3, 6, 2}}, Kept},
      {"Concatenate", "'axis': 1", {steps, {3, 2, 4}}, Kept},
      {"Dot", "'axes': -1, 'normalize': true", {rows, rows}},
      {"Dot", "'axes': [2, 3]", {steps, image}},

      {"Activation", "'activation': 'gelu'", {steps}, Kept},
      {"ReLU", "'max_value': 1, 'negative_slope': 0.1, 'threshold': 0.2", {steps}, Kept},
      {"ThresholdedReLU", "'theta': 0.5", {steps}, Kept},
      {"LeakyReLU", "", {steps}, Kept},
      {"PReLU", "'shared_axes': [1, 2]", {image}, Kept},
      {"ELU", "'alpha': 0.5", {steps}, Kept},
      {"Softmax", "", {steps}, Refused},
      {"Softmax", "'axis': [1, 2]", {image}, Refused},

      {"Dropout", "'rate': 0.3", {steps}, Kept},
      {"Dropout", "'rate': 0.5, 'noise_shape': [null, 1, 4], 'seed': 7", {steps}, Kept},
      {"AlphaDropout", "'rate': 0.3", {steps}, Kept},
      {"SpatialDropout1D", "'rate': 0.3", {steps}, Kept},
      {"SpatialDropout2D", "'rate': 0.3, 'data_format': 'channels_first'", {image}, Kept},
      {"SpatialDropout3D", "'rate': 0.3", {{3, 2, 2, 2, 4}}, Kept},
      {"GaussianDropout", "'rate': 0.3", {steps}, Kept},
      {"GaussianNoise", "'stddev': 0.3", {steps}, Kept},
      {"ActivityRegularization", "'l1': 0.1, 'l2': 0.2", {steps}, Kept},

      {"Embedding", "'input_dim': 7, 'output_dim': 4", {{3, 6}}, Dropped, 7},
      {"Embedding", "'input_dim': 3, 'output_dim': 4, 'mask_zero': true", {{3, 6}}, Made, 3},
      {"Masking", "'mask_value': 2", {steps}, Made},
      {"AddLoss", "", {steps}, Kept},
      {"AddMetric", "'metric_name': 'level'", {steps}, Kept},

      {"EinsumDense", "'equation': 'abc,cde->abde', 'output_shape': [null, 2, 3], 'bias_axes': 'de'", {steps}},
      {"SimpleRNN", "'units': 3, 'return_sequences': true, 'dropout': 0.2", {steps}, Kept},
      {"LSTM", "'units': 3, 'return_state': true, 'recurrent_dropout': 0.2", {steps}, Consumed},
      {"LSTM", "'units': 3, 'stateful': true, 'go_backwards': true", {steps}, Consumed},
      {"GRU", "'units': 3, 'return_sequences': true", {steps}, Kept},
      {"GRU", "'units': 3, 'reset_after': false", {steps}, Consumed},
      {"Bidirectional", "'layer': {'class_name': 'GRU', 'config': {'units': 2, 'return_sequences': true}}", {steps}, Kept},
      {"TimeDistributed", "'layer': {'class_name': 'Dense', 'config': {'units': 2}}", {steps}, Kept},
      {"MultiHeadAttention", "'num_heads': 2, 'key_dim': 3, 'dropout': 0.1", {steps, {3, 5, 2}}, Kept},
      {"Attention", "'use_scale': true", {steps, {3, 5, 4}}, Kept},
      {"AdditiveAttention", "", {steps, {3, 5, 4}}, Kept},
      {"GroupedQueryAttention", "'head_dim': 2, 'num_query_heads': 4, 'num_key_value_heads': 2", {steps, {3, 5, 4}}, Kept},
      {"RNN", "'cell': {'class_name': 'GRUCell', 'config': {'units': 2}}, 'return_sequences': true", {steps}, Kept},
      {"SimpleRNNCell", "'units': 4", {rows, rows}},
      {"GRUCell", "'units': 4", {rows, rows}},
      {"LSTMCell", "'units': 4", {rows, rows, rows}},
      {"LayerScale", "'init_values': 0.5, 'projection_dim': 4", {steps}},
      {"ReversibleEmbedding", "'input_dim': 7, 'output_dim': 4", {{3, 6}}, Dropped, 7},

      {"Conv3D", "'filters': 2, 'kernel_size': 2, 'strides': [2, 1, 1], 'padding': 'same'", {volume}},
      {"Conv3DTranspose", "'filters': 2, 'kernel_size': 2, 'strides': [2, 1, 1]", {volume}},
      {"MaxPooling3D", "", {volume}},
      {"AveragePooling3D", "'padding': 'same'", {volume}},
      {"GlobalMaxPooling3D", "", {volume}},
      {"GlobalAveragePooling3D", "", {volume}},
      {"AdaptiveAveragePooling1D", "'output_size': 4", {steps}},
      {"AdaptiveAveragePooling2D", "'output_size': 4", {image}},
      {"AdaptiveAveragePooling3D", "'output_size': 2", {volume}},
      {"AdaptiveMaxPooling1D", "'output_size': 4", {steps}},
      {"AdaptiveMaxPooling2D", "'output_size': 4", {image}},
      {"AdaptiveMaxPooling3D", "'output_size': 2", {volume}},
      {"ZeroPadding3D", "", {volume}},
      {"Cropping3D", "", {volume}},
      {"UpSampling3D", "", {volume}},
      {"STFTSpectrogram", "'mode': 'psd', 'frame_length': 4", {steps}},

      {"Resizing", "'height': 4, 'width': 7", {image}},
      {"CenterCrop", "'height': 4, 'width': 3", {image}},
      {"RandomCrop", "'height': 4, 'width': 3", {image}},
      {"RandomFlip", "", {image}},
      {"RandomBrightness", "'factor': 0.1, 'value_range': [-9, 9]", {image}},
      {"RandomContrast", "'factor': 0.3, 'value_range': [-9, 9]", {image}},
      {"RandomGrayscale", "", {rgb}},
      {"MixUp", "", {image}},
  };
  // clang-format on
  return table;
}

Layer create(const std::string& class_name, const Config& config) {
  Arguments arguments;
  for (const auto& [key, value] : config.as_dict()) {
    if (value.is_dict() && (key.ends_with("layer") || key == "cell")) {
      arguments.objects.entry(key) = create(value.at("class_name").as_string(), value.at("config"));
    } else {
      arguments.config.set(key, value);
    }
  }
  return layer_registry().create(class_name, arguments);
}

/// The layer's config, with those of the layers that it was made from.
Config full_config(const Layer& layer) {
  Config config = layer.config();
  for (const auto& [key, object] : layer.impl().arguments().objects) {
    const Layer* inner = std::any_cast<Layer>(&object);
    if (!inner || !inner->defined()) continue;
    config.set(key, Config::dict({{"class_name", inner->class_name()}, {"config", full_config(*inner)}}));
  }
  return config;
}

/// `a + factor * b`, in float64.
Array plus(const Array& a, double factor, const Array& b) {
  const Array sum = a.astype(DType::Float64).copy();
  const std::vector<double> others = b.to_vector<double>();
  for (size_t i = 0; double& value : sum.values<double>()) value += factor * others[i++];
  return sum;
}

/// The same graph in float64, where finite differences are exact enough.
Graph widened(const Graph& graph) {
  const auto widen = [](TensorType type) {
    return is_float(type.dtype) ? TensorType{DType::Float64, type.shape} : type;
  };
  TensorMap<Tensor> wide;
  Graph result;
  for (const Tensor& x : graph.parameters) result.parameters.push_back(wide[x] = parameter(widen(x.type())));
  for (const Node* node : ordered_nodes(graph.results)) {
    if (node->op == Op::Parameter) continue;
    Tensors inputs;
    for (const Tensor& x : node->inputs) inputs.push_back(wide.at(x));
    std::vector<TensorType> types = node->types;
    Attribute attribute = node->attribute;
    if (auto* scan = std::get_if<ScanSpec>(&attribute)) scan->body = std::make_shared<Graph>(widened(*scan->body));
    if (node->op != Op::Constant && node->op != Op::Bitcast) std::ranges::transform(types, types.begin(), widen);
    for (const Tensor& y : make_node(node->op, inputs, types, attribute)) {
      wide[node->output(y.index())] = y.type() == widen(y.type()) ? y : make_op(Op::Convert, {y}, widen(y.type()));
    }
  }
  for (const Tensor& y : graph.results) result.results.push_back(wide.at(y));
  return result;
}

class LayerContract : public ::testing::TestWithParam<size_t> {
 protected:
  const LayerCase& row() const { return cases()[GetParam()]; }

  /// The same layer each time, random state included. Its weights are moved off their zeros and ones.
  Layer make(const Layer& like = {}) const {
    set_random_seed(1);
    std::string json = "{" + row().config + "}";
    std::ranges::replace(json, '\'', '"');
    const Layer layer = like.defined() ? create(like.class_name(), Config::parse(full_config(like).dump()))
                                       : create(row().class_name, Config::parse(json));
    layer.call(symbolic_inputs(false));
    for (uint32_t seed = 100; const Variable& weight : layer.weights()) {
      if (is_float(weight.dtype())) weight.assign(plus(weight.array(), 0.2, random_floats(weight.shape(), seed++)));
    }
    return layer;
  }

  Tensors symbolic_inputs(bool open_batch) const {
    Tensors inputs;
    for (const Shape& shape : row().shapes) {
      inputs.push_back(
          Input(shape.from(1), {open_batch ? std::nullopt : std::optional(shape[0]), row().ids ? "int32" : "float32"}));
    }
    return inputs;
  }

  Tensors data(uint32_t seed = 0) const {
    Tensors inputs;
    for (const Shape& shape : row().shapes) {
      inputs.emplace_back(row().ids ? testing::random_ints(shape, row().ids, ++seed) : random_floats(shape, ++seed));
    }
    return inputs;
  }

  /// A training call's outputs, and then a loss that depends on each of their elements in another way.
  static Tensors outputs_and_loss(const Layer& layer, const Tensors& inputs) {
    Tensors results = layer.call(inputs, {.training = true});
    Tensor loss = 0.0;
    for (uint32_t seed = 200; const Tensor& y : results) loss = loss + ops::sum(y * random_floats(y.shape(), seed++));
    for (const Tensor& penalty : layer.losses()) loss = loss + penalty;
    results.push_back(loss);
    return results;
  }

  /// All that a training step gives: outputs, loss, gradients and the state that follows.
  Arrays step(const Layer& layer, const std::string& device) const {
    const auto scope = Strategy(device).scope();
    const Tensors results = jit([&](const Tensors& inputs) {
      Tensors found = outputs_and_loss(layer, inputs);
      const Tensor loss = found.back();
      for (const Tensor& gradient : grad(loss, layer.trainable_variables())) found.push_back(gradient);
      for (const Tensor& gradient : row().ids ? Tensors() : grad(loss, inputs)) found.push_back(gradient);
      return found;
    })(data());
    Arrays arrays;
    for (const Tensor& result : results) arrays.push_back(result.array());
    for (const Variable& variable : layer.variables()) arrays.push_back(variable.array());
    return arrays;
  }

  /// Masks every third position, from a place that depends on the row, and puts `fill` there.
  Tensors padded(const Tensors& fill) const {
    Tensors inputs = data();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape shape = inputs[i].shape().sub(0, -1);
      const Array kept = Array::empty(shape, DType::Bool);
      const int64_t length = shape.from(1).elements();
      for (int64_t at = 0; bool& flag : kept.values<bool>()) {
        flag = (at / length + at % length) % 3 != 2;
        ++at;
      }
      inputs[i] = ops::where(ops::expand_dims(kept, -1), inputs[i], fill[i]).with_mask(kept);
    }
    return inputs;
  }

 private:
  const Strategy::Scope scope_{Strategy("reference")};
};

TEST(LayerContracts, CoverEveryRegisteredLayer) {
  std::set<std::string> covered{"InputLayer", "Sequential", "Functional", "Model", "Gan"};
  // Their rounding, their random numbers or their inputs don't suit these checks. Real Keras checks them.
  covered.insert({"AugMix",
                  "AutoContrast",
                  "CategoryEncoding",
                  "ContrastLimitedAdaptiveHistogramEqualization",
                  "ConvLSTM1D",
                  "ConvLSTM2D",
                  "ConvLSTM3D",
                  "CutMix",
                  "Discretization",
                  "Equalization",
                  "GroupQueryAttention",
                  "HashedCrossing",
                  "Hashing",
                  "IntegerLookup",
                  "MelSpectrogram",
                  "Mosaic",
                  "Pipeline",
                  "RandAugment",
                  "RandomColorDegeneration",
                  "RandomColorJitter",
                  "RandomElasticTransform",
                  "RandomErasing",
                  "RandomGaussianBlur",
                  "RandomHue",
                  "RandomInvert",
                  "RandomPerspective",
                  "RandomPosterization",
                  "RandomRotation",
                  "RandomSaturation",
                  "RandomSharpness",
                  "RandomShear",
                  "RandomTranslation",
                  "RandomZoom",
                  "Solarization",
                  "SpectralNormalization",
                  "StackedRNNCells",
                  "StringLookup",
                  "TernaryDense"});
  for (const LayerCase& row : cases()) covered.insert(row.class_name);
  for (const std::string& name : layer_registry().names()) {
    EXPECT_TRUE(covered.contains(name)) << name << " needs a row in the table of layer cases.";
  }
}

TEST_P(LayerContract, InfersTheShapesThatItComputes) {
  const Layer layer = make();
  const Tensors actual = layer.call(data());
  const bool stateful = layer.config()["stateful"] == Config(true);
  const Tensors inferred = layer.call(symbolic_inputs(!stateful));
  ASSERT_EQ(inferred.size(), actual.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const Array value = actual[i].array();
    EXPECT_EQ(inferred[i].dtype(), value.dtype());
    EXPECT_EQ(inferred[i].shape().str(), (stateful ? value.shape() : value.shape().with(0, kAnySize)).str());
    EXPECT_EQ(value.shape()[0], row().shapes[0][0]);
  }
}

TEST_P(LayerContract, HasTheGradientsOfFiniteDifferences) {
  const Layer layer = make();
  Graph graph;
  Arrays values;
  Variables variables;
  for (const Tensor& x : data()) {
    graph.parameters.push_back(parameter(x.type()));
    values.push_back(x.array());
  }
  std::vector<size_t> varied;
  {
    Trace trace;
    const Tensor loss = outputs_and_loss(layer, graph.parameters).back();
    for (size_t i = 0; i < values.size() && !row().ids; ++i) varied.push_back(i);
    for (const auto& [variable, versions] : trace.variables) {
      if (variable.trainable()) varied.push_back(graph.parameters.size());
      graph.parameters.push_back(versions.front());
      variables.push_back(variable);
    }
    graph.results = {loss};
    for (const size_t i : varied) graph.results.push_back(grad(loss, graph.parameters[i]));
  }
  for (const Variable& variable : variables) values.push_back(variable.array());
  for (Array& value : values) value = is_float(value.dtype()) ? value.astype(DType::Float64) : value;
  graph = widened(graph);
  const Arrays gradients = reference::evaluate(graph, values);
  graph.results.resize(1);

  constexpr double kStep = 1e-6;
  ASSERT_EQ(varied.size(), layer.trainable_variables().size() + (row().ids ? 0 : row().shapes.size()));
  for (uint32_t k = 0; k < varied.size(); ++k) {
    const Array direction = random_floats(values[varied[k]].shape(), 300 + k, DType::Float64);
    const auto loss_at = [&](double distance) {
      Arrays moved = values;
      moved[varied[k]] = plus(moved[varied[k]], distance, direction);
      return reference::evaluate(graph, moved).front().item();
    };
    double slope = 0;
    for (int64_t i = 0; i < direction.size(); ++i)
      slope += gradients[k + 1].data<double>()[i] * direction.data<double>()[i];
    EXPECT_NEAR(slope, (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep), 1e-6 * std::max(1.0, std::abs(slope)))
        << "argument " << varied[k];
  }
}

TEST_P(LayerContract, TreatsMasksAsListed) {
  const Mask kind = row().mask;
  const auto run = [&](const Tensors& inputs) { return make().call(inputs, {.training = true}).front(); };
  if (kind == Refused) {
    EXPECT_TRUE(testing::refuses([&] { run(padded(data())); }, {"mask"}));
    return;
  }
  const Tensor plain = run(data());
  EXPECT_EQ(plain.mask().defined(), kind == Made);
  const Tensor y = run(padded(data()));
  const Tensor mask = y.mask();
  ASSERT_EQ(mask.defined(), kind != Dropped && kind != Consumed);
  if (mask.defined()) {
    EXPECT_EQ(mask.dtype(), DType::Bool);
    ASSERT_EQ(mask.shape(), y.shape().sub(0, -1));
  }
  if (kind == Dropped || kind == Made) {
    EXPECT_TRUE(close(y.array(), plain.array()));
  }
  if (kind != Kept && kind != Consumed) return;
  const auto kept = [&](const Tensor& x) {
    return (kind == Kept ? ops::where(ops::expand_dims(mask, -1), x, 0) : x).array();
  };
  EXPECT_TRUE(close(kept(run(padded(data(50)))), kept(y)));
  if (kind == Kept) {
    EXPECT_TRUE(ops::any(mask).item());
  }
}

TEST_P(LayerContract, IsTheSameWhenMadeFromItsConfig) {
  const Layer layer = make();
  const Layer copy = make(layer);
  EXPECT_EQ(full_config(copy).dump(), full_config(layer).dump());
  EXPECT_TRUE(step(copy, "reference") == step(layer, "reference"));
}

TEST_P(LayerContract, ChangesNoWeightWhenFrozenOrInInference) {
  const Layer layer = make();
  const Arrays before = layer.get_weights();
  layer.call(data()).front().array();
  layer.set_trainable(false);
  step(layer, "reference");
  EXPECT_TRUE(layer.trainable_variables().empty());
  EXPECT_TRUE(layer.get_weights() == before);
}

TEST_P(LayerContract, GivesTheSameOnTheCpuAsOnTheReference) {
  const Arrays expected = step(make(), "reference");
  const Arrays actual = step(make(), "cpu");
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(close(actual[i], expected[i], 2e-5, 1)) << "result " << i;
}

INSTANTIATE_TEST_SUITE_P(Layers, LayerContract, ::testing::Range<size_t>(0, cases().size()), [](const auto& test) {
  return cases()[test.param].class_name + "_" + std::to_string(test.param);
});

}  // namespace
}  // namespace tahr

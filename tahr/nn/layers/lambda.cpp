#include "tahr/nn/layers/lambda.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/graph/context.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/layers/op_layers.h"
#include "tahr/nn/model.h"
#include "tahr/ops/all.h"
#include "tahr/runtime/evaluate.h"
#include "tahr/runtime/random_scope.h"
#include "tahr/runtime/strategy.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

/// For the open sizes of trial data. The second is for a function that can't take the first.
constexpr int64_t kSmallSize = 12;
constexpr int64_t kDivisibleSize = 192;

/// Seeded data of that type, with two rows if their number is open.
Tensor trial_input(const TensorType& type, int64_t open_size, HostRandom& random) {
  Shape shape = type.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kAnySize) shape[axis] = axis == 0 ? 2 : open_size;
  }
  const Array data = Array::empty(shape);
  for (float& value : data.values<float>()) value = static_cast<float>(2 * random.uniform());
  return data.astype(type.dtype);
}

bool agree(const Array& a, const Array& b) {
  const auto is_close = [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= 1e-4 * (1 + std::abs(y));
  };
  return a.shape() == b.shape() && std::ranges::equal(a.to_vector<double>(), b.to_vector<double>(), is_close);
}

/// Computes `outputs` with the same key for every random op, whatever their order.
Arrays with_fixed_noise(const std::function<Tensors()>& outputs) {
  Tensors results;
  Trace::assign_together([&] {
    const RandomScope scope([](const auto&) { return SeedGenerator(0); });
    results = outputs();
  });
  const Strategy::Scope device(Strategy("reference"));
  return evaluate(results);
}

class LambdaLayer : public LayerImpl {
 public:
  LambdaLayer(Lambda::Function function, const LayerOptions& options)
      : LayerImpl("Lambda", options.name, options.trainable), function_(std::move(function)) {}

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    note_types(inputs);
    Tensors outputs = apply(inputs, {});
    for (Tensor& output : outputs) output = output.with_mask({});
    return outputs;
  }

  TracedLambda traced() {
    const auto holds = [](const Trace::FlagRead& read) { return read.flag.peek() == read.value; };
    if (traced_ && std::ranges::all_of(flags_, holds)) return *traced_;
    try {
      if (!types_) fail("It has never been called.");
      if (has_mixed_types_) fail("It is called on inputs of different ranks or types. Use a Lambda for each.");
      traced_ = {record_for_any_batch()};
    } catch (const InputError& error) {
      traced_ = {{}, error.what()};
    }
    return *traced_;
  }

 private:
  /// The function's n-th random op has the n-th generator, as each of the saved op layers will have its own.
  Tensors apply(const Tensors& inputs, const Tensor& anchor) {
    size_t drawn = 0;
    const auto choose = [&](const std::optional<SeedGenerator>& given) {
      if (drawn == generators_.size()) generators_.push_back(given ? adopt(*given) : add_seed_generator());
      ++drawn;
      return generators_[drawn - 1];
    };
    const RandomScope scope(choose, anchor);
    return function_(inputs);
  }

  /// A generator that is made inside the function is new in each trace, so the first one is kept.
  SeedGenerator adopt(const SeedGenerator& given) {
    if (std::ranges::count(generators_, given.state(), &SeedGenerator::state) > 0) {
      return add_seed_generator(given.state().array().data<uint32_t>()[0] + generators_.size());
    }
    add_state(given.state());
    return given;
  }

  /// A size that differs between two calls is open.
  void note_types(const Tensors& inputs) {
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) types.push_back(input.type());
    const auto is_alike = [](const TensorType& a, const TensorType& b) {
      return a.dtype == b.dtype && a.shape.rank() == b.shape.rank();
    };
    has_mixed_types_ |= types_ && !std::ranges::equal(types, *types_, is_alike);
    for (size_t i = 0; types_ && !has_mixed_types_ && i < types.size(); ++i) {
      for (int axis = 0; axis < types[i].shape.rank(); ++axis) {
        if (types[i].shape[axis] != (*types_)[i].shape[axis]) types[i].shape[axis] = kAnySize;
      }
    }
    if (types != types_) traced_.reset();
    types_ = types;
  }

  Model record_for_any_batch() {
    try {
      return record(true);
    } catch (const InputError&) {
      const auto is_open = [](const TensorType& type) { return type.shape.empty() || type.shape[0] == kAnySize; };
      if (std::ranges::all_of(*types_, is_open)) throw;
      return record(false);
    }
  }

  Model record(bool any_batch) {
    const OriginScope scope(Origin{});
    Tensors inputs;
    for (const TensorType& type : *types_) {
      if (type.shape.empty()) fail("One of its inputs is a single number, and has no axis for the batch.");
      const bool is_open = any_batch || type.shape[0] == kAnySize;
      inputs.push_back(Input(type.shape.from(1), {is_open ? std::nullopt : std::optional(type.shape[0]),
                                                  std::string(to_string(type.dtype))}));
    }
    const Model model(inputs, record_outputs(inputs), {.name = name(), .allow_unused_inputs = true});
    if (!model.weights().empty()) fail("It uses the weight '{}', which isn't its own.", model.weights()[0].path());
    require_same_results(model);
    return model;
  }

  Tensors record_outputs(const Tensors& inputs) {
    const Trace trace;
    Tensors outputs = apply(autocast_inputs(inputs), inputs.front());
    flags_ = trace.flags;
    if (!trace.variables.empty()) fail("It reads the variable '{}'.", trace.variables[0].variable.path());
    for (Tensor& output : outputs) {
      if (!output.is_symbolic()) fail("One of its outputs doesn't depend on its inputs.");
      // A copy drops the mask, as the Lambda does.
      if (is_input(output)) output = ops::copy(output);
    }
    return outputs;
  }

  /// An open size reads as -1, so a function that computes with one records the wrong ops and gets no error.
  void require_same_results(const Model& model) const {
    const auto agree_at = [&](int64_t open_size) {
      HostRandom random({0, 0});
      Tensors data;
      for (const Tensor& input : model.inputs()) data.push_back(trial_input(input.type(), open_size, random));
      return std::ranges::equal(with_fixed_noise([&] { return model.call(data); }),
                                with_fixed_noise([&] { return function_(data); }), agree);
    };
    try {
      if (agree_at(kSmallSize)) return;
    } catch (const InputError&) {
      if (agree_at(kDivisibleSize)) return;
    }
    fail("It computes with a size that is open, such as the batch's. Use dim(axis) in shapes, and ops such as mean.");
  }

  Lambda::Function function_;
  std::vector<SeedGenerator> generators_;
  std::optional<std::vector<TensorType>> types_;
  bool has_mixed_types_ = false;
  /// The settings that the function read when it was recorded.
  std::vector<Trace::FlagRead> flags_;
  std::optional<TracedLambda> traced_;
};

}  // namespace

Layer Lambda::make(Function function, const LayerOptions& options) {
  return make_layer<LambdaLayer>(std::move(function), options);
}

void Lambda::expect_inputs(const Tensors& inputs, size_t count) { expect_input_count(inputs.size(), count, count); }

TracedLambda trace_lambda(const Layer& layer) {
  auto* lambda = dynamic_cast<LambdaLayer*>(&layer.impl());
  return lambda ? lambda->traced() : TracedLambda();
}

}  // namespace tahr

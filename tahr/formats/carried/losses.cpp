#include "tahr/formats/carried/losses.h"

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/formats/carried/inputs.h"
#include "tahr/formats/compile_settings.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/targets.h"

namespace tahr::carried {
namespace {

using CarriedLoss = Cargo::CarriedLoss;
using Types = std::vector<TensorType>;

CarriedLoss identified(const Config& stored) {
  if (!stored.is_dict()) return {legacy::bare_name(stored)};
  if (stored["class_name"] == "function") return {legacy::bare_name(stored["config"])};
  return {legacy::bare_name(stored["class_name"]), legacy::plain(stored["config"])};
}

/// Options tell apart two of one class.
const CarriedLoss* find_loss(const std::vector<CarriedLoss>& losses, const CarriedLoss& wanted) {
  const auto namesakes = std::ranges::count(losses, wanted.label, &CarriedLoss::label);
  const auto found = std::ranges::find_if(losses, [&](const CarriedLoss& each) {
    return each.label == wanted.label && (namesakes == 1 || each.options == wanted.options);
  });
  return found == losses.end() ? nullptr : &*found;
}

bool is_users(const Loss& loss) {
  if (!loss.defined() || loss.is_tensor()) return false;
  const std::string label = identified(loss.to_config()).label;
  return !loss_registry().contains(label) || !loss_registry().has_field_table(label) ||
         refusal([&] { legacy::refuse_lookalike(loss.to_config(), loss_registry(), {}); });
}

/// The targets that a loss might be given: like the predictions, a label for each of their rows, and those last seen.
Types likely_targets(const TensorType& prediction, const Shape& other_prediction, const Types& seen) {
  Types targets{prediction};
  if (prediction.shape.rank() > 1) targets.push_back({prediction.dtype, prediction.shape.sub(0, -1)});
  if (prediction.shape.rank() > 1) targets.push_back({prediction.dtype, prediction.shape.with(-1, 1)});
  for (TensorType target : seen) {
    for (size_t axis = 0; axis < std::min(target.shape.size(), prediction.shape.size()); ++axis) {
      if (prediction.shape[axis] != other_prediction[axis]) target.shape[axis] = prediction.shape[axis];
    }
    targets.push_back(target);
  }
  return targets;
}

/// The types that a loss's function gets, at each of the model's two examples.
std::vector<std::array<Types, 2>> likely_arguments(const Model& model) {
  const ModelInputs inputs(model);
  const std::vector<portable::Point> points = portable::find_examples(inputs.predict, inputs.types, inputs.examples);
  std::array<Types, 2> outputs;
  for (size_t side = 0; side < 2; ++side) {
    const Types types = portable::with_shapes(inputs.types, side == 0 ? points.front() : points.back());
    const TracedStep step(inputs.predict, types);
    outputs[side] = types_of(part(step.program.graph.results, step.program.updates.size()));
  }
  std::vector<std::array<Types, 2>> all;
  for (size_t i = 0; i < outputs[0].size(); ++i) {
    std::array<Types, 2> targets;
    for (size_t side = 0; side < 2; ++side)
      targets[side] = likely_targets(outputs[side][i], outputs[1 - side][i].shape, model.impl().sample.targets);
    for (size_t form = 0; form < targets[0].size(); ++form) {
      std::array<Types, 2> arguments;
      for (size_t side = 0; side < 2; ++side) {
        const TargetPair pair = align_ranks(parameter(targets[side][form]), parameter(outputs[side][i]));
        arguments[side] = {pair.y_true.type(), pair.y_pred.type()};
      }
      if (std::ranges::count(all, arguments) == 0) all.push_back(arguments);
    }
  }
  return all;
}

OpenFunction traced(const Loss& loss, const std::array<Types, 2>& arguments) {
  if (loss.has_own_call()) fail("It has a __call__ of its own.");
  const auto values_of = [&](bool is_masked) -> StepFunction {
    return [&loss, is_masked](const Tensors& x) {
      const Tensor mask = is_masked && x[1].rank() > 1 ? ops::any(x[1], -1) : Tensor();
      const Tensor values = loss.values(x[0], x[1].with_mask(mask));
      if (values.mask().defined() && !values.mask().same_as(mask)) fail("It makes a mask.");
      return Logs{{"", values}};
    };
  };
  Types types = arguments[0];
  for (size_t i = 0; i < types.size(); ++i) {
    for (size_t axis = 0; axis < types[i].shape.size(); ++axis) {
      if (types[i].shape[axis] != arguments[1][i].shape.at(axis)) types[i].shape[axis] = kAnySize;
    }
  }
  const OpenFunction function = portable::generalize(values_of(false), types, {portable::shapes_of(arguments[0])});
  if (!portable::computes_the_same(values_of(true), function)) fail("It reads the mask of the predictions.");
  return function;
}

}  // namespace

std::vector<CarriedLoss> trace_losses(const Model& model, bool may_trace, std::vector<std::string>& caveats) {
  if (!model.compiled()) return Cargo::of(model).losses;
  std::vector<CarriedLoss> losses;
  std::vector<std::array<Types, 2>> arguments;
  for (const auto& [output, loss] : model.compile_options().loss) {
    if (!is_users(loss)) continue;
    CarriedLoss carried = identified(loss.to_config());
    const auto is_same = [&](const CarriedLoss& each) {
      return each.label == carried.label && each.options == carried.options;
    };
    const auto loaded = std::ranges::find_if(Cargo::of(model).losses, is_same);
    if (loaded != Cargo::of(model).losses.end() && loss.name() == loaded->name) carried = *loaded;
    std::optional<std::string> cause;
    if (carried.functions.empty() && may_trace && ModelInputs::are_known(model)) {
      carried.name = loss.name();
      carried.reduction = loss.reduction();
      cause = refusal([&] { arguments = arguments.empty() ? likely_arguments(model) : arguments; });
      for (const std::array<Types, 2>& each : arguments) {
        const auto refused = refusal([&] { carried.functions.push_back(traced(loss, each)); });
        if (!cause) cause = refused;
      }
    }
    if (const auto twin = std::ranges::find_if(losses, is_same); twin != losses.end()) {
      const auto is_alike = [](const OpenFunction& a, const OpenFunction& b) {
        return portable::outline_at(a.variants[0], a.variants[0].example) ==
               portable::outline_at(b.variants[0], a.variants[0].example);
      };
      if (std::ranges::equal(twin->functions, carried.functions, is_alike)) continue;
      twin->functions.clear();
      caveats.push_back(
          sprint("Two losses are called '{}', so loading needs both. Give each its own name.", carried.label));
      continue;
    }
    if (carried.functions.empty() && cause && !model.impl().sample.targets.empty())
      caveats.push_back(
          sprint("The loss '{}' can't be saved as a graph, so training needs its code. {}", loss.name(), *cause));
    losses.push_back(carried);
  }
  std::erase_if(losses, [](const CarriedLoss& loss) { return loss.functions.empty(); });
  return losses;
}

std::optional<Loss> carried_loss(const Model& model, const Config& stored) {
  const CarriedLoss* found = find_loss(Cargo::of(model).losses, identified(stored));
  if (!found) return {};
  const auto values = [carried = *found](const Tensor& y_true, const Tensor& y_pred) {
    std::vector<std::string> known;
    for (const OpenFunction& function : carried.functions) {
      if (function.takes({y_true.shape(), y_pred.shape()})) return function({y_true, y_pred}).front().second;
      known.push_back(function.str());
    }
    fail("The saved graph of the loss '{}' takes targets and predictions of the shapes {}, and got {} and {}.",
         carried.name, join(known, ", or "), y_true.shape(), y_pred.shape());
  };
  return Loss(stored, found->name, values, found->reduction);
}

}  // namespace tahr::carried

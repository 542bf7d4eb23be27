#include "tahr/formats/compile_state.h"

#include <unordered_set>

#include "tahr/core/log.h"
#include "tahr/formats/compile_settings.h"
#include "tahr/formats/kept_parts.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

using legacy::OptimizerLayout;

/// Where Keras 3 has the state if a LossScaleOptimizer is around the optimizer. `kOptimizerGroup` then has that one's
/// numbers, and after them the same state again.
constexpr const char* kInnerOptimizerGroup = "optimizer/inner_optimizer/vars";

/// Where Keras's .h5 files list both. Given these, Keras 3 loses them and then can't train, so tahr doesn't write them.
constexpr const char* kListedOptimizerGroup = "optimizer_weights";
constexpr ptrdiff_t kLossScaleNumbers = 4;

/// tahr's, for an .h5 file, and for a state that isn't for just the weights that are trainable.
constexpr const char* kOwnOptimizerGroup = "tahr_optimizer_weights";
constexpr const char* kOwnLossScaleGroup = "tahr_loss_scale_optimizer";

template <class Items>
std::vector<Shape> shapes_of(const Items& items) {
  std::vector<Shape> shapes;
  for (const auto& item : items) {
    if constexpr (requires { item.shape(); }) {
      shapes.push_back(item.shape());
    } else {
      shapes.push_back(item.shape);
    }
  }
  return shapes;
}

/// An optimizer's variables, found by what they are for.
class Slots {
 public:
  explicit Slots(const Optimizer& optimizer) : all(optimizer.variables()) {
    const Variables trained = optimizer.trained_variables();
    for (const Variable& variable : trained) places_.emplace(variable.identity(), places_.size());
    layout = OptimizerLayout::of(optimizer.class_name(), optimizer.config(), shapes_of(all), shapes_of(trained), false)
                 .value_or(OptimizerLayout());
  }

  const Variable& at(size_t kind, const Variable& trained) const {
    return all[layout.position(kind, places_.at(trained.identity()))];
  }

  Variables all;
  OptimizerLayout layout;

 private:
  std::unordered_map<const void*, size_t> places_;
};

struct StoredState {
  std::string group;
  std::vector<StoredArray> arrays;
  std::vector<StoredArray> loss_scale;
};

StoredState stored_state(const KerasFile& file) {
  const auto in = [&](const char* group) { return numbered_arrays(file.weights, group); };
  StoredState state{kListedOptimizerGroup};
  if (file.layer_list && file.weights.contains(kListedOptimizerGroup)) {
    for (const auto& [name, array] : listed_arrays(file.weights, kListedOptimizerGroup)) {
      const bool is_scale = name.ends_with("/dynamic_scale") && std::ssize(state.arrays) == kLossScaleNumbers - 1;
      state.arrays.push_back(array);
      if (is_scale) state.loss_scale = std::exchange(state.arrays, {});
    }
    return state;
  }
  const bool is_wrapped = !in(kInnerOptimizerGroup).empty() || file.weights.contains(kInnerOptimizerGroup);
  state.loss_scale = in(is_wrapped ? kOptimizerGroup : kOwnLossScaleGroup);
  if (std::ssize(state.loss_scale) > kLossScaleNumbers) state.loss_scale.resize(kLossScaleNumbers);
  state.group = !in(kOwnOptimizerGroup).empty() ? kOwnOptimizerGroup
                : is_wrapped                    ? kInnerOptimizerGroup
                                                : kOptimizerGroup;
  state.arrays = in(state.group.c_str());
  return state;
}

bool is_single_number(const StoredArray& array) { return array.shape.empty(); }

/// Whether the state starts with an iteration count of 0.
bool never_stepped(const std::vector<StoredArray>& stored) {
  return stored.empty() || (is_single_number(stored[0]) && stored[0].read().item() == 0);
}

using Assignments = std::vector<std::pair<Variable, StoredArray>>;

void carry_out(const Assignments& plan) {
  // Twice, so that a damaged array changes nothing, and only one is held at a time.
  for (const bool assigns : {false, true}) {
    for (const auto& [variable, array] : plan) {
      Array value = array.read().reshape(variable.shape()).astype(variable.dtype());
      if (assigns) variable.take(std::move(value));
    }
  }
}

std::optional<Assignments> match_slots(const Slots& slots, const Variables& trained, const OptimizerLayout& layout,
                                       const std::vector<StoredArray>& stored) {
  Assignments plan;
  for (size_t kind = 0; kind < slots.layout.kinds; ++kind) {
    for (size_t i = 0; i < trained.size(); ++i) {
      plan.emplace_back(slots.at(kind, trained[i]), stored[layout.position(kind, i)]);
      if (plan.back().first.shape() != plan.back().second.shape) return {};
    }
  }
  return plan;
}

/// The single numbers: the iteration count, then the learning rate (from Keras 3 on), then Nadam's product.
void match_numbers(const Optimizer& optimizer, const Slots& slots, const std::vector<StoredArray>& stored,
                   const OptimizerLayout& layout, Assignments& plan) {
  const auto numbers = [](auto items, const OptimizerLayout& of) {
    const auto first = items.begin() + static_cast<ptrdiff_t>(of.leading);
    items.erase(first, first + static_cast<ptrdiff_t>(of.kinds * of.trained));
    return items;
  };
  const Variables wanted = numbers(slots.all, slots.layout);
  const std::vector<StoredArray> found = numbers(stored, layout);
  if (found.empty() || wanted.empty()) return;
  const bool is_nadam = optimizer.class_name() == "Nadam";
  for (size_t i = 0; i < (found.size() == wanted.size() ? found.size() : 1); ++i)
    plan.emplace_back(wanted[i], found[i]);
  if (!is_nadam || found.size() == wanted.size()) return;
  const auto iterations = found[0].read().astype(DType::Int64).to_vector<int64_t>()[0];
  const double product = legacy::nadam_product(optimizer.config(), iterations);
  plan.emplace_back(wanted.back(), StoredArray::of(Array::full({}, product)));
}

std::optional<OptimizerLayout> layout_of(const Optimizer& optimizer, const Variables& trained,
                                         const std::vector<StoredArray>& stored, const KerasFile& file) {
  return OptimizerLayout::of(optimizer.class_name(), optimizer.config(), shapes_of(stored), shapes_of(trained),
                             legacy::has_grouped_slots(file.compile, file.origin));
}

bool has_slots_for(const Optimizer& optimizer, const Variables& trained, const std::vector<StoredArray>& stored,
                   const KerasFile& file) {
  const auto layout = layout_of(optimizer, trained, stored, file);
  for (size_t i = 0; layout && layout->kinds > 0 && i < trained.size(); ++i) {
    if (stored[layout->position(0, i)].shape != trained[i].shape()) return false;
  }
  return layout.has_value();
}

/// Keras doesn't record which weights a state is for. They are the trainable ones, unless some were frozen after
/// compile.
Variables trained_in_keras(const Model& model, const std::vector<StoredArray>& stored, const KerasFile& file,
                           const Layout& layout) {
  const Variables trainable = layout.in_order(model, model.trainable_variables());
  Variables thawed = layout.in_order(model, model.weights());
  std::erase_if(thawed, [](const Variable& weight) { return !weight.trainable(); });
  const auto fits = [&](const Variables& trained) { return has_slots_for(model.optimizer(), trained, stored, file); };
  return !fits(trainable) && fits(thawed) ? thawed : trainable;
}

void assign_state(const Optimizer& optimizer, Variables trained, const std::vector<StoredArray>& stored,
                  const KerasFile& file, const StoredNames& names) {
  optimizer.build(trained);
  if (const Variables state = optimizer.state_for(trained);
      !file.origin.before(3) && shapes_of(state) == shapes_of(stored)) {
    Assignments plan;
    for (size_t i = 0; i < state.size(); ++i) plan.emplace_back(state[i], stored[i]);
    return carry_out(plan);
  }
  // Otherwise it is in an older order, or has other single numbers.
  const auto layout = layout_of(optimizer, trained, stored, file);
  const Slots slots(optimizer);
  // Keras 2 stored slots that its settings didn't use.
  const bool fits =
      layout && slots.layout.trained >= trained.size() &&
      (layout->kinds == slots.layout.kinds || (layout->kinds > slots.layout.kinds && file.origin.before(3)));
  std::optional<Assignments> plan = fits ? match_slots(slots, trained, *layout, stored) : std::nullopt;
  if (fits && file.origin.before(2, 0, 7) && !names.empty()) {
    // These versions sorted the trained weights by name.
    std::ranges::sort(trained, {}, [&](const Variable& variable) { return names.at(variable.identity()); });
    if (auto sorted = match_slots(slots, trained, *layout, stored)) plan = sorted;
  }
  if (!plan) fail("It doesn't fit the {} that the model trains.", count_of(trained.size(), "weight"));
  match_numbers(optimizer, slots, stored, *layout, *plan);
  carry_out(*plan);
}

bool has_state_for_all(const Optimizer& optimizer, const Variables& variables) {
  std::unordered_set<const void*> trained;
  for (const Variable& variable : optimizer.trained_variables()) trained.insert(variable.identity());
  return std::ranges::all_of(variables,
                             [&](const Variable& variable) { return trained.contains(variable.identity()); });
}

/// Refuses a state that the file says is another kind of optimizer's, whose slots may have the same shapes.
void require_same_class(const Optimizer& optimizer, const KerasFile& file, const std::string& group) {
  const auto found = file.weights.find(group);
  if (found == file.weights.end() || !found->second.texts.contains("name")) return;
  // Keras numbers an optimizer's default name, as in "adam_1".
  const std::string& name = found->second.texts.at("name");
  const std::string stem = name.substr(0, name.find_last_not_of("_0123456789") + 1);
  if (optimizer_registry().contains(stem) && optimizer_registry().canonical(stem) != optimizer.class_name() &&
      optimizer.config()["name"] != Config(name)) {
    fail("It is the state of {}, and the model has {}.", optimizer_registry().canonical(stem), optimizer.class_name());
  }
}

/// Keras lists a step count and a rate that it doesn't use, and then the good steps and the factor.
void take_loss_scale(const Optimizer& optimizer, const StoredState& state) {
  const std::optional<LossScale>& scale = optimizer.loss_scale();
  if (!scale || std::ssize(state.loss_scale) != kLossScaleNumbers ||
      !std::ranges::all_of(state.loss_scale, is_single_number))
    return;
  carry_out({{scale->good_steps(), state.loss_scale[2]}, {scale->factor(), state.loss_scale[3]}});
}

std::vector<StoredArray> stored_loss_scale(const Model& model) {
  if (!model.compiled() || !model.optimizer().defined()) return {};
  const std::optional<LossScale> scale = unpaused(model.optimizer()).loss_scale();
  if (!scale) return {};
  return {StoredArray::of(Array::zeros({}, DType::Int32)), StoredArray::of(Array::zeros({})),
          StoredArray::of(scale->good_steps().array()), StoredArray::of(scale->factor().array())};
}

void add_stored_arrays(Hdf5Contents& contents, const std::string& group, const std::vector<StoredArray>& arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) contents[child_path(group, std::to_string(i))].array = arrays[i];
}

void add_state_to(Hdf5Contents& contents, const std::string& group, const Model& model) {
  const Optimizer optimizer =
      model.compiled() && model.optimizer().defined() ? unpaused(model.optimizer()) : Optimizer();
  if (!optimizer.defined() || is_withheld(optimizer)) {
    if (model.impl().kept_parts) add_stored_arrays(contents, group, model.impl().kept_parts->optimizer_state);
    return;
  }
  const auto add = [&](const std::string& to, const Variables& trained) {
    add_numbered_arrays(contents, to, optimizer.state_for(trained));
    contents[to].texts["name"] = optimizer.config()["name"].as_string();
    if (!trained.empty()) note_trained(contents, to, trained);
  };
  const Layout layout;
  const Variables trained = layout.in_order(model, optimizer.trained_variables());
  const Variables trainable = layout.in_order(model, model.trainable_variables());
  if (trained.empty() || trained == trainable) return add(group, trained);
  add(kOwnOptimizerGroup, trained);
  // Keras gives the state to the weights that are trainable.
  if (group != kOwnOptimizerGroup) add(group, has_state_for_all(optimizer, trainable) ? trainable : Variables());
}

}  // namespace

std::vector<StoredArray> stored_optimizer_state(const KerasFile& file) { return stored_state(file).arrays; }

void restore_optimizer(const Model& model, const KerasFile& file, const Layout& layout, const StoredNames& names) {
  const auto cause = refusal([&] {
    const StoredState state = stored_state(file);
    take_loss_scale(model.optimizer(), state);
    if (is_withheld(model.optimizer()) || never_stepped(state.arrays)) return;
    const std::optional<Variables> recorded = recorded_trained(model, file, state.group, names);
    assign_state(model.optimizer(), recorded ? *recorded : trained_in_keras(model, state.arrays, file, layout),
                 state.arrays, file, names);
  });
  if (!cause || is_withheld(model.optimizer())) return;
  withhold_optimizer(model,
                     sprint("The optimizer's state in '{}' can't be used, so the model predicts and evaluates but "
                            "doesn't train on. To start afresh, compile it with an optimizer, or give "
                            "--optimizer. {}",
                            file.path, *cause));
}

void update_optimizer(const Model& model, const KerasFile& file, const StoredNames& names, bool skip_mismatch) {
  const Optimizer optimizer = unpaused(model.optimizer());
  const Variables trained = Layout().in_order(model, optimizer.trained_variables());
  if (file.layer_list || trained.empty()) return;
  const auto cause = refusal([&] {
    const StoredState state = stored_state(file);
    if (std::ranges::all_of(state.arrays, is_single_number) && never_stepped(state.arrays)) return;
    require_same_class(optimizer, file, state.group);
    assign_state(optimizer, in_stored_order(model, trained, file, state.group, names), state.arrays, file, {});
    take_loss_scale(optimizer, state);
  });
  if (cause && !skip_mismatch) {
    return pause_optimizer(
        model,
        sprint("The model has the weights of '{}', and its optimizer can't take the state that goes with them. {} "
               "To train on, compile the model with a new optimizer, or call load_weights with skip_mismatch.",
               file.path, *cause));
  }
  if (cause) warn(sprint("The optimizer's state in '{}' is skipped. {}", file.path, *cause));
  if (optimizer == model.optimizer()) return;
  CompileOptions options = model.compile_options();
  options.optimizer = optimizer;
  model.compile(options);
}

void add_optimizer_state(Hdf5Contents& contents, const Model& model, bool lists_layers) {
  std::vector<StoredArray> loss_scale = stored_loss_scale(model);
  if (lists_layers) {
    add_stored_arrays(contents, kOwnLossScaleGroup, loss_scale);
    add_state_to(contents, kOwnOptimizerGroup, model);
  } else if (loss_scale.empty()) {
    add_state_to(contents, kOptimizerGroup, model);
  } else {
    add_state_to(contents, kInnerOptimizerGroup, model);
    std::ranges::copy(numbered_arrays(contents, kInnerOptimizerGroup), std::back_inserter(loss_scale));
    add_stored_arrays(contents, kOptimizerGroup, loss_scale);
  }
}

bool is_optimizer_state(const std::string& path) {
  return std::ranges::any_of(
      std::array{kOptimizerGroup, kInnerOptimizerGroup, kListedOptimizerGroup, kOwnOptimizerGroup, kOwnLossScaleGroup},
      [&](const char* group) { return (path + "/").starts_with(sprint("{}/", group)); });
}

bool is_state_portable(const Model& model, const Optimizer& optimizer) {
  if (!model.compiled() || model.optimizer() != optimizer || is_withheld(optimizer)) return false;
  if (optimizer.loss_scale()) return false;
  const Layout layout;
  const Variables trained = optimizer.trained_variables();
  return trained.empty() || layout.in_order(model, trained) == layout.in_order(model, model.trainable_variables());
}

Variables optimizer_state_to_store(const Model& model, const Optimizer& optimizer) {
  const Variables trained = Layout().in_order(model, optimizer.trained_variables());
  return trained.size() == optimizer.trained_variables().size() ? optimizer.state_for(trained) : Variables();
}

}  // namespace tahr

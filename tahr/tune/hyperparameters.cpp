#include "tahr/tune/hyperparameters.h"

#include <algorithm>

#include "tahr/core/text.h"

namespace tahr {

using Condition = HyperParameter::Condition;
using Kind = HyperParameter::Kind;

struct HyperParameters::State {
  std::vector<HyperParameter> space;
  Config values = Config::dict();
  Picker pick;
  size_t override_count = 0;
  std::vector<Condition> open_scopes;
  std::string mistake;

  bool holds(const std::vector<Condition>& conditions) const {
    return std::ranges::all_of(conditions, [&](const Condition& each) {
      return values.contains(each.parent) && std::ranges::count(each.values, values[each.parent]) > 0;
    });
  }

  bool is_override(const std::string& name) const {
    return std::any_of(space.begin(), space.begin() + static_cast<ptrdiff_t>(override_count),
                       [&](const HyperParameter& each) { return each.name == name; });
  }

  void require_possible(const Condition& condition) const {
    bool is_declared = false;
    bool is_open = is_override(condition.parent) || !pick;
    Config::List possible;
    for (const HyperParameter& each : space) {
      if (each.name != condition.parent) continue;
      is_declared = true;
      is_open = is_open || each.is_range() || each.kind == Kind::Fixed;
      std::ranges::copy(each.choices(), std::back_inserter(possible));
    }
    if (!is_declared)
      fail("A condition names the hyperparameter '{}', which must be declared first.", condition.parent);
    if (condition.values.empty()) fail("The condition on the hyperparameter '{}' lists no values.", condition.parent);
    for (const Config& value : condition.values) {
      if (is_open || std::ranges::count(possible, value) > 0) continue;
      fail("A condition waits for the hyperparameter '{}' to be {}, and its values are {}.", condition.parent, value,
           Config::list(possible));
    }
  }

  void require_same_definition(const HyperParameter& parameter) const {
    if (!pick || is_override(parameter.name)) return;
    for (HyperParameter first : space) {
      if (first.name != parameter.name || !holds(first.conditions)) continue;
      first.conditions = parameter.conditions;
      // A Fixed is how a caller pins a parameter of the hypermodel that it calls.
      if (first == parameter || first.kind == Kind::Fixed) return;
      fail("The hyperparameter '{}' is declared twice: {}, then {}. Give each its own name, or both one definition.",
           parameter.name, first, parameter);
    }
  }

  template <class Action>
  auto noting_mistakes(Action action) {
    try {
      return action();
    } catch (const InputError& error) {
      mistake = error.what();
      throw;
    }
  }
};

HyperParameters::HyperParameters() : state_(std::make_shared<State>()) {}

HyperParameters::HyperParameters(Picker pick, const std::vector<HyperParameter>& overrides) : HyperParameters() {
  state_->pick = std::move(pick);
  for (const HyperParameter& parameter : overrides) {
    declare(parameter);
    state_->override_count = state_->space.size();
  }
}

HyperParameters::HyperParameters(std::vector<HyperParameter> space, Config values)
    : state_(std::make_shared<State>(State{std::move(space), std::move(values)})) {}

std::optional<Config> HyperParameters::declare(HyperParameter parameter) const {
  State& state = *state_;
  state.noting_mistakes([&] {
    parameter.require_valid();
    for (const Condition& condition : parameter.conditions) state.require_possible(condition);
  });
  parameter.conditions.insert(parameter.conditions.begin(), state.open_scopes.begin(), state.open_scopes.end());
  const bool is_active = state.holds(parameter.conditions);
  if (is_active && state.values.contains(parameter.name)) {
    state.noting_mistakes([&] { state.require_same_definition(parameter); });
    return state.values[parameter.name];
  }
  if (std::ranges::count(state.space, parameter) == 0) state.space.push_back(parameter);
  if (!is_active) return std::nullopt;
  const Config value = state.pick ? state.pick(parameter) : parameter.value_by_default();
  state.values.set(parameter.name, value);
  return value;
}

std::optional<Config> HyperParameters::declare(const Config& config) const {
  return declare(state_->noting_mistakes([&] { return HyperParameter::from_config(config); }));
}

Config HyperParameters::typed(HyperParameter parameter, const HyperParameterOptions& options) const {
  if (!parameter.is_range() && (options.step || options.sampling != "linear")) {
    state_->noting_mistakes(
        [&] { fail("The hyperparameter '{}' is not a range, so it takes no step or sampling.", parameter.name); });
  }
  parameter.step = options.step;
  parameter.sampling = lowercase(options.sampling);
  parameter.default_value = options.default_value;
  if (!options.parent_name.empty() || !options.parent_values.empty()) {
    parameter.conditions.push_back({options.parent_name, options.parent_values});
  }
  const std::optional<Config> value = declare(parameter);
  return value ? *value : parameter.value_by_default();
}

int64_t HyperParameters::Int(const std::string& name, int64_t min_value, int64_t max_value,
                             const HyperParameterOptions& options) const {
  return typed({name, Kind::Int, static_cast<double>(min_value), static_cast<double>(max_value)}, options).as_int();
}

double HyperParameters::Float(const std::string& name, double min_value, double max_value,
                              const HyperParameterOptions& options) const {
  return typed({name, Kind::Float, min_value, max_value}, options).as_double();
}

bool HyperParameters::Boolean(const std::string& name, const HyperParameterOptions& options) const {
  return typed({name, Kind::Boolean}, options).as_bool();
}

HyperParameters::Scope HyperParameters::conditional_scope(const std::string& parent_name,
                                                          const OneOrMany<Config>& parent_values) const {
  return {*this, {parent_name, parent_values}};
}

Config HyperParameters::get(const std::string& name) const {
  if (values().contains(name)) return values()[name];
  std::vector<std::string> names;
  for (const HyperParameter& parameter : space()) {
    if (parameter.name == name) fail("The hyperparameter '{}' isn't active, so it has no value: {}.", name, parameter);
    names.push_back(parameter.name);
  }
  fail_unknown("hyperparameter", name, names);
}

void HyperParameters::set(const std::string& name, const Config& value) const { state_->values.set(name, value); }

void HyperParameters::erase(const std::string& name) const { state_->values.erase(name); }

const Config& HyperParameters::values() const { return state_->values; }

const std::vector<HyperParameter>& HyperParameters::space() const { return state_->space; }

void HyperParameters::require_no_mistake() const {
  if (!state_->mistake.empty()) throw InputError(state_->mistake);
}

HyperParameters::Scope::Scope(const HyperParameters& owner, const Condition& condition) : state_(owner.state_) {
  state_->noting_mistakes([&] { state_->require_possible(condition); });
  state_->open_scopes.push_back(condition);
  active_ = state_->holds(state_->open_scopes);
}

HyperParameters::Scope::~Scope() { state_->open_scopes.pop_back(); }

}  // namespace tahr

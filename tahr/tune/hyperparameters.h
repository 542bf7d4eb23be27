#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "tahr/core/one_or_many.h"
#include "tahr/tune/parameter.h"

namespace tahr {

struct HyperParameterOptions {
  /// For an Int or a Float: the distance between values, or with log sampling their ratio.
  std::optional<double> step;
  /// "linear", "log" to favour low values, or "reverse_log" to favour high ones.
  std::string sampling = "linear";
  /// The value outside a search. Without it, that is the lowest or the first.
  Config default_value;
  /// Makes the parameter active only while that one has one of these values.
  std::string parent_name;
  OneOrMany<Config> parent_values;
};

/// What a `build_model` function declares its search space on, and gets this trial's values from. It is a handle.
///
/// A name that is declared again keeps its value. In a search, it needs the same definition, unless the first was
/// Fixed. A parameter that isn't active has no value here, and its declaration gives its default.
class HyperParameters {
 public:
  using Picker = std::function<Config(const HyperParameter& parameter)>;
  class Scope;

  /// Each parameter gets its default.
  HyperParameters();

  /// Each gets what `pick` gives. Those of `overrides` are declared at once, and so replace any of the same name.
  explicit HyperParameters(Picker pick, const std::vector<HyperParameter>& overrides = {});

  /// Those of a finished trial.
  HyperParameters(std::vector<HyperParameter> space, Config values);

  int64_t Int(const std::string& name, int64_t min_value, int64_t max_value,
              const HyperParameterOptions& options = {}) const;
  double Float(const std::string& name, double min_value, double max_value,
               const HyperParameterOptions& options = {}) const;
  bool Boolean(const std::string& name, const HyperParameterOptions& options = {}) const;

  /// Among texts, whole numbers, floats or bools: `hp.Choice("activation", {"relu", "tanh"})`.
  template <class T>
  auto Choice(const std::string& name, const std::vector<T>& values, const HyperParameterOptions& options = {}) const {
    return as<T>(
        typed({.name = name, .kind = HyperParameter::Kind::Choice, .values = {values.begin(), values.end()}}, options));
  }
  template <class T>
  auto Choice(const std::string& name, std::initializer_list<T> values,
              const HyperParameterOptions& options = {}) const {
    return Choice(name, std::vector<T>(values), options);
  }

  template <class T>
  auto Fixed(const std::string& name, T value, const HyperParameterOptions& options = {}) const {
    return as<T>(typed({.name = name, .values = {Config(value)}}, options));
  }

  /// Any kind, from its description or its config. None if it isn't active.
  std::optional<Config> declare(HyperParameter parameter) const;
  std::optional<Config> declare(const Config& config) const;

  /// Until the result goes out of scope, what is declared is active only if the parent has one of these values.
  [[nodiscard]] Scope conditional_scope(const std::string& parent_name, const OneOrMany<Config>& parent_values) const;

  /// Throws unless the parameter is active.
  Config get(const std::string& name) const;
  void set(const std::string& name, const Config& value) const;
  void erase(const std::string& name) const;

  /// Of the active parameters, by name.
  const Config& values() const;
  /// All that were declared, active or not.
  const std::vector<HyperParameter>& space() const;

  /// Throws again what a faulty declaration threw, if one did. That ends a search, where other errors end a trial.
  void require_no_mistake() const;

 private:
  struct State;

  template <class T>
  static auto as(const Config& value) {
    if constexpr (std::is_same_v<T, bool>) {
      return value.as_bool();
    } else if constexpr (std::is_integral_v<T>) {
      return value.as_int();
    } else if constexpr (std::is_floating_point_v<T>) {
      return value.as_double();
    } else {
      return std::string(value.as_string());
    }
  }

  Config typed(HyperParameter parameter, const HyperParameterOptions& options) const;

  std::shared_ptr<State> state_;
};

class HyperParameters::Scope {
 public:
  Scope(const HyperParameters& owner, const HyperParameter::Condition& condition);
  Scope(const Scope&) = delete;
  ~Scope();

  /// Whether the parent has one of the values: `if (auto scope = hp.conditional_scope("model", "cnn"))`.
  explicit operator bool() const { return active_; }

 private:
  std::shared_ptr<State> state_;
  bool active_;
};

}  // namespace tahr

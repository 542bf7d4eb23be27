#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "tahr/runtime/logs.h"
#include "tahr/runtime/strategy.h"

namespace tahr {

/// A compiled function of any number of tensors. `jit` gives it a typed signature.
class JitFunction {
 public:
  /// Results that have no names have empty ones.
  using Body = std::function<Logs(const Tensors&)>;

  JitFunction(std::string name, Body body);

  /// Runs the function on data. Its results stay on the device. Inside another step, it becomes part of that step.
  Logs operator()(const Tensors& arguments) const;

  /// How many times the function has been compiled.
  int compile_count() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

template <class Result, class... Parameters>
class Jit {
 public:
  Jit(std::string name, std::function<Result(Parameters...)> function)
      : compiled_(std::move(name), [function](const Tensors& arguments) {
          return call(function, arguments, std::index_sequence_for<Parameters...>());
        }) {}

  Result operator()(const std::remove_cvref_t<Parameters>&... arguments) const {
    Logs results = compiled_(Tensors{arguments...});
    if constexpr (std::is_same_v<Result, Logs>) return results;
    if constexpr (std::is_same_v<Result, Tensor>) return results.front().second;
    if constexpr (std::is_same_v<Result, Tensors>) {
      Tensors values;
      for (const auto& result : results) values.push_back(result.second);
      return values;
    }
  }

  int compile_count() const { return compiled_.compile_count(); }

 private:
  template <size_t... Indices>
  static Logs call(const std::function<Result(Parameters...)>& function, const Tensors& arguments,
                   std::index_sequence<Indices...>) {
    const auto invoke = [&] {
      if constexpr ((std::is_same_v<std::remove_cvref_t<Parameters>, Tensors> || ...)) {
        return function(arguments);
      } else {
        return function(arguments[Indices]...);
      }
    };
    Logs results;
    if constexpr (std::is_void_v<Result>) {
      invoke();
    } else if constexpr (std::is_same_v<Result, Logs>) {
      results = invoke();
    } else {
      for (const Tensor& value : Tensors{invoke()}) results.emplace_back("", value);
    }
    return results;
  }

  JitFunction compiled_;
};

/// Compiles a whole step: every op, gradient and variable update in `function` becomes one program on the device.
///
/// `function` takes any number of `Tensor`s or one `Tensors`, and returns nothing, a `Tensor`, `Tensors` or `Logs`. It
/// runs once for each combination of argument shapes and types, strategy, and `trainable` flags. Variables are read
/// anew on each call; any other value that it captures is frozen at that first run.
template <class Function>
auto jit(Function function, std::string name = "jit") {
  return Jit(std::move(name), std::function(std::move(function)));
}

}  // namespace tahr

#pragma once

// How values cross between C++ and Python. The package's classes are written in Python, and each holds a Handle to its
// C++ value. So a function here takes and gives the package's own objects, and its errors name the value at fault.

#include <nanobind/nanobind.h>

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tahr/core/worker.h"
#include "tahr/nn/fields.h"
#include "tahr/nn/model.h"

namespace tahr {
class Callback;
class SeedGenerator;
class Strategy;
}  // namespace tahr

namespace tahr::python {

namespace nb = nanobind;

/// A C++ value inside a Python object.
struct Handle {
  std::any value;
  /// The same for all handles to one shared thing, so that it has one Python object. Null for a plain value.
  const void* identity = nullptr;
};

/// A reference to a Python object that any thread may copy and drop.
class Object {
 public:
  Object() = default;
  explicit Object(nb::handle object);
  nb::handle get() const { return object_.get(); }

 private:
  std::shared_ptr<PyObject> object_;
};

using Batches = std::shared_ptr<const BatchSource>;

/// The name under which the Python class for `T` is registered: `class Tensor(Bound, kind="tensor")`.
template <class T>
inline constexpr const char* kKind = nullptr;
// clang-format off
template <> inline constexpr const char* kKind<Tensor> = "tensor";
template <> inline constexpr const char* kKind<Dim> = "size";
template <> inline constexpr const char* kKind<Variable> = "variable";
template <> inline constexpr const char* kKind<Layer> = "layer";
template <> inline constexpr const char* kKind<Optimizer> = "optimizer";
template <> inline constexpr const char* kKind<Loss> = "loss";
template <> inline constexpr const char* kKind<Metric> = "metric";
template <> inline constexpr const char* kKind<Callback> = "callback";
template <> inline constexpr const char* kKind<Strategy> = "strategy";
template <> inline constexpr const char* kKind<SeedGenerator> = "seed generator";
template <> inline constexpr const char* kKind<Batches> = "batches";
// clang-format on

template <class T>
Handle handle_to(const T& value) {
  if constexpr (std::is_same_v<T, Variable>) return {value, value.identity()};
  if constexpr (std::is_same_v<T, Layer> || std::is_same_v<T, Optimizer> || std::is_same_v<T, Metric>) {
    return {value, &value.impl()};
  }
  return {value};
}

/// The handle of `object`, or of what the kind's Python class converts it to.
Handle unwrap(const char* kind, nb::handle object);
nb::object wrap(const char* kind, Handle handle);

[[noreturn]] void fail_type(std::string_view expected, nb::handle given);

nb::dict as_dict(nb::handle mapping);

/// `from` a Python object, and `to` one. None stands for what is undefined or empty.
template <class T>
struct Convert {
  static T from(nb::handle object);
  static nb::object to(const T& value);
};

template <class T>
T from_python(nb::handle object) {
  return Convert<T>::from(object);
}

template <class T>
nb::object to_python(const T& value) {
  return Convert<T>::to(value);
}

template <class T>
  requires(kKind<T> != nullptr)
struct Convert<T> {
  static constexpr bool kMayBeUndefined = requires(T value) { value.defined(); };

  static T from(nb::handle object) {
    if constexpr (kMayBeUndefined) {
      if (object.is_none()) return {};
    }
    return std::any_cast<T>(unwrap(kKind<T>, object).value);
  }
  static nb::object to(const T& value) {
    if constexpr (kMayBeUndefined) {
      if (!value.defined()) return nb::none();
    }
    return wrap(kKind<T>, handle_to(value));
  }
};

template <class T>
struct Convert<std::optional<T>> {
  static std::optional<T> from(nb::handle object) {
    return object.is_none() ? std::nullopt : std::optional<T>(from_python<T>(object));
  }
  static nb::object to(const std::optional<T>& value) { return value ? to_python(*value) : nb::none(); }
};

template <class T>
struct Convert<std::vector<T>> {
  static std::vector<T> from(nb::handle object) {
    std::vector<T> items;
    if (object.is_none()) return items;
    for (const nb::handle item : object) items.push_back(from_python<T>(item));
    return items;
  }
  static nb::object to(const std::vector<T>& items) {
    nb::list list;
    for (const T& item : items) list.append(to_python(item));
    return list;
  }
};

template <class T>
struct Convert<OneOrMany<T>> : Convert<std::vector<T>> {};

template <class T>
struct Convert<Named<T>> {
  static Named<T> from(nb::handle object) {
    Named<T> entries;
    for (const auto [name, value] : as_dict(object)) {
      entries.emplace_back(from_python<std::string>(name), from_python<T>(value));
    }
    return entries;
  }
  static nb::object to(const Named<T>& entries) {
    nb::dict dict;
    for (const auto& [name, value] : entries) dict[to_python(name)] = to_python(value);
    return dict;
  }
};

/// Like `function(*arguments)`, and safe on a thread that is still in the call when the interpreter exits.
nb::object call_with(nb::handle function, const nb::tuple& arguments);

/// Calls a method of a Python object, from any thread. "__call__" calls the object itself.
template <class Result = void, class... Args>
Result call_method(const Object& object, const char* method, const Args&... args) {
  std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> result;
  // The caller may be gone by the time that a worker gets the GIL, so all that the call needs is copied.
  Worker::run_foreign([&, object, method, args...] {
    const nb::gil_scoped_acquire gil;
    const nb::object given = call_with(nb::object(object.get().attr(method)), nb::make_tuple(to_python(args)...));
    if constexpr (!std::is_void_v<Result>) result.emplace(from_python<Result>(given));
  });
  if constexpr (!std::is_void_v<Result>) return *std::move(result);
}

template <class Result, class... Args>
struct Convert<std::function<Result(Args...)>> {
  static std::function<Result(Args...)> from(nb::handle object) {
    if (!PyCallable_Check(object.ptr())) fail_type("a function", object);
    return [function = Object(object)](Args... args) { return call_method<Result>(function, "__call__", args...); };
  }
};

/// Keyword arguments. A value of the wrong type is an error that names its keyword.
class Keywords {
 public:
  explicit Keywords(nb::handle dict) : dict_(dict) {}

  /// Leaves `member` as it is if the keyword is missing or None.
  template <class T>
  void read(const char* name, T& member) const {
    with_value(name, [&](nb::handle value) { member = from_python<T>(value); });
  }

 private:
  void with_value(const char* name, const std::function<void(nb::handle)>& action) const;

  nb::handle dict_;
};

/// A submodule of `tahr._core`. Its functions take their arguments by position.
class Functions {
 public:
  Functions(nb::module_& parent, const char* name) : module_(parent.def_submodule(name)) {}

  /// A function, a const method, or a lambda that captures nothing.
  template <class Function>
  void def(const char* name, Function function) {
    add<false>(name, function);
  }

  /// For one that runs steps: other Python threads go on meanwhile. It must not take or give a Python object.
  template <class Function>
  void def_without_gil(const char* name, Function function) {
    add<true>(name, function);
  }

 private:
  template <bool kReleases, class Lambda>
  void add(const char* name, Lambda lambda) {
    add<kReleases>(name, +lambda);
  }
  template <bool kReleases, class Result, class... Args>
  void add(const char* name, Result (*function)(Args...)) {
    erase<kReleases, Result, Args...>(name, function, std::index_sequence_for<Args...>());
  }
  template <bool kReleases, class Result, class Class, class... Args>
  void add(const char* name, Result (Class::*method)(Args...) const) {
    erase<kReleases, Result, Class, Args...>(name, method, std::index_sequence_for<Class, Args...>());
  }

  template <bool kReleases, class Result, class... Args, class Function, size_t... kIndices>
  void erase(const char* name, Function function, std::index_sequence<kIndices...> /*indices*/) {
    add_erased(name, sizeof...(Args), [function]([[maybe_unused]] const nb::args& args) -> nb::object {
      const auto run = [&](const auto&... values) -> std::remove_cvref_t<Result> {
        std::optional<nb::gil_scoped_release> released;
        if constexpr (kReleases) released.emplace();
        return std::invoke(function, values...);
      };
      if constexpr (std::is_void_v<Result>) {
        run(from_python<std::remove_cvref_t<Args>>(args[kIndices])...);
        return nb::none();
      } else {
        return to_python(run(from_python<std::remove_cvref_t<Args>>(args[kIndices])...));
      }
    });
  }

  void add_erased(const char* name, size_t count, std::function<nb::object(const nb::args&)> function);

  nb::module_ module_;
};

/// The types whose conversions are in convert.cpp.
#define TAHR_CONVERTS(Type)                    \
  template <>                                  \
  Type Convert<Type>::from(nb::handle object); \
  template <>                                  \
  nb::object Convert<Type>::to(const Type& value)
TAHR_CONVERTS(bool);
TAHR_CONVERTS(int);
TAHR_CONVERTS(int64_t);
TAHR_CONVERTS(double);
TAHR_CONVERTS(std::string);
TAHR_CONVERTS(nb::object);
TAHR_CONVERTS(Object);
TAHR_CONVERTS(Handle);
TAHR_CONVERTS(Config);
TAHR_CONVERTS(Arguments);
TAHR_CONVERTS(DType);
TAHR_CONVERTS(Shape);
TAHR_CONVERTS(Array);
TAHR_CONVERTS(Model);
#undef TAHR_CONVERTS

/// A tuple of three lists: x, y and the sample weights. A fourth item has the members of `BatchKeys`.
template <class T>
struct Convert<BatchOf<T>> {
  using List = Convert<std::vector<T>>;
  using Keys = Convert<std::vector<std::string>>;
  static BatchOf<T> from(nb::handle object) {
    BatchOf<T> batch{List::from(object[0]), List::from(object[1]), List::from(object[2])};
    if (nb::len(object) < 4) return batch;
    const nb::object keys = object[3];
    batch.keys = {Keys::from(keys[0]), Keys::from(keys[1]), from_python<std::string>(keys[2])};
    return batch;
  }
  static nb::object to(const BatchOf<T>& batch) {
    const nb::tuple keys =
        nb::make_tuple(Keys::to(batch.keys.y), Keys::to(batch.keys.sample_weight), to_python(batch.keys.nesting));
    return nb::make_tuple(List::to(batch.x), List::to(batch.y), List::to(batch.sample_weight), keys);
  }
};

}  // namespace tahr::python

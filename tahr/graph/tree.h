#pragma once

#include <any>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tahr/core/config.h"
#include "tahr/graph/tensor.h"

namespace tahr {

/// The arguments or the results of a call: tensors and plain values, in lists and dictionaries. Ops, layers, saved
/// models and Python all pass these. A value of the wrong kind makes `as_*` throw.
class Tree {
 public:
  using List = std::vector<Tree>;
  using Dict = std::vector<std::pair<std::string, Tree>>;

  /// What tahr only hands on, such as one of Python's objects. `stored` gives its form in a file, if it has one.
  struct Opaque {
    std::any object;
    Config (*stored)(const std::any& object) = nullptr;
  };

  /// None.
  Tree() = default;

  template <Arithmetic T>
  Tree(T number) {
    value_.emplace<
        std::conditional_t<std::is_same_v<T, bool>, bool, std::conditional_t<std::is_integral_v<T>, int64_t, double>>>(
        number);
  }
  Tree(const char* text) : value_(std::string(text)) {}
  Tree(std::string_view text) : value_(std::string(text)) {}
  Tree(std::string text) : value_(std::move(text)) {}
  /// An undefined tensor is a hole, which `filled` fills.
  Tree(Tensor tensor) : value_(std::move(tensor)) {}
  Tree(const Dim& size);
  Tree(Opaque opaque) : value_(std::move(opaque)) {}

  static Tree list(List items = {});
  static Tree dict(Dict entries = {});

  template <class Range>
  static Tree list_of(const Range& items) {
    return list(List(items.begin(), items.end()));
  }

  bool is_none() const { return is<std::monostate>(); }
  bool is_bool() const { return is<bool>(); }
  bool is_int() const { return is<int64_t>(); }
  bool is_number() const { return is<int64_t>() || is<double>(); }
  bool is_string() const { return is<std::string>(); }
  bool is_tensor() const { return is<Tensor>(); }
  bool is_open_size() const { return is<Dim>(); }
  bool is_list() const { return is<List>(); }
  bool is_dict() const { return is<Dict>(); }
  bool is_opaque() const { return is<Opaque>(); }

  /// A tensor of one element that has a value serves as a number, and one of a single axis as a list.
  bool as_bool() const;
  int64_t as_int() const;
  double as_double() const;
  List items() const;

  const std::string& as_string() const;
  Dim as_size() const;
  const List& as_list() const;
  const Dict& as_dict() const;
  const Opaque& as_opaque() const;

  /// A number or nested lists give a tensor too, and None an undefined one.
  Tensor as_tensor() const;

  /// A dictionary's value; None if the key is missing or if this is None.
  const Tree& operator[](std::string_view key) const;

  /// Calls `visit` with each tensor in order, and with those that open sizes come from.
  void visit_tensors(const std::function<void(const Tensor&)>& visit) const;

  /// Whether it holds a symbolic tensor or an open size.
  bool is_symbolic() const;

  /// A copy in which each value that is no list or dictionary has been through `change`. As in Keras, a dictionary's
  /// values take their turns in the order of their keys.
  Tree map(const std::function<Tree(const Tree& leaf)>& change) const;

  /// A copy with each symbolic tensor replaced. Open sizes become those of the replacements.
  Tree substituted(const std::function<Tensor(const Tensor& symbolic)>& replacement) const;

  /// A copy with the next of `tensors` in each hole.
  Tree filled(const Tensors& tensors, size_t& next) const;

  /// The reverse: moves the tensors to the end of `tensors`, and leaves holes.
  Tree hollowed(Tensors& tensors) const;

  /// As JSON. `refer` gives the form of each tensor.
  Config to_config(const std::function<Config(const Tensor&)>& refer) const;

  /// `resolve` is shown each dictionary, and gives None for one that doesn't stand for a tensor.
  static Tree from_config(const Config& config, const std::function<Tree(const Config&)>& resolve = {});

  /// For messages.
  std::string str() const;

  /// For a list or a dictionary from another language: its class there, if that isn't the usual one.
  std::shared_ptr<const std::any> flavour;

 private:
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(value_);
  }
  template <class T>
  const T& get(std::string_view expected) const;

  std::variant<std::monostate, bool, int64_t, double, std::string, Tensor, Dim, List, Dict, Opaque> value_;
};

}  // namespace tahr

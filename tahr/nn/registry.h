#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tahr/nn/fields.h"

namespace tahr {

/// The names of one kind of thing. A name matches whatever its case and underscores: "GlorotUniform", "glorot_uniform".
/// An exact match comes first.
class NameIndex {
 public:
  /// In the order of registration, without aliases.
  const std::vector<std::string>& names() const { return names_; }
  bool contains(std::string_view name) const { return find(name) != nullptr; }

  /// The registered spelling. An unknown name is an error that suggests the nearest.
  const std::string& canonical(std::string_view name) const { return names_[position(name)]; }

  /// The fields of its options; empty if it was registered without a field table.
  std::vector<FieldInfo> signature(std::string_view name) const;

  /// tahr's own have one. A function that a user defines has none.
  bool has_field_table(std::string_view name) const { return signatures_[position(name)] != nullptr; }

  void alias(std::string_view other, std::string_view name) { spellings_.entry(other) = position(name); }

 protected:
  using Signature = std::vector<FieldInfo> (*)(std::string_view owner);

  /// `kind` is for messages: "layer".
  explicit NameIndex(std::string kind) : kind_(std::move(kind)) {}

  /// Gives the name's position, which is new unless the name is being replaced.
  size_t insert(const std::string& name, Signature signature);
  size_t position(std::string_view name) const;

 private:
  const size_t* find(std::string_view name) const;

  std::string kind_;
  std::vector<std::string> names_;
  std::vector<Signature> signatures_;
  Named<size_t> spellings_;
};

/// Makes layers, optimizers and the like from a Keras class name and config. Register your own before other threads
/// use the registry.
template <class T>
class Registry : public NameIndex {
 public:
  using Factory = std::function<T(const Arguments&)>;

  explicit Registry(std::string kind) : NameIndex(std::move(kind)) {}

  void add_factory(const std::string& class_name, Factory factory, Signature signature = nullptr) {
    const size_t at = insert(class_name, signature);
    factories_.resize(names().size());
    factories_[at] = std::move(factory);
  }

  /// Registers a class by its options' field table. `make` takes the options.
  template <class Options, class Make>
  void add(const std::string& class_name, Make make) {
    add_factory(
        class_name, [=](const Arguments& arguments) -> T { return make(Fields::read<Options>(class_name, arguments)); },
        Fields::signature<Options>);
  }

  T create(std::string_view class_name, const Arguments& arguments = {}) const {
    return factories_[position(class_name)](arguments);
  }

  /// From a name, or from Keras's `{"class_name": ..., "config": ...}`.
  T from_config(const Config& config) const {
    if (!config.is_dict()) return create(config.as_string());
    const std::string& class_name = config.at("class_name").as_string();
    return class_name == "function" ? create(config.at("config").as_string()) : create(class_name, config["config"]);
  }

 private:
  std::vector<Factory> factories_;
};

}  // namespace tahr

#pragma once

#include <memory>

namespace tahr {

/// A setting that a traced step depends on, such as a layer's `trainable`. A compiled step is used again only while
/// the flags that it read keep their values. Copies share the value.
class Flag {
 public:
  explicit Flag(bool value) : value_(std::make_shared<bool>(value)) {}

  bool get() const;
  void set(bool value) const;

  /// The value, without making the step being traced depend on it.
  bool peek() const;

  const void* identity() const { return value_.get(); }

 private:
  std::shared_ptr<bool> value_;
};

}  // namespace tahr

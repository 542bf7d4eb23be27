#pragma once

#include "tahr/train/callback.h"

namespace tahr {

/// A callback whose options and findings can be read and set by name. `Attributes` has their field table.
template <class Attributes>
class BuiltInCallback : public CallbackImpl {
 public:
  std::string class_name() const override { return name_; }
  bool may_add_scores() const override { return false; }

  Config attributes() const override {
    Attributes copy = now;
    return Fields::write(name_, copy).config;
  }

  void set_attributes(const Config& attributes) override { adopt(Fields::read<Attributes>(name_, attributes)); }

  Attributes now;

 protected:
  explicit BuiltInCallback(std::string name) : name_(std::move(name)) {}

  /// Call it last in the constructor.
  void adopt(Attributes next) {
    Fields::write(name_, next);
    prepare(next);
    now = std::move(next);
  }

  /// Before `next` takes the place of `now`. It may refuse, and then changes nothing.
  virtual void prepare(Attributes& /*next*/) {}

 private:
  std::string name_;
};

}  // namespace tahr

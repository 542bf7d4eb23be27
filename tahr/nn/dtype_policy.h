#pragma once

#include <string>
#include <string_view>

#include "tahr/core/config.h"
#include "tahr/core/dtype.h"

namespace tahr {

/// The types of a layer's arithmetic and of its weights.
struct DTypePolicy {
  DTypePolicy() = default;

  /// A type's name, "mixed_float16" or "mixed_bfloat16".
  DTypePolicy(std::string_view name);
  DTypePolicy(const char* name) : DTypePolicy(std::string_view(name)) {}

  /// From a name, or from the form in which Keras stores a policy. Null gives the global policy.
  static DTypePolicy from_config(const Config& stored);

  /// What new layers start with, in the whole process. At first it is "float32".
  static DTypePolicy global();
  static void set_global(const DTypePolicy& policy);

  std::string name() const;
  bool operator==(const DTypePolicy&) const = default;

  DType compute = DType::Float32;
  DType variable = DType::Float32;
};

}  // namespace tahr

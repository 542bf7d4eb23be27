#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tahr/graph/context.h"
#include "tahr/graph/precision.h"
#include "tahr/runtime/splitting.h"

namespace tahr {

class Backend;

/// "float32" or "mixed_bfloat16".
Precision parse_precision(std::string_view name);
std::string_view to_string(Precision precision);

/// Where steps run, and in what precision. Several devices share each batch, and give the answer that one would.
///
/// A step runs under the innermost open scope. With none open, it runs under the scope that its model was built,
/// loaded or compiled in, or that its jit function was made in; failing that, under the default strategy.
class Strategy {
 public:
  class Scope;

  /// `device` is "auto", "cpu", "reference", "tpu", "gpu", "xla-cpu" or a PJRT plugin's path; ":N" takes N devices.
  /// Throws a DeviceError if it can't be used.
  explicit Strategy(const std::string& device, Precision precision = Precision::Float32,
                    const Splitting& splitting = {});
  explicit Strategy(std::shared_ptr<Backend> backend, Precision precision = Precision::Float32,
                    const Splitting& splitting = {});

  /// The strategy of this thread's innermost open scope.
  static std::optional<Strategy> in_scope();

  /// The strategy in scope, else `remembered`, else the default.
  static Strategy current(const std::optional<Strategy>& remembered = {});

  /// The strategy in scope, else the default, if that splits variables. This opens no device.
  static std::optional<Strategy> current_if_splitting();

  /// Replaces the default, which at first is the device in TAHR_DEVICE, or "auto".
  static void set_default(const Strategy& strategy);

  /// Makes this the strategy of this thread, until the result goes out of scope.
  [[nodiscard]] Scope scope() const;

  std::string name() const;
  std::string description() const;
  int device_count() const;
  /// Those of this rank.
  int devices_here() const;
  Precision precision() const { return precision_; }
  const std::shared_ptr<Backend>& backend() const { return backend_; }

  const Splitting& splitting() const;
  Sharding sharding_of(const VariableLayout& layout, const Shape& shape) const;

  bool operator==(const Strategy& other) const;

 private:
  std::shared_ptr<Backend> backend_;
  Precision precision_;
  /// Null unless it splits.
  std::shared_ptr<const Splitting> splitting_;
};

class Strategy::Scope : Scoped<std::shared_ptr<const Strategy>> {
 public:
  explicit Scope(const Strategy& strategy);
};

}  // namespace tahr

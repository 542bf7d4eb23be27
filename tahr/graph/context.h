#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tahr/graph/tensor.h"

namespace tahr {

class CallWatch;
class InnerTensors;
class LayerReuse;
class RandomScope;
class ShapeProbe;
class Strategy;
class Trace;
class UntrackedWeights;

/// Where a node came from, in the user's terms.
struct Origin {
  std::shared_ptr<const std::string> layer;
  /// Whether the node is part of that layer's gradient.
  bool backward = false;

  /// "gan/generator/dense_1"; empty outside any layer.
  std::string_view path() const { return layer ? std::string_view(*layer) : std::string_view(); }
};

/// All that decides what an op or a layer does on this thread, beyond its arguments. Whatever changes a member does so
/// through a `Scoped`, which puts the outer value back.
struct TraceContext {
  static TraceContext& current();

  /// Where reads and writes of variables and random numbers go. A new trace starts it afresh.
  struct Recording {
    /// Null if they take effect at once.
    Trace* trace = nullptr;
    RandomScope* random = nullptr;
    /// A symbolic tensor of the model that random ops are to join, even those of a fixed shape.
    Tensor noise_anchor;
  };

  /// The innermost call of a layer.
  struct LayerFrame {
    /// How many calls are in progress.
    int depth = 0;
    std::optional<bool> training;
    /// The type in which the layer reads its weights.
    std::optional<DType> compute_dtype;
  };

  Origin origin;
  Recording recording;
  LayerFrame call;
  /// Of the innermost open scope.
  std::shared_ptr<const Strategy> strategy;
  /// Set within an op, a gradient or a pass, whose nodes stay together until it has ended.
  bool is_building = false;
  /// While a gradient tape is open, tensors keep all their history.
  int open_tapes = 0;

  // What watches the calls of layers.
  CallWatch* call_watch = nullptr;
  ShapeProbe* probe = nullptr;
  InnerTensors* inner_tensors = nullptr;
  LayerReuse* reuse = nullptr;
  UntrackedWeights* untracked = nullptr;
};

/// Gives a variable another value, for as long as this lives.
template <class T>
class Scoped {
 public:
  Scoped(T& slot, std::type_identity_t<T> value) : slot_(slot), outer_(std::exchange(slot, std::move(value))) {}
  Scoped(const Scoped&) = delete;
  ~Scoped() { slot_ = std::move(outer_); }

 private:
  T& slot_;
  T outer_;
};

inline const Origin& current_origin() { return TraceContext::current().origin; }

/// While it lives, nodes made on this thread get this origin.
class OriginScope : Scoped<Origin> {
 public:
  explicit OriginScope(Origin origin) : Scoped(TraceContext::current().origin, std::move(origin)) {}

  /// The current origin, one level deeper.
  explicit OriginScope(std::string_view name);
};

/// While it lives, nothing that this thread makes from data is computed unless it is read.
class BuildingScope : Scoped<bool> {
 public:
  BuildingScope() : Scoped(TraceContext::current().is_building, true) {}
};

}  // namespace tahr

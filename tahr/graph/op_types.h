#pragma once

// The types of ops' parameters and results, and the operators that stand for ops.

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tahr/core/one_or_many.h"
#include "tahr/graph/ops/axes.h"
#include "tahr/graph/tree.h"

namespace tahr {

/// Axes whose order matters. An empty one is None.
using AxisOrder = OneOrMany<int>;

/// How much to add before and after, for each axis or for all.
using Widths = std::vector<std::pair<int64_t, int64_t>>;

/// Results that differ in meaning, such as `q` and `r`. Python gets a tuple, or the tensor if there is only one.
using Results = Tensors;

/// One item of a NumPy subscript. `h[:, -1]` is `get_item(h, {Index::all(), -1})`.
struct Index {
  enum class Kind : uint8_t { Position, Range, NewAxis, Ellipsis, Picks };
  using Bound = std::optional<int64_t>;

  Kind kind = Kind::Position;
  Bound start;
  Bound stop;
  int64_t step = 1;
  Tensor picks;

  Index(int64_t position) : start(position) {}
  /// Positions, or a mask of bools.
  template <std::same_as<Tensor> T>
  Index(T picks) : kind(Kind::Picks), picks(std::move(picks)) {}
  static Index range(Bound start, Bound stop, int64_t step = 1) { return {Kind::Range, start, stop, step}; }
  static Index all() { return range({}, {}); }
  static Index new_axis() { return {Kind::NewAxis, {}, {}, 1}; }
  static Index ellipsis() { return {Kind::Ellipsis, {}, {}, 1}; }

  bool is_symbolic() const { return picks.is_symbolic(); }

 private:
  Index(Kind kind, Bound start, Bound stop, int64_t step) : kind(kind), start(start), stop(stop), step(step) {}
};

using Subscript = std::vector<Index>;

bool any_symbolic(const Tensors& tensors);

Tensor operator-(const Tensor& x);
Tensor operator!(const Tensor& x);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor operator==(const Tensor& a, const Tensor& b);
Tensor operator!=(const Tensor& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Tensor& b);
Tensor operator>(const Tensor& a, const Tensor& b);
Tensor operator>=(const Tensor& a, const Tensor& b);
Tensor operator&&(const Tensor& a, const Tensor& b);
Tensor operator||(const Tensor& a, const Tensor& b);

/// Forms that only C++ has.
namespace ops {

Tensor pad(const Tensor& x, const Widths& widths, double fill);
Tensor one_hot(const Tensor& ids, int64_t classes, DType dtype);

/// The elements from `start` up to `stop` along one axis. Negative bounds count from the end.
Tensor slice_axis(const Tensor& x, int axis, int64_t start, int64_t stop, int64_t step = 1);

/// Int32: each element's index along `axis`.
Tensor iota(const Shape& shape, int axis);

/// The shape that both broadcast to, by NumPy's rules.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace ops
}  // namespace tahr

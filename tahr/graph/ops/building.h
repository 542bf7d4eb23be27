#pragma once

// What the definitions of ops are written with, besides other ops.

#include "tahr/core/text.h"
#include "tahr/graph/graph.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/primitive.h"

namespace tahr {

/// The operands converted to the type that they have in common. A bare number takes the others' type if it fits.
Tensors promote(Tensors operands);

/// The same, as floats.
Tensors promote_to_floats(const Tensors& operands);

/// `x`, as float32 unless it is a float already, or has 64 bits.
Tensor as_float(const Tensor& x);

/// `x`, as int32 if it is a bool.
Tensor as_number(const Tensor& x);

/// `x` as a float of at least 32 bits, for sums and other steps that would lose too much in 16.
Tensor as_full_float(const Tensor& x);

/// The type of `as_float(x)`.
DType float_type(const Tensor& x);

/// `x`, cast if there is a type.
Tensor typed(const Tensor& x, std::optional<DType> dtype);

/// An elementwise node, on operands that are first broadcast to one shape.
Tensor make_elementwise(Op op, Tensors operands, DType dtype);

/// The same, on operands that are first promoted to floats.
Tensor of_floats(Op op, const Tensors& operands);

/// The same bits as another type of that size.
Tensor bitcast(const Tensor& x, DType dtype);

/// The Broadcast op: `x`'s axis i becomes axis `axes[i]` of `shape`.
Tensor broadcast_in_axes(const Tensor& x, const Shape& shape, const AxisList& axes);

/// The Slice and Pad ops. `shape` is the result's.
Tensor slice_region(const Tensor& x, const Region& region, const Shape& shape);
Tensor pad_region(const Tensor& x, const Region& region, const Shape& shape, const Tensor& fill = 0);

/// The rows at `ids`, and zeros for an id that isn't a row.
Tensor take_or_zero(const Tensor& x, const Tensor& ids);

/// `rows` rows of zeros, with each update added to the row that its id names. Ids outside are dropped.
Tensor scatter_add(const Tensor& updates, const Tensor& ids, int64_t rows);

/// `x`, with each update combined with the row that its id names. Ids outside are dropped, and the last to set wins.
Tensor scatter_rows(const Tensor& x, const Tensor& ids, const Tensor& updates, Combine combine);

/// Int32: the positions along the last axis of the first `count` elements in that order.
Tensor sorted_positions(const Tensor& x, SortOrder order, int64_t count);

/// The running maximum along one axis.
Tensor cumulative_max(const Tensor& x, int axis);

/// The packed factors, the row swaps as LAPACK lists them, and the order of the rows that they lead to.
Tensors lu_decomposition(const Tensor& x);

/// The derivative of `gammainc(a, x)` in `a`.
Tensor gammainc_slope(const Tensor& a, const Tensor& x);

/// A bool for each element of `x`'s last two axes: whether its column minus its row is at most `k`.
Tensor below_diagonal(const Tensor& x, int64_t k = 0);

/// The Dot op: both have the same leading axes.
Tensor make_dot(const Tensor& a, const Tensor& b, DotSpec spec = {});

/// The last two axes swapped.
Tensor transposed(const Tensor& x);

/// `x` and the axis, counted from the front. Without one, `x` is flattened, as by NumPy's functions of one axis.
std::pair<Tensor, int> along(const Tensor& x, std::optional<int> axis);

/// The axes below `rank` that aren't in `axes`, ascending.
AxisList other_axes(const AxisList& axes, int rank);

/// Fresh nodes, so that a gradient stops at each and doesn't reach another that it was computed from.
Tensors detached(Tensors tensors);

/// What stands for an optional operand of a composite.
Tensor absent(DType dtype);
inline bool is_present(const Tensor& operand) { return operand.shape() != Shape{0}; }

/// Zeros in the shape of `like` if the cotangent is undefined.
Tensor or_zeros(const Tensor& cotangent, const Tensor& like);

/// The value of a tensor that decides the shape of `user`'s result. Inside a step that is an error.
Array read_for_shape(const Tensor& x, std::string_view user);

/// Results that are several, such as the parts of a split, are limited to this many.
inline constexpr int64_t kMostParts = 10000;

}  // namespace tahr

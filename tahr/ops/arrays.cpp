// Making, joining and cutting arrays.

#include <cctype>

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

Tensors each_at_least(Tensors xs, const std::function<Shape(const Shape&)>& shape_for, int rank) {
  for (Tensor& x : xs) x = x.rank() < rank ? reshape(x, shape_for(x.shape())) : x;
  return xs;
}

/// The names in one side of a pattern, by axis.
std::vector<std::vector<std::string>> groups_in(std::string_view side) {
  std::vector<std::vector<std::string>> groups;
  bool is_grouped = false;
  bool is_in_name = false;
  for (const char letter : side) {
    const bool is_of_name = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
    if (!is_of_name && letter != ' ' && letter != (is_grouped ? ')' : '('))
      fail("The pattern '{:.100}' has a stray '{}'.", side, letter);
    if (letter == '(' || (is_of_name && !is_in_name && !is_grouped)) groups.emplace_back();
    if (is_of_name && !is_in_name) groups.back().emplace_back();
    if (is_of_name) groups.back().back() += letter;
    is_grouped = letter == '(' || (is_grouped && letter != ')');
    is_in_name = is_of_name;
  }
  return groups;
}

}  // namespace

/// The identity matrix.
TAHR_OP("module=tahr")
Tensor identity(Dim n, std::optional<DType> dtype = {}) { return eye(n, {}, 0, dtype); }

/// A matrix with ones on and below a diagonal.
TAHR_OP("module=tahr")
Tensor tri(Dim N, std::optional<int64_t> M = {}, int64_t k = 0, std::optional<DType> dtype = {}) {
  return cast(below_diagonal(zeros({N, M.value_or(N)}), k), dtype.value_or(DType::Float32));
}

/// Keeps what is on and below a diagonal.
TAHR_OP()
Tensor tril(const Tensor& x, int k = 0) { return where(below_diagonal(x, k), x, zeros_like(x)); }
/// Keeps what is on and above a diagonal.
TAHR_OP()
Tensor triu(const Tensor& x, int k = 0) { return where(below_diagonal(x, k - 1), zeros_like(x), x); }

/// With `retstep`, the distance between neighbours is a second result.
TAHR_OP()
Results linspace(const Tensor& start, const Tensor& stop, int64_t num = 50, bool endpoint = true, bool retstep = false,
                 std::optional<DType> dtype = {}, int axis = 0) {
  const DType natural = promote_to_floats({start, stop})[0].dtype();
  const DType exact = dtype && is_wide(*dtype) ? DType::Float64 : widened(natural);
  const Tensor first = expand_dims(cast(start, exact), -1);
  const Tensor last = expand_dims(cast(stop, exact), -1);
  const int64_t gaps = endpoint ? num - 1 : num;
  const Tensor step = (last - first) / (gaps > 0 ? static_cast<double>(gaps) : NAN);
  const Tensor turns = iota({num}, 0);
  const Tensor spaced = moveaxis(where(turns == 0, first, where(turns == gaps, last, first + turns * step)), -1, axis);
  const Tensor values = cast(dtype && is_integer(*dtype) ? floor(spaced) : spaced, dtype.value_or(natural));
  return retstep ? Tensors{values, cast(squeeze(step, -1), natural)} : Tensors{values};
}

/// Powers of a base, with evenly spaced exponents.
TAHR_OP()
Tensor logspace(const Tensor& start, const Tensor& stop, int64_t num = 50, bool endpoint = true, double base = 10,
                std::optional<DType> dtype = {}, int axis = 0) {
  return typed(
      power(base, linspace(start, stop, num, endpoint, false, dtype == DType::Float64 ? dtype : std::nullopt, axis)[0]),
      dtype);
}

/// Numbers between two ends, each the same multiple of the one before.
TAHR_OP()
Tensor geomspace(const Tensor& start, const Tensor& stop, int64_t num = 50, bool endpoint = true,
                 std::optional<DType> dtype = {}, int axis = 0) {
  const Tensor signs = sign(as_float(start));
  const Tensor sizes = logspace(log10(start * signs), log10(stop * signs), num, endpoint, 10, {}, -1);
  return typed(moveaxis(sizes * expand_dims(signs, -1), -1, axis), dtype);
}

/// The indexing is "xy" or "ij".
TAHR_OP("pack=x")
Tensors meshgrid(const Tensors& x, std::string_view indexing = "xy") {
  require_one_of("indexing", indexing, {"xy", "ij"});
  const auto axis_of = [&](size_t i) {
    return static_cast<int>(indexing == "xy" && x.size() > 1 && i < 2 ? 1 - i : i);
  };
  Shape shape(x.size());
  for (size_t i = 0; i < x.size(); ++i) shape[axis_of(i)] = x[i].shape().elements();
  Tensors grids;
  for (size_t i = 0; i < x.size(); ++i) grids.push_back(broadcast_in_axes(ravel(x[i]), shape, {axis_of(i)}));
  return grids;
}

/// A matrix of the powers of each element.
TAHR_OP()
Tensor vander(const Tensor& x, std::optional<int64_t> N = {}, bool increasing = false) {
  if (x.rank() != 1) fail("vander needs a vector, and got the shape {}.", x.shape());
  const Tensor degrees = arange(N.value_or(x.size(0)));
  const Tensor powers = cumprod(where(degrees == 0, 1, expand_dims(x, -1)), -1);
  return increasing ? powers : flip(powers, -1);
}

/// Joins two tensors.
TAHR_OP()
Tensor append(const Tensor& x1, const Tensor& x2, std::optional<int> axis = {}) { return concatenate({x1, x2}, axis); }

/// Joins tensors along the second axis, or vectors end to end.
TAHR_OP()
Tensor hstack(const Tensors& xs) {
  return concatenate(
      each_at_least(xs, [](const Shape&) { return Shape{1}; }, 1), !xs.empty() && xs[0].rank() > 1 ? 1 : 0);
}

/// Joins tensors along the first axis.
TAHR_OP()
Tensor vstack(const Tensors& xs) {
  return concatenate(each_at_least(xs, [](const Shape& shape) { return Shape{1, shape.elements()}; }, 2), 0);
}

/// Joins tensors along the third axis.
TAHR_OP()
Tensor dstack(const Tensors& xs) {
  return concatenate(
      each_at_least(xs, [](const Shape& shape) { return (Shape{1, 1} + shape).from(-2) + Shape{1}; }, 3), 2);
}

/// Joins vectors as the columns of a matrix.
TAHR_OP()
Tensor column_stack(const Tensors& xs) {
  return concatenate(each_at_least(xs, [](const Shape& shape) { return Shape{shape.elements(), 1}; }, 2), 1);
}

/// Splits along the second axis.
TAHR_OP()
Tensors hsplit(const Tensor& x, const Tree& indices_or_sections) {
  return split(x, indices_or_sections, x.rank() > 1 ? 1 : 0);
}
/// Splits along the first axis.
TAHR_OP()
Tensors vsplit(const Tensor& x, const Tree& indices_or_sections) { return split(x, indices_or_sections, 0); }
/// Splits along the third axis.
TAHR_OP()
Tensors dsplit(const Tensor& x, const Tree& indices_or_sections) { return split(x, indices_or_sections, 2); }

/// Like `split`, but the first parts may be one longer than the others.
TAHR_OP()
Tensors array_split(const Tensor& x, const Tree& indices_or_sections, int axis = 0) {
  if (!indices_or_sections.is_int()) return split(x, indices_or_sections, axis);
  const int64_t sections = indices_or_sections.as_int();
  if (sections < 1 || sections > kMostParts)
    fail("It splits into 1 to {} parts, and not into {}.", kMostParts, sections);
  Tree::List stops;
  for (int64_t i = 1; i < sections; ++i)
    stops.emplace_back(x.size(axis) / sections * i + std::min(i, x.size(axis) % sections));
  return split(x, Tree::list(stops), axis);
}

/// The slices along an axis.
TAHR_OP("module=core")
Tensors unstack(const Tensor& x, std::optional<int64_t> num = {}, int axis = 0) {
  const int64_t count = x.size(axis);
  if (count > kMostParts || num.value_or(count) != count) {
    fail("It needs an axis of a known size, up to {} and equal to 'num', and the size is {}.", kMostParts, count);
  }
  Tensors parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(squeeze(slice_axis(x, axis, i, i + 1), axis));
  return parts;
}

/// Reverses the second axis.
TAHR_OP()
Tensor fliplr(const Tensor& x) { return flip(x, 1); }
/// Reverses the first axis.
TAHR_OP()
Tensor flipud(const Tensor& x) { return flip(x, 0); }

/// Turns by quarter turns.
TAHR_OP()
Tensor rot90(const Tensor& array, int k = 1, const AxisOrder& axes = {0, 1}) {
  if (Axes(axes).of(array.shape()).size() != 2) fail("rot90 needs two axes.");
  Tensor turned = array;
  for (int turn = 0; turn < (k % 4 + 4) % 4; ++turn) turned = swapaxes(flip(turned, axes[1]), axes[0], axes[1]);
  return turned;
}

/// A shift may be computed by the step.
TAHR_OP()
Tensor roll(const Tensor& x, const Tree& shift, const AxisOrder& axis = {}) {
  const AxisList axes = axis.empty() ? AxisList{0} : AxisList(axis);
  const Tree::List shifts =
      shift.is_tensor() ? Tree::list_of(unstack(ravel(shift.as_tensor()))).as_list() : shift.items();
  if (shifts.size() != 1 && axes.size() != 1 && shifts.size() != axes.size())
    fail("Expected one shift, or one for each axis.");
  Tensor rolled = axis.empty() ? ravel(x) : x;
  for (size_t i = 0; i < std::max(axes.size(), shifts.size()) && x.shape().elements() > 0 && !shifts.empty(); ++i) {
    const int at = axes[i % axes.size()];
    const Tree& by = shifts[i % shifts.size()];
    const int64_t size = rolled.size(at);
    if (by.is_tensor()) {
      rolled = take(rolled, mod(arange(size) - by.as_tensor(), size), at);
    } else if (const int64_t cut = (size - by.as_int() % size) % size; cut > 0) {
      rolled = concatenate({slice_axis(rolled, at, cut, size), slice_axis(rolled, at, 0, cut)}, at);
    }
  }
  return reshape(rolled, x.shape());
}

/// The differences of neighbours along an axis.
TAHR_OP()
Tensor diff(const Tensor& a, int n = 1, int axis = -1) {
  if (n < 0 || n > kMostParts) fail("diff needs an order from 0 to {}, and got {}.", kMostParts, n);
  Tensor x = a;
  for (int i = 0; i < n && x.size(axis) > 0; ++i) {
    x = (a.dtype() == DType::Bool ? not_equal : subtract)(slice_axis(x, axis, 1, x.size(axis)),
                                                          slice_axis(x, axis, 0, -1));
  }
  return x;
}

/// The elements on a diagonal.
TAHR_OP()
Tensor diagonal(const Tensor& x, int offset = 0, int axis1 = 0, int axis2 = 1) {
  const Tensor moved = moveaxis(x, {axis1, axis2}, {-2, -1});
  const int64_t width = moved.size(-1);
  const int64_t count =
      std::max<int64_t>(std::min(moved.size(-2) + std::min(offset, 0), width - std::max(offset, 0)), 0);
  const int64_t first = offset >= 0 ? offset : -offset * width;
  const Tensor flat = reshape(moved, moved.shape().sub(0, -2) + Shape{moved.size(-2) * width});
  return slice_axis(flat, -1, first, first + count * (width + 1), width + 1);
}

/// A matrix with all the elements on a diagonal.
TAHR_OP()
Tensor diagflat(const Tensor& x, int k = 0) {
  const Tensor row = pad_axis(ravel(x), 0, std::max(k, 0), std::max(-k, 0));
  return where(eye(row.size(0), {}, k, DType::Bool), row, zeros_like(row));
}

/// A matrix from a vector, or a vector from a matrix.
TAHR_OP()
Tensor diag(const Tensor& x, int k = 0) {
  if (x.rank() != 1 && x.rank() != 2) fail("diag needs a vector or a matrix, and got the shape {}.", x.shape());
  return x.rank() == 1 ? diagflat(x, k) : diagonal(x, k);
}

/// The sum of a diagonal.
TAHR_OP()
Tensor trace(const Tensor& x, int offset = 0, int axis1 = 0, int axis2 = 1) {
  return sum(diagonal(x, offset, axis1, axis2), -1);
}

/// The coordinates of positions in a flattened shape.
TAHR_OP()
Tensors unravel_index(const Tensor& indices, const Dims& shape) {
  const int64_t count = shape.shape().elements();
  const Tensor flat = clip(where(indices < 0, indices + count, indices), 0, count - 1);
  Tensors coordinates;
  for (const int64_t stride : shape.shape().strides()) {
    coordinates.push_back(mod(floor_divide(flat, stride), static_cast<int64_t>(shape[coordinates.size()])));
  }
  return coordinates;
}

/// Splits, orders and merges axes by a pattern such as "b (h w) c -> b c h w", with sizes by name.
TAHR_OP("module=einops call=pattern,axes_lengths keywords=axes_lengths")
Tensor rearrange(const Tensor& tensor, std::string_view pattern, const Tree& axes_lengths = {}) {
  const size_t arrow = pattern.find("->");
  const auto from = groups_in(pattern.substr(0, arrow));
  if (arrow == std::string_view::npos || std::ssize(from) != tensor.rank()) {
    fail("The pattern '{:.100}' needs an arrow, and before it a name or a group for each axis of {}.", pattern,
         tensor.shape());
  }
  std::vector<std::string> names;
  Shape sizes;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    Shape group;
    for (const std::string& name : from[axis])
      group.push_back(axes_lengths[name].is_none() ? kAnySize : axes_lengths[name].as_int());
    sizes = sizes + resolve_reshape({tensor.size(axis)}, group);
    names.insert(names.end(), from[axis].begin(), from[axis].end());
  }
  AxisList order;
  Shape merged;
  for (const auto& group : groups_in(pattern.substr(arrow + 2))) {
    merged.push_back(1);
    for (const std::string& name : group) {
      if (std::ranges::count(names, name) == 0) fail_unknown("axis", name, names);
      order.push_back(static_cast<int>(std::ranges::find(names, name) - names.begin()));
      merged.back() *= sizes[order.back()];
    }
  }
  return reshape(transpose(reshape(tensor, sizes), order), merged);
}

}  // namespace tahr::ops::definitions

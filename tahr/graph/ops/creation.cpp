#include <cmath>

#include "tahr/graph/ops/building.h"

namespace tahr {

/// [AxisList] Int32: each element's index along one axis.
TAHR_PRIMITIVE(Iota){
    Family::Source,
    nullptr,
    [](const Node& node) { return shared_axes(node, node.type().shape.rank(), node.as<AxisList>()); },
};

Tensor ops::iota(const Shape& shape, int axis) {
  shape.elements();
  if (shape[shape.axis(axis)] > INT32_MAX) fail("Positions are int32, and can't count to {}.", shape[shape.axis(axis)]);
  return make_op(Op::Iota, {}, {DType::Int32, shape}, AxisList{shape.axis(axis)});
}

Tensor ops::one_hot(const Tensor& ids, int64_t classes, DType dtype) { return one_hot(ids, classes, -1, dtype); }

namespace ops::definitions {

/// From an array, a list or a number. Without a type, float64 becomes float32, and int64 int32.
TAHR_OP("module=core alias=array was=Array call=x")
Tensor convert_to_tensor(const Tree& x, std::optional<DType> dtype = {}, std::optional<bool> sparse = {},
                         std::optional<bool> ragged = {}) {
  if (sparse.value_or(false) || ragged.value_or(false)) fail("tahr's tensors are dense. Leave out sparse and ragged.");
  const Tensor tensor =
      x.is_list() && dtype && (is_wide(*dtype) || dtype == DType::UInt32)
          ? x.map([&](const Tree& leaf) -> Tree { return cast(leaf.as_tensor(), *dtype); }).as_tensor()
          : x.as_tensor();
  if (!tensor.defined()) fail("Expected a tensor, an array or a number, and got None.");
  if (const auto number = bare_number(tensor);
      number && !dtype && !is_float(tensor.dtype()) && *number != tensor.item()) {
    fail("The integer {} doesn't fit in int32. Ask for the type int64.", *number);
  }
  return cast(tensor, dtype.value_or(tensor.dtype()));
}

/// The same values as a tensor of its own, so that a gradient can tell the two apart.
TAHR_OP()
Tensor copy(const Tensor& x) { return detached({x})[0]; }

/// A tensor of one value.
TAHR_OP()
Tensor full(const Dims& shape, const Tensor& fill_value, std::optional<DType> dtype = {}) {
  return broadcast_to(cast(fill_value, dtype.value_or(DType::Float32)), shape);
}

/// One value, in the shape of `x`.
TAHR_OP()
Tensor full_like(const Tensor& x, const Tensor& fill_value, std::optional<DType> dtype = {}) {
  return full(x.shape(), fill_value, dtype.value_or(x.dtype()));
}

/// Zeros in the shape of `x`.
TAHR_OP("alias=empty_like was=EmptyLike")
Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {}) { return full_like(x, 0, dtype); }
/// Ones in the shape of `x`.
TAHR_OP()
Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {}) { return full_like(x, 1, dtype); }

/// The bounds decide the shape, so they must be known before a step runs.
TAHR_OP("call=start,stop,step")
Tensor arange(const Tree& start, const Tree& stop = {}, const Tree& step = {}, std::optional<DType> dtype = {}) {
  const Tree first = stop.is_none() ? 0 : start;
  const Tree& last = stop.is_none() ? start : stop;
  const Tree stride = step.is_none() ? 1 : step;
  const double count = std::ceil((last.as_double() - first.as_double()) / stride.as_double());
  if (!std::isfinite(count)) fail("arange from {} to {} in steps of {} has no length.", first, last, stride);
  const DType natural = promote({first.as_tensor(), last.as_tensor(), stride.as_tensor()})[0].dtype();
  const DType wanted = dtype.value_or(natural);
  const DType exact =
      is_wide(wanted) || is_wide(natural) ? (is_float(natural) ? DType::Float64 : DType::Int64) : widened(natural);
  const Tensor positions = iota({static_cast<int64_t>(std::clamp(count, 0.0, 0x1p60))}, 0);
  if (first.as_double() == 0 && stride.as_double() == 1) return cast(positions, wanted);
  return cast(cast(positions, exact) * cast(stride.as_tensor(), exact) + cast(first.as_tensor(), exact), wanted);
}

TAHR_KERAS_MODULE("tahr")

/// A tensor of zeros.
TAHR_OP("alias=empty")
Tensor zeros(const Dims& shape, std::optional<DType> dtype = {}) { return full(shape, 0, dtype); }
/// A tensor of ones.
TAHR_OP()
Tensor ones(const Dims& shape, std::optional<DType> dtype = {}) { return full(shape, 1, dtype); }

/// A matrix with ones on a diagonal.
TAHR_OP()
Tensor eye(Dim N, std::optional<int64_t> M = {}, int64_t k = 0, std::optional<DType> dtype = {}) {
  const Shape shape{N, M.value_or(N)};
  return cast(iota(shape, 1) - iota(shape, 0) == k, dtype.value_or(DType::Float32));
}

/// Adds an axis of `num_classes`, with a one at each id. An id outside it gives zeros.
TAHR_OP("module=nn")
Tensor one_hot(const Tensor& x, int64_t num_classes, int axis = -1, std::optional<DType> dtype = {},
               bool sparse = false) {
  if (sparse) fail("tahr's tensors are dense. Leave out sparse.");
  const Tensor ids = expand_dims(cast(x, is_wide(x.dtype()) ? DType::Int64 : DType::Int32), axis);
  return cast(ids == iota(ids.shape().with(axis, num_classes), axis), dtype.value_or(DType::Float32));
}

}  // namespace ops::definitions
}  // namespace tahr

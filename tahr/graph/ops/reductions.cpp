#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

/// Sums and products of narrow integers have 32 bits, as in Keras.
DType total_type(DType dtype) {
  return is_float(dtype) || byte_size(dtype) >= 4 ? dtype : is_unsigned(dtype) ? DType::UInt32 : DType::Int32;
}

/// Narrow floats are combined in float32 on every device.
Tensor make_total(Op op, const Tensor& x, const Shape& shape, const AxisList& axes) {
  const Tensor wide = is_float(x.dtype()) ? as_full_float(x) : x;
  if (op == Op::ArgMax) return make_op(op, {wide}, {DType::Int32, shape}, axes);
  return typed(make_op(op, {wide}, {wide.dtype(), shape}, axes), x.dtype());
}

Tensor reduce(Op op, const Tensor& x, const Axes& axes, bool keepdims) {
  const AxisList reduced = axes.of(x.shape());
  Shape kept = x.shape();
  for (const int axis : reduced) {
    if (kept[axis] == 0 && op != Op::ReduceSum && op != Op::ReduceProd) {
      fail("{} has no value over the empty axis {} of the shape {}.", op_name(op), axis, x.shape());
    }
    kept[axis] = 1;
  }
  Shape shape;
  for (const int axis : other_axes(reduced, x.rank())) shape.push_back(x.size(axis));
  const bool trivial = kept == x.shape() && op != Op::ArgMax;
  const Tensor result = trivial ? as_number(x) : make_total(op, as_number(x), shape, reduced);
  return trivial || keepdims ? ops::reshape(result, keepdims ? kept : shape) : result;
}

Tensor extreme(Op op, const Tensor& x, const Axes& axes, bool keepdims, const Tensor& initial) {
  if (initial.defined() && x.shape().elements() == 0)
    return ops::full_like(ops::sum(x, axes, keepdims), initial, x.dtype());
  const Tensor found = ops::cast(reduce(op, x, axes, keepdims), x.dtype());
  return !initial.defined() ? found
                            : (op == Op::ReduceMax ? ops::maximum : ops::minimum)(found, ops::cast(initial, x.dtype()));
}

Tensor running(Op op, const Tensor& x, std::optional<int> axis, std::optional<DType> dtype) {
  const auto [source, at] = along(as_number(typed(x, dtype)), axis);
  return make_total(op, source, source.shape(), {at});
}

/// A running product or maximum in steps that double, whose gradient needs no division.
Tensors running_gradient(const Backprop& step) {
  const int axis = step.node.as<AxisList>().front();
  const int64_t length = step.x().size(axis);
  const Tensors x = detached({step.x()});
  Tensor totals = x[0];
  for (int64_t reach = 1; reach < length; reach *= 2) {
    const Tensor combined = (step.node.op == Op::CumProd ? ops::multiply : ops::maximum)(
        ops::slice_axis(totals, axis, 0, length - reach), ops::slice_axis(totals, axis, reach, length));
    totals = ops::concatenate({ops::slice_axis(totals, axis, 0, reach), combined}, axis);
  }
  return vjp({totals}, step.cotangents, x);
}

Tensor spread(const Backprop& step, const Tensor& reduced) {
  return broadcast_in_axes(reduced, step.x().shape(), other_axes(step.node.as<AxisList>(), step.x().rank()));
}

/// The product of the others, without dividing by a zero.
Tensors product_gradient(const Backprop& step) {
  const AxisList& axes = step.node.as<AxisList>();
  const Tensor is_zero = step.x() == 0;
  const Tensor nonzero = ops::where(is_zero, 1, step.x());
  const Tensor other_zeros = spread(step, ops::sum(is_zero, axes)) - is_zero;
  return {ops::where(other_zeros == 0, spread(step, step.dy() * ops::prod(nonzero, axes)) / nonzero, 0)};
}

/// Ties of a maximum or a minimum share its gradient evenly.
Tensors extreme_gradient(const Backprop& step) {
  const Tensor chosen = ops::cast(step.x() == spread(step, step.y()), step.x().dtype());
  return {chosen * spread(step, step.dy() / ops::sum(chosen, step.node.as<AxisList>()))};
}

AxisRules reduction_rules(const Node& node) {
  AxisRules rules;
  for (int axis = 0, kept = 0; axis < node.inputs[0].rank(); ++axis) {
    if (position_in(node.as<AxisList>(), axis) == kWhole) {
      rules.push_back({{axis}, {kept++}});
    } else if (node.op == Op::ReduceSum) {
      rules.push_back({{axis}, {kSummed}});
    }
  }
  return rules;
}

AxisRules running_rules(const Node& node) { return shared_axes(node, node.type().shape.rank(), node.as<AxisList>()); }

}  // namespace

/// [AxisList] This and the next four drop their axes, which ascend.
TAHR_PRIMITIVE(ReduceSum){
    Family::Reduction,
    [](const Backprop& step) -> Tensors { return {spread(step, step.dy())}; },
    reduction_rules,
};
/// [AxisList] NaN if any is.
TAHR_PRIMITIVE(ReduceMax){Family::Reduction, extreme_gradient, reduction_rules};
TAHR_PRIMITIVE(ReduceMin){Family::Reduction, extreme_gradient, reduction_rules};
TAHR_PRIMITIVE(ReduceProd){Family::Reduction, product_gradient, reduction_rules};
/// [AxisList] Int32: the first maximum, or the first NaN, along one axis.
TAHR_PRIMITIVE(ArgMax){Family::Reduction, nullptr, reduction_rules};

/// [AxisList] This and the next two are inclusive, along one axis, which stays.
TAHR_PRIMITIVE(CumSum){
    Family::Reduction,
    [](const Backprop& step) -> Tensors {
      const AxisList& axes = step.node.as<AxisList>();
      return {ops::flip(ops::cumsum(ops::flip(step.dy(), axes), axes.front()), axes)};
    },
    running_rules,
};
TAHR_PRIMITIVE(CumProd){Family::Reduction, running_gradient, running_rules};
TAHR_PRIMITIVE(CumMax){Family::Reduction, running_gradient, running_rules};

Tensor cumulative_max(const Tensor& x, int axis) { return running(Op::CumMax, x, axis, {}); }

namespace ops::definitions {

/// The sum along axes.
TAHR_OP()
Tensor sum(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return reduce(Op::ReduceSum, cast(x, total_type(x.dtype())), axis, keepdims);
}

/// The product along axes.
TAHR_OP()
Tensor prod(const Tensor& x, const Axes& axis = {}, bool keepdims = false, std::optional<DType> dtype = {}) {
  return typed(reduce(Op::ReduceProd, cast(x, dtype.value_or(total_type(x.dtype()))), axis, keepdims), dtype);
}

/// The largest value along axes.
TAHR_OP("alias=amax was=Amax config=initial")
Tensor max(const Tensor& x, const Axes& axis = {}, bool keepdims = false, const Tensor& initial = {}) {
  return extreme(Op::ReduceMax, x, axis, keepdims, initial);
}

/// The smallest value along axes.
TAHR_OP("alias=amin was=Amin config=initial")
Tensor min(const Tensor& x, const Axes& axis = {}, bool keepdims = false, const Tensor& initial = {}) {
  return extreme(Op::ReduceMin, x, axis, keepdims, initial);
}

/// The mean along axes.
TAHR_OP()
Tensor mean(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  double count = 1;
  for (const int reduced : axis.of(x.shape())) count *= static_cast<double>(x.size(reduced));
  return cast(sum(as_full_float(x), axis, keepdims) / count, float_type(x));
}

/// The biased variance.
TAHR_OP()
Tensor var(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  const Tensor full = as_full_float(x);
  return cast(mean(square(full - mean(full, axis, true)), axis, keepdims), float_type(x));
}

/// Whether any element along axes is true.
TAHR_OP()
Tensor any(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return sum(cast(x, DType::Bool), axis, keepdims) > 0;
}
/// Whether all elements along axes are true.
TAHR_OP()
Tensor all(const Tensor& x, const Axes& axis = {}, bool keepdims = false) { return sum(!x, axis, keepdims) == 0; }

/// `log(sum(exp(x)))` along axes, without overflow.
TAHR_OP("module=math")
Tensor logsumexp(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  const Tensor largest = ops::stop_gradient(max(as_float(x), axis, true));
  const Tensor shift = where(isfinite(largest), largest, 0);
  const Tensor total = log(sum(exp(x - shift), axis, keepdims));
  return total + reshape(shift, total.shape());
}

/// Int32: where the first maximum is.
TAHR_OP("none=axis")
Tensor argmax(const Tensor& x, std::optional<int> axis = -1, bool keepdims = false) {
  const auto [source, at] = along(x, axis);
  const Tensor found = reduce(Op::ArgMax, source, at, keepdims);
  return keepdims && !axis ? reshape(found, Shape(x.rank(), 1)) : found;
}

/// Where the smallest value along an axis is.
TAHR_OP("none=axis")
Tensor argmin(const Tensor& x, std::optional<int> axis = -1, bool keepdims = false) {
  return argmax(is_float(x.dtype()) ? -x : bitwise_invert(x), axis, keepdims);
}

/// The running sum along an axis.
TAHR_OP()
Tensor cumsum(const Tensor& x, std::optional<int> axis = {}, std::optional<DType> dtype = {}) {
  return running(Op::CumSum, x, axis, dtype);
}
/// The running product along an axis.
TAHR_OP()
Tensor cumprod(const Tensor& x, std::optional<int> axis = {}, std::optional<DType> dtype = {}) {
  return running(Op::CumProd, x, axis, dtype);
}

}  // namespace ops::definitions
}  // namespace tahr

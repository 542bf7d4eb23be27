// The ops that rearrange a tensor's elements.

#include <numeric>

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

/// Repeats `x` along one axis: each element in turn if `inner`, else the whole axis.
Tensor repeat_along(const Tensor& x, int axis, int64_t repeats, bool inner) {
  if (repeats < 0) fail("The number of repeats can't be negative, and is {}.", repeats);
  const int added = axis + (inner ? 1 : 0);
  const Shape spread = x.shape().sub(0, added) + Shape{repeats} + x.shape().from(added);
  spread.elements();
  const Tensor copies = broadcast_in_axes(x, spread, other_axes({added}, spread.rank()));
  return ops::reshape(copies, x.shape().with(axis, x.size(axis) * repeats));
}

/// Padding along one axis with its own elements.
Tensor padded_with_copies(const Tensor& x, int axis, int64_t before, int64_t after, std::string_view mode) {
  const int64_t size = x.size(axis);
  const int64_t skipped = mode == "reflect" ? 1 : 0;
  if (size == 0) fail("The empty axis {} of the shape {} has nothing to pad with.", axis, x.shape());
  if (mode != "wrap" && mode != "edge" && std::max(before, after) <= size - skipped) {
    return ops::concatenate({ops::flip(ops::slice_axis(x, axis, skipped, skipped + before), axis), x,
                             ops::flip(ops::slice_axis(x, axis, size - skipped - after, size - skipped), axis)},
                            axis);
  }
  const Tensor places = ops::arange(-before, size + after);
  if (mode == "edge" || size == 1) return ops::take(x, ops::clip(places, 0, size - 1), axis);
  const int64_t period = mode == "wrap" ? size : 2 * (size - skipped);
  const Tensor phases = ops::mod(places, period);
  return ops::take(x, ops::where(phases < size, phases, period - 1 + skipped - phases), axis);
}

AxisRules picking_rules(const Node& node) {
  const AxisList& axes = node.as<AxisList>();
  AxisRules rules;
  for (int axis = 0; axis < node.type().shape.rank(); ++axis) {
    rules.push_back({{node.op == Op::Broadcast ? position_in(axes, axis) : axes[axis]}, {axis}});
  }
  return rules;
}

AxisRules region_rules(const Node& node) {
  const auto& [starts, strides] = node.as<Region>();
  AxisRules rules;
  for (int axis = 0; axis < node.type().shape.rank(); ++axis) {
    if (strides[axis] != 1) continue;
    const int64_t grain = std::gcd(starts[axis], std::gcd(node.inputs[0].size(axis), node.type().shape[axis]));
    rules.push_back({node.op == Op::Pad ? std::vector{axis, kWhole} : std::vector{axis}, {axis}, grain});
  }
  return rules;
}

AxisRules concatenation_rules(const Node& node) {
  AxisRules rules = shared_axes(node, node.type().shape.rank());
  for (AxisRule& rule : rules) {
    for (const Tensor& part : node.inputs) rule.grain = std::gcd(rule.grain, part.size(rule.results[0]));
  }
  return rules;
}

Tensors transpose_gradient(const Backprop& step) {
  AxisList inverse(step.x().rank());
  for (int i = 0; i < step.x().rank(); ++i) inverse[step.node.as<AxisList>()[i]] = i;
  return {ops::transpose(step.dy(), inverse)};
}

Tensors pad_gradient(const Backprop& step) {
  const Region& region = step.node.as<Region>();
  const Tensor inside = slice_region(step.dy(), region, step.x().shape());
  if (!step.needed[1]) return {inside};
  return {inside, ops::sum(step.dy() * pad_region(ops::zeros_like(inside), region, step.dy().shape(), 1))};
}

Tensors concatenation_gradient(const Backprop& step) {
  const int axis = step.node.as<AxisList>().front();
  Tensors parts;
  int64_t start = 0;
  for (const Tensor& input : step.node.inputs) {
    parts.push_back(ops::slice_axis(step.dy(), axis, start, start + input.size(axis)));
    start += input.size(axis);
  }
  return parts;
}

}  // namespace

/// [AxisList] Operand axis i becomes result axis axes[i], ascending; the sizes there are equal.
TAHR_PRIMITIVE(Broadcast){
    Family::Movement,
    [](const Backprop& step) -> Tensors {
      return {ops::sum(step.dy(), other_axes(step.node.as<AxisList>(), step.dy().rank()))};
    },
    picking_rules,
};

TAHR_PRIMITIVE(Reshape){
    Family::Movement,
    [](const Backprop& step) -> Tensors { return {ops::reshape(step.dy(), step.x().shape())}; },
};

/// [AxisList] Result axis i is operand axis axes[i].
TAHR_PRIMITIVE(Transpose){Family::Movement, transpose_gradient, picking_rules};

/// [Region] The region of the operand.
TAHR_PRIMITIVE(Slice){
    Family::Movement,
    [](const Backprop& step) -> Tensors { return {pad_region(step.dy(), step.node.as<Region>(), step.x().shape())}; },
    region_rules,
};

/// [Region] (x, scalar): the scalar everywhere, and x in the region of the result.
TAHR_PRIMITIVE(Pad){Family::Movement, pad_gradient, region_rules};

/// [AxisList] Along one axis.
TAHR_PRIMITIVE(Concatenate){Family::Movement, concatenation_gradient, concatenation_rules};

/// [AxisList]
TAHR_PRIMITIVE(Reverse){
    Family::Movement,
    [](const Backprop& step) -> Tensors { return {ops::flip(step.dy(), step.node.as<AxisList>())}; },
    [](const Node& node) { return shared_axes(node, node.type().shape.rank(), node.as<AxisList>()); },
};

Tensor broadcast_in_axes(const Tensor& x, const Shape& shape, const AxisList& axes) {
  if (x.shape() == shape) return x;
  if (x.shape().elements() == shape.elements()) return ops::reshape(x, shape);
  return make_op(Op::Broadcast, {x}, {x.dtype(), shape}, axes);
}

Tensor slice_region(const Tensor& x, const Region& region, const Shape& shape) {
  return x.shape() == shape ? x : make_op(Op::Slice, {x}, {x.dtype(), shape}, region);
}

Tensor pad_region(const Tensor& x, const Region& region, const Shape& shape, const Tensor& fill) {
  if (x.shape() == shape) return x;
  return make_op(Op::Pad, {x, ops::reshape(ops::cast(fill, x.dtype()), Shape())}, {x.dtype(), shape}, region);
}

Shape ops::broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const int64_t left = a[a.rank() - back];
    const int64_t right = b[b.rank() - back];
    if (left != right && left != 1 && right != 1) {
      fail("The shapes {} and {} don't broadcast: counted from the last axis, sizes must be equal or 1.", a, b);
    }
    result[result.rank() - back] = left == 1 ? right : left;
  }
  return result;
}

Tensor ops::pad(const Tensor& x, const Widths& widths, double fill) { return pad(x, widths, "constant", fill); }

namespace ops::definitions {

/// One size may be -1, for whatever is left.
TAHR_OP()
Tensor reshape(const Tensor& x, const Dims& newshape) {
  Shape target = resolve_reshape(x.shape(), newshape.shape());
  return x.shape() == target ? x.with_mask({}) : make_op(Op::Reshape, {x}, {x.dtype(), std::move(target)});
}

/// Repeats `x` to fill a shape.
TAHR_OP()
Tensor broadcast_to(const Tensor& x, const Dims& shape) {
  const Shape target = shape.shape();
  if (broadcast_shapes(x.shape(), target) != target) fail("Can't broadcast the shape {} to {}.", x.shape(), target);
  if (x.shape() == target) return x;
  Shape kept;
  AxisList axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) continue;
    kept.push_back(x.size(axis));
    axes.push_back(axis + target.rank() - x.rank());
  }
  return broadcast_in_axes(reshape(x, kept), target, axes);
}

/// All elements along one axis.
TAHR_OP()
Tensor ravel(const Tensor& x) { return reshape(x, {x.shape().elements()}); }

/// Adds an axis of size one.
TAHR_OP()
Tensor expand_dims(const Tensor& x, const AxisOrder& axis) {
  Shape shape = x.shape();
  for (const int added : Axes(axis).of(shape + Shape(axis.size(), 1))) shape.insert(shape.begin() + added, 1);
  return reshape(x, shape);
}

/// Removes axes of size one.
TAHR_OP()
Tensor squeeze(const Tensor& x, const Axes& axis = {}) {
  const AxisList chosen = axis.of(x.shape());
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) {
    const bool is_chosen = std::ranges::count(chosen, i) > 0;
    if (is_chosen && x.size(i) == 1) continue;
    if (is_chosen && !axis.is_all()) fail("Can't squeeze axis {} of the shape {}: its size isn't 1.", i, x.shape());
    shape.push_back(x.size(i));
  }
  return reshape(x, shape);
}

/// The result's axis i is `x`'s axis `axes[i]`. Without them, the axes are reversed.
TAHR_OP()
Tensor transpose(const Tensor& x, const AxisOrder& axes = {}) {
  if (!axes.empty() && std::ssize(Axes(axes).of(x.shape())) != x.rank()) {
    fail("The order {} must name each axis of the shape {} once.", Config::list_of(axes), x.shape());
  }
  AxisList order;
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) {
    order.push_back(axes.empty() ? x.rank() - 1 - i : x.shape().axis(axes[i]));
    shape.push_back(x.size(order.back()));
  }
  AxisList moving = order;
  std::erase_if(moving, [&](int axis) { return x.size(axis) == 1; });
  return std::ranges::is_sorted(moving) ? reshape(x, shape) : make_op(Op::Transpose, {x}, {x.dtype(), shape}, order);
}

/// Exchanges two axes.
TAHR_OP()
Tensor swapaxes(const Tensor& x, int axis1, int axis2) {
  AxisList order = other_axes({}, x.rank());
  std::swap(order[x.shape().axis(axis1)], order[x.shape().axis(axis2)]);
  return transpose(x, order);
}

/// Moves axes to other places.
TAHR_OP()
Tensor moveaxis(const Tensor& x, const AxisOrder& source, const AxisOrder& destination) {
  if (source.size() != destination.size()) fail("moveaxis needs one destination for each source.");
  AxisList order(x.rank());
  const AxisList staying = other_axes(Axes(source).of(x.shape()), x.rank());
  const AxisList free = other_axes(Axes(destination).of(x.shape()), x.rank());
  for (size_t i = 0; i < source.size(); ++i) order[x.shape().axis(destination[i])] = source[i];
  for (size_t i = 0; i < staying.size(); ++i) order[free[i]] = staying[i];
  return transpose(x, order);
}

/// Reverses the order along axes.
TAHR_OP()
Tensor flip(const Tensor& x, const Axes& axis = {}) {
  const AxisList chosen = axis.of(x.shape());
  return chosen.empty() ? x : make_op(Op::Reverse, {x}, x.type(), chosen);
}

/// With None as the axis, the tensors are flattened first.
TAHR_OP()
Tensor concatenate(const Tensors& xs, std::optional<int> axis = 0) {
  if (xs.empty()) fail("concatenate needs at least one tensor.");
  Tensors parts = promote(xs);
  for (Tensor& part : parts) part = axis ? part : ravel(part);
  const Shape first = parts.front().shape();
  const int joint = first.axis(axis.value_or(0));
  int64_t total = 0;
  for (const Tensor& part : parts) {
    if (part.rank() != first.rank() || part.shape().with(joint, 0) != first.with(joint, 0)) {
      fail("Can't concatenate the shapes {} and {} along axis {}: all other axes must match.", first, part.shape(),
           *axis);
    }
    total += part.size(joint);
  }
  if (parts.size() == 1) return parts.front();
  return make_op(Op::Concatenate, parts, {parts.front().dtype(), first.with(joint, total)}, AxisList{joint});
}

/// Joins tensors along a new axis.
TAHR_OP()
Tensor stack(const Tensors& x, int axis = 0) {
  Tensors expanded;
  for (const Tensor& part : promote(x)) expanded.push_back(expand_dims(part, axis));
  return concatenate(expanded, axis);
}

/// `x` whole, `repeats[i]` times along each axis.
TAHR_OP()
Tensor tile(const Tensor& x, const Dims& repeats) {
  const int count = static_cast<int>(repeats.size());
  Tensor result = reshape(x, Shape(std::max(count - x.rank(), 0), 1) + x.shape());
  for (int i = 0; i < count; ++i) result = repeat_along(result, result.rank() - count + i, repeats[i], false);
  return result;
}

/// Each element `repeats` times along one axis, or as often as its own entry of `repeats` says.
TAHR_OP()
Tensor repeat(const Tensor& x, const Ints& repeats, std::optional<int> axis = {}) {
  const auto [source, at] = along(x, axis);
  if (repeats.size() == 1) return repeat_along(source, at, repeats[0], true);
  if (std::ssize(repeats) != source.size(at) ||
      std::ranges::any_of(repeats, [](int64_t n) { return n < 0 || n > INT32_MAX; })) {
    fail("repeat needs one count, or one of zero or more for each of the {} elements.", source.size(at));
  }
  const Array picks = Array::empty({std::reduce(repeats.begin(), repeats.end())}, DType::Int32);
  int32_t* next = picks.data<int32_t>();
  for (int32_t i = 0; i < std::ssize(repeats); ++i) next = std::fill_n(next, repeats[i], i);
  return take(source, picks, at);
}

/// The mode is "constant", "reflect", "symmetric", "edge" or "wrap".
TAHR_OP()
Tensor pad(const Tensor& x, const Widths& pad_width, std::string_view mode = "constant",
           const Tensor& constant_values = {}) {
  const Widths widths = pad_width.size() == 1 ? Widths(x.rank(), pad_width[0]) : pad_width;
  if (std::ssize(widths) != x.rank())
    fail("pad needs a pair for each axis of {}, and got {}.", x.shape(), widths.size());
  Region region{{}, std::vector<int64_t>(widths.size(), 1)};
  Shape shape;
  for (const auto& [before, after] : widths) {
    if (std::min(before, after) < 0 || std::max(before, after) > INT32_MAX) {
      fail("pad needs widths of zero or more, and got {} and {}.", before, after);
    }
    region.starts.push_back(before);
    shape.push_back(before + x.size(shape.rank()) + after);
  }
  if (mode == "constant") return pad_region(x, region, shape, constant_values.defined() ? constant_values : 0);
  const std::vector<std::string> modes{"constant", "reflect", "symmetric", "edge", "wrap"};
  if (std::ranges::count(modes, mode) == 0) fail_unknown("padding mode", mode, modes);
  if (constant_values.defined()) fail("The padding mode '{}' takes no constant_values.", mode);
  Tensor result = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] > x.size(axis))
      result = padded_with_copies(result, axis, widths[axis].first, widths[axis].second, mode);
  }
  return result;
}

}  // namespace ops::definitions
}  // namespace tahr

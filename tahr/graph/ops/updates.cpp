// Reading and writing at positions that a step computes.

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

Tensor dynamic_slice(const Tensor& x, const Tensor& starts, const Shape& shape) {
  return x.shape() == shape ? x : make_op(Op::DynamicSlice, {x, starts}, {x.dtype(), shape});
}

Tensor dynamic_update(const Tensor& x, const Tensor& starts, const Tensor& update) {
  if (update.shape() == x.shape()) return update;
  return update.shape().elements() == 0 ? x : make_op(Op::DynamicUpdate, {x, starts, update}, x.type());
}

/// Int32, counted from the front.
Tensor starts_in(const Shape& shape, const Tree& start_indices) {
  const Tensor starts = start_indices.as_tensor();
  if (!starts.defined() || starts.shape() != Shape{shape.rank()} || (shape.rank() > 0 && !is_integer(starts.dtype()))) {
    fail("Expected a whole number as the start of each axis of the shape {}, and got {}.", shape, start_indices);
  }
  const Tensor whole = ops::cast(starts, DType::Int32);
  return ops::where(whole < 0, whole + Tensor(Array({shape.rank()}, shape)), whole);
}

Tensors product_scatter_gradient(const Backprop& step) {
  const Tensor& x = step.x(0);
  const Tensor& ids = step.x(1);
  const Tensor& updates = step.x(2);
  // The product of the others, without dividing by a zero.
  const Tensor is_zero = ops::cast(updates == 0, DType::Int32);
  const Tensor nonzero = ops::where(is_zero, 1, updates);
  const Tensor other_zeros = take_or_zero(scatter_add(is_zero, ids, x.size(0)), ids) - is_zero;
  const Tensor others = take_or_zero(step.dy() * scatter_rows(x, ids, nonzero, Combine::Mul), ids) / nonzero;
  return {scatter_rows(step.dy(), ids, updates, Combine::Mul), Tensor(), ops::where(other_zeros == 0, others, 0)};
}

Tensors scatter_gradient(const Backprop& step) {
  const Combine combine = step.node.as<Combine>();
  if (combine == Combine::Mul) return product_scatter_gradient(step);
  const Tensor& dy = step.dy();
  const Tensor& ids = step.x(1);
  const Tensor& updates = step.x(2);
  if (combine == Combine::Set) {
    return {make_op(Op::Scatter, {dy, ids, ops::zeros_like(updates)}, dy.type(), combine), Tensor(),
            take_or_zero(dy, ids)};
  }
  // Ties of a maximum or a minimum share its gradient evenly.
  const Tensor stays = ops::cast(step.x() == step.y(), dy.dtype());
  const Tensor wins = ops::cast(updates == take_or_zero(step.y(), ids), dy.dtype());
  const Tensor share = dy / (stays + scatter_add(wins, ids, dy.size(0)));
  return {stays * share, Tensor(), wins * take_or_zero(share, ids)};
}

AxisRules scatter_add_rules(const Node& node) {
  AxisRules rules;
  const int ids = node.inputs[1].rank();
  for (int axis = 0; axis < node.inputs[0].rank(); ++axis) {
    rules.push_back(axis < ids ? AxisRule{{axis, axis}, {kSummed}} : AxisRule{{axis, kWhole}, {axis - ids + 1}});
  }
  return rules;
}

/// Along the axes that the part spans whole.
AxisRules box_rules(const Node& node) {
  const Shape& part = node.op == Op::DynamicSlice ? node.type().shape : node.inputs[2].shape();
  AxisRules rules = shared_axes(node, part.rank());
  for (AxisRule& rule : rules) rule.operands[1] = kWhole;
  std::erase_if(rules,
                [&](const AxisRule& rule) { return part[rule.results[0]] != node.inputs[0].size(rule.results[0]); });
  return rules;
}

/// For coordinates along the last axis of `indices`: the row of `shape`'s leading axes taken as one, or -1 outside.
Tensor rows_at(const Tensor& indices, const Shape& shape) {
  if (indices.rank() == 0 || indices.size(-1) > shape.rank() ||
      (is_float(indices.dtype()) && indices.shape().elements() > 0)) {
    fail("Expected whole numbers whose last axis holds coordinates in the shape {}, and got {}.", shape,
         indices.type());
  }
  Tensor rows = ops::zeros(indices.shape().sub(0, -1), DType::Int32);
  for (int axis = 0; axis < indices.size(-1); ++axis) {
    const Tensor given = ops::cast(ops::get_item(indices, {Index::ellipsis(), axis}), DType::Int32);
    const Tensor place = ops::where(given < 0, given + shape[axis], given);
    rows = ops::where(rows >= 0 && place >= 0 && place < shape[axis], rows * shape[axis] + place, -1);
  }
  return rows;
}

}  // namespace

/// (updates, Int32 ids): zeros, with result[ids] += updates. Ids outside the result are dropped.
TAHR_PRIMITIVE(ScatterAdd){
    Family::Movement,
    [](const Backprop& step) -> Tensors { return {take_or_zero(step.dy(), step.x(1))}; },
    scatter_add_rules,
};

/// [Combine] (x, Int32 ids, updates): x, with x[ids] combined with the updates. Ids outside are dropped. To set, no id
/// inside may repeat.
TAHR_PRIMITIVE(Scatter){Family::Movement, scatter_gradient};

/// (x, Int32 starts): the box of the result's shape, moved as little as it takes to lie inside x.
TAHR_PRIMITIVE(DynamicSlice){
    Family::Movement,
    [](const Backprop& step) -> Tensors { return {dynamic_update(ops::zeros_like(step.x()), step.x(1), step.dy())}; },
    box_rules,
};

/// (x, Int32 starts, update): x with the update in that box.
TAHR_PRIMITIVE(DynamicUpdate){
    Family::Movement,
    [](const Backprop& step) -> Tensors {
      const Tensor& update = step.x(2);
      return {dynamic_update(step.dy(), step.x(1), ops::zeros_like(update)), Tensor(),
              dynamic_slice(step.dy(), step.x(1), update.shape())};
    },
    box_rules,
};

Tensor scatter_add(const Tensor& updates, const Tensor& ids, int64_t rows) {
  if (updates.shape().sub(0, ids.rank()) != ids.shape() || updates.dtype() == DType::Bool || rows < 0) {
    fail("Expected numbers whose shape starts with that of the ids, {}, and got {}.", ids.shape(), updates.type());
  }
  return make_op(Op::ScatterAdd, {updates, ops::cast(ids, DType::Int32)},
                 {updates.dtype(), Shape{rows} + updates.shape().from(ids.rank())});
}

Tensor scatter_rows(const Tensor& x, const Tensor& ids, const Tensor& updates, Combine combine) {
  if (x.dtype() == DType::Bool)
    return ops::cast(scatter_rows(ops::cast(x, DType::Int32), ids, updates, combine), DType::Bool);
  const Tensor spread = ops::broadcast_to(ops::cast(updates, x.dtype()), ids.shape() + x.shape().from(1));
  if (spread.shape().elements() == 0 || x.size(0) == 0) return x;
  Tensor rows = ops::cast(ids, DType::Int32);
  if (combine == Combine::Set && ids.shape().elements() > 1) {
    // Accelerators write in any order, so all but the last update of a row are dropped first.
    const Tensor turns = ops::reshape(ops::arange(ids.shape().elements()), ids.shape());
    const Tensor last = scatter_rows(ops::zeros({x.size(0)}, DType::Int32), rows, turns, Combine::Max);
    rows = ops::where(ops::take(last, rows) == turns, rows, -1);
  }
  return make_op(Op::Scatter, {x, rows, spread}, x.type(), combine);
}

namespace ops::definitions {

TAHR_KERAS_MODULE("core")

/// A box of `shape`, in which -1 is the rest of an axis. A start may be computed. A box that would reach outside is
/// moved back in.
TAHR_OP("call=start_indices")
Tensor slice(const Tensor& inputs, const Tree& start_indices, const Dims& shape) {
  const Tensor starts = starts_in(inputs.shape(), start_indices);
  if (std::ssize(shape) != inputs.rank()) fail("Expected a size for each axis of the shape {}.", inputs.shape());
  const bool is_fixed = start_indices.is_list() && std::ranges::all_of(start_indices.as_list(), &Tree::is_int);
  Shape box = shape.shape();
  Region region{{}, std::vector<int64_t>(box.size(), 1)};
  for (int axis = 0; axis < box.rank(); ++axis) {
    const int64_t size = inputs.size(axis);
    const int64_t given = is_fixed || box[axis] == -1 ? start_indices.items()[axis].as_int() : 0;
    const int64_t start = std::clamp<int64_t>(given < 0 ? given + size : given, 0, size);
    if (box[axis] == -1) box[axis] = size - start;
    if (box[axis] < 0 || box[axis] > size)
      fail("The slice reaches past axis {} of the shape {}.", axis, inputs.shape());
    region.starts.push_back(std::min(start, size - box[axis]));
  }
  return is_fixed ? slice_region(inputs, region, box) : dynamic_slice(inputs, starts, box);
}

/// `inputs` with `updates` in a box, as `slice` places it. A step writes in place where it is done with the old value.
TAHR_OP("call=start_indices")
Tensor slice_update(const Tensor& inputs, const Tree& start_indices, const Tensor& updates) {
  if (!std::ranges::equal(updates.shape(), inputs.shape(), std::less_equal())) {
    fail("An update of the shape {} doesn't fit in the shape {}.", updates.shape(), inputs.shape());
  }
  return dynamic_update(inputs, starts_in(inputs.shape(), start_indices), cast(updates, inputs.dtype()));
}

/// The last axis of `indices` holds coordinates. `reduction` is None, to set, or "add", "max", "min" or "mul".
TAHR_OP()
Tensor scatter_update(const Tensor& inputs, const Tensor& indices, const Tensor& updates,
                      std::optional<std::string_view> reduction = {}) {
  const Tensor rows = rows_at(indices, inputs.shape());
  const int depth = static_cast<int>(indices.size(-1));
  const Tensor table = reshape(inputs, Shape{inputs.shape().sub(0, depth).elements()} + inputs.shape().from(depth));
  if (reduction == "add") {
    const DType dtype = inputs.dtype() == DType::Bool ? DType::Int32 : inputs.dtype();
    const Tensor sums =
        scatter_add(broadcast_to(cast(updates, dtype), rows.shape() + table.shape().from(1)), rows, table.size(0));
    return cast(inputs + reshape(sums, inputs.shape()), inputs.dtype());
  }
  if (reduction && reduction != "max" && reduction != "min" && reduction != "mul") {
    fail_unknown("reduction", *reduction, {"add", "max", "min", "mul"});
  }
  const Combine combine = !reduction           ? Combine::Set
                          : reduction == "max" ? Combine::Max
                          : reduction == "min" ? Combine::Min
                                               : Combine::Mul;
  return reshape(scatter_rows(table, rows, updates, combine), inputs.shape());
}

/// Zeros, with each value added at its coordinates.
TAHR_OP()
Tensor scatter(const Tensor& indices, const Tensor& values, const Dims& shape) {
  return scatter_update(zeros(shape, values.dtype()), indices, values, "add");
}

}  // namespace ops::definitions
}  // namespace tahr

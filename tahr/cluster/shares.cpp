#include "tahr/cluster/shares.h"

#include "tahr/core/job.h"

namespace tahr::cluster {
namespace {

constexpr const char* kFloatSum = "sum";

Tensor spread(double value, const TensorType& type) {
  return make_op(Op::Broadcast, {scalar(value, type.dtype)}, type, AxisList());
}

Tensor in_shape(const Tensor& x, const Shape& shape) { return make_op(Op::Reshape, {x}, {x.dtype(), shape}); }

/// The tensor as (all before the rows, the rows, all after them).
Shape around_rows(const Shape& shape, const Split& split) {
  return {shape.sub(0, split.axis + 1).elements() / split.block(), split.rows,
          split.inner * shape.from(split.axis + 1).elements()};
}

Region region_of(const job::Rows& own) { return {{0, own.begin, 0}, {1, 1, 1}}; }

Tensor combined(const Tensor& x, bool as_floats) {
  return make_op(Op::HostCall, {x}, x.type(), HostSpec{as_floats ? kFloatSum : "join"});
}

}  // namespace

bool Combination::adds_floats(const Node& node) { return node.as<HostSpec>().name == kFloatSum; }

int64_t Shares::scaled(int64_t size, const Split& split) const {
  return size / split.rows * job::own_rows(split.rows, devices_).count();
}

TensorType Shares::type_of(const TensorType& whole, const Holding& holding) const {
  if (!holding.split) return whole;
  const int axis = holding.split->axis;
  return {whole.dtype, whole.shape.with(axis, scaled(whole.shape[axis], *holding.split))};
}

Tensor Shares::part_of(const Tensor& whole, const Holding& holding) const {
  if (holding.is_term) {
    const Tensor is_first = spread(job::rank() == 0 ? 1 : 0, {DType::Bool, whole.shape()});
    return make_op(Op::Select, {is_first, whole, spread(0, whole.type())}, whole.type());
  }
  if (!holding.split) return whole;
  const job::Rows own = job::own_rows(holding.split->rows, devices_);
  const Shape all = around_rows(whole.shape(), *holding.split);
  const Tensor rows =
      make_op(Op::Slice, {in_shape(whole, all)}, {whole.dtype(), all.with(1, own.count())}, region_of(own));
  return in_shape(rows, type_of(whole.type(), holding).shape);
}

Tensor Shares::whole_of(const Tensor& part, const Holding& holding, const TensorType& type) const {
  if (holding.is_term && is_narrow(type.dtype)) {
    const Tensor wide = make_op(Op::Convert, {part}, {widened(type.dtype), part.shape()});
    return make_op(Op::Convert, {combined(wide, is_float(type.dtype))}, type);
  }
  if (holding.is_term) return combined(part, is_float(type.dtype));
  if (!holding.split) return part;
  const job::Rows own = job::own_rows(holding.split->rows, devices_);
  const Shape all = around_rows(type.shape, *holding.split);
  const Tensor rows = in_shape(part, all.with(1, own.count()));
  const Tensor among_zeros = make_op(Op::Pad, {rows, scalar(0, type.dtype)}, {type.dtype, all}, region_of(own));
  return in_shape(combined(among_zeros, false), type.shape);
}

std::optional<Tensor> Shares::random_rows(const Tensor& key, const TensorType& whole, const Split& split) const {
  const Shape all = around_rows(whole.shape, split);
  if (all[0] != 1) return std::nullopt;
  const auto first = static_cast<uint32_t>(job::own_rows(split.rows, devices_).begin * all[2]);
  return make_op(Op::RandomBits, {key, scalar(first, DType::UInt32)}, type_of(whole, {split}));
}

}  // namespace tahr::cluster

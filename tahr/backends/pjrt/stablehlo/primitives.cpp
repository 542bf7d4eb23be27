// The ops that StableHLO has as well: elementwise ones, and those that move elements.

#include "tahr/backends/pjrt/stablehlo/lowerings.h"
#include "tahr/core/text.h"

namespace tahr::stablehlo {
namespace {

std::string_view counterpart(Op op) {
  switch (op) {
    case Op::Neg: return "negate";
    case Op::Exp: return "exponential";
    case Op::Expm1: return "exponential_minus_one";
    case Op::Log1p: return "log_plus_one";
    case Op::Sigmoid: return "logistic";
    case Op::Erf: return "chlo.erf";
    case Op::Sin: return "sine";
    case Op::Cos: return "cosine";
    case Op::Round: return "round_nearest_even";
    case Op::Bitcast: return "bitcast_convert";
    case Op::Sub: return "subtract";
    case Op::Mul: return "multiply";
    case Op::Div: return "divide";
    case Op::Pow: return "power";
    case Op::Max: return "maximum";
    case Op::Min: return "minimum";
    case Op::Quotient: return "divide";
    case Op::Erfc: return "chlo.erfc";
    case Op::ErfInv: return "chlo.erf_inv";
    case Op::Lgamma: return "chlo.lgamma";
    case Op::Polygamma: return "chlo.polygamma";
    default: return op_name(op);
  }
}

Value gather(Writer& out, const Value& table, const Value& ids, const TensorType& type) {
  const int id_rank = ids.type.shape.rank();
  return out.op("gather", {table, ids}, type,
                sprint("dimension_numbers = #stablehlo.gather<offset_dims = [{}], collapsed_slice_dims = [0], "
                       "start_index_map = [0], index_vector_dim = {}>, slice_sizes = {}",
                       numbers(axis_range(id_rank, type.shape.rank())), id_rank, array(table.type.shape.with(0, 1))));
}

/// `combiner` is a region.
Value scatter(Writer& out, const Value& x, const Value& ids, const Value& updates, const std::string& combiner) {
  const int id_rank = ids.type.shape.rank();
  if (ids.type.shape.elements() == 0) return x;
  return out.op("scatter", {x, ids, updates}, x.type,
                sprint("scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [{}], "
                       "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = {}>",
                       numbers(axis_range(id_rank, updates.type.shape.rank())), id_rank),
                combiner);
}

std::string combiner_of(Writer& out, Combine how, DType dtype) {
  if (how == Combine::Set) return out.region({{dtype}, {dtype}}, [](const Values& in) { return Values{in[1]}; });
  return out.combiner(how == Combine::Mul ? "multiply" : how == Combine::Max ? "maximum" : "minimum", dtype);
}

/// `operands`, and then each of the starts as a scalar.
Values with_starts(Writer& out, Values operands, const Value& starts, const Shape& box) {
  const Shape whole = operands[0].type.shape;
  // A constant along an axis that the box spans lets XLA keep that axis shared out.
  for (int axis = 0; axis < box.rank(); ++axis) {
    operands.push_back(box[axis] == whole[axis] ? out.full({DType::Int32, {}}, 0)
                                                : out.reshape(out.slice(starts, {axis}, {1}, {1}), {}));
  }
  return operands;
}

}  // namespace

Value elementwise(Writer& out, const Node& node, const Values& in) {
  const Value& x = in.front();
  // StableHLO has abs and sign for signed types only.
  if (node.op == Op::Abs && is_unsigned(x.type.dtype)) return x;
  if (node.op == Op::Sign && is_unsigned(x.type.dtype)) return out.binary("minimum", x, out.full(x.type, 1));
  switch (node.op) {
    case Op::Identity:
    case Op::StopGradient: return x;
    case Op::ShiftRight:
      return out.binary(is_unsigned(x.type.dtype) ? "shift_right_logical" : "shift_right_arithmetic", x, in[1]);
    case Op::Equal: return out.compare("EQ", x, in[1]);
    case Op::NotEqual: return out.compare("NE", x, in[1]);
    case Op::Less: return out.compare("LT", x, in[1]);
    case Op::LessEqual: return out.compare("LE", x, in[1]);
    default: return out.op(counterpart(node.op), in, node.type());
  }
}

Value movement(Writer& out, const Node& node, const Values& in) {
  const Value& x = in.front();
  const Shape& shape = node.type().shape;
  switch (node.op) {
    case Op::Broadcast: return out.broadcast(x, shape, node.as<AxisList>());
    case Op::Reshape: return out.reshape(x, shape);
    case Op::Transpose: return out.transpose(x, node.as<AxisList>());
    case Op::Reverse: return out.reverse(x, node.as<AxisList>());
    case Op::Slice: return out.slice(x, node.as<Region>().starts, node.as<Region>().strides, shape);
    case Op::Pad: return out.pad(x, in[1], node.as<Region>().starts, node.as<Region>().strides, shape);
    case Op::Gather: return gather(out, x, in[1], node.type());
    case Op::ScatterAdd: return scatter(out, out.full(node.type(), 0), in[1], x, out.combiner("add", x.type.dtype));
    case Op::Scatter: return scatter(out, x, in[1], in[2], combiner_of(out, node.as<Combine>(), x.type.dtype));
    case Op::DynamicSlice:
      return out.op("dynamic_slice", with_starts(out, {x}, in[1], shape), node.type(), "slice_sizes = " + array(shape));
    case Op::DynamicUpdate:
      return out.op("dynamic_update_slice", with_starts(out, {x, in[2]}, in[1], in[2].type.shape), node.type());
    default: return out.op("concatenate", in, node.type(), sprint("dimension = {} : i64", node.as<AxisList>().front()));
  }
}

}  // namespace tahr::stablehlo

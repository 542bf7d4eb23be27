#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

DType common_type(const Tensors& operands) {
  std::optional<DType> of_tensors;
  DType of_numbers = DType::Bool;
  for (const Tensor& operand : operands) {
    if (bare_number(operand)) {
      of_numbers = std::max(of_numbers, operand.dtype());
    } else {
      of_tensors = result_type(of_tensors.value_or(DType::Bool), operand.dtype());
    }
  }
  DType common = of_tensors.value_or(of_numbers);
  if (common == DType::Bool || (is_float(of_numbers) && !is_float(common))) common = of_numbers;
  for (const Tensor& operand : operands) {
    if (!is_integer(common) || !bare_number(operand)) continue;
    const auto fits = [number = *bare_number(operand)](DType dtype) {
      return number >= limits_of(dtype).lowest && number <= limits_of(dtype).highest;
    };
    if (!fits(common)) common = is_narrow(common) && fits(DType::Int32) ? DType::Int32 : DType::Int64;
  }
  return common;
}

}  // namespace

Tensors promote(Tensors operands) {
  const DType common = common_type(operands);
  for (Tensor& operand : operands) {
    if (operand.dtype() != common) operand = ops::cast(operand, common);
  }
  return operands;
}

Tensors promote_to_floats(const Tensors& operands) {
  const DType common = common_type(operands);
  Tensors floats;
  for (const Tensor& operand : operands) {
    floats.push_back(ops::cast(operand, is_float(common) ? common : is_wide(common) ? DType::Float64 : DType::Float32));
  }
  return floats;
}

DType float_type(const Tensor& x) {
  return is_float(x.dtype()) ? x.dtype() : is_wide(x.dtype()) ? DType::Float64 : DType::Float32;
}

Tensor as_float(const Tensor& x) { return is_float(x.dtype()) ? x : ops::cast(x, float_type(x)); }

Tensor as_number(const Tensor& x) { return x.dtype() == DType::Bool ? ops::cast(x, DType::Int32) : x; }

Tensor as_full_float(const Tensor& x) { return ops::cast(x, widened(float_type(x))); }

Tensor typed(const Tensor& x, std::optional<DType> dtype) { return dtype ? ops::cast(x, *dtype) : x; }

Tensor make_elementwise(Op op, Tensors operands, DType dtype) {
  Shape shape = operands.front().shape();
  for (const Tensor& operand : operands) {
    if (operand.shape() != shape && !operand.shape().empty()) shape = ops::broadcast_shapes(shape, operand.shape());
  }
  for (Tensor& operand : operands) {
    if (operand.shape() == shape) continue;
    operand = operand.shape().empty() ? broadcast_in_axes(operand, shape, {}) : ops::broadcast_to(operand, shape);
  }
  return make_op(op, std::move(operands), {dtype, std::move(shape)});
}

Tensor of_floats(Op op, const Tensors& operands) {
  const Tensors alike = promote_to_floats(operands);
  return make_elementwise(op, alike, alike[0].dtype());
}

Tensor below_diagonal(const Tensor& x, int64_t k) {
  const Shape matrix{x.size(-2), x.size(-1)};
  return ops::iota(matrix, 1) - ops::iota(matrix, 0) <= std::clamp<int64_t>(k, -INT32_MAX, INT32_MAX);
}

Tensor transposed(const Tensor& x) { return ops::swapaxes(x, -1, -2); }

std::pair<Tensor, int> along(const Tensor& x, std::optional<int> axis) {
  if (axis) return {x, x.shape().axis(*axis)};
  return {ops::reshape(x, {x.shape().elements()}), 0};
}

Array read_for_shape(const Tensor& x, std::string_view user) {
  if (x.has_value()) return x.array();
  fail(
      "{} gives a shape that depends on the data, and a step has fixed shapes. Use it outside the step, give it its "
      "size, or keep the shape with ops.where(mask, x, 0).",
      user);
}

Tensors detached(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = make_op(Op::Identity, {tensor}, tensor.type());
  return tensors;
}

Tensor absent(DType dtype) { return ops::zeros({0}, dtype); }

Tensor or_zeros(const Tensor& cotangent, const Tensor& like) {
  return cotangent.defined() ? cotangent : ops::zeros_like(like);
}

}  // namespace tahr

#include <algorithm>
#include <cstring>

#include "tahr/backends/reference/kernels.h"

namespace tahr::reference {
namespace {

/// Where each element of `small` lies in `large`.
std::vector<int64_t> region_offsets(const Region& region, const Shape& small, const Shape& large) {
  std::vector<int64_t> strides = large.strides();
  int64_t base = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    base += region.starts[axis] * strides[axis];
    strides[axis] *= region.strides[axis];
  }
  return offsets(small, strides, base);
}

/// Copies element i of `values` to element `at[i]` of `out`.
void place(const Array& values, const std::vector<int64_t>& at, const Array& out) {
  const size_t width = byte_size(out.dtype());
  for (size_t i = 0; i < at.size(); ++i) std::memcpy(out.bytes() + at[i] * width, values.bytes() + i * width, width);
}

Array pick(const Array& values, const std::vector<int64_t>& from, const Shape& shape) {
  return values.reshape({values.size()}).take_rows(from).reshape(shape);
}

Region box_at(const Array& starts, const Shape& small, const Shape& large) {
  Region box{starts.to_vector<int64_t>(), std::vector<int64_t>(small.size(), 1)};
  for (int axis = 0; axis < small.rank(); ++axis)
    box.starts[axis] = std::clamp<int64_t>(box.starts[axis], 0, large[axis] - small[axis]);
  return box;
}

/// `in` is (the rows to start from, ids, updates).
Array scattered(const Node& node, const Arrays& in) {
  const Shape& shape = node.type().shape;
  const int64_t width = shape.from(1).elements();
  return with_elements(node, in, node.type().dtype, [&](const auto& operands) {
    auto out = operands[0];
    const auto combined = [&](auto old, auto update) {
      if (node.op == Op::ScatterAdd) return add(old, update);
      const Combine how = node.as<Combine>();
      return how == Combine::Set   ? update
             : how == Combine::Mul ? multiply(old, update)
             : how == Combine::Max ? larger(old, update)
                                   : smaller(old, update);
    };
    for (int64_t i = 0; i < std::ssize(operands[1]); ++i) {
      const auto row = static_cast<int64_t>(operands[1][i]);
      for (int64_t j = 0; j < width && row >= 0 && row < shape[0]; ++j) {
        out[row * width + j] = combined(out[row * width + j], operands[2][i * width + j]);
      }
    }
    return out;
  });
}

/// For an op that only picks elements, where in its operand each element of the result comes from.
std::vector<int64_t> sources(const Node& node) {
  const Shape& shape = node.type().shape;
  const Shape& from = node.inputs[0].shape();
  if (node.op == Op::Slice) return region_offsets(node.as<Region>(), shape, from);
  const AxisList& axes = node.as<AxisList>();
  const std::vector<int64_t> own = from.strides();
  std::vector<int64_t> strides = node.op == Op::Reverse ? own : std::vector<int64_t>(shape.size(), 0);
  int64_t base = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (node.op == Op::Broadcast) strides[axes[i]] = own[i];
    if (node.op == Op::Transpose) strides[i] = own[axes[i]];
    if (node.op == Op::Reverse) {
      base += (from[axes[i]] - 1) * own[axes[i]];
      strides[axes[i]] *= -1;
    }
  }
  return offsets(shape, strides, base);
}

}  // namespace

std::vector<int64_t> offsets(const Shape& shape, const std::vector<int64_t>& strides, int64_t base) {
  std::vector<int64_t> result{base};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::vector<int64_t> finer;
    finer.reserve(result.size() * shape[axis]);
    for (const int64_t offset : result) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    result = std::move(finer);
  }
  return result;
}

Array movement(const Node& node, const Arrays& in) {
  const auto& [dtype, shape] = node.type();
  switch (node.op) {
    case Op::Iota: {
      std::vector<int64_t> strides(shape.size(), 0);
      strides[node.as<AxisList>().front()] = 1;
      return Array(shape, offsets(shape, strides)).astype(dtype);
    }
    case Op::Pad: {
      const Array out = pick(in[1], std::vector<int64_t>(shape.elements(), 0), shape);
      place(in[0], region_offsets(node.as<Region>(), in[0].shape(), shape), out);
      return out;
    }
    case Op::Concatenate: {
      const int axis = node.as<AxisList>().front();
      const Array out = Array::empty(shape, dtype);
      int64_t start = 0;
      for (const Array& part : in) {
        place(part, offsets(part.shape(), shape.strides(), start * shape.strides()[axis]), out);
        start += part.shape()[axis];
      }
      return out;
    }
    case Op::Gather: {
      std::vector<int64_t> rows = in[1].to_vector<int64_t>();
      for (int64_t& row : rows) row = std::clamp<int64_t>(row, 0, in[0].shape()[0] - 1);
      return in[0].take_rows(rows).reshape(shape);
    }
    case Op::DynamicSlice:
      return pick(in[0], region_offsets(box_at(in[1], shape, in[0].shape()), shape, in[0].shape()), shape);
    case Op::DynamicUpdate: {
      const Array out = in[0].copy();
      place(in[2], region_offsets(box_at(in[1], in[2].shape(), shape), in[2].shape(), shape), out);
      return out;
    }
    case Op::ScatterAdd: return scattered(node, {Array::zeros(shape, dtype), in[1], in[0]});
    case Op::Scatter: return scattered(node, in);
    default: return pick(in[0], sources(node), shape);
  }
}

}  // namespace tahr::reference

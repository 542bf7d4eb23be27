#include <numeric>

#include "tahr/backends/reference/kernels.h"
#include "tahr/graph/ops/building.h"

namespace tahr::reference {
namespace {

std::vector<int64_t> offsets_along(const Shape& shape, const AxisList& axes) {
  Shape sizes;
  std::vector<int64_t> strides;
  for (const int axis : axes) {
    sizes.push_back(shape[axis]);
    strides.push_back(shape.strides()[axis]);
  }
  return offsets(sizes, strides);
}

/// With NaN above all.
template <class Number>
bool is_below(Number a, Number b) {
  return a < b || (is_nan(b) && !is_nan(a));
}

template <class Number>
Number combined(Op op, Number a, Number b) {
  if (op == Op::ReduceSum || op == Op::CumSum) return add(a, b);
  if (op == Op::ReduceProd || op == Op::CumProd) return multiply(a, b);
  return op == Op::ReduceMin ? smaller(a, b) : larger(a, b);
}

template <class Number>
Number reduce(Op op, const Elements<Number>& group) {
  if (op == Op::ArgMax) return static_cast<Number>(std::ranges::max_element(group, is_below<Number>) - group.begin());
  Number total = op == Op::ReduceSum ? 0 : op == Op::ReduceProd ? 1 : group.front();
  for (const Number value : group) total = combined(op, total, value);
  return total;
}

template <class Number>
Elements<Number> sorted_positions(const Node& node, const Elements<Number>& keys) {
  const int64_t length = node.inputs[0].size(-1);
  const int64_t count = node.type().shape.back();
  const bool descends = node.as<SortOrder>() == SortOrder::Descending;
  Elements<Number> out;
  std::vector<int32_t> order(length);
  for (const Number* row = keys.data(); row != keys.data() + keys.size(); row += length) {
    const auto comes_first = [&](int32_t a, int32_t b) {
      return is_below(row[a], row[b]) ? !descends : is_below(row[b], row[a]) ? descends : a < b;
    };
    std::iota(order.begin(), order.end(), 0);
    if (count < length) std::nth_element(order.begin(), order.begin() + count, order.end(), comes_first);
    std::sort(order.begin(), order.begin() + count, comes_first);
    out.insert(out.end(), order.begin(), order.begin() + count);
  }
  return out;
}

}  // namespace

Array reduction(const Node& node, const Arrays& inputs) {
  return with_elements(node, inputs, inputs[0].dtype(), [&]<class Number>(const std::vector<Elements<Number>>& in) {
    if (node.op == Op::ArgSort) return sorted_positions(node, in[0]);
    const Shape& shape = node.inputs[0].shape();
    const bool is_running = node.op == Op::CumSum || node.op == Op::CumProd || node.op == Op::CumMax;
    const std::vector<int64_t> within = offsets_along(shape, node.as<AxisList>());
    Elements<Number> out = is_running ? in[0] : Elements<Number>();
    for (const int64_t base : offsets_along(shape, other_axes(node.as<AxisList>(), shape.rank()))) {
      if (is_running) {
        for (size_t i = 1; i < within.size(); ++i)
          out[base + within[i]] = combined(node.op, out[base + within[i - 1]], out[base + within[i]]);
      } else {
        Elements<Number> group;
        for (const int64_t offset : within) group.push_back(in[0][base + offset]);
        out.push_back(reduce(node.op, group));
      }
    }
    return out;
  });
}

Array dot(const Node& node, const Arrays& inputs) {
  const DotSpec spec = node.as<DotSpec>();
  const Shape& shape = node.type().shape;
  const int64_t rows = shape[shape.rank() - 2];
  const int64_t columns = shape.back();
  const int64_t depth = node.inputs[0].size(spec.transpose_a ? -2 : -1);
  return with_elements(node, inputs, node.type().dtype, [&]<class Number>(const std::vector<Elements<Number>>& in) {
    Elements<Number> out(shape.elements());
    for (int64_t at = 0; at < std::ssize(out); ++at) {
      const int64_t batch = at / (rows * columns);
      const int64_t i = at / columns % rows;
      const int64_t j = at % columns;
      const Number* a = in[0].data() + batch * rows * depth;
      const Number* b = in[1].data() + batch * depth * columns;
      Number total = 0;
      for (int64_t k = 0; k < depth; ++k) {
        total = add(total, multiply(a[spec.transpose_a ? k * rows + i : i * depth + k],
                                    b[spec.transpose_b ? j * depth + k : k * columns + j]));
      }
      out[at] = total;
    }
    return out;
  });
}

}  // namespace tahr::reference

// Reductions, over whole axes and over windows.

#include <cmath>

#include "tahr/backends/pjrt/stablehlo/lowerings.h"
#include "tahr/core/text.h"

namespace tahr::stablehlo {
namespace {

/// A binary op, and the value that changes nothing under it. An infinity becomes an integer type's limit.
struct Reducer {
  std::string_view op;
  double neutral;
};

constexpr Reducer kSum{"add", 0};
constexpr Reducer kProduct{"multiply", 1};
constexpr Reducer kMaximum{"maximum", -INFINITY};
constexpr Reducer kMinimum{"minimum", INFINITY};

Value reduce(Writer& out, Reducer reducer, const Value& x, const AxisList& axes, const TensorType& type) {
  return out.op("reduce", {x, out.scalar(reducer.neutral, type.dtype)}, type, "dimensions = " + array(axes),
                out.combiner(reducer.op, type.dtype));
}

/// A window over every axis.
struct FullWindow {
  Sizes size;
  Sizes strides;
  Sizes low;
  Sizes high;

  std::string str() const {
    return sprint("window_dimensions = {}, window_strides = {}, {}", array(size), array(strides), padding(low, high));
  }
};

FullWindow over_all_axes(const Window& window) {
  const auto image_axes = [](Window::Pair pair, int64_t other) { return Sizes{other, pair[0], pair[1], other}; };
  return {image_axes(window.size, 1), image_axes(window.strides, 1), image_axes(window.pad_low, 0),
          image_axes(window.pad_high, 0)};
}

Value reduce_window(Writer& out, Reducer reducer, const Value& x, const FullWindow& frame, const TensorType& type) {
  return out.op("reduce_window", {x, out.scalar(reducer.neutral, type.dtype)}, type, frame.str(),
                out.combiner(reducer.op, type.dtype));
}

/// XLA knows this window, and computes it in linear time.
Value running_total(Writer& out, Reducer reducer, const Value& x, int axis) {
  const int64_t length = x.type.shape[axis];
  const Shape ones(x.type.shape.size(), 1);
  const Shape zeros(x.type.shape.size(), 0);
  return reduce_window(out, reducer, x, {ones.with(axis, length), ones, zeros.with(axis, length - 1), zeros}, x.type);
}

/// Of two candidates, each a value and its index, the greater, with NaN above all and a tie going to the earlier.
Values better_candidate(Writer& out, const Values& in) {
  const Value& a = in[0];
  const Value& b = in[2];
  const Value a_is_nan = out.compare("NE", a, a);
  const Value both_nan = out.binary("and", a_is_nan, out.compare("NE", b, b));
  const Value tied = out.binary("or", both_nan, out.compare("EQ", a, b));
  const Value greater = out.binary("or", a_is_nan, out.compare("GT", a, b));
  const Value wins = out.select(tied, out.compare("LT", in[1], in[3]), greater);
  return {out.select(wins, a, b), out.select(wins, in[1], in[3])};
}

Value arg_max(Writer& out, const Value& x, int axis, const TensorType& type) {
  const DType dtype = x.type.dtype;
  const Values operands{x, out.iota(x.type.shape, axis), out.scalar(-INFINITY, dtype), out.scalar(0, DType::Int32)};
  const std::string choose = out.region({{dtype}, {DType::Int32}, {dtype}, {DType::Int32}},
                                        [&](const Values& in) { return better_candidate(out, in); });
  return out.ops("reduce", operands, {{dtype, type.shape}, type}, "dimensions = " + array(Sizes{axis}), choose).back();
}

Value arg_sort(Writer& out, const Value& x, SortOrder order, const TensorType& type) {
  const DType dtype = x.type.dtype;
  const int last = type.shape.rank() - 1;
  const std::string comes_first = out.region({{dtype}, {dtype}, {DType::Int32}, {DType::Int32}}, [&](const Values& in) {
    const Value& low = in[order == SortOrder::Ascending ? 0 : 1];
    const Value& high = in[order == SortOrder::Ascending ? 1 : 0];
    const Value only_high_is_nan = out.binary("and", out.compare("NE", high, high), out.compare("EQ", low, low));
    return Values{out.binary("or", out.compare("LT", low, high), only_high_is_nan)};
  });
  const Values operands{x, out.iota(x.type.shape, last)};
  const Values sorted = out.ops("sort", operands, types_of(operands),
                                sprint("dimension = {} : i64, is_stable = true", last), comes_first);
  return out.slice(sorted[1], Sizes(last + 1, 0), Sizes(last + 1, 1), type.shape);
}

/// The padding is done apart, since select_and_scatter's own has crashed XLA on CPUs and GPUs.
Value max_pool_gradient(Writer& out, const Value& x, const Value& dy, const FullWindow& frame) {
  const DType dtype = x.type.dtype;
  const Sizes ones(4, 1);
  const Sizes zeros(4, 0);
  Shape shape = x.type.shape;
  for (int axis = 0; axis < 4; ++axis) shape[axis] += frame.low[axis] + frame.high[axis];
  const Value padded = shape == x.type.shape ? x : out.pad(x, out.scalar(-INFINITY, dtype), frame.low, ones, shape);
  const std::string keep_first =
      out.region({{dtype}, {dtype}}, [&](const Values& in) { return Values{out.compare("GE", in[0], in[1])}; });
  const Value scattered =
      out.op("select_and_scatter", {padded, dy, out.scalar(0, dtype)}, padded.type,
             FullWindow{frame.size, frame.strides, zeros, zeros}.str(), keep_first + ", " + out.combiner("add", dtype));
  return out.slice(scattered, frame.low, ones, x.type.shape);
}

/// Spreads `dy` out by the strides, so that each input's gradient is the sum of one dense window.
Value sum_pool_gradient(Writer& out, const Value& dy, const FullWindow& frame, const TensorType& type) {
  Shape spread;
  Sizes starts;
  for (int axis = 0; axis < 4; ++axis) {
    starts.push_back(frame.size[axis] - 1 - frame.low[axis]);
    spread.push_back(type.shape[axis] + frame.size[axis] - 1);
  }
  const Value padded = out.pad(dy, out.scalar(0, type.dtype), starts, frame.strides, spread);
  return reduce_window(out, kSum, padded, {frame.size, Sizes(4, 1), Sizes(4, 0), Sizes(4, 0)}, type);
}

}  // namespace

Value reduction(Writer& out, const Node& node, const Values& in) {
  if (node.op == Op::ArgSort) return arg_sort(out, in[0], node.as<SortOrder>(), node.type());
  const AxisList& axes = node.as<AxisList>();
  switch (node.op) {
    case Op::ReduceSum: return reduce(out, kSum, in[0], axes, node.type());
    case Op::ReduceProd: return reduce(out, kProduct, in[0], axes, node.type());
    case Op::ReduceMax: return reduce(out, kMaximum, in[0], axes, node.type());
    case Op::ReduceMin: return reduce(out, kMinimum, in[0], axes, node.type());
    case Op::ArgMax: return arg_max(out, in[0], axes.front(), node.type());
    case Op::CumProd: return running_total(out, kProduct, in[0], axes.front());
    case Op::CumMax: return running_total(out, kMaximum, in[0], axes.front());
    default: return running_total(out, kSum, in[0], axes.front());
  }
}

// XLA's all-reduce drops a NaN from a maximum, and keeps it in a sum.
Value extreme_across_devices(Writer& out, const Node& node, const Values& in) {
  const Value& x = in[0];
  const Value only_nans = out.select(out.compare("NE", x, x), x, out.full(x.type, 0));
  const Value total = reduce(out, kSum, only_nans, node.as<AxisList>(), node.type());
  return out.select(out.compare("NE", total, total), total, reduction(out, node, in));
}

Value pooling(Writer& out, const Node& node, const Values& in) {
  const FullWindow frame = over_all_axes(node.as<Window>());
  switch (node.op) {
    case Op::MaxPool: return reduce_window(out, kMaximum, in[0], frame, node.type());
    case Op::SumPool: return reduce_window(out, kSum, in[0], frame, node.type());
    case Op::MaxPoolGrad: return max_pool_gradient(out, in[0], in[1], frame);
    default: return sum_pool_gradient(out, in[0], frame, node.type());
  }
}

}  // namespace tahr::stablehlo

#include "tahr/graph/passes/ramps.h"

#include <cmath>

#include "tahr/graph/passes/patterns.h"

namespace tahr {
namespace {

/// float32 holds every whole number up to this.
constexpr int64_t kLargestExact = 1 << 24;
constexpr int kMostRampDepth = 12;

std::optional<Ramp> find_ramp(const Tensor& x, int depth);

bool is_exact_whole(double value) { return std::abs(value) <= kLargestExact && value == std::floor(value); }

std::optional<Ramp> ramp_of_numbers(const Array& array) {
  const auto axis = std::ranges::find(array.shape(), array.size());
  if (axis == array.shape().end() || array.size() < 2) return {};
  const std::vector<double> values = array.to_vector<double>();
  const double step = values[1] - values[0];
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_exact_whole(values[i]) || values[i] != values[0] + step * static_cast<double>(i)) return {};
  }
  Ramp ramp{static_cast<int64_t>(values[0]), std::vector<int64_t>(array.rank())};
  ramp.steps[axis - array.shape().begin()] = static_cast<int64_t>(step);
  return ramp;
}

std::optional<Ramp> sum_of_ramps(const Tensor& a, const Tensor& b, int64_t sign, int depth) {
  std::optional<Ramp> sum = find_ramp(a, depth);
  const std::optional<Ramp> other = sum ? find_ramp(b, depth) : std::nullopt;
  if (!other) return {};
  sum->first += sign * other->first;
  for (size_t axis = 0; axis < sum->steps.size(); ++axis) sum->steps[axis] += sign * other->steps[axis];
  return sum;
}

/// A broadcast, or a reshape that only adds or drops axes of one.
std::optional<Ramp> rearranged_ramp(const Node& node, const Ramp& inner) {
  const Shape& from = node.inputs[0].shape();
  const Shape& to = node.type().shape;
  Ramp ramp{inner.first, std::vector<int64_t>(to.size())};
  for (int axis = 0, next = 0; axis < from.rank(); ++axis) {
    if (from[axis] == 1) continue;
    while (next < to.rank() && to[next] == 1) ++next;
    const int place = node.op == Op::Broadcast ? node.as<AxisList>()[axis] : next++;
    if (place >= to.rank() || to[place] != from[axis]) return {};
    ramp.steps[place] = inner.steps[axis];
  }
  return ramp;
}

std::optional<Ramp> unchecked_ramp(const Tensor& x, int depth) {
  const Node& node = x.node();
  const auto along_axis = [&](int64_t first, int64_t step) {
    Ramp ramp{first, std::vector<int64_t>(x.rank())};
    ramp.steps[node.as<AxisList>().front()] = step;
    return ramp;
  };
  if (const std::optional<double> value = literal_value(x); value && is_exact_whole(*value))
    return Ramp{static_cast<int64_t>(*value), std::vector<int64_t>(x.rank())};
  switch (node.op) {
    case Op::Constant: return node.history.has_weights ? std::nullopt : ramp_of_numbers(value_of(x));
    case Op::Iota: return along_axis(0, 1);
    case Op::Convert: return find_ramp(node.inputs[0], depth);
    case Op::Add: return sum_of_ramps(node.inputs[0], node.inputs[1], 1, depth);
    case Op::Sub: return sum_of_ramps(node.inputs[0], node.inputs[1], -1, depth);
    case Op::CumSum:
    case Op::Broadcast:
    case Op::Reshape: break;
    default: return {};
  }
  const std::optional<Ramp> inner = find_ramp(node.inputs[0], depth);
  if (!inner) return {};
  if (node.op != Op::CumSum) return rearranged_ramp(node, *inner);
  if (inner->steps != std::vector<int64_t>(x.rank())) return {};
  return along_axis(inner->first, inner->first);
}

std::optional<Ramp> find_ramp(const Tensor& x, int depth) {
  const bool is_roomy = x.dtype() == DType::Int32 || x.dtype() == DType::Int64 || x.dtype() == DType::Float32;
  std::optional<Ramp> ramp = is_roomy && depth < kMostRampDepth ? unchecked_ramp(x, depth + 1) : std::nullopt;
  if (!ramp) return {};
  double largest = std::abs(static_cast<double>(ramp->first));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) ramp->steps[axis] = 0;
    largest += std::abs(static_cast<double>(ramp->steps[axis])) * static_cast<double>(x.size(axis));
  }
  return largest <= kLargestExact ? ramp : std::nullopt;
}

}  // namespace

std::optional<Ramp> difference_of_ramps(const Tensor& a, const Tensor& b) { return sum_of_ramps(a, b, -1, 0); }

}  // namespace tahr

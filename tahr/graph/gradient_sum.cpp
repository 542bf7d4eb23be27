#include "tahr/graph/gradient_sum.h"

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

/// So few padded shares fuse with what reads their sum.
constexpr size_t kMostAddedSlices = 4;

std::optional<int> only_padded_axis(const Node& node) {
  if (node.op != Op::Pad || uniform_value(node.inputs[1]) != 0.0 || node.inputs[0].shape().elements() == 0) return {};
  std::optional<int> padded;
  for (int axis = 0; axis < node.type().shape.rank(); ++axis) {
    if (node.inputs[0].size(axis) == node.type().shape[axis]) continue;
    if (padded || node.as<Region>().strides[axis] != 1) return {};
    padded = axis;
  }
  return padded;
}

/// Removes shares that don't overlap, from the first on, and gives their sum.
Tensor take_joined(std::multimap<int64_t, Tensor>& shares, int axis) {
  const Tensor first = shares.begin()->second;
  const OriginScope scope(first.node().origin);
  Tensors pieces;
  int64_t end = 0;
  const auto fill_until = [&](int64_t start) {
    if (start > end) pieces.push_back(ops::zeros(first.shape().with(axis, start - end), first.dtype()));
  };
  for (auto next = shares.begin(); next != shares.end(); next = shares.lower_bound(end)) {
    fill_until(next->first);
    end = next->first + pieces.emplace_back(next->second.node().inputs[0]).size(axis);
    shares.erase(next);
  }
  fill_until(first.size(axis));
  return ops::concatenate(pieces, axis);
}

}  // namespace

void GradientSum::add(const Tensor& share) {
  const std::optional<int> axis = only_padded_axis(share.node());
  if (!axis) return add_whole(share);
  padded_[*axis].emplace(share.node().as<Region>().starts[*axis], share);
}

void GradientSum::add_whole(const Tensor& share) { sum_ = sum_.defined() ? sum_ + share : share; }

Tensor GradientSum::total() {
  for (auto& [axis, shares] : padded_) {
    while (shares.size() > kMostAddedSlices) add_whole(take_joined(shares, axis));
    for (const auto& [start, share] : shares) {
      const OriginScope scope(share.node().origin);
      add_whole(share);
    }
  }
  padded_.clear();
  return sum_;
}

}  // namespace tahr

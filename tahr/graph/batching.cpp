#include "tahr/graph/batching.h"

#include "tahr/graph/ops/building.h"
#include "tahr/graph/ops/scan.h"

namespace tahr {
namespace {

class Batcher {
 public:
  Batcher(const Tensors& rows, const Tensors& batches) : size_(batches.front().size(0)) {
    for (size_t i = 0; i < rows.size(); ++i) batches_[rows[i]] = batches[i];
  }

  void visit(const Node& node) {
    if (std::ranges::none_of(node.inputs, [&](const Tensor& input) { return varies(input); })) return;
    const OriginScope scope(node.origin);
    const Tensors results = at_once(node);
    for (size_t i = 0; i < results.size(); ++i) batches_[node.output(static_cast<int>(i))] = results[i];
  }

  Tensor batch_of(const Tensor& tensor) const {
    return varies(tensor) ? batches_.at(tensor) : ops::broadcast_to(tensor, Shape{size_} + tensor.shape());
  }

 private:
  bool varies(const Tensor& tensor) const { return batches_.contains(tensor); }

  bool varies_only(const Node& node, size_t index) const {
    return std::ranges::count_if(node.inputs, [&](const Tensor& input) { return varies(input); }) == 1 &&
           varies(node.inputs[index]);
  }

  Tensors at_once(const Node& node) const {
    const Family family = family_of(node.op);
    switch (node.op) {
      case Op::Dot:
        return varies_only(node, 0) && node.type().shape.rank() == 2 && !node.as<DotSpec>().transpose_a
                   ? folded(node)
                   : widened_by_axis(node);
      case Op::Conv:
      case Op::ConvInputGrad:
      case Op::MaxPool:
      case Op::SumPool: return varies_only(node, 0) ? folded(node) : in_a_loop(node);
      case Op::Gather: return varies_only(node, 1) ? widened_by_axis(node, 1) : gathered(node);
      case Op::Pad:
      case Op::Normalize:
      case Op::LayerNorm: return varies_only(node, 0) ? widened_by_axis(node, 0) : in_a_loop(node);
      case Op::Broadcast:
      case Op::Reshape:
      case Op::Transpose:
      case Op::Slice:
      case Op::Concatenate:
      case Op::Reverse:
      case Op::Softmax:
      case Op::SoftmaxCrossEntropy: return widened_by_axis(node);
      default:
        return family == Family::Elementwise || family == Family::Reduction || family == Family::Library
                   ? widened_by_axis(node)
                   : in_a_loop(node);
    }
  }

  /// The same op with one more leading axis on every operand, or on `only` that one.
  Tensors widened_by_axis(const Node& node, std::optional<size_t> only = {}) const {
    Tensors inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!only || only == i) inputs[i] = batch_of(inputs[i]);
    }
    std::vector<TensorType> types = node.types;
    for (TensorType& type : types) type.shape = Shape{size_} + type.shape;
    Attribute attribute = node.attribute;
    if (auto* axes = std::get_if<AxisList>(&attribute)) {
      for (int& axis : *axes) ++axis;
      if (node.op == Op::Broadcast || node.op == Op::Transpose) axes->insert(axes->begin(), 0);
    } else if (auto* region = std::get_if<Region>(&attribute)) {
      region->starts.insert(region->starts.begin(), 0);
      region->strides.insert(region->strides.begin(), 1);
    }
    return make_node(node.op, inputs, types, attribute);
  }

  /// The batch as further rows of the first operand's first axis.
  Tensors folded(const Node& node) const {
    const auto merged = [&](const Shape& shape) { return shape.with(0, size_ * shape[0]); };
    Tensors inputs = node.inputs;
    inputs[0] = ops::reshape(batch_of(inputs[0]), merged(inputs[0].shape()));
    const auto& [dtype, shape] = node.type();
    return {ops::reshape(make_op(node.op, inputs, {dtype, merged(shape)}, node.attribute), Shape{size_} + shape)};
  }

  /// From all the rows' tables, one after another.
  Tensors gathered(const Node& node) const {
    const Shape& table = node.inputs[0].shape();
    const Tensor ids = ops::clip(batch_of(node.inputs[1]), 0, table[0] - 1);
    return {ops::take(ops::reshape(batch_of(node.inputs[0]), table.with(0, size_ * table[0])),
                      ids + ops::iota(ids.shape(), 0) * table[0])};
  }

  Tensors in_a_loop(const Node& node) const {
    Tensors sequences;
    for (const Tensor& input : node.inputs) {
      if (varies(input)) sequences.push_back(batch_of(input));
    }
    const auto body = [&](const Tensors&, const Tensors& rows) {
      Tensors inputs = node.inputs;
      for (auto next = rows.begin(); Tensor& input : inputs) input = varies(input) ? *next++ : input;
      return ScanResult{{}, clone(node, inputs)};
    };
    return pure_scan(body, {}, sequences).outputs;
  }

  const int64_t size_;
  TensorMap<Tensor> batches_;
};

}  // namespace

Tensors batched(const Tensors& results, const Tensors& rows, const Tensors& batches) {
  const BuildingScope building;
  Batcher batcher(rows, batches);
  for (const Node* node : ordered_nodes(results, rows.front().node().id)) batcher.visit(*node);
  Tensors all;
  for (const Tensor& result : results) all.push_back(batcher.batch_of(result));
  return all;
}

}  // namespace tahr

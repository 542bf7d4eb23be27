#include "tahr/backends/cpu/sparse_updates.h"

#include <map>

#include "tahr/core/log.h"
#include "tahr/graph/ops/building.h"

namespace tahr::cpu {
namespace {

/// Picking rows out and putting them back costs about this many times what a pass over them in place does.
constexpr int64_t kCostOfPicking = 4;

using Readers = std::unordered_map<const Node*, std::vector<const Node*>>;

/// What follows from one ScatterAdd.
class SparseGradient {
 public:
  explicit SparseGradient(const Node& gradient) : gradient_(gradient) { at_zero_[&gradient] = {true}; }

  /// Whether only elementwise ops follow, and each result among them keeps its parameter where the gradient is zero.
  bool keeps_other_rows(const Graph& graph, const std::vector<int>& updates, const Readers& readers) {
    std::map<uint64_t, const Node*> waiting{{gradient_.id, &gradient_}};
    for (; !waiting.empty(); waiting.erase(waiting.begin())) {
      const Node* node = waiting.begin()->second;
      if (node != &gradient_ && !is_elementwise(node->op)) return false;
      if (node != &gradient_) at_zero_[node] = outcome_of(*node);
      for (const Node* reader : readers.at(node)) waiting.emplace(reader->id, reader);
    }
    for (size_t i = 0; i < graph.results.size(); ++i) {
      if (!follows(graph.results[i])) continue;
      if (i >= updates.size() || !outcome_of(graph.results[i]).value.same_as(graph.parameters[updates[i]]))
        return false;
    }
    return true;
  }

  bool follows(const Tensor& x) const { return at_zero_.contains(&x.node()); }

  Tensor updated(const Tensor& table, const Tensor& next) {
    return scatter_rows(table, ids(), rows_of(next), Combine::Set);
  }

 private:
  /// What a tensor is in a row whose gradient is zero.
  struct Outcome {
    bool is_zero = false;
    /// Undefined if it isn't known.
    Tensor value;
  };

  const Tensor& ids() const { return gradient_.inputs[1]; }
  Outcome outcome_of(const Tensor& x) const { return follows(x) ? at_zero_.at(&x.node()) : Outcome{false, x}; }

  Outcome outcome_of(const Node& node) const {
    const Outcome first = outcome_of(node.inputs.front());
    const Outcome last = outcome_of(node.inputs.back());
    switch (node.op) {
      case Op::Neg:
      case Op::Div: return {first.is_zero};
      case Op::Mul: return {first.is_zero || last.is_zero};
      case Op::Add: return last.is_zero ? first : first.is_zero ? last : Outcome();
      case Op::Sub: return last.is_zero ? first : Outcome();
      case Op::Select: {
        const Outcome middle = outcome_of(node.inputs[1]);
        return {middle.is_zero && last.is_zero, middle.value.same_as(last.value) ? last.value : Tensor()};
      }
      default: return {};
    }
  }

  /// For each id, its row of the gradient. Repeated ids add up in the order in which they would in the whole table.
  Tensor gradient_rows() const {
    const int64_t count = ids().size(0);
    const int64_t rows = gradient_.type().shape[0];
    const Tensor last_place = scatter_rows(ops::zeros({rows}, DType::Int32), ids(), ops::arange(count), Combine::Set);
    const Tensor places = ops::where(ids() >= 0 && ids() < rows, ops::take(last_place, ids()), -1);
    return ops::take(scatter_add(gradient_.inputs[0], places, count), places);
  }

  Tensor rows_of(const Tensor& x) {
    if (rows_.contains(x)) return rows_.at(x);
    const Node& node = x.node();
    const OriginScope scope(node.origin);
    const TensorType type{x.dtype(), x.shape().with(0, ids().size(0))};
    if (&node == &gradient_) return rows_[x] = gradient_rows();
    if (node.op == Op::Broadcast && node.inputs[0].rank() == 0)
      return rows_[x] = ops::broadcast_to(node.inputs[0], type.shape);
    if (!is_elementwise(node.op)) return rows_[x] = ops::take(x, ids());
    Tensors operands;
    for (const Tensor& input : node.inputs) operands.push_back(rows_of(input));
    return rows_[x] = make_op(node.op, operands, type, node.attribute);
  }

  const Node& gradient_;
  std::unordered_map<const Node*, Outcome> at_zero_;
  TensorMap<Tensor> rows_;
};

bool has_few_rows(const Node* node) {
  return node->op == Op::ScatterAdd && is_float(node->type().dtype) && node->inputs[1].rank() == 1 &&
         node->inputs[1].size(0) > 0 && node->inputs[1].size(0) * kCostOfPicking <= node->type().shape[0];
}

}  // namespace

Graph with_sparse_updates(const Graph& graph, const std::vector<int>& updates) {
  const std::vector<const Node*> nodes = ordered_nodes(graph.results);
  if (updates.empty() || std::ranges::none_of(nodes, has_few_rows) || environment("TAHR_SPARSE_UPDATES") == "0")
    return graph;
  Readers readers;
  for (const Node* node : nodes) {
    readers[node];
    for (const Tensor& input : node->inputs) readers[&input.node()].push_back(node);
  }
  Graph sparse = graph;
  for (const Node* node : nodes) {
    if (!has_few_rows(node)) continue;
    SparseGradient gradient(*node);
    if (!gradient.keeps_other_rows(graph, updates, readers)) continue;
    for (size_t i = 0; i < updates.size(); ++i) {
      const OriginScope scope(graph.results[i].node().origin);
      if (gradient.follows(graph.results[i]))
        sparse.results[i] = gradient.updated(graph.parameters[updates[i]], graph.results[i]);
    }
  }
  return sparse;
}

}  // namespace tahr::cpu

#include "tahr/inspect/costs.h"

#include <unordered_set>

#include "tahr/graph/ops/building.h"

namespace tahr::costs {
namespace {

using Count = std::function<double(const Node&)>;

double elements(const Shape& shape) { return static_cast<double>(shape.elements()); }

void tally(const Graph& graph, const Count& count, double times, ByLayer& figures) {
  for (const Node* node : ordered_nodes(graph.results)) {
    if (node->op == Op::Scan) {
      const ScanSpec& loop = node->as<ScanSpec>();
      tally(*loop.body, count, times * static_cast<double>(loop.length), figures);
    } else if (const std::vector<GraphPtr> bodies = bodies_of(*node); !bodies.empty()) {
      // The data decides how often these run, so each counts once.
      for (const GraphPtr& body : bodies) tally(*body, count, times, figures);
    } else if (is_composite(node->op)) {
      const OriginScope scope(node->origin);
      Graph parts;
      for (const Tensor& input : node->inputs) parts.parameters.push_back(parameter(input.type()));
      parts.results = decompose(*node, parts.parameters);
      tally(parts, count, times, figures);
    } else {
      figures[std::string(node->origin.path())] += times * count(*node);
    }
  }
}

ByLayer tally(const Graph& graph, const Count& count) {
  ByLayer figures;
  tally(graph, count, 1, figures);
  return figures;
}

double product_flops(const Node& node, int64_t tile) {
  // Of `rows` by `inner` times `inner` by `width`.
  const auto product = [&](const Shape& result, int64_t inner) {
    const auto padded = [&](int64_t size) { return static_cast<double>(size + (tile - size % tile) % tile); };
    return 2 * elements(result.sub(0, -1)) * padded(inner) * padded(result.back());
  };
  const auto convolution = [&](const Shape& result, const Shape& kernel) {
    return product(result, kernel.sub(0, -1).elements());
  };
  switch (node.op) {
    case Op::Dot: return product(node.type().shape, node.inputs[0].size(node.as<DotSpec>().transpose_a ? -2 : -1));
    case Op::Attention:
    case Op::AttentionGrad: {
      const Shape scores = node.inputs[0].shape().sub(0, -1) + Shape{node.inputs[1].size(-2)};
      const double forward =
          product(scores, node.inputs[0].size(-1)) +
          product(node.inputs[2].shape().with(scores.rank() - 2, node.inputs[0].size(-2)), scores.back());
      return node.op == Op::Attention ? forward : 2 * forward;
    }
    case Op::Conv: return convolution(node.type().shape, node.inputs[1].shape());
    case Op::ConvInputGrad: return convolution(node.inputs[0].shape(), node.inputs[1].shape());
    case Op::ConvKernelGrad: return convolution(node.inputs[1].shape(), node.type().shape);
    default: return 0;
  }
}

double node_flops(const Node& node) {
  if (family_of(node.op) == Family::Product) return product_flops(node, 1);
  if (!is_float(node.type().dtype)) return 0;
  if (family_of(node.op) == Family::Pooling) {
    const bool is_gradient = node.op == Op::MaxPoolGrad || node.op == Op::SumPoolGrad;
    const auto [height, width] = node.as<Window>().size;
    return elements(is_gradient ? node.inputs.back().shape() : node.type().shape) * static_cast<double>(height * width);
  }
  if (family_of(node.op) == Family::Reduction || node.op == Op::ScatterAdd)
    return elements(node.inputs.front().shape());
  return is_elementwise(node.op) ? elements(node.type().shape) : 0;
}

/// The node whose memory holds a tensor: no backend copies to reshape or to broadcast.
const Node* holder(const Tensor& tensor) {
  const Node* node = &tensor.node();
  while (node->op == Op::Reshape || node->op == Op::Broadcast) node = &node->inputs.front().node();
  return node;
}

}  // namespace

double total(const ByLayer& figures) {
  double sum = 0;
  for (const auto& entry : figures) sum += entry.second;
  return sum;
}

double within(const ByLayer& figures, const std::string& path) {
  double sum = figures.contains(path) ? figures.at(path) : 0;
  const std::string prefix = path + "/";
  for (auto inner = figures.lower_bound(prefix); inner != figures.end() && inner->first.starts_with(prefix); ++inner) {
    sum += inner->second;
  }
  return sum;
}

ByLayer flops(const Graph& graph) { return tally(graph, node_flops); }

ByLayer product_flops(const Graph& graph, int64_t tile) {
  return tally(graph, [&](const Node& node) { return product_flops(node, tile); });
}

ByLayer peak_bytes(const Program& program) {
  const Graph& graph = program.graph;
  // Variables are counted apart, and are updated in place.
  std::unordered_set<const Node*> variables;
  for (size_t i = 0; i < graph.parameters.size(); ++i) {
    if (program.placements[i] == Placement::Variable) variables.insert(&graph.parameters[i].node());
  }
  for (size_t i = 0; i < program.updates.size(); ++i) variables.insert(holder(graph.results[i]));
  const auto bytes_of = [&](const Node* node) {
    double bytes = 0;
    for (const TensorType& type : node->types) bytes += static_cast<double>(type.byte_count());
    return variables.contains(node) || holder(node->output()) != node ? 0 : bytes;
  };

  const std::vector<const Node*> nodes = ordered_nodes(graph.results);
  std::unordered_map<const Node*, size_t> last_use;
  for (size_t i = 0; i < nodes.size(); ++i) {
    last_use[nodes[i]] = i;
    for (const Tensor& input : nodes[i]->inputs) last_use[holder(input)] = i;
  }
  for (const Tensor& result : graph.results) last_use[holder(result)] = nodes.size();

  std::vector<double> freed(nodes.size() + 1);
  double held = 0;
  double most = 0;
  size_t peak = 0;
  for (size_t i = 0; i < nodes.size(); held -= freed[i++]) {
    held += bytes_of(nodes[i]);
    freed[last_use[nodes[i]]] += bytes_of(nodes[i]);
    if (held > most) std::tie(most, peak) = std::pair(held, i);
  }
  ByLayer figures;
  for (size_t i = 0; i <= peak && i < nodes.size(); ++i) {
    if (last_use[nodes[i]] >= peak) figures[std::string(nodes[i]->origin.path())] += bytes_of(nodes[i]);
  }
  return figures;
}

}  // namespace tahr::costs

#include "tahr/graph/graph.h"

#include <algorithm>
#include <queue>

#include "tahr/core/text.h"

namespace tahr {

std::vector<const Node*> ordered_nodes(const Tensors& results, uint64_t first_id) {
  std::vector<const Node*> nodes;
  // Operands are older than their nodes, so all the ways to a node meet at the top of this queue.
  std::priority_queue<std::pair<uint64_t, const Node*>> waiting;
  const auto visit = [&](const Tensors& tensors) {
    for (const Tensor& tensor : tensors) {
      if (const Node& node = tensor.node(); node.id >= first_id) waiting.emplace(node.id, &node);
    }
  };
  for (visit(results); !waiting.empty();) {
    const Node* node = waiting.top().second;
    waiting.pop();
    if (nodes.empty() || nodes.back() != node) visit(nodes.emplace_back(node)->inputs);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

Tensors inline_graph(const Graph& graph, const Tensors& arguments, const Rewriter& rewriter) {
  const BuildingScope building;
  const std::vector<const Node*> nodes = ordered_nodes(graph.results);
  std::vector<uint64_t> ids;
  for (const Node* node : nodes) ids.push_back(node->id);
  const auto place = [&](const Tensor& tensor) -> size_t {
    return std::ranges::lower_bound(ids, tensor.node().id) - ids.begin();
  };
  std::vector<Tensors> replaced(nodes.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t at = place(graph.parameters[i]);
    if (at < nodes.size() && nodes[at] == &graph.parameters[i].node()) replaced[at] = {arguments[i]};
  }
  const auto lookup = [&](const Tensors& tensors) {
    Tensors result;
    result.reserve(tensors.size());
    for (const Tensor& tensor : tensors) result.push_back(replaced[place(tensor)][tensor.index()]);
    return result;
  };
  for (size_t at = 0; at < nodes.size(); ++at) {
    const Node* node = nodes[at];
    if (!replaced[at].empty()) continue;
    if (node->op == Op::Parameter || node->op == Op::Symbol) {
      fail(
          "A {} tensor{} has no value here: it belongs to a model's description, or to another jit function, loop or "
          "branch. Return it from there, or pass it in as an argument.",
          node->type(), node->origin.layer ? sprint(" from '{}'", node->origin.path()) : "");
    }
    const OriginScope scope(node->origin);
    replaced[at] = rewriter(*node, lookup(node->inputs));
  }
  return lookup(graph.results);
}

Graph rewrite(const Graph& graph, const Rewriter& rewriter) {
  return {graph.parameters, inline_graph(graph, graph.parameters, rewriter)};
}

Tensors replaced(const Tensors& results, TensorMap<Tensor> replacements, uint64_t first_id) {
  const auto lookup = [&](Tensors tensors) {
    for (Tensor& tensor : tensors) {
      if (const auto found = replacements.find(tensor); found != replacements.end()) tensor = found->second;
    }
    return tensors;
  };
  for (const Node* node : replacements.empty() ? std::vector<const Node*>() : ordered_nodes(results, first_id)) {
    if (std::ranges::none_of(node->inputs, [&](const Tensor& input) { return replacements.contains(input); })) continue;
    for (const Tensor& copy : clone(*node, lookup(node->inputs)))
      replacements.try_emplace(node->output(copy.index()), copy);
  }
  return lookup(results);
}

std::vector<GraphPtr> bodies_of(const Node& node) {
  if (const auto* loop = std::get_if<ScanSpec>(&node.attribute)) return {loop->body};
  return node.op == Op::Case ? node.as<CaseSpec>().branches : std::vector<GraphPtr>();
}

Tensors with_bodies(const Node& node, Tensors inputs, const std::function<Graph(const Graph&)>& pass) {
  Attribute attribute = node.attribute;
  const auto change = [&](GraphPtr& body) { body = std::make_shared<const Graph>(pass(*body)); };
  if (auto* loop = std::get_if<ScanSpec>(&attribute)) change(loop->body);
  if (auto* choice = std::get_if<CaseSpec>(&attribute)) std::ranges::for_each(choice->branches, change);
  return make_node(node.op, std::move(inputs), node.types, std::move(attribute));
}

std::vector<TensorType> types_of(const Tensors& tensors) {
  std::vector<TensorType> types;
  for (const Tensor& tensor : tensors) types.push_back(tensor.type());
  return types;
}

Tensors parameters_like(const Tensors& tensors) {
  Tensors parameters;
  for (const Tensor& tensor : tensors) parameters.push_back(parameter(tensor.type()));
  return parameters;
}

Tensors joined(Tensors a, const Tensors& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Tensors part(const Tensors& tensors, size_t begin, size_t end) {
  return {tensors.begin() + static_cast<ptrdiff_t>(begin),
          tensors.begin() + static_cast<ptrdiff_t>(std::min(end, tensors.size()))};
}

std::string Graph::str() const {
  const auto names = [](const Tensors& tensors) {
    std::vector<std::string> parts;
    for (const Tensor& tensor : tensors) {
      parts.push_back(sprint("%{}", tensor.node().id) + (tensor.index() > 0 ? sprint("#{}", tensor.index()) : ""));
    }
    return join(parts);
  };
  std::string text = sprint("graph({}) {{\n", names(parameters));
  for (const Node* node : ordered_nodes(results)) {
    const std::optional<double> value = node->op == Op::Constant ? uniform_value(node->output()) : std::nullopt;
    text += sprint("  {} = {}({}) : {}  {}{}\n", names(node->outputs()), op_name(node->op),
                   value ? sprint("{}", *value) : names(node->inputs), node->type(), node->origin.path(),
                   node->origin.backward ? " (gradient)" : "");
    for (const GraphPtr& body : bodies_of(*node)) text += body->str();
  }
  return text + sprint("  return {}\n}}\n", names(results));
}

}  // namespace tahr

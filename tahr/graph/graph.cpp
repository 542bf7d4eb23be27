#include "tahr/graph/graph.h"

#include <algorithm>
#include <unordered_set>

#include "tahr/core/text.h"

namespace tahr {

std::vector<const Node*> ordered_nodes(const Tensors& results, uint64_t first_id) {
  std::vector<const Node*> nodes;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Tensors& tensors) {
    for (const Tensor& tensor : tensors) {
      if (tensor.node().id >= first_id && seen.insert(&tensor.node()).second) nodes.push_back(&tensor.node());
    }
  };
  visit(results);
  for (size_t i = 0; i < nodes.size(); ++i) visit(nodes[i]->inputs);
  std::ranges::sort(nodes, {}, &Node::id);
  return nodes;
}

Tensors inline_graph(const Graph& graph, const Tensors& arguments, const Rewriter& rewriter) {
  const BuildingScope building;
  std::unordered_map<const Node*, Tensors> replaced;
  for (size_t i = 0; i < arguments.size(); ++i) replaced[&graph.parameters[i].node()] = {arguments[i]};
  const auto lookup = [&](const Tensors& tensors) {
    Tensors result;
    for (const Tensor& tensor : tensors) result.push_back(replaced.at(&tensor.node())[tensor.index()]);
    return result;
  };
  for (const Node* node : ordered_nodes(graph.results)) {
    if (replaced.contains(node)) continue;
    if (node->op == Op::Parameter || node->op == Op::Symbol) {
      fail(
          "A {} tensor{} has no value here: it belongs to a model's description, or to another jit function, loop or "
          "branch. "
          "Return it from there, or pass it in as an argument.",
          node->type(), node->origin.layer ? sprint(" from '{}'", node->origin.path()) : "");
    }
    const OriginScope scope(node->origin);
    replaced[node] = rewriter(*node, lookup(node->inputs));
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

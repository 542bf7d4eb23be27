// The nodes that hold graphs which run at most once: a choice of branches, and a gradient of the user's own.

#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/bodies.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/ops/scan.h"

namespace tahr {
namespace {

/// The same choice, among branches that compute their own again and pull the cotangents back through it.
Tensors case_gradient(const Backprop& step) {
  const uint64_t first_id = next_node_id();
  std::vector<Tensors> branches;
  std::vector<bool> is_reached(step.node.inputs.size());
  for (const GraphPtr& branch : step.node.as<CaseSpec>().branches) {
    const Tensors arguments = detached(part(step.node.inputs, 1));
    const Tensors gradients =
        vjp(inline_graph(*branch, arguments), step.cotangents, arguments, {step.needed.begin() + 1, step.needed.end()});
    for (size_t i = 0; i < gradients.size(); ++i) is_reached[i + 1] = is_reached[i + 1] || gradients[i].defined();
    branches.push_back(gradients);
  }
  for (Tensors& gradients : branches) {
    Tensors reached;
    for (size_t i = 1; i < is_reached.size(); ++i) {
      if (is_reached[i]) reached.push_back(or_zeros(gradients[i - 1], step.x(i)));
    }
    gradients = reached;
  }
  const Tensors chosen = make_case(step.x(), branches, first_id);
  Tensors gradients(is_reached.size());
  for (size_t i = 0, next = 0; i < gradients.size(); ++i) {
    if (is_reached[i]) gradients[i] = chosen[next++];
  }
  return gradients;
}

Tensors given_gradient(const Backprop& step) {
  const auto& [backward, sources] = step.node.as<CustomGradientSpec>();
  const size_t count = step.cotangents.size();
  Tensors cotangents;
  for (size_t i = 0; i < count; ++i) cotangents.push_back(or_zeros(step.cotangents[i], step.x(i)));
  return joined(step.cotangents, inline_graph(*backward, joined(cotangents, part(step.node.inputs, count + sources))));
}

}  // namespace

/// [CaseSpec] Its first operand is an Int32 scalar that is the number of a branch. Any other chooses the last.
TAHR_PRIMITIVE(Case){Family::Control, case_gradient};

/// [CustomGradientSpec]
TAHR_PRIMITIVE(CustomGradient){
    Family::Composite,
    given_gradient,
    nullptr,
    [](const Node& node, const Tensors& in) { return part(in, 0, node.types.size()); },
};

Tensors make_case(const Tensor& index, std::vector<Tensors> branches, uint64_t first_id) {
  const BuildingScope building;
  const size_t count = branches.front().size();
  for (const Tensors& branch : branches) {
    if (branch.size() != count)
      fail("All branches must return as many tensors, and these return {} and {}.", count, branch.size());
  }
  for (size_t i = 0; i < count; ++i) {
    Tensors results;
    for (const Tensors& branch : branches) results.push_back(branch[i]);
    results = promote(results);
    Shape shape;
    for (const Tensor& result : results) shape = result.rank() > 0 ? result.shape() : shape;
    for (size_t j = 0; j < results.size(); ++j) {
      if (results[j].shape() != shape && !results[j].shape().empty()) {
        fail("All branches must give one shape for result {}, and they give {} and {}.", i, results[j].shape(), shape);
      }
      branches[j][i] = ops::broadcast_to(results[j], shape);
    }
  }
  if (count == 0) return {};
  const std::vector<TensorType> types = types_of(branches.front());
  BodyCloser closer({}, first_id, false);
  for (Tensors& branch : branches) branch = closer.close(branch);
  CaseSpec spec;
  for (const Tensors& results : branches)
    spec.branches.push_back(std::make_shared<const Graph>(Graph{closer.parameters, results}));
  const Tensor number = ops::cast(ops::clip(ops::reshape(index, Shape()), 0, branches.size() - 1), DType::Int32);
  return make_node(Op::Case, joined({number}, closer.captured), types, spec);
}

Tensors make_custom_gradient(const Tensors& results, const Tensors& sources,
                             const std::function<Tensors(const Tensors&)>& backward) {
  const uint64_t first_id = next_node_id();
  const Tensors cotangents = parameters_like(results);
  Tensors gradients = backward(cotangents);
  if (gradients.size() != sources.size()) {
    fail("A custom gradient must give one result for each of the function's {}, and gave {}.",
         count_of(sources.size(), "input"), gradients.size());
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    gradients[i] = ops::cast(or_zeros(gradients[i], sources[i]), sources[i].dtype());
    if (gradients[i].shape() == sources[i].shape()) continue;
    fail("The custom gradient of input {} must have its shape, {}, and has {}.", i, sources[i].shape(),
         gradients[i].shape());
  }
  BodyCloser closer(cotangents, first_id, false);
  const Tensors closed = closer.close(gradients);
  const CustomGradientSpec spec{std::make_shared<const Graph>(Graph{closer.parameters, closed}),
                                static_cast<int>(sources.size())};
  return make_node(Op::CustomGradient, joined(joined(results, sources), closer.captured), types_of(results), spec);
}

}  // namespace tahr

#include "tahr/backends/cpu/padding.h"

#include <optional>

namespace tahr::cpu {
namespace {

/// The window for an image that lies at `region` of the `padded` one, if that only has margins above, below and beside.
std::optional<Window> with_margins(Window window, const Region& region, const Shape& image, const Shape& padded) {
  // oneDNN, which takes the dilated ones, is slow on wide margins.
  if (image.rank() != 4 || image.elements() == 0 || image[0] != padded[0] || image[3] != padded[3] ||
      std::ranges::count(region.strides, 1) != 4 || window.dilation != Window::Pair{1, 1}) {
    return std::nullopt;
  }
  for (int axis = 0; axis < 2; ++axis) {
    window.pad_low[axis] += region.starts[axis + 1];
    window.pad_high[axis] += padded[axis + 1] - image[axis + 1] - region.starts[axis + 1];
    if (std::max(window.pad_low[axis], window.pad_high[axis]) >= window.size[axis]) return std::nullopt;
  }
  return window;
}

bool takes_padded_image(const Node* node) {
  if (node->op != Op::Conv && node->op != Op::ConvKernelGrad) return false;
  const Node& source = node->inputs[0].node();
  return source.op == Op::Pad && uniform_value(source.inputs[1]) == 0.0;
}

}  // namespace

Graph with_padding_in_convolutions(const Graph& graph) {
  const std::vector<const Node*> nodes = ordered_nodes(graph.results);
  if (std::ranges::none_of(nodes, takes_padded_image)) return graph;
  TensorMap<int> reads;
  for (const Tensor& result : graph.results) ++reads[result];
  for (const Node* node : nodes) {
    for (const Tensor& input : node->inputs) ++reads[input];
  }
  return rewrite(graph, [&](const Node& node, Tensors inputs) -> Tensors {
    if (takes_padded_image(&node)) {
      const Node& pad = inputs[0].node();
      if (const auto window =
              with_margins(node.as<Window>(), pad.as<Region>(), pad.inputs[0].shape(), pad.type().shape))
        return {make_op(node.op, {pad.inputs[0], inputs[1]}, node.type(), *window)};
    } else if (node.op == Op::Slice && inputs[0].node().op == Op::ConvInputGrad && reads.at(node.inputs[0]) == 1) {
      const Node& whole = inputs[0].node();
      const OriginScope scope(whole.origin);
      if (const auto window =
              with_margins(whole.as<Window>(), node.as<Region>(), node.type().shape, whole.type().shape))
        return {make_op(whole.op, whole.inputs, node.type(), *window)};
    }
    return clone(node, std::move(inputs));
  });
}

}  // namespace tahr::cpu

#pragma once

#include "tahr/graph/graph.h"

namespace tahr::cpu {

/// Has a convolution and its gradients pad by themselves, where zeros were put around their images beforehand.
Graph with_padding_in_convolutions(const Graph& graph);

}  // namespace tahr::cpu

#pragma once

#include <functional>

#include "tahr/graph/node.h"

namespace tahr {

/// Runs a loop or a Case from the host. `run_body` runs the node's body of that number once.
Arrays run_control(const Node& node, const Arrays& inputs,
                   const std::function<Arrays(size_t body, const Arrays& arguments)>& run_body);

}  // namespace tahr

#pragma once

#include "tahr/graph/node.h"

namespace tahr::portable {

/// Throws unless tahr's own ops could have made the node, which is what backends and gradients count on. The nodes in
/// its bodies must be valid already.
void require_valid(const Node& node);

}  // namespace tahr::portable

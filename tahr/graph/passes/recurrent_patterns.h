#pragma once

#include <optional>

#include "tahr/graph/ops/scan.h"

namespace tahr {

/// The results of a scan as a Recurrence, if its body is one step of an LSTM or a GRU in plain ops. The gates may have
/// one product or one each, and dropouts of their own. A mask may hold the states.
std::optional<ScanResult> match_recurrence(const TracedBody& body, const Tensors& carries, const Tensors& sequences,
                                           bool reverse);

}  // namespace tahr

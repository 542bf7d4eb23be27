#pragma once

// The ops that the engine itself is written with, named and behaving as in `keras.ops` and NumPy. tahr/ops/all.h has
// the rest. The headers that aren't in the source tree are derived from the sources of the same name: see declare.h.

#include "tahr/graph/ops/activations.h"
#include "tahr/graph/ops/composites.h"
#include "tahr/graph/ops/creation.h"
#include "tahr/graph/ops/dot.h"
#include "tahr/graph/ops/elementwise.h"
#include "tahr/graph/ops/factorizations.h"
#include "tahr/graph/ops/fourier.h"
#include "tahr/graph/ops/indexing.h"
#include "tahr/graph/ops/integers.h"
#include "tahr/graph/ops/movement.h"
#include "tahr/graph/ops/reductions.h"
#include "tahr/graph/ops/sorting.h"
#include "tahr/graph/ops/special.h"
#include "tahr/graph/ops/updates.h"
#include "tahr/graph/ops/windows.h"

namespace tahr {

using ops::stop_gradient;

}  // namespace tahr

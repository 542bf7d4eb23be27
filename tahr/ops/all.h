#pragma once

// All of `keras.ops`, `keras.ops.image`, `keras.ops.linalg` and `keras.random`.

#include "tahr/graph/ops.h"
#include "tahr/ops/arrays.h"
#include "tahr/ops/color.h"
#include "tahr/ops/control.h"
#include "tahr/ops/convolutions.h"
#include "tahr/ops/crossentropies.h"
#include "tahr/ops/ctc.h"
#include "tahr/ops/distributions.h"
#include "tahr/ops/filters.h"
#include "tahr/ops/geometry.h"
#include "tahr/ops/linalg.h"
#include "tahr/ops/networks.h"
#include "tahr/ops/numeric.h"
#include "tahr/ops/patches.h"
#include "tahr/ops/products.h"
#include "tahr/ops/random.h"
#include "tahr/ops/rnn.h"
#include "tahr/ops/searching.h"
#include "tahr/ops/signal.h"
#include "tahr/ops/statistics.h"

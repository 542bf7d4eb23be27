#pragma once

#include "tahr/graph/tensor.h"

namespace tahr::ops {

/// By their bits of exponent and of mantissa. The first has no infinity.
enum class Float8 : uint8_t { E4M3, E5M2 };

/// The nearest values that an 8-bit float holds, as float32. The gradient passes as through any cast.
Tensor round_to_float8(const Tensor& x, Float8 format);

}  // namespace tahr::ops

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tahr/core/dtype.h"
#include "tahr/graph/op.h"
#include "tahr/graph/window.h"

/// Kernels that reduce, move and pool two-dimensional blocks of 32-bit elements.
namespace tahr::cpu::simd {

/// Reduces each of `rows` adjacent rows to one element.
using RowKernel = void (*)(const void* in, void* out, int64_t rows, int64_t columns);

RowKernel row_kernel(Op reduction, DType dtype);

/// How far apart a block's rows and columns lie, in elements.
struct Steps {
  int64_t row = 0;
  int64_t column = 0;
};

struct Pooling {
  Window window;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t pooled_height;
  int64_t pooled_width;
};

/// The first and the end of the `rows` of an undilated window's places that reach an image's rows from `top` to
/// `bottom`.
inline std::pair<int64_t, int64_t> rows_meeting(const Window& window, int64_t rows, int64_t top, int64_t bottom) {
  const auto rows_above = [&](int64_t row) {
    return std::clamp<int64_t>((row + window.pad_low[0] + window.strides[0] - 1) / window.strides[0], 0, rows);
  };
  return {rows_above(top - window.size[0] + 1), rows_above(bottom)};
}

struct BlockKernels {
  void (*copy)(const uint32_t* from, Steps from_steps, uint32_t* to, Steps to_steps, int64_t rows, int64_t columns);

  /// One pooled row of an image. `winners`, if given, gets the place of each maximum in its window.
  void (*max_pool)(const Pooling& pooling, const float* image, int64_t row, float* out, int32_t* winners);
  void (*sum_pool)(const Pooling& pooling, const float* image, int64_t row, float* out);

  /// Fills the rows from `top` to `bottom` of one image with each gradient added at its winner, or all over its window
  /// if there are no `winners`.
  void (*unpool)(const Pooling& pooling, const float* gradients, const int32_t* winners, float* image, int64_t top,
                 int64_t bottom);
};

const BlockKernels& block_kernels();

}  // namespace tahr::cpu::simd

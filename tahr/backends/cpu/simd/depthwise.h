#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tahr/graph/window.h"

namespace tahr::cpu::simd {

/// The pixel that a tap reads along an axis, with the window at this place.
inline int64_t source_of(const Window& window, int axis, int64_t tap, int64_t place) {
  return place * window.strides[axis] + tap * window.dilation[axis] - window.pad_low[axis];
}

/// Those of the places from `begin` up to `end` at which a tap reads one of `size` pixels, and no padding.
inline std::pair<int64_t, int64_t> meeting_places(const Window& window, int axis, int64_t tap, int64_t size,
                                                  int64_t begin, int64_t end) {
  const int64_t first = source_of(window, axis, tap, 0);
  const int64_t stride = window.strides[axis];
  const auto places_before = [&](int64_t pixel) {
    return stride == 1 ? pixel - first : (std::max<int64_t>(pixel - first, 0) + stride - 1) / stride;
  };
  return {std::max(begin, places_before(0)), std::min(end, places_before(size))};
}

/// One image of a convolution that has one filter for each channel.
struct Depthwise {
  Window window;
  int64_t height, width, channels;
  int64_t result_width;
};

/// Adds to the kernel's gradient what comes from `rows` rows of the result, from `first_row` on. `dy` starts at row 0.
using DepthwiseKernel = void (*)(const Depthwise& geometry, const float* image, const float* dy, int64_t first_row,
                                 int64_t rows, float* sums);

DepthwiseKernel depthwise_kernel_gradient();

}  // namespace tahr::cpu::simd

#include "tahr/backends/cpu/simd/depthwise.h"

#include <algorithm>

#include "tahr/backends/cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tahr/backends/cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "tahr/backends/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tahr::cpu::simd::HWY_NAMESPACE {
namespace {

/// The pixels that one tap of the kernel meets inside the image, and the cotangents that go with them.
struct Meeting {
  const float* x;
  const float* dy;
  int64_t rows, columns;
  int64_t x_row_step, x_step, dy_row_step, dy_step;
};

template <int kVectors, class Lanes>
HWY_INLINE void add_products(const Meeting& meeting, int64_t channel, Lanes lanes, float* sums) {
  FloatVector totals[kVectors];
  TAHR_UNROLLED for (int i = 0; i < kVectors; ++i) totals[i] = hn::Zero(Floats());
  for (int64_t row = 0; row < meeting.rows; ++row) {
    const float* x = meeting.x + row * meeting.x_row_step + channel;
    const float* dy = meeting.dy + row * meeting.dy_row_step + channel;
    for (int64_t left = meeting.columns; left > 0; --left, x += meeting.x_step, dy += meeting.dy_step) {
      TAHR_UNROLLED for (int i = 0; i < kVectors; ++i) totals[i] =
          hn::MulAdd(lanes.load(x + i * kLanes), lanes.load(dy + i * kLanes), totals[i]);
    }
  }
  TAHR_UNROLLED for (int i = 0; i < kVectors; ++i)
      lanes.store(hn::Add(lanes.load(sums + channel + i * kLanes), totals[i]), sums + channel + i * kLanes);
}

/// A few channels at a time, whose pixels stay in the first-level cache for all the taps.
template <int kVectors, class Lanes>
HWY_NOINLINE void add_taps(const Depthwise& geometry, const float* image, const float* dy, int64_t first_row,
                           int64_t rows, int64_t channel, Lanes lanes, float* sums) {
  const auto& [window, height, width, channels, result_width] = geometry;
  for (int64_t i = 0; i < window.size[0]; ++i) {
    const auto [top, bottom] = meeting_places(window, 0, i, height, first_row, first_row + rows);
    for (int64_t j = 0; j < window.size[1] && top < bottom; ++j) {
      const auto [left, right] = meeting_places(window, 1, j, width, 0, result_width);
      if (left >= right) continue;
      const Meeting meeting{image + (source_of(window, 0, i, top) * width + source_of(window, 1, j, left)) * channels,
                            dy + (top * result_width + left) * channels,
                            bottom - top,
                            right - left,
                            window.strides[0] * width * channels,
                            window.strides[1] * channels,
                            result_width * channels,
                            channels};
      add_products<kVectors>(meeting, channel, lanes, sums + (i * window.size[1] + j) * channels);
    }
  }
}

void add_kernel_gradient(const Depthwise& geometry, const float* image, const float* dy, int64_t first_row,
                         int64_t rows, float* sums) {
  int64_t channel = 0;
  const auto add_all = [&]<int kVectors>() TAHR_INLINE_LAMBDA {
    for (; channel + kVectors * kLanes <= geometry.channels; channel += kVectors * kLanes)
      add_taps<kVectors>(geometry, image, dy, first_row, rows, channel, AllLanes(), sums);
  };
  add_all.template operator()<8>();
  add_all.template operator()<4>();
  add_all.template operator()<2>();
  for (; channel < geometry.channels; channel += kLanes) {
    const FirstLanes lanes{static_cast<size_t>(std::min(kLanes, geometry.channels - channel))};
    add_taps<1>(geometry, image, dy, first_row, rows, channel, lanes, sums);
  }
}

}  // namespace
}  // namespace tahr::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tahr::cpu::simd {

DepthwiseKernel depthwise_kernel_gradient() { return TAHR_FOR_THIS_CPU(add_kernel_gradient); }

}  // namespace tahr::cpu::simd
#endif

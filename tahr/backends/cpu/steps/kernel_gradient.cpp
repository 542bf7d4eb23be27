// The gradient of a depthwise, dilated or grouped convolution's kernel, one tap at a time. oneDNN is slow at those.

#include "tahr/backends/cpu/simd/depthwise.h"
#include "tahr/backends/cpu/simd/gemm.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

/// A piece has about this many pixels, so that all the taps find it in the cache.
constexpr int64_t kDepthwisePixels = 64;
constexpr int64_t kProductPixels = 128;

/// A shorter row makes too short a product.
constexpr int64_t kLeastRowPixels = 24;

bool is_depthwise(const Convolution& conv) {
  return conv.window.groups == conv.x_shape[3] && conv.window.groups == conv.y_shape[3];
}

class KernelGradient : public PlanStep {
 public:
  explicit KernelGradient(const Convolution& conv) : conv_(conv) {
    const int64_t width = conv.y_shape[2];
    rows_ = is_depthwise(conv) ? divide_up(kDepthwisePixels, width) : 1;
    columns_ = is_depthwise(conv) ? width : divide_up(width, divide_up(width, kProductPixels));
    across_ = divide_up(width, columns_);
    down_ = divide_up(conv.y_shape[1], rows_);
    pieces_ = conv.y_shape[0] * down_ * across_;
    parts_ = std::min<int64_t>(threads_, pieces_);
    reserve_floats(parts_ * size_);
  }

  void run(const Addresses& frame) override {
    float* sums = frame.floats_at(0);
    share_evenly(parts_, threads_, [&](int64_t begin, int64_t end, int) {
      for (int64_t part = begin; part < end; ++part) {
        std::fill_n(sums + part * size_, size_, 0.0F);
        for (int64_t piece = pieces_ * part / parts_; piece < pieces_ * (part + 1) / parts_; ++piece)
          add_piece(frame, piece, sums + part * size_);
      }
    });
    add_up_parts(sums, parts_, size_, frame.at<float>(conv_.kernel));
  }

 private:
  void add_piece(const Addresses& frame, int64_t piece, float* sums) const {
    const Window& window = conv_.window;
    const int64_t height = conv_.x_shape[1], width = conv_.x_shape[2], channels = conv_.x_shape[3];
    const int64_t places = conv_.y_shape[2], filters = conv_.y_shape[3];
    const int64_t image = piece / (across_ * down_);
    const int64_t row = piece / across_ % down_ * rows_;
    const float* x = frame.at<float>(conv_.x) + image * height * width * channels;
    const float* dy = frame.at<float>(conv_.y) + image * conv_.y_shape[1] * places * filters;
    if (is_depthwise(conv_))
      return depthwise_({window, height, width, channels, places}, x, dy, row, std::min(rows_, conv_.y_shape[1] - row),
                        sums);
    const int64_t column = piece % across_ * columns_;
    const int64_t own_channels = channels / window.groups;
    const int64_t own_filters = filters / window.groups;
    for (int64_t tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
      const int64_t line = simd::source_of(window, 0, tap / window.size[1], row);
      const auto [left, right] =
          simd::meeting_places(window, 1, tap % window.size[1], width, column, std::min(column + columns_, places));
      if (line < 0 || line >= height || left >= right) continue;
      const float* pixels = x + (line * width + simd::source_of(window, 1, tap % window.size[1], left)) * channels;
      for (int64_t group = 0; group < window.groups; ++group) {
        multiply_({own_channels, right - left, own_filters, pixels + group * own_channels, 1,
                   window.strides[1] * channels, dy + (row * places + left) * filters + group * own_filters, filters,
                   sums + tap * own_channels * filters + group * own_filters, filters, true});
      }
    }
  }

  const Convolution conv_;
  const int64_t size_ = conv_.kernel_shape.elements();
  const int threads_ = threads_to_multiply(conv_.multiplications());
  const simd::DepthwiseKernel depthwise_ = simd::depthwise_kernel_gradient();
  const decltype(simd::GemmKernels::multiply) multiply_ = simd::gemm_kernels().multiply;
  /// The size of a piece of the result, and how many there are.
  int64_t rows_, columns_, down_, across_, pieces_;
  int64_t parts_;
};

}  // namespace

StepPtr make_kernel_gradient(const Convolution& conv) {
  // Each thread has a whole kernel of sums, which must stay in its cache.
  constexpr int64_t kMostWeights = 1 << 16;
  const bool suits_products = conv.y_shape[2] >= kLeastRowPixels && conv.kernel_shape.elements() <= kMostWeights &&
                              conv.y_shape[3] / conv.window.groups >= 8;
  return is_depthwise(conv) || suits_products ? std::make_unique<KernelGradient>(conv) : nullptr;
}

}  // namespace tahr::cpu

// Chooses the method for each matrix product and convolution, from its sizes alone.

#include "tahr/backends/cpu/steps/products.h"

#include "tahr/backends/cpu/simd/elementwise.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/core/log.h"

namespace tahr::cpu {
namespace {

/// A multiplication in a product costs this much less than an elementwise operation.
constexpr double kMultiplicationCost = 0.25;

/// A product of few columns leaves most of a tile's lanes idle. Up to this, that costs less than a call to oneDNN.
constexpr double kMostNarrowMultiplications = 5e5;

/// Below this, a convolution takes little time by any method, so it gets a direct one.
constexpr double kLeastWinogradMultiplications = 2e7;

/// oneDNN is slow on so few channels.
constexpr int64_t kMostThinChannels = 8;

}  // namespace

int threads_to_multiply(double multiplications) { return Team::threads_for(multiplications * kMultiplicationCost); }

void add_up_parts(float* first, int64_t parts, int64_t size, float* sum) {
  static const simd::MapKernel add = simd::map_kernel(Op::Add, DType::Float32, DType::Float32);
  share_evenly(size, Team::threads_for(static_cast<double>(parts * size)), [&](int64_t begin, int64_t end, int) {
    float* own = first + begin;
    // Pairwise, which rounds least.
    for (int64_t left = parts; left > 1; left -= left / 2) {
      for (int64_t part = 0; part < left / 2; ++part)
        add({{{own + part * size}, {own + (left - left / 2 + part) * size}}, own + part * size, end - begin});
    }
    std::copy_n(own, end - begin, sum + begin);
  });
}

StepPtr make_product(const Operation& operation, const Settings& settings) {
  const Product product(operation);
  const double multiplications = product.multiplications();
  const bool is_narrow = product.columns <= kMostThinChannels && product.rows > kMostThinChannels;
  if ((is_narrow && multiplications > kMostNarrowMultiplications) ||
      runs_in_bfloat16(settings, operation, multiplications) || environment("TAHR_PRODUCTS") == "onednn") {
    return make_onednn_product(operation, settings);
  }
  return make_tiled_product(product);
}

StepPtr make_convolution(const Operation& operation, const Settings& settings) {
  const Convolution convolution(operation);
  const double multiplications = convolution.multiplications();
  if (convolution.window.groups == 1 && convolution.window.dilation == Window::Pair{1, 1}) {
    if (convolution.x_shape[3] <= kMostThinChannels) return make_patch_convolution(convolution);
    if (multiplications >= kLeastWinogradMultiplications && environment("TAHR_WINOGRAD") != "0") {
      const double budget =
          multiplications *
          (has_matrix_instructions() && runs_in_bfloat16(settings, operation, multiplications) ? 0.5 : 1);
      if (StepPtr step = make_winograd_convolution(convolution, budget)) return step;
    }
  }
  const bool is_depthwise = convolution.kernel_shape[2] == 1;
  if (convolution.op == Op::ConvKernelGrad &&
      (is_depthwise || !runs_in_bfloat16(settings, operation, multiplications))) {
    if (StepPtr step = make_kernel_gradient(convolution)) return step;
  }
  return make_onednn_convolution(operation, settings);
}

}  // namespace tahr::cpu

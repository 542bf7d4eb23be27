// A convolution as the product of the image's patches and the kernel, a cache's worth of patches at a time. Its
// vectors run across a whole patch, so it stays fast with one or three channels.

#include <algorithm>

#include "tahr/backends/cpu/simd/blocks.h"
#include "tahr/backends/cpu/simd/gemm.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

constexpr int64_t kPatchesAtOnce = 20 * simd::kTileRows;

class PatchConvolution : public PlanStep {
 public:
  explicit PatchConvolution(const Convolution& convolution)
      : conv_(convolution),
        patch_size_(conv_.kernel_shape.sub(0, 3).elements()),
        geometry_{conv_.window,     conv_.x_shape[1], conv_.x_shape[2],
                  conv_.x_shape[3], conv_.y_shape[2], padded_row(patch_size_)},
        threads_(threads_to_multiply(conv_.multiplications())) {
    reserve_floats(threads_ * kPatchesAtOnce * geometry_.step);
    if (conv_.op == Op::ConvInputGrad) kernels_ = reserve_floats(filters_ * geometry_.step);
    if (conv_.op == Op::ConvKernelGrad) kernels_ = reserve_floats(threads_ * patch_size_ * filters_);
  }

  void run(const Addresses& frame) override {
    if (conv_.op == Op::Conv) return convolve(frame);
    return conv_.op == Op::ConvInputGrad ? to_input(frame) : to_kernel(frame);
  }

 private:
  /// Some consecutive places of the window on one image.
  struct Piece {
    float* image;
    int64_t first;
    int64_t count;
    float* y;
    float* patches;
  };

  Piece piece(const Addresses& frame, int64_t index, int thread) const {
    const int64_t image = index / pieces_per_image_;
    const int64_t first = index % pieces_per_image_ * kPatchesAtOnce;
    return {frame.at<float>(conv_.x) + image * image_size_, first, std::min(kPatchesAtOnce, places_ - first),
            frame.at<float>(conv_.y) + (image * places_ + first) * filters_,
            frame.floats_at(0) + thread * kPatchesAtOnce * geometry_.step};
  }

  void convolve(const Addresses& frame) const {
    const float* kernel = frame.at<float>(conv_.kernel);
    share_evenly(pieces_, threads_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t i = begin; i < end; ++i) {
        const auto [image, first, count, y, patches] = piece(frame, i, thread);
        simd_.unfold(geometry_, image, first, count, patches);
        simd_.multiply({count, patch_size_, filters_, patches, geometry_.step, 1, kernel, filters_, y, filters_});
      }
    });
  }

  void to_input(const Addresses& frame) const {
    const int64_t step = geometry_.step;
    float* transposed = frame.floats_at(kernels_);
    simd::block_kernels().copy(frame.at<uint32_t>(conv_.kernel), {1, filters_}, reinterpret_cast<uint32_t*>(transposed),
                               {step, 1}, filters_, patch_size_);
    // Patches overlap, so each thread fills a band of the image, and those at its edges are computed twice.
    share_parts(conv_.x_shape[0], geometry_.height, threads_,
                [&](int64_t image, int64_t top, int64_t bottom, int thread) {
                  const int64_t row_size = geometry_.width * geometry_.channels;
                  float* pixels = frame.at<float>(conv_.x) + image * image_size_ + top * row_size;
                  std::fill_n(pixels, (bottom - top) * row_size, 0.0F);
                  simd::Patches band = geometry_;
                  band.height = bottom - top;
                  band.window.pad_low[0] += top;
                  const auto [first_row, end_row] = simd::rows_meeting(conv_.window, conv_.y_shape[1], top, bottom);
                  const int64_t end = end_row * band.places_per_row;
                  float* patches = frame.floats_at(0) + thread * kPatchesAtOnce * step;
                  for (int64_t first = first_row * band.places_per_row; first < end; first += kPatchesAtOnce) {
                    const int64_t count = std::min(kPatchesAtOnce, end - first);
                    const float* y = frame.at<float>(conv_.y) + (image * places_ + first) * filters_;
                    simd_.multiply({count, filters_, patch_size_, y, filters_, 1, transposed, step, patches, step});
                    simd_.fold(band, pixels, first, count, patches);
                  }
                });
  }

  void to_kernel(const Addresses& frame) const {
    const int64_t size = patch_size_ * filters_;
    const int64_t parts = std::min<int64_t>(threads_, pieces_);
    float* sums = frame.floats_at(kernels_);
    share_evenly(parts, threads_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t part = begin; part < end; ++part) {
        const int64_t start = pieces_ * part / parts;
        for (int64_t i = start; i < pieces_ * (part + 1) / parts; ++i) {
          const auto [image, first, count, y, patches] = piece(frame, i, thread);
          simd_.unfold(geometry_, image, first, count, patches);
          simd_.multiply({patch_size_, count, filters_, patches, 1, geometry_.step, y, filters_, sums + part * size,
                          filters_, i > start});
        }
      }
    });
    add_up_parts(sums, parts, size, frame.at<float>(conv_.kernel));
  }

  const Convolution conv_;
  const int64_t patch_size_;
  const simd::Patches geometry_;
  const int threads_;
  const int64_t filters_ = conv_.y_shape[3];
  const int64_t image_size_ = conv_.x_shape.from(1).elements();
  const int64_t places_ = conv_.y_shape[1] * conv_.y_shape[2];
  const int64_t pieces_per_image_ = divide_up(places_, kPatchesAtOnce);
  const int64_t pieces_ = conv_.x_shape[0] * pieces_per_image_;
  const simd::GemmKernels simd_ = simd::gemm_kernels();
  /// In the scratch memory: the transposed kernel, or each thread's part of its gradient.
  size_t kernels_ = 0;
};

}  // namespace

StepPtr make_patch_convolution(const Convolution& convolution) {
  return std::make_unique<PatchConvolution>(convolution);
}

}  // namespace tahr::cpu

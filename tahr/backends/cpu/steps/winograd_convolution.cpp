// A convolution with a fraction of the multiplications. Two of the image, the kernel and the result are taken to
// Winograd's points, there is one matrix product at each point, and the third is brought back. So the two gradients
// are the exact adjoints of the convolution.

#include <algorithm>

#include "tahr/backends/cpu/simd/blocks.h"
#include "tahr/backends/cpu/simd/gemm.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/steps/winograd_tiles.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

using PointCounts = std::array<int, 2>;

/// In multiplications: taking one element of a tile to its points or back, and the same for the kernel.
constexpr double kTileTransformCost = 20;
constexpr double kKernelTransformCost = 30;

/// Tiles go through in chunks that stay in the last-level cache, but have enough rows for an efficient product.
constexpr int64_t kChunkFloats = 1 << 19;
constexpr int64_t kLeastChunkTiles = 48;
constexpr int64_t kMostUpcomingFloats = 100'000;

/// The transform back magnifies rounding errors, and those of a sum grow with its length.
constexpr int64_t kLongestSum = 64;

int taps_of(const Window& window, int axis) {
  return static_cast<int>(divide_up(window.size[axis], window.strides[axis]));
}

int64_t tiles_of(const Convolution& conv, int axis, int points) {
  return divide_up(conv.y_shape[axis + 1], points + 1 - taps_of(conv.window, axis));
}

int64_t phased_channels(const Convolution& conv) {
  return conv.x_shape[3] * conv.window.strides[0] * conv.window.strides[1];
}

double cost_of(const Convolution& conv, PointCounts points) {
  const auto in_vectors = [](int64_t count) { return static_cast<double>(divide_up(count, 16) * 16); };
  const int64_t phases = phased_channels(conv) / conv.x_shape[3];
  const double channels = in_vectors(conv.x_shape[3]) * static_cast<double>(phases);
  const double filters = in_vectors(conv.y_shape[3]);
  const auto tiles = static_cast<double>(conv.x_shape[0] * tiles_of(conv, 0, points[0]) * tiles_of(conv, 1, points[1]));
  return points[0] * points[1] *
         ((tiles + kKernelTransformCost) * channels * filters + tiles * (channels + filters) * kTileTransformCost);
}

class WinogradConvolution : public PlanStep {
 public:
  WinogradConvolution(const Convolution& conv, PointCounts points)
      : conv_(conv), point_count_(points[0] * points[1]), threads_(threads_to_multiply(conv.multiplications())) {
    describe_tiles(points);
    kernel_key_ = {static_cast<int64_t>(conv.op), conv.kernel.layout.offset, points[0], points[1],
                   conv.window.strides[0],        conv.window.strides[1]};
    kernel_key_.insert(kernel_key_.end(), conv.kernel_shape.begin(), conv.kernel_shape.end());
    const int64_t x_step = padded_row(depth_);
    const int64_t y_step = padded_row(filters_);
    const int64_t least_tiles = std::clamp(std::min(depth_, filters_) / 2, kLeastChunkTiles, 3 * kLeastChunkTiles);
    const int64_t chunk_tiles = std::max(kChunkFloats / (point_count_ * (x_step + y_step)), least_tiles);
    const int64_t most_rows = divide_up(divide_up(chunk_tiles, x_.across.tiles), threads_) * threads_;
    chunk_rows_ = divide_up(tile_rows_, divide_up(tile_rows_, most_rows));
    x_points_ = reserve_matrices(chunk_rows_ * x_.across.tiles, x_step);
    y_points_ = reserve_matrices(chunk_rows_ * x_.across.tiles, y_step);
    kernel_points_ = is_to_input() ? reserve_matrices(filters_, x_step) : reserve_matrices(depth_, y_step);
    if (is_to_input()) transposed_ = reserve_floats(conv.kernel_shape.elements());
    room_size_ = std::max({x_.room_needed(), y_.room_needed(), kernel_.room_needed()});
    rooms_ = reserve_floats(threads_ * room_size_);
  }

  void run(const Addresses& frame) override {
    kernel_points_.kept = nullptr;
    if (conv_.op != Op::ConvKernelGrad && !find_kept_kernel(frame)) transform_kernel(frame);
    for (int64_t first = 0; first < tile_rows_; first += chunk_rows_) {
      const int64_t rows = std::min(chunk_rows_, tile_rows_ - first);
      each_tile_row(frame, first, rows, [&](const TileRow& row) { take_to_points(row); });
      multiply(frame, rows * x_.across.tiles, first > 0);
      bring_back(frame, first, rows);
    }
    if (conv_.op == Op::ConvKernelGrad) transform_kernel(frame);
  }

 private:
  /// A matrix for each point, in the scratch memory.
  struct Matrices {
    size_t offset;
    int64_t row_step;
    int64_t point_step;
    /// If set, they are there instead.
    float* kept = nullptr;

    float* at(const Addresses& frame, int64_t point, int64_t row = 0) const {
      return (kept ? kept : frame.floats_at(offset)) + point * point_step + row * row_step;
    }
  };

  struct TileRow {
    /// Within its image.
    int64_t index;
    float* x;
    float* y;
    TileTransform::Points x_points;
    TileTransform::Points y_points;
    float* room;
  };

  bool is_to_input() const { return conv_.op == Op::ConvInputGrad; }

  void describe_tiles(PointCounts counts) {
    const Window& window = conv_.window;
    for (int axis = 0; axis < 2; ++axis) {
      const int points = counts[axis];
      const int taps = taps_of(window, axis);
      const int outputs = points + 1 - taps;
      const int64_t tiles = tiles_of(conv_, axis, points);
      const int64_t stride = window.strides[axis];
      const auto side = axis == 0 ? &TileTransform::down : &TileTransform::across;
      x_.*side = {conv_.x_shape[axis + 1], stride, window.pad_low[axis], tiles, outputs, points, points,
                  simd::spreading(points)};
      y_.*side = {conv_.y_shape[axis + 1], 1, 0, tiles, outputs, outputs, points, simd::evaluation(points, outputs)};
      kernel_.*side = {window.size[axis], stride, 0, 1, taps, taps, points, simd::evaluation(points, taps)};
    }
    x_.channels = x_.pixel_step = channels_;
    x_.adds = true;
    y_.channels = y_.pixel_step = filters_;
    kernel_.channels = is_to_input() ? channels_ : filters_;
    kernel_.pixel_step = channels_ * filters_;
    tile_rows_ = conv_.x_shape[0] * x_.down.tiles;
  }

  Matrices reserve_matrices(int64_t rows, int64_t row_step) {
    const int64_t point_step = padded_row(rows * row_step);
    return {reserve_floats(point_count_ * point_step), row_step, point_step};
  }

  float* room(const Addresses& frame, int thread) const { return frame.floats_at(rooms_) + thread * room_size_; }

  bool find_kept_kernel(const Addresses& frame) {
    PreparedWeights* forms = frame.prepared[conv_.kernel.value];
    if (!forms) return false;
    kernel_points_.kept = forms->find(kernel_key_, point_count_ * kernel_points_.point_step, [&](float* to) {
      kernel_points_.kept = to;
      transform_kernel(frame);
    });
    return kernel_points_.kept != nullptr;
  }

  /// To its points, or for its gradient back from them, one row of its matrices at a time.
  void transform_kernel(const Addresses& frame) const {
    const Matrices& matrices = kernel_points_;
    float* kernel = is_to_input() ? frame.floats_at(transposed_) : frame.at<float>(conv_.kernel);
    const int64_t phase_step = channels_ * (is_to_input() ? 1 : matrices.row_step);
    share_evenly(kernel_.pixel_step / kernel_.channels, threads_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t tap = 0; is_to_input() && tap < kernel_.down.size * kernel_.across.size; ++tap) {
        simd::block_kernels().copy(frame.at<uint32_t>(conv_.kernel) + tap * kernel_.pixel_step + begin, {1, filters_},
                                   reinterpret_cast<uint32_t*>(kernel) + tap * kernel_.pixel_step + begin * channels_,
                                   {channels_, 1}, end - begin, channels_);
      }
      for (int64_t row = begin; row < end; ++row) {
        const TileTransform::Points points{matrices.at(frame, 0, row), matrices.point_step, 0, phase_step};
        if (conv_.op == Op::ConvKernelGrad) {
          kernel_.from_points(kernel + row * kernel_.channels, 0, points, room(frame, thread));
        } else {
          kernel_.to_points(kernel + row * kernel_.channels, 0, points, room(frame, thread));
        }
      }
    });
  }

  template <class Visit>
  void each_tile_row(const Addresses& frame, int64_t first, int64_t rows, const Visit& visit) const {
    share_evenly(rows, threads_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t image = (first + row) / x_.down.tiles;
        const auto picture = [&](const View& view, const TileTransform& tiles) {
          return frame.at<float>(view) + image * tiles.down.size * tiles.across.size * tiles.channels;
        };
        const auto points = [&](const Matrices& matrices) {
          return TileTransform::Points{matrices.at(frame, 0, row * x_.across.tiles), matrices.point_step,
                                       matrices.row_step, channels_};
        };
        visit({(first + row) % x_.down.tiles, picture(conv_.x, x_), picture(conv_.y, y_), points(x_points_),
               points(y_points_), room(frame, thread)});
      }
    });
  }

  void take_to_points(const TileRow& row) const {
    if (conv_.op != Op::Conv) y_.to_points(row.y, row.index, row.y_points, row.room);
    if (!is_to_input()) return x_.to_points(row.x, row.index, row.x_points, row.room);
    // Clears the lines of the image that no earlier row of tiles adds to.
    const auto end_of = [&](int64_t tile) {
      if (tile < 0 || tile + 1 == x_.down.tiles) return tile < 0 ? 0 : x_.down.size;
      return std::clamp<int64_t>(x_.down.position(tile, 0, x_.down.length), 0, x_.down.size);
    };
    const int64_t line = x_.across.size * channels_;
    std::fill(row.x + end_of(row.index - 1) * line, row.x + end_of(row.index) * line, 0.0F);
  }

  void multiply(const Addresses& frame, int64_t tiles, bool is_later_chunk) const {
    const int64_t x_step = x_points_.row_step;
    const int64_t y_step = y_points_.row_step;
    const int64_t rows = conv_.op == Op::ConvKernelGrad ? depth_ : tiles;
    share_parts(
        point_count_, divide_up(rows, simd::kTileRows), threads_, [&](int64_t point, int64_t begin, int64_t end, int) {
          float* x = x_points_.at(frame, point);
          float* y = y_points_.at(frame, point);
          float* kernel = kernel_points_.at(frame, point);
          simd::Gemm gemm =
              conv_.op == Op::Conv ? simd::Gemm{tiles, depth_, filters_, x, x_step, 1, kernel, y_step, y, y_step}
              : is_to_input()
                  ? simd::Gemm{tiles, filters_, depth_, y, y_step, 1, kernel, x_step, x, x_step}
                  : simd::Gemm{depth_, tiles, filters_, x, 1, x_step, y, y_step, kernel, y_step, is_later_chunk};
          gemm.longest_sum = kLongestSum;
          gemm.a += begin * simd::kTileRows * gemm.a_row_step;
          gemm.c += begin * simd::kTileRows * gemm.c_row_step;
          gemm.rows = std::min(end * simd::kTileRows, rows) - begin * simd::kTileRows;
          // The next point may be another thread's.
          if ((point + 1) * threads_ / point_count_ == point * threads_ / point_count_) {
            gemm.upcoming[0] = {kernel + kernel_points_.point_step, kernel_points_.point_step};
            gemm.upcoming[1] = {x + x_points_.point_step, tiles * x_step};
            gemm.upcoming[2] = {y + y_points_.point_step, tiles * y_step};
            // Too much would push the present operands out of the cache.
            int64_t room = kMostUpcomingFloats;
            for (simd::Upcoming& upcoming : gemm.upcoming) room -= upcoming.floats = std::min(upcoming.floats, room);
          }
          simd::gemm_kernels().multiply(gemm);
        });
  }

  void bring_back(const Addresses& frame, int64_t first, int64_t rows) const {
    if (conv_.op == Op::Conv) {
      each_tile_row(frame, first, rows,
                    [&](const TileRow& row) { y_.from_points(row.y, row.index, row.y_points, row.room); });
    }
    // The image's tiles overlap, so neighbouring rows of them take turns.
    const int64_t turns = is_to_input() ? std::min(divide_up(x_.down.length, x_.down.advance), x_.down.tiles) : 0;
    for (int64_t turn = 0; turn < turns; ++turn) {
      each_tile_row(frame, first, rows, [&](const TileRow& row) {
        if (row.index % turns == turn) x_.from_points(row.x, row.index, row.x_points, row.room);
      });
    }
  }

  const Convolution conv_;
  const int64_t point_count_;
  const int threads_;
  const int64_t channels_ = conv_.x_shape[3];
  const int64_t filters_ = conv_.y_shape[3];
  const int64_t depth_ = phased_channels(conv_);
  TileTransform x_, y_, kernel_;
  int64_t tile_rows_;
  int64_t chunk_rows_;
  Matrices x_points_, y_points_, kernel_points_;
  PreparedWeights::Key kernel_key_;
  size_t transposed_ = 0;
  size_t rooms_;
  int64_t room_size_;
};

}  // namespace

StepPtr make_winograd_convolution(const Convolution& convolution, double budget) {
  const auto suits = [&](int axis, int points) {
    const int taps = taps_of(convolution.window, axis);
    return taps == 1 ? points == 1 : taps < points;
  };
  std::optional<PointCounts> best;
  for (const int down : {1, 4, 6, 8}) {
    for (const int across : {1, 4, 6, 8}) {
      if (!suits(0, down) || !suits(1, across) || cost_of(convolution, {down, across}) >= budget) continue;
      best = {down, across};
      budget = cost_of(convolution, *best);
    }
  }
  return best ? std::make_unique<WinogradConvolution>(convolution, *best) : nullptr;
}

}  // namespace tahr::cpu

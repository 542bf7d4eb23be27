// A matrix product in cache-sized blocks. It costs nothing to set up or to call.

#include <algorithm>
#include <cstring>

#include "tahr/backends/cpu/simd/blocks.h"
#include "tahr/backends/cpu/simd/gemm.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

using simd::kTileColumns;
using simd::kTileRows;

/// A block of `b` fills half of a second-level cache, and all of `a` goes past it, a band of rows at a time.
constexpr int64_t kBlockFloats = 147'456;
constexpr int64_t kMostDepth = 256;
constexpr int64_t kBandRows = 8 * kTileRows;

/// A deep block goes through the result less often, and a wide one packs a transposed `a` less often.
constexpr int64_t kMostThinBandDepth = 512;
constexpr int64_t kMostWideBlockDepth = 192;

/// From this many rows on, it pays to copy a block of `b` into panels.
constexpr int64_t kLeastRowsToPack = 96;

/// With more rows, packing a weight anew is too small a part of the work to be worth the memory of keeping it.
constexpr int64_t kMostRowsToKeepPanels = 512;

/// The lines of a transposed `a` compete for the same sets of the cache if they are this far apart.
constexpr int64_t kLeastStepToPack = 128;

struct Range {
  int64_t begin;
  int64_t end;

  /// One of `parts` nearly equal parts of `size`, cut at multiples of `unit`.
  static Range part(int64_t index, int64_t parts, int64_t size, int64_t unit) {
    const int64_t units = divide_up(size, unit);
    return {units * index / parts * unit, std::min(units * (index + 1) / parts * unit, size)};
  }

  int64_t size() const { return end - begin; }
};

/// The result is cut into a grid of tasks, or each task adds up a part of a long sum.
class TiledProduct : public PlanStep {
 public:
  explicit TiledProduct(const Product& product)
      : product_(product), threads_(threads_to_multiply(product.multiplications())) {
    share_out();
    const auto& [batch, rows, depth, columns, a, b, out] = product_;
    const int64_t own_depth = divide_up(depth, depth_parts_);
    const int64_t panels = divide_up(divide_up(columns, kTileColumns), column_parts_);
    packs_b_ = b.column_step != 1 || (rows >= kLeastRowsToPack * row_parts_ && b.row_step > simd_.panel_columns);
    // With few rows, each panel is used while it is still in the first-level cache.
    const bool is_by_panels = packs_b_ && rows <= kBandRows;
    packs_a_ = a.row_step == 1 && a.column_step >= kLeastStepToPack && panels > 1 && !is_by_panels;
    // A deep panel doesn't stay in the first-level cache in any case, and thin bands go through `c` in longer runs.
    has_thin_bands_ = packs_b_ && !is_by_panels && a.column_step == 1 && panels > 2 && own_depth > kMostDepth / 2;
    const bool is_wide = packs_a_ && panels * kTileColumns * kMostDepth > kBlockFloats;
    const int64_t most_depth = has_thin_bands_ ? kMostThinBandDepth : is_wide ? kMostWideBlockDepth : kMostDepth;
    block_depth_ = divide_up(own_depth, divide_up(own_depth, most_depth));
    const int64_t most_panels = is_by_panels ? 1 : kBlockFloats / (std::max(block_depth_, kTileColumns) * kTileColumns);
    block_columns_ = divide_up(panels, divide_up(panels, most_panels)) * kTileColumns;
    thread_floats_ = block_depth_ * block_columns_ + kBandRows / kTileRows * strip_floats();
    reserve_floats(threads_ * thread_floats_);
    if (depth_parts_ > 1) partials_ = reserve_floats(depth_parts_ * rows * columns);
  }

  void run(const Addresses& frame) override {
    kept_panels_ = find_panels(frame);
    const int64_t tasks = product_.batch * row_parts_ * column_parts_ * depth_parts_;
    share_evenly(tasks, threads_, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t task = begin; task < end; ++task)
        run_task(frame, task, frame.floats_at(0) + thread * thread_floats_);
    });
    if (depth_parts_ > 1)
      add_up_parts(frame.floats_at(partials_), depth_parts_, product_.rows * product_.columns,
                   frame.at<float>(product_.out));
  }

 private:
  /// All of `b` in panels of its full depth, if it is a weight that stays the same.
  const float* find_panels(const Addresses& frame) const {
    const auto& [batch, rows, depth, columns, a, b, out] = product_;
    const int64_t width = simd_.panel_columns;
    PreparedWeights* forms = frame.prepared[b.view.value];
    if (!forms || batch > 1 || rows > kMostRowsToKeepPanels || (b.column_step == 1 && b.row_step <= width))
      return nullptr;
    const int64_t panels = divide_up(product_.columns, width);
    return forms->find(panels_key_, panels * width * depth, [&](float* to) {
      const Product& all = product_;
      share_evenly(panels, threads_, [&](int64_t begin, int64_t end, int) {
        for (int64_t column = begin * width; column < end * width; column += width) {
          copy(frame.at<float>(all.b.view) + column * all.b.column_step, {all.b.row_step, all.b.column_step},
               to + column * all.depth, width, all.depth, std::min(width, all.columns - column));
        }
      });
    });
  }

  /// Chooses the grid in which a task reads the least.
  void share_out() {
    const auto& [batch, rows, depth, columns, a, b, out] = product_;
    const int64_t wanted = divide_up(threads_, batch);
    if (batch == 1 && depth >= wanted * kMostDepth && 4 * wanted * rows * columns <= depth * (rows + columns)) {
      depth_parts_ = wanted;
      return;
    }
    const int64_t panels = divide_up(columns, kTileColumns);
    int64_t least = INT64_MAX;
    for (int64_t across = 1; across <= std::min(wanted, panels); ++across) {
      const int64_t down = std::min(wanted / across, rows);
      const int64_t height = divide_up(rows, down);
      const int64_t width = std::min(divide_up(panels, across) * kTileColumns, columns);
      // Packing an element costs about as much as twenty multiplications. Rows of `a` are read in place, for less.
      const int64_t cost = height * width + (a.column_step == 1 ? 5 : 20) * height + 20 * width;
      if (cost >= least) continue;
      least = cost;
      row_parts_ = down;
      column_parts_ = across;
    }
  }

  void run_task(const Addresses& frame, int64_t task, float* room) const {
    const auto& [batch, all_rows, all_depth, all_columns, a, b, out] = product_;
    const int64_t matrix = batch == 1 ? 0 : task / (row_parts_ * column_parts_);
    const Range rows = Range::part(task % row_parts_, row_parts_, all_rows, 1);
    const Range columns = Range::part(task / row_parts_ % column_parts_, column_parts_, all_columns, kTileColumns);
    const Range depth = Range::part(task % depth_parts_, depth_parts_, all_depth, 1);
    const float* first_a = frame.at<float>(a.view) + matrix * all_rows * all_depth + rows.begin * a.row_step;
    const float* first_b = frame.at<float>(b.view) + matrix * all_depth * all_columns;
    float* result = depth_parts_ > 1 ? frame.floats_at(partials_) + task * all_rows * all_columns
                                     : frame.at<float>(out) + matrix * all_rows * all_columns;
    for (int64_t column = columns.begin; column < columns.end; column += block_columns_) {
      for (int64_t k = depth.begin; k < depth.end; k += block_depth_) {
        simd::Gemm block{.rows = rows.size(),
                         .depth = std::min(block_depth_, depth.end - k),
                         .columns = std::min(block_columns_, columns.end - column),
                         .a = first_a + k * a.column_step,
                         .a_row_step = a.row_step,
                         .a_depth_step = a.column_step,
                         .b = first_b + k * b.row_step + column * b.column_step,
                         .b_row_step = b.row_step,
                         .c = result + rows.begin * all_columns + column,
                         .c_row_step = all_columns,
                         .adds = k > depth.begin};
        if (kept_panels_) {
          block.b_row_step = simd_.panel_columns;
          block.b_panel_step = all_depth * simd_.panel_columns;
          block.b = kept_panels_ + column * all_depth + k * simd_.panel_columns;
        }
        multiply_block(block, room);
      }
    }
  }

  void copy(const float* from, simd::Steps steps, float* to, int64_t row_step, int64_t rows, int64_t columns) const {
    copy_(reinterpret_cast<const uint32_t*>(from), steps, reinterpret_cast<uint32_t*>(to), {row_step, 1}, rows,
          columns);
  }

  void pack_b(simd::Gemm& block, float* panels) const {
    const simd::Steps steps{product_.b.row_step, product_.b.column_step};
    const int64_t width = simd_.panel_columns;
    // A few rows at a time, so that memory is read in long runs.
    const int64_t at_once = steps.column == 1 ? 8 : block.depth;
    for (int64_t k = 0; k < block.depth; k += at_once) {
      for (int64_t column = 0; column < block.columns; column += width) {
        copy(block.b + k * steps.row + column * steps.column, steps, panels + column * block.depth + k * width, width,
             std::min(at_once, block.depth - k), std::min(width, block.columns - column));
      }
    }
    block.b = panels;
    block.b_row_step = width;
    block.b_panel_step = width * block.depth;
  }

  void multiply_block(const simd::Gemm& block, float* room) const {
    simd::Gemm band = block;
    if (packs_b_ && !kept_panels_) pack_b(band, room);
    const int64_t band_rows = has_thin_bands_ ? kTileRows : kBandRows;
    for (int64_t row = 0; row < block.rows; row += band.rows) {
      // The last band takes what is left over, unless that is enough for a tile.
      const int64_t left = block.rows - row;
      band.rows = left < band_rows + kTileRows && !packs_a_ ? left : std::min(left, band_rows);
      band.a = block.a + row * block.a_row_step;
      band.c = block.c + row * block.c_row_step;
      if (packs_a_) {
        multiply_transposed(band, room + block_depth_ * block_columns_);
        continue;
      }
      if (has_thin_bands_) {
        band.upcoming_rows = {band.a + kTileRows * band.a_row_step, kTileRows, band.depth, band.a_row_step};
      } else {
        look_ahead(block, row, band);
      }
      simd_.multiply(band);
    }
  }

  int64_t strip_floats() const { return padded_row(block_depth_ * kTileRows); }

  /// Packs the band into strips as high as a tile, each of which then stays in the first-level cache.
  void multiply_transposed(const simd::Gemm& band, float* strips) const {
    const int64_t whole = band.rows / kTileRows;
    const int64_t strip_step = strip_floats();
    for (int64_t k = 0; k < band.depth; ++k) {
      const float* from = band.a + k * band.a_depth_step;
      float* to = strips + k * kTileRows;
      for (int64_t i = 0; i < whole; ++i) {
        std::memcpy(to + i * strip_step, from + i * kTileRows, kTileRows * sizeof(float));
      }
      std::copy(from + whole * kTileRows, from + band.rows, to + whole * strip_step);
    }
    const int64_t share = divide_up(band.depth, kBandRows / kTileRows);
    simd::Gemm strip = band;
    strip.a_depth_step = kTileRows;
    for (int64_t i = 0; i * kTileRows < band.rows; ++i) {
      strip.rows = std::min(kTileRows, band.rows - i * kTileRows);
      strip.a = strips + i * strip_step;
      strip.c = band.c + i * kTileRows * band.c_row_step;
      strip.upcoming_rows = {band.a + kBandRows + i * share * band.a_depth_step, share, kBandRows, band.a_depth_step};
      simd_.multiply(strip);
    }
  }

  /// Names what comes next: the next band, or a share of the next block of a long sum.
  void look_ahead(const simd::Gemm& block, int64_t row, simd::Gemm& band) const {
    const auto& [batch, rows, depth, columns, a, b, out] = product_;
    const auto next_band = [&](const float* data, int64_t step) {
      return simd::Upcoming{data + band.rows * step, band.rows * step};
    };
    const auto share_of_next = [&](const float* data, int64_t step) {
      const int64_t size = block.depth * step;
      return simd::Upcoming{data + size + size / block.rows * row, size / block.rows * band.rows};
    };
    if (a.column_step == 1 && a.row_step == block.depth) band.upcoming[0] = next_band(band.a, a.row_step);
    if (block.depth == depth && block.columns == columns) band.upcoming[1] = next_band(band.c, columns);
    if (block.depth == depth || block.depth * (rows + columns) > kBlockFloats) return;
    if (a.row_step == 1 && a.column_step == block.rows) band.upcoming[0] = share_of_next(block.a, a.column_step);
    if (b.row_step == block.columns && !kept_panels_) band.upcoming[1] = share_of_next(block.b, b.row_step);
  }

  const Product product_;
  const int threads_;
  const decltype(simd::BlockKernels::copy) copy_ = simd::block_kernels().copy;
  const simd::GemmKernels simd_ = simd::gemm_kernels();
  const PreparedWeights::Key panels_key_{
      static_cast<int64_t>(Op::Dot), product_.b.view.layout.offset, product_.depth, product_.columns,
      product_.b.row_step,           product_.b.column_step};
  /// For the present run.
  const float* kept_panels_ = nullptr;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  int64_t depth_parts_ = 1;
  int64_t block_depth_;
  int64_t block_columns_;
  bool packs_a_;
  bool packs_b_;
  bool has_thin_bands_;
  /// In the scratch memory: each thread's packed operands, and then its part of the sums.
  int64_t thread_floats_;
  size_t partials_ = 0;
};

}  // namespace

StepPtr make_tiled_product(const Product& product) { return std::make_unique<TiledProduct>(product); }

}  // namespace tahr::cpu

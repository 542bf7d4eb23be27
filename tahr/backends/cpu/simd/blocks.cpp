#include "tahr/backends/cpu/simd/blocks.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tahr/backends/cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tahr/backends/cpu/simd/blocks.cpp"
#include <hwy/foreach_target.h>

#include "tahr/backends/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tahr::cpu::simd::HWY_NAMESPACE {
namespace {

/// Long rows are halved, so that rounding errors grow with the logarithm of the length.
template <class T>
T sum(const T* row, int64_t count) {
  constexpr hn::ScalableTag<T> d;
  if (count > 64 * kLanes) {
    const int64_t half = count / (2 * kLanes) * kLanes;
    return sum(row, half) + sum(row + half, count - half);
  }
  auto total = hn::Zero(d);
  // Four at a time, so that the additions don't wait for each other.
  for (; count >= 4 * kLanes; count -= 4 * kLanes, row += 4 * kLanes) {
    const auto pair = [&](int first) TAHR_INLINE_LAMBDA {
      return hn::Add(hn::LoadU(d, row + first * kLanes), hn::LoadU(d, row + (first + 1) * kLanes));
    };
    total = hn::Add(total, hn::Add(pair(0), pair(2)));
  }
  for_each_vector(count,
                  [&](int64_t i, auto lanes) TAHR_INLINE_LAMBDA { total = hn::Add(total, lanes.load(row + i)); });
  return hn::ReduceSum(d, total);
}

template <class T>
T product(const T* row, int64_t count) {
  std::conditional_t<hwy::IsFloat<T>(), double, T> total = 1;
  for (int64_t i = 0; i < count; ++i) total *= row[i];
  return static_cast<T>(total);
}

template <class T, bool kLargest>
T extreme(const T* row, int64_t count) {
  constexpr hn::ScalableTag<T> d;
  const auto first = hn::Set(d, row[0]);
  auto best = first;
  auto nans = hn::MaskFalse(d);
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto x = i + kLanes <= count ? hn::LoadU(d, row + i) : hn::LoadNOr(first, d, row + i, count - i);
    best = kLargest ? hn::Max(best, x) : hn::Min(best, x);
    if constexpr (hwy::IsFloat<T>()) nans = hn::Or(nans, hn::IsNaN(x));
  }
  if constexpr (hwy::IsFloat<T>()) {
    if (!hn::AllFalse(d, nans)) return NAN;
  }
  return kLargest ? hn::ReduceMax(d, best) : hn::ReduceMin(d, best);
}

template <class T>
int32_t first_largest(const T* row, int64_t count) {
  constexpr hn::ScalableTag<T> d;
  const auto largest = hn::Set(d, extreme<T, true>(row, count));
  for (int64_t i = 0;; i += kLanes) {
    const auto x = hn::LoadN(d, row + i, count - i);
    auto found = hn::Eq(x, largest);
    if constexpr (hwy::IsFloat<T>()) found = hn::Or(found, hn::IsNaN(x));
    if (!hn::AllFalse(d, found)) return static_cast<int32_t>(i + hn::FindKnownFirstTrue(d, found));
  }
}

template <class T, auto kReduce>
void each_row(const void* in, void* out, int64_t rows, int64_t columns) {
  const auto* from = static_cast<const T*>(in);
  auto* to = static_cast<decltype(kReduce(from, columns))*>(out);
  for (int64_t row = 0; row < rows; ++row) to[row] = kReduce(from + row * columns, columns);
}

template <class T>
RowKernel typed_row_kernel(Op op) {
  // Unsigned sums and products wrap, and have the same bits as signed ones.
  using Wrapping = std::conditional_t<hwy::IsFloat<T>(), T, uint32_t>;
  switch (op) {
    case Op::ReduceSum: return each_row<Wrapping, sum<Wrapping>>;
    case Op::ReduceProd: return each_row<Wrapping, product<Wrapping>>;
    case Op::ReduceMax: return each_row<T, extreme<T, true>>;
    case Op::ReduceMin: return each_row<T, extreme<T, false>>;
    default: return each_row<T, first_largest<T>>;
  }
}

RowKernel find_row_kernel(Op op, DType dtype) {
  if (dtype == DType::Float32) return typed_row_kernel<float>(op);
  return dtype == DType::UInt32 ? typed_row_kernel<uint32_t>(op) : typed_row_kernel<int32_t>(op);
}

/// Four elements from each of as many lines as there are 128-bit blocks in a vector, four lines apart.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const uint32_t* from, int64_t step) {
  constexpr int64_t kCount = hn::MaxLanes(D());
  if constexpr (kCount == 4) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + kCount / 2 * step, step), load_blocks(half, from, step));
  }
}

/// Four elements of each of a vector's worth of lines become four vectors.
template <class D>
HWY_INLINE void transpose_four(D d, const uint32_t* from, int64_t from_step, uint32_t* to, int64_t to_step) {
  hn::Vec<D> lines[4];
  TAHR_UNROLLED for (int i = 0; i < 4; ++i) lines[i] = load_blocks(d, from + i * from_step, from_step);
  const auto even_low = hn::InterleaveLower(d, lines[0], lines[2]);
  const auto even_high = hn::InterleaveUpper(d, lines[0], lines[2]);
  const auto odd_low = hn::InterleaveLower(d, lines[1], lines[3]);
  const auto odd_high = hn::InterleaveUpper(d, lines[1], lines[3]);
  hn::StoreU(hn::InterleaveLower(d, even_low, odd_low), d, to);
  hn::StoreU(hn::InterleaveUpper(d, even_low, odd_low), d, to + to_step);
  hn::StoreU(hn::InterleaveLower(d, even_high, odd_high), d, to + 2 * to_step);
  hn::StoreU(hn::InterleaveUpper(d, even_high, odd_high), d, to + 3 * to_step);
}

void copy_singly(const uint32_t* from, Steps from_steps, uint32_t* to, Steps to_steps, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      to[row * to_steps.row + column * to_steps.column] = from[row * from_steps.row + column * from_steps.column];
    }
  }
}

/// Reads a few columns from end to end, and meanwhile fetches the next few.
void transpose(const uint32_t* from, Steps from_steps, uint32_t* to, Steps to_steps, int64_t rows, int64_t columns) {
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t step = from_steps.column;
  int64_t whole_columns = 0;
  const auto transpose_columns = [&]<class D>(D d) TAHR_INLINE_LAMBDA {
    constexpr int64_t kCount = hn::MaxLanes(D());
    for (; whole_columns + kCount <= columns; whole_columns += kCount) {
      for (int64_t row = 0; row < whole_rows; row += 4) {
        const uint32_t* source = from + whole_columns * step + row;
        const uint32_t* ahead = source + (kCount + row % 16 * kCount / 16) * step;
        TAHR_UNROLLED for (int i = 0; i < kCount / 4; ++i) __builtin_prefetch(ahead + i * step, 0, 2);
        transpose_four(d, source, step, to + row * to_steps.row + whole_columns, to_steps.row);
      }
    }
  };
  // Sixteen lines that are a multiple of 4 KiB apart would push each other out of the first-level cache.
  if (step % 1024 != 0) transpose_columns(hn::ScalableTag<uint32_t>());
  transpose_columns(hn::CappedTag<uint32_t, 8>());
  transpose_columns(hn::Full128<uint32_t>());
  copy_singly(from + whole_columns * from_steps.column, from_steps, to + whole_columns, to_steps, whole_rows,
              columns - whole_columns);
  copy_singly(from + whole_rows, from_steps, to + whole_rows * to_steps.row, to_steps, rows - whole_rows, columns);
}

void copy(const uint32_t* from, Steps from_steps, uint32_t* to, Steps to_steps, int64_t rows, int64_t columns) {
  if (to_steps.column != 1) return copy_singly(from, from_steps, to, to_steps, rows, columns);
  if (from_steps.column == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(columns, [&](int64_t i, auto lanes) TAHR_INLINE_LAMBDA {
        lanes.store(lanes.load(from + row * from_steps.row + i), to + row * to_steps.row + i);
      });
    }
  } else if (from_steps.column == 0) {
    for (int64_t row = 0; row < rows; ++row) {
      const auto value = hn::Set(hn::ScalableTag<uint32_t>(), from[row * from_steps.row]);
      for_each_vector(
          columns, [&](int64_t i, auto lanes) TAHR_INLINE_LAMBDA { lanes.store(value, to + row * to_steps.row + i); });
    }
  } else {
    (from_steps.row == 1 ? transpose : copy_singly)(from, from_steps, to, to_steps, rows, columns);
  }
}

/// The part of one pooling window that lies inside the image.
struct Footprint {
  int64_t offset;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;

  HWY_INLINE Footprint(const Pooling& pooling, int64_t row, int64_t column) {
    const Window& window = pooling.window;
    const int64_t top = row * window.strides[0] - window.pad_low[0];
    const int64_t left = column * window.strides[1] - window.pad_low[1];
    rows = std::min(top + window.size[0], pooling.height) - std::max<int64_t>(top, 0);
    columns = std::min(left + window.size[1], pooling.width) - std::max<int64_t>(left, 0);
    column_step = pooling.channels;
    row_step = pooling.width * column_step;
    offset = std::max<int64_t>(top, 0) * row_step + std::max<int64_t>(left, 0) * column_step;
  }

  /// Calls `visit(offset in the image, place in the footprint)`.
  template <class Visit>
  HWY_INLINE void for_each_pixel(const Visit& visit) const {
    int32_t place = 0;
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) visit(offset + i * row_step + j * column_step, place++);
    }
  }
};

constexpr hn::ScalableTag<int32_t> kInts;

void max_pool(const Pooling& pooling, const float* image, int64_t row, float* out, int32_t* winners) {
  const int64_t next_row = pooling.window.strides[0] * pooling.width * pooling.channels;
  for (int64_t column = 0; column < pooling.pooled_width; ++column) {
    const Footprint footprint(pooling, row, column);
    const int64_t pixel = column * pooling.channels;
    for_each_vector(pooling.channels, [&](int64_t channel, auto lanes) TAHR_INLINE_LAMBDA {
      FloatVector best = hn::Set(Floats(), -INFINITY);
      auto winner = hn::Zero(kInts);
      footprint.for_each_pixel([&](int64_t offset, int32_t place) TAHR_INLINE_LAMBDA {
        const FloatVector x = lanes.load(image + offset + channel);
        __builtin_prefetch(image + offset + channel + next_row, 0, 2);
        const auto wins = hn::Or(hn::Gt(x, best), hn::IsNaN(x));
        best = hn::IfThenElse(wins, x, best);
        winner = hn::IfThenElse(hn::RebindMask(kInts, wins), hn::Set(kInts, place), winner);
      });
      lanes.store(best, out + pixel + channel);
      if (winners) lanes.store(winner, winners + pixel + channel);
    });
  }
}

void sum_pool(const Pooling& pooling, const float* image, int64_t row, float* out) {
  for (int64_t column = 0; column < pooling.pooled_width; ++column) {
    const Footprint footprint(pooling, row, column);
    for_each_vector(pooling.channels, [&](int64_t channel, auto lanes) TAHR_INLINE_LAMBDA {
      FloatVector total = hn::Zero(Floats());
      footprint.for_each_pixel([&](int64_t offset, int32_t) TAHR_INLINE_LAMBDA {
        total = hn::Add(total, lanes.load(image + offset + channel));
      });
      lanes.store(total, out + column * pooling.channels + channel);
    });
  }
}

void unpool(const Pooling& pooling, const float* gradients, const int32_t* winners, float* image, int64_t top,
            int64_t bottom) {
  // Rows are cleared just before their first window, so that they are still in the cache. Windows that tile the image
  // need no clearing.
  const int64_t row_size = pooling.width * pooling.channels;
  const int64_t first = top * row_size;
  const int64_t last = bottom * row_size;
  int64_t cleared = first;
  const Window& window = pooling.window;
  const bool is_tiled = window.size == window.strides && window.pad_low == Window::Pair{} &&
                        pooling.pooled_height * window.size[0] >= pooling.height &&
                        pooling.pooled_width * window.size[1] >= pooling.width;
  const int64_t next_row = window.strides[0] * row_size;
  const auto clear_until = [&](int64_t end) {
    end = std::clamp(end, cleared, last);
    if (!is_tiled) std::fill(image + cleared, image + end, 0.0F);
    cleared = end;
  };
  const auto [first_row, end_row] = rows_meeting(window, pooling.pooled_height, top, bottom);
  int64_t pixel = first_row * pooling.pooled_width * pooling.channels;
  for (int64_t row = first_row; row < end_row; ++row) {
    const Footprint leftmost(pooling, row, 0);
    clear_until(leftmost.offset + leftmost.rows * row_size);
    for (int64_t column = 0; column < pooling.pooled_width; ++column, pixel += pooling.channels) {
      const Footprint footprint(pooling, row, column);
      for_each_vector(pooling.channels, [&](int64_t channel, auto lanes) TAHR_INLINE_LAMBDA {
        const FloatVector gradient = lanes.load(gradients + pixel + channel);
        const auto winner = winners ? lanes.load(winners + pixel + channel) : hn::Zero(kInts);
        footprint.for_each_pixel([&](int64_t offset, int32_t place) TAHR_INLINE_LAMBDA {
          if (offset < first || offset >= last) return;
          const auto wins = hn::RebindMask(Floats(), hn::Eq(winner, hn::Set(kInts, winners ? place : 0)));
          float* at = image + offset + channel;
          const FloatVector share = hn::IfThenElseZero(wins, gradient);
          lanes.store(is_tiled ? share : hn::Add(lanes.load(at), share), at);
          __builtin_prefetch(at + next_row, 0, 2);
        });
      });
    }
  }
  clear_until(last);
}

BlockKernels all_block_kernels() { return {copy, max_pool, sum_pool, unpool}; }

}  // namespace
}  // namespace tahr::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tahr::cpu::simd {

RowKernel row_kernel(Op reduction, DType dtype) { return TAHR_FOR_THIS_CPU(find_row_kernel)(reduction, dtype); }

const BlockKernels& block_kernels() {
  static const BlockKernels kernels = TAHR_FOR_THIS_CPU(all_block_kernels)();
  return kernels;
}

}  // namespace tahr::cpu::simd
#endif

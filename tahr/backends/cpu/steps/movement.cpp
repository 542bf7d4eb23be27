// The steps that move whole tensors or rows: copies, gathers, scatters, running totals and poolings.

#include <algorithm>
#include <cstring>

#include "tahr/backends/cpu/simd/blocks.h"
#include "tahr/backends/cpu/simd/elementwise.h"
#include "tahr/backends/cpu/steps/step.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

/// Moving an element through memory costs as much as a few operations on it.
int threads_to_move(int64_t elements) { return Team::threads_for(4 * static_cast<double>(elements)); }

template <class T, class Total>
void running_sum(const std::byte* from, std::byte* to, int64_t count) {
  Total total = 0;
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<T*>(to)[i] = static_cast<T>(total += reinterpret_cast<const T*>(from)[i]);
  }
}

}  // namespace

StepPtr make_copy(const Operation& operation) {
  const View& from = operation.inputs[0];
  StridedCopy copy = StridedCopy::gathering(from.layout, from.width);
  copy.reorder_for_speed();
  return step_of(
      [from, copy, to = operation.outputs[0], threads = threads_to_move(copy.size())](const Addresses& frame) {
        share_evenly(copy.size(), threads,
                     [&](int64_t begin, int64_t end, int) { copy.run(frame.at(from), frame.at(to), begin, end); });
      });
}

StepPtr make_gather(const Operation& operation) {
  const Shape& table = operation.node->inputs[0].shape();
  const View& out = operation.outputs[0];
  const int64_t row_bytes = table.from(1).elements() * out.width;
  const int threads = threads_to_move(out.layout.size());
  return step_of([=, in = operation.inputs, last = table[0] - 1](const Addresses& frame) {
    share_evenly(in[1].layout.size(), threads, [&](int64_t begin, int64_t end, int) {
      const int32_t* ids = frame.at<int32_t>(in[1]);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = std::clamp<int64_t>(ids[i], 0, last);
        std::memcpy(frame.at(out) + i * row_bytes, frame.at(in[0]) + row * row_bytes, row_bytes);
      }
    });
  });
}

StepPtr make_scatter_add(const Operation& operation) {
  const auto& [dtype, shape] = operation.node->type();
  const View& out = operation.outputs[0];
  const int64_t row_size = shape.from(1).elements();
  const int64_t row_bytes = row_size * out.width;
  const int threads = threads_to_move(operation.loop_size() + shape.elements());
  const simd::MapKernel add = simd::map_kernel(Op::Add, dtype, dtype);
  return step_of([=, in = operation.inputs, rows = shape[0]](const Addresses& frame) {
    // Each thread owns some rows of the result, so the sums have the same order on any number of threads.
    share_evenly(rows, threads, [&](int64_t begin, int64_t end, int) {
      std::memset(frame.at(out) + begin * row_bytes, 0, (end - begin) * row_bytes);
      const int32_t* ids = frame.at<int32_t>(in[1]);
      for (int64_t i = 0, count = in[1].layout.size(); i < count; ++i) {
        if (ids[i] < begin || ids[i] >= end) continue;
        std::byte* row = frame.at(out) + ids[i] * row_bytes;
        add({{{row}, {frame.at(in[0]) + i * row_bytes}}, row, row_size});
      }
    });
  });
}

StepPtr make_running_total(const Operation& operation) {
  const DType dtype = operation.node->type().dtype;
  const Op op = operation.op == Op::CumSum ? Op::Add : operation.op == Op::CumProd ? Op::Mul : Op::Max;
  const simd::MapKernel combine = simd::map_kernel(op, dtype, dtype);
  const auto along_row = is_float(dtype) ? running_sum<float, double> : running_sum<uint32_t, uint32_t>;
  const int threads = threads_to_move(operation.loop_size());
  return step_of(
      [=, in = operation.inputs[0], out = operation.outputs[0], extent = operation.extent](const Addresses& frame) {
        const int64_t row_bytes = extent.inner * out.width;
        share_evenly(extent.outer, threads, [&](int64_t begin, int64_t end, int) {
          for (int64_t i = begin; i < end; ++i) {
            const std::byte* from = frame.at(in) + i * extent.length * row_bytes;
            std::byte* to = frame.at(out) + i * extent.length * row_bytes;
            if (extent.inner == 1 && op == Op::Add) {
              along_row(from, to, extent.length);
              continue;
            }
            std::memcpy(to, from, row_bytes);
            for (int64_t at = row_bytes; at < extent.length * row_bytes; at += row_bytes) {
              combine({{{to + at - row_bytes}, {from + at}}, to + at, extent.inner});
            }
          }
        });
      });
}

StepPtr make_pooling(const Operation& operation) {
  const Op op = operation.op;
  const Node& node = *operation.node;
  const Window& window = node.as<Window>();
  const Shape& shape = op == Op::SumPoolGrad ? node.type().shape : node.inputs[0].shape();
  const simd::Pooling pooling{
      window, shape[1], shape[2], shape[3], window.positions(0, shape[1]), window.positions(1, shape[2])};
  const int64_t images = shape[0];
  const int64_t image_size = shape.from(1).elements();
  const int64_t rows = pooling.pooled_height;
  const int64_t row_size = pooling.pooled_width * pooling.channels;
  const int threads = threads_to_move(shape.elements());
  const simd::BlockKernels kernels = simd::block_kernels();
  if (op == Op::MaxPoolGrad || op == Op::SumPoolGrad) {
    return step_of([=, in = operation.inputs, out = operation.outputs[0]](const Addresses& frame) {
      share_parts(images, pooling.height, threads, [&](int64_t i, int64_t top, int64_t bottom, int) {
        const int32_t* winners = in.size() > 1 ? frame.at<int32_t>(in[0]) + i * rows * row_size : nullptr;
        kernels.unpool(pooling, frame.at<float>(in.back()) + i * rows * row_size, winners,
                       frame.at<float>(out) + i * image_size, top, bottom);
      });
    });
  }
  return step_of([=, in = operation.inputs[0], out = operation.outputs](const Addresses& frame) {
    share_evenly(images * rows, threads, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const float* image = frame.at<float>(in) + i / rows * image_size;
        float* row = frame.at<float>(out[0]) + i * row_size;
        if (op == Op::SumPool) {
          kernels.sum_pool(pooling, image, i % rows, row);
        } else {
          int32_t* winners = out.size() > 1 ? frame.at<int32_t>(out[1]) + i * row_size : nullptr;
          kernels.max_pool(pooling, image, i % rows, row, winners);
        }
      }
    });
  });
}

}  // namespace tahr::cpu

// The steps that read or write at computed positions. They write in place where the old value is dead.

#include "tahr/backends/cpu/simd/elementwise.h"
#include "tahr/backends/cpu/steps/step.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

/// A box inside a larger tensor, whose starts come at run time.
struct Box {
  Shape small;
  Shape large;
  Strides strides;

  /// In elements.
  int64_t offset(const int32_t* starts) const {
    int64_t total = 0;
    for (int axis = 0; axis < small.rank(); ++axis)
      total += std::clamp<int64_t>(starts[axis], 0, large[axis] - small[axis]) * strides[axis];
    return total;
  }
};

}  // namespace

StepPtr make_dynamic_slice(const Operation& operation) {
  const Shape& large = operation.node->inputs[0].shape();
  const Box box{operation.node->type().shape, large, *operation.inputs[0].layout.strides_for(large)};
  const StridedCopy copy(box.small, box.strides, box.small.strides(), operation.outputs[0].width);
  return step_of([=, in = operation.inputs, out = operation.outputs[0]](const Addresses& frame) {
    copy.run(frame.at(in[0]) + box.offset(frame.at<int32_t>(in[1])) * out.width, frame.at(out), 0, copy.size());
  });
}

StepPtr make_dynamic_update(const Operation& operation) {
  const TensorType& type = operation.node->type();
  const Box box{operation.node->inputs[2].shape(), type.shape, type.shape.strides()};
  const StridedCopy copy(box.small, box.small.strides(), box.strides, operation.outputs[0].width);
  StepPtr step = step_of(
      [=, in = operation.inputs, out = operation.outputs[0], bytes = type.byte_count()](const Addresses& frame) {
        move_bytes(frame.at(out), frame.at(in[0]), bytes);
        copy.run(frame.at(in[2]), frame.at(out) + box.offset(frame.at<int32_t>(in[1])) * out.width, 0, copy.size());
      });
  step->may_continue(operation, 0);
  return step;
}

StepPtr make_scatter(const Operation& operation) {
  const auto& [dtype, shape] = operation.node->type();
  const Combine how = operation.node->as<Combine>();
  const Op op = how == Combine::Set   ? Op::Identity
                : how == Combine::Mul ? Op::Mul
                : how == Combine::Max ? Op::Max
                                      : Op::Min;
  const simd::MapKernel combine = simd::map_kernel(op, dtype, dtype);
  const int64_t row_size = shape.from(1).elements();
  const int64_t row_bytes = row_size * operation.outputs[0].width;
  const int threads = Team::threads_for(4 * static_cast<double>(operation.inputs[2].layout.size()));
  StepPtr step =
      step_of([=, in = operation.inputs, out = operation.outputs[0], rows = shape[0]](const Addresses& frame) {
        move_bytes(frame.at(out), frame.at(in[0]), rows * row_bytes);
        const int32_t* ids = frame.at<int32_t>(in[1]);
        // Each thread owns some rows of the result, so the last of a repeated id still wins.
        share_evenly(rows, threads, [&](int64_t begin, int64_t end, int) {
          for (int64_t i = 0, count = in[1].layout.size(); i < count; ++i) {
            if (ids[i] < begin || ids[i] >= end) continue;
            std::byte* row = frame.at(out) + ids[i] * row_bytes;
            combine({{{frame.at(in[2]) + i * row_bytes}, {row}}, row, row_size});
          }
        });
      });
  step->may_continue(operation, 0);
  return step;
}

}  // namespace tahr::cpu

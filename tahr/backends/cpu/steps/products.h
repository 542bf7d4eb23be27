#pragma once

#include "tahr/backends/cpu/steps/step.h"

namespace tahr::cpu {

/// A convolution or one of its two gradients, in the terms of the convolution. One of the three tensors is the output.
struct Convolution {
  Op op;
  Window window;
  /// (batch, height, width, channels), (height, width, channels / groups, filters) and (batch, height, width, filters).
  Shape x_shape, kernel_shape, y_shape;
  View x, kernel, y;

  explicit Convolution(const Operation& operation) : op(operation.op), window(operation.node->as<Window>()) {
    const auto take = [&](int input, Shape& shape, View& view) {
      shape = input < 0 ? operation.node->type().shape : operation.node->inputs[input].shape();
      view = input < 0 ? operation.outputs[0] : operation.inputs[input];
    };
    take(op == Op::ConvInputGrad ? -1 : 0, x_shape, x);
    take(op == Op::ConvKernelGrad ? -1 : 1, kernel_shape, kernel);
    take(op == Op::Conv ? -1 : op == Op::ConvInputGrad ? 0 : 1, y_shape, y);
  }

  /// Of the direct method, padding included.
  double multiplications() const {
    return static_cast<double>(y_shape.sub(0, 3).elements()) * static_cast<double>(kernel_shape.elements());
  }
};

/// A matrix product's sizes, and the distances between its operands' rows and columns, after any transposition.
struct Product {
  struct Operand {
    View view;
    int64_t row_step;
    int64_t column_step;
  };

  int64_t batch, rows, depth, columns;
  Operand a, b;
  View out;

  explicit Product(const Operation& operation) : out(operation.outputs[0]) {
    const Node& node = *operation.node;
    const auto [transpose_a, transpose_b] = node.as<DotSpec>();
    batch = node.type().shape.sub(0, -2).elements();
    rows = node.output().size(-2);
    columns = node.output().size(-1);
    depth = node.inputs[0].size(transpose_a ? -2 : -1);
    const auto operand = [&](int index, bool transposed) {
      const View& view = operation.inputs[index];
      const Shape matrix = node.inputs[index].shape().from(-2);
      const Strides steps = view.layout.is_dense() ? matrix.strides() : *view.layout.strides_for(matrix);
      return Operand{view, steps[transposed ? 1 : 0], steps[transposed ? 0 : 1]};
    };
    a = operand(0, transpose_a);
    b = operand(1, transpose_b);
  }

  double multiplications() const { return static_cast<double>(out.layout.size()) * static_cast<double>(depth); }
};

/// The threads that so many multiplications are worth.
int threads_to_multiply(double multiplications);

/// Adds up `parts` adjacent arrays of `size` floats into `sum`, on all threads, and spoils them.
void add_up_parts(float* first, int64_t parts, int64_t size, float* sum);

/// A distance between rows that keeps them aligned, and spreads them over the sets of the cache.
constexpr int64_t padded_row(int64_t floats) { return (divide_up(floats, 16) | (floats > 64 ? 1 : 0)) * 16; }

bool has_bfloat16_instructions();

/// Whether the product or the convolution is left to oneDNN and the CPU's bfloat16 instructions.
bool runs_in_bfloat16(const Settings& settings, const Operation& operation, double multiplications);

/// Whether those are AMX's, which are many times as fast as float32. AVX-512's are at most twice as fast.
bool has_matrix_instructions();

StepPtr make_onednn_product(const Operation& operation, const Settings& settings);
StepPtr make_onednn_convolution(const Operation& operation, const Settings& settings);
StepPtr make_tiled_product(const Product& product);

/// Null where it wouldn't be quick.
StepPtr make_kernel_gradient(const Convolution& conv);

/// These two take no groups and no dilation. The second gives nothing unless it expects to take less time than
/// `budget` multiplications.
StepPtr make_patch_convolution(const Convolution& convolution);
StepPtr make_winograd_convolution(const Convolution& convolution, double budget);

}  // namespace tahr::cpu

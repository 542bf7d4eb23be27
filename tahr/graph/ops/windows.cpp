#include "tahr/graph/ops/windows.h"

#include <cmath>

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

void require_image(const Shape& shape, std::string_view what) {
  if (shape.rank() != 4) fail("Expected {} of rank 4, but got the shape {}.", what, shape);
}

Shape windowed_shape(const Shape& image, const Window& window, int64_t channels) {
  for (int axis = 0; axis < 2; ++axis) {
    const auto [least, most] = std::minmax({window.size[axis], window.strides[axis], window.dilation[axis],
                                            window.pad_low[axis] + 1, window.pad_high[axis] + 1, window.groups});
    if (least < 1 || most > INT32_MAX) {
      fail("A window needs a positive size, stride, dilation and group count, and padding of zero or more.");
    }
    if (window.positions(axis, image[axis + 1]) == 0) {
      fail(
          "A window of {} x {} doesn't fit in an input of {} x {}. Use a larger input, a smaller window or padding "
          "\"same\".",
          window.extent(0), window.extent(1), image[1], image[2]);
    }
  }
  return {image[0], window.positions(0, image[1]), window.positions(1, image[2]), channels};
}

/// The result's shape for a convolution of `image`. It also sets the window's size from the kernel.
Shape conv_shape(const Shape& image, const Shape& kernel, Window& window) {
  window.size = {kernel[0], kernel[1]};
  const Shape shape = windowed_shape(image, window, kernel[3]);
  if (image[3] != kernel[2] * window.groups || kernel[3] % window.groups != 0) {
    fail("A kernel of shape {} in {} doesn't fit an input of {} channels.", kernel,
         count_of(static_cast<size_t>(window.groups), "group"), image[3]);
  }
  return shape;
}

Tensor window_op(Op op, const Tensors& inputs, const Shape& shape, const Window& window) {
  return make_op(op, inputs, {inputs.front().dtype(), shape}, window);
}

Tensor pool(Op op, const Tensor& x, const Window& window) {
  require_image(x.shape(), "an input");
  for (int axis = 0; axis < 2; ++axis) {
    if (window.dilation[axis] != 1 || std::max(window.pad_low[axis], window.pad_high[axis]) >= window.size[axis]) {
      fail("A pooling takes no dilation, and its padding must be smaller than its window.");
    }
  }
  return window_op(op, {as_float(x)}, windowed_shape(x.shape(), window, x.size(3)), window);
}

/// For each window, the element of `values` that lies where `x` has its first maximum.
Tensor at_maxima(const Tensor& x, const Tensor& values, const Window& window) {
  const Shape shape = ops::max_pool(x, window).shape();
  const Widths padding{
      {0, 0}, {window.pad_low[0], window.pad_high[0]}, {window.pad_low[1], window.pad_high[1]}, {0, 0}};
  const Tensor padded_x = ops::pad(x, padding, -INFINITY);
  const Tensor padded_values = ops::pad(values, padding);
  Tensor result = ops::zeros(shape, values.dtype());
  Tensor highest = ops::full(shape, -INFINITY, x.dtype());
  for (int64_t offset = window.size[0] * window.size[1] - 1; offset >= 0; --offset) {
    const Region region{{0, offset / window.size[1], offset % window.size[1], 0},
                        {1, window.strides[0], window.strides[1], 1}};
    const Tensor candidate = slice_region(padded_x, region, shape);
    result = ops::where(candidate >= highest, slice_region(padded_values, region, shape), result);
    highest = ops::maximum(candidate, highest);
  }
  return result;
}

/// The gradient of operand `index`, as one op.
Tensor window_gradient(const Backprop& step, size_t index, Op op, const Tensors& inputs) {
  return window_op(op, inputs, step.x(index).shape(), step.node.as<Window>());
}

AxisRules by_image(const Node& node) {
  if (node.op == Op::ConvKernelGrad) return {{{0, 0}, {kSummed}}};
  if (family_of(node.op) == Family::Product) return {{{0, kWhole}, {0}}};
  return shared_axes(node, 1);
}

}  // namespace

namespace ops {

Tensor conv(const Tensor& x, const Tensor& kernel, Window window) {
  require_image(x.shape(), "an input");
  require_image(kernel.shape(), "a kernel");
  const Shape shape = conv_shape(x.shape(), kernel.shape(), window);
  return window_op(Op::Conv, promote_to_floats({x, kernel}), shape, window);
}

Tensor conv_transpose(const Tensor& x, const Tensor& kernel, Window window, Window::Pair size) {
  require_image(x.shape(), "an input");
  require_image(kernel.shape(), "a kernel");
  const Shape shape{x.size(0), size[0], size[1], kernel.size(2) * window.groups};
  const Shape expected = conv_shape(shape, kernel.shape(), window);
  if (expected != x.shape()) {
    fail("A transposed convolution to {} needs an input of shape {}, and got {}.", shape, expected, x.shape());
  }
  return window_op(Op::ConvInputGrad, promote_to_floats({x, kernel}), shape, window);
}

Tensor max_pool(const Tensor& x, const Window& window) { return pool(Op::MaxPool, x, window); }

Tensor sum_pool(const Tensor& x, const Window& window) { return pool(Op::SumPool, x, window); }

Tensor average_pool(const Tensor& x, const Window& window) {
  const Tensor sums = sum_pool(x, window);
  constexpr Window::Pair kNoPadding{0, 0};
  if (window.pad_low == kNoPadding && window.pad_high == kNoPadding) return sums / (window.size[0] * window.size[1]);
  return sums / sum_pool(ones({1, x.size(1), x.size(2), 1}, sums.dtype()), window);
}

}  // namespace ops

/// [Window] (x, kernel), with a kernel of (height, width, channels / groups, filters). Images are (batch, height,
/// width, channels).
TAHR_PRIMITIVE(Conv){
    Family::Product,
    [](const Backprop& step) -> Tensors {
      // The kernel's first, so that the layer's input can be freed before the input's gradient is
      // made.
      const Tensor kernel_gradient = window_gradient(step, 1, Op::ConvKernelGrad, {step.x(0), step.dy()});
      return {window_gradient(step, 0, Op::ConvInputGrad, {step.dy(), step.x(1)}), kernel_gradient};
    },
    by_image,
};

/// [Window] (dy, kernel): the adjoint of Conv in x. It is also the transposed convolution.
TAHR_PRIMITIVE(ConvInputGrad){
    Family::Product,
    [](const Backprop& step) -> Tensors {
      return {window_gradient(step, 0, Op::Conv, {step.dy(), step.x(1)}),
              window_gradient(step, 1, Op::ConvKernelGrad, {step.dy(), step.x(0)})};
    },
    by_image,
};

/// [Window] (x, dy): the adjoint of Conv in the kernel.
TAHR_PRIMITIVE(ConvKernelGrad){
    Family::Product,
    [](const Backprop& step) -> Tensors {
      return {window_gradient(step, 0, Op::ConvInputGrad, {step.x(1), step.dy()}),
              window_gradient(step, 1, Op::Conv, {step.x(0), step.dy()})};
    },
    by_image,
};

/// [Window] Padding never wins. NaN if any is.
TAHR_PRIMITIVE(MaxPool){
    Family::Pooling,
    [](const Backprop& step) -> Tensors { return {window_gradient(step, 0, Op::MaxPoolGrad, {step.x(), step.dy()})}; },
    by_image,
};

/// [Window] (x, dy): dy added at the first maximum, in row-major order, of each window.
TAHR_PRIMITIVE(MaxPoolGrad){
    Family::Pooling,
    [](const Backprop& step) -> Tensors { return {Tensor(), at_maxima(step.x(), step.dy(), step.node.as<Window>())}; },
    by_image,
};

/// [Window]
TAHR_PRIMITIVE(SumPool){
    Family::Pooling,
    [](const Backprop& step) -> Tensors { return {window_gradient(step, 0, Op::SumPoolGrad, {step.dy()})}; },
    by_image,
};

/// [Window] (dy): the adjoint of SumPool.
TAHR_PRIMITIVE(SumPoolGrad){
    Family::Pooling,
    [](const Backprop& step) -> Tensors { return {window_gradient(step, 0, Op::SumPool, {step.dy()})}; },
    by_image,
};

}  // namespace tahr

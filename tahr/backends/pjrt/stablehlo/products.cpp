// Matrix products, and convolutions with their two gradients.

#include "tahr/backends/pjrt/stablehlo/lowerings.h"
#include "tahr/core/text.h"

namespace tahr::stablehlo {
namespace {

/// Left to their default, TPUs round float32 operands to bfloat16, and recent GPUs to TensorFloat-32.
std::string precision_config(const Value& operand) {
  return sprint("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
                is_narrow(operand.type.dtype) ? "DEFAULT" : "HIGHEST");
}

Value dot(Writer& out, const Value& a, const Value& b, DotSpec spec, const TensorType& type) {
  const int rows = type.shape.rank() - 2;
  return out.op("dot_general", {a, b}, type,
                sprint("dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{0}], "
                       "rhs_batching_dimensions = [{0}], lhs_contracting_dimensions = [{1}], "
                       "rhs_contracting_dimensions = [{2}]>, {3}",
                       numbers(axis_range(0, rows)), spec.transpose_a ? rows : rows + 1,
                       spec.transpose_b ? rows + 1 : rows, precision_config(a)));
}

struct Convolution {
  /// What each axis of the two operands and of the result stands for.
  std::string_view axes;
  Window::Pair strides{1, 1};
  Window::Pair image_dilation{1, 1};
  Window::Pair kernel_dilation{1, 1};
  Window::Pair pad_low{0, 0};
  Window::Pair pad_high{0, 0};
  int64_t feature_groups = 1;
  int64_t batch_groups = 1;

  Value write(Writer& out, const Value& image, const Value& kernel, const TensorType& type) const {
    const auto sizes = [](Window::Pair pair) { return Sizes{pair[0], pair[1]}; };
    return out.op(
        "convolution", {image, kernel}, type,
        sprint("dimension_numbers = #stablehlo.conv<{}>, window_strides = {}, lhs_dilation = {}, "
               "rhs_dilation = {}, {}, feature_group_count = {} : i64, batch_group_count = {} : i64, {}",
               axes, array(sizes(strides)), array(sizes(image_dilation)), array(sizes(kernel_dilation)),
               padding(sizes(pad_low), sizes(pad_high)), feature_groups, batch_groups, precision_config(image)));
  }
};

/// How far the window's positions reach along an axis, given the convolution's result.
int64_t reach(const Window& window, const Value& dy, int axis) {
  return (dy.type.shape[axis + 1] - 1) * window.strides[axis] + 1;
}

Value forward(Writer& out, const Value& x, const Value& kernel, const Window& window, const TensorType& type) {
  const Convolution convolution{.axes = "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]",
                                .strides = window.strides,
                                .kernel_dilation = window.dilation,
                                .pad_low = window.pad_low,
                                .pad_high = window.pad_high,
                                .feature_groups = window.groups};
  return convolution.write(out, x, kernel, type);
}

/// `dy`, spread out by the strides, under the mirrored kernel with its channels and filters swapped.
Value input_gradient(Writer& out, const Value& dy, Value kernel, const Window& window, const TensorType& type) {
  if (window.groups > 1) {
    // The factor of the groups moves from the filters to the channels.
    const Shape shape = kernel.type.shape;
    const int64_t filters = shape[3] / window.groups;
    const Value grouped = out.reshape(kernel, {shape[0], shape[1], shape[2], window.groups, filters});
    kernel = out.reshape(out.transpose(grouped, {0, 1, 3, 2, 4}), {shape[0], shape[1], type.shape[3], filters});
  }
  Convolution convolution{.axes = "[b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]",
                          .image_dilation = window.strides,
                          .kernel_dilation = window.dilation,
                          .feature_groups = window.groups};
  for (int axis = 0; axis < 2; ++axis) {
    convolution.pad_low[axis] = window.extent(axis) - 1 - window.pad_low[axis];
    convolution.pad_high[axis] = type.shape[axis + 1] - reach(window, dy, axis) + window.pad_low[axis];
  }
  return convolution.write(out, dy, out.reverse(kernel, {0, 1}), type);
}

/// `x` under `dy` as a kernel, with the batch as the axis that is summed over.
Value kernel_gradient(Writer& out, const Value& x, const Value& dy, const Window& window, const TensorType& type) {
  Convolution convolution{.axes = "[f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f]",
                          .strides = window.dilation,
                          .kernel_dilation = window.strides,
                          .pad_low = window.pad_low,
                          .batch_groups = window.groups};
  for (int axis = 0; axis < 2; ++axis) {
    convolution.pad_high[axis] =
        reach(window, dy, axis) - x.type.shape[axis + 1] + window.extent(axis) - 1 - window.pad_low[axis];
  }
  return convolution.write(out, x, dy, type);
}

}  // namespace

Value product(Writer& out, const Node& node, Values in, Precision precision, Platform platform) {
  for (Value& operand : in) {
    if (operand.type.shape.elements() == 0) return out.full(node.type(), 0);
    if (precision == Precision::MixedBFloat16 && operand.type.dtype == DType::Float32)
      operand = out.convert(operand, DType::BFloat16);
  }
  if (node.op == Op::Dot) return dot(out, in[0], in[1], node.as<DotSpec>(), node.type());
  // cuDNN's result has its operands' type, and XLA would widen them to match. It adds up in float32 all the same.
  const TensorType type{platform == Platform::Gpu ? in[0].type.dtype : node.type().dtype, node.type().shape};
  const Value result = node.op == Op::Conv            ? forward(out, in[0], in[1], node.as<Window>(), type)
                       : node.op == Op::ConvInputGrad ? input_gradient(out, in[0], in[1], node.as<Window>(), type)
                                                      : kernel_gradient(out, in[0], in[1], node.as<Window>(), type);
  return out.convert(result, node.type().dtype);
}

}  // namespace tahr::stablehlo

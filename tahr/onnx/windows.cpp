// Convolutions and poolings, for which ONNX has the channels before the height and the width.

#include <algorithm>
#include <cmath>

#include "tahr/graph/ops.h"
#include "tahr/onnx/lowering.h"
#include "tahr/portable/attribute_numbers.h"

namespace tahr::onnx {
namespace {

using enum portable::WindowNumber;

std::string padded(const Lowering& step, const std::string& x, const SizeList& widths, double fill) {
  Builder& out = step.out;
  if (widths == SizeList(4)) return x;
  return out.op("Pad", {x, out.sizes(widths), out.number(fill, step.type().dtype), out.ints({2, 3})});
}

/// The operator gives all that the kernel reaches, and padding that is negative cuts it.
SizeList widths_after_transposed(const Lowering& step) {
  Builder& out = step.out;
  const std::vector<int64_t> window = step.numbers(0, kPadLow);
  SizeList widths(4);
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t extent = (window[kWindowSize + axis] - 1) * window[kDilation + axis] + 1;
    const int64_t stride = window[kStrides + axis];
    const Size reached =
        out.derived(Term::Add, out.derived(Term::Mul, step.sizes()[axis + 1], {stride}), {extent - stride});
    widths[axis] = out.derived(Term::Sub, {0}, step.node.numbers[kPadLow + axis]);
    widths[axis + 2] =
        out.derived(Term::Sub, out.derived(Term::Sub, step.type().sizes[axis + 1], reached), widths[axis]);
  }
  return widths;
}

}  // namespace

std::string window(const Lowering& step) {
  Builder& out = step.out;
  const Op op = step.node.op;
  if (op != Op::Conv && op != Op::ConvInputGrad && op != Op::MaxPool && op != Op::SumPool) step.refuse();
  const std::vector<int64_t> size = step.numbers(kWindowSize, kStrides);
  Attributes attributes{Attribute::of("kernel_shape", size),
                        Attribute::of("strides", step.numbers(kStrides, kDilation))};
  Names operands{out.transpose(step.x(), {0, 3, 1, 2})};
  if (family_of(op) == Family::Product) {
    operands.push_back(step.arranged(1, [](const Tensor& kernel) { return ops::transpose(kernel, {3, 2, 0, 1}); }));
    attributes.push_back(Attribute::of("dilations", step.numbers(kDilation, kPadLow)));
    attributes.push_back(Attribute::of("group", step.numbers(kGroups)[0]));
  }
  const auto channels_last = [&](const std::string& x) { return out.transpose(x, {0, 2, 3, 1}); };
  if (op == Op::ConvInputGrad)
    return channels_last(padded(step, out.op("ConvTranspose", operands, attributes), widths_after_transposed(step), 0));

  const SizeList widths(step.node.numbers.begin() + kPadLow, step.node.numbers.begin() + kGroups);
  if (std::ranges::any_of(widths, &Size::is_term)) {
    operands[0] = padded(step, operands[0], widths, op == Op::MaxPool ? -INFINITY : 0);
  } else {
    attributes.push_back(Attribute::of("pads", step.numbers(kPadLow, kGroups)));
  }
  if (op != Op::SumPool) return channels_last(out.op(op == Op::Conv ? "Conv" : "MaxPool", operands, attributes));
  attributes.push_back(Attribute::of("count_include_pad", 1));
  return out.op("Mul", {channels_last(out.op("AveragePool", operands, attributes)),
                        out.number(static_cast<double>(size[0] * size[1]), step.type().dtype)});
}

}  // namespace tahr::onnx

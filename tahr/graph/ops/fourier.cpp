// Fourier transforms. A complex tensor is a pair: its real part and its imaginary part.

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

Tensors transformed(const Tensors& parts) {
  if (parts.size() != 2 || parts[0].shape() != parts[1].shape() || parts[0].rank() == 0 || parts[0].size(-1) == 0) {
    fail("Expected a real and an imaginary part of one shape, with at least one element along the last axis.");
  }
  const Tensors alike = promote({as_full_float(parts[0]), as_full_float(parts[1])});
  return make_node(Op::Fft, alike, types_of(alike));
}

/// The adjoint, which is the inverse times the length: the same transform with the parts swapped.
Tensors transformed_back(const Tensors& parts) {
  const Tensors swapped = transformed({parts.rbegin(), parts.rend()});
  return {swapped[1], swapped[0]};
}

Tensors along_two_axes(Tensors parts, Tensors (*transform)(const Tensors&)) {
  for (int turn = 0; turn < 2; ++turn) {
    parts = transform(parts);
    for (Tensor& part : parts) part = transposed(part);
  }
  return parts;
}

/// Cut or filled up with zeros along the last axis.
Tensor with_length(const Tensor& x, int64_t length) {
  if (length < 1) fail("A Fourier transform needs a length of 1 or more, and got {}.", length);
  Widths widths(x.rank());
  widths[x.shape().axis(-1)].second = std::max<int64_t>(length - x.size(-1), 0);
  return ops::slice_axis(ops::pad(x, widths), -1, 0, length);
}

}  // namespace

/// (real, imaginary): the discrete Fourier transform along the last axis, as the same pair.
TAHR_PRIMITIVE(Fft){
    Family::Library,
    [](const Backprop& step) {
      return transformed_back({or_zeros(step.cotangents[0], step.x()), or_zeros(step.cotangents[1], step.x())});
    },
    [](const Node& node) { return shared_axes(node, node.type().shape.rank() - 1); },
};

namespace ops::definitions {

TAHR_KERAS_MODULE("math")

/// The Fourier transform along the last axis, from and to real and imaginary parts.
TAHR_OP("class=FFT")
Results fft(const Tensors& x) { return transformed(x); }
/// The Fourier transform along the last two axes.
TAHR_OP("class=FFT2")
Results fft2(const Tensors& x) { return along_two_axes(x, transformed); }

/// The inverse of `fft2`.
TAHR_OP("class=IFFT2")
Results ifft2(const Tensors& x) {
  const Tensors parts = along_two_axes(x, transformed_back);
  const int64_t count = parts[0].shape().from(-2).elements();
  return {parts[0] / count, parts[1] / count};
}

/// The first `fft_length / 2 + 1` frequencies of a real signal.
TAHR_OP("class=RFFT")
Results rfft(const Tensor& x, std::optional<int64_t> fft_length = {}) {
  const Tensor signal = with_length(x, fft_length.value_or(x.size(-1)));
  Tensors parts = transformed({signal, zeros_like(signal)});
  for (Tensor& part : parts) part = slice_axis(part, -1, 0, signal.size(-1) / 2 + 1);
  return parts;
}

/// The inverse of `rfft`.
TAHR_OP("class=IRFFT")
Tensor irfft(const Tensors& x, std::optional<int64_t> fft_length = {}) {
  if (x.size() != 2) fail("Expected a real and an imaginary part, and got {}.", count_of(x.size(), "tensor"));
  const int64_t length = fft_length.value_or(2 * (x[0].size(-1) - 1));
  // Each frequency stands for its mirror image too, unless it is its own.
  const Tensor frequencies = arange(length / 2 + 1);
  const Tensor counts = where(frequencies == 0 || frequencies * 2 == length, 1, 2);
  Tensors parts;
  for (const Tensor& part : x) parts.push_back(with_length(with_length(part, length / 2 + 1) * counts, length));
  return transformed_back(parts)[0] / length;
}

}  // namespace ops::definitions
}  // namespace tahr

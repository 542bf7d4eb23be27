// Window functions and the short-time Fourier transform.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

/// From -1 to 1 in `size` steps; one step is 0.
Tensor window_places(int64_t size) { return size == 1 ? zeros({1}) : linspace(-1, 1, std::max<int64_t>(size, 0))[0]; }

/// A named window is periodic: the symmetric one of one more step, without its last. It is centred in `fft_length`.
Tensor frame_window(const Tree& window, int64_t length, int64_t fft_length, DType dtype) {
  if (length < 1 || fft_length < length)
    fail("Expected a sequence_length from 1 to the fft_length, {}, and got {}.", fft_length, length);
  if (window.is_none()) return ones({fft_length}, dtype);
  if (window.is_string()) require_one_of("window", window.as_string(), {"hann", "hamming"});
  const Tensor weights =
      !window.is_string() ? window.as_tensor()
      : length == 1
          ? ones({1})
          : slice_axis((window.as_string() == "hann" ? ops::hanning : ops::hamming)(length + 1), 0, 0, length);
  if (weights.shape() != Shape{length})
    fail("The window must have the shape ({},), and has {}.", length, weights.shape());
  const int64_t before = (fft_length - length) / 2;
  return pad_axis(cast(weights, dtype), 0, before, fft_length - length - before);
}

}  // namespace

TAHR_KERAS_MODULE("tahr")

/// A triangular window.
TAHR_OP()
Tensor bartlett(int64_t x) { return 1 - abs(window_places(x)); }
/// The Hann window.
TAHR_OP()
Tensor hanning(int64_t x) { return 0.5 + 0.5 * cos(window_places(x) * std::numbers::pi); }
/// The Hamming window.
TAHR_OP()
Tensor hamming(int64_t x) { return 0.54 + 0.46 * cos(window_places(x) * std::numbers::pi); }
/// The Blackman window.
TAHR_OP()
Tensor blackman(int64_t x) { return hanning(x) - 0.08 + 0.08 * cos(window_places(x) * (2 * std::numbers::pi)); }
/// The Kaiser window.
TAHR_OP()
Tensor kaiser(int64_t x, const Tensor& beta) { return i0(beta * sqrt(relu(1 - square(window_places(x))))) / i0(beta); }

/// Of two vectors. The mode is "valid", "same" or "full".
TAHR_OP("module=numpy")
Tensor correlate(const Tensor& x1, const Tensor& x2, std::string_view mode = "valid") {
  require_one_of("mode", mode, {"valid", "same", "full"});
  if (x1.rank() != 1 || x2.rank() != 1)
    fail("correlate needs two vectors, and got the shapes {} and {}.", x1.shape(), x2.shape());
  if (x2.size(0) > x1.size(0)) return flip(correlate(x2, x1, mode));
  const int64_t spare = x2.size(0) - 1;
  const int64_t before = mode == "valid" ? 0 : mode == "full" ? spare : x2.size(0) / 2;
  const int64_t after = mode == "same" ? spare - before : before;
  return ravel(ops::conv(reshape(x1, {1, 1, -1, 1}), reshape(x2, {1, -1, 1, 1}),
                         Window{.pad_low = {0, before}, .pad_high = {0, after}}));
}

TAHR_KERAS_MODULE("math")

/// The windows along the last axis.
TAHR_OP()
Tensor extract_sequences(const Tensor& x, int64_t sequence_length, int64_t sequence_stride) {
  return windows_along(x, -1, sequence_length, sequence_stride);
}

/// The window is "hann", "hamming", a tensor or None.
TAHR_OP("class=STFT")
Results stft(const Tensor& x, int64_t sequence_length, int64_t sequence_stride, int64_t fft_length,
             const Tree& window = "hann", bool center = true) {
  const Tensor signal = as_full_float(x);
  const Tensor weights = frame_window(window, sequence_length, fft_length, signal.dtype());
  Widths widths(x.rank());
  if (center) widths[x.shape().axis(-1)] = {fft_length / 2, fft_length / 2};
  return rfft(extract_sequences(pad(signal, widths, "reflect"), fft_length, sequence_stride) * weights);
}

/// The inverse of `stft`.
TAHR_OP("class=ISTFT")
Tensor istft(const Tensors& x, int64_t sequence_length, int64_t sequence_stride, int64_t fft_length,
             std::optional<int64_t> length = {}, const Tree& window = "hann", bool center = true) {
  const Tensor frames = irfft(x, fft_length);
  const Tensor weights = frame_window(window, sequence_length, fft_length, frames.dtype());
  const int64_t total = fft_length + sequence_stride * (frames.size(-2) - 1);
  const auto overlapped = [&](const Tensor& parts) {
    return adjoint([&](const Tensor& whole) { return extract_sequences(whole, fft_length, sequence_stride); },
                   parts.shape().sub(0, -2) + Shape{total}, parts);
  };
  const Tensor coverage = overlapped(broadcast_to(square(weights), frames.shape().from(-2)));
  const Tensor signal = overlapped(frames * weights) / where(coverage > 1e-10, coverage, 1);
  const int64_t start = center ? fft_length / 2 : 0;
  // Without a window, Keras scales by the share of a frame that is new.
  const double scale = window.is_none() ? static_cast<double>(fft_length) / static_cast<double>(sequence_stride) : 1;
  return slice_axis(signal, -1, start, length ? start + *length : total - start) * scale;
}

}  // namespace tahr::ops::definitions

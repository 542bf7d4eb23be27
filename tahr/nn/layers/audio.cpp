#include "tahr/nn/layers/audio.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/image_layout.h"
#include "tahr/ops/all.h"

namespace tahr {
namespace {

constexpr double kMostFrameLength = 1 << 16;

Tensor mel_of(const Tensor& hertz) { return 1127 * ops::log1p(hertz / 700); }

class MelSpectrogramLayer : public Configured<MelSpectrogramOptions> {
 public:
  MelSpectrogramLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    needs_full_precision = true;
    length_ = *(options_.sequence_length = options_.sequence_length.value_or(options_.fft_length));
    highest_ = *(options_.max_freq = options_.max_freq.value_or(options_.sampling_rate / 2));
    if (length_ > options_.fft_length || highest_ <= options_.min_freq)
      fail("MelSpectrogram needs a sequence_length of at most the fft_length, and a max_freq above the min_freq.");
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    const Tensors parts = ops::stft(as_float(x), length_, options_.sequence_stride, options_.fft_length,
                                    options_.window ? Tree(*options_.window) : Tree());
    const Tensor power = ops::square(parts[0]) + ops::square(parts[1]);
    const Tensor bands =
        ops::matmul(options_.mag_exp == 2 ? power : ops::power(power, options_.mag_exp / 2), filters(power.size(-1)));
    return ops::swapaxes(options_.power_to_db ? decibels(bands) : bands, -1, -2);
  }

 private:
  /// A triangle for each band, evenly spaced on the mel scale, as (frequencies, bands).
  Tensor filters(int64_t frequencies) const {
    const Tensor hertz = ops::linspace(0, static_cast<double>(options_.sampling_rate) / 2, frequencies)[0];
    const Tensor low = mel_of(options_.min_freq);
    const Tensor place = (mel_of(hertz) - low) * (options_.num_mel_bins + 1) / (mel_of(highest_) - low);
    return ops::relu(1 - ops::abs(ops::expand_dims(place, 1) - ops::arange(1, options_.num_mel_bins + 1)));
  }

  /// Keras takes the loudest of the whole batch, so that a row's result would depend on the others.
  Tensor decibels(const Tensor& power) const {
    const double reference = std::max(std::abs(options_.ref_power), options_.min_power);
    const Tensor levels = 10 * (ops::log10(ops::maximum(power, options_.min_power)) - std::log10(reference));
    return ops::maximum(levels, ops::max(levels, {-2, -1}, true) - options_.top_db);
  }

  int64_t length_;
  double highest_;
};

/// `place` runs from -1 to 1 over the window.
double window_at(std::string_view window, double place) {
  const double wave = std::cos(place * std::numbers::pi);
  if (window == "hann") return 0.5 + 0.5 * wave;
  if (window == "hamming") return 0.54 + 0.46 * wave;
  if (window == "blackman") return 0.34 + 0.5 * wave + 0.16 * wave * wave;
  return window == "bartlett" ? 1 - std::abs(place) : 1;
}

/// The windowed waves, as (frame, 1, frequencies).
Array fourier_kernel(const Shape& shape, const STFTSpectrogramOptions& options, bool is_real) {
  std::vector<double> weights(shape[0]);
  double scale = 0;
  const auto span = static_cast<double>(options.periodic ? shape[0] : shape[0] - 1);
  for (size_t time = 0; time < weights.size(); ++time) {
    weights[time] = window_at(options.window.value_or(""), 2 * static_cast<double>(time) / span - 1);
    scale += options.scaling == "density" ? weights[time] * weights[time] : std::abs(weights[time]);
  }
  scale = !options.window || !options.scaling ? 1 : options.scaling == "density" ? std::sqrt(scale) : scale;
  const Array kernel = Array::empty(shape);
  float* next = kernel.data<float>();
  for (int64_t time = 0; time < shape[0]; ++time) {
    for (int64_t frequency = 0; frequency < shape[2]; ++frequency) {
      const double angle =
          -std::numbers::pi * static_cast<double>(time * frequency) / static_cast<double>(shape[2] - 1);
      *next++ = static_cast<float>((is_real ? std::cos(angle) : std::sin(angle)) * weights[time] / scale);
    }
  }
  return kernel;
}

class STFTSpectrogramLayer : public Configured<STFTSpectrogramOptions> {
 public:
  STFTSpectrogramLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    needs_full_precision = true;
    if (options.frame_step > options.frame_length || options.fft_length.value_or(INT64_MAX) < options.frame_length)
      fail("STFTSpectrogram needs a frame_length of at least the frame_step, and of at most the fft_length.");
  }

  void build(const Shape& input) override {
    ImageLayout("1D", options_.data_format).expect(input);
    const int64_t length = options_.fft_length.value_or(std::bit_ceil(static_cast<uint64_t>(options_.frame_length)));
    const auto kernel = [&](const char* name, bool is_real) {
      const auto waves = [is_real, options = options_](const Shape& shape, uint32_t /*seed*/) {
        return fourier_kernel(shape, options, is_real);
      };
      return add_weight(name, {options_.frame_length, 1, length / 2 + 1}, {waves});
    };
    if (options_.mode != "imag") real_ = kernel("real_kernel", true);
    if (options_.mode != "real") imaginary_ = kernel("imag_kernel", false);
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    const ImageLayout layout("1D", options_.data_format);
    const Tensor sound = layout.to_channels_last(as_float(x));
    require_room(sound, options_.padding, options_.frame_length);
    const Tensor rows = spectrum(ops::reshape(ops::swapaxes(sound, 1, 2), {-1, sound.size(1), 1}));
    // (batch, channels, frames, frequencies)
    const Tensor planes = ops::reshape(rows, Shape{sound.size(0), sound.size(2)} + rows.shape().from(1));
    if (options_.expand_dims) return layout.channel_axis() == 1 ? planes : ops::moveaxis(planes, 1, -1);
    return layout.from_channels_last(ops::reshape(ops::swapaxes(planes, 1, 2), {sound.size(0), rows.size(1), -1}));
  }

 private:
  Tensor spectrum(const Tensor& signals) const {
    const auto part = [&](const Variable& kernel) {
      return ops::conv(signals, kernel, options_.frame_step.value_or(options_.frame_length / 2), options_.padding);
    };
    const std::string& mode = options_.mode;
    if (mode == "real" || mode == "imag") return part(mode == "real" ? real_ : imaginary_);
    const Tensor real = part(real_);
    const Tensor imaginary = part(imaginary_);
    if (mode == "angle") return ops::arctan2(imaginary, real);
    if (mode == "stft") return ops::concatenate({real, imaginary}, -1);
    const Tensor power = ops::square(real) + ops::square(imaginary);
    // All but the first and the last frequency stand for their mirror images too.
    if (mode == "psd") return power + ops::pad(ops::slice_axis(power, -1, 1, -1), {{0, 0}, {0, 0}, {1, 1}});
    const Tensor magnitude = ops::sqrt(ops::maximum(power, 1e-7));
    return mode == "log" ? ops::log(magnitude) : magnitude;
  }

  Variable real_;
  Variable imaginary_;
};

}  // namespace

void MelSpectrogramOptions::describe(Fields& fields) {
  fields("fft_length", fft_length).between(2, kMostFrameLength);
  fields("sequence_stride", sequence_stride).between(1, kMostWindowSize);
  fields("sequence_length", sequence_length).at_least(1);
  fields("window", window).one_of({"hann", "hamming"});
  fields("sampling_rate", sampling_rate).at_least(2);
  fields("num_mel_bins", num_mel_bins).between(1, kMostFrameLength);
  fields("min_freq", min_freq).at_least(0);
  fields("max_freq", max_freq).above(0);
  fields("power_to_db", power_to_db);
  fields("top_db", top_db).at_least(0);
  fields("mag_exp", mag_exp).above(0);
  fields("min_power", min_power).above(0);
  fields("ref_power", ref_power);
}

void STFTSpectrogramOptions::describe(Fields& fields) {
  // The kernels are made at once, and take the square of this.
  constexpr double kMostKernelLength = 1 << 14;
  fields("mode", mode).one_of({"log", "magnitude", "psd", "real", "imag", "angle", "stft"});
  fields("frame_length", frame_length).between(3, kMostKernelLength);
  fields("frame_step", frame_step).at_least(1);
  fields("fft_length", fft_length).between(3, kMostKernelLength);
  fields("window", window).one_of({"hann", "hamming", "blackman", "bartlett", "boxcar"});
  fields("periodic", periodic);
  fields("scaling", scaling).one_of({"density", "spectrum"});
  describe_choice(fields, "padding", padding, {"valid", "same"});
  fields("expand_dims", expand_dims);
  describe_data_format(fields, data_format);
}

MelSpectrogram::MelSpectrogram(const MelSpectrogramOptions& options)
    : Layer(make_layer<MelSpectrogramLayer>("MelSpectrogram", options)) {}

STFTSpectrogram::STFTSpectrogram(const STFTSpectrogramOptions& options)
    : Layer(make_layer<STFTSpectrogramLayer>("STFTSpectrogram", options)) {}

void register_audio(Registry<Layer>& registry) {
  register_layer<MelSpectrogramLayer>(registry, {"MelSpectrogram"});
  register_layer<STFTSpectrogramLayer>(registry, {"STFTSpectrogram"});
}

}  // namespace tahr

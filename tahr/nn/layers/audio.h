#pragma once

#include "tahr/nn/layer.h"

// Layers that turn sound into spectra.
namespace tahr {

struct MelSpectrogramOptions {
  int64_t fft_length = 2048;
  int64_t sequence_stride = 512;
  /// Of the window. By default, `fft_length`.
  std::optional<int64_t> sequence_length;
  /// "hann", "hamming" or none.
  std::optional<std::string> window = "hann";
  int64_t sampling_rate = 16000;
  int64_t num_mel_bins = 128;
  double min_freq = 20;
  /// By default, half the sampling rate.
  std::optional<double> max_freq;
  bool power_to_db = true;
  /// What is more than this far below a row's loudest is raised to that level.
  double top_db = 80;
  double mag_exp = 2;
  double min_power = 1e-10;
  double ref_power = 1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// From (batch, samples) to (batch, mel bins, frames).
struct MelSpectrogram : Layer {
  explicit MelSpectrogram(const MelSpectrogramOptions& options = {});
};

struct STFTSpectrogramOptions {
  /// "log", "magnitude", "psd", "real", "imag", "angle", or "stft" for the real and the imaginary parts.
  std::string mode = "log";
  int64_t frame_length = 256;
  /// By default, half a frame.
  std::optional<int64_t> frame_step;
  /// By default, the first power of two that holds a frame.
  std::optional<int64_t> fft_length;
  /// "hann", "hamming", "blackman", "bartlett", "boxcar" or none.
  std::optional<std::string> window = "hann";
  bool periodic = false;
  /// "density", "spectrum" or none.
  std::optional<std::string> scaling = "density";
  std::string padding = "valid";
  /// Gives each channel's spectrogram as a plane of an image.
  bool expand_dims = false;
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// The short-time Fourier transform of (batch, samples, channels), as a convolution whose kernels can be trained.
struct STFTSpectrogram : Layer {
  explicit STFTSpectrogram(const STFTSpectrogramOptions& options = {});
};

}  // namespace tahr

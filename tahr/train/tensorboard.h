#pragma once

#include <optional>
#include <string>

#include "tahr/train/callback.h"

namespace tahr {

/// How often to log the scores: "epoch", "batch", or a number of steps.
struct UpdateFrequency {
  static constexpr const char* kFieldType = "int | str";

  UpdateFrequency(const char* name = "epoch") : UpdateFrequency(from_config(name)) {}
  UpdateFrequency(int count) : steps(count) {}

  static UpdateFrequency from_config(const Config& config);
  Config to_config() const { return steps ? Config(*steps) : Config("epoch"); }

  std::optional<int64_t> steps;

 private:
  explicit UpdateFrequency(std::optional<int64_t> count) : steps(count) {}
};

struct TensorBoardOptions {
  /// Histograms of the weights every so many epochs; 0 for none.
  int64_t histogram_freq = 0;
  /// The ops of the forward pass, grouped by layer, each with the device that it runs on.
  bool write_graph = true;
  /// The weights as images: with the histograms, or without them after each epoch.
  bool write_images = false;
  bool write_steps_per_second = false;
  /// The host waits for a step whose scores it logs.
  UpdateFrequency update_freq;
  /// Keras has these. Asking for a profile or for embeddings is an error.
  Config profile_batch = 0;
  int64_t embeddings_freq = 0;
  Config embeddings_metadata;
  void describe(Fields& fields);
};

/// Writes event files for TensorBoard in the folders "train" and "validation", under Keras's tags.
struct TensorBoard : Callback {
  static constexpr const char* kDefaultFolder = "logs";

  explicit TensorBoard(const std::string& log_dir = kDefaultFolder, const TensorBoardOptions& options = {});
};

}  // namespace tahr

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/inspect/samples.h"

namespace tahr {

struct VerifyOptions {
  /// Its first rows are used. Without it, the inputs are random.
  Data x;
  /// By default 4, or one for each device if they are more.
  std::optional<int64_t> batch_size;
  /// For axes that the model leaves open, when there is no data.
  int64_t length = kSampleLength;
  /// The error allowed in one layer, relative to its largest value. By default 1e-4, or 3e-2 in mixed precision.
  std::optional<double> tolerance;
};

struct VerifyReport {
  struct Comparison {
    /// The layer's path, or the model's name for a comparison of the whole step.
    std::string layer;
    /// "output", "training output" or "gradient".
    std::string quantity;
    bool whole_step = false;
    double error = 0;
    double allowed = 0;
    bool finite_on_device = true;
    bool finite_on_reference = true;

    bool passed() const { return finite_on_device && finite_on_reference && error <= allowed; }
  };

  std::string model;
  std::string device;
  int64_t batch_size = 0;
  /// In the order in which they are computed.
  std::vector<Comparison> comparisons;
  /// What couldn't be compared, and why.
  std::vector<std::string> notes;

  /// Null if there is none.
  const Comparison* first_failure() const;
  bool passed() const { return first_failure() == nullptr; }

  std::string str() const;
  Config to_config() const;
};

/// Runs the model on its strategy and on the reference backend, and compares each layer's outputs and gradients. Each
/// layer is given the reference's inputs, so a fault shows in the layer that has it. Then the whole step is compared,
/// as the device would really run it. The model's weights and state don't change.
VerifyReport verify(const Model& model, const VerifyOptions& options = {});
VerifyReport verify(const Subject& model, const VerifyOptions& options);

}  // namespace tahr

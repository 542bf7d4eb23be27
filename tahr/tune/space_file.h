#pragma once

#include <string>

#include "tahr/tune/tuner.h"

namespace tahr {

/// A search space in JSON: a Sequential model's layers and compile options, in which any value may be a range.
/// docs/tuning.md has the format.
class SpaceFile {
 public:
  /// Throws for an unknown key or a faulty range, wherever it is.
  explicit SpaceFile(const std::string& path);

  /// Makes and compiles the model: the space is a `HyperModel`.
  Model operator()(const HyperParameters& hp) const;

  /// Sets what the "fit" section gives.
  void apply_fit_options(const HyperParameters& hp, FitOptions& options) const;

  /// In place of the file's. If that is a range, it leaves the space.
  void set_batch_size(int64_t batch_size);

  SearchObjective objective() const;

 private:
  Config space_;
};

}  // namespace tahr

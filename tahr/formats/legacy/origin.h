#pragma once

#include <array>
#include <string>

#include "tahr/core/config.h"

namespace tahr {

/// The Keras that wrote a file, which decides what the names in it mean.
struct FileOrigin {
  std::array<int, 3> version{3, 0, 0};
  /// The original, multi-backend Keras, as opposed to tf.keras and Keras 3.
  bool is_standalone = false;
  bool is_theano = false;
  /// tahr states the version of Keras whose files its own are like.
  bool is_tahr = false;
  /// False for a bare config, which may be from any Keras 3.
  bool is_known = true;

  /// From a version such as "2.2.4-tf".
  static FileOrigin of(const std::string& version);

  /// For a model's config that may not state its version.
  static FileOrigin guess(const Config& model);

  bool before(int major, int minor = 0, int patch = 0) const { return version < std::array{major, minor, patch}; }
};

}  // namespace tahr

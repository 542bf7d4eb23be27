#pragma once

#include "tahr/nn/model.h"

namespace tahr {

struct Serialized {
  Config config;
  /// Sentences on what Keras can't open in it, or will do otherwise.
  std::vector<std::string> caveats;
};

/// The model as Keras 3 stores it, without compile settings. Only in a .keras file does Keras share a layer between
/// models, and then it numbers that layer's calls across them: `keras_shares` says so. It refuses a model with more
/// layers or calls than loading takes.
Serialized serialize_model(const Model& model, bool keras_shares);

}  // namespace tahr

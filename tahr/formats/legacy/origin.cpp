#include "tahr/formats/legacy/origin.h"

#include <charconv>

namespace tahr {

FileOrigin FileOrigin::of(const std::string& version) {
  FileOrigin origin;
  const char* next = version.data();
  const char* const end = next + version.size();
  for (int& part : origin.version) {
    next = std::from_chars(next, end, part).ptr;
    if (next == end || *next++ != '.') break;
  }
  origin.is_standalone = origin.before(2, 4) && !version.ends_with("-tf");
  return origin;
}

FileOrigin FileOrigin::guess(const Config& model) {
  if (model["keras_version"].is_string()) return of(model["keras_version"].as_string());
  // Only Keras 2 has this key, and all its built models have it.
  return model.dump().find("\"batch_input_shape\":") == std::string::npos ? FileOrigin{.is_known = false}
                                                                          : of("2.15.0");
}

}  // namespace tahr

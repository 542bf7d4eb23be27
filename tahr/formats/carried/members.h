#pragma once

// The members of a .keras archive that hold traced graphs. docs/files.md has their format.

#include <map>
#include <string>

#include "tahr/formats/carried/code.h"
#include "tahr/formats/keras_file.h"
#include "tahr/portable/stored.h"

namespace tahr::carried {

inline constexpr const char* kGraphs = "tahr/graphs.json";
inline constexpr const char* kGraphArrays = "tahr/graphs.bin";
inline constexpr int kFormatVersion = 1;

struct Members {
  /// Empty if tahr has a class for everything.
  std::map<std::string, std::string> bytes;
  /// Sentences on what they lack.
  std::vector<std::string> caveats;
  /// Why the layers aren't among them, if they aren't.
  std::string obstacle;
};

/// Without `may_trace`, they hold only what the model was loaded with, and its named functions. `with_seeds` adds the
/// random state of tahr's own layers.
Members write_members(const Model& model, bool may_trace, bool with_seeds = false);

/// The states of the random generators of a layer, and of those inside it.
Variables seeds_of(const Layer& layer);

/// Makes stand-ins from a file's members, as they are asked for.
class MemberReader {
 public:
  explicit MemberReader(const KerasFile& file);

  /// Whether there is a stand-in for the layer at that path, and whether that was of a class of tahr's.
  bool has(const std::string& path) const { return layers_.contains(path); }
  bool is_built_in(const std::string& path) const { return layers_.at(path)["is_built_in"] == Config(true); }

  /// `entry` is the layer in the file's config.
  Layer stand_in(const std::string& path, const Config& entry);

  /// Gives the model its losses, its seeds and its named functions. With `is_changed`, a function whose weights it
  /// lacks is dropped.
  void fill_cargo(const Model& model, bool is_changed);

 private:
  Variable state(const Config& reference);
  Layer read_layer(const Config& stored, const Config& entry, bool is_model);

  std::optional<FileBytes> arrays_;
  portable::Reader reader_{""};
  Config stored_;
  std::map<std::string, Config> layers_;
  std::map<int64_t, Variable> states_;
};

}  // namespace tahr::carried

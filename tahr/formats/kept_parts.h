#pragma once

#include <memory>
#include <set>

#include "tahr/formats/compile_settings.h"
#include "tahr/formats/keras_file.h"

namespace tahr {

/// What a model's file held that tahr doesn't use. Saving writes it back.
struct KeptParts {
  /// Keys beside the model's config, such as the compile settings of a nested model.
  Config entry = Config::dict();
  /// Settings that the model couldn't be compiled with.
  StoredCompile compile;
  /// The state of an optimizer that didn't take it.
  std::vector<StoredArray> optimizer_state;
  /// The other arrays and attributes, such as the state of a nested model's optimizer.
  Hdf5Contents objects;
  ArchiveRest archive;
  /// Why something couldn't be kept. The model is then refused at saving.
  std::string obstacle;
};

/// Watches which of a file's arrays are read, to keep the others.
class Leftovers {
 public:
  explicit Leftovers(KerasFile& file);

  /// Gives the model that was made from the file a copy of what it didn't take. `with_compile` includes the compile
  /// settings and the optimizer's state.
  void keep(const Model& model, bool with_compile) const;

 private:
  const KerasFile& file_;
  std::shared_ptr<std::set<std::string>> read_ = std::make_shared<std::set<std::string>>();
};

/// Adds the kept objects to the `contents` of a file. One that `lists_layers`, an .h5 file, gets the archive's too.
void add_kept_objects(Hdf5Contents& contents, const KeptParts& kept, bool lists_layers, bool include_optimizer);

}  // namespace tahr

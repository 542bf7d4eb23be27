#include "tahr/formats/saving.h"

#include "tahr/core/atomic_file.h"
#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"
#include "tahr/formats/carried/cargo.h"
#include "tahr/formats/carried/members.h"
#include "tahr/formats/carried/stand_ins.h"
#include "tahr/formats/compile_settings.h"
#include "tahr/formats/compile_state.h"
#include "tahr/formats/deserialize.h"
#include "tahr/formats/kept_parts.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/named_weights.h"
#include "tahr/formats/serialize.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

enum class Format : uint8_t { Keras, H5 };

Format format_of(const std::string& path) {
  const std::string name = lowercase(path);
  if (name.ends_with(".keras")) return Format::Keras;
  if (is_weights_path(path)) {
    fail<FileError>("Can't write a whole model to '{}': that ending is for save_weights. End the name in .keras.",
                    path);
  }
  if (name.ends_with(".h5") || name.ends_with(".hdf5")) return Format::H5;
  fail<FileError>("Can't tell which format to write to '{}'. End the name in .keras, or in .h5 for the older format.",
                  path);
}

bool has_optimizer(const Model& model) { return model.compiled() && model.optimizer().defined(); }

const KeptParts& kept_parts_of(const Model& model) {
  static const KeptParts none;
  return model.impl().kept_parts ? *model.impl().kept_parts : none;
}

/// The JSON of a config, unless loading would refuse that.
std::string loadable_json(const Config& config) {
  const std::string json = config.dump();
  if (json.size() > kMostConfigBytes) {
    fail("Its config takes {}, and the limit is {}.", human_bytes(static_cast<double>(json.size())),
         human_bytes(kMostConfigBytes));
  }
  Config::parse(json);
  return json;
}

/// The first date that a zip archive can hold. With the real one, two saves of one model would differ.
constexpr const char* kNoDate = "1980-01-01@00:00:00";

void write_h5(const Model& model, const std::string& path, const Config& config, StoredCompile compile,
              bool include_optimizer) {
  if (!Cargo::of(model).functions.empty() || std::ranges::any_of(model.flatten(), carried::StandIn::of))
    fail("It has saved graphs, which an .h5 file has no place for. End the name in .keras.");
  // Settings that tahr couldn't use aren't in this format's form.
  if (!model.compiled() && !compile.for_keras.is_null())
    compile = {{}, compile.own.is_null() ? compile.for_keras : compile.own};
  Hdf5Contents contents = weights_as_lists(model);
  for (const char* group : {"", "model_weights"}) {
    contents[group].texts.insert({{"keras_version", kKerasVersion}, {"backend", "tahr"}});
  }
  contents[""].texts["model_config"] = loadable_json(legacy::spell_model_for_h5(config));
  if (!compile.for_keras.is_null()) contents[""].texts["training_config"] = loadable_json(compile.for_keras);
  if (!compile.own.is_null()) contents[""].texts[legacy::kOwnCompile] = loadable_json(compile.own);
  if (include_optimizer) add_optimizer_state(contents, model, true);
  add_kept_objects(contents, kept_parts_of(model), true, include_optimizer);
  write_hdf5_file(path, contents);
}

void write_keras(const Model& model, const std::string& path, Serialized& stored, const StoredCompile& compile,
                 const SaveOptions& options) {
  Config& config = stored.config;
  config.set("compile_config", compile.for_keras.is_null() ? Config::dict() : compile.for_keras);
  if (!compile.own.is_null()) config.set(legacy::kOwnCompile, compile.own);
  loadable_json(config);
  Hdf5Contents weights = weights_as_tree(model);
  if (options.include_optimizer) add_optimizer_state(weights, model, false);
  add_kept_objects(weights, kept_parts_of(model), false, options.include_optimizer);
  ArchiveRest rest = kept_parts_of(model).archive;
  rest.metadata.set("date_saved", kNoDate);
  carried::Members graphs = carried::write_members(model, options.trace_code);
  rest.members.merge(graphs.bytes);
  if (!graphs.obstacle.empty())
    stored.caveats.push_back(
        sprint("Its code can't be saved as a graph, so loading needs that code. {}", graphs.obstacle));
  std::ranges::copy(graphs.caveats, std::back_inserter(stored.caveats));
  write_keras_archive(path, config, weights, options.extras, rest);
}

void write_model(const Model& model, const std::string& path, Format format, const SaveOptions& options) {
  if (const std::string& obstacle = kept_parts_of(model).obstacle; !obstacle.empty()) {
    fail("{} To go without it, give the weights to a copy from clone_model.", obstacle);
  }
  Serialized stored = serialize_model(model, format == Format::Keras);
  if (!model.impl().attachments.is_null()) stored.config.set(legacy::kAttachments, model.impl().attachments);
  StoredCompile compile;
  if (options.include_optimizer && !model.compiled()) compile = kept_parts_of(model).compile;
  if (options.include_optimizer && has_optimizer(model)) compile = compile_to_config(model, format == Format::H5);
  if (format == Format::H5) {
    write_h5(model, path, stored.config, compile, options.include_optimizer);
  } else {
    write_keras(model, path, stored, compile, options);
  }
  for (const std::string& caveat : stored.caveats) {
    if (!options.extras && model.impl().first_mention(caveat)) warn(sprint("In '{}': {}", path, caveat));
  }
}

}  // namespace

Model load_model(const std::string& path, const LoadOptions& options) {
  KerasFile file = KerasFile::open(path);
  if (file.model.is_null()) {
    fail<FileError>(
        "Can't load a model from '{}': it has no model's config. If it holds weights, build the model and call "
        "load_weights.",
        path);
  }
  const Leftovers leftovers(file);
  return file.explaining("a model", [&] {
    carried::MemberReader graphs(file);
    Deserialized made = deserialize_model(file.model, file.origin, options.replacements, true, &graphs);
    if (made.has_guessed && !fits_exactly(made.model, file, made.layout)) {
      made = deserialize_model(file.model, file.origin, options.replacements, false, &graphs);
    }
    const Model& model = made.model;
    model.impl().attachments = file.model[legacy::kAttachments];
    const StoredNames names = read_weights(model, file, made.layout, {});
    graphs.fill_cargo(model, !options.replacements.empty());
    const bool with_compile = options.compile && file.compile.is_dict() && !file.compile.as_dict().empty();
    if (with_compile) restore_compile(model, file, made.output_names, made.layout.in_order(model, model.weights()));
    if (has_optimizer(model)) restore_optimizer(model, file, made.layout, names);
    leftovers.keep(model, with_compile);
    return model;
  });
}

void require_model_path(const std::string& path) {
  format_of(path);
  require_writable(path);
}

void save_model(const Model& model, const std::string& path, const SaveOptions& options) {
  const Format format = format_of(path);
  if (format == Format::H5 && options.extras) {
    fail<FileError>("Can't write a checkpoint to '{}'. End the name in .keras.", path);
  }
  // So that all the weights are from one step, whatever other threads do.
  const EngineLock lock;
  try {
    write_model(model, path, format, options);
  } catch (const FileError&) {
    throw;
  } catch (const InputError& error) {
    fail<FileError>("Can't save the model '{}' to '{}'. {} save_weights still saves its weights.", model.name(), path,
                    error.what());
  }
}

void add_graphs(const Model& model, const std::string& source, const std::string& path) {
  const EngineLock lock;
  const carried::Members graphs = carried::write_members(model, true, true);
  if (!graphs.obstacle.empty()) fail("The code of '{}' can't be saved as a graph. {}", model.name(), graphs.obstacle);
  write_extended_archive(path, source, graphs.bytes);
  for (const std::string& caveat : graphs.caveats) warn(sprint("In '{}': {}", path, caveat));
}

bool is_weights_path(const std::string& path) {
  return lowercase(path).ends_with(".weights.h5") || lowercase(path).ends_with(".safetensors");
}

void save_weights(const Model& model, const std::string& path) {
  if (!is_weights_path(path)) {
    fail<FileError>(
        "Can't write weights to '{}': Keras reads them only from a name that ends in .weights.h5. tahr also writes "
        ".safetensors.",
        path);
  }
  if (!model.built())
    fail("The model '{}' has no weights to save yet. Call it once, or give it an Input.", model.name());
  const EngineLock lock;
  if (is_safetensors_path(path)) return save_named_weights(model, path);
  Hdf5Contents weights = weights_as_tree(model);
  add_optimizer_state(weights, model, false);
  write_hdf5_file(path, weights);
}

void load_weights(const Model& model, const std::string& path, const LoadWeightsOptions& options) {
  if (!model.built())
    fail("The model '{}' has no weights to load yet. Call it once, or give it an Input.", model.name());
  const EngineLock lock;
  if (is_safetensors_path(path)) return load_named_weights(model, path, options);
  const KerasFile file = KerasFile::open(path);
  file.explaining("weights", [&] {
    const StoredNames names = read_weights(model, file, Layout(), options);
    if (has_optimizer(model)) update_optimizer(model, file, names, options.skip_mismatch);
  });
}

Config model_to_config(const Model& model) { return serialize_model(model, false).config; }

Model model_from_config(const Config& config, const Replacements& replacements) {
  try {
    return deserialize_model(config, FileOrigin::guess(config), replacements).model;
  } catch (const InputError& error) {
    fail("Can't make a model from this config. {}", error.what());
  }
}

Model clone_model(const Model& model, const Replacements& replacements) {
  return model_from_config(model_to_config(model), replacements);
}

}  // namespace tahr

#include "tahr/tune/settings.h"

#include "tahr/core/text.h"
#include "tahr/formats/fingerprint.h"
#include "tahr/train/job_record.h"

namespace tahr {
namespace {

using Difference = std::optional<std::string>;

Difference value_difference(std::string_view what, const Config& stored, const Config& present) {
  if (stored == present) return {};
  return sprint("its {} is {}, and this one's is {}", what, stored, present);
}

Difference plan_difference(const Config& stored, const Config& present) {
  for (const char* key :
       {"algorithm", "max_epochs", "factor", "epochs", "initial_epoch", "objective", "direction", "seed", "data_shapes",
        "validation_split", "epochs_of_fit", "num_initial_points", "alpha", "beta"}) {
    if (!stored.contains(key)) continue;
    if (Difference found = value_difference(key, stored[key], present[key])) return found;
  }
  const auto executions = [](const Config& settings) {
    return settings.contains("executions_per_trial") ? settings["executions_per_trial"] : Config(1);
  };
  if (Difference found = value_difference("executions_per_trial", executions(stored), executions(present)))
    return found;
  for (const Config& space : {present["space"], stored["space"]}) {
    for (const auto& [name, definitions] : space.as_dict()) {
      const std::string what = sprint("hyperparameter '{}'", name);
      if (Difference found = value_difference(what, stored["space"][name], present["space"][name])) return found;
    }
  }
  return {};
}

Difference models_difference(const Config& stored, const Config& present) {
  if (stored.is_null()) return {};
  for (const auto& [values, record] : stored.as_dict()) {
    const Difference found = job_difference(record, present[values]);
    if (found) return values.empty() ? found : sprint("with {}, {}", values, *found);
  }
  return {};
}

Difference arguments_difference(const Config& stored, const Config& present) {
  if (stored.is_null()) return {};
  for (const auto& [name, value] : stored.as_dict()) {
    if (!present.contains(name)) continue;
    if (Difference found = value_difference(sprint("argument '{}'", name), value, present[name])) return found;
  }
  return {};
}

/// By what the first revision recorded in place of the job.
Difference first_revision_difference(const Config& stored, const SearchTask& task, const Rehearsal& rehearsal) {
  uint32_t contents = stable_digest("");
  for (const Array& array : task.data)
    contents = stable_digest({reinterpret_cast<const char*>(array.bytes()), array.byte_count()}, contents);
  if (stored["data_digest"] != Config(contents)) return "its training data has other contents than this one's";
  return first_difference(stored.at("model"), rehearsal.architecture);
}

}  // namespace

uint32_t stable_digest(std::string_view bytes, uint32_t hash) {
  constexpr size_t kMostBytes = size_t{16} << 20;
  for (const char byte : bytes.substr(0, kMostBytes)) hash = (hash ^ static_cast<uint8_t>(byte)) * 16777619;
  return hash;
}

Config search_settings(const SearchTask& task, const Config& algorithm, const Rehearsal& rehearsal, uint32_t seed) {
  Config space = Config::dict();
  for (const HyperParameter& parameter : rehearsal.space) {
    Config definitions = space[parameter.name];
    definitions.push_back(parameter.to_config().set("tuned", is_tuned(task.options, parameter)));
    space.set(parameter.name, definitions);
  }
  Config shapes = Config::list();
  for (const Array& array : task.data) shapes.push_back(Config::list_of(array.shape()));
  Config arguments = task.traits.arguments;
  if (rehearsal.job.is_null()) arguments.set("data", checksum_of(task.data));
  const Config settings = Config(algorithm)
                              .set("initial_epoch", task.fit.initial_epoch)
                              .set("executions_per_trial", task.options.executions_per_trial)
                              .set("objective", rehearsal.objective.name)
                              .set("direction", rehearsal.objective.direction)
                              .set("seed", seed)
                              .set("space", space)
                              .set("data_shapes", shapes)
                              .set("validation_split", task.fit.validation_split)
                              .set("epochs_of_fit", rehearsal.epochs)
                              .set("arguments", arguments)
                              .set("job", rehearsal.job)
                              .set("models", rehearsal.models);
  // As it will be read back.
  return Config::parse(settings.dump(true));
}

void require_same_search(const TrialStore& store, const SearchTask& task, const Rehearsal& rehearsal,
                         const Config& settings) {
  const Config& stored = store.settings();
  Difference found = plan_difference(stored, settings);
  if (!found) found = job_difference(stored["job"], settings["job"]);
  if (!found) found = models_difference(stored["models"], settings["models"]);
  if (!found) found = arguments_difference(stored["arguments"], settings["arguments"]);
  if (!found && stored.contains("data_digest")) found = first_revision_difference(stored, task, rehearsal);
  if (!found) return;
  fail<FileError>(
      "'{}' holds another search: {}. To go on with it, run it as it was, and seed whatever shuffles or makes the "
      "data. For this one, name another directory, or start over with overwrite.",
      store.directory(), *found);
}

}  // namespace tahr

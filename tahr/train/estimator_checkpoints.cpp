#include "tahr/train/estimator_checkpoints.h"

#include <charconv>
#include <filesystem>
#include <map>
#include <ranges>

#include "tahr/core/atomic_file.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"

namespace tahr {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "checkpoint-";

std::string file_name(int64_t step) { return sprint("{}{}.keras", kPrefix, step); }

/// By step.
std::map<int64_t, std::string> checkpoints_in(const std::string& folder) {
  std::map<int64_t, std::string> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    int64_t step = 0;
    if (name.starts_with(kPrefix)) std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
    if (name == file_name(step)) found[step] = entry.path();
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail<FileError>("Can't read the model_dir '{}': {}.", folder, error.message());
  }
  return found;
}

/// The learning rate is left out: it is `model_fn`'s to say.
Named<Variable> optimizer_state(const EstimatorModel& model) {
  Named<Variable> state;
  for (const Optimizer& optimizer : model.optimizers()) {
    for (const Variable& variable : optimizer.variables()) {
      if (variable.name() == "learning_rate") continue;
      state.emplace_back(sprint("{} {} ({})", optimizer.class_name(), state.size(), variable.name()), variable);
    }
  }
  return state;
}

bool is_from_estimator(const std::string& path) {
  try {
    return EstimatorCheckpoint(path).progress().global_step >= 0;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

bool is_random_state(const Variable& variable) { return variable.name() == SeedGenerator::global().state().name(); }

EstimatorCheckpoint::EstimatorCheckpoint(const std::string& path) : file_(KerasFile::open(path)) {
  file_.explaining("a checkpoint", [&] {
    extras_ = file_.extras().value_or(FileExtras());
    if (!extras_.state.contains("estimator")) fail("No Estimator wrote it.");
    const std::vector<int64_t> numbers = extras_.state["estimator"].as_ints();
    const auto is_sane = [](int64_t number) { return number >= 0 && number < int64_t{1} << 53; };
    if (numbers.size() != 4 || !std::ranges::all_of(numbers, is_sane))
      fail("Its global step and position are damaged.");
    progress_ = {numbers[0], {numbers[1], static_cast<uint32_t>(numbers[2]), numbers[3]}, extras_.state["source"]};
  });
}

const StoredArray& EstimatorCheckpoint::array(const std::string& name) const {
  const auto found = extras_.arrays.find(name);
  if (found == extras_.arrays.end()) fail("It lacks its array '{}'.", name);
  return found->second;
}

Named<Array> EstimatorCheckpoint::variables() const {
  return file_.explaining("a checkpoint", [&] {
    Named<Array> values;
    for (const auto& [name, key] : extras_.state.at("variables").as_dict())
      values.emplace_back(name, array(key.as_string()).read().copy());
    return values;
  });
}

void EstimatorCheckpoint::restore(const EstimatorModel& model, StepKind kind) const {
  std::vector<std::pair<Variable, Array>> plan;
  const auto take = [&](const std::string& name, const Variable& variable, const Config& keys) {
    constexpr std::string_view kAdvice = "Use the model_fn and params that wrote it, or another model_dir.";
    if (!keys.contains(name)) {
      fail("It has no '{}'. Layers are matched by name, so give those a name that only some modes make. {}", name,
           kAdvice);
    }
    const StoredArray& stored = array(keys[name].as_string());
    if (stored.shape != variable.shape()) {
      fail("Its '{}' has the shape {}, and model_fn's has {}. {}", name, stored.shape, variable.shape(), kAdvice);
    }
    plan.emplace_back(variable, stored.read().astype(variable.dtype()));
  };
  file_.explaining("a checkpoint", [&] {
    const Config& keys = extras_.state.at("variables");
    for (const auto& [name, variable] : model.named_variables()) {
      if (!is_random_state(variable) || (kind == StepKind::Train && keys.contains(name))) take(name, variable, keys);
    }
    if (kind != StepKind::Train) return;
    const Config::Dict& stored = extras_.state.at("optimizer").as_dict();
    const Named<Variable> state = optimizer_state(model);
    if (!std::ranges::equal(state.names(), stored, {}, {}, &Config::Entry::first)) {
      fail("It was trained with another optimizer than this {}, or trained other variables. Use another model_dir.",
           model.optimizers().front().class_name());
    }
    for (const auto& [name, variable] : state) take(name, variable, extras_.state["optimizer"]);
  });
  for (const auto& [variable, value] : plan) variable.assign(value);
}

void prepare_model_dir(const std::string& folder) {
  const std::string path = fs::path(folder) / file_name(0);
  make_folder_of(path);
  require_writable(path);
}

std::optional<std::string> latest_checkpoint_in(const std::string& folder) {
  const std::map<int64_t, std::string> found =
      folder.empty() ? std::map<int64_t, std::string>() : checkpoints_in(folder);
  return found.empty() ? std::nullopt : std::optional(found.rbegin()->second);
}

void save_estimator_checkpoint(const EstimatorModel& model, const TrainingProgress& progress, const std::string& folder,
                               int64_t keep) {
  FileExtras extras;
  const auto add = [&](const Named<Variable>& variables) {
    Config keys = Config::dict();
    for (const auto& [name, variable] : variables) {
      const std::string key = std::to_string(extras.arrays.size());
      extras.arrays[key] = {variable.shape(), [variable] { return variable.array(); }};
      keys.set(name, key);
    }
    return keys;
  };
  const auto& [step, data, source] = progress;
  extras.state.set("source", source);
  extras.state.set("estimator", Config::list({step, data.index, data.seed, data.first_batch}));
  extras.state.set("variables", add(model.named_variables()));
  extras.state.set("optimizer", add(optimizer_state(model)));
  const std::string path = fs::path(folder) / file_name(step);
  job::on_first_rank("looking for another's file", [&] {
    std::error_code error;
    if (fs::exists(path, error) && !is_from_estimator(path))
      fail<FileError>("Can't write '{}': no Estimator wrote the file that is there. Move it, or use another model_dir.",
                      path);
  });
  write_keras_archive(path, keras_object("layers", "Estimator", Config::dict()).set("registered_name", "Estimator"), {},
                      &extras);

  job::on_first_rank("removing old checkpoints", [&] {
    const std::map<int64_t, std::string> found = checkpoints_in(folder);
    const int64_t surplus = keep > 0 ? std::max<int64_t>(std::ssize(found) - keep, 0) : 0;
    std::error_code ignored;
    for (const auto& [old_step, old] : found | std::views::take(surplus)) {
      if (old != path && !is_write_protected(old) && is_from_estimator(old)) fs::remove(old, ignored);
    }
  });
}

}  // namespace tahr

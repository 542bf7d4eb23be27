#include "tahr/train/checkpoint.h"

#include <filesystem>

#include "tahr/core/engine_lock.h"
#include "tahr/core/job.h"
#include "tahr/formats/compile_state.h"
#include "tahr/formats/fingerprint.h"
#include "tahr/nn/model_impl.h"
#include "tahr/train/finite_weights.h"
#include "tahr/train/job_record.h"
#include "tahr/train/loader.h"
#include "tahr/train/resume_rules.h"

namespace tahr {
namespace {

/// The weights in the file's order, which is the same for a model and for its loaded copy.
Variables ordered_weights(const Model& model) { return Layout().in_order(model, model.weights()); }

/// What changes in training and is neither a weight nor an optimizer's.
Variables other_state(const Model& model) {
  Variables state = model.variables();
  state.erase(state.begin(), state.begin() + std::ssize(model.weights()));
  state.push_back(SeedGenerator::global().state());
  return state;
}

/// The counts of an epoch's steps, without its metrics.
Variables step_counts(const Model& model) {
  Variables totals = model.impl().epoch_totals();
  totals.resize(2);
  return totals;
}

Config types_to_config(const std::vector<TensorType>& types) {
  Config list = Config::list();
  for (const TensorType& type : types)
    list.push_back(Config::list({to_string(type.dtype), Config::list_of(type.shape)}));
  return list;
}

std::vector<TensorType> types_from_config(const Config& list) {
  std::vector<TensorType> types;
  for (const Config& type : list.as_list())
    types.push_back({parse_dtype(type.at(0).as_string()), Shape(type.at(1).as_ints())});
  return types;
}

Arrays values_of(const Variables& variables) {
  Arrays values;
  for (const Variable& variable : variables) values.push_back(variable.array());
  return values;
}

/// The state is JSON that refers to arrays by name.
class Writer {
 public:
  Writer(const Model& model, const Config& notes) : model_(model) {
    if (!model.built())
      fail("The model '{}' has no weights to save yet. Call it once, or give it an Input.", model.name());
    set("notes", notes);
    set("layers", fingerprint(model));
    set("states", add(values_of(other_state(model))));
    Config optimizers = Config::list();
    for (const Optimizer& optimizer : model.impl().optimizers()) optimizers.push_back(describe(optimizer));
    set("optimizers", optimizers);
  }

  void add_run(const Run& run, bool is_backup) {
    set("is_backup", is_backup);
    if (run.job) {
      Config job = run.job();
      // They are stored already, and by now with all their weights.
      job.erase("layers");
      set("job", job);
    }
    const auto& [epoch, step, data] = run.position;
    set("position", Config::list({epoch, step, data.index, data.seed, data.first_batch}));
    set("steps", run.steps ? Config(*run.steps) : Config());
    const BatchOf<TensorType>& types = run.batch_types;
    set("batch",
        Config::list({types_to_config(types.x), types_to_config(types.y), types_to_config(types.sample_weight)}));
    set("epochs", Config::list_of(run.history.epoch));
    Config history = Config::dict();
    for (const auto& [name, values] : run.history.history) history.set(name, Config::list_of(values));
    set("history", history);
    add_callbacks(run);
    if (step > 0) add_totals();
  }

  void write(const std::string& path, bool trace_code) const {
    save_model(model_, path, {.trace_code = trace_code, .extras = &extras_});
  }

 private:
  void set(std::string_view key, const Config& value) { extras_.state.set(key, value); }

  Config add(const StoredArray& array) {
    const std::string name = std::to_string(extras_.arrays.size());
    extras_.arrays[name] = array;
    return name;
  }
  Config add(const Array& array) { return add(StoredArray::of(array)); }
  Config add(const Variable& variable) {
    return add({variable.shape(), [variable] { return variable.array(); }});
  }

  template <class T>
  Config add(const std::vector<T>& items) {
    Config names = Config::list();
    for (const T& item : items) names.push_back(add(item));
    return names;
  }

  Config describe(const Optimizer& optimizer) {
    const Variables state = optimizer_state_to_store(model_, optimizer);
    if (state.empty()) {
      fail(
          "A checkpoint of '{}' can't hold its {}, which trains variables that aren't the model's. Make them with "
          "add_weight, or track their layer.",
          model_.name(), optimizer.class_name());
    }
    std::unordered_map<const void*, size_t> places;
    for (const Variable& weight : ordered_weights(model_)) places.emplace(weight.identity(), places.size());
    Config trained = Config::list();
    for (const Variable& weight : optimizer.trained_variables()) trained.push_back(places.at(weight.identity()));
    const std::optional<LossScale>& scale = optimizer.loss_scale();
    // What Keras can use is in the file already.
    return Config::dict({{"class_name", optimizer.class_name()},
                         {"learning_rate", optimizer.config()["learning_rate"]},
                         {"iterations", optimizer.iterations()},
                         {"trained", trained},
                         {"loss_scale", scale ? add(values_of(scale->state())) : Config()},
                         {"state", is_state_portable(model_, optimizer) ? Config() : add(state)}});
  }

  void add_callbacks(const Run& run) {
    Config callbacks = Config::dict();
    for (size_t place = 0; place < run.callbacks.size(); ++place) {
      const CallbackImpl& callback = run.callbacks[place].impl();
      const CallbackImpl::State state = callback.state();
      if (state.values.is_null() && state.arrays.empty()) continue;
      callbacks.set(
          next_callback_key(callbacks, callback.class_name()),
          Config::dict({{"values", state.values},
                        {"arrays", add(state.arrays)},
                        {"subject", state.subject},
                        {"awaits_epoch_end", run.ending && place > run.ending->callback && !callback.runs_last()}}));
    }
    set("callbacks", callbacks);
    if (!run.ending) return;
    Config scores = Config::dict();
    for (const auto& [name, value] : run.ending->scores) scores.set(name, value);
    set("epoch_scores", scores);
  }

  void add_totals() {
    set("step_counts", add(values_of(step_counts(model_))));
    Config metrics = Config::dict();
    for (const auto& [label, metric] : model_.impl().metrics()) {
      Config totals = Config::dict();
      for (const auto& [name, array] : metric.state()) totals.set(name, add(array));
      metrics.set(label, totals);
    }
    set("metrics", metrics);
  }

  Model model_;
  FileExtras extras_;
};

void keep_good_file(const Model& model, const std::string& path) {
  const std::optional<std::string> weight = first_non_finite(model.weights());
  if (!weight) return;
  job::on_first_rank("looking for an earlier checkpoint", [&] {
    std::error_code error;
    if (!std::filesystem::exists(path, error)) return;
    fail(
        "The checkpoint '{}' is left as it was, because the weight '{}' isn't finite. To keep these weights too, give "
        "another name.",
        path, *weight);
  });
}

using Assignments = std::vector<std::pair<Variable, StoredArray>>;

void plan(const Variables& variables, const std::vector<StoredArray>& stored, std::string_view what,
          Assignments& assignments) {
  if (!std::ranges::equal(variables, stored, {}, &Variable::shape, &StoredArray::shape)) {
    fail("{} doesn't fit the model's. Set the model up as it was, or start afresh without this file.", what);
  }
  for (size_t i = 0; i < stored.size(); ++i) {
    // A damaged array throws now, before anything has changed.
    stored[i].read();
    assignments.emplace_back(variables[i], stored[i]);
  }
}

void carry_out(const Assignments& assignments) {
  for (const auto& [variable, array] : assignments) variable.take(array.read());
}

FitPosition read_position(const Config& stored) {
  if (stored.is_null()) return {};
  const std::vector<int64_t> numbers = stored.as_ints();
  const auto is_sane = [](int64_t number) { return number >= 0 && number < int64_t{1} << 53; };
  if (numbers.size() != 5 || !std::ranges::all_of(numbers, is_sane)) fail("Its position, {}, is damaged.", stored);
  return {numbers[0], numbers[1], {numbers[2], static_cast<uint32_t>(numbers[3]), numbers[4]}};
}

}  // namespace

struct Checkpoint::Contents {
  KerasFile file;
  FileExtras extras;
  FitPosition position;
  History history;

  const StoredArray& array(const Config& name) const {
    const auto found = extras.arrays.find(name.as_string());
    if (found == extras.arrays.end()) fail("It lacks its array {}.", name);
    return found->second;
  }

  std::vector<StoredArray> arrays(const Config& names) const {
    std::vector<StoredArray> found;
    for (const Config& name : names.as_list()) found.push_back(array(name));
    return found;
  }

  BatchOf<TensorType> batch_types() const {
    const Config& parts = extras.state["batch"];
    if (parts.is_null()) return {};
    return {types_from_config(parts.at(0)), types_from_config(parts.at(1)), types_from_config(parts.at(2))};
  }

  /// Weights that wait for a first call, and most metrics, exist only once a step has been traced.
  void trace_step(const Model& model) const {
    if (model.compiled() && !batch_types().x.empty()) trace_train_step(model, batch_types());
  }

  static bool has_started_since(const Optimizer& optimizer, const Config& stored) {
    return stored.at("trained").as_list().empty() && !optimizer.trained_variables().empty();
  }

  void plan_optimizer(const Model& model, const Optimizer& optimizer, const Config& stored,
                      Assignments& assignments) const {
    if (stored.at("class_name") != Config(optimizer.class_name())) {
      fail("It was trained with {}, and the model is compiled with {}.", stored["class_name"], optimizer.class_name());
    }
    const Variables weights = ordered_weights(model);
    Variables trained;
    for (const int64_t place : stored.at("trained").as_ints()) {
      if (place < 0 || place >= std::ssize(weights)) fail("Its optimizer trains a weight that the model lacks.");
      trained.push_back(weights[place]);
    }
    if (!stored["loss_scale"].is_null()) {
      const LossScale scale = optimizer.loss_scale().value_or(LossScale());
      optimizer.set_loss_scale(scale);
      plan(scale.state(), arrays(stored["loss_scale"]), "Its loss scale", assignments);
    }
    if (has_started_since(optimizer, stored)) return;
    if (!trained.empty()) optimizer.build(trained);
    const Config& own = stored["state"];
    plan(optimizer_state_to_store(model, optimizer),
         own.is_null() ? numbered_arrays(file.weights, kOptimizerGroup) : arrays(own), "Its optimizer's state",
         assignments);
  }

  void restore(const Model& model) const {
    const Config& state = extras.state;
    if (!model.built()) trace_step(model);
    if (!model.built()) fail("The model '{}' has no weights yet. Call it once, or give it an Input.", model.name());
    if (const auto difference = first_difference(state.at("layers"), fingerprint(model))) {
      fail("It is from a different model: {}. Use another folder or file for '{}', or delete this one.", *difference,
           model.name());
    }
    require_same_order(model, file);
    Assignments assignments;
    plan(other_state(model), arrays(state.at("states")), "Its random and recurrent state", assignments);
    const std::vector<Optimizer> optimizers = model.impl().optimizers();
    const Config::List& stored = state.at("optimizers").as_list();
    for (size_t i = 0; i < std::min(optimizers.size(), stored.size()); ++i)
      plan_optimizer(model, optimizers[i], stored[i], assignments);
    read_weights(model, file, Layout(), {});
    carry_out(assignments);
    for (size_t i = 0; i < std::min(optimizers.size(), stored.size()); ++i) {
      if (!has_started_since(optimizers[i], stored[i])) continue;
      for (const Variable& variable : optimizers[i].variables()) variable.reset();
      if (stored[i]["learning_rate"].is_number())
        optimizers[i].set_learning_rate(stored[i]["learning_rate"].as_double());
    }
  }

  void restore_totals(const Model& model) const {
    const Config& stored = extras.state.at("metrics");
    const auto is_missing = [&](const Config::Entry& entry) { return !model.impl().metrics().contains(entry.first); };
    if (std::ranges::any_of(stored.as_dict(), is_missing)) trace_step(model);
    model.impl().reset_metrics();
    Assignments assignments;
    plan(step_counts(model), arrays(extras.state.at("step_counts")), "Its count of steps", assignments);
    carry_out(assignments);
    for (const auto& [label, metric] : model.impl().metrics()) {
      if (!stored.contains(label)) continue;
      Named<Array> totals;
      for (const auto& [name, total] : stored[label].as_dict()) totals.emplace_back(name, array(total).read());
      metric.set_state(totals);
    }
  }

  /// Throws before anything has changed, if the run can't go on from here.
  void require_fitting(const Run& run, const Config& job, bool as_backup) const {
    const Config& state = extras.state;
    if (as_backup && state["is_backup"] == Config(false)) {
      fail(
          "It isn't a backup, and a backup there would replace it. Use another folder, and ResumeFrom to go on from "
          "it.");
    }
    const Config& steps = state["steps"];
    const bool is_midway = position.step > 0 || position.data.first_batch > 0;
    const std::string way_on =
        sprint("To go on with it, run the job as it was. To start this one, {}. load_weights takes only its weights.",
               as_backup ? "give it another folder, or delete this file" : "leave out ResumeFrom");
    if (is_midway && run.steps && !steps.is_null() && steps != Config(*run.steps)) {
      fail(
          "It stopped partway through the data, in epochs of {} steps, and this run's have {}: the data or the batch "
          "size differs. {}",
          steps, *run.steps, way_on);
    }
    Config compared = job;
    if (!as_backup && job.is_dict()) {
      for (const char* key :
           {"optimizers", "trained_weights", "metrics", "validation_data", "validation_steps", "validation_freq"})
        compared.erase(key);
    }
    if (const auto difference = as_backup || is_midway ? job_difference(state["job"], compared) : std::nullopt) {
      fail("It is {} another job: {}. {}", as_backup ? "the backup of" : "from partway through the data of",
           *difference, way_on);
    }
    if (const int64_t reached = position.epoch + (position.step > 0 ? 1 : 0); reached > run.epochs) {
      fail("It is past the {} asked for, which count from the start of the job. Ask for {} or more. {}",
           count_of(run.epochs, "epoch"), reached, way_on);
    }
  }

  void resume(Run& run, bool as_backup) const {
    const Config job = run.job ? continued_job(extras.state, run) : Config();
    require_fitting(run, job, as_backup);
    const std::vector<std::optional<double>> rates = new_learning_rates(extras.state, run);
    restore(run.model);
    const std::vector<Optimizer> optimizers = run.model.impl().optimizers();
    for (size_t i = 0; i < rates.size(); ++i) {
      if (rates[i]) optimizers[i].set_learning_rate(*rates[i]);
    }
    if (extras.state["position"].is_null()) return;
    if (position.step > 0) restore_totals(run.model);
    if (run.job) run.job = [job] { return job; };
    run.position = position;
    run.history = history;
    run.is_resumed = true;
    run.batch_types = batch_types();
  }

  /// Gives each callback its state, and says which of them had yet to hear that the epoch ended.
  std::vector<bool> restore_callbacks(const Run& run) const {
    std::vector<bool> awaits_epoch_end;
    for (const Config& stored : match_callbacks(extras.state, run)) {
      CallbackImpl& callback = run.callbacks[awaits_epoch_end.size()].impl();
      awaits_epoch_end.push_back(stored["awaits_epoch_end"] == Config(true) && !history.epoch.empty());
      if (stored.is_null()) continue;
      CallbackImpl::State state{stored["values"]};
      for (const StoredArray& each : arrays(stored.at("arrays"))) state.arrays.push_back(each.read().copy());
      callback.restore(state);
    }
    return awaits_epoch_end;
  }

  void take_over(Run& run, bool as_backup) const {
    Scores scores;
    std::vector<bool> awaits_epoch_end;
    file.explaining("a checkpoint", [&] {
      resume(run, as_backup);
      if (extras.state["position"].is_null()) return;
      awaits_epoch_end = restore_callbacks(run);
      if (extras.state["epoch_scores"].is_null()) return;
      for (const auto& [name, value] : extras.state["epoch_scores"].as_dict()) scores.entry(name) = value.as_double();
    });
    if (extras.state["position"].is_null()) return;
    if (std::ranges::count(awaits_epoch_end, true) > 0)
      run.end_epoch(history.epoch.back(), scores, [&](size_t place) -> bool { return awaits_epoch_end[place]; });
    for (const Callback& callback : run.callbacks) callback.impl().on_resume(run);
  }
};

void save_checkpoint(const Model& model, const std::string& path, const Config& notes) {
  const EngineLock lock;
  const Writer writer(model, notes);
  keep_good_file(model, path);
  writer.write(path, notes.is_null());
}

void save_checkpoint(const Run& run, const std::string& path, const Config& notes) {
  const EngineLock lock;
  Writer writer(run.model, notes);
  writer.add_run(run, false);
  keep_good_file(run.model, path);
  writer.write(path, notes.is_null());
}

std::function<void(const std::string&)> prepare_backup(const Run& run) {
  const EngineLock lock;
  Writer writer(run.model, {});
  writer.add_run(run, true);
  return [writer = std::move(writer)](const std::string& path) { writer.write(path, false); };
}

Checkpoint::Checkpoint(const std::string& path) {
  Contents contents{KerasFile::open(path)};
  contents.file.explaining("a checkpoint", [&] {
    const std::optional<FileExtras> extras = contents.file.extras();
    if (!extras) fail("It is a model without the state of its training. Open it with load_model.");
    contents.extras = *extras;
    contents.position = read_position(extras->state["position"]);
    if (extras->state["history"].is_null()) return;
    contents.history.epoch = extras->state.at("epochs").as_ints();
    for (const auto& [name, values] : extras->state["history"].as_dict()) {
      std::vector<double>& scores = contents.history.history.entry(name);
      for (const Config& value : values.as_list()) scores.push_back(value.as_double());
    }
  });
  contents_ = std::make_shared<const Contents>(std::move(contents));
}

const FitPosition& Checkpoint::position() const { return contents_->position; }
const History& Checkpoint::history() const { return contents_->history; }
const Config& Checkpoint::notes() const { return contents_->extras.state["notes"]; }

void Checkpoint::restore(const Model& model) const {
  contents_->file.explaining("a checkpoint", [&] { contents_->restore(model); });
}

Model Checkpoint::load_model(const LoadOptions& options) const {
  const Model model = tahr::load_model(contents_->file.path, options);
  restore(model);
  return model;
}

void Checkpoint::resume(Run& run) const { contents_->take_over(run, false); }
void Checkpoint::resume_backup(Run& run) const { contents_->take_over(run, true); }

}  // namespace tahr

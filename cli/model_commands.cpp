// summary, convert, predict, evaluate and fit.

#include <cmath>
#include <filesystem>

#include "cli/backup.h"
#include "cli/by_name.h"
#include "cli/image_inputs.h"
#include "cli/inputs.h"
#include "tahr/core/atomic_file.h"
#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/data/npy.h"
#include "tahr/data/table.h"
#include "tahr/formats/attachments.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/saving.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/score_kind.h"
#include "tahr/nn/summary.h"
#include "tahr/top/export.h"
#include "tahr/train/curves.h"
#include "tahr/train/finite_weights.h"
#include "tahr/train/fit.h"
#include "tahr/train/tensorboard.h"

namespace tahr::cli {
namespace {

int verbosity(const Options& options) { return options.quiet ? 0 : 1; }

bool has_ending(const std::string& path, std::string_view ending) { return lowercase(path).ends_with(ending); }

void require_saveable(const Options& options, const std::string& path) {
  require_not_read(options, "--out", path);
  if (!is_weights_path(path)) return require_model_path(path);
  require_writable(path);
  if (resolved_path(path) == resolved_path(options.model)) {
    fail("'{}' holds a whole model, and a file of that name would get its weights alone. Choose another name.", path);
  }
}

void save(const Model& model, const std::string& path) {
  is_weights_path(path) ? model.save_weights(path) : model.save(path);
}

void require_prediction_paths(const Options& options) {
  Words taken;
  for (const std::string& path : options.out) {
    require_writable(path);
    if (!has_ending(path, ".npy") && !has_ending(path, ".csv") && !has_ending(path, ".txt")) {
      fail("Can't tell which format to write '{}' in. End its name with .npy or .csv, or .txt for class names.", path);
    }
    require_not_read(options, "--out", path);
    if (resolved_path(path) == resolved_path(options.model) || std::ranges::count(taken, resolved_path(path)) > 0) {
      fail("--out would replace '{}', which this call already uses. Choose another name.", path);
    }
    taken.push_back(resolved_path(path));
  }
}

/// The same optimizer and state at a constant rate, even if it had a schedule.
Optimizer at_rate(const Optimizer& original, double rate, Variables weights) {
  const Optimizer changed =
      optimizer_registry().create(original.class_name(), Config(original.config()).set("learning_rate", rate));
  std::erase_if(weights, [&](const Variable& weight) { return original.decays(weight); });
  if (!weights.empty()) changed.exclude_from_weight_decay(weights);
  changed.set_loss_scale(original.loss_scale());
  if (original.trained_variables().empty()) return changed;
  changed.build(original.trained_variables());
  const Variables from = original.variables();
  const Variables to = changed.variables();
  to.front().assign(from.front());
  // The slots come after the iteration count and the rate, which a schedule leaves out.
  for (size_t back = 1; back + 2 <= to.size(); ++back) to[to.size() - back].assign(from[from.size() - back]);
  return changed;
}

/// Losses that are given by name replace the file's for those outputs alone.
PerOutput<Loss> chosen_losses(const Options& options, const Model& model) {
  PerOutput<Loss> losses;
  for (const std::string& item : options.loss) {
    const auto [output, name] = split_name(item);
    if (!output.empty() && std::ranges::count(losses, output, &ForOutput<Loss>::output) > 0) {
      fail("--loss names the output '{}' twice.", output);
    }
    losses.emplace_back(output, Loss(name));
  }
  if (std::ranges::count(losses, "", &ForOutput<Loss>::output) > 0) return losses;
  const Words names = model.output_names();
  for (size_t i = 0; i < names.size(); ++i) {
    const Loss stored = compiled_loss(model, i);
    if (stored.defined() && std::ranges::count(losses, names[i], &ForOutput<Loss>::output) == 0)
      losses.emplace_back(names[i], stored);
  }
  return losses;
}

/// Compiles the model again if an option overrides what its file holds.
void apply_overrides(const Options& options, const Model& model) {
  const bool overrides = !options.optimizer.empty() || options.learning_rate || !options.loss.empty() ||
                         !options.metrics.empty() || options.steps_per_execution;
  if (model.compiled() && !overrides) return;
  if (!model.compiled() && options.loss.empty() && (!options.y.empty() || reads_images(options))) {
    fail("'{}' holds no loss that tahr can use. Name one with --loss, as in --loss mse.", options.model);
  }
  CompileOptions compile = model.compiled() ? model.compile_options() : CompileOptions();
  if (!options.optimizer.empty()) compile.optimizer = options.optimizer;
  if (!compile.optimizer.defined()) compile.optimizer = CompileOptions().optimizer;
  if (options.learning_rate) compile.optimizer = at_rate(compile.optimizer, *options.learning_rate, model.weights());
  if (!options.loss.empty()) {
    compile.loss = chosen_losses(options, model);
    compile.kept.erase(legacy::kOwnSteps);
  }
  if (!options.metrics.empty()) {
    compile.metrics.clear();
    for (const std::string& item : options.metrics) {
      const auto [output, name] = split_name(item);
      compile.metrics.emplace_back(output, Metric(name));
    }
    compile.weighted_metrics.clear();
  }
  compile.steps_per_execution = options.steps_per_execution.value_or(compile.steps_per_execution);
  model.compile(compile);
}

/// Weights that have turned NaN aren't worth more epochs, and must not replace a good file.
struct RefuseBadLoss : CallbackImpl {
  void on_epoch_end(Run& /*run*/, int64_t epoch, Scores& scores) override {
    if (!scores.contains("loss") || std::isfinite(scores["loss"])) return;
    fail<Error>("Training stopped after epoch {}, because the loss is {}. {}", epoch + 1, scores["loss"],
                has_backup ? "The model wasn't saved. To try other options, name another --backup folder."
                           : "Nothing was saved.");
  }

  bool has_backup = false;
};

Callback log_callback(const Options& options) {
  TensorBoardOptions logs{.histogram_freq = options.log_weights ? 1 : 0, .write_images = options.log_weights};
  if (options.log_steps) logs.update_freq = *options.log_steps;
  return TensorBoard(options.log_dir, logs);
}

std::unique_ptr<BatchSource> prediction_batches(const Options& options, const Model& model) {
  if (reads_images(options))
    return std::make_unique<ImageBatches>(image_batches(unlabelled_images(options), options, model));
  const Batch data = read_data(options, model);
  if (!model.built()) model.build(data.x.front().shape());
  return std::make_unique<ArrayBatches>(data, batch_size_for(options, model));
}

History fit_on_images(const Options& options, const Model& model, FitOptions fit) {
  ImageList training = labelled_images(options, model);
  if (options.validation_split > 0) {
    ImageList validation;
    std::tie(training, validation) = training.split(options.validation_split);
    fit.validation_data = image_batches(validation, options, model);
  }
  return model.fit(image_batches(training, options, model, true), fit);
}

History fit_on_files(const Options& options, const Model& model, FitOptions fit) {
  const Batch data = read_data(options, model);
  fit.batch_size = batch_size_for(options, model);
  fit.validation_split = options.validation_split;
  fit.shuffle = !options.no_shuffle;
  fit.sample_weight = data.sample_weight;
  return model.fit(data.x, data.y, fit);
}

/// The inputs or the outputs, in the order that files go by.
void list_ends(Result& result, const char* key, const Words& names, const Tensors& ends) {
  result.json.set(lowercase(key), Config::list_of(names));
  if (names.size() < 2) return;
  Words parts;
  for (size_t i = 0; i < names.size(); ++i) parts.push_back(sprint("{} {}", printable(names[i]), ends[i].shape()));
  result.text += sprint("{}, in order: {}\n", key, join(parts));
}

/// A line for each row.
void write_class_names(const std::string& path, const Words& names) {
  const auto spans_lines = [](const std::string& name) { return name.find_first_of("\r\n") != std::string::npos; };
  if (const auto found = std::ranges::find_if(names, spans_lines); found != names.end()) {
    fail("The class name '{}' has a line break, so it can't be a line of '{}'. Write the scores to a .csv file.",
         printable(*found), path);
  }
  write_file(path, join(names, "\n") + "\n");
}

Result scores_result(const Scores& scores) {
  Result result{.json = Config::dict()};
  for (const auto& [name, value] : scores) {
    result.text += sprint("{}: {:.6g}\n", name, value);
    result.json.set(name, value);
  }
  return result;
}

}  // namespace

Result run_summary(const Options& options) {
  const auto on_host = Strategy("cpu").scope();
  const Model model = open_model(options);
  const ModelSummary summary = summarize(model);
  Result result{.json = summary.to_config()};
  if (model.impl().graph()) {
    list_ends(result, "Inputs", model.input_names(), model.inputs());
    list_ends(result, "Outputs", model.output_names(), model.outputs());
  }
  result.text += summary.str();
  return result;
}

Result run_convert(const Options& options) {
  const auto on_host = Strategy("cpu").scope();
  const std::string& out = options.out.front();
  const bool exports = is_export_path(out);
  if (!exports && (options.batch_size || options.length))
    fail("--batch-size and --length are for .onnx and .mlir files.");
  exports ? require_writable(out) : require_saveable(options, out);
  if (exports && resolved_path(out) == resolved_path(options.model))
    fail("'{}' is the model itself. Choose another name.", out);
  const Model model = exports ? open_trained_model(options, false) : open_model(options);
  std::error_code ignored;
  if (const auto weight = std::filesystem::exists(out, ignored) ? first_non_finite(model.weights()) : std::nullopt) {
    fail("The weight '{}' of '{}' isn't finite, so it won't replace '{}'. Choose a new name.", *weight, options.model,
         out);
  }
  exports ? export_model(model, out, {options.batch_size, options.length}) : save(model, out);
  return {sprint("Wrote {}\n", out), Config::dict({{"out", out}})};
}

Result run_predict(const Options& given) {
  const auto scope = chosen_strategy(given).scope();
  // The loss tells whether the scores are logits.
  const bool writes_names =
      std::ranges::any_of(given.out, [](const std::string& path) { return has_ending(path, ".txt"); });
  const Model model = open_trained_model(given, writes_names);
  Options options = in_model_order(given, model);
  // A model without an input shape knows its outputs only once it has seen the data.
  std::unique_ptr<BatchSource> batches = model.built() ? nullptr : prediction_batches(options, model);
  options.out = outputs_in_model_order(options, model);
  require_prediction_paths(options);
  const Words names = model.output_names();
  for (const std::string& path : options.out) {
    if (!has_ending(path, ".txt") || attached_label_encoder(model)) continue;
    fail("'{}' holds no class names to write to '{}'. End that name with .npy or .csv.", options.model, path);
  }
  if (!batches) batches = prediction_batches(options, model);
  const Arrays outputs = model.predict_all(*batches, {.verbose = verbosity(options)});

  Result result;
  Config written = Config::list();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& path = options.out[i];
    if (has_ending(path, ".txt")) {
      write_class_names(path, attached_label_encoder(model, names[i]).value().decode(outputs[i]));
    } else {
      has_ending(path, ".csv") ? write_csv(path, outputs[i]) : write_npy(path, outputs[i]);
    }
    result.text += sprint("Wrote {}: {} {}\n", path, outputs[i].dtype(), outputs[i].shape());
    written.push_back(Config::dict({{"name", names[i]},
                                    {"path", path},
                                    {"dtype", to_string(outputs[i].dtype())},
                                    {"shape", Config::list_of(outputs[i].shape())}}));
  }
  result.json = Config::dict({{"outputs", written}});
  if (const auto* images = dynamic_cast<const ImageBatches*>(batches.get())) {
    result.text += "The rows follow the images, folder by folder and by name. --json lists them.\n";
    result.json.set("files", Config::list_of(images->images().paths));
  }
  return result;
}

Result run_evaluate(const Options& given) {
  const auto scope = chosen_strategy(given).scope();
  const Model model = open_trained_model(given);
  apply_overrides(given, model);
  const Options options = in_model_order(given, model);
  if (reads_images(options)) {
    const ImageBatches batches = image_batches(labelled_images(options, model), options, model);
    return scores_result(model.evaluate(batches, {.verbose = verbosity(options)}));
  }
  const Batch data = read_data(options, model);
  return scores_result(model.evaluate(data.x, data.y,
                                      {.batch_size = batch_size_for(options, model),
                                       .sample_weight = data.sample_weight,
                                       .verbose = verbosity(options)}));
}

Result run_fit(const Options& options) {
  const std::string& out = options.out.front();
  std::optional<FitBackup> backup;
  if (!options.backup.empty()) backup.emplace(options);
  require_saveable(options, out);
  if (!options.plot.empty()) {
    if (!has_ending(options.plot, ".svg")) fail("--plot draws SVG. End the name '{}' with .svg.", options.plot);
    require_not_read(options, "--plot", options.plot);
    require_writable(options.plot);
  }
  const auto scope = chosen_strategy(options).scope();
  const Model model = open_model(options);
  apply_overrides(options, model);
  RefuseBadLoss guard;
  guard.has_backup = backup.has_value();
  FitOptions fit{.epochs = options.epochs, .callbacks = {guard}, .verbose = verbosity(options)};
  if (!options.log_dir.empty()) fit.callbacks.push_back(log_callback(options));
  if (backup) fit.callbacks.push_back(backup->callback());
  const Options data = in_model_order(options, model);
  const History history = reads_images(data) ? fit_on_images(data, model, fit) : fit_on_files(data, model, fit);
  // The last step's loss comes before its update.
  if (const std::optional<std::string> weight = first_non_finite(model.weights())) {
    fail<Error>(
        "The weight '{}' isn't finite after the last step, so the model wasn't saved. Look for NaN in the data, or "
        "lower --learning-rate.",
        *weight);
  }
  save(model, out);
  if (!options.plot.empty()) write_file(options.plot, learning_curves_svg(history));
  if (backup) backup->remove();

  Scores last;
  Config by_epoch = Config::dict();
  for (const auto& [name, values] : history.history) {
    last.emplace_back(name, values.back());
    by_epoch.set(name, Config::list_of(values));
  }
  Result result = scores_result(last);
  result.text += sprint("Wrote {}\n", out);
  result.json.set("history", by_epoch).set("out", out);
  return result;
}

}  // namespace tahr::cli

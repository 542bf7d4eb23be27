#include "tahr/formats/compile_settings.h"

#include <set>

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/formats/carried/losses.h"
#include "tahr/formats/carried/stand_ins.h"
#include "tahr/formats/layout.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/model_graph.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/optimizer_impl.h"

namespace tahr {
namespace {

using OutputNames = std::vector<std::string>;

// The keys of `CompileOptions::kept`, beside "metrics" and "weighted_metrics", which list {output, place, stored}.
/// Settings that have no effect in tahr, such as `jit_compile`.
constexpr const char* kOtherSettings = "settings";
/// The losses, metrics and optimizers that tahr can't make and that the file offered to Keras.
constexpr const char* kOfferedToKeras = "offered_to_keras";

/// In tahr's own settings: the positions of the weights that `exclude_from_weight_decay` spares.
constexpr const char* kUndecayed = "tahr_undecayed";

constexpr const char* kPerOutputKeys[] = {"loss", "loss_weights", "metrics", "weighted_metrics"};

std::string label_of(const Config& stored) {
  const bool is_function = stored.is_dict() && stored["class_name"] == "function";
  const Config& name = stored.is_dict() ? stored[is_function ? "config" : "class_name"] : stored;
  return name.is_string() ? name.as_string() : stored.str();
}

bool holds_value(const Config& whole, const Config& part) {
  bool found = false;
  legacy::rewritten(whole, [&](const Config& value) { return found = found || value == part; });
  return found;
}

/// The settings that Keras 3 finds in a file. It may fail on those of Keras 2.
Config offered_to_keras(const KerasFile& file) {
  if (file.origin.before(3)) return {};
  if (!file.layer_list) return legacy::plain(file.model["compile_config"]);
  const auto& texts = file.weights.at("").texts;
  return texts.contains("training_config") ? legacy::plain(Config::parse(texts.at("training_config"))) : Config();
}

Loss make_loss(const Config& stored, const FileOrigin& origin) {
  return Loss::from_config(legacy::upgrade_measure(stored, loss_registry(), origin));
}

Metric make_metric(const Config& stored, const FileOrigin& origin) {
  return Metric::from_config(legacy::upgrade_measure(stored, metric_registry(), origin));
}

Optimizer make_optimizer(const Config& stored, const FileOrigin& origin) {
  legacy::refuse_lookalike(stored, optimizer_registry(), origin);
  if (stored.is_dict()) legacy::refuse_lookalike(stored["config"]["learning_rate"], ScheduleKind::registry(), origin);
  return optimizer_registry().from_config(legacy::upgrade_optimizer(stored, origin));
}

/// Stands in for an optimizer that tahr can't train with, so that the model still evaluates and saves.
class WithheldOptimizer : public OptimizerImpl {
 public:
  WithheldOptimizer(const Config& stored, std::string message, Optimizer paused = {})
      : OptimizerImpl(label_of(stored) + " (unavailable)"),
        stored(stored),
        paused(std::move(paused)),
        message_(std::move(message)) {}

  Config stored;
  Optimizer paused;

 private:
  void update(const Variable&, const Tensor&, const Variables&, const Step&) override { throw InputError(message_); }

  std::string message_;
};

Config stored_form(const Optimizer& optimizer) {
  if (const auto* withheld = dynamic_cast<const WithheldOptimizer*>(&optimizer.impl())) return withheld->stored;
  Config stored = keras_object("optimizers", optimizer.class_name(), optimizer.config());
  const bool is_built_in = optimizer_registry().contains(optimizer.class_name());
  return is_built_in ? stored : stored.set("module", {}).set("registered_name", optimizer.class_name());
}

OutputNames numbered_outputs(size_t count) {
  OutputNames names;
  for (size_t i = 1; i <= count; ++i) names.push_back(sprint("output_{}", i));
  return names;
}

/// A subclass's outputs are known only at its first step, so its settings are taken at their word.
OutputNames outputs_implied_by(const Config& compile) {
  std::set<std::string> keys;
  size_t count = 1;
  for (const std::string_view key : kPerOutputKeys) {
    const Config& setting = compile[key];
    if (setting.is_dict() && !setting.contains("class_name")) {
      for (const auto& [name, value] : setting.as_dict()) keys.insert(name);
    }
    if (setting.is_list() && (key.starts_with("loss") || std::ranges::any_of(setting.as_list(), &Config::is_list))) {
      count = std::max(count, setting.as_list().size());
    }
  }
  return keys.empty() ? numbered_outputs(count) : OutputNames(keys.begin(), keys.end());
}

class SettingsReader {
 public:
  SettingsReader(const Model& model, const KerasFile& file, const OutputNames& outputs)
      : model_(model),
        file_(file),
        stored_(legacy::plain(file.compile)),
        offered_(offered_to_keras(file)),
        lacks_steps_(carried::StandIn::of(model)
                         ? model.impl().has_own_steps()
                         : stored_.contains(legacy::kOwnSteps) && model.impl().class_with_own_steps().empty()),
        has_graph_(model.impl().graph() != nullptr),
        stored_outputs_(has_graph_ ? outputs : outputs_implied_by(stored_)),
        outputs_(has_graph_ ? model.output_names() : stored_outputs_) {}

  CompileOptions read(const Variables& weights) {
    read_optimizer(weights);
    read_losses();
    options_.metrics = read_metrics("metrics");
    options_.weighted_metrics = read_metrics("weighted_metrics");
    read_other_settings();
    return options_;
  }

 private:
  std::vector<legacy::Setting> items(const std::string& key) const {
    return legacy::settings_per_output(stored_, key, stored_outputs_, file_.origin);
  }

  void keep(const std::string& key, const Config& item) {
    Config list = options_.kept[key];
    list.push_back(item);
    options_.kept.set(key, list);
  }

  /// Gives what tahr can't make in the form that it is written back in.
  Config to_write_back(const Config& stored, std::string_view module) {
    if (!holds_value(offered_, stored)) {
      // As a bare name, Keras 2's function would be taken for Keras 3's class.
      return stored.is_string() && file_.origin.before(3) ? legacy::with_module(stored, module).set("module", {})
                                                          : stored;
    }
    const Config spelled = file_.layer_list && !file_.origin.is_tahr ? legacy::with_module(stored, module) : stored;
    keep(kOfferedToKeras, spelled);
    return spelled;
  }

  void read_optimizer(const Variables& weights) {
    Config stored = stored_[stored_.contains("optimizer") ? "optimizer" : "optimizer_config"];
    if (stored.is_null()) return;
    std::optional<LossScale> scale;
    if (label_of(stored).starts_with("LossScaleOptimizer")) {
      Config settings = Config::dict();
      for (const char* key : {"initial_scale", "dynamic_growth_steps"}) {
        if (!stored.at("config")[key].is_null()) settings.set(key, stored["config"][key]);
      }
      scale.emplace(Fields::read<LossScaleOptions>("LossScaleOptimizer", settings));
      stored = stored.at("config").at("inner_optimizer");
    }
    if (const auto cause = refusal([&] { options_.optimizer = make_optimizer(stored, file_.origin); })) {
      options_.optimizer = WithheldOptimizer(
          to_write_back(stored, "optimizers"),
          sprint("'{}' was compiled with an optimizer that tahr can't make, so the model predicts and evaluates but "
                 "doesn't train. Compile it with an optimizer, or give --optimizer. {}",
                 file_.path, *cause));
    }
    // Without a loss to refuse, it would train on what its layers add.
    if (lacks_steps_ && stored_["loss"].is_null()) {
      options_.optimizer = WithheldOptimizer(
          stored,
          sprint("'{}' trains with steps of the author's own. Give the class {} in custom_objects, or compile it.",
                 file_.path, class_with_steps()));
    }
    options_.optimizer.set_loss_scale(scale);
    if (!stored_.contains(kUndecayed)) return;
    Variables spared;
    for (const int64_t place : stored_[kUndecayed].as_ints()) {
      if (place < 0 || place >= std::ssize(weights)) fail("Its optimizer spares a weight that the model lacks.");
      spared.push_back(weights[place]);
    }
    options_.optimizer.exclude_from_weight_decay(spared);
  }

  Config class_with_steps() const {
    return stored_.contains(legacy::kOwnSteps) ? stored_[legacy::kOwnSteps] : model_.class_name();
  }

  Loss loss_or_refusal(const Config& stored) {
    Loss loss;
    const auto cause = refusal([&] { loss = make_loss(stored, file_.origin); });
    if (cause && !lacks_steps_ && carried::carried_loss(model_, stored))
      return *carried::carried_loss(model_, to_write_back(stored, "losses"));
    if (!cause && (!lacks_steps_ || !loss.defined())) return loss;
    const std::string message = sprint(
        "'{}' was compiled with {}, so the model predicts but doesn't train or evaluate. Compile it with a loss, or "
        "give --loss. {}",
        file_.path, cause ? "a loss that tahr can't make" : "steps of the author's own",
        cause.value_or(sprint("For those steps, give the class {} in custom_objects.", class_with_steps())));
    return {to_write_back(stored, "losses"), label_of(stored),
            [message](const Tensor&, const Tensor&) -> Tensor { throw InputError(message); }};
  }

  /// A model with a graph gets a value for each output, in order. A subclass gets them as they were given.
  template <class T, class Make>
  PerOutput<T> read_each(const std::string& key, Make make) {
    PerOutput<T> values;
    const std::vector<legacy::Setting> found = items(key);
    if (std::ranges::all_of(found, &Config::is_null, &legacy::Setting::stored)) return values;
    for (const auto& [output, stored] : found) {
      if (has_graph_ || !output || stored_[key].is_list()) {
        values.insert(values.end(), has_graph_ && !output ? outputs_.size() : 1, ForOutput<T>("", make(stored)));
      } else if (!stored.is_null()) {
        values.emplace_back(outputs_[*output], make(stored));
      }
    }
    return values;
  }

  void read_losses() {
    options_.loss = read_each<Loss>("loss", [&](const Config& stored) { return loss_or_refusal(stored); });
    const auto or_one = [](const Config& weight) { return weight.is_null() ? 1.0 : weight.as_double(); };
    for (const auto& weight : read_each<double>("loss_weights", or_one)) {
      options_.loss_weights.emplace_back(weight.output, weight.value);
    }
  }

  PerOutput<Metric> read_metrics(const std::string& key) {
    PerOutput<Metric> metrics;
    size_t place = 0;
    for (const legacy::Setting& item : items(key)) {
      const bool is_for_all = !item.output || (outputs_.size() == 1 && (has_graph_ || stored_[key].is_list()));
      const std::string output = is_for_all ? "" : outputs_.at(*item.output);
      if (const auto cause = refusal([&] { metrics.emplace_back(output, make_metric(item.stored, file_.origin)); })) {
        warn(sprint("The metric '{}' of '{}' isn't computed. Saving keeps it. {}", label_of(item.stored), file_.path,
                    *cause));
        keep(key,
             Config::dict({{"output", output}, {"place", place}, {"stored", to_write_back(item.stored, "metrics")}}));
      }
      ++place;
    }
    return metrics;
  }

  void read_other_settings() {
    Config others = stored_;
    for (const char* key : kPerOutputKeys) others.erase(key);
    for (const char* key : {"optimizer", "optimizer_config", kUndecayed, legacy::kOwnSteps}) others.erase(key);
    if (lacks_steps_ && stored_.contains(legacy::kOwnSteps))
      options_.kept.set(legacy::kOwnSteps, stored_[legacy::kOwnSteps]);
    const Config steps = others["steps_per_execution"];
    // It changes no result, so a number that tahr doesn't take needn't stop the training.
    if (steps.is_int() && steps.as_int() >= 1 && steps.as_int() <= kMostStepsPerExecution) {
      options_.steps_per_execution = static_cast<int>(steps.as_int());
      others.erase("steps_per_execution");
    }
    // Keras 3's compile refuses those of Keras 2.
    if (!file_.origin.before(3)) options_.kept.set(kOtherSettings, others);
  }

  const Model& model_;
  const KerasFile& file_;
  Config stored_;
  Config offered_;
  bool lacks_steps_;
  bool has_graph_;
  OutputNames stored_outputs_;
  OutputNames outputs_;
  CompileOptions options_;
};

bool has_added_loss(const Model& model) {
  return std::ranges::any_of(model.flatten(), [](const Layer& layer) {
    const ModelGraph* graph = is_described(layer) ? Model(layer).impl().graph() : nullptr;
    return graph && std::ranges::any_of(graph->extras, [](const Tensor& extra) {
             return LayerCall::of(extra).layer.class_name() == "AddLoss";
           });
  });
}

class SettingsWriter {
 public:
  SettingsWriter(const Model& model, bool for_h5)
      : model_(model), options_(model.compile_options()), for_h5_(for_h5), has_graph_(model.impl().graph() != nullptr) {
    for (const auto& [output, loss] : options_.loss) losses_.emplace_back(output, loss_config(loss));
    for (const auto& weight : options_.present_loss_weights()) weights_.emplace_back(weight.output, weight.value);
    metrics_ = metric_configs(options_.metrics, "metrics");
    weighted_metrics_ = metric_configs(options_.weighted_metrics, "weighted_metrics");
    name_outputs();
  }

  StoredCompile write() const {
    const Config own = settings(false);
    const bool is_portable =
        is_optimizer_portable() && !has_added_loss(model_) && !own.contains(legacy::kOwnSteps) &&
        std::ranges::all_of(losses_, [&](const ForOutput<Config>& loss) { return is_loss_portable(loss.value); });
    const Config for_keras = is_portable ? settings(true) : Config();
    return {for_keras, for_keras.dump() == own.dump() ? Config() : own};
  }

 private:
  using Items = std::vector<ForOutput<Config>>;

  bool was_offered(const Config& stored) const {
    const Config& offered = options_.kept[kOfferedToKeras];
    return offered.is_list() &&
           std::ranges::count(offered.as_list(), stored.dump(), [](const Config& each) { return each.dump(); }) > 0;
  }

  bool is_optimizer_portable() const {
    const Config stored = stored_form(options_.optimizer);
    return was_offered(stored) ||
           (optimizer_registry().contains(label_of(stored)) && !holds_value(stored, "<unnamed>") &&
            !refusal([&] { legacy::refuse_lookalike(stored, optimizer_registry(), {}); }) && stored.contains("module"));
  }

  bool is_loss_portable(const Config& stored) const {
    return was_offered(stored) || !refusal([&] { make_loss(stored, {}); });
  }

  /// Whoever loads the file can supply one that has a registered name.
  bool is_metric_portable(const Config& stored) const {
    if (was_offered(stored)) return true;
    const auto is_same = [&](const Config& kept) { return kept["stored"] == stored; };
    for (const char* key : {"metrics", "weighted_metrics"}) {
      if (options_.kept.contains(key) && std::ranges::any_of(options_.kept[key].as_list(), is_same)) return false;
    }
    return (stored.is_dict() && stored["registered_name"].is_string()) || !refusal([&] { make_metric(stored, {}); });
  }

  Config loss_config(const Loss& loss) const {
    if (!loss.defined()) return {};
    // Keras 3 can't find "mse" and the other short names in an .h5 file.
    const bool is_short = loss.to_config().is_string() && loss_registry().contains(loss.name());
    return for_h5_ && is_short ? Config(loss.name()) : legacy::without_newer_defaults(loss.to_config());
  }

  Items metric_configs(const PerOutput<Metric>& metrics, const char* key) const {
    Items items;
    for (const auto& [output, metric] : metrics) {
      Config config = legacy::without_newer_defaults(metric.to_config());
      if (for_h5_ && config.is_string()) config = legacy::spell_metric_for_h5(config.as_string());
      // Nothing can make it again, and loading says so.
      if (config.is_null()) config = Config::dict({{"class_name", sprint("<{}>", metric.name())}, {"config", {}}});
      items.emplace_back(output, config);
    }
    for (const Config& kept : options_.kept.contains(key) ? options_.kept[key].as_list() : Config::List()) {
      items.insert(items.begin() + std::min<int64_t>(kept["place"].as_int(), std::ssize(items)),
                   {kept["output"].as_string(), kept["stored"]});
    }
    return items;
  }

  /// A subclass's outputs are those that the settings name, or as many as they list.
  void name_outputs() {
    if (has_graph_) {
      outputs_ = model_.output_names();
      has_keys_ = !model_.impl().options().output_keys.empty();
      return;
    }
    std::set<std::string> names;
    for (const Items* items : {&losses_, &weights_, &metrics_, &weighted_metrics_}) {
      for (const ForOutput<Config>& item : *items) names.insert(item.output);
    }
    names.erase("");
    outputs_ = numbered_outputs(std::max({losses_.size(), weights_.size(), names.size(), size_t{1}}));
    has_keys_ =
        !std::ranges::all_of(names, [&](const std::string& name) { return std::ranges::count(outputs_, name); });
    // A list would claim that there are no further outputs.
    const bool lists_all = losses_.size() > 1 && losses_.front().output.empty();
    has_keys_ = has_keys_ || (!names.empty() && !lists_all);
    if (has_keys_) outputs_.assign(names.begin(), names.end());
  }

  /// A value for each output. Those of `items` without a name are one for all, or one for each in order.
  Config::List one_for_each(const Items& items, const Config& otherwise) const {
    Config::List values(outputs_.size(), otherwise);
    for (size_t i = 0; i < items.size(); ++i) {
      for (size_t output = 0; output < outputs_.size(); ++output) {
        const bool is_meant =
            items[i].output.empty() ? items.size() == 1 || i == output : items[i].output == outputs_[output];
        if (is_meant) values[output] = items[i].value;
      }
    }
    return values;
  }

  Config in_outputs_shape(const Config::List& values) const {
    if (!has_keys_) return values.size() == 1 ? values[0] : Config::list(values);
    Config named = Config::dict();
    for (size_t i = 0; i < values.size(); ++i) {
      if (!values[i].is_null()) named.set(outputs_[i], values[i]);
    }
    return named;
  }

  Config per_output(const Items& items, const Config& otherwise) const {
    if (items.empty()) return {};
    if (!has_graph_ && items.front().output.empty()) {
      Config::List values;
      for (const ForOutput<Config>& item : items) values.push_back(item.value);
      return values.size() == 1 ? values[0] : Config::list(values);
    }
    return in_outputs_shape(one_for_each(items, otherwise));
  }

  Config metrics_per_output(Items items, bool for_keras) const {
    if (for_keras) std::erase_if(items, [&](const ForOutput<Config>& item) { return !is_metric_portable(item.value); });
    if (items.empty()) return {};
    const Config::List losses = one_for_each(losses_, {});
    const bool has_losses = !std::ranges::all_of(losses, &Config::is_null);
    Config::List lists(outputs_.size(), Config::list());
    for (const auto& [output, stored] : items) {
      for (size_t i = 0; i < outputs_.size(); ++i) {
        if (output.empty() ? !has_losses || !losses[i].is_null() : output == outputs_[i]) lists[i].push_back(stored);
      }
    }
    return in_outputs_shape(lists);
  }

  Config optimizer_config(bool for_keras) const {
    Config stored = stored_form(options_.optimizer);
    if (for_keras && label_of(stored) == "Nadam") {
      Config config = stored["config"];
      config.erase("schedule_decay");
      stored.set("config", config);
    }
    const std::optional<LossScale> scale = unpaused(options_.optimizer).loss_scale();
    if (!scale) return stored;
    LossScaleOptions settings = scale->options();
    Config wrapper = Fields::write("LossScaleOptimizer", settings).config;
    return keras_object("optimizers", "LossScaleOptimizer",
                        wrapper.set("name", "loss_scale_optimizer").set("inner_optimizer", stored));
  }

  Config undecayed() const {
    Config places;
    const Variables weights = Layout().in_order(model_, model_.weights());
    for (size_t i = 0; i < weights.size(); ++i) {
      if (!unpaused(options_.optimizer).decays(weights[i])) places.push_back(i);
    }
    return places;
  }

  Config settings(bool for_keras) const {
    Config config = Config::dict({{for_h5_ ? "optimizer_config" : "optimizer", optimizer_config(for_keras)},
                                  {"loss", per_output(losses_, {})},
                                  {"loss_weights", per_output(weights_, 1.0)},
                                  {"metrics", metrics_per_output(metrics_, for_keras)},
                                  {"weighted_metrics", metrics_per_output(weighted_metrics_, for_keras)},
                                  {"run_eagerly", false},
                                  {"steps_per_execution", 1},
                                  {"jit_compile", "auto"}});
    if (options_.kept.contains(kOtherSettings)) {
      for (const auto& [key, value] : options_.kept[kOtherSettings].as_dict()) config.set(key, value);
    }
    if (const Config own = model_.impl().own_compile_settings(); own.is_dict()) {
      for (const auto& [key, value] : own.as_dict()) config.set(key, value);
    }
    if (options_.kept.contains(legacy::kOwnSteps)) config.set(legacy::kOwnSteps, options_.kept[legacy::kOwnSteps]);
    if (const std::string own = model_.impl().class_with_own_steps(); !own.empty()) config.set(legacy::kOwnSteps, own);
    if (options_.steps_per_execution != 1) config.set("steps_per_execution", options_.steps_per_execution);
    if (const Config spared = for_keras ? Config() : undecayed(); !spared.is_null()) config.set(kUndecayed, spared);
    return config;
  }

  const Model& model_;
  const CompileOptions& options_;
  bool for_h5_;
  bool has_graph_;
  bool has_keys_ = false;
  OutputNames outputs_;
  Items losses_;
  Items weights_;
  Items metrics_;
  Items weighted_metrics_;
};

}  // namespace

std::optional<std::string> refusal(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const InputError& error) {
    return error.what();
  }
}

void restore_compile(const Model& model, const KerasFile& file, const std::vector<std::string>& outputs,
                     const Variables& weights) {
  if (const auto cause = refusal([&] { model.compile(SettingsReader(model, file, outputs).read(weights)); })) {
    warn(sprint("The model from '{}' predicts, but must be compiled again before it trains. {}", file.path, *cause));
  }
}

void withhold_optimizer(const Model& model, const std::string& message) {
  CompileOptions options = model.compile_options();
  options.optimizer = WithheldOptimizer(stored_form(options.optimizer), message);
  model.compile(options);
}

void pause_optimizer(const Model& model, const std::string& message) {
  CompileOptions options = model.compile_options();
  options.optimizer = WithheldOptimizer(stored_form(options.optimizer), message, unpaused(options.optimizer));
  model.compile(options);
}

Optimizer unpaused(const Optimizer& optimizer) {
  const auto* withheld = dynamic_cast<const WithheldOptimizer*>(&optimizer.impl());
  return withheld && withheld->paused.defined() ? withheld->paused : optimizer;
}

bool is_withheld(const Optimizer& optimizer) {
  return dynamic_cast<const WithheldOptimizer*>(&optimizer.impl()) != nullptr;
}

StoredCompile compile_to_config(const Model& model, bool for_h5) { return SettingsWriter(model, for_h5).write(); }

StoredCompile unused_compile(const KerasFile& file) {
  const Config for_keras = file.layer_list || file.origin.before(3) ? Config() : file.model["compile_config"];
  return {for_keras, for_keras == file.compile ? Config() : file.compile};
}

}  // namespace tahr

// Optimizers, losses and metrics, from any version to Keras 3's.

#include <algorithm>
#include <cmath>

#include "tahr/core/text.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/nn/registry.h"

namespace tahr::legacy {
namespace {

Config object(const Config& class_name, const Config& config) {
  return Config::dict({{"class_name", class_name}, {"config", config}});
}

bool is_object(const Config& value) { return value.contains("class_name"); }

bool is_one_of(const Config& value, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return value == name; });
}

/// Keras has these only as classes, and they are what authors call their own functions.
bool is_class_only(const Config& name) {
  return is_one_of(
      name, {"precision", "recall", "auc", "f1_score", "fbeta_score", "r2_score", "rmse", "mean", "sum",
             "root_mean_squared_error", "true_positives", "true_negatives", "false_positives", "false_negatives"});
}

bool is_authors(const Config& stored, const FileOrigin& origin) {
  // Keras 2 stored a function as its bare name.
  if (!is_object(stored)) return origin.before(3) && is_class_only(stored);
  // Up to Keras 3.15, that is the module of every function.
  if (stored["module"] == "builtins") return is_class_only(stored["config"]) || stored["config"] == "accuracy";
  if (stored.contains("module")) return is_custom(stored, origin);
  // Keras 2.11 gave its own optimizers that prefix.
  const std::string& name = stored["class_name"].as_string();
  return name.find('>') != std::string::npos && !(origin.before(3) && name.starts_with("Custom>"));
}

Config upgrade_name(const std::string& name) {
  static const Config renamed = Config::parse(R"({
    "kullback_leibler_divergence": "kl_divergence", "kld": "kl_divergence", "KLD": "kl_divergence",
    "logcosh": "log_cosh", "huber_loss": "huber", "cosine_proximity": "cosine_similarity",
    "cosine": "cosine_similarity"})");
  return renamed.contains(name) ? renamed[name] : Config(name);
}

/// A MeanMetricWrapper or a LossFunctionWrapper. Its further options are arguments of its function.
Config upgrade_wrapper(const Config& wrapper, const NameIndex& known, const FileOrigin& origin) {
  const Config& config = wrapper.at("config");
  // tf.keras stored the function that it chose for these names.
  if (origin.before(3) && is_one_of(config["name"], {"accuracy", "acc", "mae", "mape", "mse", "msle"})) {
    return config["name"];
  }
  const Config function = upgrade_measure(config.at("fn"), known, origin);
  Config options = config;
  for (const char* key : {"fn", "dtype", "name"}) options.erase(key);
  if (is_one_of(options["reduction"], {"auto", "sum_over_batch_size"})) options.erase("reduction");
  if (options.as_dict().empty()) {
    return wrapper["class_name"] == "MeanMetricWrapper" && config["fn"].is_dict() ? wrapper : function;
  }
  if (!function.is_string() || !known.has_field_table(function.as_string())) {
    fail("It passes the options {} to {}, which tahr would call without them.", options, function);
  }
  return object(function, options.set("name", config["name"]));
}

void upgrade_decay(const std::string& name, Config& config, const FileOrigin& origin) {
  const Config decay = config["decay"];
  if (name == "Nadam" && origin.before(3)) {
    // Here it paces the momentum.
    if (!decay.is_null()) config.set("schedule_decay", decay).erase("decay");
  } else if (decay.is_number() && decay.as_double() == 0) {
    config.erase("decay");
  } else if (decay.is_number() && config["learning_rate"].is_number()) {
    const Config schedule =
        Config::dict({{"initial_learning_rate", config["learning_rate"]}, {"decay_steps", 1}, {"decay_rate", decay}});
    config.set("learning_rate", object("InverseTimeDecay", schedule)).erase("decay");
  }
}

}  // namespace

void refuse_lookalike(const Config& stored, const NameIndex& known, const FileOrigin& origin) {
  if (!is_authors(stored, origin)) return;
  const bool is_function = !is_object(stored) || stored["class_name"] == "function";
  const std::string name = bare_name(!is_object(stored) ? stored : stored[is_function ? "config" : "class_name"]);
  if (!known.contains(name) || !known.has_field_table(name)) return;
  fail("'{}' is the author's own {}, whose code isn't in the file, and tahr's {} may differ. Supply it under its name.",
       name, is_function ? "function" : "class", known.canonical(name));
}

Config upgrade_optimizer(const Config& optimizer, const FileOrigin& origin) {
  if (!is_object(optimizer)) return optimizer;
  const std::string name = bare_name(optimizer["class_name"]);
  Config config = optimizer.at("config");
  if (config.contains("lr")) config.set("learning_rate", config["lr"]);
  upgrade_decay(name, config, origin);
  if (origin.is_standalone && config.contains("clipnorm")) {
    config.set("global_clipnorm", config["clipnorm"]).erase("clipnorm");
  }
  if (origin.is_standalone && name == "Adagrad") config.set("initial_accumulator_value", 0.0);
  if (origin.before(3) && config["use_ema"] != Config(true)) {
    for (const char* key : {"use_ema", "ema_momentum", "ema_overwrite_frequency"}) config.erase(key);
  }
  for (const char* key : {"lr", "jit_compile", "is_legacy_optimizer"}) config.erase(key);
  return object(name, config);
}

Config upgrade_measure(const Config& measure, const NameIndex& known, const FileOrigin& origin) {
  refuse_lookalike(measure, known, origin);
  if (measure.is_string()) return upgrade_name(measure.as_string());
  if (!is_object(measure)) return measure;
  const std::string name = bare_name(measure["class_name"]);
  if (name == "function") return upgrade_name(measure.at("config").as_string());
  if (name == "MeanMetricWrapper" || name == "LossFunctionWrapper") return upgrade_wrapper(measure, known, origin);
  Config config = measure.at("config");
  if (config["reduction"] == "auto") config.set("reduction", "sum_over_batch_size");
  for (const char* key : {"fn", "dtype"}) config.erase(key);
  return object(name, config);
}

std::vector<Setting> settings_per_output(const Config& compile, const std::string& key,
                                         const std::vector<std::string>& outputs, const FileOrigin& origin) {
  const Config& setting = compile[key];
  const bool is_metrics = key.ends_with("metrics");
  const bool is_named = setting.is_dict() && !is_object(setting);
  bool is_listed = setting.is_list();
  if (is_listed && is_metrics) {
    // A flat list meant each metric for every output in Keras 2, and means one for each in Keras 3.
    is_listed = std::ranges::any_of(setting.as_list(), &Config::is_list) ||
                (!setting.as_list().empty() && outputs.size() > 1 && !origin.before(3));
  }
  if (is_listed && setting.as_list().size() != outputs.size()) {
    fail("{} doesn't fit the model's {}.", setting, count_of(outputs.size(), "output"));
  }
  for (const auto& [name, value] : is_named ? setting.as_dict() : Config::Dict()) {
    if (std::ranges::find(outputs, name) == outputs.end()) fail_unknown("output", name, outputs);
  }
  std::vector<Setting> items;
  const auto add = [&](std::optional<size_t> output, const Config& value) {
    for (const Config& item : is_metrics&& value.is_list() ? value.as_list() : Config::List{value}) {
      if (!item.is_null() || (output && !is_metrics)) items.push_back({output, item});
    }
  };
  if (!is_named && !is_listed) add({}, setting);
  for (size_t i = 0; (is_named || is_listed) && i < outputs.size(); ++i) {
    add(i, is_named ? setting[outputs[i]] : setting.at(i));
  }
  return items;
}

Config with_module(const Config& stored, std::string_view module) {
  if (stored.is_string()) {
    return object("function", stored).set("module", "builtins").set("registered_name", "function");
  }
  if (!is_object(stored) || stored.contains("module")) return stored;
  return keras_object(module, bare_name(stored["class_name"]), stored["config"])
      .set("registered_name", stored["class_name"]);
}

Config spell_metric_for_h5(const std::string& name) {
  static const Config classes = Config::parse(R"({
    "mse": "MeanSquaredError", "mae": "MeanAbsoluteError", "mape": "MeanAbsolutePercentageError",
    "msle": "MeanSquaredLogarithmicError", "bce": "BinaryCrossentropy"})");
  const Config& class_name = classes[lowercase(name)];
  return class_name.is_null() ? Config(name) : object(class_name, Config::dict({{"name", name}}));
}

double nadam_product(const Config& options, int64_t iterations) {
  constexpr int64_t kUntilItVanishes = 100000;
  const double beta_1 = options.at("beta_1").as_double();
  const double pace = options.contains("schedule_decay") ? options["schedule_decay"].as_double() : 1;
  double product = 1;
  for (int64_t step = 1; step <= std::min(iterations, kUntilItVanishes); ++step) {
    product *= beta_1 * (1 - 0.5 * std::pow(0.96, pace * static_cast<double>(step)));
  }
  return product;
}

}  // namespace tahr::legacy

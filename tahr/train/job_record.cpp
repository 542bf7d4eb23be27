#include "tahr/train/job_record.h"

#include <map>
#include <unordered_set>

#include "tahr/core/text.h"
#include "tahr/formats/fingerprint.h"
#include "tahr/formats/layout.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

/// Stands for what a job is known not to have. Null is for what isn't known.
constexpr const char* kNone = "none";

/// A name, or Keras's stored form of an object, as its "class" and its settings. Names of objects are left out.
Config settings_of(const Config& stored) {
  if (!stored.is_dict()) return Config::dict({{"class", stored}});
  const Config& options = stored["config"];
  if (!options.is_dict()) return Config::dict({{"class", options.is_string() ? options : stored["class_name"]}});
  Config settings = Config::dict({{"class", stored["class_name"]}});
  for (const auto& [option, value] : options.as_dict()) {
    if (option != "name" && option != "dtype")
      settings.set(option, value.contains("class_name") ? settings_of(value) : value);
  }
  return settings;
}

/// The same for "mse", "mean_squared_error" and `MeanSquaredError()`.
Config record_loss(const Loss& loss) {
  if (!loss.defined()) return kNone;
  const Config settings = settings_of(loss.to_config());
  const Config& name = settings["class"];
  const bool is_name = settings.as_dict().size() == 1 && name.is_string() && loss_registry().contains(name.as_string());
  return is_name ? settings_of(loss_registry().create(name.as_string()).to_config()) : settings;
}

/// In the order of the outputs, whose automatic names differ from run to run. A subclass's go by name.
template <class T, class Record>
Config by_output(const Model& model, const PerOutput<T>& given, const Config& otherwise, Record record) {
  const std::vector<std::string> names = model.impl().graph() ? model.output_names() : std::vector<std::string>();
  Config::List values(names.size(), otherwise);
  std::map<std::string, Config> named;
  for (size_t i = 0; i < given.size(); ++i) {
    const Config value = record(given[i].value);
    const auto place = static_cast<size_t>(std::ranges::find(names, given[i].output) - names.begin());
    if (place < names.size()) {
      values[place] = value;
    } else if (!given[i].output.empty()) {
      named[given[i].output] = value;
    } else if (given.size() == 1) {
      values.assign(std::max<size_t>(names.size(), 1), value);
    } else {
      values.resize(std::max(values.size(), i + 1), otherwise);
      values[i] = value;
    }
  }
  for (const auto& [name, value] : named) values.push_back(Config::dict({{"class", value}, {"output", name}}));
  if (std::ranges::count(values, otherwise) == std::ssize(values)) return otherwise;
  return values.size() == 1 ? values[0] : Config::list(values);
}

Config record_metrics(const CompileOptions& compiled) {
  Config::List metrics;
  for (const auto* given : {&compiled.metrics, &compiled.weighted_metrics}) {
    for (const ForOutput<Metric>& metric : *given) {
      const Config stored = metric.value.to_config();
      metrics.push_back(
          settings_of(stored).set("class", metric.value.name()).set("weighted", given != &compiled.metrics));
    }
  }
  std::ranges::stable_sort(metrics, {}, [](const Config& metric) { return metric["class"].as_string(); });
  return Config::list(metrics);
}

Config record_source(const BatchSource& source) {
  Config traits = source.traits();
  if (const auto whole = source.whole()) {
    traits.set("sample_weight", whole->sample_weight.empty() ? kNone : "given");
    if (!whole->keys.y.empty()) traits.set("targets", join(whole->keys.y));
    if (!whole->keys.sample_weight.empty()) traits.set("weighted outputs", join(whole->keys.sample_weight));
  }
  if (source.batch_count()) traits.set("batches", *source.batch_count());
  return traits;
}

Config record_validation(const FitOptions& options) {
  const ValidationData& given = options.validation_data;
  if (given.arrays.x.empty() && !given.batches) return kNone;
  Config traits =
      given.arrays.x.empty()
          ? record_source(*given.batches)
          : record_source(ArrayBatches(given.arrays, options.validation_batch_size.value_or(options.batch_size)));
  // These matter only if some rows are left out.
  for (const char* key : {"batch_size", "shuffle"}) {
    if (!options.validation_steps) traits.erase(key);
  }
  if (!options.validation_steps && traits.contains("rows")) traits.erase("batches");
  return traits;
}

Config record_class_weight(const FitOptions& options) {
  std::vector<std::string> parts;
  const auto add = [&](const ClassWeight& weights, const std::string& suffix) {
    for (const auto& [label, weight] : weights) {
      if (weight != 1) parts.push_back(sprint("{}{}: {}", label, suffix, static_cast<float>(weight)));
    }
  };
  add(options.class_weight, "");
  for (const auto& [output, weights] : options.class_weight_by_output) add(weights, " of " + output);
  return parts.empty() ? kNone : "{" + join(parts) + "}";
}

Config count_or_none(std::optional<int64_t> count) { return count ? Config(*count) : Config(kNone); }

std::string shown(const Config& value) {
  if (value.is_string()) return value.as_string();
  if (value.is_null()) return kNone;
  if (value.is_number() && !value.is_int()) return sprint("{}", static_cast<float>(value.as_double()));
  if (value.contains("class")) return shown(value["class"]);
  if (value.is_dict()) return value["rows"].is_int() ? count_of(value["rows"].as_int(), "row") : "given";
  if (!value.is_list()) return value.str();
  std::vector<std::string> items;
  for (const Config& item : value.as_list()) items.push_back(shown(item));
  return items.empty() ? kNone : "[" + join(items) + "]";
}

/// A file may hold a setting as a float, where code gave a double.
bool is_same_value(const Config& a, const Config& b) {
  const bool has_fraction = a.is_number() && b.is_number() && !(a.is_int() && b.is_int());
  return a == b || a.dump() == b.dump() ||
         (has_fraction && static_cast<float>(a.as_double()) == static_cast<float>(b.as_double()));
}

std::optional<std::string> differ(const std::string& what, const Config& stored, const Config& present) {
  if (stored.is_dict() && present.is_dict()) {
    for (const auto& [key, value] : present.as_dict()) {
      if (!stored.contains(key)) continue;
      const std::string part = key == "rows" || key == "batches" ? "number of " + key : key;
      const auto found = differ(key == "class" ? what : sprint("{}'s {}", what, part), stored[key], value);
      if (!found) continue;
      if (key != "content") return found;
      // Having sample weights or not says more.
      if (stored["sample_weight"] == present["sample_weight"])
        return sprint("its {} has other inputs, targets or sample weights than this one's", what);
    }
    return {};
  }
  if (stored.is_list() && present.is_list() && stored.as_list().size() == present.as_list().size()) {
    const size_t count = present.as_list().size();
    for (size_t i = 0; i < count; ++i) {
      const auto found = differ(count > 1 ? sprint("{} {}", what, i + 1) : what, stored.at(i), present.at(i));
      if (found && !present.at(i).is_dict()) break;
      if (found) return found;
      if (i + 1 == count) return {};
    }
  }
  if (is_same_value(stored, present)) return {};
  return sprint("its {} is {}, and this one's is {}", what, shown(stored), shown(present));
}

}  // namespace

Config record_start(const Model& model) {
  Config optimizers = Config::list();
  for (const Optimizer& optimizer : model.impl().optimizers())
    optimizers.push_back(settings_of(keras_object("optimizers", optimizer.class_name(), optimizer.config())));
  Config record = Config::dict({{"optimizers", optimizers}});
  if (!model.built()) return record;
  const Variables weights = Layout().in_order(model, model.weights());
  std::unordered_set<const void*> trained;
  for (const Variable& weight : model.trained_variables()) trained.insert(weight.identity());
  std::string marks;
  for (const Variable& weight : weights) marks += trained.contains(weight.identity()) ? 't' : '-';
  return record.set("trained_weights", marks);
}

Config record_model(const Model& model) {
  Config record = join_records(Config::dict({{"layers", fingerprint(model)}}), record_start(model));
  if (!model.compiled()) return record;
  const CompileOptions& compiled = model.compile_options();
  return record.set("losses", by_output(model, compiled.loss, kNone, record_loss))
      .set("loss_weights", by_output(model, compiled.loss_weights, 1.0, [](double weight) { return weight; }))
      .set("metrics", record_metrics(compiled));
}

Config record_data(const BatchSource& batches, const FitOptions& options) {
  Config data = record_source(batches);
  Config record = Config::dict({{"batch_size", data["batch_size"]}, {"shuffle", data["shuffle"]}});
  data.erase("batch_size");
  data.erase("shuffle");
  return record.set("data", data)
      .set("steps_per_epoch", count_or_none(options.steps_per_epoch))
      .set("class_weight", record_class_weight(options))
      .set("validation_data", record_validation(options))
      .set("validation_steps", count_or_none(options.validation_steps))
      .set("validation_freq", options.validation_freq);
}

Config record_job(const Model& model, const Config& start, const BatchSource& batches, const FitOptions& options) {
  return join_records(join_records(record_model(model), start), record_data(batches, options));
}

Config join_records(const Config& first, const Config& second) {
  Config joined = first;
  for (const auto& [key, value] : second.as_dict()) joined.set(key, value);
  return joined;
}

std::optional<std::string> job_difference(const Config& stored, const Config& present) {
  if (stored.is_null() || present.is_null()) return {};
  const Named<std::string> words{{"losses", "loss"},
                                 {"loss_weights", "loss weight"},
                                 {"metrics", "metric"},
                                 {"optimizers", "optimizer"},
                                 {"batch_size", "batch size"},
                                 {"data", "training data"},
                                 {"validation_data", "validation data"}};
  for (const auto& [key, value] : present.as_dict()) {
    if (value.is_null() || stored[key].is_null()) continue;
    if (key == "trained_weights") {
      // Another number of weights is a difference between the layers, which says more.
      if (value == stored[key] || value.as_string().size() != stored[key].as_string().size()) continue;
      return sprint("it freezes other weights: it trains {} of the {}, and this one trains {}",
                    std::ranges::count(stored[key].as_string(), 't'), value.as_string().size(),
                    std::ranges::count(value.as_string(), 't'));
    }
    const auto found = key == "layers" ? first_difference(stored[key], value)
                                       : differ(words.contains(key) ? words[key] : key, stored[key], value);
    if (found) return found;
  }
  return {};
}

}  // namespace tahr

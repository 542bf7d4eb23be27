#include "tahr/tune/space_file.h"

#include "tahr/data/file_bytes.h"
#include "tahr/formats/saving.h"
#include "tahr/nn/layers/registry.h"

namespace tahr {
namespace {

constexpr size_t kMostSpaceBytes = size_t{1} << 20;

void require_keys(const Config& section, std::string_view name, const std::vector<std::string>& known) {
  if (!section.is_dict()) fail("Expected {} to be an object, and got {}.", name, section);
  for (const auto& entry : section.as_dict()) {
    if (std::ranges::count(known, entry.first) == 0) fail_unknown(sprint("key of {}", name), entry.first, known);
  }
}

void require_valid_ranges(const Config& value) {
  if (HyperParameter::is_config(value)) HyperParameter::from_config(value);
  if (value.is_list()) std::ranges::for_each(value.as_list(), require_valid_ranges);
  if (value.is_dict()) std::ranges::for_each(value.as_dict(), require_valid_ranges, &Config::Entry::second);
}

/// `value` with this trial's values in place of its ranges. What isn't active is left out, so its default applies.
std::optional<Config> resolve(const Config& value, const HyperParameters& hp) {
  if (HyperParameter::is_config(value)) {
    // A choice may hold ranges of its own, which are active only when it is chosen.
    const std::optional<Config> chosen = hp.declare(value);
    return chosen ? resolve(*chosen, hp) : std::nullopt;
  }
  Config resolved = value.is_list() ? Config::list() : value.is_dict() ? Config::dict() : value;
  for (const Config& item : value.is_list() ? value.as_list() : Config::List()) {
    if (const std::optional<Config> made = resolve(item, hp)) resolved.push_back(*made);
  }
  for (const auto& [key, item] : value.is_dict() ? value.as_dict() : Config::Dict()) {
    if (const std::optional<Config> made = resolve(item, hp)) resolved.set(key, *made);
  }
  return resolved;
}

Config input_layer(const Config& input) {
  require_keys(input, "\"input\"", {"shape", "dtype", "name"});
  Config::List shape = input.at("shape").as_list();
  shape.insert(shape.begin(), Config());
  Config config = Config(input).set("batch_shape", Config::list(shape));
  config.erase("shape");
  return Config::dict({{"class_name", "InputLayer"}, {"config", config}});
}

/// A list stands for its layers, and null for none, so that a choice can set the depth.
void add_layers(const Config& layers, Config& all) {
  if (layers.is_list()) {
    for (const Config& layer : layers.as_list()) add_layers(layer, all);
  } else if (!layers.is_null()) {
    require_keys(layers, "a layer", {"class_name", "config", "module", "registered_name", "build_config"});
    layer_registry().canonical(layers.at("class_name").as_string());
    all.push_back(layers.contains("config") ? layers : Config(layers).set("config", Config::dict()));
  }
}

CompileOptions compile_options_from(const Config& compile) {
  require_keys(compile, "\"compile\"", {"optimizer", "learning_rate", "loss", "metrics", "steps_per_execution"});
  const Config named = compile["optimizer"].is_null() ? Config("rmsprop") : compile["optimizer"];
  if (named.is_dict()) require_keys(named, "\"optimizer\"", {"class_name", "config", "module", "registered_name"});
  Config settings = named.is_dict() ? named["config"] : Config();
  if (compile.contains("learning_rate")) settings.set("learning_rate", compile["learning_rate"]);
  CompileOptions options{.optimizer = optimizer_registry().create(
                             (named.is_dict() ? named.at("class_name") : named).as_string(), settings),
                         .loss = Loss::from_config(compile.at("loss"))};
  const Config& metrics = compile["metrics"];
  for (const Config& metric : metrics.is_list() ? metrics.as_list() : Config::List{metrics}) {
    if (!metric.is_null()) options.metrics.emplace_back(Metric::from_config(metric));
  }
  if (compile.contains("steps_per_execution")) {
    options.steps_per_execution =
        static_cast<int>(std::clamp<int64_t>(compile["steps_per_execution"].as_int(), 0, INT32_MAX));
  }
  return options;
}

}  // namespace

SpaceFile::SpaceFile(const std::string& path) {
  const FileBytes file = FileBytes::open(path, kMostSpaceBytes);
  if (file.text().size() > kMostSpaceBytes) file.refuse("a search space may take {}", human_bytes(kMostSpaceBytes));
  try {
    space_ = Config::parse(file.text());
    require_keys(space_, "the space", {"input", "layers", "compile", "fit", "objective"});
    for (const char* key : {"layers", "compile"}) space_.at(key);
    require_valid_ranges(space_);
    objective();
  } catch (const InputError& error) {
    fail<FileError>("Can't use the search space '{}'. {}", path, error.what());
  }
}

Model SpaceFile::operator()(const HyperParameters& hp) const {
  const Config values = resolve(space_, hp).value_or(Config());
  Config layers = Config::list();
  if (values.contains("input")) layers.push_back(input_layer(values["input"]));
  add_layers(values["layers"], layers);
  const Model model =
      model_from_config(Config::dict({{"class_name", "Sequential"}, {"config", Config::dict({{"layers", layers}})}}));
  model.compile(compile_options_from(values["compile"]));
  return model;
}

void SpaceFile::apply_fit_options(const HyperParameters& hp, FitOptions& options) const {
  const Config fit = resolve(space_["fit"], hp).value_or(Config());
  if (fit.is_null()) return;
  require_keys(fit, "\"fit\"", {"batch_size", "shuffle"});
  if (fit.contains("batch_size")) options.batch_size = fit["batch_size"].as_int();
  if (fit.contains("shuffle")) options.shuffle = fit["shuffle"].as_bool();
}

void SpaceFile::set_batch_size(int64_t batch_size) {
  if (!space_["fit"].is_null() && (!space_["fit"].is_dict() || HyperParameter::is_config(space_["fit"])))
    fail("A batch size can't replace the space's, because its \"fit\" is {}. Leave out one of them.", space_["fit"]);
  space_.set("fit", Config(space_["fit"]).set("batch_size", batch_size));
}

SearchObjective SpaceFile::objective() const {
  const Config& objective = space_["objective"];
  if (objective.is_null()) return {};
  if (objective.is_string()) return objective.as_string();
  require_keys(objective, "\"objective\"", {"name", "direction"});
  return {objective.at("name").as_string(),
          objective.contains("direction") ? objective["direction"].as_string() : "auto"};
}

}  // namespace tahr

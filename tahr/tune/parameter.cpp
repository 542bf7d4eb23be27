#include "tahr/tune/parameter.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "tahr/core/text.h"

namespace tahr {
namespace {

using Kind = HyperParameter::Kind;

constexpr std::array kKindNames{"Int", "Float", "Choice", "Boolean", "Fixed"};
/// Up to here, a double holds every whole number.
constexpr double kLargestWhole = 0x1p53;

std::string key_of(Kind kind) { return lowercase(kKindNames[static_cast<size_t>(kind)]); }

std::vector<Kind> kinds_in(const Config& config) {
  std::vector<Kind> kinds;
  for (const Kind kind : {Kind::Int, Kind::Float, Kind::Choice, Kind::Boolean, Kind::Fixed}) {
    if (config.is_dict() && config.contains(key_of(kind))) kinds.push_back(kind);
  }
  return kinds;
}

/// 0.1 + 2 * 0.1 gives 0.3.
double tidy(double value) {
  const std::string digits = sprint("{:.14g}", value);
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

double index_at(double position, double count) { return std::min(std::floor(position * count), count - 1); }

/// How many values a range has. None if it has no steps.
std::optional<double> value_count(const HyperParameter& range) {
  const bool is_linear = range.sampling == "linear";
  const bool counts_by_one = range.kind == Kind::Int && is_linear;
  if (!range.step && !counts_by_one) return {};
  const double step = range.step.value_or(1);
  const double steps = is_linear ? (range.max_value - range.min_value) / step
                                 : (std::log(range.max_value) - std::log(range.min_value)) / std::log(step);
  // The slack keeps the upper end when rounding puts it just out of reach.
  return std::floor(steps + (counts_by_one ? 0 : 1e-8)) + 1;
}

/// The value on a range that rises from its minimum, by adding or by multiplying.
double rising_value(const HyperParameter& range, double position) {
  const double low = range.min_value;
  const double high = range.max_value;
  const bool is_int = range.kind == Kind::Int;
  const bool is_linear = range.sampling == "linear";
  if (const std::optional<double> count = value_count(range)) {
    const double step = range.step.value_or(1);
    const double index = index_at(position, *count);
    const double offset = index * step;
    if (!is_linear) return low * std::pow(step, index);
    return std::abs(low + offset) < step * 1e-9 ? 0 : low + offset;
  }
  if (is_linear) return low + position * (high - low);
  const double value = std::exp(std::lerp(std::log(low), std::log(is_int ? high + 1 : high), position));
  return is_int ? std::clamp(std::floor(value), low, high) : value;
}

void require_valid_range(const HyperParameter& range) {
  const double low = range.min_value;
  const double high = range.max_value;
  if (!std::isfinite(high - low)) fail("Expected finite ends, and got {} and {}.", low, high);
  if (low > high) fail("Its minimum, {}, is above its maximum, {}. Give the lower end first.", low, high);
  for (const double number : {low, high, range.step.value_or(1)}) {
    if (range.kind == Kind::Int && (number != std::floor(number) || std::abs(number) > kLargestWhole)) {
      fail("Expected whole numbers up to 2^53, and got {}. Use a Float.", number);
    }
  }
  const std::vector<std::string> samplings{"linear", "log", "reverse_log"};
  if (std::ranges::count(samplings, range.sampling) == 0) fail_unknown("sampling", range.sampling, samplings);
  const int least = range.sampling == "linear" ? 0 : 1;
  if (least == 1 && low <= 0) fail("With {} sampling, the minimum must be above 0, and is {}.", range.sampling, low);
  if (range.step && !(*range.step > least && std::isfinite(*range.step + (high - low) / *range.step))) {
    fail("With {} sampling, the step is {}, so it must be above {}, and is {}.", range.sampling,
         least == 0 ? "added" : "a factor", least, *range.step);
  }
  const Config& given = range.default_value;
  if (given.is_null()) return;
  const double value = range.kind == Kind::Int ? static_cast<double>(given.as_int()) : given.as_double();
  if (!(value >= low && value <= high)) fail("Its default, {}, is not from {} to {}.", given, low, high);
}

HyperParameter::Condition condition_from(const Config& config) {
  const Config& values = config.at("parent_values");
  return {config.at("parent_name").as_string(), values.is_list() ? values.as_list() : Config::List{values}};
}

void read_fields(HyperParameter& parameter, const Config& config) {
  const std::vector<Kind> kinds = kinds_in(config);
  if (kinds.size() != 1) fail("Expected one of 'int', 'float', 'choice', 'boolean' and 'fixed' in {}.", config);
  parameter.kind = kinds.front();
  const std::string key = key_of(parameter.kind);
  std::vector<std::string> known{"name", key, "default", "parent_name", "parent_values", "conditions"};
  const Config& body = config[key];
  if (parameter.is_range()) {
    known.insert(known.end(), {"step", "sampling"});
    if (!body.is_list() || body.as_list().size() != 2) fail("Expected '{}' to be [min, max], and got {}.", key, body);
    parameter.min_value = body.at(0).as_double();
    parameter.max_value = body.at(1).as_double();
    if (!config["step"].is_null()) parameter.step = config["step"].as_double();
    if (!config["sampling"].is_null()) parameter.sampling = lowercase(config["sampling"].as_string());
  } else if (parameter.kind != Kind::Boolean) {
    parameter.values = parameter.kind == Kind::Choice ? body.as_list() : Config::List{body};
  } else if (body != Config(true)) {
    fail("Expected 'boolean' to be true, and got {}. For one value, write \"fixed\".", body);
  }
  for (const auto& entry : config.as_dict()) {
    if (std::ranges::count(known, entry.first) == 0) fail_unknown("key", entry.first, known);
  }
  parameter.default_value = config["default"];
  if (config.contains("conditions")) {
    for (const Config& each : config["conditions"].as_list()) parameter.conditions.push_back(condition_from(each));
  }
  if (!config["parent_name"].is_null() || !config["parent_values"].is_null()) {
    parameter.conditions.push_back(condition_from(config));
  }
}

}  // namespace

void HyperParameter::require_valid() const {
  if (name.empty()) fail("A hyperparameter needs a name: {}.", to_config());
  try {
    if (is_range()) return require_valid_range(*this);
    const Config::List all = choices();
    if (all.empty()) fail("It has no values to choose from.");
    if (!default_value.is_null() && std::ranges::count(all, default_value) == 0) {
      fail("Its default, {}, is not among {}.", default_value, Config::list(all));
    }
  } catch (const InputError& error) {
    fail("The hyperparameter '{}' is not valid. {}", name, error.what());
  }
}

Config HyperParameter::value_at(double position) const {
  if (!is_range()) {
    const Config::List all = choices();
    return all[static_cast<size_t>(index_at(position, static_cast<double>(all.size())))];
  }
  const double value = sampling == "reverse_log" ? max_value - (rising_value(*this, 1 - position) - min_value)
                                                 : rising_value(*this, position);
  if (kind == Kind::Int) return std::llround(value);
  return std::clamp(tidy(value), min_value, max_value);
}

double HyperParameter::position_of(const Config& value) const {
  if (!is_range()) {
    const Config::List all = choices();
    return (static_cast<double>(std::ranges::find(all, value) - all.begin()) + 0.5) / static_cast<double>(all.size());
  }
  if (!value.is_number()) return 0.5;
  const auto border = [&](auto is_before) {
    double low = 0;
    for (double half = 0.5; half > 0x1p-54; half /= 2) {
      if (is_before(value_at(low + half).as_double(), value.as_double())) low += half;
    }
    return low;
  };
  return (border(std::less()) + border(std::less_equal())) / 2;
}

std::optional<Config> HyperParameter::on_grid(const std::optional<Config>& after) const {
  const double count = is_range() ? value_count(*this).value_or(10) : static_cast<double>(choices().size());
  if (!after) return value_at(0.5 / count);
  for (auto index = static_cast<int64_t>(position_of(*after) * count); static_cast<double>(index) < count; ++index) {
    const Config value = value_at((static_cast<double>(index) + 0.5) / count);
    if (position_of(value) > position_of(*after)) return value;
  }
  return {};
}

Config HyperParameter::to_config() const {
  const auto number = [&](double value) {
    return kind == Kind::Int && std::abs(value) <= kLargestWhole ? Config(std::llround(value)) : Config(value);
  };
  Config config = Config::dict({{"name", name}});
  if (is_range()) {
    config.set(key_of(kind), Config::list({number(min_value), number(max_value)}));
  } else if (kind == Kind::Fixed && !values.empty()) {
    config.set(key_of(kind), values.front());
  } else {
    config.set(key_of(kind), kind == Kind::Boolean ? Config(true) : Config::list(values));
  }
  if (step) config.set("step", number(*step));
  if (sampling != "linear") config.set("sampling", sampling);
  if (!default_value.is_null()) config.set("default", default_value);
  Config all;
  for (const auto& [parent, among] : conditions) {
    all.push_back(Config::dict({{"parent_name", parent}, {"parent_values", Config::list(among)}}));
  }
  if (!conditions.empty()) config.set("conditions", all);
  return config;
}

HyperParameter HyperParameter::from_config(const Config& config) {
  if (!config["name"].is_string()) fail("The range {} needs a \"name\".", config);
  HyperParameter parameter{config["name"].as_string()};
  try {
    read_fields(parameter, config);
  } catch (const InputError& error) {
    fail("The hyperparameter '{}' is not valid. {}", parameter.name, error.what());
  }
  parameter.require_valid();
  return parameter;
}

bool HyperParameter::is_config(const Config& config) { return !kinds_in(config).empty(); }

std::string HyperParameter::str() const {
  const auto listed = [](const Config::List& items) {
    std::vector<std::string> texts;
    for (const Config& item : items) texts.push_back(short_text(item));
    return join(texts);
  };
  std::string text = kKindNames[static_cast<size_t>(kind)];
  if (is_range()) text += sprint(" from {} to {}", min_value, max_value);
  if (!values.empty()) text += sprint(" of {}", listed(values));
  if (step) text += sprint(", step {}", *step);
  if (sampling != "linear") text += sprint(", {} sampling", sampling);
  if (!default_value.is_null()) text += sprint(", default {}", short_text(default_value));
  for (const auto& [parent, among] : conditions) text += sprint(", if {} is one of {}", parent, listed(among));
  return text;
}

std::string short_text(const Config& value) {
  if (value.is_string()) return value.as_string();
  if (value.is_dict() && value["class_name"].is_string()) return value["class_name"].as_string();
  return value.is_number() && !value.is_int() ? sprint("{:.4g}", value.as_double()) : value.str();
}

std::string values_text(const Config& values) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values.as_dict()) parts.push_back(sprint("{}={}", name, short_text(value)));
  return join(parts, " ");
}

}  // namespace tahr

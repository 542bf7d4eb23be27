#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/core/config.h"

namespace tahr {

/// One dimension of a search space.
struct HyperParameter {
  enum class Kind : uint8_t { Int, Float, Choice, Boolean, Fixed };

  /// That another parameter is active, and has one of these values.
  struct Condition {
    std::string parent;
    Config::List values;
    bool operator==(const Condition&) const = default;
  };

  std::string name;
  Kind kind = Kind::Fixed;
  /// For an Int or a Float. Both ends can be drawn.
  double min_value = 0;
  double max_value = 0;
  std::optional<double> step;
  std::string sampling = "linear";
  /// For a Choice, or the one value of a Fixed.
  Config::List values;
  /// Null stands for the lowest or the first.
  Config default_value;
  std::vector<Condition> conditions;

  bool is_range() const { return kind == Kind::Int || kind == Kind::Float; }

  /// All the values of a parameter that isn't a range.
  Config::List choices() const { return kind == Kind::Boolean ? Config::List{false, true} : values; }

  /// Throws an error that names the parameter.
  void require_valid() const;

  /// The value at `position`, from 0 to 1. An even draw of the position gives the parameter's distribution.
  Config value_at(double position) const;
  /// The middle of the positions that give `value`.
  double position_of(const Config& value) const;
  /// On a grid, a range without steps has 10 values. With no `after` this is the first, and after the last none.
  std::optional<Config> on_grid(const std::optional<Config>& after = {}) const;
  Config value_by_default() const { return default_value.is_null() ? value_at(0) : default_value; }

  /// As a space file writes it: `{"name": "width", "int": [8, 64], "step": 8}`.
  Config to_config() const;
  static HyperParameter from_config(const Config& config);
  static bool is_config(const Config& config);

  /// "Int from 8 to 64, step 8".
  std::string str() const;

  bool operator==(const HyperParameter&) const = default;
};

/// A value for people to read: text without quotes, and a float to four digits.
std::string short_text(const Config& value);

/// "width=8 act=relu".
std::string values_text(const Config& values);

}  // namespace tahr

#pragma once

#include <optional>
#include <string_view>

namespace tahr {

/// The finite number that a cell spells, given whether '.' or ',' is the decimal mark. The other one, or a space, may
/// stand between groups of three digits. True and false are 1 and 0.
std::optional<double> parse_number(std::string_view text, char decimal_mark);

/// With either mark.
bool is_number(std::string_view text);

/// '.' or ',' for an option that is that sign, "point" or "comma". None if it is empty.
std::optional<char> parse_decimal_mark(std::string_view option);

/// Whether it is a usual way to say that there is no value: empty, "NA", "NaN", "#DIV/0!".
bool is_missing_value(std::string_view text);

}  // namespace tahr

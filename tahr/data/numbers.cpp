#include "tahr/data/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "tahr/core/text.h"

namespace tahr {
namespace {

constexpr size_t kLongestNumber = 400;
constexpr std::string_view kDigits = "0123456789";

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

bool consume(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  if (text.size() > kLongestNumber) return std::nullopt;
  if (decimal_mark == '.') {
    if (const std::optional<double> value = parse_plain(text)) return value;
  }
  if (text.size() == 4 && lowercase(text) == "true") return 1;
  if (text.size() == 5 && lowercase(text) == "false") return 0;

  const bool negative = consume(text, "-") || consume(text, "\u2212");
  if (!negative) consume(text, "+");
  std::string plain(take_digits(text));
  if (plain.empty() && !text.starts_with(decimal_mark)) return std::nullopt;
  const bool may_be_grouped = !plain.empty() && plain.size() <= 3 && plain.front() != '0';
  for (const std::string_view gap : {decimal_mark == '.' ? "," : ".", " ", "\u00a0", "\u202f"}) {
    if (!may_be_grouped || !text.starts_with(gap)) continue;
    while (consume(text, gap)) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
    break;
  }
  if (consume(text, {&decimal_mark, 1})) plain.append(".").append(take_digits(text));
  if (!text.empty() && text.front() != 'e' && text.front() != 'E') return std::nullopt;
  const std::optional<double> value = parse_plain(plain.append(text));
  return value && negative ? -*value : value;
}

bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

std::optional<char> parse_decimal_mark(std::string_view option) {
  if (option == "." || option == "point") return '.';
  if (option == "," || option == "comma") return ',';
  if (!option.empty()) fail("Expected '.' or ',' as the decimal mark, and got '{}'.", option);
  return std::nullopt;
}

bool is_missing_value(std::string_view text) {
  constexpr std::string_view kWords[] = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "infinity"};
  if (text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'))) return true;
  if (text.size() > 1) consume(text, "-");
  return std::ranges::count(kWords, lowercase(text)) > 0;
}

}  // namespace tahr

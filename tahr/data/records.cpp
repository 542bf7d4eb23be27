#include "tahr/data/records.h"

#include <algorithm>

namespace tahr {
namespace {

constexpr std::string_view kSpaces[] = {" ", "\t", "\u00a0"};

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

}  // namespace

std::string Cell::unescaped() const {
  std::string result;
  for (size_t i = 0; i < text.size(); i += quoted && text[i] == '"' ? 2 : 1) result += text[i];
  return result;
}

bool Records::next() {
  while (next_even_if_empty()) {
    if (extent_ > 0 || !fault_.empty()) return true;
  }
  return false;
}

bool Records::next_even_if_empty() {
  if (rest_.empty()) return false;
  cells_.clear();
  extent_ = 0;
  fault_ = {};
  line_ = next_line_;
  do {
    const Cell cell = read_cell();
    if (cells_.size() < kMostCells) {
      cells_.push_back(cell);
    } else {
      fault_ = "has more than 1,000,000 cells, which is the limit";
    }
    if (!cell.text.empty()) extent_ = cells_.size();
  } while (take_separator());
  // A lone "" is how a table of one column spells a missing value.
  if (cells_.size() == 1 && cells_.front().quoted) extent_ = 1;
  // The first is what Python's csv module writes on Windows, to a file that was opened as text.
  for (const std::string_view end : {"\r\r\n", "\r\n", "\r", "\n"}) {
    if (!rest_.starts_with(end)) continue;
    rest_.remove_prefix(end.size());
    break;
  }
  ++next_line_;
  return true;
}

Cell Records::read_cell() {
  take_spaces();
  if (!quotes_ || !rest_.starts_with('"')) return {take_until_separator()};

  size_t close = rest_.find('"', 1);
  while (close != std::string_view::npos && rest_.substr(close).starts_with("\"\"")) close = rest_.find('"', close + 2);
  if (close == std::string_view::npos) {
    fault_ = "opens a quote that is never closed. If the file's quotes are plain text, give --no-quotes";
    return {take_until_separator()};
  }
  const std::string_view inside = rest_.substr(1, close - 1);
  const auto breaks = std::ranges::count(inside, '\n');
  next_line_ += breaks > 0 ? breaks : std::ranges::count(inside, '\r');
  rest_.remove_prefix(close + 1);
  if (!take_until_separator().empty()) {
    fault_ =
        "has text after a closing quote. Inside a quoted cell, write each quote twice. If the file's quotes are plain "
        "text, give --no-quotes";
  }
  return {trimmed(inside), true};
}

std::string_view Records::take_until_separator() {
  const char other = separator_ == kBlanks ? '\t' : separator_;
  const auto* end =
      std::ranges::find_if(rest_, [&](char c) { return c == separator_ || c == other || is_line_end(c); });
  const std::string_view taken(rest_.begin(), end);
  rest_.remove_prefix(taken.size());
  return trimmed(taken);
}

bool Records::take_separator() {
  if (separator_ == kBlanks) take_spaces();
  if (rest_.empty() || is_line_end(rest_.front())) return false;
  if (separator_ != kBlanks) rest_.remove_prefix(1);
  return true;
}

void Records::take_spaces() {
  while (rest_.starts_with(' ') || (separator_ != '\t' && rest_.starts_with('\t'))) rest_.remove_prefix(1);
}

}  // namespace tahr

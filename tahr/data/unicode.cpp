#include "tahr/data/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "tahr/core/text.h"

namespace tahr::unicode {
namespace {

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

/// Calls `visit` with each code point and its bytes.
template <class Visit>
void for_each_code_point(std::string_view text, Visit visit) {
  for (size_t at = 0; at < text.size();) {
    int32_t code = 0;
    const ptrdiff_t length = utf8proc_iterate(bytes_of(text) + at, std::ssize(text.substr(at)), &code);
    if (length < 0) {
      fail("Expected UTF-8, and byte {} is 0x{:02x}. Save the text as UTF-8.", at + 1, bytes_of(text)[at]);
    }
    visit(code, text.substr(at, length));
    at += length;
  }
}

bool in_categories(int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

bool is_whitespace(int32_t code) {
  constexpr int32_t kNextLine = 0x85;
  return (code >= '\t' && code <= '\r') || code == kNextLine ||
         in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

}  // namespace

void require_utf8(std::string_view text) {
  for_each_code_point(text, [](int32_t, std::string_view) {});
}

std::string normalize(std::string_view text, bool fold_case) {
  bool is_ascii = true;
  int marks = 0;
  for_each_code_point(text, [&](int32_t code, std::string_view) {
    is_ascii = is_ascii && code < 0x80;
    marks = in_categories(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) ? marks + 1 : 0;
    if (marks > kMostMarks) fail("A letter has more than {} combining marks, which is the limit.", kMostMarks);
  });
  if (is_ascii) return fold_case ? lowercase(text) : std::string(text);
  uint8_t* mapped = nullptr;
  const int options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | (fold_case ? UTF8PROC_CASEFOLD : 0);
  const ptrdiff_t length =
      utf8proc_map(bytes_of(text), std::ssize(text), &mapped, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(mapped, std::free);
  if (length < 0) fail("Can't normalize the text: {}", utf8proc_errmsg(length));
  return {mapped, mapped + length};
}

std::string folded(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  // A longer text could hold too many marks.
  if (is_ascii || text.size() > size_t{2} * kMostMarks) return lowercase(text);
  uint8_t* mapped = nullptr;
  const int options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD;
  const ptrdiff_t length =
      utf8proc_map(bytes_of(text), std::ssize(text), &mapped, static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(mapped, std::free);
  return length < 0 ? lowercase(text) : std::string(mapped, mapped + length);
}

std::string strip_punctuation(std::string_view text) {
  std::string kept;
  for_each_code_point(text, [&](int32_t code, std::string_view bytes) {
    const bool dropped =
        in_categories(code, UTF8PROC_CATEGORY_PC, code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO) ||
        utf8proc_category(code) == UTF8PROC_CATEGORY_CF;
    if (!dropped) kept += bytes;
  });
  return kept;
}

std::vector<std::string> split_at_whitespace(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  for_each_code_point(text, [&](int32_t code, std::string_view bytes) {
    const bool is_letter = !is_whitespace(code);
    if (is_letter) (in_word ? words.back() : words.emplace_back()) += bytes;
    in_word = is_letter;
  });
  return words;
}

std::vector<std::string> split_into_code_points(std::string_view text) {
  std::vector<std::string> letters;
  for_each_code_point(text, [&](int32_t, std::string_view bytes) { letters.emplace_back(bytes); });
  return letters;
}

}  // namespace tahr::unicode

#pragma once

#include <string>
#include <string_view>
#include <vector>

/// UTF-8 text by Unicode's rules. Each function but `folded` refuses text that isn't UTF-8.
namespace tahr::unicode {

/// The most combining marks on one letter. Sorting them takes time that grows with the square of their number.
inline constexpr int kMostMarks = 1000;

void require_utf8(std::string_view text);

/// The composed form (NFC), so that "é" is the same however it was typed. Folding makes "Straße" and "STRASSE" equal.
std::string normalize(std::string_view text, bool fold_case);

/// For comparing names: letter case and width are folded. Text that isn't UTF-8 has only A to Z folded.
std::string folded(std::string_view text);

/// Drops punctuation, invisible format characters such as the soft hyphen, and ASCII's symbols, as Keras does.
std::string strip_punctuation(std::string_view text);

std::vector<std::string> split_at_whitespace(std::string_view text);
std::vector<std::string> split_into_code_points(std::string_view text);

}  // namespace tahr::unicode

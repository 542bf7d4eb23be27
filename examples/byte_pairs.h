#pragma once

// GPT-2's tokenizer, from its vocab.json. A token's id is also its rank: the pair that makes the lowest id merges
// first.

#include <fstream>
#include <regex>
#include <sstream>
#include <unordered_map>

#include "tahr/tahr.h"

class BytePairs {
 public:
  explicit BytePairs(const std::string& path) {
    std::ostringstream json;
    if (!(json << std::ifstream(path).rdbuf())) throw tahr::FileError("Can't read the vocabulary '" + path + "'.");
    const tahr::Config vocabulary = tahr::Config::parse(json.str());
    for (const auto& [spelled, id] : vocabulary.as_dict()) {
      const auto number = static_cast<int32_t>(id.as_int());
      ids_[pieces_[number] = bytes_of(spelled)] = number;
    }
  }

  /// GPT-2 splits words by Unicode's classes. Here, every character beyond ASCII counts as a letter.
  std::vector<int32_t> encode(const std::string& text) const {
    const std::regex word(R"('s|'t|'re|'ve|'m|'ll|'d| ?[^\s\d[:punct:]]+| ?\d+| ?[[:punct:]]+|\s+(?!\S)|\s+)");
    std::vector<int32_t> tokens;
    for (std::sregex_iterator match(text.begin(), text.end(), word), end; match != end; ++match) {
      for (const std::string& piece : merged(match->str())) tokens.push_back(ids_.at(piece));
    }
    return tokens;
  }

  const std::string& decode(int32_t token) const { return pieces_.at(token); }

 private:
  /// The file spells the bytes that aren't printable as the characters from U+0100 on.
  static std::string bytes_of(const std::string& spelled) {
    std::string bytes;
    for (size_t i = 0; i < spelled.size(); ++i) {
      int code = static_cast<uint8_t>(spelled[i]);
      if (code >= 0x80) code = (code & 0x1F) << 6 | (spelled[++i] & 0x3F);
      const int place = code - 0x100;
      bytes += static_cast<char>(place < 0 ? code : place <= 32 ? place : place <= 66 ? place + 94 : 173);
    }
    return bytes;
  }

  std::vector<std::string> merged(const std::string& word) const {
    std::vector<std::string> pieces;
    for (const char byte : word) pieces.emplace_back(1, byte);
    while (true) {
      std::pair<int32_t, ptrdiff_t> best{INT32_MAX, 0};
      for (ptrdiff_t i = 1; i < std::ssize(pieces); ++i) {
        if (const auto found = ids_.find(pieces[i - 1] + pieces[i]); found != ids_.end())
          best = std::min(best, {found->second, i});
      }
      if (best.second == 0) return pieces;
      pieces[best.second - 1] += pieces[best.second];
      pieces.erase(pieces.begin() + best.second);
    }
  }

  std::unordered_map<std::string, int32_t> ids_;
  std::unordered_map<int32_t, std::string> pieces_;
};

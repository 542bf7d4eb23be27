// An Estimator that learns to reconstruct pieces of a text file. If it is stopped, the same command resumes.
//
//   vae TEXT_FILE MODEL_DIR [STEPS]

#include <tahr/tahr.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>

#include "vae_model.h"

using namespace tahr;

namespace {

constexpr int64_t kLength = 24;
constexpr size_t kMostSymbols = 96;
constexpr int64_t kShown = 8;

/// The UTF-8 characters of the file's words, with one space after each word.
std::vector<std::string> read_characters(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw FileError("Can't read '" + path + "'.");
  std::vector<std::string> characters;
  for (std::string word; file >> word; characters.emplace_back(" ")) {
    if (word.starts_with("\xEF\xBB\xBF")) word.erase(0, 3);
    for (const char byte : word) {
      const bool continues = (byte & 0xC0) == 0x80 && !characters.empty();
      continues ? void(characters.back() += byte) : void(characters.emplace_back(1, byte));
    }
  }
  return characters;
}

/// The most frequent first. One more symbol, the last, stands for the rest.
std::vector<std::string> alphabet_of(const std::vector<std::string>& characters) {
  std::map<std::string, int64_t> counts;
  for (const std::string& character : characters) ++counts[character];
  std::vector<std::string> alphabet;
  for (const auto& entry : counts) alphabet.push_back(entry.first);
  std::ranges::stable_sort(alphabet, std::greater(), [&](const std::string& symbol) { return counts[symbol]; });
  alphabet.resize(std::min(alphabet.size(), kMostSymbols - 1));
  alphabet.emplace_back("_");
  return alphabet;
}

/// A row of ids for each word, which starts at that word.
Array pieces_of(const std::vector<std::string>& characters, const std::vector<std::string>& alphabet) {
  std::vector<uint8_t> text;
  for (const std::string& character : characters) {
    text.push_back(std::find(alphabet.begin(), alphabet.end() - 1, character) - alphabet.begin());
  }
  std::vector<uint8_t> ids;
  for (int64_t start = 0; start + kLength <= std::ssize(text); ++start) {
    if (start == 0 || characters[start - 1] == " ")
      ids.insert(ids.end(), text.begin() + start, text.begin() + start + kLength);
  }
  return {{std::ssize(ids) / kLength, kLength}, ids};
}

std::string spell(const Array& ids, const std::vector<std::string>& alphabet) {
  std::string text;
  for (const int id : ids.to_vector<int>()) text += alphabet[id];
  return text;
}

InputFn input_of(const Dataset& rows) {
  return [rows](const Config& params) { return rows.batch(params["batch_size"].as_int()).prefetch(); };
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw InputError("Usage: vae TEXT_FILE MODEL_DIR [STEPS]");
  const int64_t steps = argc > 3 ? std::strtoll(argv[3], nullptr, 10) : 1500;
  const std::vector<std::string> characters = read_characters(argv[1]);
  const std::vector<std::string> alphabet = alphabet_of(characters);
  const Array pieces = pieces_of(characters, alphabet);
  const int64_t rows = pieces.shape()[0];
  if (rows < 10 * kShown) throw InputError("The text is too short. Give one of 100 words or more.");
  const Array held_out = pieces.rows(rows - rows / 10, rows);

  set_random_seed(1);
  const Estimator estimator(
      vae::model_fn,
      {.model_dir = argv[2],
       .params = Config::dict({{"symbols", alphabet.size()}, {"width", 32}, {"latent", 96}, {"kl_weight", 0.1}}),
       .train_batch_size = 128,
       .save_checkpoints_steps = 200,
       .log_step_count_steps = 200});
  estimator.train(input_of(Dataset::from_arrays(pieces.rows(0, rows - rows / 10)).shuffle(100000).repeat()),
                  {.max_steps = steps});
  const Scores scores = estimator.evaluate(input_of(Dataset::from_arrays(held_out)));
  std::printf("Held-out characters reconstructed: %.1f%%\n", 100 * scores["accuracy"]);

  const Array guesses = estimator.predict(input_of(Dataset::from_arrays(held_out)))["ids"];
  for (int64_t i = 0; i < kShown; ++i) {
    const int64_t row = i * (held_out.shape()[0] / kShown);
    std::printf("%s  ->  %s\n", spell(held_out.rows(row, row + 1), alphabet).c_str(),
                spell(guesses.rows(row, row + 1), alphabet).c_str());
  }
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

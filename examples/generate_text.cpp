// Continues texts with GPT-2, and prints each token as it comes. examples/export_gpt2.py writes the two files.
//
//   generate_text gpt2.keras vocab.json 40 "The capital of France" ...

#include <chrono>
#include <iostream>

#include "byte_pairs.h"
#include "tahr/tahr.h"

using namespace tahr;

namespace {

/// Greedily. The cache holds the keys and values of every position so far, so each step takes only the new tokens.
void generate(const Model& model, const BytePairs& tokenizer, const std::string& prompt, int64_t count) {
  std::vector<int32_t> tokens = tokenizer.encode(prompt);
  if (tokens.empty() || count < 1) throw InputError("Give a prompt, and one token or more to add to it.");
  const JitFunction step = get_function(model, "step");
  auto [dtype, shape] = function_arguments(model, "step").at(1);
  shape[0] = 1;
  std::ranges::replace(shape, kAnySize, std::ssize(tokens) + count);
  Tensor cache = ops::zeros(shape, dtype);

  std::cout << prompt << std::flush;
  for (int64_t added = 0, position = 0; added < count; ++added) {
    const Logs results = step({Array({1, std::ssize(tokens)}, tokens), cache, position});
    cache = results["cache"];
    position += std::ssize(tokens);
    tokens = {static_cast<int32_t>(ops::argmax(results["logits"]).item())};
    std::cout << tokenizer.decode(tokens[0]) << std::flush;
  }
  std::cout << std::endl;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 5) throw InputError("Usage: generate_text MODEL VOCABULARY TOKENS PROMPT...");
  const Model model = load_model(argv[1], {.compile = false});
  const BytePairs tokenizer(argv[2]);
  const int64_t count = std::stoll(argv[3]);
  for (int i = 4; i < argc; ++i) {
    const auto start = std::chrono::steady_clock::now();
    generate(model, tokenizer, argv[i], count);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::cerr << static_cast<double>(count) / time.count() << " tokens a second\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

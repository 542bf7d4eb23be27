// Continues a text with GPT-2, and prints each token as it comes. examples/export_gpt2.py writes the two files.
//
//   generate_text gpt2.keras vocab.json "The capital of France" [TOKENS]

#include <chrono>
#include <iostream>

#include "byte_pairs.h"
#include "tahr/tahr.h"

using namespace tahr;

int main(int argc, char** argv) try {
  if (argc < 4) throw InputError("Usage: generate_text MODEL VOCABULARY PROMPT [TOKENS]");
  const Model model = load_model(argv[1], {.compile = false});
  const BytePairs tokenizer(argv[2]);
  std::vector<int32_t> tokens = tokenizer.encode(argv[3]);
  const int64_t count = argc > 4 ? std::stoll(argv[4]) : 40;
  if (tokens.empty() || count < 1) throw InputError("Give a prompt, and one token or more to add to it.");

  // The cache holds the keys and values of every position so far, so each step takes only the new tokens.
  const JitFunction step = get_function(model, "step");
  const TensorType cache_type = function_arguments(model, "step")[1];
  Shape shape = cache_type.shape.with(0, 1);
  std::ranges::replace(shape, kAnySize, std::ssize(tokens) + count);
  Tensor cache = ops::zeros(shape, cache_type.dtype);

  std::cout << argv[3] << std::flush;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t added = 0, position = 0; added < count; ++added) {
    const Logs results = step({Array({1, std::ssize(tokens)}, tokens), cache, Array::full({}, position, DType::Int32)});
    cache = results["cache"];
    position += std::ssize(tokens);
    tokens = {static_cast<int32_t>(ops::argmax(results["logits"]).item())};
    std::cout << tokenizer.decode(tokens[0]) << std::flush;
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cout << std::endl;
  std::cerr << static_cast<double>(count) / time.count() << " tokens a second\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

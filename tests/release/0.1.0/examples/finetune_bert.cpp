// Fine-tunes a pretrained BERT to classify texts. Each CSV has a header, the text in its first column, and the name of
// the class in its second.
//
//   finetune_bert BERT_FOLDER TRAIN.csv TEST.csv [MODEL.keras]

#include <tahr/data/table.h>
#include <tahr/tahr.h>

#include <cstdio>
#include <map>

using namespace tahr;

namespace {

constexpr int64_t kEpochs = 1;
constexpr int64_t kMaxLength = 64;
constexpr double kLearningRate = 3e-4;

/// Gives each class a number when it is first met.
using Classes = std::map<std::string, int32_t>;

BucketedBatches read_texts(const std::string& path, const WordPiece& tokenizer, Classes& classes) {
  const Table table(path);
  if (table.column_names().size() < 2) fail("Expected a column of texts and one of classes in '{}'.", path);
  const std::vector<std::string> texts = table.text(table.column_names()[0]);
  const std::vector<std::string> names = table.text(table.column_names()[1]);
  std::vector<Batch> rows(texts.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const Array& input : tokenizer.encode({texts[i]}, {.max_length = kMaxLength}))
      rows[i].x.push_back(input.reshape({-1}));
    rows[i].y = Array::full({}, classes.emplace(names[i], classes.size()).first->second, DType::Int32);
  }
  // Most texts are short, so batches of like length waste little on padding.
  return BucketedBatches::from_rows(rows, {.batch_size = 32, .lengths = {12, 16, 24, 40, kMaxLength}});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw InputError("Usage: finetune_bert BERT_FOLDER TRAIN.csv TEST.csv [MODEL.keras]");
  if (argc > 4) require_model_path(argv[4]);
  set_random_seed(1);
  const WordPiece tokenizer(argv[1]);
  Classes classes;
  const BucketedBatches train = read_texts(argv[2], tokenizer, classes);
  const BucketedBatches test = read_texts(argv[3], tokenizer, classes);

  const Model model = load_bert(argv[1], {.head = "classification", .classes = std::ssize(classes)});
  // A small data set meets few of the words, so their table is best left as it is. It makes steps quicker, too.
  model.get_layer("word_embeddings").set_trainable(false);
  const auto steps = static_cast<double>(kEpochs * train.batch_count().value_or(1));
  const auto rate =
      schedules::CosineDecay({.decay_steps = 0.9 * steps, .warmup_target = kLearningRate, .warmup_steps = 0.1 * steps});
  model.compile({.optimizer = Adam(rate), .loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
  model.fit(train, {.epochs = kEpochs});

  std::printf("Test accuracy: %.2f%%\n", 100 * model.evaluate(test, {})["accuracy"]);
  if (argc > 4) model.save(argv[4]);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

// Tunes an LSTM text classifier with Hyperband, on the best device present. Run it again after a kill, and it resumes.
//
//   tune_text TRAIN.csv [TEST.csv [DIRECTORY [TEXT_COLUMN LABEL_COLUMN]]]
//
// Any table with a column of text and a column of labels will do. Without TEST.csv, or with "-" for it, a tenth of the
// rows is held out for the test. The best model goes to "DIRECTORY/best model.h5", with its vocabulary and labels.

#include <tahr/tahr.h>

#include <cstdio>

using namespace tahr;

namespace {

constexpr int64_t kMostTokens = 10000;
constexpr int64_t kMostWords = 200;
constexpr uint32_t kSeed = 1;

Model build_model(HyperParameters& hp, int64_t tokens, int64_t classes) {
  const Sequential model({Input({kAnySize}, {.dtype = "int32"})});
  model.add(Embedding(tokens, hp.Int("embedding", 32, 128, {.step = 32}), {.mask_zero = true}));
  const int64_t units = hp.Int("lstm_units", 32, 96, {.step = 32});
  model.add(LSTM(units, {.dropout = hp.Float("dropout", 0, 0.5, {.step = 0.1}),
                         .recurrent_dropout = hp.Float("recurrent_dropout", 0, 0.5, {.step = 0.1})}));
  model.add(Dense(128, {.activation = hp.Choice("activation", {"relu", "tanh", "sigmoid", "elu", "selu"})}));
  model.add(Dense(classes, {.activation = "softmax"}));

  const Optimizer optimizer = hp.Choice("optimizer", {"adam", "rmsprop", "SGD"});
  optimizer.set_learning_rate(hp.Float("learning_rate", 1e-3, 2e-2, {.sampling = "log"}));
  model.compile({.optimizer = optimizer, .loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
  return model;
}

/// Enough for 19 texts in 20.
int64_t usual_length(const Texts& texts) {
  const TextVectorization splitter;
  std::vector<int64_t> lengths;
  for (const std::string& text : texts) lengths.push_back(std::ssize(splitter.tokenize(text)));
  std::ranges::sort(lengths);
  return std::clamp<int64_t>(lengths[lengths.size() * 19 / 20], 1, kMostWords);
}

LabelledText take_last_tenth(LabelledText& rows) {
  const int64_t kept = std::ssize(rows.texts) * 9 / 10;
  LabelledText last{{rows.texts.begin() + kept, rows.texts.end()}, {rows.labels.begin() + kept, rows.labels.end()}};
  rows.texts.resize(kept);
  rows.labels.resize(kept);
  return last;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc == 5 || argc > 6 || argv[1][0] == '-') {
    throw InputError("Usage: tune_text TRAIN.csv [TEST.csv [DIRECTORY [TEXT_COLUMN LABEL_COLUMN]]]");
  }
  const std::string test_path = argc > 2 ? argv[2] : "-";
  const std::string directory = argc > 3 ? argv[3] : "text search";
  const LabelledTextOptions columns = argc > 5 ? LabelledTextOptions{argv[4], argv[5]} : LabelledTextOptions();

  // Files are often sorted by label, and validation_split takes the last rows.
  LabelledText train = read_labelled_text(argv[1], columns).shuffled(kSeed);
  if (train.texts.size() < 3) throw InputError("Expected at least 3 rows: to train, to validate and to test on.");
  const LabelEncoder labels(train.labels);
  const LabelledText test = test_path == "-" ? take_last_tenth(train) : read_labelled_text(test_path, columns);
  const Array test_y = labels.encode(test.labels);
  TextVectorization vectorizer({.max_tokens = kMostTokens, .output_sequence_length = usual_length(train.texts)});
  vectorizer.adapt(train.texts);

  const Hyperband tuner(
      [&](HyperParameters& hp) { return build_model(hp, vectorizer.vocabulary_size(), labels.class_count()); },
      {.objective = "val_accuracy", .directory = directory, .seed = kSeed},
      {.max_epochs = 1, .factor = 3, .hyperband_iterations = 1});
  tuner.search(vectorizer(train.texts), labels.encode(train.labels),
               {.batch_size = 64, .validation_split = 0.1, .callbacks = {EarlyStopping({.patience = 2})}});
  tuner.results_summary(5);

  const std::string path = directory + "/best model.h5";
  const Model best = tuner.get_best_models().front();
  attach(best, vectorizer);
  attach(best, labels);
  best.save(path);

  // The file alone is enough to classify text.
  const Model saved = load_model(path);
  const Array test_x = attached_text_vectorization(saved).value()(test.texts);
  const Scores scores = saved.evaluate(test_x, test_y, {.batch_size = 256, .verbose = 0});
  const Texts guesses = attached_label_encoder(saved).value().decode(saved.predict_on_batch(test_x.rows(0, 1)));
  std::printf("\"%s\" is %s\n", test.texts.front().c_str(), guesses.front().c_str());
  std::printf("Test accuracy of '%s': %.2f%%\n", path.c_str(), 100 * scores["accuracy"]);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

// The tahr program, run from a shell. Its results are compared with the library's.

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <filesystem>

#include "tahr/core/atomic_file.h"
#include "tahr/data/npy.h"
#include "tahr/data/read.h"
#include "tahr/data/table.h"
#include "tahr/formats/saving.h"
#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

struct Outcome {
  /// Negative if a signal ended it.
  int status;
  std::string out;
  std::string err;
};

class Command : public ::testing::Test {
 protected:
  Command() {
    set_random_seed(1);
    model = Sequential({Input({2, 2}), Flatten(), Dense(5, {.activation = "tanh", .name = "hidden"}),
                        Dense(3, {.activation = "softmax"})});
    model.compile({.optimizer = Adam(0.01), .loss = "sparse_categorical_crossentropy", .metrics = "accuracy"});
    model.train_on_batch(x, y);
    model.save(folder / "m.keras");
    write_npy(folder / "x.npy", x);
    write_npy(folder / "y.npy", y);
  }

  Outcome tahr(const std::string& words, const std::string& before = "") const {
    const int status = std::system(sprint("cd '{}'; export TAHR_DEVICE=cpu; {} exec '{}' >.out 2>.err {}",
                                          folder.path(), before, TAHR_COMMAND, words)
                                       .c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), contents(folder / ".out"),
            contents(folder / ".err")};
  }

  Config json(const std::string& words) const {
    const Outcome outcome = tahr(words + " --json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Config::parse(outcome.out);
  }

  void expect_weights_of_model(const std::string& file) const {
    const Arrays weights = load_model(folder / file).get_weights();
    for (size_t i = 0; i < weights.size(); ++i) EXPECT_TRUE(close(weights[i], model.get_weights()[i]));
  }

  const Strategy::Scope scope{Strategy("cpu")};
  const TemporaryFolder folder;
  const Array x = random_floats({21, 2, 2}, 1);
  const Array y = random_ints({21}, 3, 2);
  const FitOptions in_order{.epochs = 2, .batch_size = 8, .shuffle = false, .verbose = 0};
  const std::string fit_in_order = " --x x.npy --y y.npy --epochs 2 --batch-size 08 --no-shuffle --out new.keras";
  Model model;
};

TEST_F(Command, PredictsFromArraysOrTablesIntoArraysOrTables) {
  const Array expected = model.predict(x, {.verbose = 0});
  EXPECT_EQ(json("predict m.keras --x x.npy --out p.npy")["outputs"].at(0)["shape"].dump(), "[21, 3]");
  EXPECT_TRUE(close(read_npy(folder / "p.npy"), expected));
  write_csv(folder / "x.csv", x);
  const Outcome outcome = tahr("predict --x x.csv:y0..y3 --out p.csv --quiet --device xla-cpu:3 m.keras");
  EXPECT_EQ(outcome.out + outcome.err, "Wrote p.csv: float32 (21, 3)\n");
  EXPECT_TRUE(close(read_array(folder / "p.csv").astype(DType::Float32), expected));
}

TEST_F(Command, SaysWhichColumnsItTookFromATable) {
  write_file(folder / "t.csv", "label;d;c;b;a;weight\n2;0,5;1;2;3;3\n0;1,5;0;1;0;0\n");
  const Outcome outcome =
      tahr("evaluate m.keras --x t.csv:-label,-weight --y t.csv:label --sample-weight t.csv:weight --json");
  EXPECT_TRUE(outcome.err.starts_with(
      "Read 2 rows and 4 columns of t.csv: d, c, b, a (header on line 1, split at semicolons, decimal commas)\n"))
      << outcome.err;
  const float chance = model.predict(Array({1, 2, 2}, {0.5F, 1.0F, 2.0F, 3.0F}), {.verbose = 0}).data<float>()[2];
  EXPECT_NEAR(Config::parse(outcome.out)["loss"].as_double(), -1.5 * std::log(chance), 1e-5);
  write_csv(folder / "wide.csv", Array::zeros({1, 100}));
  EXPECT_NE(tahr("predict m.keras --x wide.csv --out p.npy").err.find("y21, ..., y99 ("), std::string::npos);
}

TEST_F(Command, LoadsNoLibraryFromTheCurrentFolder) {
  for (const char* name : {"libc.so.6", "libstdc++.so.6", "libtahr.so"}) write_file(folder / name, "not a library");
  EXPECT_EQ(tahr("summary m.keras").status, 0);
}

TEST_F(Command, TakesAFileForEachInputAndOutput) {
  const Tensor a = Input({2, 2}, {.name = "left"}), b = Input({1}, {.name = "right"});
  Model({a, b}, {a * 2, b + 1}).save(folder / "two.keras");
  EXPECT_EQ(tahr("predict two.keras --x x.npy y.npy --out a.npy --out b.npy").status, 0);
  EXPECT_EQ(read_npy(folder / "a.npy"), (Tensor(x) * 2).array());
  EXPECT_EQ(read_npy(folder / "b.npy"), (Tensor(y) + 1.0).array().reshape({21, 1}));
  EXPECT_NE(tahr("predict two.keras --x x.npy --out a.npy b.npy").err.find("2 inputs (left, right)"),
            std::string::npos);
  EXPECT_NE(tahr("evaluate two.keras --x x.npy y.npy --y x.npy y.npy").err.find("--loss"), std::string::npos);
  EXPECT_NEAR(json("evaluate two.keras --x x.npy y.npy --y a.npy y.npy --loss mse mae")["loss"].as_double(), 1, 1e-6);
}

TEST_F(Command, EveryCommandThatReadsTablesTakesTheirOptions) {
  write_file(folder / "t.csv", "0:1:2:3\n1,5:2:3:4\n");
  const std::string call = "predict m.keras --x t.csv --out p.npy --separator : --decimal , ";
  EXPECT_NE(tahr(call).err.find("--header or --no-header"), std::string::npos);
  EXPECT_EQ(json(call + "--header")["outputs"].at(0)["shape"].dump(), "[1, 3]");
  EXPECT_EQ(json(call + "--no-header")["outputs"].at(0)["shape"].dump(), "[2, 3]");
  EXPECT_EQ(tahr(call + "--header --no-header").status, 2);
  for (const char* name : {"evaluate", "fit", "tune", "check", "verify"}) {
    EXPECT_NE(tahr(sprint("{} --help", name)).out.find("--separator"), std::string::npos) << name;
  }
}

TEST_F(Command, FilesAndLossesGoByName) {
  const Tensor rooms = Input({1}, {.name = "rooms"}), area = Input({1}, {.name = "area"});
  const Model houses({area, rooms}, {rooms * 1000 + area, area * 2}, {.output_keys = {"price", "tax"}});
  houses.compile({.loss = "mse"});
  houses.save(folder / "h.keras");
  write_file(folder / "t.csv", "Rooms,area,price,tax,r,a,off\n3,70,3070,140,3,70,142\n");
  EXPECT_TRUE(tahr("summary h.keras").out.starts_with("Inputs, in order: area (None, 1), rooms (None, 1)\nOutputs"));
  for (const char* inputs :
       {"t.csv:Rooms t.csv:area", "rooms=t.csv:r t.csv:a", "t.csv:a t.csv:r", "rooms=t.csv:r area=t.csv:a"}) {
    json(sprint("predict h.keras --x {} --out tax.npy p.npy", inputs));
    EXPECT_EQ(read_npy(folder / "p.npy").item(), 3070) << inputs;
  }
  const std::string call = "evaluate h.keras --x t.csv:rooms t.csv:area --y ";
  EXPECT_EQ(json(call + "t.csv:tax t.csv:price")["loss"], 0);
  EXPECT_EQ(json(call + "tax=t.csv:off t.csv:price --loss price=mae")["loss"], 4);
  EXPECT_EQ(json(call + "tax=t.csv:off t.csv:price --loss tax=mae --sample-weight tax=t.csv:r")["loss"], 6);
  EXPECT_NE(tahr(call + "taxes=t.csv:tax t.csv:price").err.find("Did you mean 'tax'"), std::string::npos);
  EXPECT_NE(tahr(call + "tax=t.csv:tax tax=t.csv:off").err.find("one file for the output 'tax'"), std::string::npos);
}

TEST_F(Command, WeightsThatAreNotFiniteReplaceNoFile) {
  const Sequential line({Input({2, 2}), Flatten(), Dense(1)});
  line.compile({.optimizer = SGD(1e30), .loss = "mse"});
  line.save(folder / "line.keras");
  const std::string before = contents(folder / "line.keras");
  // The one step has a finite loss, and its update overflows.
  write_npy(folder / "far.npy", Array::full({21}, 1e12));
  EXPECT_EQ(tahr("fit line.keras --x x.npy --y far.npy --out line.keras").status, 1);
  line.set_weights({Array::full({4, 1}, NAN), Array::zeros({1})});
  line.save(folder / "bad.keras");
  EXPECT_EQ(tahr("convert bad.keras line.keras").status, 2);
  EXPECT_EQ(contents(folder / "line.keras"), before);
}

TEST_F(Command, NoOutputReplacesAnInput) {
  std::filesystem::copy(folder / "y.npy", folder / "y.h5");
  EXPECT_NE(tahr("fit m.keras --x x.npy --y y.h5 --out y.h5").err.find("already uses"), std::string::npos);
  EXPECT_EQ(contents(folder / "y.h5"), contents(folder / "y.npy"));
}

TEST_F(Command, NamesTheClassOfALogit) {
  const Sequential sign({Input({1}), Dense(1)});
  sign.set_weights({Array::full({1, 1}, 1), Array::zeros({1})});
  sign.compile({.loss = losses::BinaryCrossentropy({.from_logits = true})});
  attach(sign, LabelEncoder({"1", "2"}));
  sign.save(folder / "sign.keras");
  write_file(folder / "t.csv", "x\n0.25\n-3\n");
  json("predict sign.keras --x t.csv --out names.txt");
  EXPECT_EQ(contents(folder / "names.txt"), "2\n1\n");
  const double loss = (std::log1p(std::exp(-0.25)) + std::log1p(std::exp(-3))) / 2;
  EXPECT_NEAR(json("evaluate sign.keras --x t.csv --y names.txt")["loss"].as_double(), loss, 1e-6);
}

TEST_F(Command, EvaluatesWithTheFilesMetricsOrOthers) {
  const Scores expected = model.evaluate(x, y, {.verbose = 0});
  const Config scores = json("evaluate m.keras --x x.npy --y y.npy --batch-size 5");
  EXPECT_NEAR(scores["loss"].as_double(), expected["loss"], 1e-5);
  EXPECT_NEAR(scores["accuracy"].as_double(), expected["accuracy"], 1e-6);
  const Config other = json("evaluate m.keras --x x.npy --y y.npy --metrics sparse_top_k_categorical_accuracy");
  EXPECT_EQ(other["sparse_top_k_categorical_accuracy"], 1);
  EXPECT_FALSE(other.contains("accuracy"));
}

TEST_F(Command, FitGoesOnFromTheSavedOptimizer) {
  const Config result = json("fit m.keras" + fit_in_order);
  EXPECT_NEAR(result["history"]["loss"].at(1).as_double(), model.fit(x, y, in_order)["loss"][1], 1e-5);
  expect_weights_of_model("new.keras");
  EXPECT_EQ(load_model(folder / "new.keras").optimizer().iterations(), 7);
}

TEST_F(Command, ALearningRateKeepsTheStateAndAnOptimizerDoesNot) {
  json("fit m.keras --learning-rate 0.1" + fit_in_order);
  model.optimizer().set_learning_rate(0.1);
  model.fit(x, y, in_order);
  expect_weights_of_model("new.keras");

  json("fit m.keras --optimizer sgd --learning-rate 0.2" + fit_in_order);
  model = load_model(folder / "m.keras");
  model.compile({.optimizer = SGD(0.2), .loss = "sparse_categorical_crossentropy"});
  model.fit(x, y, in_order);
  expect_weights_of_model("new.keras");
}

TEST_F(Command, ALearningRateReplacesASchedule) {
  const auto halved_each_step =
      schedules::ExponentialDecay({.initial_learning_rate = 0.1, .decay_steps = 1, .decay_rate = 0.5});
  const Model scheduled = load_model(folder / "m.keras");
  scheduled.compile({.optimizer = Adam(halved_each_step), .loss = "sparse_categorical_crossentropy"});
  model.compile({.optimizer = Adam(0.1), .loss = "sparse_categorical_crossentropy"});
  for (const Model& each : {scheduled, model}) each.train_on_batch(x, y);
  scheduled.save(folder / "scheduled.keras");
  json("fit scheduled.keras --learning-rate 0.1" + fit_in_order);
  model.fit(x, y, in_order);
  expect_weights_of_model("new.keras");
}

TEST_F(Command, ASeedMakesFitRepeatable) {
  const auto scores = [&](int seed) {
    return json(
        sprint("fit m.keras --x x.npy --y y.npy --batch-size 4 --validation-split 0.2 --out n.h5 --seed {}", seed));
  };
  EXPECT_TRUE(scores(1).contains("val_accuracy"));
  EXPECT_EQ(scores(1), scores(1));
  EXPECT_NE(scores(1), scores(2));
}

TEST_F(Command, ALossThatIsNotFiniteSavesNothing) {
  write_npy(folder / "x.npy", Array::full(x.shape(), NAN));
  const std::string before = contents(folder / "m.keras");
  const Outcome outcome = tahr("fit m.keras --x x.npy --y y.npy --epochs 9 --out m.keras");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_NE(outcome.err.find("after epoch 1"), std::string::npos) << outcome.err;
  EXPECT_EQ(contents(folder / "m.keras"), before);
  EXPECT_TRUE(json("evaluate m.keras --x x.npy --y y.npy")["loss"].is_null());
  EXPECT_EQ(tahr("verify m.keras --x x.npy").status, 1);
}

TEST_F(Command, ConvertsAndSummarizes) {
  EXPECT_EQ(tahr("convert m.keras 'old é.h5'").status, 0);
  expect_weights_of_model("old é.h5");
  EXPECT_EQ(json("summary 'old é.h5'")["params"], model.count_params());
  EXPECT_NE(tahr("summary m.keras").out.find("hidden (Dense)"), std::string::npos);
  EXPECT_EQ(tahr("convert m.keras w.weights.h5").status, 0);
  EXPECT_NO_THROW(model.load_weights(folder / "w.weights.h5"));
}

TEST_F(Command, Inspects) {
  EXPECT_EQ(json("check m.keras --device tpu:8 --batch-size 128 --dot m.dot")["device_count"], 8);
  EXPECT_TRUE(contents(folder / "m.dot").starts_with("digraph"));
  EXPECT_TRUE(tahr("check m.keras --dot").out.starts_with("digraph"));
  EXPECT_EQ(tahr("check m.keras --x y.npy").status, 1);
  EXPECT_EQ(json("verify m.keras --x x.npy")["passed"], true);
  EXPECT_EQ(json("selftest --seconds 0.01")["passed"], true);
}

TEST_F(Command, EveryCommandHasHelpWithAnExample) {
  for (const char* name :
       {"devices", "summary", "predict", "evaluate", "fit", "convert", "check", "verify", "selftest"}) {
    const Outcome help = tahr(sprint("{} --help", name));
    EXPECT_EQ(help.status, 0);
    EXPECT_NE(help.out.find(sprint("Example:\n  tahr {}", name)), std::string::npos) << help.out;
    EXPECT_NE(tahr("--help").out.find(name), std::string::npos);
  }
  EXPECT_TRUE(tahr("--version").out.starts_with("tahr 0."));
}

TEST_F(Command, AMistakeIsNamedBeforeAnyStepWithStatusTwo) {
  write_npy(folder / "short.npy", y.rows(0, 20));
  write_npy(folder / "high.npy", Array::full({21}, 3));
  const std::string fit = "fit m.keras --x x.npy --y y.npy --out n.keras ";
  const std::pair<std::string, std::string> kCases[] = {
      {"", "Give a command"},
      {"predcit m.keras", "Did you mean 'predict'"},
      {"summary", "MODEL is required"},
      {"summary m.keras --fast", "--fast"},
      {"summary none.keras", "none.keras"},
      {"summary x.npy", "x.npy"},
      {"summary m.keras --device tup", "Did you mean"},
      {"convert m.keras m.tflite", "m.tflite"},
      {"convert m.keras m.mlir", "batch size"},
      {"convert m.keras n.keras --length 3", "--length"},
      {"predict m.keras --x x.npy --out m.keras", ".npy or .csv"},
      {"predict m.keras --x x.npy --out ./x.npy", "already uses"},
      {"predict m.keras --x x.npy --out a.npy b.npy", "1 output"},
      {"predict m.keras --x y.npy --out a.npy", "(None, 2, 2)"},
      {"check m.keras --dot m.keras", ".dot"},
      {"fit m.keras --x x.npy --y y.npy --out none/n.keras", "folder doesn't exist"},
      {"fit m.keras --x x.npy --y y.npy --out n.txt", "n.txt"},
      {"fit m.keras --x x.npy --out n.keras", "no y"},
      {"fit m.keras --x x.npy --y short.npy --out n.keras", "'x.npy' has 21 rows, and 'short.npy' has 20"},
      {"fit m.keras --x x.npy --y high.npy --out n.keras", "from 0 to 2"},
      {fit + "--epochs 1.5", "--epochs: expected a whole number"},
      {fit + "--batch-size 0", "--batch-size"},
      {fit + "--seed -1", "--seed"},
      {fit + "--learning-rate nan", "--learning-rate"},
      {fit + "--validation-split 20", "--validation-split"},
      {fit + "--optimizer adma", "Did you mean"},
      {fit + "--loss mes", "mes"},
      {fit + "--precision half", "mixed_bfloat16"},
      {fit + "--device ./none.so", "no such file"},
  };
  for (const auto& [words, part] : kCases) {
    const Outcome outcome = tahr(words);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_TRUE(outcome.err.starts_with("tahr: ") && outcome.err.find(part) != std::string::npos) << words << "\n"
                                                                                                  << outcome.err;
    EXPECT_EQ(outcome.out, "");
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "n.keras"));
}

TEST_F(Command, AFailedWriteIsAStatusAndNeverASignal) {
  int pair[2];
  ASSERT_EQ(pipe(pair), 0);
  ::close(pair[0]);
  const Outcome unread = tahr(sprint("summary m.keras >&{}", pair[1]));
  ::close(pair[1]);
  EXPECT_EQ(unread.status, 1);
  EXPECT_EQ(unread.err, "");
  EXPECT_EQ(tahr("summary m.keras >/dev/full").status, 1);

  const std::string before = contents(folder / "m.keras");
  EXPECT_EQ(tahr("convert m.keras m.keras", "ulimit -f 1;").status, 2);
  EXPECT_EQ(contents(folder / "m.keras"), before);
}

TEST_F(Command, ReadsTextAndNamesClassesForAModelThatHoldsThem) {
  const Texts texts{"Yes, please", "no", "yes"};
  TextVectorization vectorizer({.output_mode = "count"});
  vectorizer.adapt(texts);
  const LabelEncoder labels({"agree", "refuse"});
  const Sequential reader({Input({vectorizer.vocabulary_size()}), Dense(2, {.activation = "softmax"})});
  reader.compile({.optimizer = Adam(0.5), .loss = "sparse_categorical_crossentropy"});
  attach(reader, vectorizer);
  attach(reader, labels);
  reader.save(folder / "t.h5");
  write_file(folder / "t.csv", "Text,label\n\"Yes, please\",agree\nno,refuse\nyes,agree\n");
  json("fit t.h5 --x t.csv:text --y t.csv:label --epochs 20 --out t.keras --plot curves.svg");
  EXPECT_NE(contents(folder / "curves.svg").find("<polyline"), std::string::npos);
  json("predict t.keras --x t.csv:text --out names.txt");
  EXPECT_EQ(contents(folder / "names.txt"), "agree\nrefuse\nagree\n");
}

TEST_F(Command, TunesToTheSameEndThroughKills) {
  write_file(folder / "space.json", R"({"input": {"shape": [2, 2]},
    "layers": [{"class_name": "LSTM", "config": {"units": {"name": "width", "int": [2, 8]}, "dropout": 0.1}},
               {"class_name": "Dense", "config": {"units": 3, "activation": "softmax"}}],
    "compile": {"optimizer": "Adam", "learning_rate": {"name": "rate", "float": [0.001, 0.1], "sampling": "log"},
                "loss": "sparse_categorical_crossentropy"}})");
  const std::string search = "tune space.json --x x.npy --y y.npy --seed 5 --directory ";
  const auto start = std::chrono::steady_clock::now();
  const Config unbroken = json(search + "a");
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  EXPECT_EQ(unbroken["trials"], Config(30));

  int kills = 0;
  for (const float share : random_floats({8}, 3).to_vector()) {
    const double delay = seconds * (0.03 + std::abs(share) / 10);
    const std::string killed =
        sprint("'{}' {}b >.out 2>.err & sleep {:.3f}; kill -KILL $!; wait $!", TAHR_COMMAND, search, delay);
    const int status = std::system(sprint("cd '{}'; exec 2>.shell; TAHR_DEVICE=cpu {}", folder.path(), killed).c_str());
    kills += WEXITSTATUS(status) == 128 + SIGKILL;
  }
  EXPECT_GT(kills, 0);
  EXPECT_EQ(json(search + "b")["best"], unbroken["best"]);
  for (int trial = 0; trial < 30; ++trial) {
    const auto record = [&](const char* name) {
      return Config::parse(contents(folder / sprint("{}/trials/{:04}.json", name, trial))).set("seconds", 0).dump();
    };
    EXPECT_EQ(record("b"), record("a"));
  }
  EXPECT_EQ(load_model(folder / "b/best.keras").get_weights(), load_model(folder / "a/best.keras").get_weights());
}

}  // namespace
}  // namespace tahr::testing

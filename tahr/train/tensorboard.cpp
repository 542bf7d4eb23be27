#include "tahr/train/tensorboard.h"

#include <chrono>
#include <cmath>
#include <map>
#include <utility>

#include "tahr/core/text.h"
#include "tahr/nn/model_impl.h"
#include "tahr/train/built_in_callback.h"
#include "tahr/train/event_writer.h"
#include "tahr/train/graph_def.h"

namespace tahr {
namespace {

constexpr int64_t kMostPixelsPerSide = 512;

/// Inputs against outputs, with grey for zero. The kernel of a 2D convolution is a grid of its windows.
Array weight_image(const Array& weight) {
  const Shape& shape = weight.shape();
  const int64_t window_height = shape.rank() == 4 ? shape[0] : 1;
  const int64_t window_width = shape.rank() == 4 ? shape[1] : 1;
  const int64_t outputs = shape.rank() > 0 ? shape.back() : 1;
  const int64_t inputs = weight.size() / (window_height * window_width * outputs);
  const int64_t height = std::min(inputs * window_height, kMostPixelsPerSide);
  const int64_t width = std::min(outputs * window_width, kMostPixelsPerSide);
  const Array values = weight.astype(DType::Float32);
  // TensorBoard fits an image to a card's width, so a tall one would fill many screens.
  const bool is_turned = shape.rank() != 4 && height > width;
  const Array image = Array::empty(is_turned ? Shape{width, height} : Shape{height, width});
  float largest = 0;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t place = y % window_height * window_width + x % window_width;
      const float value = values.data<float>()[(place * inputs + y / window_height) * outputs + x / window_width];
      image.data<float>()[is_turned ? x * height + y : y * width + x] = value;
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
  }
  for (float& pixel : image.values<float>()) pixel = 0.5F + (largest > 0 ? pixel / largest / 2 : 0);
  return image;
}

/// The speed since a step.
class Pace {
 public:
  explicit Pace(int64_t step = 0) : first_(step) {}

  double steps_per_second(int64_t step) const {
    return static_cast<double>(step - first_) / std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  int64_t first_;
  Clock::time_point start_ = Clock::now();
};

struct BoardAttributes : TensorBoardOptions {
  std::string log_dir;

  void describe(Fields& fields) {
    fields("log_dir", log_dir);
    TensorBoardOptions::describe(fields);
  }
};

class Board : public BuiltInCallback<BoardAttributes> {
 public:
  Board(const std::string& folder, const TensorBoardOptions& options) : BuiltInCallback("TensorBoard") {
    adopt({options, folder});
  }

  void on_train_begin(Run& /*run*/) override {
    writers_.clear();
    writer("train");
    needs_graph_ = now.write_graph;
  }

  void on_epoch_begin(Run& run, int64_t /*epoch*/) override {
    step_ = steps_taken(run.model);
    epoch_pace_ = batch_pace_ = Pace(step_);
  }

  void on_train_batch_begin(Run& /*run*/, int64_t step) override { first_of_call_ = step; }

  void on_train_batch_end(Run& run, int64_t step, const StepScores& scores) override {
    if (std::exchange(needs_graph_, false) && !run.batch_types.x.empty())
      writer("train").graph(graph_def(run.model, run.batch_types));
    const int64_t before =
        std::exchange(step_, step_ + step - std::exchange(first_of_call_, std::nullopt).value_or(step) + 1);
    const std::optional<int64_t> every = now.update_freq.steps;
    if (!every || step_ / *every == before / *every) return;
    for (const auto& [name, value] : scores.read()) writer("train").scalar("batch_" + name, value, step_);
    if (now.write_steps_per_second)
      writer("train").scalar("batch_steps_per_second", batch_pace_.steps_per_second(step_), step_);
    batch_pace_ = Pace(step_);
  }

  void on_test_end(Run& run, const Scores& scores) override {
    const int64_t step = steps_taken(run.model);
    for (const auto& [name, value] : scores)
      writer("validation").scalar(sprint("evaluation_{}_vs_iterations", name), value, step);
  }

  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override {
    Scores all = scores;
    const std::vector<Optimizer> optimizers = run.model.impl().optimizers();
    if (!optimizers.empty() && !all.contains("learning_rate"))
      all.entry("learning_rate") = optimizers.front().learning_rate();
    if (now.write_steps_per_second) all.entry("steps_per_second") = epoch_pace_.steps_per_second(step_);
    for (const auto& [name, value] : all) {
      const bool is_validation = name.starts_with("val_");
      writer(is_validation ? "validation" : "train")
          .scalar("epoch_" + name.substr(is_validation ? 4 : 0), value, epoch);
    }
    const int64_t every = now.histogram_freq;
    if (every > 0 ? epoch % every == 0 : now.write_images) log_weights(run.model, epoch);
  }

  void on_train_end(Run& /*run*/) override { writers_.clear(); }
  void on_train_abort(Run& /*run*/) override { writers_.clear(); }

 private:
  void prepare(BoardAttributes& next) override {
    if (next.log_dir.empty()) fail("TensorBoard needs the path of a folder, and got an empty one.");
    if (next.profile_batch != Config(0) && next.profile_batch != Config("0") && !next.profile_batch.is_null()) {
      fail(
          "tahr's TensorBoard writes no profiles. Leave out profile_batch. For the time of each layer on the CPU, set "
          "TAHR_PROFILE=1.");
    }
    if (next.embeddings_freq > 0 || !next.embeddings_metadata.is_null())
      fail("tahr's TensorBoard writes no embeddings. Leave out embeddings_freq and embeddings_metadata.");
    if (next.log_dir != now.log_dir) writers_.clear();
  }

  /// The optimizer's count, so that curves go on after a resume or a second `fit`.
  static int64_t steps_taken(const Model& model) {
    const std::vector<Optimizer> optimizers = model.impl().optimizers();
    return optimizers.empty() ? 0 : optimizers.front().variables().front().array().to_vector<int64_t>().front();
  }

  const EventWriter& writer(const std::string& run) {
    return writers_.try_emplace(run, now.log_dir + "/" + run).first->second;
  }

  void log_weights(const Model& model, int64_t epoch) {
    std::map<std::string, int> uses;
    for (const Variable& weight : model.weights()) {
      const Array values = weight.array();
      const int earlier = uses[weight.path()]++;
      const std::string tag = earlier == 0 ? weight.path() : sprint("{}_{}", weight.path(), earlier);
      if (now.histogram_freq > 0) writer("train").histogram(tag + "/histogram", values, epoch);
      if (now.write_images && values.size() > 0) writer("train").image(tag + "/image", weight_image(values), epoch);
    }
  }

  std::map<std::string, EventWriter> writers_;
  bool needs_graph_ = false;
  int64_t step_ = 0;
  std::optional<int64_t> first_of_call_;
  Pace epoch_pace_;
  Pace batch_pace_;
};

}  // namespace

UpdateFrequency UpdateFrequency::from_config(const Config& config) {
  if (config == Config("epoch")) return UpdateFrequency(std::optional<int64_t>());
  if (config == Config("batch")) return 1;
  if (!config.is_int()) fail("Expected \"epoch\", \"batch\" or a number of steps, and got {}.", config);
  return UpdateFrequency(std::optional(config.as_int()));
}

void TensorBoardOptions::describe(Fields& fields) {
  fields("histogram_freq", histogram_freq).at_least(0);
  fields("write_graph", write_graph);
  fields("write_images", write_images);
  fields("write_steps_per_second", write_steps_per_second);
  const Fields::Rules frequency = fields("update_freq", update_freq);
  if (update_freq.steps) frequency.at_least(1);
  fields("profile_batch", profile_batch);
  fields("embeddings_freq", embeddings_freq).at_least(0);
  fields("embeddings_metadata", embeddings_metadata);
}

TensorBoard::TensorBoard(const std::string& log_dir, const TensorBoardOptions& options)
    : Callback(std::make_shared<Board>(log_dir, options)) {}

}  // namespace tahr

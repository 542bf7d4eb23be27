#include "tahr/train/built_in_callback.h"
#include "tahr/train/callbacks.h"

namespace tahr {
namespace {

class AverageSwapper : public BuiltInCallback<SwapEMAWeightsOptions> {
 public:
  explicit AverageSwapper(const SwapEMAWeightsOptions& options) : BuiltInCallback("SwapEMAWeights") { adopt(options); }

  void on_train_begin(Run& run) override {
    // It throws if there are none.
    run.model.optimizer().averages();
    is_swapped_ = false;
  }

  void on_epoch_begin(Run& run, int64_t /*epoch*/) override { show_averages(run, false); }
  void on_epoch_end(Run& run, int64_t /*epoch*/, Scores& /*scores*/) override { show_averages(run, now.swap_on_epoch); }
  void on_test_begin(Run& run) override { show_averages(run, true); }
  void on_test_end(Run& run, const Scores& /*scores*/) override { show_averages(run, false); }
  void on_predict_begin(Run& run) override { show_averages(run, true); }
  void on_predict_end(Run& run) override { show_averages(run, false); }
  void on_train_abort(Run& run) override { show_averages(run, false); }

  /// `fit` has just copied what it takes for the averages, which after a swap are the last weights.
  void on_train_end(Run& /*run*/) override {
    for (const auto& [weight, average, value] : shown_) {
      weight.assign(value);
      average.assign(value);
    }
    shown_.clear();
    is_swapped_ = false;
  }

  /// A checkpoint from the end of an epoch holds the two swapped.
  State state() const override { return {is_swapped_}; }
  void restore(const State& state) override { is_swapped_ = state.values == Config(true); }
  void on_resume(Run& run) override { show_averages(run, false); }

 private:
  void show_averages(const Run& run, bool shows) {
    if (shows == is_swapped_) return;
    const Variables weights = run.model.optimizer().trained_variables();
    const Variables averages = run.model.optimizer().averages();
    shown_.clear();
    for (size_t i = 0; i < averages.size(); ++i) {
      const Array average = averages[i].array().copy();
      averages[i].take(weights[i].array().copy());
      weights[i].assign(average);
      if (shows && now.swap_on_epoch) shown_.emplace_back(weights[i], averages[i], average);
    }
    is_swapped_ = shows;
  }

  bool is_swapped_ = false;
  std::vector<std::tuple<Variable, Variable, Array>> shown_;
};

}  // namespace

SwapEMAWeights::SwapEMAWeights(const SwapEMAWeightsOptions& options)
    : Callback(std::make_shared<AverageSwapper>(options)) {}

}  // namespace tahr

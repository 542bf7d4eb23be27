// fit, evaluate and predict, with callbacks and sources of batches that are written in Python.

#include "python/binding/binding.h"
#include "tahr/train/fit.h"
#include "tahr/train/progress.h"

namespace tahr::python {
namespace {

using Text = const std::string&;

class PythonBatches : public BatchSource {
 public:
  PythonBatches(Object self, std::optional<int64_t> count) : self_(std::move(self)), count_(count) {}

  Reader open(const Pass& pass) const override {
    return call_method<Reader>(self_, "_on_open", pass.index, int64_t{pass.seed}, pass.first_batch);
  }
  std::optional<int64_t> batch_count() const override { return count_; }

 private:
  Object self_;
  std::optional<int64_t> count_;
};

template <class Options>
Options common_options(const Keywords& given) {
  Options options;
  given.read("batch_size", options.batch_size);
  given.read("verbose", options.verbose);
  given.read("callbacks", options.callbacks);
  return options;
}

ClassWeight class_weight_of(nb::handle given) {
  ClassWeight weights;
  for (const auto [label, weight] : as_dict(given)) weights[from_python<int64_t>(label)] = from_python<double>(weight);
  return weights;
}

void read_class_weights(const Keywords& given, FitOptions& options) {
  nb::object only = nb::dict();
  Named<nb::object> by_output;
  given.read("class_weight", only);
  given.read("class_weight_by_output", by_output);
  options.class_weight = class_weight_of(only);
  for (const auto& [output, weights] : by_output) options.class_weight_by_output[output] = class_weight_of(weights);
}

FitOptions fit_options(const Keywords& given) {
  auto options = common_options<FitOptions>(given);
  given.read("epochs", options.epochs);
  given.read("validation_split", options.validation_split);
  given.read("validation_arrays", options.validation_data.arrays);
  given.read("validation_batches", options.validation_data.batches);
  given.read("shuffle", options.shuffle);
  given.read("validate", options.validate);
  given.read("initial_epoch", options.initial_epoch);
  given.read("steps_per_epoch", options.steps_per_epoch);
  given.read("validation_steps", options.validation_steps);
  given.read("validation_batch_size", options.validation_batch_size);
  given.read("validation_freq", options.validation_freq);
  read_class_weights(given, options);
  return options;
}

/// What a run reads: a source of batches, or else arrays.
struct RunData {
  explicit RunData(const Keywords& given) {
    given.read("batches", batches);
    given.read("arrays", arrays);
  }
  Batches source(int64_t batch_size) const {
    return batches ? batches : std::make_shared<ArrayBatches>(arrays, batch_size);
  }

  Batches batches;
  Batch arrays;
};

template <class Action>
auto without_gil(Action action) {
  const nb::gil_scoped_release released;
  return action();
}

nb::object fit_model(const Model& model, const nb::object& keywords) {
  const RunData data{Keywords(keywords)};
  const FitOptions options = fit_options(Keywords(keywords));
  const History history = without_gil(
      [&] { return data.batches ? fit(model, *data.batches, options) : fit_arrays(model, data.arrays, options); });
  return nb::make_tuple(to_python(history.epoch), to_python(history.history));
}

Scores train_once(const Model& model, const Batch& batch, const nb::object& keywords) {
  FitOptions given;
  read_class_weights(Keywords(keywords), given);
  return without_gil([&] {
    if (given.class_weight.empty() && given.class_weight_by_output.empty()) return train_on_batch(model, batch);
    const ClassWeights weigh(model, given.class_weight, given.class_weight_by_output);
    const Batch weighted = weigh(batch);
    weigh.require_known_classes(model, step_types(weighted));
    return train_on_batch(model, weighted);
  });
}

template <class Options, auto kRun>
auto run_pass(const Model& model, const nb::object& keywords) {
  const Keywords given(keywords);
  const RunData data(given);
  auto options = common_options<Options>(given);
  given.read("steps", options.steps);
  return without_gil([&] { return kRun(model, *data.source(options.batch_size), options); });
}

Scores evaluate_model(const Model& model, const BatchSource& batches, const EvaluateOptions& options) {
  return evaluate(model, batches, options);
}

const Binding training_binding([](nb::module_& core) {
  Functions train(core, "train");
  train.def("fit", fit_model);
  train.def("evaluate", &run_pass<EvaluateOptions, evaluate_model>);
  train.def("predict", &run_pass<PredictOptions, predict>);
  train.def("train_on_batch", train_once);
  train.def_without_gil("test_on_batch",
                        [](const Model& model, const Batch& batch) { return test_on_batch(model, batch); });
  train.def_without_gil("predict_on_batch", [](const Model& model, const Batch& batch) {
    return predict_on_batch(model, batch.x, batch.keys);
  });
  train.def("batches", [](const Object& self, std::optional<int64_t> count) {
    return handle_to<Batches>(std::make_shared<PythonBatches>(self, count));
  });
  train.def("set_progress_output", [](const std::function<void(Text)>& write, bool redraws) {
    set_progress_output({[write](std::string_view text) { write(std::string(text)); }, redraws});
  });
});

}  // namespace
}  // namespace tahr::python

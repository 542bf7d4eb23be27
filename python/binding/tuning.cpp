// Search spaces and tuners.

#include "python/binding/binding.h"
#include "tahr/runtime/strategy.h"
#include "tahr/tune/tuner.h"

namespace tahr::python {
namespace {

using Text = const std::string&;

/// A Python exception on its way through a search. Alone, as for Ctrl-C, it is no std::exception and so ends the
/// search.
struct Raised {
  std::exception_ptr original;
};

/// One that only fails a trial. Its message has no traceback.
struct RaisedInTrial : Raised, Error {
  RaisedInTrial(const std::exception_ptr& thrown, std::string message) : Raised{thrown}, Error(std::move(message)) {}
};

template <class Action>
auto from_trial(Action action) {
  try {
    return action();
  } catch (const nb::python_error& error) {
    const nb::gil_scoped_acquire gil;
    if (!error.matches(PyExc_Exception)) throw Raised{std::current_exception()};
    const auto text = [](nb::handle object) { return from_python<std::string>(nb::str(object)); };
    throw RaisedInTrial(std::current_exception(), text(error.type().attr("__name__")) + ": " + text(error.value()));
  }
}

/// Gives a Python exception that comes out of `action` its own type and traceback back.
template <class Action>
auto as_raised(Action action) {
  try {
    return action();
  } catch (const Raised& raised) {
    std::rethrow_exception(raised.original);
  }
}

HyperParameters hp_of(const Handle& handle) { return std::any_cast<HyperParameters>(handle.value); }
Tuner tuner_of(const Handle& handle) { return std::any_cast<Tuner>(handle.value); }

Config space_config(const HyperParameters& hp) {
  Config space = Config::list();
  for (const HyperParameter& parameter : hp.space()) space.push_back(parameter.to_config());
  return space;
}

Handle open_tuner(Text algorithm, const std::function<Model(Handle)>& build, const nb::object& keywords) {
  const Keywords given(keywords);
  TunerOptions options;
  std::optional<int64_t> seed;
  std::optional<Handle> overrides;
  given.read("objective", options.objective.name);
  given.read("direction", options.objective.direction);
  given.read("from_callback", options.objective.from_callback);
  given.read("directory", options.directory);
  given.read("overwrite", options.overwrite);
  given.read("seed", seed);
  given.read("strategy", options.strategy);
  given.read("keep_best", options.keep_best);
  given.read("hyperparameters", overrides);
  given.read("tune_new_entries", options.tune_new_entries);
  given.read("executions_per_trial", options.executions_per_trial);
  given.read("side_by_side", options.side_by_side);
  if (seed) options.seed = static_cast<uint32_t>(*seed);
  if (overrides) options.hyperparameters = hp_of(*overrides);

  const HyperModel hypermodel = [build](HyperParameters& hp) { return from_trial([&] { return build(Handle{hp}); }); };
  std::optional<int64_t> max_trials;
  given.read("max_trials", max_trials);
  if (algorithm == "grid") return {Tuner(GridSearch(hypermodel, options, {max_trials}))};
  if (algorithm == "random") return {Tuner(RandomSearch(hypermodel, options, {max_trials.value_or(0)}))};
  if (algorithm == "bayesian") {
    BayesianOptimizationOptions bayesian{.max_trials = max_trials.value_or(0)};
    given.read("num_initial_points", bayesian.num_initial_points);
    given.read("alpha", bayesian.alpha);
    given.read("beta", bayesian.beta);
    return {Tuner(BayesianOptimization(hypermodel, options, bayesian))};
  }
  HyperbandOptions hyperband;
  given.read("max_epochs", hyperband.max_epochs);
  given.read("factor", hyperband.factor);
  given.read("hyperband_iterations", hyperband.hyperband_iterations);
  return {Tuner(Hyperband(hypermodel, options, hyperband))};
}

/// `train` gets the model, its hyperparameters, the tuner's callback, the epochs, the trial's number,
/// which the rehearsal lacks, and the execution's. It gives the trial's `scores`.
void search(const Handle& self, const Object& train, const std::function<void(Config)>& on_trial_end,
            const nb::object& keywords) {
  const Keywords given(keywords);
  FitOptions options;
  Arrays data;
  TrainerTraits traits{.on_trial_end = [&](const Trial& trial) { on_trial_end(trial.to_config()); },
                       .copies_callbacks = true};
  given.read("epochs", options.epochs);
  given.read("initial_epoch", options.initial_epoch);
  given.read("validation_split", options.validation_split);
  given.read("verbose", options.verbose);
  given.read("callbacks", options.callbacks);
  given.read("data", data);
  given.read("may_give_scores", traits.may_give_scores);
  given.read("arguments", traits.arguments);
  const Tuner::Trainer trainer = [&](TrialFit& fit) {
    from_trial([&] {
      fit.scores = call_method<std::vector<std::vector<double>>>(
          train, "__call__", fit.model, Handle{fit.hyperparameters}, handle_to(fit.options.callbacks.back()),
          fit.options.initial_epoch, fit.options.epochs, fit.trial, fit.execution);
    });
  };
  const nb::gil_scoped_release released;
  as_raised([&] { tuner_of(self).search(trainer, options, data, traits); });
}

Config configs_of(const std::vector<Trial>& trials) {
  Config all = Config::list();
  for (const Trial& trial : trials) all.push_back(trial.to_config());
  return all;
}

const Binding tuning_binding([](nb::module_& core) {
  Functions hp(core, "hp");
  hp.def("create", [](const Config& stored_space, const Config& values) {
    std::vector<HyperParameter> space;
    for (const Config& each : stored_space.as_list()) space.push_back(HyperParameter::from_config(each));
    return Handle{HyperParameters(space, Config::dict(values.as_dict()))};
  });
  hp.def("declare", [](const Handle& self, const Config& config) { return hp_of(self).declare(config); });
  hp.def("get", [](const Handle& self, Text name) { return hp_of(self).get(name); });
  hp.def("set", [](const Handle& self, Text name, const Config& value) { hp_of(self).set(name, value); });
  hp.def("erase", [](const Handle& self, Text name) { hp_of(self).erase(name); });
  hp.def("values", [](const Handle& self) { return Config(hp_of(self).values()); });
  hp.def("space", [](const Handle& self) { return space_config(hp_of(self)); });
  hp.def("enter", [](const Handle& self, Text parent, const Config& values) {
    return Handle{
        std::make_shared<HyperParameters::Scope>(hp_of(self), HyperParameter::Condition{parent, values.as_list()})};
  });

  Functions tuner(core, "tuner");
  tuner.def("open", open_tuner);
  tuner.def("search", search);
  tuner.def("trials", [](const Handle& self) { return configs_of(tuner_of(self).trials()); });
  tuner.def("best_trials",
            [](const Handle& self, int64_t count) { return configs_of(tuner_of(self).get_best_trials(count)); });
  tuner.def("load_model", [](const Handle& self, int64_t id) {
    const Tuner tuner = tuner_of(self);
    return as_raised([&] { return tuner.load_model(tuner.trials().at(id)); });
  });
  tuner.def("results", [](const Handle& self, int64_t count) { return tuner_of(self).results_text(count); });
  tuner.def("space", [](const Handle& self) { return as_raised([&] { return tuner_of(self).search_space_text(); }); });
  tuner.def("report", [](const Handle& self) { return tuner_of(self).report_html(); });
});

}  // namespace
}  // namespace tahr::python

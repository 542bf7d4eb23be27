// Callbacks that are written in Python, and their calls to the built-in ones that they derive from.

#include <chrono>

#include "python/binding/binding.h"
#include "tahr/core/text.h"
#include "tahr/train/callback.h"

namespace tahr::python {
namespace {

nb::object stop_flags(const Run& run) {
  return nb::make_tuple(run.stop_training, run.stop_evaluating, run.stop_predicting);
}

void set_stop_flags(Run& run, nb::handle flags) {
  run.stop_training = from_python<bool>(flags[0]);
  run.stop_evaluating = from_python<bool>(flags[1]);
  run.stop_predicting = from_python<bool>(flags[2]);
}

void call_by_name(CallbackImpl& callback, Run& run, std::string_view hook, int64_t count, Scores& scores) {
  if (hook == "on_train_begin") return callback.on_train_begin(run);
  if (hook == "on_train_end") return callback.on_train_end(run);
  if (hook == "on_train_abort") return callback.on_train_abort(run);
  if (hook == "on_epoch_begin") return callback.on_epoch_begin(run, count);
  if (hook == "on_epoch_end") return callback.on_epoch_end(run, count, scores);
  if (hook == "on_train_batch_begin") return callback.on_train_batch_begin(run, count);
  if (hook == "on_train_batch_end") return callback.on_train_batch_end(run, count, StepScores(scores));
  if (hook == "on_test_begin") return callback.on_test_begin(run);
  if (hook == "on_test_batch_begin") return callback.on_test_batch_begin(run, count);
  if (hook == "on_test_batch_end") return callback.on_test_batch_end(run, count, StepScores(scores));
  if (hook == "on_test_end") return callback.on_test_end(run, scores);
  if (hook == "on_predict_begin") return callback.on_predict_begin(run);
  if (hook == "on_predict_batch_begin") return callback.on_predict_batch_begin(run, count);
  if (hook == "on_predict_batch_end") return callback.on_predict_batch_end(run, count);
  if (hook == "on_predict_end") return callback.on_predict_end(run);
  fail("A callback has no hook '{}'.", hook);
}

/// `self` is a `tahr._relay.Relay`. Only the hooks that it lists go to Python, because a batch's scores cost a wait for
/// the device. The others are `base`'s.
class RelayedCallback : public CallbackImpl, public Subclassed {
 public:
  RelayedCallback(const Object& relay, const std::optional<Callback>& base)
      : Subclassed(relay), base_(base.value_or(Callback(std::make_shared<CallbackImpl>()))), has_base_(base) {}

  void on_train_begin(Run& run) override {
    is_training_ = true;
    begin(run, "on_train_begin");
  }
  void on_train_end(Run& run) override { call(run, "on_train_end", {}, last_epoch_); }
  void on_train_abort(Run& run) override { call(run, "on_train_abort"); }
  void on_epoch_begin(Run& run, int64_t epoch) override {
    list_hooks();
    call(run, "on_epoch_begin", epoch);
  }
  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override {
    last_epoch_ = scores = call(run, "on_epoch_end", epoch, scores);
  }
  void on_train_batch_begin(Run& run, int64_t step) override { call(run, "on_train_batch_begin", step); }
  void on_train_batch_end(Run& run, int64_t step, const StepScores& scores) override {
    if (!has("on_train_batch_end")) base().on_train_batch_end(run, step, scores);
    if (has("on_train_batch_end")) call(run, "on_train_batch_end", step, scores.read());
    poll(run);
  }

  void on_test_begin(Run& run) override { begin(run, "on_test_begin"); }
  void on_test_batch_begin(Run& run, int64_t step) override { call(run, "on_test_batch_begin", step); }
  void on_test_batch_end(Run& run, int64_t step, const StepScores& scores) override {
    if (!has("on_test_batch_end")) return base().on_test_batch_end(run, step, scores);
    call(run, "on_test_batch_end", step, scores.read());
  }
  void on_test_end(Run& run, const Scores& scores) override { call(run, "on_test_end", {}, scores); }

  void on_predict_begin(Run& run) override { begin(run, "on_predict_begin"); }
  void on_predict_batch_begin(Run& run, int64_t step) override { call(run, "on_predict_batch_begin", step); }
  void on_predict_batch_end(Run& run, int64_t step) override { call(run, "on_predict_batch_end", step); }
  void on_predict_end(Run& run) override { call(run, "on_predict_end"); }

  bool runs_last() const override { return base().runs_last(); }
  bool may_add_scores() const override { return call_method<bool>(self, "may_add_scores"); }
  std::string class_name() const override {
    return has_base_ ? base().class_name() : call_method<std::string>(self, "class_name");
  }

  /// The Python class's own state is wrapped around the base's, and its arrays come last.
  State state() const override {
    State state = base().state();
    const nb::gil_scoped_acquire gil;
    const auto own = call_method<nb::object>(self, "state");
    if (own.is_none()) return state;
    state.values = Config::dict(
        {{"own", from_python<Config>(own[0])}, {"inherited", state.values}, {"inherited_arrays", state.arrays.size()}});
    for (const Array& array : from_python<Arrays>(own[1])) state.arrays.push_back(array.copy());
    return state;
  }

  void restore(const State& state) override {
    if (!state.values.contains("own")) return base().restore(state);
    const int64_t count =
        std::clamp<int64_t>(state.values.at("inherited_arrays").as_int(), 0, std::ssize(state.arrays));
    const auto middle = state.arrays.begin() + count;
    if (!state.values["inherited"].is_null())
      base().restore({state.values["inherited"], {state.arrays.begin(), middle}});
    call_method(self, "restore", state.values["own"], Arrays(middle, state.arrays.end()));
  }

  void on_resume(Run& run) override {
    base().on_resume(run);
    call_method(self, "resume", run.history.epoch, run.history.history);
  }

 private:
  CallbackImpl& base() const { return base_.impl(); }
  bool has(std::string_view hook) const { return std::ranges::count(hooks_, hook) > 0; }
  void list_hooks() { hooks_ = call_method<std::vector<std::string>>(self, "hooks"); }

  void begin(Run& run, const char* hook) {
    const bool is_validation = is_training_ && hook == std::string_view("on_test_begin");
    if (!is_validation) {
      call_method(self, "begin", run.epochs, run.steps);
      list_hooks();
    }
    call(run, hook);
  }

  /// A thread or a signal handler may set `stop_training` too. Looking takes the GIL, so it is done only now and then.
  void poll(Run& run) {
    if (!has("poll") || std::chrono::steady_clock::now() < poll_at_) return;
    call(run, "poll");
    poll_at_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  }

  /// Gives the scores as the hook left them.
  Scores call(Run& run, const char* hook, std::optional<int64_t> count = {}, Scores scores = {}) const {
    if (!has(hook)) {
      call_by_name(base(), run, hook, count.value_or(0), scores);
      return scores;
    }
    const nb::gil_scoped_acquire gil;
    const auto result =
        call_method<nb::object>(self, "call", std::string(hook), count, scores, Handle{&run}, stop_flags(run));
    set_stop_flags(run, result[2]);
    if (run.ending && hook == std::string_view("on_epoch_end"))
      run.ending->texts = from_python<Named<std::string>>(result[1]);
    return from_python<Scores>(result[0]);
  }

  Callback base_;
  bool has_base_;
  std::vector<std::string> hooks_;
  bool is_training_ = false;
  Scores last_epoch_;
  std::chrono::steady_clock::time_point poll_at_;
};

/// A hook of a built-in callback, within the run `outer` or else by hand. It acts on `model`, if that is given. Gives
/// the scores, and whether training is to stop.
nb::object call_built_in(const Handle& built_in, const std::string& hook, int64_t count, Scores scores,
                         const Named<std::string>& texts, const std::optional<Handle>& outer,
                         const std::optional<Model>& model, int64_t epoch, bool stops) {
  Run alone{.position = {.epoch = epoch}, .ending = EpochEnd()};
  Run& run = outer ? *std::any_cast<Run*>(outer->value) : alone;
  struct Swap {
    Run& run;
    Model own;
    ~Swap() { run.model = own; }
  } const swap{run, run.model};
  if (model) run.model = *model;
  if (run.ending && hook == "on_epoch_end") run.ending->texts = texts;
  run.stop_training = stops;
  {
    const nb::gil_scoped_release released;
    call_by_name(std::any_cast<const Callback&>(built_in.value).impl(), run, hook, count, scores);
  }
  return nb::make_tuple(to_python(scores), run.stop_training);
}

const Binding relay_binding([](nb::module_& core) {
  Functions relay(core, "relay");
  relay.def("make", [](const Object& self, const std::optional<Handle>& base) {
    const auto built_in = base ? std::optional(std::any_cast<Callback>(base->value)) : std::nullopt;
    return handle_to(Callback(std::make_shared<RelayedCallback>(self, built_in)));
  });
  relay.def("call_built_in", call_built_in);
  relay.def_without_gil("outputs", [](const Handle& handle) {
    const Run& run = *std::any_cast<Run*>(handle.value);
    return run.read_outputs ? run.read_outputs() : Arrays();
  });
});

}  // namespace
}  // namespace tahr::python

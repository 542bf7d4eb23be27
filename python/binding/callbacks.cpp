// The built-in callbacks.

#include "tahr/train/callbacks.h"

#include "python/binding/binding.h"
#include "tahr/train/checkpoint_callbacks.h"
#include "tahr/train/curves.h"
#include "tahr/train/event_writer.h"
#include "tahr/train/monitor.h"
#include "tahr/train/tensorboard.h"

namespace tahr::python {
namespace {

/// For a callback whose first argument is a path.
template <class Options, const char* kName>
struct WithPath : Options {
  std::string path;

  void describe(Fields& fields) {
    fields(kName, path).required();
    Options::describe(fields);
  }
};

struct TensorBoardArguments : TensorBoardOptions {
  std::string log_dir = TensorBoard::kDefaultFolder;

  void describe(Fields& fields) {
    fields("log_dir", log_dir);
    TensorBoardOptions::describe(fields);
  }
};

constexpr char kFilename[] = "filename";
constexpr char kFilepath[] = "filepath";
constexpr char kBackupDir[] = "backup_dir";

template <class Class, class Options, const char* kName>
void add_with_path(Registry<Callback>& registry, const char* name) {
  using Given = WithPath<Options, kName>;
  registry.add<Given>(name, [](const Given& given) -> Callback { return Class(given.path, given); });
}

template <class Class, class Options>
void add(Registry<Callback>& registry, const char* name) {
  registry.add<Options>(name, [](const Options& options) -> Callback { return Class(options); });
}

CallbackImpl& built_in(const Handle& handle) { return std::any_cast<const Callback&>(handle.value).impl(); }

void set_best_weights(const Handle& stopping, const Arrays& weights) {
  CallbackImpl::State state = built_in(stopping).state();
  state.arrays.clear();
  for (const Array& weight : weights) state.arrays.push_back(weight.copy());
  built_in(stopping).restore(state);
}

template <class Value, auto kWrite>
void write_event(const Handle& writer, const std::string& tag, const Value& value, int64_t step) {
  (std::any_cast<const EventWriter&>(writer.value).*kWrite)(tag, value, step);
}

const Binding callbacks_binding([](nb::module_& core) {
  Functions events(core, "events");
  events.def("open", [](const std::string& folder) { return Handle{EventWriter(folder)}; });
  events.def("scalar", &write_event<double, &EventWriter::scalar>);
  events.def("image", &write_event<Array, &EventWriter::image>);
  events.def("histogram", &write_event<Array, &EventWriter::histogram>);

  Functions callback(core, "callback");
  callback.def("attributes", [](const Handle& handle) { return built_in(handle).attributes(); });
  callback.def("set_attributes", [](const Handle& handle, const Config& changes) {
    Config attributes = built_in(handle).attributes();
    for (const auto& [name, value] : changes.as_dict()) attributes.set(name, value);
    built_in(handle).set_attributes(attributes);
  });
  callback.def("best_weights", [](const Handle& stopping) { return built_in(stopping).state().arrays; });
  callback.def("set_best_weights", set_best_weights);
  callback.def("is_higher_better", [](const std::optional<Model>& model, const std::string& score) {
    return is_higher_better(model.value_or(Model()), score);
  });
  callback.def("is_better", is_better);
  callback.def("write_with", [](const Handle& checkpoint, const std::optional<ModelCheckpoint::Write>& write) {
    ModelCheckpoint::write_with(std::any_cast<Callback>(checkpoint.value), write.value_or(nullptr));
  });
  callback.def("learning_curves", [](const std::vector<int64_t>& epochs, const Named<std::vector<double>>& scores) {
    return learning_curves_svg({epochs, scores});
  });
  callback.def("resume_from", [](const std::string& path) { return handle_to<Callback>(ResumeFrom(path)); });
  callback.def("scheduler", [](const LearningRateScheduler::Function& schedule, int verbose) {
    return handle_to<Callback>(LearningRateScheduler(schedule, verbose));
  });
});

}  // namespace

Registry<Callback>& callback_registry() {
  static Registry<Callback> instance = [] {
    Registry<Callback> registry("callback");
    add<EarlyStopping, EarlyStoppingOptions>(registry, "EarlyStopping");
    add<ReduceLROnPlateau, ReduceLROnPlateauOptions>(registry, "ReduceLROnPlateau");
    add<TerminateOnNaN, TerminateOnNaNOptions>(registry, "TerminateOnNaN");
    add<SwapEMAWeights, SwapEMAWeightsOptions>(registry, "SwapEMAWeights");
    add_with_path<CSVLogger, CSVLoggerOptions, kFilename>(registry, "CSVLogger");
    add_with_path<ModelCheckpoint, ModelCheckpointOptions, kFilepath>(registry, "ModelCheckpoint");
    add_with_path<BackupAndRestore, BackupAndRestoreOptions, kBackupDir>(registry, "BackupAndRestore");
    registry.add<TensorBoardArguments>(
        "TensorBoard", [](const TensorBoardArguments& given) -> Callback { return TensorBoard(given.log_dir, given); });
    return registry;
  }();
  return instance;
}

}  // namespace tahr::python

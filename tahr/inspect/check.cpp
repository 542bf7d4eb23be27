#include "tahr/inspect/check.h"

#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops/attention.h"
#include "tahr/graph/ops/recurrence.h"
#include "tahr/graph/passes/passes.h"
#include "tahr/inspect/costs.h"
#include "tahr/runtime/compile.h"
#include "tahr/runtime/device_name.h"
#include "tahr/runtime/devices.h"
#include "tahr/runtime/step.h"

namespace tahr {
namespace {

using Types = std::vector<TensorType>;

/// A TPU pads the last two axes of a tensor to tiles of this size.
constexpr int64_t kTileRows = 8;
constexpr int64_t kTileWidth = 128;
/// That of a v5e, the smallest in use.
constexpr double kSmallTpuBytes = 16.0 * (1 << 30);

int64_t round_up(int64_t size, int64_t multiple) { return (size + multiple - 1) / multiple * multiple; }

class Checker {
 public:
  Checker(const Subject& model, const CheckOptions& options) : model_(model), options_(options) {
    report_.model = model.name;
    report_.batch_size = options.batch_size;
    choose_device();
    splitting_.check(devices_here_);
    if (!options.data.x.empty()) count_rows(options.data);
    // A model that fixes its batch size can't be traced for one device's share.
    rows_ = fixed_batch_size(model) ? options.batch_size : rows_per_device();
    inputs_ = input_types(model, options.data.x, rows_, options.length);
  }

  CheckReport check() && {
    const std::optional<TracedStep> predict =
        trace([&] { return Subject::Step{model_.predict, inputs_}; }, "Predicting");
    const std::optional<TracedStep> train =
        predict && model_.training ? trace([&] { return training_step(*predict, inputs_, rows_); }, "Training")
                                   : std::nullopt;
    report_.training = train.has_value();
    try {
      report_.weight_bytes = bytes_on_each(model_.weights());
      if (predict) measure(train ? *train : *predict);
      if (predict) ask_compiler();
    } catch (const InputError& error) {
      report_.problems.emplace_back(error.what());
    }
    list_layers();
    check_memory();
    advise_on_batches();
    advise_on_shapes();
    if (predict && kind_ == "tpu") advise_on_tiles(predict->program.graph);
    if (!model_.training) report_.advice.emplace_back("The model isn't compiled, so this is a prediction step.");
    return report_;
  }

 private:
  int64_t rows_per_device() const { return round_up(options_.batch_size, row_shares()) / row_shares(); }
  int row_shares() const { return report_.device_count / splitting_.devices_per_row(); }

  void choose_device() {
    const auto take = [&](const Strategy& strategy) {
      report_.device = strategy.name();
      report_.device_count = strategy.device_count();
      devices_here_ = strategy.devices_here();
      kind_ = report_.device.substr(0, report_.device.rfind(':'));
    };
    if (options_.device.empty()) {
      precision_ = model_.strategy().precision();
      splitting_ = model_.strategy().splitting();
      return take(model_.strategy());
    }
    const DeviceName name = DeviceName::parse(options_.device);
    kind_ = name.kind;
    report_.device = name.count > 1 ? sprint("{}:{}", name.kind, name.count) : name.kind;
    report_.device_count = devices_here_ = std::max(name.count, 1);
    if (name.count > 0 && name.kind != "auto") return;
    try {
      take(Strategy(options_.device));
    } catch (const DeviceError& error) {
      if (name.kind != "tpu" && name.kind != "gpu") throw;
      report_.advice.push_back(
          sprint("{} This check is for one device; {}:8 would make it eight.", error.what(), kind_));
    }
  }

  std::optional<TracedStep> trace(const std::function<Subject::Step()>& chosen, std::string_view doing) {
    try {
      const auto [function, types] = chosen();
      TracedStep step(function, types);
      // As scans, recurrences show what they keep for the gradient. Only the CPU never stores attention's scores.
      const auto stays_whole = [&](const Node& node) {
        return is_attention(node.op) ? kind_ == "cpu" : !is_recurrence(node.op);
      };
      step.program.graph = optimize(step.program.graph, stays_whole, evaluate_on_host);
      host_calls(step.program.graph);
      check_ids(step);
      return step;
    } catch (const InputError& error) {
      report_.problems.push_back(sprint("{} would fail. {}", doing, error.what()));
      return std::nullopt;
    }
  }

  void check_ids(const TracedStep& step) const {
    const Arrays data = options_.data.flatten();
    const size_t given = options_.data.y.empty() ? std::min(inputs_.size(), data.size()) : data.size();
    for (const ArgumentCheck& ids : step.id_checks) {
      if (std::ranges::all_of(ids.sources(), [&](size_t at) { return at < given; }))
        ids.apply([&](size_t at) { return data[at]; });
    }
  }

  Subject::Step training_step(const TracedStep& predict, const Types& inputs, int64_t rows) const {
    BatchOf<TensorType> types{.x = inputs, .keys = {.y = options_.data.keys.y, .nesting = options_.data.keys.nesting}};
    if (!options_.data.y.empty()) types.y = input_types(model_, options_.data.y, rows, 1);
    return model_.training(types, predict);
  }

  double bytes_on_each(const Variables& variables) const {
    double total = 0;
    for (const Variable& variable : variables) {
      double bytes = byte_count({variable});
      for (const AxisShare& share : splitting_.sharding_of(variable.layout(), variable.shape(), devices_here_))
        bytes /= share.parts;
      total += bytes;
    }
    return total;
  }

  /// Null if none is to be asked.
  std::shared_ptr<Backend> compiler() const {
    if (!options_.compile) return kind_ == "gpu" ? open_described_gpus(report_.device_count) : nullptr;
    return options_.device.empty() ? model_.strategy().backend() : Strategy(options_.device).backend();
  }

  /// Of the step over the whole batch, as a run would compile it.
  void ask_compiler() {
    try {
      const std::shared_ptr<Backend> backend = compiler();
      if (!backend) return;
      const Types inputs = input_types(model_, options_.data.x, options_.batch_size, options_.length);
      TracedStep step(model_.predict, inputs);
      if (report_.training) {
        const auto [function, types] = training_step(step, inputs, options_.batch_size);
        step = TracedStep(function, types);
      }
      step.program.name = report_.training ? "train_step" : "predict_step";
      step.arrange_for(Strategy(backend, precision_, splitting_));
      report_.compiled_bytes = compile(step.program, backend)->planned_bytes();
      report_.compiled_for = backend->name();
    } catch (const Error& error) {
      // A described GPU isn't the user's own, so its failure needn't be theirs.
      (options_.compile ? report_.problems : report_.advice).emplace_back(error.what());
    }
  }

  void measure(const TracedStep& step) {
    const double share = static_cast<double>(rows_per_device()) / static_cast<double>(rows_);
    flops_ = costs::flops(step.program.graph);
    activations_ = costs::peak_bytes(step.program);
    for (costs::ByLayer* figures : {&flops_, &activations_}) {
      for (auto& entry : *figures) entry.second *= share;
    }
    report_.flops = costs::total(flops_);
    report_.activation_bytes = costs::total(activations_);
    report_.state_bytes = std::max(0.0, bytes_on_each(step.variables) - report_.weight_bytes);
    for (const Node* call : host_calls(step.program.graph)) {
      ++host_calls_[std::string(call->origin.path())];
      if (kind_ == "cpu") continue;
      report_.advice.push_back(
          sprint("Each step stops while the host runs '{}' in '{}'. Write it with tahr's ops, or apply it to the data "
                 "beforehand.",
                 call->as<HostSpec>().name, call->origin.path()));
    }
  }

  void list_layers() {
    const std::vector<ModelSummary::Row> rows = model_.layers();
    std::vector<std::string> names;
    for (const ModelSummary::Row& row : rows) {
      names.resize(row.depth);
      names.push_back(row.name);
      const std::string path = join(names, "/");
      const std::string origin = model_.name + "/" + path;
      const bool has_layers = &row != &rows.back() && (&row + 1)->depth > row.depth;
      using enum CheckReport::Place;
      const CheckReport::Place place = costs::within(host_calls_, origin) == 0 ? Device : has_layers ? Both : Host;
      report_.layers.push_back(
          {path, row.name, row.class_name, row.depth, row.connected_to, place, costs::within(flops_, origin),
           row.shared ? 0 : static_cast<double>(row.params) * sizeof(float), costs::within(activations_, origin)});
    }
  }

  void check_memory() {
    const double each = report_.compiled_bytes.value_or(report_.total_bytes());
    if (kind_ == "tpu" && each > kSmallTpuBytes) {
      report_.advice.push_back(
          sprint("Each core needs about {}, and a TPU v5e has 16 GiB. Use a smaller batch or a larger TPU.",
                 human_bytes(each)));
    }
    if (kind_ != "cpu" && kind_ != "reference" && kind_ != "xla-cpu") return;
    try {
      require_host_memory(each * report_.device_count, "A step");
    } catch (const DeviceError& error) {
      report_.problems.emplace_back(error.what());
    }
  }

  void advise_on_batches() {
    const int64_t batch = options_.batch_size;
    const int64_t multiple = report_.device_count * (kind_ == "tpu" ? kTileRows : 1);
    if (batch % multiple == 0) return;
    const std::string cause =
        kind_ == "tpu" ? sprint("{} with tiles of {} rows", count_of(report_.device_count, "core"), kTileRows)
                       : count_of(report_.device_count, "device");
    report_.advice.push_back(
        sprint("On {}, a batch of {} is padded to {}, which wastes {}% of the work. Use a multiple of {}.", cause,
               batch, round_up(batch, multiple), 100 - 100 * batch / round_up(batch, multiple), multiple));
  }

  void advise_on_shapes() {
    if (!options_.data.x.empty()) return;
    for (const auto& [name, type] : model_.inputs) {
      const Shape& shape = type.shape;
      if (std::ranges::count(shape.from(1), kAnySize) == 0) continue;
      report_.advice.push_back(
          sprint("The input '{}' has the shape {}, and each new size is compiled anew. Pad the data to a few fixed "
                 "sizes. This check takes {}.",
                 name, shape, options_.length));
    }
  }

  /// Names the layers that are mostly padding, if that padding is a good part of all the work.
  void advise_on_tiles(const Graph& graph) {
    const costs::ByLayer useful = costs::product_flops(graph, 1);
    const costs::ByLayer padded = costs::product_flops(graph, kTileWidth);
    const double all = costs::total(padded);
    for (const auto& [path, flops] : padded) {
      if (flops <= all / 10 || useful.at(path) > flops / 2) continue;
      report_.advice.push_back(
          sprint("'{}' fills about {:.2g}% of the TPU's tiles, which are {} wide. More units or filters, up to a "
                 "multiple of that, cost little.",
                 path, 100 * useful.at(path) / flops, kTileWidth));
    }
  }

  const Subject& model_;
  const CheckOptions& options_;
  CheckReport report_;
  std::string kind_;
  Precision precision_ = options_.precision;
  Splitting splitting_ = options_.splitting;
  /// Those that a variable can be split among.
  int devices_here_ = 1;
  int64_t rows_ = 0;
  Types inputs_;
  costs::ByLayer flops_;
  costs::ByLayer activations_;
  costs::ByLayer host_calls_;
};

}  // namespace

CheckReport check(const Subject& model, const CheckOptions& options) { return Checker(model, options).check(); }

CheckReport check(const Model& model, const CheckOptions& options) { return check(Subject::of(model), options); }

}  // namespace tahr

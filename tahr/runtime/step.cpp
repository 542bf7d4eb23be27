#include "tahr/runtime/step.h"

#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"
#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops/indexing.h"
#include "tahr/graph/ops/movement.h"
#include "tahr/graph/ops/scan.h"
#include "tahr/runtime/compile.h"
#include "tahr/runtime/evaluate.h"

namespace tahr {
namespace {

/// A short last batch and a validation set make four shapes; this many mean that something keeps changing.
constexpr size_t kShapesBeforeWarning = 9;

/// The CPU compiles a step that only predicts in milliseconds, so keeping many of them gains little.
constexpr size_t kMostBytesOfCheapSteps = size_t{128} << 20;

Placement argument_placement(const Shape& shape) {
  return shape.rank() > 0 && shape[0] > 0 ? Placement::Batch : Placement::Whole;
}

/// A step that trains has the whole model, so a rule that finds nothing there is probably mistyped.
void warn_of_idle_rules(const TracedStep& step, const Splitting& splitting) {
  const auto is_weight = [&](int updated) { return step.variables[updated].trainable(); };
  if (std::ranges::none_of(step.program.updates, is_weight)) return;
  for (const Splitting::Rule& rule : splitting.rules) {
    if (std::ranges::any_of(step.variables, [&](const Variable& each) { return rule.matches(each.layout().path); }))
      continue;
    const Variable& example = step.variables[*std::ranges::find_if(step.program.updates, is_weight)];
    warn(sprint("The rule '{}' splits none of the variables of '{}'. It must match a whole path, such as '{}'.",
                rule.pattern, step.program.name, example.layout().path));
  }
}

}  // namespace

TracedStep::TracedStep(const StepFunction& function, const std::vector<TensorType>& arguments) {
  Trace trace;
  Tensors inputs;
  for (const TensorType& type : arguments) inputs.push_back(parameter(type));
  const Logs outputs = function(inputs);

  Graph& graph = program.graph;
  for (const auto& [variable, versions] : trace.variables) {
    if (versions.size() > 1) {
      program.updates.push_back(static_cast<int>(variables.size()));
      graph.results.push_back(versions.back());
    }
    variables.push_back(variable);
    graph.parameters.push_back(versions.front());
    program.placements.push_back(Placement::Variable);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    graph.parameters.push_back(inputs[i]);
    program.placements.push_back(argument_placement(inputs[i].shape()));
  }
  for (auto [data, check, place] : trace.id_checks) {
    if (data.has_value()) {
      check.advice = sprint("These are positions, so the data is too long: cut it to {} steps.", check.limit);
      check.apply(data.array(), place);
    } else if (std::optional<ArgumentCheck> derivable = ArgumentCheck::of(data, inputs, check, place)) {
      id_checks.push_back(*std::move(derivable));
    }
  }
  for (const auto& output : outputs) graph.results.push_back(output.second.with_mask({}));
  output_names = outputs.names();
  flags = trace.flags;
}

void TracedStep::arrange_for(const Strategy& strategy) {
  program.precision = strategy.precision();
  program.devices_per_row = strategy.splitting().devices_per_row();
  for (int i = 0; strategy.splitting().splits() && i < std::ssize(variables); ++i) {
    Sharding sharding = strategy.sharding_of(variables[i].layout(), variables[i].shape());
    if (!sharding.empty()) program.shardings[i] = std::move(sharding);
  }
}

void TracedStep::check(const Arrays& data) const {
  for (const ArgumentCheck& each : id_checks) each.apply([&](size_t argument) { return data[argument]; });
}

Feed::Feed(const Arrays& arrays, const Strategy& strategy, WideTypes wide) : strategy(strategy) {
  for (const Array& array : arrays) {
    if (!array) fail("Argument {} of a step is an array that was never given a value.", data.size());
    const bool stays = is_float(array.dtype()) ? wide.floats : wide.integers;
    add(stays ? array : narrow(array, graph_dtype(array.dtype())));
  }
}

void Feed::add(const Array& array, BufferPtr buffer) {
  data.push_back(array);
  types.push_back({array.dtype(), array.shape()});
  placements.push_back(argument_placement(array.shape()));
  buffers.push_back(buffer ? std::move(buffer) : strategy.backend()->upload(array, placements.back()));
}

Feed Feed::of_tensors(const Tensors& tensors, const Strategy& strategy) {
  compute(tensors);
  const EngineLock lock;
  Feed feed({}, strategy);
  for (const Tensor& tensor : tensors) {
    const Resident& resident = tensor.node().resident;
    if (resident.backend != strategy.backend() || !resident.owns_memory || resident.backend->spans_job() ||
        !resident.buffers[tensor.index()]->sharding().empty()) {
      const Staged& sent = tensor.node().staged;
      feed.add(value_of(tensor), sent.backend == strategy.backend() ? sent.buffer : nullptr);
      continue;
    }
    const Placement placement = argument_placement(tensor.shape());
    feed.data.emplace_back();
    feed.types.push_back(tensor.type());
    feed.placements.push_back(placement == Placement::Batch && strategy.device_count() > 1 ? Placement::ResidentBatch
                                                                                           : placement);
    feed.buffers.push_back(resident.buffers[tensor.index()]);
  }
  return feed;
}

Tensor staged(const Array& data, const Strategy& strategy) {
  const Tensor tensor = constant(data);
  tensor.node().staged = {strategy.backend(), strategy.backend()->upload(data, argument_placement(data.shape()))};
  return tensor;
}

CompiledStep::CompiledStep(TracedStep traced, const std::string& name, const Feed& feed)
    : traced_(std::move(traced)),
      strategy_(feed.strategy),
      types_(feed.types),
      placements_(feed.placements),
      byte_count_(program_bytes(traced_.program.graph)) {
  if (!strategy_.splitting().splits())
    require_host_memory(tahr::byte_count(traced_.variables), "The model, with its optimizer's state,");
  check(feed);
  traced_.program.name = name;
  traced_.arrange_for(strategy_);
  warn_of_idle_rules(traced_, strategy_.splitting());
  shardings_.resize(traced_.variables.size());
  for (const auto& [index, sharding] : traced_.program.shardings) {
    shardings_[index] = sharding;
    traced_.variables[index].keep_on(strategy_);
  }
  std::ranges::copy(placements_, traced_.program.placements.begin() + std::ssize(traced_.variables));
  executable_ = compile(traced_.program, strategy_.backend());
}

void CompiledStep::check(const Feed& feed) const {
  for (const ArgumentCheck& each : traced_.id_checks) {
    each.apply([&](size_t argument) { return feed.array(argument); }, strategy_.backend()->spans_job());
  }
}

bool CompiledStep::serves(const Feed& feed) const {
  return strategy_ == feed.strategy && types_ == feed.types && placements_ == feed.placements &&
         std::ranges::all_of(traced_.flags, [](const Trace::FlagRead& read) { return read.flag.peek() == read.value; });
}

Named<BufferPtr> CompiledStep::run(const Feed& feed) const {
  check(feed);
  std::optional<EngineLock> lock(std::in_place);
  const std::vector<int>& updates = traced_.program.updates;
  for (const int updated : updates) traced_.variables[updated].unshare();
  Buffers arguments;
  arguments.reserve(traced_.variables.size() + feed.buffers.size());
  for (const Variable& variable : traced_.variables)
    arguments.push_back(variable.buffer_on(strategy_.backend(), shardings_[arguments.size()]));
  arguments.insert(arguments.end(), feed.buffers.begin(), feed.buffers.end());
  // A step that writes to one of these buffers meanwhile sees that it is shared, and takes a copy.
  if (executable_->is_reentrant()) lock.reset();
  Buffers results = executable_->run(arguments);
  if (!lock) lock.emplace();
  arguments.clear();
  for (size_t i = 0; i < updates.size(); ++i) traced_.variables[updates[i]].adopt(std::move(results[i]));
  Named<BufferPtr> outputs;
  for (const std::string& name : traced_.output_names)
    outputs.emplace_back(name, results[updates.size() + outputs.size()]);
  return outputs;
}

std::shared_ptr<const CompiledStep> StepCache::compiled_for(const Feed& feed) {
  const EngineLock lock;
  const auto found = std::find_if(steps_.rbegin(), steps_.rend(), [&](const auto& step) { return step->serves(feed); });
  if (found != steps_.rend()) {
    std::rotate(found.base() - 1, found.base(), steps_.end());
    return steps_.back();
  }
  // A thread that is still running a step may be the last to hold it.
  steps_.emplace_back(new CompiledStep(TracedStep(function_, feed.types), name_, feed), [](const CompiledStep* step) {
    const EngineLock again;
    delete step;
  });
  ++compile_count_;
  const bool is_cheap = feed.strategy.name() == "cpu" && steps_.back()->traced().program.updates.empty();
  const size_t room = std::min(host_memory_limit() / 16, is_cheap ? kMostBytesOfCheapSteps : SIZE_MAX);
  for (byte_count_ += steps_.back()->byte_count(); steps_.size() > 1 && byte_count_ > room;) {
    byte_count_ -= steps_.front()->byte_count();
    steps_.erase(steps_.begin());
  }
  warn_if_recompiling(feed);
  return steps_.back();
}

void StepCache::warn_if_recompiling(const Feed& feed) {
  if (shapes_seen_.size() == kShapesBeforeWarning || std::ranges::count(shapes_seen_, feed.types) > 0) return;
  shapes_seen_.push_back(feed.types);
  if (shapes_seen_.size() < kShapesBeforeWarning) return;
  const std::vector<TensorType>& before = shapes_seen_[shapes_seen_.size() - 2];
  const auto [was, now] = std::ranges::mismatch(before, feed.types);
  const std::string change = was == before.end() || now == feed.types.end()
                                 ? "the number of its arguments keeps changing"
                                 : sprint("its argument {} keeps changing shape, last from {} to {}",
                                          was - before.begin(), was->shape, now->shape);
  warn(
      sprint("'{}' has been compiled {} times, because {}. Each new shape is compiled anew: pad the data to a few "
             "fixed shapes.",
             name_, shapes_seen_.size(), change));
}

Logs repeat_step(const StepFunction& function, const std::vector<Tensors>& batches) {
  std::vector<TensorType> types;
  Tensors sequences;
  for (size_t i = 0; i < batches.front().size(); ++i) {
    Tensors column;
    for (const Tensors& batch : batches) column.push_back(batch[i]);
    types.push_back(column.front().type());
    sequences.push_back(ops::stack(column));
  }
  const TracedStep step(function, types);
  if (!host_calls(step.program.graph).empty()) {
    // A loop on the device can't stop for the host.
    Logs last;
    for (const Tensors& batch : batches) last = function(batch);
    return last;
  }
  for (const Trace::FlagRead& read : step.flags) read.flag.get();
  for (const auto& [derivation, check, place] : step.id_checks) {
    for (const Tensors& batch : batches)
      Trace::current()->id_checks.push_back({inline_graph(derivation, batch)[0], check, place});
  }

  const std::vector<int>& updates = step.program.updates;
  const Tensors values(step.variables.begin(), step.variables.end());
  Tensors updated;
  for (const int index : updates) updated.push_back(values[index]);
  const auto body = [&](const Tensors& carries, const Tensors& batch) {
    Tensors arguments = values;
    for (size_t i = 0; i < updates.size(); ++i) arguments[updates[i]] = carries[i];
    arguments.insert(arguments.end(), batch.begin(), batch.end());
    const Tensors results = inline_graph(step.program.graph, arguments);
    const auto outputs = results.begin() + std::ssize(updates);
    return ScanResult{Tensors(results.begin(), outputs), Tensors(outputs, results.end())};
  };
  const ScanResult loop = pure_scan(body, updated, sequences);
  for (size_t i = 0; i < updates.size(); ++i) step.variables[updates[i]].assign(loop.carries[i]);
  Logs last;
  for (const Tensor& output : loop.outputs)
    last.emplace_back(step.output_names[last.size()], ops::get_item(output, {-1}));
  return last;
}

}  // namespace tahr

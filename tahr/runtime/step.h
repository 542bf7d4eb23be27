#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tahr/graph/backend.h"
#include "tahr/runtime/logs.h"
#include "tahr/runtime/strategy.h"
#include "tahr/runtime/trace.h"

namespace tahr {

/// Results that need no names have empty ones.
using StepFunction = std::function<Logs(const Tensors&)>;

/// A function traced for arguments of given types: a pure graph of (variables, arguments) to (updates, outputs).
struct TracedStep {
  TracedStep(const StepFunction& function, const std::vector<TensorType>& arguments);

  /// Before the passes.
  Program program;
  /// The first parameters of the program.
  Variables variables;
  std::vector<std::string> output_names;
  std::vector<Trace::FlagRead> flags;
  std::vector<ArgumentCheck> id_checks;

  /// Gives the program the strategy's precision, and its variables their shardings.
  void arrange_for(const Strategy& strategy);

  /// Applies the id checks to data for the arguments, which may have any number of rows.
  void check(const Arrays& data) const;
};

/// Which of the host's 64-bit types reach a step as they are. The others are narrowed to 32 bits.
struct WideTypes {
  bool floats = false;
  bool integers = false;
};

/// A step's arguments, already on their way to the device. Any thread may make one.
struct Feed {
  Feed(const Arrays& data, const Strategy& strategy, WideTypes wide = {});

  /// Tensors that are on the device already stay there.
  static Feed of_tensors(const Tensors& tensors, const Strategy& strategy);

  /// The argument on the host.
  Array array(size_t index) const { return data[index] ? data[index] : buffers[index]->read(); }

  Strategy strategy;
  /// Empty for an argument that was on the device.
  Arrays data;
  std::vector<TensorType> types;
  std::vector<Placement> placements;
  Buffers buffers;

 private:
  /// `buffer` is the array on the device, if it is there already.
  void add(const Array& array, BufferPtr buffer = nullptr);
};

/// A constant that starts on its way to the strategy's devices now, so that a later step finds it there.
Tensor staged(const Array& data, const Strategy& strategy);

/// A step for one strategy and one list of argument types.
class CompiledStep {
 public:
  CompiledStep(TracedStep traced, const std::string& name, const Feed& feed);

  const TracedStep& traced() const { return traced_; }
  bool serves(const Feed& feed) const;
  size_t byte_count() const { return byte_count_; }

  /// Starts a run, and gives its outputs. Reading one waits for the run.
  Named<BufferPtr> run(const Feed& feed) const;

 private:
  void check(const Feed& feed) const;

  TracedStep traced_;
  Strategy strategy_;
  std::vector<TensorType> types_;
  std::vector<Placement> placements_;
  /// One for each variable.
  std::vector<Sharding> shardings_;
  size_t byte_count_;
  std::unique_ptr<Executable> executable_;
};

/// A function that is traced and compiled once for each strategy, list of argument types, and setting of the flags
/// that it reads. The programs that ran longest ago are dropped once all take a sixteenth of the host's memory,
/// or 128 MiB if they only predict on the CPU.
class StepCache {
 public:
  StepCache(std::string name, StepFunction function) : name_(std::move(name)), function_(std::move(function)) {}

  const StepFunction& function() const { return function_; }
  std::shared_ptr<const CompiledStep> compiled_for(const Feed& feed);
  Named<BufferPtr> run(const Feed& feed) { return compiled_for(feed)->run(feed); }

  /// How many times the function has been compiled.
  int compile_count() const { return compile_count_; }

 private:
  void warn_if_recompiling(const Feed& feed);

  std::string name_;
  StepFunction function_;
  /// The most recently used comes last.
  std::vector<std::shared_ptr<const CompiledStep>> steps_;
  std::vector<std::vector<TensorType>> shapes_seen_;
  size_t byte_count_ = 0;
  int compile_count_ = 0;
};

/// Inside a step: runs `function` on each of `batches` in turn, as one loop on the device, and gives the last run's
/// results. The batches must have equal types.
Logs repeat_step(const StepFunction& function, const std::vector<Tensors>& batches);

}  // namespace tahr

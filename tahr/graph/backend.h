#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tahr/graph/graph.h"
#include "tahr/graph/precision.h"
#include "tahr/graph/sharding.h"

namespace tahr {

/// How an argument of a program lives on the devices.
enum class Placement : uint8_t {
  /// Data whose first axis is the batch. Several devices share its rows out among them.
  Batch,
  /// A batch that every device has whole, as an earlier run's result. They share out the work on its rows.
  ResidentBatch,
  /// Data that every device has whole.
  Whole,
  /// Like Whole, but the buffer owns its memory, outlives the run and may be updated in place.
  Variable,
};

/// A value in a device's memory, in whatever layout its backend likes.
class Buffer {
 public:
  virtual ~Buffer() = default;

  /// Waits for the value and brings it to the host. Later runs don't change the array.
  virtual Array read() const = 0;

  /// The same for a run's output that nothing will use again, which may spare a copy.
  virtual Array take() { return read(); }

  /// Empty unless it is a split variable's.
  virtual Sharding sharding() const { return {}; }
};

using BufferPtr = std::shared_ptr<Buffer>;
using Buffers = std::vector<BufferPtr>;

/// What a backend compiles. The graph has been through the passes.
struct Program {
  Graph graph;
  /// One for each parameter.
  std::vector<Placement> placements;
  /// Result i is the next value of the parameter `updates[i]`, a Variable. The remaining results are outputs.
  std::vector<int> updates;
  Precision precision = Precision::Float32;
  /// For messages, profiles and dumps: "train_step".
  std::string name;
  /// Of the parameters that are split, by their index. An update is split as its parameter is, and outputs are whole.
  std::map<int, Sharding> shardings;
  /// How many neighbouring devices work on the same rows of a batch.
  int devices_per_row = 1;
};

class Executable {
 public:
  virtual ~Executable() = default;

  /// Gives one buffer for each result, and may return before they are ready. The arguments named in
  /// `Program::updates` are donated: the caller uses the results in their place. Every result can be an argument
  /// placed Whole, ResidentBatch or Variable of a later run on the same backend, and shares no memory with another
  /// buffer.
  virtual Buffers run(const Buffers& arguments) = 0;

  /// Whether several threads may run it at once, without holding the EngineLock.
  virtual bool is_reentrant() const { return false; }

  /// The memory that each device needs for a run, arguments and results included, if the compiler says.
  virtual std::optional<double> planned_bytes() const { return std::nullopt; }
};

/// One or more devices of a kind, and the compiler for them.
class Backend {
 public:
  virtual ~Backend() = default;

  /// As `--device` spells it: "cpu", "xla-cpu:8".
  virtual std::string name() const = 0;

  /// For the progress line: "cpu (2 threads, AVX-512)".
  virtual std::string description() const { return name(); }

  virtual int device_count() const { return 1; }

  /// Whether the devices are those of all the job's ranks. It then takes only `job::own_rows` of a batch from this one.
  virtual bool spans_job() const { return false; }

  /// A backend for each of this rank's devices, by itself. None if this one is already that.
  virtual std::vector<std::shared_ptr<Backend>> single_devices() { return {}; }

  /// Whether there is a kernel for this composite or library op. If not, the program holds the composite's
  /// decomposition, and the other runs on the host.
  virtual bool has_kernel(const Node& /*node*/) const { return false; }

  /// Unless placed as a Variable, the buffer may share the array's memory, which the caller then leaves unchanged.
  virtual BufferPtr upload(const Array& array, Placement placement) = 0;

  /// A Variable, of which each device gets only its part. One device has nothing to split. If the array is its
  /// elements' sole owner, the buffer may keep them, and the caller then drops the array.
  virtual BufferPtr upload_split(const Array& array, const Sharding& /*sharding*/) {
    return upload(array, Placement::Variable);
  }

  virtual std::unique_ptr<Executable> compile(const Program& program) = 0;
};

}  // namespace tahr

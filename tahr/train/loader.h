#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "tahr/nn/model_impl.h"
#include "tahr/runtime/step.h"

namespace tahr {

/// A place in a source's batches, which lasts from epoch to epoch.
class Cursor {
 public:
  /// Each batch goes through `prepare`, if there is one.
  Cursor(const BatchSource& source, BatchSource::Pass start, std::function<Batch(Batch)> prepare = {})
      : source_(source), at_(start), prepare_(std::move(prepare)) {}

  /// At the end of a pass, it gives none, or with `wrap` goes on into the next. A pass with no batches is an error.
  std::optional<Batch> next(bool wrap);

  /// From the next pass that it opens, it reads only this rank's share.
  void read_only(BatchSource::Share share) { share_ = std::move(share); }

  const BatchSource& source() const { return source_; }
  const BatchSource::Pass& position() const { return at_; }

 private:
  const BatchSource& source_;
  BatchSource::Pass at_;
  std::function<Batch(Batch)> prepare_;
  BatchSource::Share share_;
  BatchSource::Reader reader_;
};

/// What one call to the device takes.
struct Load {
  StepLayout layout;
  Feed feed;
  /// Where the batch after it comes from.
  BatchSource::Pass next;
  /// Its place in the pass, for errors. The batches of arrays have none, since the user didn't make them.
  std::optional<int64_t> batch;
};

/// Reads and uploads batches on another thread, so that the next is ready when a step ends.
class Loader {
 public:
  struct Plan {
    StepKind kind;
    Strategy strategy;
    /// How many batches of one shape go in a load. Those that are left over go singly.
    size_t group = 1;
    /// Without it, the loader stops at the end of the pass.
    std::optional<int64_t> steps;
    bool wrap = false;
    WideTypes wide;
  };

  /// Until it is destroyed, the loader alone may use `cursor`.
  Loader(Cursor& cursor, Plan plan);

  /// Waits for the batch that is being read. A signal can interrupt that.
  ~Loader() noexcept(false);

  /// None at the end. What the source threw is thrown here, after the batches before it.
  std::optional<Load> next();

 private:
  struct Shared;
  std::unique_ptr<Shared> shared_;
  int exceptions_before_ = std::uncaught_exceptions();
};

/// Traces the step for a source's data without running it, and checks all of its labels and ids, so that a mistake
/// shows before the first step. Of a source whose rows aren't at hand, it checks only that all ranks have one as long.
void check_before_steps(const Model& model, StepKind kind, const BatchSource& source,
                        const std::function<Batch(Batch)>& prepare = {});

/// Traces the training step for a batch of these types, without running it.
TracedStep trace_train_step(const Model& model, const BatchOf<TensorType>& types);

/// Runs a load's step, and the first time says which layers run on the host.
Named<BufferPtr> run_step(const Model& model, const StepLayout& layout, const Feed& feed);
Named<BufferPtr> run_step(const Model& model, const Load& load);

}  // namespace tahr

#pragma once

#include "tahr/train/fit.h"
#include "tahr/train/own_totals.h"

namespace tahr {

/// Throws unless a count that was given is at least 1.
void require_positive(std::optional<int64_t> count, std::string_view option);

/// Throws if the data never ends and `option` doesn't say when to stop.
void require_end(const BatchSource& batches, std::optional<int64_t> steps, std::string_view option);

/// One pass of the test step within `run`, with its callbacks. `fit` validates with it.
Scores evaluate_within(Run& run, OwnTotals& totals, const BatchSource& batches, std::optional<int64_t> steps,
                       int verbose);

/// Keeps the host from queueing work without end on a device that runs behind it.
class Pacer {
 public:
  void after_step(const StepScores& scores);

 private:
  int64_t count_ = 0;
  StepScores marker_;
};

}  // namespace tahr

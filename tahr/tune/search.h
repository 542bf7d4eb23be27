#pragma once

#include "tahr/tune/trial_training.h"

namespace tahr {

/// Runs the trials that the store lacks, under the strategy in scope. Each follows from the seed and from the trials
/// before it alone, which is why a search that resumes ends as an unbroken one does.
void run_search(const SearchTask& task, const Tuner::Algorithm& algorithm, TrialStore& store);

}  // namespace tahr

#pragma once

#include <optional>

#include "tahr/train/callback.h"

/// How what a checkpoint stored of a run is matched with the run that resumes from it. `state` is the checkpoint's.
namespace tahr {

/// The key of the next callback of that class in the dictionary `stored`.
std::string next_callback_key(const Config& stored, const std::string& class_name);

/// For each of the run's callbacks, what the checkpoint holds for it, or null.
Config::List match_callbacks(const Config& state, const Run& run);

/// For each optimizer, the learning rate that this run asks for, unless it is only going on with the checkpoint's.
std::vector<std::optional<double>> new_learning_rates(const Config& state, const Run& run);

/// The run's job, with the checkpoint's starting rate for each optimizer that has no new one.
Config continued_job(const Config& state, const Run& run);

}  // namespace tahr

#pragma once

#include <optional>
#include <string>

#include "tahr/train/fit.h"

/// A job is all that decides what training gives, but for its length and its starting weights. Its record is a
/// dictionary that is the same in every process, on every device and in every release, so that a backup or a search
/// can tell whether it is being resumed by the job that began it.
namespace tahr {

/// The layers, and once the model is compiled its losses, loss weights, metrics and optimizers, with their settings.
Config record_model(const Model& model);

/// The part of that which training changes: the learning rates, and which weights are frozen.
Config record_start(const Model& model);

/// The training and validation data, and the options that say how they are used. It reads all of the arrays once.
Config record_data(const BatchSource& batches, const FitOptions& options);

/// All of it, with a `start` that was recorded before any step.
Config record_job(const Model& model, const Config& start, const BatchSource& batches, const FitOptions& options);

/// One record with the entries of both. Where they share one, it is the second's.
Config join_records(const Config& first, const Config& second);

/// Says where two records differ: "its batch size is 32, and this one's is 64". What only one of them knows, such as
/// the contents of a generator, is no difference, and a null record equals any other.
std::optional<std::string> job_difference(const Config& stored, const Config& present);

}  // namespace tahr

#pragma once

#include "cli/commands.h"
#include "tahr/nn/model.h"
#include "tahr/runtime/strategy.h"

namespace tahr::cli {

/// Equal for two spellings of one path, which needn't exist.
std::string resolved_path(const std::string& path);

/// From --device, or else TAHR_DEVICE, and --precision.
Strategy chosen_strategy(const Options& options);

/// MODEL: a model's file, or a BERT's folder with --head and --classes.
Model open_model(const Options& options, bool compile = true);

/// The same, but it refuses a BERT whose head has no weights yet.
Model open_trained_model(const Options& options, bool compile = true);

/// Throws if writing `path` would replace one of the call's data files.
void require_not_read(const Options& options, std::string_view option, const std::string& path);

/// The files of --x, --y and --sample-weight, checked against the model's inputs and against each other.
Batch read_data(const Options& options, const Model& model);

/// One of the files of --y. It may hold class names, if the model does.
Array read_targets(const std::string& source, const Options& options, const Model& model);

/// --batch-size, or else the size that the model fixes, or else 32.
int64_t batch_size_for(const Options& options, const Model& model);

}  // namespace tahr::cli

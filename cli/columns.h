#pragma once

#include "cli/commands.h"
#include "tahr/nn/model.h"

// One table for all of a model's inputs, each of which is named after a column.
namespace tahr::cli {

/// Whether --x is one table, with no choice of columns, for a model that takes several inputs or text.
bool is_whole_table(const Options& options, const Model& model);

/// An array for each input. Columns that no input is named after are left alone.
Arrays read_columns(const Options& options, const Model& model);

/// Whole numbers from a table, which are read as floats, in the type of an input of 64 bits. Other data is unchanged.
Array for_input(const Array& data, const Tensor& input);

}  // namespace tahr::cli

#pragma once

#include "cli/commands.h"
#include "tahr/nn/model.h"

// Which of the model's inputs or outputs each file of a call is for. A file goes to the one that it is given for, as in
// "rooms=a.npy"; or else to the one that its column, its array or the file itself is named after; or else by position.
namespace tahr::cli {

/// The options with --x, --y and --sample-weight in the model's order, and without names. An output that gets no
/// weights, where another does, has an empty path.
Options in_model_order(Options options, const Model& model);

/// The same for predict's --out.
Words outputs_in_model_order(const Options& options, const Model& model);

/// "price=mse" gives {"price", "mse"}, and "mse" gives {"", "mse"}.
std::pair<std::string, std::string> split_name(const std::string& item);

}  // namespace tahr::cli

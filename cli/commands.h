#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tahr/core/config.h"
#include "tahr/data/table_options.h"

namespace tahr::cli {

using Words = std::vector<std::string>;

/// The options of all commands. Those that weren't given are empty.
struct Options {
  std::string model;
  std::string head = "none";
  std::optional<int64_t> classes;
  Words x;
  Words y;
  Words sample_weight;
  /// The three above have been through `in_model_order`.
  bool is_in_model_order = false;
  Words out;
  TableOptions table;
  std::vector<int64_t> image_size;
  bool flip = false;

  std::string device;
  std::string precision = "float32";
  bool split_weights = false;
  bool compile = false;
  std::optional<uint32_t> seed;
  bool json = false;
  bool quiet = false;

  std::optional<int64_t> batch_size;
  int64_t epochs = 1;
  bool no_shuffle = false;
  double validation_split = 0;
  std::string optimizer;
  std::optional<double> learning_rate;
  Words loss;
  Words metrics;
  std::optional<int> steps_per_execution;
  std::string plot;
  std::string backup;
  std::optional<int> backup_steps;
  std::optional<double> backup_seconds;
  std::string log_dir;
  std::optional<int> log_steps;
  bool log_weights = false;

  std::string space;
  std::string directory;
  int64_t max_epochs = 10;
  int64_t factor = 3;
  int64_t iterations = 1;
  std::optional<int64_t> max_trials;
  std::string algorithm;
  int64_t executions_per_trial = 1;
  bool side_by_side = false;
  bool overwrite = false;

  std::optional<int64_t> length;
  std::optional<double> tolerance;
  std::string dot;
  double seconds = 60;
};

/// What a command found, in both of its forms.
struct Result {
  std::string text;
  Config json;
  /// False if the command ran, and what it examined has a fault.
  bool passed = true;
};

using Command = Result (*)(const Options&);

/// A command with its options, or else the help or the version to print.
struct Invocation {
  Command command = nullptr;
  Options options;
  std::string text;
};

/// Throws an InputError for a mistake.
Invocation parse_arguments(const Words& arguments);

Result run_summary(const Options& options);
Result run_convert(const Options& options);
Result run_predict(const Options& options);
Result run_evaluate(const Options& options);
Result run_fit(const Options& options);
Result run_tune(const Options& options);

Result run_devices(const Options& options);
Result run_check(const Options& options);
Result run_verify(const Options& options);
Result run_selftest(const Options& options);

}  // namespace tahr::cli

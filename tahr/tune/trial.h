#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/train/callback.h"
#include "tahr/tune/hyperparameters.h"
#include "tahr/tune/schedule.h"

namespace tahr {

/// The score that a search is for: `"val_accuracy"`, or `{"val_margin", "max"}`.
struct SearchObjective {
  SearchObjective(const char* name = "val_loss") : name(name) {}
  SearchObjective(std::string name, std::string direction = "auto", bool from_callback = false)
      : name(std::move(name)), direction(std::move(direction)), from_callback(from_callback) {}

  std::string name;
  /// "min", "max", or "auto" to ask the metric.
  std::string direction = "auto";
  /// For a score that a callback adds, which can't be looked for before the first trial.
  bool from_callback = false;

  bool is_better(double score, double other) const { return direction == "max" ? score > other : score < other; }
};

/// One set of values, trained for one round.
struct Trial {
  /// Its place in the search, from 0.
  int64_t id = 0;
  /// The place of its round in the schedule, and that round.
  int64_t stage = 0;
  SearchRound round;
  /// The trial that this one continues.
  std::optional<int64_t> parent;
  uint32_t seed = 0;
  std::vector<HyperParameter> space;
  Config values = Config::dict();

  /// The objective at its best epoch, or what the trainer gave; none if the trial failed, and `failure` says why.
  std::optional<double> score;
  int64_t best_epoch = 0;
  std::string failure;
  History history;
  /// For each ModelCheckpoint that keeps only the best, by its path: that score when the trial ended.
  Config saved_bests;

  /// Where it ran: "xla-cpu:8".
  std::string device;
  std::string precision;
  double seconds = 0;

  HyperParameters hyperparameters() const { return {space, values}; }

  /// "0007".
  std::string name() const;
  /// The epochs that it trained, counted from 1: "3-4".
  std::string epochs_text() const;

  Config to_config() const;
  static Trial from_config(const Config& config);
};

/// The best `count` of the trials that have a score, best first; of one stage if that is given. Ties go to the earlier.
std::vector<const Trial*> best_of(const std::vector<Trial>& trials, const SearchObjective& objective, int64_t count,
                                  std::optional<int64_t> stage = {});

/// The parameters that any trial declared.
std::vector<HyperParameter> space_of(const std::vector<Trial>& trials);

}  // namespace tahr

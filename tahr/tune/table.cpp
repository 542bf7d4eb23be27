#include "tahr/tune/table.h"

#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/train/progress.h"

namespace tahr {
namespace {

using Cells = std::vector<std::string>;

/// All but the last cell are aligned to the right, under the heading.
std::string line_of(const Cells& heading, const Cells& cells) {
  std::string line;
  for (size_t i = 0; i + 1 < cells.size(); ++i) line += sprint("{:>{}}  ", cells[i], heading[i].size());
  return line + cells.back();
}

std::string score_text(const Trial& trial) { return trial.score ? sprint("{:.5g}", *trial.score) : "failed"; }

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

Cells live_heading(const SearchObjective& objective) {
  return {"Trial", "From", " Epochs", sprint("{:>10}", objective.name), "      Best", "Seconds", "Values"};
}

}  // namespace

LiveTable::LiveTable(const TrialStore& store, const SearchObjective& objective, const Tuner::Algorithm& algorithm,
                     int verbose)
    : store_(store), objective_(objective), verbose_(verbose) {
  int64_t planned = 0;
  for (const SearchRound& round : algorithm.rounds) planned += round.trials;
  const size_t done = store.trials().size();
  print(sprint("{} on {}: {} for the {} {}{}", algorithm.settings["algorithm"].as_string(),
               Strategy::current().description(),
               algorithm.is_grid && planned == kMostTrials ? "every combination" : count_of(planned, "trial"),
               objective.direction == "max" ? "highest" : "lowest", objective.name,
               done > 0 ? sprint(", resuming after {} in '{}'", done, store.directory()) : ""));
  if (static_cast<int64_t>(done) < planned) print(line_of(live_heading(objective), live_heading(objective)));
}

void LiveTable::add_row() const {
  const Trial& trial = store_.trials().back();
  const std::vector<const Trial*> best = best_of(store_.trials(), objective_, 1);
  print(line_of(live_heading(objective_),
                {trial.name(), trial.parent ? store_.trials()[*trial.parent].name() : "", trial.epochs_text(),
                 score_text(trial), best.empty() ? "" : score_text(*best.front()), sprint("{:.1f}", trial.seconds),
                 values_text(trial.values) + (trial.score ? "" : " - " + first_line(trial.failure))}));
}

void LiveTable::finish() const {
  const Trial& best = *best_of(store_.trials(), objective_, 1).front();
  print(sprint("The best of {} is {}, with {} {}. The report is '{}'.", count_of(store_.trials().size(), "trial"),
               best.name(), objective_.name, score_text(best), store_.report_path()));
}

void LiveTable::print(const std::string& line) const {
  if (verbose_ != 0) print_progress_line(printable_lines(line));
}

std::string summary_of(const TrialStore& store, const SearchObjective& objective, int64_t count) {
  const std::vector<Trial>& trials = store.trials();
  std::string text = sprint("{} in '{}'\n", count_of(trials.size(), "trial"), store.directory());
  const Cells heading{"Trial", sprint("{:>10}", objective.name), "At epoch", "    Device", "Values"};
  if (!trials.empty()) text += line_of(heading, heading) + "\n";
  for (const Trial* trial : best_of(trials, objective, count)) {
    text += line_of(heading, {trial->name(), score_text(*trial), std::to_string(trial->best_epoch + 1), trial->device,
                              values_text(trial->values) + "\n"});
  }
  for (const Trial& trial : trials) {
    if (trial.score) continue;
    text += line_of(heading, {trial.name(), score_text(trial), "", trial.device,
                              sprint("{} - {}\n", values_text(trial.values), first_line(trial.failure))});
  }
  return text;
}

}  // namespace tahr

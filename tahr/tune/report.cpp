#include "tahr/tune/report.h"

#include "tahr/core/text.h"
#include "tahr/train/curves.h"

namespace tahr {
namespace {

constexpr const char* kStyle = R"(
body { font: 15px/1.5 sans-serif; color: #222; background: #fff; max-width: 1290px; margin: 2em auto; padding: 0 1em; }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 2px 14px 2px 0; border-bottom: 1px solid #e3e6ea; vertical-align: top; }
.failed { color: #a33; }
</style></head><body><h1>Hyperparameter search</h1>
)";

/// The history of a trial, after those of the trials that it continues.
History whole_history(const std::vector<Trial>& trials, const Trial& trial) {
  History whole = trial.history;
  for (const Trial* at = &trial; at->parent;) {
    at = &trials[*at->parent];
    whole.epoch.insert(whole.epoch.begin(), at->history.epoch.begin(), at->history.epoch.end());
    for (const auto& [name, values] : at->history.history) {
      std::vector<double>& all = whole.history.entry(name);
      all.insert(all.begin(), values.begin(), values.end());
    }
  }
  return whole;
}

/// Logarithmic when a few poor scores would flatten the rest.
Chart::Axis score_axis(const std::vector<const Trial*>& ranked, const SearchObjective& objective) {
  const double best = ranked.front()->score.value_or(0);
  return {.log = objective.direction == "min" && best > 0 && ranked.back()->score.value_or(0) > 20 * best};
}

/// An element each, so that they wrap in a narrow window.
std::string flowing(const std::vector<Chart>& charts) {
  std::string html;
  for (const Chart& chart : charts) html += charts_svg({chart});
  return html;
}

std::string label_of(const Trial& trial) { return sprint("Trial {}: {}", trial.name(), values_text(trial.values)); }

std::string progress_charts(const std::vector<Trial>& trials, const std::vector<const Trial*>& ranked,
                            const SearchObjective& objective) {
  const Chart::Axis y = score_axis(ranked, objective);
  Chart curves{objective.name + " by epoch", {.label = "epoch", .whole = true}, y};
  for (const Trial* trial : ranked) {
    const bool is_best = trial == ranked.front();
    curves.series.push_back({.name = is_best ? "best trial" : label_of(*trial),
                             .points = points_of(whole_history(trials, *trial), objective.name),
                             .faint = !is_best});
  }
  Chart::Series scores{.name = "trial", .joined = false};
  Chart::Series record{.name = "best so far"};
  for (const Trial& trial : trials) {
    if (!trial.score) continue;
    scores.points.push_back({static_cast<double>(trial.id), *trial.score});
    const bool improves = record.points.empty() || objective.is_better(*trial.score, record.points.back().y);
    record.points.push_back({static_cast<double>(trial.id), improves ? *trial.score : record.points.back().y});
  }
  return flowing({curves, {objective.name + " by trial", {.label = "trial", .whole = true}, y, {scores, record}}});
}

Chart parameter_chart(const HyperParameter& parameter, const std::vector<const Trial*>& ranked,
                      const SearchObjective& objective) {
  Chart chart{sprint("{} against {}", objective.name, parameter.name),
              {parameter.name, parameter.sampling == "log", parameter.kind == HyperParameter::Kind::Int},
              score_axis(ranked, objective)};
  const Config::List choices = parameter.is_range() ? Config::List() : parameter.choices();
  for (const Config& choice : choices) chart.x.categories.push_back(short_text(choice));
  for (const Trial* trial : ranked) {
    const Config& value = trial->values[parameter.name];
    const auto place = std::ranges::find(choices, value);
    if (!trial->values.contains(parameter.name) || (parameter.is_range() ? !value.is_number() : place == choices.end()))
      continue;
    const double x = parameter.is_range() ? value.as_double() : static_cast<double>(place - choices.begin());
    const bool is_best = trial == ranked.front();
    chart.series.push_back(
        {is_best ? "best trial" : label_of(*trial), {{x, trial->score.value_or(0)}}, false, !is_best});
  }
  return chart;
}

std::string row_of(const char* tag, const std::vector<std::string>& cells, bool failed = false) {
  std::string row = failed ? "<tr class='failed'>" : "<tr>";
  for (const std::string& cell : cells) row += sprint("<{0}>{1}</{0}>", tag, escape_markup(cell));
  return row + "</tr>\n";
}

std::string trials_table(const std::vector<Trial>& trials, std::vector<const Trial*> ranked,
                         const std::vector<HyperParameter>& space, const SearchObjective& objective) {
  std::vector<std::string> heading{"Trial", objective.name};
  for (const HyperParameter& parameter : space) heading.push_back(parameter.name);
  heading.insert(heading.end(), {"Epochs", "Seconds", "Device", "Note"});
  for (const Trial& trial : trials) {
    if (!trial.score) ranked.push_back(&trial);
  }
  std::string table = "<table>" + row_of("th", heading);
  for (const Trial* trial : ranked) {
    std::vector<std::string> cells{trial->name(), trial->score ? sprint("{:.5g}", *trial->score) : "failed"};
    for (const HyperParameter& parameter : space) {
      cells.push_back(trial->values.contains(parameter.name) ? short_text(trial->values[parameter.name]) : "");
    }
    const std::string origin = trial->parent ? sprint("Continues {}. ", trials[*trial->parent].name()) : "";
    cells.insert(cells.end(),
                 {trial->epochs_text(), sprint("{:.1f}", trial->seconds), trial->device, origin + trial->failure});
    table += row_of("td", cells, !trial->score);
  }
  return table + "</table>";
}

}  // namespace

std::string report_of(const std::vector<Trial>& trials, const SearchObjective& objective) {
  const std::vector<const Trial*> ranked = best_of(trials, objective, std::ssize(trials));
  std::vector<HyperParameter> space;
  for (const HyperParameter& parameter : space_of(trials)) {
    if (std::ranges::count(space, parameter.name, &HyperParameter::name) == 0) space.push_back(parameter);
  }
  std::string page = sprint("{}{}", kReportStart, kStyle);
  page += sprint("<p>{}, of which {} failed.", count_of(trials.size(), "trial"), trials.size() - ranked.size());
  if (!ranked.empty()) {
    const Trial& best = *ranked.front();
    page += sprint(" The best is {}, with a <b>{} of {:.5g}</b> at epoch {}: <code>{}</code></p>\n", best.name(),
                   escape_markup(objective.name), best.score.value_or(0), best.best_epoch + 1,
                   escape_markup(values_text(best.values)));
    std::vector<Chart> by_parameter;
    for (const HyperParameter& parameter : space) {
      if (parameter.kind != HyperParameter::Kind::Fixed)
        by_parameter.push_back(parameter_chart(parameter, ranked, objective));
    }
    page += "<h2>Learning curves of all trials</h2>\n" + progress_charts(trials, ranked, objective);
    page += "<h2>Learning curves of the best trial</h2>\n" + learning_curves_svg(whole_history(trials, best));
    page += "<h2>Score against each hyperparameter</h2>\n" + flowing(by_parameter);
  }
  return page + "<h2>Trials, best first</h2>\n" + trials_table(trials, ranked, space, objective) + "</body></html>\n";
}

}  // namespace tahr

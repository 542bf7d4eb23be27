#include "tahr/tune/trial.h"

#include <cmath>

#include "tahr/core/text.h"

namespace tahr {

std::string Trial::name() const { return sprint("{:04}", id); }

std::string Trial::epochs_text() const {
  if (history.epoch.empty()) return "none";
  if (history.epoch.size() == 1) return std::to_string(history.epoch.front() + 1);
  return sprint("{}-{}", history.epoch.front() + 1, history.epoch.back() + 1);
}

Config Trial::to_config() const {
  Config declared = Config::list();
  for (const HyperParameter& parameter : space) declared.push_back(parameter.to_config());
  Config by_epoch = Config::dict();
  for (const auto& [label, scores] : history.history) by_epoch.set(label, Config::list_of(scores));
  return Config::dict({{"id", id},
                       {"status", score ? "completed" : "failed"},
                       {"score", score ? Config(*score) : Config()},
                       {"values", values},
                       {"failure", failure},
                       {"best_epoch", best_epoch},
                       {"device", device},
                       {"precision", precision},
                       {"seconds", seconds},
                       {"parent", parent ? Config(*parent) : Config()},
                       {"seed", seed},
                       {"stage", stage},
                       {"iteration", round.iteration},
                       {"bracket", round.bracket},
                       {"round", round.round},
                       {"round_trials", round.trials},
                       {"round_epochs", round.epochs},
                       {"epoch", Config::list_of(history.epoch)},
                       {"history", by_epoch},
                       {"saved_bests", saved_bests},
                       {"space", declared}});
}

Trial Trial::from_config(const Config& config) {
  const auto whole = [&](const char* key) { return config.at(key).as_int(); };
  Trial trial{
      .id = whole("id"),
      .stage = whole("stage"),
      .round = {whole("round_trials"), whole("round_epochs"), whole("iteration"), whole("bracket"), whole("round")},
      .seed = static_cast<uint32_t>(whole("seed")),
      .values = Config::dict(config.at("values").as_dict()),
      .best_epoch = whole("best_epoch"),
      .failure = config.at("failure").as_string(),
      .history = {config.at("epoch").as_ints()},
      .saved_bests = config["saved_bests"].is_dict() ? config["saved_bests"] : Config(),
      .device = config.at("device").as_string(),
      .precision = config.at("precision").as_string(),
      .seconds = config.at("seconds").as_double()};
  if (!config["parent"].is_null()) trial.parent = whole("parent");
  if (!config["score"].is_null()) trial.score = config["score"].as_double();
  for (const Config& each : config.at("space").as_list()) trial.space.push_back(HyperParameter::from_config(each));
  for (const auto& [label, scores] : config.at("history").as_dict()) {
    std::vector<double>& numbers = trial.history.history.entry(label);
    for (const Config& score : scores.as_list()) numbers.push_back(score.is_null() ? NAN : score.as_double());
  }
  if (trial.parent && (*trial.parent < 0 || *trial.parent >= trial.id)) fail("Its parent is not an earlier trial.");
  if (trial.score && !std::isfinite(*trial.score)) fail("Its score isn't finite.");
  return trial;
}

std::vector<const Trial*> best_of(const std::vector<Trial>& trials, const SearchObjective& objective, int64_t count,
                                  std::optional<int64_t> stage) {
  std::vector<const Trial*> ranked;
  for (const Trial& trial : trials) {
    if (trial.score && stage.value_or(trial.stage) == trial.stage) ranked.push_back(&trial);
  }
  std::ranges::stable_sort(ranked, [&](const Trial* a, const Trial* b) {
    return objective.is_better(a->score.value_or(0), b->score.value_or(0));
  });
  ranked.resize(std::clamp<int64_t>(count, 0, std::ssize(ranked)));
  return ranked;
}

std::vector<HyperParameter> space_of(const std::vector<Trial>& trials) {
  std::vector<HyperParameter> space;
  for (const Trial& trial : trials) {
    for (const HyperParameter& parameter : trial.space) {
      if (std::ranges::count(space, parameter) == 0) space.push_back(parameter);
    }
  }
  return space;
}

}  // namespace tahr

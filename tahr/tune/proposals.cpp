#include "tahr/tune/proposals.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "tahr/core/threefry.h"
#include "tahr/tune/gaussian_process.h"
#include "tahr/tune/settings.h"

namespace tahr {
namespace {

/// Draws for each trial so far, before the space counts as exhausted. A last combination is missed once in e^30 times.
constexpr uint32_t kDrawsPerTrial = 30;
constexpr uint32_t kCandidates = 1000;
/// A Gaussian process takes cubic time, so it sees only the latest trials.
constexpr size_t kMostObservations = 200;

bool is_active(const HyperParameter& parameter, const Config& values) {
  return std::ranges::all_of(parameter.conditions, [&](const auto& condition) {
    return values.contains(condition.parent) && std::ranges::count(condition.values, values[condition.parent]) > 0;
  });
}

Config values_from(const std::vector<HyperParameter>& space, const HyperParameters::Picker& pick) {
  Config values = Config::dict();
  for (const HyperParameter& parameter : space) {
    if (is_active(parameter, values)) values.set(parameter.name, pick(parameter));
  }
  return values;
}

/// What isn't active lies in the middle.
GaussianProcess::Point point_of(const std::vector<HyperParameter>& space, const Config& values) {
  GaussianProcess::Point point;
  for (const HyperParameter& parameter : space) {
    const bool is_set = values.contains(parameter.name) && is_active(parameter, values);
    point.push_back(is_set ? parameter.position_of(values[parameter.name]) : 0.5);
  }
  return point;
}

}  // namespace

HyperParameters::Picker Proposals::next() const {
  if (algorithm.is_grid) return next_on_grid();
  return algorithm.bayesian ? most_promising(*algorithm.bayesian) : at_random();
}

/// A parameter's value depends on its name, and not on what was declared before it.
Proposals::Picker Proposals::drawn(uint32_t draw) const {
  return [key = threefry::hash({seed, 1}, {static_cast<uint32_t>(earlier.size()), draw}),
          &options = options](const HyperParameter& parameter) {
    if (!is_tuned(options, parameter)) return parameter.value_by_default();
    return parameter.value_at(HostRandom(threefry::hash(key, {stable_digest(parameter.name), 0})).uniform());
  };
}

/// Whether `pick` would give the values of an earlier trial. It replays that trial's declarations, to spare a build.
bool Proposals::repeats(const Picker& pick) const {
  return std::ranges::any_of(earlier, [&](const Trial& trial) {
    return !trial.parent && std::ranges::all_of(trial.space, [&](const HyperParameter& parameter) {
      return !is_active(parameter, trial.values) || pick(parameter) == trial.values[parameter.name];
    });
  });
}

Proposals::Picker Proposals::at_random() const {
  for (uint32_t draw = 0; draw < kDrawsPerTrial * (earlier.size() + 1); ++draw) {
    if (Picker pick = drawn(draw); !repeats(pick)) return pick;
  }
  return algorithm.ends_when_exhausted ? Picker() : drawn(0);
}

/// Like an odometer: the last parameter that can move on does, and those after it start again. Which those are may
/// depend on its new value.
Proposals::Picker Proposals::next_on_grid() const {
  const auto keeping = [&options = options](const Config& kept) -> Picker {
    return [&options, kept](const HyperParameter& parameter) {
      if (kept.contains(parameter.name)) return kept[parameter.name];
      return is_tuned(options, parameter) ? parameter.on_grid().value_or(Config()) : parameter.value_by_default();
    };
  };
  if (earlier.empty()) return keeping(Config::dict());
  const Trial& last = earlier.back();
  Config kept = last.values;
  for (const HyperParameter& parameter : last.space | std::views::reverse) {
    if (!kept.contains(parameter.name) || !is_active(parameter, last.values)) continue;
    const std::optional<Config> following = parameter.on_grid(kept[parameter.name]);
    if (following && is_tuned(options, parameter)) return keeping(kept.set(parameter.name, *following));
    kept.erase(parameter.name);
  }
  return {};
}

Proposals::Picker Proposals::most_promising(const BayesianOptimizationOptions& bayesian) const {
  const std::vector<HyperParameter> space = space_of(earlier);
  const std::vector<const Trial*> ranked = best_of(earlier, objective, kMostTrials);
  if (std::ssize(ranked) < bayesian.num_initial_points.value_or(std::max<int64_t>(3, 3 * std::ssize(space))))
    return at_random();
  const double sign = objective.direction == "max" ? 1 : -1;
  std::vector<GaussianProcess::Point> points;
  std::vector<double> gains;
  for (const Trial& trial : earlier | std::views::reverse | std::views::take(kMostObservations)) {
    points.push_back(point_of(space, trial.values));
    // A failure counts as the worst score, and a trial that has yet to run as a middling one.
    const Trial& alike = trial.score ? trial : trial.failure.empty() ? *ranked[ranked.size() / 2] : *ranked.back();
    gains.push_back(sign * alike.score.value_or(0));
  }
  const GaussianProcess process(points, gains, bayesian.alpha);
  std::multimap<double, uint32_t, std::greater<>> draws;
  for (uint32_t draw = 0; draw < kCandidates; ++draw) {
    const auto [mean, deviation] = process.at(point_of(space, values_from(space, drawn(draw))));
    draws.emplace(mean + bayesian.beta * deviation, draw);
  }
  for (const auto& [promise, draw] : draws) {
    if (Picker pick = drawn(draw); !repeats(pick)) return pick;
  }
  return at_random();
}

}  // namespace tahr

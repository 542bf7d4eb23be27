#include "tahr/train/callback.h"

#include <filesystem>
#include <numeric>
#include <typeinfo>

#include "tahr/core/text.h"
#include "tahr/graph/backend.h"

namespace tahr {

const Scores& StepScores::read() const {
  if (scores_) return *scores_;
  Scores scores;
  for (const auto& [name, buffer] : outputs_) {
    const std::vector<double> values = buffer->read().to_vector<double>();
    scores.emplace_back(name, std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()));
    for (size_t i = 0; values.size() > 1 && i < values.size(); ++i)
      scores.emplace_back(sprint("{}_{}", name, i), values[i]);
  }
  return scores_.emplace(std::move(scores));
}

void History::add(int64_t number, const Scores& scores) {
  epoch.push_back(number);
  amend({}, scores);
}

void History::amend(const Scores& before, const Scores& after) {
  for (const auto& score : before) {
    if (!history.entry(score.first).empty()) history.entry(score.first).pop_back();
  }
  for (const auto& [name, value] : after) history.entry(name).push_back(value);
  std::erase_if(history, [](const auto& entry) { return entry.second.empty(); });
}

void Run::claim_file(const std::string& path, const CallbackImpl& writer) {
  std::error_code error;
  const std::string resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error) return;
  if (files.contains(resolved) && files[resolved] != &writer) {
    fail("{} and {} would both write '{}', each over the other's. Give one of them another path.",
         files[resolved]->class_name(), writer.class_name(), path);
  }
  files.entry(resolved) = &writer;
}

void Run::end_epoch(int64_t epoch, Scores scores, const std::function<bool(size_t)>& is_due) {
  ending = EpochEnd{.scores = scores};
  for (size_t place = 0; place < callbacks.size(); ++place) {
    if (is_due && !is_due(place)) continue;
    ending->callback = place;
    callbacks[place].impl().on_epoch_end(*this, epoch, scores);
    history.amend(ending->scores, scores);
    ending->scores = scores;
  }
  ending.reset();
}

std::string CallbackImpl::class_name() const { return typeid(*this).name(); }

}  // namespace tahr

#include "tahr/train/resume_rules.h"

#include "tahr/core/text.h"
#include "tahr/nn/model_impl.h"
#include "tahr/train/job_record.h"

namespace tahr {
namespace {

/// A key is a class and a number. The first release named the built-in callbacks by their C++ types, and all that
/// Python classes derive from by one type, so those are known by their contents.
std::string class_of(const std::string& key, const Config& values) {
  if (!key.starts_with("N4tahr12_GLOBAL__N_1") && !key.starts_with("N4tahr6python12_GLOBAL__N_1")) {
    return key.substr(0, key.rfind(' '));
  }
  if (key.find("Logger") != std::string::npos || (key.find("Python") != std::string::npos && values.is_string()))
    return "CSVLogger";
  for (const auto& [mark, name] : {std::pair{"best_epoch", "EarlyStopping"},
                                   {"cooling", "ReduceLROnPlateau"},
                                   {"steps_since", "ModelCheckpoint"}}) {
    if (values.is_dict() && values.contains(mark)) return name;
  }
  return key.substr(0, key.rfind(' '));
}

bool is_same_rate(const Config& a, const Config& b) {
  return a.is_number() && b.is_number() && static_cast<float>(a.as_double()) == static_cast<float>(b.as_double());
}

}  // namespace

std::string next_callback_key(const Config& stored, const std::string& class_name) {
  for (int count = 0;; ++count) {
    if (std::string key = sprint("{} {}", class_name, count); !stored.contains(key)) return key;
  }
}

Config::List match_callbacks(const Config& state, const Run& run) {
  Config::Dict unclaimed = state["callbacks"].is_null() ? Config::Dict() : state["callbacks"].as_dict();
  if (run.job) {
    Config job = run.job();
    job.erase("metrics");
    // Patience starts afresh in another job. A best file is still not given up for a worse one.
    if (job_difference(state["job"], job)) {
      std::erase_if(unclaimed, [](const Config::Entry& entry) {
        return entry.first.starts_with("EarlyStopping ") || entry.first.starts_with("ReduceLROnPlateau ") ||
               entry.first.starts_with("BackupAndRestore ");
      });
    }
  }
  Config::List matched;
  for (const Callback& callback : run.callbacks) {
    const auto found = std::ranges::find_if(unclaimed, [&](const Config::Entry& entry) {
      const Config& subject = entry.second["subject"];
      return class_of(entry.first, entry.second["values"]) == callback.impl().class_name() &&
             (subject.is_null() || subject == Config(callback.impl().state().subject));
    });
    matched.push_back(found == unclaimed.end() ? Config() : found->second);
    if (found != unclaimed.end()) unclaimed.erase(found);
  }
  return matched;
}

std::vector<std::optional<double>> new_learning_rates(const Config& state, const Run& run) {
  const std::vector<Optimizer> optimizers = run.model.impl().optimizers();
  std::vector<std::optional<double>> rates(optimizers.size());
  if (state["job"].is_null() || !run.job) return rates;
  const Config asked = run.job().at("optimizers");
  const Config::List& began = state["job"].at("optimizers").as_list();
  const Config::List& reached = state.at("optimizers").as_list();
  for (size_t i = 0; i < std::min({rates.size(), asked.as_list().size(), began.size(), reached.size()}); ++i) {
    const Config& rate = asked.at(i)["learning_rate"];
    const Config& first = began[i]["learning_rate"];
    const Config& last = reached[i]["learning_rate"];
    if (!rate.is_number() || !first.is_number() || is_same_rate(rate, first) || is_same_rate(rate, last)) continue;
    // An optimizer that lived through the stopped run has the rate that a callback gave it since.
    const bool is_steered = !is_same_rate(first, last) || state["history"].contains("learning_rate");
    if (!is_steered || optimizers[i].iterations() < reached[i].at("iterations").as_int()) rates[i] = rate.as_double();
  }
  return rates;
}

Config continued_job(const Config& state, const Run& run) {
  Config job = run.job();
  if (state["job"].is_null()) return job;
  const std::vector<std::optional<double>> rates = new_learning_rates(state, run);
  const Config::List& began = state["job"].at("optimizers").as_list();
  Config::List optimizers = job.at("optimizers").as_list();
  for (size_t i = 0; i < std::min({optimizers.size(), began.size(), rates.size()}); ++i) {
    if (!rates[i] && optimizers[i]["learning_rate"].is_number() && began[i]["learning_rate"].is_number())
      optimizers[i].set("learning_rate", began[i]["learning_rate"]);
  }
  return job.set("optimizers", Config::list(optimizers));
}

}  // namespace tahr

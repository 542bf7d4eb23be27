#include "cli/by_name.h"

#include <cstdio>
#include <filesystem>

#include "cli/columns.h"
#include "tahr/core/display.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"
#include "tahr/data/read.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/score_kind.h"

namespace tahr::cli {
namespace {

/// The files of one option, and the inputs or outputs that they are for.
class Places {
 public:
  Places(std::string_view option, std::string_view noun, Words names)
      : option_(option), noun_(noun), names_(std::move(names)), files_(names_.size()) {}

  /// Places the files that are given as NAME=FILE, and gives the others. A path that exists is never split.
  Words take_named(const Words& given, bool must_exist) {
    Words others;
    for (const std::string& item : given) {
      const auto [name, file] = split_name(item);
      const size_t place = std::ranges::find(names_, name) - names_.begin();
      if (name.empty() || is_present(item) || (place == names_.size() && !(must_exist && is_present(file)))) {
        others.push_back(item);
        continue;
      }
      if (place == names_.size()) fail_unknown(sprint("{} in {}", noun_, option_), name, names_);
      if (file.empty() || !files_[place].empty()) fail("{} needs one file for the {} '{}'.", option_, noun_, name);
      files_[place] = file;
    }
    return others;
  }

  /// Places the others among the `open` places that are still free.
  void fill(Words others, const std::vector<bool>& open) {
    for (size_t place = 0; place < names_.size(); ++place) {
      const auto is_its = [&](const std::string& file) { return own_place(file) == place; };
      if (!files_[place].empty() || std::ranges::count_if(others, is_its) != 1) continue;
      const auto found = std::ranges::find_if(others, is_its);
      files_[place] = *found;
      others.erase(found);
    }
    for (size_t place = 0; place < names_.size() && !others.empty(); ++place) {
      if (!files_[place].empty() || !open[place]) continue;
      files_[place] = others.front();
      others.erase(others.begin());
    }
  }

  /// One file for each place in `wanted`, or for every place.
  Words one_each(const Words& given, const std::vector<bool>& wanted, bool must_exist) {
    const std::vector<bool> open = given.size() == names_.size() ? all() : wanted;
    Words names;
    for (size_t place = 0; place < names_.size(); ++place) {
      if (open[place]) names.push_back(names_[place]);
    }
    if (given.size() != names.size()) {
      fail("The model has {}{} ({}), and {} names {}. Give one for each, in that order or as NAME=FILE.",
           count_of(names.size(), noun_), names == names_ ? "" : " with a loss", join(names), option_,
           count_of(given.size(), "file"));
    }
    fill(take_named(given, must_exist), open);
    Words files;
    for (size_t place = 0; place < names_.size(); ++place) {
      if (!open[place] && !files_[place].empty()) {
        fail("{} has '{}' for the {} '{}', which has no loss. Give one for each of: {}.", option_, files_[place], noun_,
             names_[place], join(names));
      }
      if (open[place]) files.push_back(files_[place]);
    }
    return files;
  }

  void say(const Options& options) const {
    if (names_.size() < 2 || options.quiet || job::rank() != 0) return;
    Words pairs;
    for (size_t place = 0; place < names_.size(); ++place) {
      if (!files_[place].empty()) pairs.push_back(names_[place] + "=" + files_[place]);
    }
    std::fputs((printable(sprint("Taking {} {}", option_, join(pairs, " "))) + "\n").c_str(), stderr);
  }

  std::vector<bool> all() const { return std::vector<bool>(names_.size(), true); }
  const Words& files() const { return files_; }

 private:
  static bool is_present(const std::string& source) {
    std::error_code ignored;
    return std::filesystem::exists(split_source(source).path, ignored);
  }

  /// The place that a file's column or array is named after, or else the file itself.
  std::optional<size_t> own_place(const std::string& source) const {
    const auto [path, selection] = split_source(source);
    const std::string file = std::filesystem::path(path).filename();
    for (const std::string& name : {selection, file.substr(0, file.find('.'))}) {
      auto found = std::ranges::find(names_, name);
      if (found == names_.end()) found = std::ranges::find(names_, lowercase(name), lowercase);
      if (found != names_.end()) return found - names_.begin();
    }
    return std::nullopt;
  }

  std::string_view option_;
  std::string_view noun_;
  Words names_;
  Words files_;
};

std::vector<bool> outputs_with_targets(const Model& model) {
  std::vector<bool> wanted;
  for (size_t i = 0; i < model.outputs().size(); ++i) {
    const Loss loss = compiled_loss(model, i);
    wanted.push_back(loss.defined() && !loss.is_tensor());
  }
  return wanted;
}

}  // namespace

std::pair<std::string, std::string> split_name(const std::string& item) {
  const size_t sign = item.find('=');
  if (sign == std::string::npos) return {"", item};
  return {item.substr(0, sign), item.substr(sign + 1)};
}

Options in_model_order(Options options, const Model& model) {
  if (options.is_in_model_order || !model.impl().graph()) return options;
  options.is_in_model_order = true;
  if (!is_whole_table(options, model)) {
    Places inputs("--x", "input", model.input_names());
    options.x = inputs.one_each(options.x, inputs.all(), true);
    inputs.say(options);
  }

  const std::vector<bool> wanted = outputs_with_targets(model);
  if (!options.y.empty()) {
    Places targets("--y", "output", model.output_names());
    options.y = targets.one_each(options.y, std::ranges::count(wanted, true) > 0 ? wanted : targets.all(), true);
    targets.say(options);
  }

  Places weights("--sample-weight", "output", model.output_names());
  const Words unnamed = Places(weights).take_named(options.sample_weight, true);
  // One file with no name is for all outputs.
  if (unnamed.size() == options.sample_weight.size() && unnamed.size() <= 1) return options;
  if (unnamed.empty()) {
    weights.take_named(options.sample_weight, true);
  } else {
    weights.one_each(options.sample_weight, wanted, true);
  }
  weights.say(options);
  options.sample_weight = weights.files();
  return options;
}

Words outputs_in_model_order(const Options& options, const Model& model) {
  Places outputs("--out", "output", model.output_names());
  return outputs.one_each(options.out, outputs.all(), false);
}

}  // namespace tahr::cli

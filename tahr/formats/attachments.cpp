#include "tahr/formats/attachments.h"

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/score_kind.h"

namespace tahr {
namespace {

constexpr int kVersion = 1;
constexpr const char* kText = "text_vectorization";
constexpr const char* kClasses = "classes";
constexpr const char* kColumns = "columns";

void store(const Model& model, const char* key, const Config& value) {
  model.impl().attachments.set("format_version", kVersion).set(key, value);
}

const Config& stored(const Model& model, const char* key) {
  const Config& all = model.impl().attachments;
  if (!all.is_null() && all["format_version"] != Config(kVersion)) {
    fail("The vocabulary and labels of '{}' are in format {}, and this tahr reads format {}. Update tahr.",
         model.name(), all["format_version"], kVersion);
  }
  return all[key];
}

std::optional<size_t> output_for(const Model& model, const std::string& name, int64_t classes) {
  if (name.empty() && (!model.impl().graph() || model.outputs().size() == 1)) return 0;
  const Texts names = model.output_names();
  if (!name.empty()) {
    if (std::ranges::count(names, name) == 0) fail_unknown("output", name, names);
    return std::ranges::find(names, name) - names.begin();
  }
  std::vector<size_t> fitting;
  for (size_t i = 0; i < names.size(); ++i) {
    const Shape shape = model.outputs()[i].shape();
    if (shape.rank() == 2 && std::max<int64_t>(shape[1], 2) == classes) fitting.push_back(i);
  }
  return fitting.size() == 1 ? std::optional(fitting.front()) : std::nullopt;
}

}  // namespace

void attach(const Model& model, const TextVectorization& vectorizer) {
  if (vectorizer.get_vocabulary(false).empty()) fail("Adapt the TextVectorization before attaching it to a model.");
  store(model, kText, vectorizer.config());
}

void attach(const Model& model, const LabelEncoder& labels) {
  store(model, kClasses, Config::list_of(labels.classes()));
}

void attach_columns(const Model& model, const std::string& place, const Texts& names) {
  const EngineLock lock;
  store(model, kColumns, Config(stored(model, kColumns)).set(place, Config::list_of(names)));
}

Texts attached_columns(const Model& model, const std::string& place) {
  const EngineLock lock;
  const Config& all = stored(model, kColumns);
  Texts names;
  if (!all.is_dict() || !all.contains(place)) return names;
  for (const Config& name : all[place].as_list()) names.push_back(name.as_string());
  return names;
}

std::optional<TextVectorization> attached_text_vectorization(const Model& model) {
  const Config& config = stored(model, kText);
  return config.is_null() ? std::nullopt : std::optional(TextVectorization::from_config(config));
}

std::optional<LabelEncoder> attached_label_encoder(const Model& model, const std::string& output) {
  const Config& classes = stored(model, kClasses);
  if (classes.is_null()) return {};
  Texts names;
  for (const Config& name : classes.as_list()) names.push_back(name.as_string());
  const std::optional<size_t> index = output_for(model, output, std::ssize(names));
  LabelEncoder labels(names, index ? score_kind(model, *index) : ScoreKind());
  if (labels.classes() != names) fail("The class names of '{}' are damaged: they are out of order.", model.name());
  return labels;
}

}  // namespace tahr

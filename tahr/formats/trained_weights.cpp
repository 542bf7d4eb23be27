// Which weights an optimizer's state in a file is for.

#include <set>
#include <unordered_set>

#include "tahr/formats/compile_state.h"
#include "tahr/formats/weights.h"
#include "tahr/nn/layer_impl.h"

namespace tahr {
namespace {

constexpr const char* kTrained = "trained_weights";

void collect_frozen(const Config& value, std::set<std::string>& names) {
  if (value.is_list()) {
    for (const Config& item : value.as_list()) collect_frozen(item, names);
  }
  if (!value.is_dict()) return;
  if (value["trainable"] == Config(false)) names.insert(value["name"].is_string() ? value["name"].as_string() : "");
  for (const auto& [key, item] : value.as_dict()) collect_frozen(item, names);
}

/// A layer with weights of the kind that optimizers train.
struct Trainee {
  std::string stored_name;
  std::vector<Shape> shapes;
  bool is_trained = false;
};

std::vector<Trainee> trainees_of(const Model& model, const Variables& trained, const KerasFile& file,
                                 const StoredNames& names) {
  std::unordered_set<const void*> wanted;
  for (const Variable& weight : trained) wanted.insert(weight.identity());
  std::vector<Trainee> trainees;
  for (const Layer& layer : Layout().flatten(model)) {
    Trainee trainee{layer.name()};
    for (const Variable& weight : layer.impl().own_weights()) {
      if (!weight.trainable()) continue;
      trainee.shapes.push_back(weight.shape());
      trainee.is_trained |= wanted.contains(weight.identity());
      if (!names.contains(weight.identity())) continue;
      const std::string& path = names.at(weight.identity());
      const auto group = file.weights.find(path.substr(0, path.rfind('/')));
      if (group != file.weights.end() && group->second.texts.contains("name"))
        trainee.stored_name = group->second.texts.at("name");
    }
    if (!trainee.shapes.empty()) trainees.push_back(trainee);
  }
  return trainees;
}

/// Whether an earlier choice of layers has the same shapes, in the same order, as the trained ones.
bool has_lookalike_before(const std::vector<Trainee>& trainees) {
  auto candidate = trainees.begin();
  for (auto trainee = trainees.begin(); trainee != trainees.end(); ++trainee) {
    if (!trainee->is_trained) continue;
    while (candidate->shapes != trainee->shapes) ++candidate;
    if (candidate++ != trainee) return true;
  }
  return false;
}

}  // namespace

std::set<std::string> frozen_layers(const Config& model) {
  std::set<std::string> names;
  collect_frozen(model, names);
  return names;
}

void note_trained(Hdf5Contents& contents, const std::string& group, const Variables& trained) {
  std::unordered_map<const void*, std::string> paths;
  for (const auto& [path, object] : contents) {
    if (const auto* source = object.array.read.target<VariableReader>())
      paths.emplace(source->variable.identity(), path);
  }
  std::vector<std::string> listed;
  for (const Variable& weight : trained) listed.push_back(paths[weight.identity()]);
  // A layer that stores its own variables leaves no trace of which is which.
  if (!listed.empty() && std::ranges::count(listed, "") == 0) contents[group].lists[kTrained] = listed;
}

std::optional<Variables> recorded_trained(const Model& model, const KerasFile& file, const std::string& group,
                                          const StoredNames& names) {
  const auto found = file.weights.find(group);
  if (found == file.weights.end() || !found->second.lists.contains(kTrained)) return {};
  std::map<std::string, Variable> by_path;
  for (const Variable& weight : model.weights()) {
    const auto [first, last] = names.paths.equal_range(weight.identity());
    for (auto path = first; path != last; ++path) by_path[path->second] = weight;
  }
  Variables trained;
  for (const std::string& path : found->second.lists.at(kTrained)) {
    if (!by_path.contains(path)) fail("The optimizer's state is also for '/{}', which the model didn't take.", path);
    trained.push_back(by_path.at(path));
  }
  return trained;
}

Variables in_stored_order(const Model& model, const Variables& trained, const KerasFile& file, const std::string& group,
                          const StoredNames& names) {
  if (const std::optional<Variables> recorded = recorded_trained(model, file, group, names)) {
    const Layout layout;
    if (layout.in_order(model, *recorded) != layout.in_order(model, trained))
      fail(
          "The optimizer's state is for other weights than the model trains. Freeze the layers that were frozen then.");
    return *recorded;
  }
  if (names.moved) {
    fail("It has '{}' in another place than the model, and doesn't say which weights the optimizer's state is for.",
         names.moved->name());
  }
  std::vector<Trainee> trainees = trainees_of(model, trained, file, names);
  const std::set<std::string> frozen = frozen_layers(file.model);
  const auto agrees = [&](const Trainee& layer) { return frozen.contains(layer.stored_name) != layer.is_trained; };
  if (std::ranges::all_of(trainees, agrees)) return trained;
  const bool has_earlier = has_lookalike_before(trainees);
  std::ranges::reverse(trainees);
  if (has_earlier || has_lookalike_before(trainees))
    fail("It doesn't say which layers were frozen, and the optimizer's state would fit others as well.");
  return trained;
}

void require_same_order(const Model& model, const KerasFile& file) {
  const StoredNames names = match_weights(model, file, Layout());
  if (names.moved) fail("It is from a different model, which has '{}' in another place.", names.moved->name());
  const std::optional<Variables> trained = recorded_trained(model, file, kOptimizerGroup, names);
  if (trained && *trained != Layout().in_order(model, *trained))
    fail("It is from a different model, which makes its layers in another order.");
}

}  // namespace tahr

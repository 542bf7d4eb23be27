#include "tahr/formats/weights.h"

#include <unordered_set>

#include "tahr/core/log.h"
#include "tahr/formats/layer_pairing.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/weight_lists.h"
#include "tahr/formats/weight_tree.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

using Names = std::vector<std::string>;
constexpr const char* kOwnWeights = "top_level_model_weights";

/// An attribute holds 64 KiB, so a longer list goes on in "name0", "name1" and so on.
Names read_names(const Hdf5Contents& contents, const std::string& group, const std::string& name) {
  const auto found = contents.find(group);
  if (found == contents.end()) fail("It lacks the group '/{}'.", group);
  const auto& lists = found->second.lists;
  if (lists.contains(name)) return lists.at(name);
  Names names;
  for (int part = 0; lists.contains(name + std::to_string(part)); ++part) {
    const Names& more = lists.at(name + std::to_string(part));
    names.insert(names.end(), more.begin(), more.end());
  }
  return names;
}

void write_names(Hdf5Object& group, const std::string& name, const Names& names) {
  constexpr size_t kMost = 4000;
  if (names.size() <= kMost) group.lists[name] = names;
  for (size_t i = 0; names.size() > kMost && i < names.size(); ++i) {
    group.lists[name + std::to_string(i / kMost)].push_back(names[i]);
  }
}

StoredArray stored(const Variable& variable) { return {variable.shape(), VariableReader{variable}}; }

void add_named_arrays(Hdf5Contents& contents, const std::string& group, const Named<Variable>& variables) {
  Names names;
  for (auto [name, variable] : variables) {
    if (contents.contains(child_path(group, name))) name += sprint(":{}", names.size());
    contents[child_path(group, name)].array = stored(variable);
    names.push_back(name);
  }
  write_names(contents[group], "weight_names", names);
}

/// Works out which array goes to which weight, and changes nothing until `assign`.
class WeightPlan {
 public:
  WeightPlan(const Model& model, const KerasFile& file, const Layout& layout, const LoadWeightsOptions& options)
      : file_(file), layout_(layout), options_(options) {
    file.layer_list ? match_lists(model) : match_tree(model);
    if (steps_.empty() && stores_.empty() && (options.by_name || !model.weights().empty())) {
      fail("No layer of '{}' has {} of a layer in the file, so nothing would be loaded.", model.name(),
           options.by_name ? "the name and the shapes" : "the shapes");
    }
    if (unused_.empty() || options.by_name) return;
    const std::string message = sprint("It holds the weights of {} that the model doesn't have, such as {}.",
                                       count_of(unused_.size(), "layer"), unused_[0]);
    if (!options.skip_mismatch) fail("{} To load the others alone, call load_weights with skip_mismatch.", message);
    skipped_.push_back(sprint("Not all of '{}' is loaded. {}", file.path, message));
  }

  /// Throws if an array is damaged, or if the file has two values for a weight that the model shares. It keeps none of
  /// them, since a split model may be too large for the host.
  void check_values() const {
    std::unordered_map<const void*, const StoredArray*> firsts;
    for (const auto& [weight, array] : steps_) {
      const Array value = array.read();
      const auto [first, is_new] = firsts.emplace(weight.identity(), &array);
      if (!is_new && first->second->read() != value)
        fail("The model shares '{}' between layers that have different weights in the file.", weight.path());
    }
  }

  void assign() const {
    check_values();
    hand_over_stores();
    for (const auto& [layer, contents] : assets_) layer.impl().load_asset(contents.text());
    for (const auto& [weight, array] : steps_) weight.take(array.read());
    for (const std::string& message : skipped_) warn(message);
  }

  StoredNames names;

 private:
  /// A layer's own code may throw midway, and then the weights that it got so far are put back.
  void hand_over_stores() const {
    std::vector<std::pair<Variable, Array>> before;
    try {
      for (const auto& [layer, arrays] : stores_) {
        Named<Array> store;
        for (const auto& [key, array] : arrays) store.emplace_back(key, array.read().copy());
        for (const Variable& weight : layer.impl().own_weights()) before.emplace_back(weight, weight.array());
        layer.impl().load_own_variables(store);
      }
    } catch (...) {
      for (const auto& [weight, value] : before) weight.assign(value);
      throw;
    }
  }

  bool mismatch(const std::string& message) {
    if (!options_.skip_mismatch) fail("{}", message);
    skipped_.push_back(sprint("{} It is left as it was.", message));
    return false;
  }

  bool mismatch_of_count(const Layer& layer, size_t wanted, size_t found) {
    return mismatch(sprint("The layer '{}' ({}) has {}, and the file has {} for it.{}", layer.name(),
                           layer.class_name(), count_of(wanted, "weight"), found,
                           layer.built() ? "" : " It has not been built: call it once, or give it an Input."));
  }

  /// `paths` are those of arrays for the layer's own weights, in their order. Returns whether they fit.
  bool match(const Layer& layer, const Names& paths) {
    const Variables weights = layer.impl().own_weights();
    if (paths.size() != weights.size()) return mismatch_of_count(layer, weights.size(), paths.size());
    std::vector<Shape> shapes;
    std::vector<StoredArray> arrays;
    for (size_t i = 0; i < weights.size(); ++i) {
      shapes.push_back(weights[i].shape());
      arrays.push_back(file_.weights.at(paths[i]).array);
    }
    legacy::upgrade_weights(layer.class_name(), shapes, file_.origin, arrays);
    for (size_t i = 0; i < weights.size(); ++i) {
      if (arrays[i].shape == shapes[i]) continue;
      return mismatch(sprint("The weight '{}' ({}) has the shape {}, and the file has {}.", weights[i].path(),
                             layer.class_name(), shapes[i], arrays[i].shape));
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      steps_.emplace_back(weights[i], arrays[i]);
      names.paths.emplace(weights[i].identity(), paths[i]);
      names.emplace(weights[i].identity(), paths[i]);
    }
    return true;
  }

  /// The same for arrays that may have the weights' names, in any order.
  void match(const Layer& layer, const Names& paths, const Names& weight_names) {
    const auto places = places_by_name(layer.impl().own_weights(), weight_names);
    Names ordered = paths;
    for (size_t i = 0; places && places->size() == paths.size() && i < paths.size(); ++i) {
      ordered[i] = paths[(*places)[i]];
      if ((*places)[i] != i) names.moved = layer;
    }
    match(layer, ordered);
  }

  void match_tree(const Model& model) {
    if (options_.by_name && !is_described(model))
      fail("by_name is for a Sequential or a Functional model. A subclass's weights go by its attributes.");
    const TreePlaces tree = find_in_tree(model, layout_, file_, options_.by_name);
    names.moved = tree.moved;
    std::set<std::string> used;
    for (const auto& [layer, group, key] : tree.places) {
      used.insert(group);
      match_group(layer, group);
      match_asset(layer, group);
    }
    for (const std::string& group : groups_of_layers(file_.weights)) {
      if (used.contains(group)) continue;
      const auto& texts = file_.weights.at(group).texts;
      unused_.push_back(sprint("'{}'", texts.contains("name") ? texts.at("name") : "/" + group));
    }
  }

  void match_asset(const Layer& layer, const std::string& group) {
    const std::optional<std::string> wanted = layer.impl().wanted_asset();
    if (!wanted) return;
    const std::string name = sprint("assets/{}{}", group.substr(0, group.rfind("vars")), *wanted);
    const std::optional<FileBytes> contents = name.find("..") == std::string::npos ? file_.member(name) : std::nullopt;
    contents ? void(assets_.emplace_back(layer, *contents))
             : void(mismatch(sprint("It lacks '{}', for the layer '{}'.", name, layer.name())));
  }

  void match_group(const Layer& layer, const std::string& group) {
    const std::string prefix = group + "/";
    Named<StoredArray> arrays;
    for (auto at = file_.weights.lower_bound(prefix); at != file_.weights.end() && at->first.starts_with(prefix);
         ++at) {
      const std::string key = at->first.substr(prefix.size());
      if (at->second.is_dataset() && key.find('/') == std::string::npos) arrays.emplace_back(key, at->second.array);
    }
    const bool is_stored = file_.weights.contains(group);
    if (layer.impl().loads_own_variables()) {
      if (is_stored) stores_.emplace_back(layer, arrays);
      if (!is_stored)
        mismatch(sprint("The file has nothing for the layer '{}' ({}).", layer.name(), layer.class_name()));
      return;
    }
    // A lookup that has its vocabulary has these in its config.
    if (is_tahrs_own(layer) && arrays.names() == Names{"idf_weights"}) return;
    Names paths;
    for (size_t i = 0; i < arrays.size(); ++i) {
      paths.push_back(prefix + std::to_string(i));
      if (file_.weights.contains(paths[i]) && file_.weights.at(paths[i]).is_dataset()) continue;
      mismatch(sprint("The layer '{}' ({}) was stored by a save_own_variables, as {}, and has no load_own_variables.",
                      layer.name(), layer.class_name(), join(arrays.names())));
      return;
    }
    match(layer, paths, is_stored ? read_names(file_.weights, group, "weight_names") : Names());
  }

  void match_lists(const Model& model) {
    const std::string& root = *file_.layer_list;
    PairingRequest request{.trusts_any_name = options_.by_name};
    std::vector<Named<StoredArray>> lists;
    std::set<std::string> listed;
    for (const std::string& name : read_names(file_.weights, root, "layer_names")) {
      if (!listed.insert(name).second) continue;
      Named<StoredArray> arrays = listed_arrays(file_.weights, child_path(root, name));
      if (arrays.empty()) continue;
      request.stored.push_back({name});
      lists.push_back(std::move(arrays));
    }
    std::unordered_set<const LayerImpl*> seen;
    for (const Layer& layer : layout_.layers(model)) {
      if (seen.insert(&layer.impl()).second && !layer.weights().empty()) request.layers.push_back(layer);
    }
    request.fits = [&](const Layer& layer, size_t place) {
      std::vector<Shape> shapes;
      for (const auto& [name, array] : lists[place]) shapes.push_back(array.shape);
      return have_same_shapes(layer.weights(), shapes);
    };
    if (!options_.by_name) {
      require_no_own_store(model);
      if (lists.size() != request.layers.size()) {
        fail("The model has {} with weights, and the file has {}. To take only those whose names match, set by_name.",
             count_of(request.layers.size(), "layer"), lists.size());
      }
    }
    const Pairing pairing = pair_layers(request);
    const FrozenInFile frozen = frozen_in_file(model);
    names.moved = pairing.moved;
    for (size_t i = 0; i < request.layers.size(); ++i) {
      const Layer& layer = request.layers[i];
      const std::optional<size_t> place = pairing.places[i];
      if (options_.by_name && !pairing.is_named[i]) continue;
      if (!place) mismatch(sprint("The file has no layer named '{}'.", layer.name()));
      if (place) match_list(layer, child_path(root, request.stored[*place].name), lists[*place], frozen);
    }
    match_own_list(model, child_path(root, kOwnWeights));
  }

  static void require_no_own_store(const Layer& root) {
    for (const Layer& layer : root.flatten()) {
      if (!layer.impl().loads_own_variables()) continue;
      fail(
          "The layer '{}' has a load_own_variables, and an .h5 file holds nothing for that. Use .keras or .weights.h5.",
          layer.name());
    }
  }

  FrozenInFile frozen_in_file(const Model& model) const {
    if (layout_.is_noted(model)) return FrozenInFile::AsInModel;
    return !file_.model.is_null() && frozen_layers(file_.model).empty() ? FrozenInFile::Nothing : FrozenInFile::Unknown;
  }

  void match_own_list(const Model& model, const std::string& group) {
    const Names stored = file_.weights.contains(group) ? listed_arrays(file_.weights, group).names() : Names();
    if (options_.by_name && (stored.empty() || model.impl().own_weights().empty())) return;
    Names paths;
    Names weight_names;
    for (const std::string& name : stored) {
      const std::string last = name.substr(name.rfind('/') + 1);
      paths.push_back(child_path(group, name));
      weight_names.push_back(last.substr(0, last.find(':')));
    }
    match(model, paths, weight_names);
  }

  void match_list(const Layer& root, const std::string& group, const Named<StoredArray>& arrays, FrozenInFile frozen) {
    require_no_own_store(root);
    const std::optional<Variables> weights = weights_for_list(root, layout_, arrays, frozen);
    if (!weights) {
      mismatch_of_count(root, root.weights().size(), arrays.size());
      return;
    }
    // A shared layer may be listed several times.
    std::unordered_map<const void*, Names> found;
    const Names stored = arrays.names();
    for (size_t i = 0; i < stored.size(); ++i) {
      found[(*weights)[i].identity()].push_back(child_path(group, stored[i]));
      names.emplace((*weights)[i].identity(), stored[i]);
    }
    for (const Layer& layer : layout_.flatten(root)) {
      const Variables own = layer.impl().own_weights();
      for (size_t time = 0; !own.empty() && time < found[own[0].identity()].size(); ++time) {
        Names paths;
        for (const Variable& weight : own) {
          if (const Names& all = found[weight.identity()]; time < all.size()) paths.push_back(all[time]);
        }
        if (!match(layer, paths)) break;
      }
    }
  }

  const KerasFile& file_;
  const Layout& layout_;
  LoadWeightsOptions options_;
  std::vector<std::pair<Variable, StoredArray>> steps_;
  /// For layers that load their own variables.
  std::vector<std::pair<Layer, Named<StoredArray>>> stores_;
  std::vector<std::pair<Layer, FileBytes>> assets_;
  Names unused_;
  Names skipped_;
};

}  // namespace

StoredNames read_weights(const Model& model, const KerasFile& file, const Layout& layout,
                         const LoadWeightsOptions& options) {
  const WeightPlan plan(model, file, layout, options);
  plan.assign();
  return plan.names;
}

StoredNames match_weights(const Model& model, const KerasFile& file, const Layout& layout) {
  return WeightPlan(model, file, layout, {}).names;
}

bool fits_exactly(const Model& model, const KerasFile& file, const Layout& layout) {
  try {
    WeightPlan(model, file, layout, {}).check_values();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Hdf5Contents weights_as_tree(const Model& model) {
  Hdf5Contents contents;
  for (const auto& [layer, group, key] : place_in_tree(model).places) {
    const auto [entry, is_new] = contents.try_emplace(group);
    if (!is_new) fail("Two layers would be stored as '/{}'. Give '{}' another attribute.", group, layer.name());
    entry->second.texts["name"] = layer.name();
    if (!key.empty()) entry->second.texts["key"] = key;
    const Variables weights = layer.impl().own_weights();
    const std::optional<Named<Array>> store = layer.impl().save_own_variables();
    if (store) {
      for (const auto& [name, array] : *store) contents[child_path(group, name)].array = StoredArray::of(array);
      continue;
    }
    add_numbered_arrays(contents, group, weights);
    // Another version of the user's class may make its weights in another order.
    if (weights.size() < 2 || is_built_in_layer(layer.class_name())) continue;
    for (const Variable& weight : weights) entry->second.lists["weight_names"].push_back(weight.name());
  }
  return contents;
}

Hdf5Contents weights_as_lists(const Model& model) {
  for (const Layer& layer : model.flatten()) {
    if (!layer.impl().loads_own_variables() && !layer.impl().save_own_variables()) continue;
    fail(
        "The layer '{}' has a save_own_variables or a load_own_variables, which .h5 files have no place for. End the "
        "name in .keras.",
        layer.name());
  }
  const std::string root = "model_weights";
  Hdf5Contents contents;
  Names names;
  std::unordered_set<const LayerImpl*> seen;
  for (const Layer& layer : Layout().layers(model)) {
    if (!seen.insert(&layer.impl()).second) continue;
    if (layer.name() == kOwnWeights || contents.contains(child_path(root, layer.name())))
      fail("An .h5 file has another use for the name '{}'. Rename that layer, or end the file's name in .keras.",
           layer.name());
    add_named_arrays(contents, child_path(root, layer.name()), weights_to_list(layer));
    names.push_back(layer.name());
  }
  add_listed_arrays(contents, child_path(root, kOwnWeights), model.impl().own_weights());
  write_names(contents[root], "layer_names", names);
  return contents;
}

std::vector<StoredArray> numbered_arrays(const Hdf5Contents& contents, const std::string& group) {
  std::vector<StoredArray> arrays;
  while (true) {
    const auto found = contents.find(child_path(group, std::to_string(arrays.size())));
    if (found == contents.end() || !found->second.is_dataset()) return arrays;
    arrays.push_back(found->second.array);
  }
}

void add_numbered_arrays(Hdf5Contents& contents, const std::string& group, const Variables& variables) {
  for (size_t i = 0; i < variables.size(); ++i)
    contents[child_path(group, std::to_string(i))].array = stored(variables[i]);
}

Named<StoredArray> listed_arrays(const Hdf5Contents& contents, const std::string& group) {
  Named<StoredArray> arrays;
  for (const std::string& name : read_names(contents, group, "weight_names")) {
    const auto found = contents.find(child_path(group, name));
    if (found == contents.end() || !found->second.is_dataset()) fail("It lacks the array '/{}/{}'.", group, name);
    arrays.emplace_back(name, found->second.array);
  }
  return arrays;
}

void add_listed_arrays(Hdf5Contents& contents, const std::string& group, const Variables& variables) {
  Named<Variable> named;
  for (const Variable& variable : variables) named.emplace_back(variable.path(), variable);
  add_named_arrays(contents, group, named);
}

}  // namespace tahr

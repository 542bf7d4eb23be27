#include "tahr/formats/weight_tree.h"

#include <ranges>
#include <unordered_set>

#include "tahr/formats/layer_pairing.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/metric.h"

namespace tahr {
namespace {

/// No file has it, because HDF5's names end at a zero byte.
const std::string kNowhere(1, '\0');

auto starting_with(const Hdf5Contents& contents, const std::string& prefix) {
  return std::ranges::subrange(contents.lower_bound(prefix), contents.lower_bound(prefix + '\xff'));
}

std::string text_of(const Hdf5Contents& contents, const std::string& group, const std::string& name) {
  const auto found = contents.find(group);
  return found != contents.end() && found->second.texts.contains(name) ? found->second.texts.at(name) : "";
}

/// Keras stores a layer under the attribute that holds it. In a list or a dictionary, it goes by its class and a count.
class TreeWalk {
 public:
  TreeWalk(const Layout& layout, const Hdf5Contents* stored, bool by_name)
      : layout_(layout), stored_(stored), by_name_(by_name) {}

  TreePlaces walk(const Model& model, const Config& config) {
    walk({.layer = model, .config = &config});
    return std::move(found_);
  }

 private:
  struct Item {
    Layer layer;
    std::string path;
    bool is_counted = false;
    std::string key;
    /// The file's entry for the layer, if that is known.
    const Config* config = nullptr;
    bool is_left_out = false;
  };

  void walk(const Item& parent) {
    if (parent.is_left_out || !seen_.insert(&parent.layer.impl()).second) return;
    found_.places.push_back({parent.layer, child_path(parent.path, "vars"), parent.key});
    std::vector<Item> items = is_described(parent.layer) ? listed(parent) : held(parent);
    if (stored_) {
      for (auto& [stem, row] : rows_of(items)) find_row(parent, stem, row);
    }
    for (const Item& item : items) walk(item);
  }

  std::vector<Item> listed(const Item& parent) const {
    const std::string list = spelled(parent.path, "layers");
    std::vector<Item> items;
    std::unordered_map<std::string, size_t> counts;
    for (const Layer& layer : layout_.layers(parent.layer)) {
      const std::string class_name = layout_.class_of(layer);
      std::string stem = child_path(list, snake_case(class_name));
      // A subclass of a described model takes the weights of a plain one too.
      if (stored_ && is_described(layer) && class_name != class_to_store(layer) && stored_row(stem).empty())
        stem = child_path(list, snake_case(class_to_store(layer)));
      const size_t number = counts[stem]++;
      items.push_back({layer, number == 0 ? stem : sprint("{}_{}", stem, number), true});
    }
    return items;
  }

  std::vector<Item> held(const Item& parent) const {
    std::unordered_map<const LayerImpl*, std::string> keys;
    for (const auto& [key, layer] : parent.layer.impl().sublayers_by_key()) keys.emplace(&layer.impl(), key);
    std::vector<Item> items;
    for (const auto& [attribute, layer] : parent.layer.impl().sublayers()) {
      const size_t slash = std::min(attribute.find('/'), attribute.size());
      const std::string path = spelled(parent.path, attribute.substr(0, slash)) + attribute.substr(slash);
      items.push_back({layer, path, slash < attribute.size(), keys[&layer.impl()]});
    }
    return items;
  }

  /// Keras 2 stored some layers under private attributes, and 2.13 stored a model's under this long name.
  std::string spelled(const std::string& parent, const std::string& attribute) const {
    const std::string usual = child_path(parent, attribute);
    const std::string other =
        child_path(parent, attribute == "layers" ? "_layer_checkpoint_dependencies" : "_" + attribute);
    const auto has = [&](const std::string& path) { return !starting_with(*stored_, path + "/").empty(); };
    return stored_ && !has(usual) && has(other) ? other : usual;
  }

  /// The items that share a count, by their path without it. A layer is stored only where it is met first.
  std::map<std::string, std::vector<Item*>> rows_of(std::vector<Item>& items) const {
    std::map<std::string, std::map<NumberedName, Item*>> sorted;
    std::unordered_set<const LayerImpl*> met;
    for (Item& item : items) {
      const NumberedName name = NumberedName::of(item.path, 1);
      const LayerImpl* layer = &item.layer.impl();
      if (seen_.contains(layer) || met.contains(layer)) {
        item.is_left_out = true;
        continue;
      }
      if (item.is_counted) sorted[name.stem][name] = &item;
      for (const Layer& inner : item.layer.flatten()) met.insert(&inner.impl());
    }
    std::map<std::string, std::vector<Item*>> rows;
    for (const auto& [stem, row] : sorted) {
      for (const auto& [name, item] : row) rows[stem].push_back(item);
    }
    return rows;
  }

  /// In the order of their counts. Versions differ in whether a layer that is stored elsewhere leaves a gap.
  std::vector<std::string> stored_row(const std::string& stem) const {
    std::map<NumberedName, std::string> sorted;
    for (const auto& [path, object] : starting_with(*stored_, stem)) {
      const NumberedName name = NumberedName::of(path, 1);
      if (name.stem == stem) sorted[name] = path;
    }
    std::vector<std::string> paths;
    for (const auto& [name, path] : sorted) paths.push_back(path);
    return paths;
  }

  /// Early files name their layers only in the config.
  static std::vector<const Config*> entries_of(const Item& parent, const std::string& stem) {
    std::vector<const Config*> entries;
    if (!parent.config || !(*parent.config)["config"]["layers"].is_list()) return entries;
    for (const Config& entry : (*parent.config)["config"]["layers"].as_list()) {
      if (entry["class_name"].is_string() && entry["config"]["name"].is_string() &&
          stem.ends_with("/" + snake_case(entry["class_name"].as_string()))) {
        entries.push_back(&entry);
      }
    }
    return entries;
  }

  void find_row(const Item& parent, const std::string& stem, const std::vector<Item*>& row) {
    const std::vector<std::string> paths = stored_row(stem);
    std::vector<const Config*> entries = entries_of(parent, stem);
    if (entries.size() != paths.size()) entries.assign(paths.size(), nullptr);
    PairingRequest request{.trusts_any_name = by_name_};
    for (const Item* item : row) {
      request.layers.push_back(item->layer);
      request.keys.push_back(item->key);
    }
    for (size_t i = 0; i < paths.size(); ++i) {
      std::string name = text_of(*stored_, paths[i] + "/vars", "name");
      if (name.empty() && entries[i]) name = (*entries[i])["config"]["name"].as_string();
      request.stored.push_back({name, text_of(*stored_, paths[i] + "/vars", "key")});
    }
    request.fits = [&](const Layer& layer, size_t place) {
      std::vector<Shape> shapes;
      for (const auto& [path, object] : starting_with(*stored_, paths[place] + "/")) {
        if (object.is_dataset()) shapes.push_back(object.array.shape);
      }
      return have_same_shapes(layer.weights(), shapes);
    };
    // The order of layers without weights is of no account.
    const auto is_bare = [](const Layer& layer) { return layer.weights().empty(); };
    const bool has_weights = !std::ranges::all_of(request.layers, is_bare);
    request.trusts_any_name |= !has_weights && std::ranges::none_of(request.layers, [](const Layer& layer) {
      return layer.impl().loads_own_variables();
    });
    const Pairing pairing = pair_layers(request);
    if (pairing.moved && has_weights) found_.moved = pairing.moved;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::optional<size_t> place = pairing.places[i];
      row[i]->path = place ? paths[*place] : kNowhere;
      row[i]->config = place ? entries[*place] : nullptr;
      row[i]->is_left_out = by_name_ && parent.path.empty() && !pairing.is_named[i];
    }
  }

  const Layout& layout_;
  const Hdf5Contents* stored_;
  bool by_name_;
  std::unordered_set<const LayerImpl*> seen_;
  TreePlaces found_;
};

/// Keras stores an optimizer or a metric that is an attribute just as it stores a layer, and doesn't say which it is.
bool is_layer_group(const Hdf5Contents& contents, const std::string& group, const Shape& first) {
  const std::string owner = "/" + group.substr(0, group.size() - 4);
  const size_t list = owner.rfind("/layers/");
  const std::string inside = list == std::string::npos ? owner : owner.substr(owner.find('/', list + 8));
  if (inside == "/" || !text_of(contents, group, "key").empty()) return true;
  for (const char* word : {"optimizer", "metrics", "_tracker/"}) {
    if (inside.find(word) != std::string::npos) return false;
  }
  // An optimizer starts with its count of steps, and a mean with its total.
  if (first.empty() || inside.starts_with("/tahr_")) return false;
  // Counts for each threshold or class.
  const std::string name = NumberedName::of(text_of(contents, group, "name")).stem;
  const size_t last = inside.rfind('/', inside.size() - 2) + 1;
  const std::string attribute = NumberedName::of(inside.substr(last, inside.size() - 1 - last)).stem;
  return !metric_registry().contains(name) && !metric_registry().contains(attribute);
}

}  // namespace

TreePlaces place_in_tree(const Model& model) { return TreeWalk(Layout(), nullptr, false).walk(model, {}); }

TreePlaces find_in_tree(const Model& model, const Layout& layout, const KerasFile& file, bool by_name) {
  return TreeWalk(layout, &file.weights, by_name).walk(model, file.model);
}

std::vector<std::string> groups_of_layers(const Hdf5Contents& contents) {
  std::vector<std::string> groups;
  for (const auto& [path, object] : contents) {
    if (object.is_dataset() || (path != "vars" && !path.ends_with("/vars"))) continue;
    const auto inside = starting_with(contents, path + "/");
    if (!inside.empty() && is_layer_group(contents, path, inside.front().second.array.shape)) groups.push_back(path);
  }
  return groups;
}

}  // namespace tahr

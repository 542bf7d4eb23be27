#include "tahr/formats/weight_lists.h"

#include <set>
#include <unordered_set>

#include "tahr/formats/layer_pairing.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

using Scopes = std::vector<std::string>;

/// A layer, with the names of those that it is in, outermost first.
struct Nested {
  Layer layer;
  Scopes outer;
};

/// `root` and the layers in it. With `repeat`, a shared one comes once for each model that holds it. It doesn't look
/// inside those that `is_closed` picks.
std::vector<Nested> nested_layers(const Layer& root, const Layout& layout, bool repeat,
                                  const std::function<bool(const Layer&)>& is_closed = {}) {
  std::vector<Nested> found;
  std::unordered_set<const LayerImpl*> seen;
  for (std::vector<Nested> pending{{root}}; !pending.empty();) {
    Nested next = std::move(pending.back());
    pending.pop_back();
    if (!repeat && !seen.insert(&next.layer.impl()).second) continue;
    found.push_back(next);
    if (is_closed && is_closed(next.layer)) continue;
    next.outer.push_back(next.layer.name());
    const Layers inner = layout.layers(next.layer);
    for (auto layer = inner.rbegin(); layer != inner.rend(); ++layer) pending.push_back({*layer, next.outer});
  }
  return found;
}

struct Owned {
  Layer owner;
  Variable weight;
  std::string path;
};

/// Versions of Keras differ in the order, above all for a frozen model.
enum class Order : uint8_t { TrainedFirst, TrainableKindFirst, LayerByLayer };

std::vector<Owned> listed_weights(const Layer& root, const Layout& layout, Order order, bool repeat) {
  std::vector<Owned> all;
  for (auto& [layer, scopes] : nested_layers(root, layout, repeat)) {
    scopes.push_back(layer.name());
    for (const Variable& weight : layer.impl().own_weights())
      all.push_back({layer, weight, sprint("{}/{}", join(scopes, "/"), weight.name())});
  }
  std::ranges::stable_partition(all, [&](const Owned& owned) {
    return order != Order::LayerByLayer && owned.weight.trainable() &&
           (order == Order::TrainableKindFirst || owned.owner.trainable());
  });
  return all;
}

/// A built-in layer is frozen as a whole, so its weights stay together. A model or a layer of the user's may be frozen
/// in part.
bool is_one_piece(const Layer& root) {
  return std::ranges::all_of(root.flatten(), [](const Layer& layer) {
    return !is_model(layer) && (is_built_in_layer(layer.class_name()) || layer.layers().empty());
  });
}

/// A stored array. "trunk/dense/kernel:0" has the scopes "trunk" and "dense", and the name "kernel".
struct ListEntry {
  size_t place;
  Scopes scopes;
  std::string name;
  Shape shape;
};

using ListEntries = std::vector<ListEntry>;

ListEntries parsed(const Named<StoredArray>& arrays) {
  ListEntries entries;
  for (const auto& [path, array] : arrays) {
    Scopes scopes;
    size_t start = 0;
    for (size_t slash = 0; (slash = path.find('/', start)) != std::string::npos; start = slash + 1)
      scopes.push_back(path.substr(start, slash - start));
    entries.push_back({entries.size(), scopes, path.substr(start, path.find(':', start) - start), array.shape});
  }
  return entries;
}

/// Drops the scopes that all start with, which tell nothing.
void drop_common_scopes(ListEntries& entries) {
  const auto is_common = [&](const ListEntry& entry) {
    return !entry.scopes.empty() && entry.scopes[0] == entries[0].scopes[0];
  };
  while (!entries.empty() && std::ranges::all_of(entries, is_common)) {
    for (ListEntry& entry : entries) entry.scopes.erase(entry.scopes.begin());
  }
}

/// A part of a model whose weights stay together: a layer of one piece, or the own weights of another. On the file's
/// side, the arrays under one scope.
struct Piece {
  Scopes outer;
  std::string name;
  Layer layer;
  bool is_whole = false;
  ListEntries entries;
  /// Its name, and those of the layers around it where they are needed to tell it from others.
  std::vector<NumberedName> key;

  Variables weights() const { return is_whole ? layer.weights() : layer.impl().own_weights(); }
};

using Pieces = std::vector<Piece>;

std::set<std::string> outer_stems(const Pieces& pieces) {
  std::set<std::string> stems;
  for (const Piece& piece : pieces) {
    for (const std::string& name : piece.outer) stems.insert(NumberedName::of(name).stem);
  }
  return stems;
}

/// Automatic names are numbered in the order in which the layers were made, in any process. Returns false if that order
/// isn't clear: TensorFlow 1 added a second number to some.
bool sort_by_name(Pieces& pieces, const std::set<std::string>& telling_stems) {
  std::set<size_t> lengths;
  for (Piece& piece : pieces) {
    piece.key = {NumberedName::of(piece.name)};
    lengths.insert(std::max<size_t>(piece.key[0].numbers.size(), 1));
    for (auto name = piece.outer.rbegin(); name != piece.outer.rend(); ++name) {
      if (telling_stems.contains(NumberedName::of(*name).stem)) piece.key.push_back(NumberedName::of(*name));
    }
  }
  std::ranges::stable_sort(pieces, std::less(), &Piece::key);
  return lengths.size() == 1;
}

/// Sorts pieces whose names have one stem so that they pair up, if their names say how.
bool line_up(Pieces& own, Pieces& stored, bool is_order_known) {
  if (own.size() != stored.size()) return false;
  std::set<std::string> names;
  for (const Piece& piece : own) names.insert(piece.name);
  std::set<std::string> telling;
  if (names.size() < own.size())
    std::ranges::set_intersection(outer_stems(own), outer_stems(stored), std::inserter(telling, telling.end()));
  sort_by_name(own, telling);
  const bool has_clear_order = sort_by_name(stored, telling);
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i].key != stored[i].key && (is_order_known || !has_clear_order)) return false;
    if (!std::ranges::equal(own[i].key, stored[i].key, {}, &NumberedName::stem, &NumberedName::stem)) return false;
    if (i > 0 && own[i].key == own[i - 1].key && own[i].layer != own[i - 1].layer) return false;
    std::vector<Shape> shapes;
    for (const ListEntry& entry : stored[i].entries) shapes.push_back(entry.shape);
    // With the very same name, other shapes are the file's fault, and are reported as such.
    const Variables weights = own[i].weights();
    if (own[i].key == stored[i].key ? weights.size() != shapes.size() : !have_same_shapes(weights, shapes))
      return false;
  }
  return true;
}

class ListMatcher {
 public:
  ListMatcher(const Layout& layout, FrozenInFile frozen, bool repeat, size_t count)
      : weights(count), layout_(layout), frozen_(frozen), repeat_(repeat) {}

  /// There are as many `entries` as `root` has weights.
  void match(const Layer& root, ListEntries entries) {
    std::map<std::string, Pieces> own;
    size_t count = 0;
    for (Piece& piece : pieces_of(root)) {
      own[NumberedName::of(piece.name).stem].push_back(std::move(piece));
      ++count;
    }
    if (count == 1) return match(own.begin()->second[0], entries);
    drop_common_scopes(entries);
    std::map<std::string, Pieces> stored = stored_pieces(entries, own);
    const bool is_order_known = frozen_ != FrozenInFile::Unknown || is_one_piece(root);
    Pieces rest;
    for (auto& [stem, pieces] : own) {
      if (!line_up(pieces, stored[stem], is_order_known)) {
        rest.insert(rest.end(), pieces.begin(), pieces.end());
        continue;
      }
      for (size_t i = 0; i < pieces.size(); ++i) match(pieces[i], stored[stem][i].entries);
    }
    if (!is_order_known) require_distinct_shapes(root, rest);
    std::erase_if(entries, [&](const ListEntry& entry) { return weights[entry.place].defined(); });
    if (!rest.empty()) match_in_order(root, rest, entries);
  }

  /// By the array's place.
  Variables weights;

 private:
  Pieces pieces_of(const Layer& root) const {
    Pieces pieces;
    const auto is_closed = [&](const Layer& layer) { return layer != root && is_one_piece(layer); };
    for (const auto& [layer, outer] : nested_layers(root, layout_, repeat_, is_closed)) {
      Piece piece{outer, layer.name(), layer, is_closed(layer)};
      if (!piece.weights().empty()) pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  /// An array belongs to the outermost scope that is named like a piece. That of own weights must be the last.
  static std::map<std::string, Pieces> stored_pieces(const ListEntries& entries,
                                                     const std::map<std::string, Pieces>& own) {
    std::map<Scopes, ListEntries> by_scope;
    for (ListEntry entry : entries) {
      for (auto scope = entry.scopes.begin(); scope != entry.scopes.end(); ++scope) {
        const auto alike = own.find(NumberedName::of(*scope).stem);
        if (alike == own.end() || (!alike->second[0].is_whole && scope + 1 != entry.scopes.end())) continue;
        ListEntries& inside = by_scope[Scopes(entry.scopes.begin(), scope + 1)];
        entry.scopes.erase(entry.scopes.begin(), scope + 1);
        inside.push_back(entry);
        break;
      }
    }
    std::map<std::string, Pieces> pieces;
    for (const auto& [scopes, inside] : by_scope) {
      pieces[NumberedName::of(scopes.back()).stem].push_back(
          {.outer = Scopes(scopes.begin(), scopes.end() - 1), .name = scopes.back(), .entries = inside});
    }
    return pieces;
  }

  void match(const Piece& piece, const ListEntries& entries) {
    const Variables own = piece.weights();
    if (own.size() != entries.size()) fail("It has other weights for '{}' than that layer has.", piece.name);
    if (piece.is_whole) return match(piece.layer, entries);
    std::vector<std::string> names;
    for (const ListEntry& entry : entries) names.push_back(entry.name);
    const auto places = places_by_name(own, names);
    for (size_t i = 0; i < own.size(); ++i) weights[entries[places ? (*places)[i] : i].place] = own[i];
  }

  static void require_distinct_shapes(const Layer& root, const Pieces& pieces) {
    std::map<Shape, Layer> firsts;
    for (const Piece& piece : pieces) {
      const Layer& other = firsts.emplace(piece.weights()[0].shape(), piece.layer).first->second;
      if (other == piece.layer) continue;
      fail(
          "In '{}', it isn't clear which weights are those of '{}' and which those of '{}': the file has other names "
          "for them, and its order depends on which layers were frozen. Give the layers the names that they were saved "
          "with.",
          root.name(), other.name(), piece.name);
    }
  }

  /// Takes the first of the possible orders in which the most shapes fit.
  void match_in_order(const Layer& root, const Pieces& pieces, const ListEntries& entries) {
    std::unordered_map<const void*, size_t> wanted;
    for (const Piece& piece : pieces) {
      for (const Variable& weight : piece.weights()) ++wanted[weight.identity()];
    }
    int64_t best = -1;
    for (const Order order : {Order::TrainedFirst, Order::TrainableKindFirst, Order::LayerByLayer}) {
      if (order == Order::TrainedFirst && frozen_ == FrozenInFile::Nothing) continue;
      Variables listed;
      auto left = wanted;
      for (const Owned& owned : listed_weights(root, layout_, order, repeat_)) {
        size_t& count = left[owned.weight.identity()];
        if (count == 0) continue;
        --count;
        listed.push_back(owned.weight);
      }
      if (listed.size() != entries.size()) fail("It has other weights for '{}' than that layer has.", root.name());
      int64_t score = 0;
      for (size_t i = 0; i < listed.size(); ++i) {
        if (listed[i].shape() == entries[i].shape) score += std::ssize(listed);
        if (entries[i].name.starts_with(listed[i].name())) ++score;
      }
      if (score <= best) continue;
      best = score;
      for (size_t i = 0; i < listed.size(); ++i) weights[entries[i].place] = listed[i];
    }
  }

  const Layout& layout_;
  FrozenInFile frozen_;
  bool repeat_;
};

}  // namespace

Named<Variable> weights_to_list(const Layer& layer) {
  // Keras shares no layer when it opens an .h5 file, and lists no weight of a frozen model as trained.
  const Order order =
      layer.trainable() || layer.class_name() == "Sequential" ? Order::TrainedFirst : Order::LayerByLayer;
  Named<Variable> weights;
  for (const Owned& owned : listed_weights(layer, Layout(), order, true))
    weights.emplace_back(owned.path, owned.weight);
  return weights;
}

std::optional<Variables> weights_for_list(const Layer& layer, const Layout& layout, const Named<StoredArray>& arrays,
                                          FrozenInFile frozen) {
  for (const bool repeat : {false, true}) {
    if (listed_weights(layer, layout, Order::LayerByLayer, repeat).size() != arrays.size()) continue;
    ListMatcher matcher(layout, frozen, repeat, arrays.size());
    matcher.match(layer, parsed(arrays));
    return std::move(matcher.weights);
  }
  return {};
}

}  // namespace tahr

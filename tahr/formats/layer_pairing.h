#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tahr/nn/layer.h"

namespace tahr {

/// "dense_1_2" is the stem "dense" with the numbers 1 and 2.
struct NumberedName {
  std::string stem;
  std::vector<uint64_t> numbers;

  /// Takes at most `most` numbers off the end.
  static NumberedName of(std::string_view name, size_t most = 8);
  auto operator<=>(const NumberedName&) const = default;
};

/// What tells a layer from the others of one model or list. Either may be empty.
struct LayerMark {
  std::string name;
  /// How the code of the layer that holds it reaches it: "heads['left']".
  std::string key;
};

struct PairingRequest {
  Layers layers;
  /// One for each layer, or none.
  std::vector<std::string> keys;
  std::vector<LayerMark> stored;
  /// Whether a layer's weights have the shapes of a stored layer's.
  std::function<bool(const Layer&, size_t stored)> fits;
  /// Takes names such as "dense_1" at their word too. They usually tell only how many layers a process had made.
  bool trusts_any_name = false;
};

struct Pairing {
  /// For each layer, its place among the stored ones.
  std::vector<std::optional<size_t>> places;
  /// Which of those a name or a key decided.
  std::vector<bool> is_named;
  /// A layer that a name or a key took to another place than its own.
  std::optional<Layer> moved;
};

/// Pairs layers with stored ones by the names that were chosen for them, then by their keys, and the rest in order.
Pairing pair_layers(const PairingRequest& request);

/// For each weight, the place of its name in `names`. Nothing unless both have the same names, each once.
std::optional<std::vector<size_t>> places_by_name(const Variables& weights, const std::vector<std::string>& names);

/// Whether both have the same shapes, in any order.
bool have_same_shapes(const Variables& weights, std::vector<Shape> shapes);

}  // namespace tahr

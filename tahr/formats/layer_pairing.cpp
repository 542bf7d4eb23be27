#include "tahr/formats/layer_pairing.h"

#include <map>
#include <set>

#include "tahr/core/text.h"

namespace tahr {
namespace {

using Places = std::map<std::string, std::optional<size_t>>;

/// A text that comes twice has no place.
Places places_of(const std::vector<std::string>& texts) {
  Places places;
  for (size_t i = 0; i < texts.size(); ++i) {
    const auto [entry, is_new] = places.emplace(texts[i], i);
    if (!is_new || texts[i].empty()) entry->second.reset();
  }
  return places;
}

class LayerPairer {
 public:
  explicit LayerPairer(const PairingRequest& request)
      : request_(request),
        layers_(request.layers),
        pairing_{std::vector<std::optional<size_t>>(layers_.size()), std::vector<bool>(layers_.size())},
        is_taken_(request.stored.size()) {
    for (const Layer& layer : layers_) automatic_stems_.insert(snake_case(layer.class_name()));
  }

  Pairing pair() {
    std::vector<std::string> names;
    for (const Layer& layer : layers_)
      names.push_back(request_.trusts_any_name || is_chosen(layer.name()) ? layer.name() : "");
    pair_equal(names, &LayerMark::name);
    pair_equal(request_.keys, &LayerMark::key);
    pair_by_automatic_names();
    pair_in_order();
    return pairing_;
  }

 private:
  bool is_chosen(const std::string& name) const {
    return !name.empty() && !automatic_stems_.contains(NumberedName::of(name).stem);
  }

  void pair_equal(const std::vector<std::string>& texts, std::string LayerMark::* mark) {
    std::vector<std::string> stored_texts;
    for (const LayerMark& stored : request_.stored) stored_texts.push_back(stored.*mark);
    Places stored = places_of(stored_texts);
    for (const auto& [text, own] : places_of(texts)) {
      const std::optional<size_t> place = stored[text];
      if (!own || !place || pairing_.places[*own] || is_taken_[*place]) continue;
      pairing_.places[*own] = place;
      pairing_.is_named[*own] = is_taken_[*place] = true;
      if (*own != *place) pairing_.moved = layers_[*own];
    }
  }

  std::pair<std::vector<size_t>, std::vector<size_t>> unpaired() const {
    std::vector<size_t> own;
    std::vector<size_t> stored;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (!pairing_.places[i]) own.push_back(i);
    }
    for (size_t i = 0; i < is_taken_.size(); ++i) {
      if (!is_taken_[i]) stored.push_back(i);
    }
    return {own, stored};
  }

  /// The very same names in another order: either the layers were made in another order, or they were moved.
  void pair_by_automatic_names() {
    const auto [own, stored] = unpaired();
    if (own.size() != stored.size()) return;
    std::vector<std::string> names(layers_.size());
    std::multiset<std::string> own_names;
    std::multiset<std::string> stored_names;
    std::optional<size_t> differing;
    for (size_t i = 0; i < own.size(); ++i) {
      own_names.insert(names[own[i]] = layers_[own[i]].name());
      stored_names.insert(request_.stored[stored[i]].name);
      if (!differing && names[own[i]] != request_.stored[stored[i]].name) differing = i;
    }
    if (!differing || own_names != stored_names) return;
    for (size_t i = 0; i < own.size(); ++i) {
      if (!request_.fits(layers_[own[i]], stored[i])) return pair_equal(names, &LayerMark::name);
    }
    fail(
        "The model has '{}' where the file has '{}', and both have both. Such names are automatic, so it isn't clear "
        "whether the names or the order should decide. Set by_name, or give the layers names of your own.",
        names[own[*differing]], request_.stored[stored[*differing]].name);
  }

  /// A layer with a name of its own is taken for a renamed one only while the two sides line up.
  void pair_in_order() {
    const auto [own, stored] = unpaired();
    const bool lines_up = !pairing_.moved && own.size() == stored.size();
    const auto may_pair = [&](const std::string& name) { return lines_up || !is_chosen(name); };
    const bool knows_names = std::ranges::any_of(request_.stored, [](const LayerMark& m) { return !m.name.empty(); });
    auto next = stored.begin();
    for (const size_t i : own) {
      if (knows_names && !may_pair(layers_[i].name())) continue;
      while (next != stored.end() && !may_pair(request_.stored[*next].name)) ++next;
      if (next != stored.end()) pairing_.places[i] = *next++;
    }
  }

  const PairingRequest& request_;
  const Layers& layers_;
  Pairing pairing_;
  std::vector<bool> is_taken_;
  std::set<std::string> automatic_stems_{"model"};  // Keras 2's word for a Functional.
};

}  // namespace

NumberedName NumberedName::of(std::string_view name, size_t most) {
  constexpr size_t kMostDigits = 18;
  std::vector<uint64_t> numbers;
  while (numbers.size() < most) {
    const size_t bar = name.find_last_not_of("0123456789");
    if (bar == std::string_view::npos || name[bar] != '_') break;
    const std::string digits(name.substr(bar + 1));
    if (digits.empty() || digits.size() > kMostDigits) break;
    numbers.insert(numbers.begin(), std::stoull(digits));
    name = name.substr(0, bar);
  }
  return {std::string(name), numbers};
}

Pairing pair_layers(const PairingRequest& request) { return LayerPairer(request).pair(); }

std::optional<std::vector<size_t>> places_by_name(const Variables& weights, const std::vector<std::string>& names) {
  if (weights.size() != names.size()) return {};
  Places stored = places_of(names);
  std::vector<size_t> places;
  for (const Variable& weight : weights) {
    const auto found = stored.extract(weight.name());
    if (!found || !found.mapped()) return {};
    places.push_back(*found.mapped());
  }
  return places;
}

bool have_same_shapes(const Variables& weights, std::vector<Shape> shapes) {
  std::vector<Shape> own;
  for (const Variable& weight : weights) own.push_back(weight.shape());
  std::ranges::sort(own, std::less());
  std::ranges::sort(shapes, std::less());
  return own == shapes;
}

}  // namespace tahr

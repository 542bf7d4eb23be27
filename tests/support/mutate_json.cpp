#include "tests/support/mutate_json.h"

#include <random>

namespace tahr::testing {
namespace {

class JsonMutator {
 public:
  JsonMutator(const std::vector<std::string>& words, uint32_t seed) : words_(words), random_(seed) {}

  size_t below(size_t count) { return random_() % count; }

  Config edited(Config value) {
    if (value.is_dict() && !value.as_dict().empty()) {
      const auto [key, entry] =
          value.as_dict()[weighted(value.as_dict(), [](const auto& each) { return each.second; })];
      below(30) == 0 ? value.erase(key) : void(value.set(key, edited(entry)));
      return value;
    }
    if (value.is_list() && !value.as_list().empty()) return edited(value.as_list());
    if (value.is_string() && below(10) > 0) return words_[below(words_.size())];
    if (value.is_bool()) return !value.as_bool();
    if (value.is_int() && below(4) > 0 && std::abs(value.as_double()) < 1e9)
      return value.as_int() + static_cast<int64_t>(below(7)) - 3;
    const Config::List extremes{0,         1,   -1,    INT32_MAX, int64_t{1} << 32, int64_t{1} << 40, INT64_MAX,
                                INT64_MIN, 0.5, 1e308, {},        Config::list({0})};
    return extremes[below(extremes.size())];
  }

 private:
  static size_t bulk(const Config& value) {
    return value.is_list() ? 1 + value.as_list().size() : value.is_dict() ? 8 * value.as_dict().size() + 1 : 1;
  }

  /// Large parts more often, so that the edits reach all the leaves.
  template <class Items, class Pick>
  size_t weighted(const Items& items, Pick pick) {
    std::vector<size_t> bulks;
    for (const auto& item : items) bulks.push_back(bulk(pick(item)));
    return std::discrete_distribution<size_t>(bulks.begin(), bulks.end())(random_);
  }

  Config edited(Config::List items) {
    const size_t at = weighted(items, [](const Config& item) { return item; });
    const auto place = items.begin() + static_cast<ptrdiff_t>(at);
    switch (below(40)) {
      case 0: items.erase(place); break;
      case 1: items.insert(place, Config(*place)); break;
      case 2: *place = items[below(items.size())]; break;
      default: *place = edited(*place);
    }
    return Config::list(items);
  }

  const std::vector<std::string>& words_;
  std::mt19937 random_;
};

}  // namespace

Config mutated_json(Config value, const std::vector<std::string>& words, uint32_t seed) {
  JsonMutator mutator(words, seed);
  for (size_t edits = mutator.below(4) == 0 ? 2 + mutator.below(2) : 1; edits > 0; --edits)
    value = mutator.edited(value);
  return value;
}

}  // namespace tahr::testing

#include "tahr/portable/open_axes.h"

#include <algorithm>
#include <bit>

#include "tahr/portable/fitting.h"

namespace tahr::portable {
namespace {

struct Move {
  int64_t size;
  int64_t step;
};

/// Odd sizes first, at which padding isn't left out. Then multiples, for code that halves or cuts into patches, and
/// small ones, for code with a table of positions.
const std::vector<Move> kLengths{{53, 6}, {384, 128}, {224, 224}, {48, 16}, {11, -2}, {7, -2}, {8, -4}, {3, -1}};
const std::vector<Move> kBatches{{13, 6}, {48, 16}, {3, -1}};

/// Past so many axes of one size, only single ones are tried apart.
constexpr size_t kMostCombinedAxes = 5;

bool is_batch(const OpenAxis& open) { return open.places[0].axis == 0; }

std::vector<OpenAxis> groups_of(const std::vector<TensorType>& types, const std::vector<Point>& examples) {
  std::vector<OpenAxis> groups;
  for (size_t argument = 0; argument < types.size(); ++argument) {
    for (size_t axis = 0; axis < types[argument].shape.size(); ++axis) {
      if (types[argument].shape[axis] != kAnySize) continue;
      const auto group = std::ranges::find_if(groups, [&](const OpenAxis& each) {
        const auto is_equal = [&](const Point& point) { return each.of(point) == point[argument][axis]; };
        return is_batch(each) == (axis == 0) && std::ranges::all_of(examples, is_equal);
      });
      (group == groups.end() ? groups.emplace_back() : *group).places.push_back({argument, axis});
    }
  }
  return groups;
}

/// The parts of a group that leave something, the smallest first.
std::vector<OpenAxis> parts_of(const OpenAxis& group, size_t largest) {
  const size_t count = group.places.size();
  std::vector<OpenAxis> parts;
  for (size_t i = 0; count > 1 && i < count; ++i) parts.push_back({{group.places[i]}, group.step});
  for (unsigned chosen = 1; count <= kMostCombinedAxes && chosen + 1 < 1U << count; ++chosen) {
    if (std::has_single_bit(chosen) || static_cast<size_t>(std::popcount(chosen)) > largest) continue;
    parts.push_back({{}, group.step});
    for (size_t i = 0; i < count; ++i) {
      if ((chosen >> i & 1) != 0) parts.back().places.push_back(group.places[i]);
    }
  }
  std::ranges::stable_sort(parts, {}, [](const OpenAxis& part) { return part.places.size(); });
  return parts;
}

/// Takes the part out of the group, if all of it is still there and `works`.
bool take_out(OpenAxis& group, const OpenAxis& part, const std::function<bool()>& works) {
  const auto is_in = [](const OpenAxis& open) {
    return [&open](const OpenAxis::Place& place) { return std::ranges::count(open.places, place) > 0; };
  };
  if (!std::ranges::all_of(part.places, is_in(group)) || !works()) return false;
  std::erase_if(group.places, is_in(part));
  return true;
}

class Finder {
 public:
  Finder(Samples& samples, bool may_part) : samples_(samples), may_part_(may_part) {}

  OpenAxes find(const std::vector<TensorType>& types, const std::vector<Point>& examples) && {
    const std::vector<OpenAxis> groups = groups_of(types, examples);
    found_.anchor = examples.empty() ? first_point(shapes_of(types), groups) : examples.front();
    if (!samples_.at(found_.anchor)) samples_.refuse();
    for (OpenAxis group : groups) {
      if (moves(group)) {
        add(group);
        continue;
      }
      // A length may equal a fixed size by chance.
      for (OpenAxis part : parts_of(group, kMostCombinedAxes)) {
        if (take_out(group, part, [&] { return moves(part); })) add(part);
      }
    }
    return found_;
  }

 private:
  Point first_point(Point point, const std::vector<OpenAxis>& groups) {
    for (const int64_t batch : {kBatches[0].size, int64_t{2}, int64_t{1}}) {
      for (const Move& length : kLengths) {
        for (const OpenAxis& group : groups) point = group.with(point, is_batch(group) ? batch : length.size);
        if (samples_.at(point)) return point;
      }
    }
    return point;
  }

  bool are_alike_at(const Point& a, const Point& b) {
    const Sample* first = samples_.at(a);
    const Sample* second = first ? samples_.at(b) : nullptr;
    return second && first->has_ends_of(*second) && are_alike(first->variant, second->variant);
  }

  /// Moves the anchor to where a step along these axes changes nothing but numbers.
  bool moves(OpenAxis& open) {
    std::vector<Move> tries = is_batch(open) ? kBatches : kLengths;
    tries.push_back({2 * open.of(found_.anchor), open.of(found_.anchor)});
    for (const auto [size, step] : tries) {
      if (!are_alike_at(open.with(found_.anchor, size), open.with(found_.anchor, size + step))) continue;
      found_.anchor = open.with(found_.anchor, size);
      open.step = step;
      return true;
    }
    return false;
  }

  void add(OpenAxis group) {
    const bool parts = may_part_ && !is_batch(group);
    for (const OpenAxis& part : parts ? parts_of(group, group.places.size() / 2) : std::vector<OpenAxis>()) {
      const Point apart = part.with(found_.anchor, part.of(found_.anchor) + part.step);
      if (part.places == group.places || !take_out(group, part, [&] { return samples_.at(apart); })) continue;
      found_.anchor = apart;
      found_.axes.push_back(part);
    }
    found_.axes.push_back(group);
  }

  Samples& samples_;
  bool may_part_;
  OpenAxes found_;
};

}  // namespace

Point OpenAxis::with(Point point, int64_t size) const {
  for (const auto [argument, axis] : places) point[argument][axis] = size;
  return point;
}

OpenAxes find_open_axes(Samples& samples, const std::vector<TensorType>& types, const std::vector<Point>& examples,
                        bool may_part) {
  return Finder(samples, may_part).find(types, examples);
}

}  // namespace tahr::portable

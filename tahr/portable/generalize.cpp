#include "tahr/portable/generalize.h"

#include <algorithm>
#include <deque>
#include <set>

#include "tahr/core/text.h"
#include "tahr/portable/fitting.h"
#include "tahr/portable/open_axes.h"

namespace tahr::portable {
namespace {

constexpr size_t kMostVariants = 16;

/// Beside the anchor's neighbours, the sizes at which a variant is compared with a trace. Past the last it is trusted.
constexpr int64_t kRungs[] = {1, 2, 7, 32, 256, 1021, 8192};

/// A trace takes no memory for its tensors, but it does for an array that the code makes on the host.
constexpr double kMostConstantElements = 1 << 24;

/// How many sizes before the end of a range are compared one by one.
constexpr int64_t kConfirmedSizes = 8;

/// How far to look for sizes with new remainders, and how many of those to trace.
constexpr int64_t kCycleReach = 512;
constexpr size_t kMostCycleTraces = 40;
constexpr int kMostCycleRounds = 6;

constexpr size_t kMostCornerAxes = 4;

/// The variant around one point, as far along each axis as it holds.
class Growth {
 public:
  Growth(Samples& samples, const Point& anchor) : samples_(samples), anchor_(anchor), first_(*samples.at(anchor)) {
    state_ = {{&first_.variant}, {first_.variant}};
  }

  Variant grow(const std::vector<OpenAxis>& axes) {
    for (const OpenAxis& axis : axes) {
      const int64_t size = axis.of(anchor_);
      if (try_opening(axis) || size > kConfirmedSizes) continue;
      // Where one small size is a case of its own, so are those below it.
      for (int64_t smaller = size - 1; smaller > 0; --smaller) borders.push_back(axis.with(anchor_, smaller));
    }
    std::vector<Variant::Range> ranges = state_.fit.variant.ranges;
    for (size_t i = 0; i < open_.size(); ++i) {
      // Where a trace differs in its numbers alone, what was learnt on the way there was chance.
      const State before = state_;
      const size_t known_borders = borders.size();
      if (find_range(open_[i], ranges[i])) continue;
      state_ = before;
      borders.resize(known_borders);
      const Scoped as_fitted(may_learn_, false);
      find_range(open_[i], ranges[i]);
    }
    try_corner(ranges);
    trace_far_corners(ranges);
    Variant variant = state_.fit.variant;
    variant.ranges = ranges;
    return variant;
  }

  /// Whether the variant gives every trace so far that `others` leave to it.
  bool holds_everywhere(const Variant& variant, const OpenFunction& others) const {
    return std::ranges::all_of(samples_.all(), [&](const auto& entry) {
      const auto& [point, sample] = entry;
      if (!sample || others.takes(point) || !variant.sizes_for(point)) return true;
      return sample->has_ends_of(first_) && sample->agrees_with(variant);
    });
  }

  /// Where other variants might start.
  std::vector<Point> borders;

 private:
  struct State {
    std::vector<const Variant*> traces;
    Fit fit;
    bool rounds_up = false;
  };

  bool is_alike(const Sample* sample) const {
    return sample && sample->has_ends_of(first_) && are_alike(sample->variant, first_.variant);
  }

  bool refit(std::vector<const Variant*> traces) {
    Terms axes;
    for (const OpenAxis& open : open_) {
      const auto [argument, axis] = open.places[0];
      axes.push_back({Term::Axis, {static_cast<int64_t>(argument)}, {static_cast<int64_t>(axis)}});
    }
    std::optional<Fit> fitted = fit(traces, axes, state_.rounds_up);
    ++fit_count_;
    if (!fitted) return false;
    state_ = {std::move(traces), *std::move(fitted), state_.rounds_up};
    return true;
  }

  bool try_opening(const OpenAxis& open) {
    std::vector<const Variant*> traces = state_.traces;
    const int64_t size = open.of(anchor_);
    const auto take = [&](const Point& point) {
      const Sample* sample = samples_.at(point);
      if (is_alike(sample)) traces.push_back(&sample->variant);
      return is_alike(sample);
    };
    std::vector<int64_t> sizes;
    for (const int64_t change : {open.step, 2 * open.step, -open.step, 3 * open.step, int64_t{1}, int64_t{-1}}) {
      // Ops leave things out at a size of one, so no other size is like it.
      if (size > 1 && sizes.size() < 2 && size + change > 1 && take(open.with(anchor_, size + change)))
        sizes.push_back(size + change);
    }
    if (sizes.empty()) return false;
    // With the others moved too, a product differs from a sum.
    if (!open_.empty()) take(open.with(state_.traces.back()->example, sizes[0]));
    open_.push_back(open);
    if (refit(traces)) return true;
    open_.pop_back();
    return false;
  }

  /// False if it ends at a trace that is like the others.
  bool find_range(const OpenAxis& open, Variant::Range& range) {
    const int64_t start = open.of(anchor_);
    range.most = reach(open, 1);
    range.least = reach(open, -1);
    const auto is_unexplained = [&](int64_t size) { return is_alike(samples_.at(open.with(anchor_, size))); };
    const bool is_sound = (range.most == INT64_MAX || !is_unexplained(range.most + 1)) &&
                          (range.least == 1 || !is_unexplained(range.least - 1));
    if (!is_sound && may_learn_) return false;
    if (!cycles_agree(open, range)) range.least = range.most = start;
    return is_sound;
  }

  /// Whether the fit gives the trace at a point, if need be after learning from it.
  bool agrees(const Point& point) {
    const Sample* sample = samples_.at(point);
    if (!sample) return !outline_at(state_.fit.variant, point);
    const bool matches = sample->has_ends_of(first_) && sample->agrees_with(state_.fit.variant);
    if (!matches && may_learn_ && !is_alike(sample) && !state_.fit.cycles.empty())
      return agrees_rounded_otherwise(*sample);
    if (!is_alike(sample) || std::ranges::count(state_.traces, &sample->variant) > 0) return matches;
    std::vector<const Variant*> traces = state_.traces;
    traces.push_back(&sample->variant);
    if (matches) state_.traces = traces;
    return matches || (may_learn_ && refit(traces) && sample->agrees_with(state_.fit.variant));
  }

  /// Padding to a multiple is left out at the multiples, so the traces that are alike can't tell how it rounds.
  bool agrees_rounded_otherwise(const Sample& sample) {
    const State before = state_;
    state_.rounds_up = !state_.rounds_up;
    if (sample.has_ends_of(first_) && refit(state_.traces) && sample.agrees_with(state_.fit.variant)) return true;
    state_ = before;
    return false;
  }

  /// As `agrees`, and a fit that had to learn must hold beside that size and on the way there too.
  bool agrees(const OpenAxis& open, int64_t size, int64_t last_good) {
    const Point point = open.with(anchor_, size);
    const Sample* sample = samples_.at(point);
    if (!sample || !may_learn_ || size == 1 || sample->agrees_with(state_.fit.variant)) return agrees(point);
    const State before = state_;
    const auto holds = [&](int64_t at) { return agrees(open.with(anchor_, at)); };
    if (holds(size + 1) && holds(size) && holds((size + last_good) / 2) && holds((3 * size + last_good) / 4))
      return true;
    state_ = before;
    return false;
  }

  double largest_constant(const Point& point) const {
    const Sizes sizes(state_.fit.variant.terms, point);
    double largest = 0;
    for (const OpenNode& node : state_.fit.variant.graph.nodes) {
      if (node.op != Op::Constant || node.value) continue;
      double count = 1;
      for (const Size size : node.types[0].sizes) count *= static_cast<double>(sizes(size));
      largest = std::max(largest, count);
    }
    return largest;
  }

  /// The last size in that direction for which the fit holds.
  int64_t reach(const OpenAxis& open, int direction) {
    const int64_t start = open.of(anchor_);
    std::vector<int64_t> ladder(std::begin(kRungs), std::end(kRungs));
    ladder.push_back(start + direction);
    std::erase_if(ladder, [&](int64_t size) { return (size - start) * direction <= 0; });
    std::ranges::sort(ladder, {}, [&](int64_t size) { return size * direction; });
    int64_t good = start;
    for (int64_t bad : ladder) {
      if (largest_constant(open.with(anchor_, bad)) > kMostConstantElements) break;
      if (agrees(open, bad, good)) {
        good = bad;
        continue;
      }
      while (std::abs(bad - good) > 1) {
        const int64_t middle = (good + bad) / 2;
        (agrees(open, middle, good) ? good : bad) = middle;
      }
      // Halving takes it that there is one border. Code that turns on a remainder has many.
      for (int64_t back = 1; bad > 1 && back < std::min(kConfirmedSizes, std::abs(good - start)); ++back) {
        if (!agrees(open, good - back * direction, start)) return start;
      }
      if (good != start || bad <= 2) borders.push_back(open.with(anchor_, bad));
      return good;
    }
    return direction > 0 ? INT64_MAX : 1;
  }

  /// The sizes near the anchor that give a stride or a division a remainder which no trace has. Those on either side of
  /// a step come first.
  std::vector<int64_t> sizes_with_new_remainders(const OpenAxis& open, const Variant::Range& range) const {
    std::set<std::pair<Fit::Cycle, int64_t>> seen;
    std::vector<int64_t> found;
    const auto note = [&](const Point& point, bool only_steps) {
      const Sizes sizes(state_.fit.variant.terms, point);
      const size_t before = seen.size();
      for (const Fit::Cycle& cycle : state_.fit.cycles) {
        const int64_t rest = apply(Term::Mod, sizes(cycle.size), cycle.period);
        if (!only_steps || rest == 0 || rest == cycle.period - 1) seen.emplace(cycle, rest);
      }
      return seen.size() > before;
    };
    for (const Variant* trace : state_.traces) note(trace->example, false);
    const int64_t first = range.most == INT64_MAX ? open.of(anchor_) : std::max(range.least, range.most - kCycleReach);
    for (const bool only_steps : {true, false}) {
      for (int64_t size = first; size <= std::min(range.most, first + kCycleReach); ++size) {
        if (found.size() < kMostCycleTraces && note(open.with(anchor_, size), only_steps)) found.push_back(size);
      }
    }
    return found;
  }

  /// A fit that has learnt from these has other cycles, and so is compared again.
  bool cycles_agree(const OpenAxis& open, const Variant::Range& range) {
    for (int round = 0; round < kMostCycleRounds; ++round) {
      const int known_fits = fit_count_;
      const auto holds = [&](int64_t size) { return agrees(open.with(anchor_, size)); };
      if (!std::ranges::all_of(sizes_with_new_remainders(open, range), holds)) return false;
      if (fit_count_ == known_fits) return true;
    }
    return false;
  }

  /// Several sizes of one at once may be a case of their own.
  void try_corner(std::vector<Variant::Range>& ranges) {
    Point corner = anchor_;
    for (size_t i = 0; i < open_.size(); ++i) {
      if (ranges[i].least > 1) continue;
      if (agrees(open_[i].with(corner, 1))) {
        corner = open_[i].with(corner, 1);
      } else {
        ranges[i].least = 2;
        borders.push_back(open_[i].with(anchor_, 1));
      }
    }
  }

  /// A border may depend on another size, as with `height > width`. `holds_everywhere` then fails at one of these.
  void trace_far_corners(const std::vector<Variant::Range>& ranges) {
    const auto has_border = [](const Variant::Range& range) { return range.least > 2 || range.most < INT64_MAX; };
    if (open_.size() < 2 || std::ranges::none_of(ranges, has_border)) return;
    for (unsigned corner = 0; corner < 1U << std::min(open_.size(), kMostCornerAxes); ++corner) {
      Point point = anchor_;
      for (size_t i = 0; i < std::min(open_.size(), kMostCornerAxes); ++i) {
        const int64_t far = ranges[i].most < INT64_MAX ? ranges[i].most : 4 * open_[i].of(anchor_);
        point = open_[i].with(point, (corner >> i & 1) != 0 ? far : ranges[i].least);
      }
      samples_.at(point);
    }
  }

  Samples& samples_;
  const Point anchor_;
  const Sample& first_;
  std::vector<OpenAxis> open_;
  State state_;
  bool may_learn_ = true;
  int fit_count_ = 0;
};

/// Adds variants to `function`. With `may_give_up`, nothing if axes that were parted turn out to matter to each other.
std::optional<OpenFunction> explore(Samples& samples, const OpenAxes& found, const std::vector<Point>& examples,
                                    bool may_give_up, OpenFunction function = {}) {
  std::deque<Point> waiting(examples.begin(), examples.end());
  for (const Point& example : examples) samples.at(example);
  for (waiting.push_front(found.anchor); !waiting.empty() && function.variants.size() < kMostVariants;) {
    const Point point = waiting.front();
    waiting.pop_front();
    const Sample* sample = function.takes(point) ? nullptr : samples.at(point);
    if (!sample || (!function.variants.empty() && sample->variant.output_names != function.variants[0].output_names))
      continue;
    // It says what is wrong, if tahr couldn't read the graph back.
    instantiate(sample->variant.graph, Sizes({}, point));
    Growth growth(samples, point);
    const Variant variant = growth.grow(found.axes);
    const bool holds = growth.holds_everywhere(variant, function);
    if (!holds && may_give_up) return {};
    function.variants.push_back(holds ? variant : sample->variant);
    waiting.insert(waiting.end(), growth.borders.begin(), growth.borders.end());
  }
  return function;
}

}  // namespace

OpenFunction generalize(const StepFunction& function, const std::vector<TensorType>& types,
                        const std::vector<Point>& examples, const TraceOptions& options) {
  Samples samples(function, types, options);
  const OpenAxes parted = find_open_axes(samples, types, examples, true);
  if (auto function = explore(samples, parted, examples, true)) return *std::move(function);
  // Equal sizes are a case of their own, which has to come first.
  const OpenFunction tied = *explore(samples, find_open_axes(samples, types, examples, false), examples, false);
  return explore(samples, parted, examples, true, tied).value_or(tied);
}

std::vector<Point> find_examples(const StepFunction& function, const std::vector<TensorType>& types,
                                 const std::vector<Point>& examples) {
  const TraceOptions options;
  Samples samples(function, types, options);
  const auto [axes, anchor] = find_open_axes(samples, types, examples, false);
  Point moved = anchor;
  for (const OpenAxis& open : axes) {
    if (const Point next = open.with(moved, open.of(moved) + open.step); samples.at(next)) moved = next;
  }
  return moved == anchor ? std::vector<Point>{anchor} : std::vector{anchor, moved};
}

bool computes_the_same(const StepFunction& function, const OpenFunction& open, const TraceOptions& options) {
  Samples samples(function, open.argument_types(), options);
  return std::ranges::all_of(open.variants, [&](const Variant& variant) {
    const Sample* sample = samples.at(variant.example);
    const auto is_same = [](const Variable& read, const Variable& kept) { return !read.defined() || read == kept; };
    return sample && std::ranges::equal(sample->read, variant.variables, is_same) &&
           sample->variant.updates == variant.updates && sample->variant.output_names == variant.output_names &&
           sample->agrees_with(variant);
  });
}

}  // namespace tahr::portable

#include "tahr/portable/fitting.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "tahr/core/error.h"
#include "tahr/portable/attribute_numbers.h"
#include "tahr/portable/outline.h"

namespace tahr::portable {
namespace {

/// One number in each of the traces.
using Values = std::vector<int64_t>;
using SizeList = std::vector<Size>;

constexpr int64_t kLongestPeriod = 64;
constexpr size_t kMostCombined = 24;

bool are_alike(const std::vector<OpenType>& a, const std::vector<OpenType>& b) {
  return std::ranges::equal(a, b, [](const OpenType& x, const OpenType& y) {
    return x.dtype == y.dtype && x.sizes.size() == y.sizes.size();
  });
}

bool are_alike(const OpenGraph& a, const OpenGraph& b) {
  const auto same = [](const OpenNode& x, const OpenNode& y) {
    return x.op == y.op && x.inputs == y.inputs && are_alike(x.types, y.types) &&
           x.numbers.size() == y.numbers.size() &&
           std::ranges::equal(x.bodies, y.bodies, [](const auto& p, const auto& q) { return are_alike(p, q); });
  };
  return are_alike(a.parameters, b.parameters) && a.results == b.results && std::ranges::equal(a.nodes, b.nodes, same);
}

template <class Items, class Pick>
auto column(const Items& items, Pick pick) {
  std::vector<decltype(pick(items.front()))> picked;
  for (const auto& item : items) picked.push_back(pick(item));
  return picked;
}

template <class T>
bool is_uniform(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

/// Ends the fitting.
struct Unexplained {};

class Fitter {
 public:
  Fitter(const std::vector<const Variant*>& traces, const Terms& axes, bool rounds_up)
      : traces_(traces), rounds_up_(rounds_up) {
    fit_.variant = *traces.front();
    for (const Term& axis : axes) {
      const Values sizes =
          column(traces, [&](const Variant* trace) { return trace->example[axis.a.value][axis.b.value]; });
      fit_.variant.ranges.push_back({found(added(axis, sizes))});
    }
  }

  Fit fit() && {
    Variant& variant = fit_.variant;
    fit_graph(variant.graph, column(traces_, [](const Variant* trace) { return &trace->graph; }));
    for (size_t i = 0; i < variant.checks.size(); ++i)
      variant.checks[i].limit = size(column(traces_, [&](const Variant* each) { return each->checks[i].limit.value; }));
    fit_.cycles.assign(cycles_.begin(), cycles_.end());
    return std::move(fit_);
  }

 private:
  using Nodes = std::vector<const OpenNode*>;

  Values values_of(Size size) const { return size.is_term ? values_[size.value] : Values(traces_.size(), size.value); }

  Size added(const Term& term, const Values& values) {
    fit_.variant.terms.push_back(term);
    values_.push_back(values);
    return {std::ssize(values_) - 1, true};
  }

  Size found(Size size) {
    if (known_.emplace(values_of(size), size).second) in_use_.push_back(size);
    return size;
  }

  Values combined(Term::Kind kind, Values a, const Values& b) const {
    for (size_t i = 0; i < a.size(); ++i) a[i] = apply(kind, a[i], b[i]);
    return a;
  }

  Size term(Term::Kind kind, Size a, Size b) {
    const bool is_idle = b == Size{kind == Term::Mul || kind == Term::Div ? 1 : 0} && kind <= Term::Div;
    if (is_idle) return a;
    if (!a.is_term && !b.is_term) return {apply(kind, a.value, b.value)};
    if ((kind == Term::Div || kind == Term::Mod) && !b.is_term) cycles_.insert({a, b.value});
    return added({kind, a, b}, combined(kind, values_of(a), values_of(b)));
  }

  /// The whole numbers with which `scale * x + offset` is `y`.
  static std::optional<std::pair<int64_t, int64_t>> line(const Values& x, const Values& y) {
    const auto other = std::ranges::find_if(x, [&](int64_t each) { return each != x[0]; }) - x.begin();
    if (other == std::ssize(x)) return {};
    const int64_t scale = (y[other] - y[0]) / (x[other] - x[0]);
    const auto scaled = [&](size_t i) { return static_cast<double>(scale) * static_cast<double>(x[i] - x[0]); };
    for (size_t i = 0; i < x.size(); ++i) {
      if (scaled(i) != static_cast<double>(y[i] - y[0])) return {};
    }
    return std::pair(scale, y[0] - apply(Term::Mul, scale, x[0]));
  }

  /// `y` as a line in `x`, for which `make` adds the terms.
  std::optional<Size> along(const Values& x, const Values& y, const std::function<Size()>& make) {
    const auto factors = line(x, y);
    if (!factors) return {};
    return term(Term::Add, term(Term::Mul, make(), {factors->first}), {factors->second});
  }

  /// Shows `use` each size, and then each of the simple ways to combine a few, until it gives something.
  template <class Use>
  auto search(const SizeList& sizes, Use use) -> decltype(use(Values(), [] { return Size(); })) {
    for (const Size a : sizes) {
      if (auto result = use(values_of(a), [&] { return a; })) return result;
    }
    const size_t count = std::min(sizes.size(), kMostCombined);
    for (size_t i = 0; i < count * count; ++i) {
      const Size a = sizes[i / count];
      const Size b = sizes[i % count];
      for (const Term::Kind kind : {Term::Mul, Term::Add, Term::Sub}) {
        if (auto result = use(combined(kind, values_of(a), values_of(b)), [&] { return term(kind, a, b); }))
          return result;
      }
    }
    for (size_t i = 0; i < count * count * count; ++i) {
      const Size a = sizes[i / count / count];
      const Size b = sizes[i / count % count];
      const Size c = sizes[i % count];
      if (a >= b || b >= c) continue;
      Values product;
      try {
        product = combined(Term::Mul, combined(Term::Mul, values_of(a), values_of(b)), values_of(c));
      } catch (const InputError&) {
        continue;
      }
      if (auto result = use(product, [&] { return term(Term::Mul, term(Term::Mul, a, b), c); })) return result;
    }
    return {};
  }

  /// `y` as a line in a quotient or a remainder of `x`.
  std::optional<Size> in_steps(Size x, const Values& y) {
    for (int64_t period = 2; period <= kLongestPeriod; ++period) {
      for (int64_t turn = 0; turn < period; ++turn) {
        const Size shift{(period - turn - (rounds_up_ ? 1 : 0)) % period};
        const Values shifted = combined(Term::Add, values_of(x), values_of(shift));
        for (const Term::Kind kind : {Term::Div, Term::Mod}) {
          const auto make = [&] { return term(kind, term(Term::Add, x, shift), {period}); };
          if (const auto result = along(combined(kind, shifted, values_of({period})), y, make)) return result;
        }
      }
    }
    return {};
  }

  /// `y` as `x` and a shift, up or down to a limit.
  std::optional<Size> clipped(Size x, const Values& y) {
    const auto [lowest, highest] = std::ranges::minmax_element(y);
    for (const Term::Kind kind : {Term::Min, Term::Max}) {
      const auto free = kind == Term::Min ? lowest : highest;
      const Size limit{kind == Term::Min ? *highest : *lowest};
      const Size shift{*free - values_of(x)[free - y.begin()]};
      if (combined(kind, combined(Term::Add, values_of(x), values_of(shift)), values_of(limit)) == y)
        return term(kind, term(Term::Add, x, shift), limit);
    }
    return {};
  }

  /// The sizes near the node, and then all others.
  SizeList candidates() const {
    SizeList all;
    for (const SizeList* sizes : {&near_, &in_use_}) {
      for (const Size size : *sizes) {
        if (size.is_term && std::ranges::count(all, size) == 0) all.push_back(size);
      }
    }
    return all;
  }

  std::optional<Size> explained(const Values& y, const std::function<Size()>& guess) {
    if (is_uniform(y)) return Size{y[0]};
    if (known_.contains(y)) return known_.at(y);
    if (const Size guessed = guess ? guess() : Size(); values_of(guessed) == y) return found(guessed);
    const SizeList sizes = candidates();
    std::optional<Size> result = search(sizes, [&](const Values& x, const auto& make) { return along(x, y, make); });
    for (const auto rule : {&Fitter::in_steps, &Fitter::clipped}) {
      for (size_t i = 0; !result && i < std::min(sizes.size(), kMostCombined); ++i) result = (this->*rule)(sizes[i], y);
    }
    return result ? std::optional(found(*result)) : std::nullopt;
  }

  Size size(const Values& y, const std::function<Size()>& guess = {}) {
    const std::optional<Size> result = explained(y, guess);
    if (!result) throw Unexplained();
    return near_.emplace_back(*result);
  }

  /// The scale and the offset with which the form of `real` gives `y`, if any.
  static std::optional<Real> scaled(Real real, const Values& above, const Values& below, const std::vector<double>& y) {
    std::vector<double> x;
    for (size_t i = 0; i < y.size(); ++i)
      x.push_back(std::pow(static_cast<double>(above[i]) / static_cast<double>(below[i]), real.power));
    const auto low = std::ranges::min_element(x) - x.begin();
    const auto high = std::ranges::max_element(x) - x.begin();
    const double slope = (y[high] - y[low]) / (x[high] - x[low]);
    const auto rounded = [](double value) { return std::round(value * 4096) / 4096; };
    const bool has_spare = std::set(x.begin(), x.end()).size() > 2;
    for (const auto& [scale, offset] : {std::pair(rounded(y[0] / x[0]), 0.0), std::pair(y[0] / x[0], 0.0),
                                        std::pair(rounded(slope), has_spare ? rounded(y[0] - slope * x[0]) : 0)}) {
      real.scale = scale;
      real.offset = offset;
      const auto gives = [&](double from, double wanted) { return are_close(real.scale * from + real.offset, wanted); };
      if (scale != 0 && std::isfinite(scale) && std::ranges::equal(x, y, gives)) return real;
    }
    return {};
  }

  Real real(const std::vector<double>& y) {
    if (std::ranges::all_of(y, [&](double each) { return each == y[0] || (std::isnan(each) && std::isnan(y[0])); }))
      return {y[0]};
    if (std::ranges::all_of(y, [](double each) { return each == std::round(each) && std::abs(each) < 0x1p50; })) {
      if (const auto whole = explained(column(y, [](double each) { return static_cast<int64_t>(each); }), {}))
        return {0, 1, *whole};
    }
    const SizeList sizes = candidates();
    const auto power_of = [&](const Values& x, const auto& make) -> std::optional<Real> {
      for (const double power : {1.0, -1.0, 0.5, -0.5}) {
        if (auto result = scaled({.power = power}, x, values_of({1}), y)) return result->numerator = make(), result;
      }
      return {};
    };
    if (const std::optional<Real> result = search(sizes, power_of)) return *result;
    for (const Size a : sizes) {
      for (const Size b : sizes) {
        if (const auto result = scaled({.numerator = a, .denominator = b}, values_of(a), values_of(b), y))
          return *result;
      }
    }
    throw Unexplained();
  }

  void fit_constant(OpenNode& node, const Nodes& nodes) {
    if (std::ranges::all_of(nodes, [&](const OpenNode* each) { return each->value == node.value; })) return;
    const auto all = column(nodes, [](const OpenNode* each) { return each->value.to_vector<double>(); });
    const auto is_ramp = [](const std::vector<double>& each) {
      for (size_t i = 2; i < each.size(); ++i) {
        if (each[i] - each[i - 1] != each[1] - each[0]) return false;
      }
      return each.size() > 1;
    };
    const auto element = [&](size_t i) { return real(column(all, [&](const auto& each) { return each[i]; })); };
    const bool keeps_shape = std::ranges::none_of(node.types[0].sizes, &Size::is_term);
    if (keeps_shape && node.value.size() <= kMostFittedElements) {
      for (size_t i = 0; i < all[0].size(); ++i) node.reals.push_back(element(i));
    } else if (std::ranges::all_of(all, [](const auto& each) { return !each.empty() && is_uniform(each); })) {
      node.reals = {element(0)};
    } else if (std::ranges::all_of(all, is_ramp)) {
      node.reals = {element(0), real(column(all, [](const auto& each) { return each[1] - each[0]; }))};
      node.is_ramp = true;
    } else {
      throw Unexplained();
    }
    node.value = {};
  }

  /// What the op's own rule makes of the operands' sizes, where a search would be long.
  Size usual_size(const OpenNode& node, const std::vector<OpenType>& in, size_t axis, const Values& wanted) {
    if (node.op == Op::Concatenate) {
      Size total;
      for (const OpenType& part : in) total = term(Term::Add, total, part.sizes[axis]);
      return total;
    }
    if ((node.op == Op::Conv || node.op == Op::MaxPool || node.op == Op::SumPool) && (axis == 1 || axis == 2)) {
      const Size stride = node.numbers[kStrides + axis - 1];
      const Size size = in[0].sizes[axis];
      const Size up = term(Term::Div, term(Term::Add, size, {stride.value - 1}), stride);
      const int64_t padding = node.numbers[kPadLow + axis - 1].value + node.numbers[kPadHigh + axis - 1].value;
      if (values_of(up) == wanted) return up;
      return term(Term::Div, term(Term::Add, size, {padding + stride.value - extent(node, axis - 1)}), stride);
    }
    return {};
  }

  static int64_t extent(const OpenNode& node, size_t axis) {
    return (node.numbers[kWindowSize + axis].value - 1) * node.numbers[kDilation + axis].value + 1;
  }

  /// The padding "same", as `Window::padded_same` has it.
  Size usual_padding(const OpenNode& node, const OpenType& image, size_t number) {
    const size_t axis = number % 2;
    const Size rest = term(Term::Mod, term(Term::Sub, image.sizes[axis + 1], {1}), node.numbers[kStrides + axis]);
    const Size total = term(Term::Max, term(Term::Sub, {extent(node, axis) - 1}, rest), {0});
    const Size low = term(Term::Div, total, {2});
    return number < kPadHigh ? low : term(Term::Sub, total, low);
  }

  void fit_node(OpenNode& node, const Nodes& nodes, const std::vector<OpenType>& in) {
    near_.clear();
    for (const OpenType& type : in) near_.insert(near_.end(), type.sizes.begin(), type.sizes.end());
    for (size_t i = 0; i < node.types.size(); ++i) {
      for (size_t axis = 0; axis < node.types[i].sizes.size(); ++axis) {
        const Values y = column(nodes, [&](const OpenNode* each) { return each->types[i].sizes[axis].value; });
        node.types[i].sizes[axis] = size(y, [&] { return usual_size(node, in, axis, y); });
      }
    }
    const bool slides =
        node.numbers.size() > kGroups && node.op != Op::Slice && node.op != Op::Pad && in[0].sizes.size() == 4;
    const bool is_adjoint = node.op == Op::ConvInputGrad || node.op == Op::SumPoolGrad;
    for (size_t i = 0; i < node.numbers.size(); ++i) {
      const auto padding = [&] { return usual_padding(node, is_adjoint ? node.types[0] : in[0], i); };
      node.numbers[i] = size(column(nodes, [&](const OpenNode* each) { return each->numbers[i].value; }),
                             slides && i >= kPadLow && i < kGroups ? std::function<Size()>(padding) : nullptr);
    }
    for (size_t axis = 0; slides && axis < 2; ++axis)
      cycles_.insert({(is_adjoint ? node.types[0] : in[0]).sizes[axis + 1], node.numbers[kStrides + axis].value});
    for (size_t i = 0; i < node.reals.size(); ++i)
      node.reals[i] = real(column(nodes, [&](const OpenNode* each) { return each->reals[i].offset; }));
    if (node.op == Op::Constant) fit_constant(node, nodes);
    for (size_t i = 0; i < node.bodies.size(); ++i)
      fit_graph(node.bodies[i], column(nodes, [&](const OpenNode* each) { return &each->bodies[i]; }));
  }

  void fit_graph(OpenGraph& graph, const std::vector<const OpenGraph*>& graphs) {
    for (size_t i = 0; i < graph.parameters.size(); ++i) {
      for (size_t axis = 0; Size& open : graph.parameters[i].sizes) {
        open = size(column(graphs, [&](const OpenGraph* each) { return each->parameters[i].sizes[axis].value; }));
        ++axis;
      }
    }
    std::vector<OpenType> types = graph.parameters;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      OpenNode& node = graph.nodes[i];
      std::vector<OpenType> in;
      for (const size_t input : node.inputs) in.push_back(types[input]);
      fit_node(node, column(graphs, [&](const OpenGraph* each) { return &each->nodes[i]; }), in);
      types.insert(types.end(), node.types.begin(), node.types.end());
    }
  }

  const std::vector<const Variant*>& traces_;
  bool rounds_up_;
  Fit fit_;
  std::vector<Values> values_;
  std::map<Values, Size> known_;
  SizeList in_use_;
  SizeList near_;
  std::set<Fit::Cycle> cycles_;
};

}  // namespace

bool are_alike(const Variant& a, const Variant& b) { return are_alike(a.graph, b.graph); }

std::optional<Fit> fit(const std::vector<const Variant*>& traces, const Terms& axes, bool rounds_up) {
  try {
    return Fitter(traces, axes, rounds_up).fit();
  } catch (const Unexplained&) {
    return {};
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace tahr::portable

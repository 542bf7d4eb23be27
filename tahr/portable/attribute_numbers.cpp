#include "tahr/portable/attribute_numbers.h"

#include <algorithm>

#include "tahr/core/text.h"

namespace tahr::portable {
namespace {

struct Flattener {
  void operator()(double real) { parts.reals = {real}; }
  void operator()(const AxisList& axes) { append(axes); }
  void operator()(const Region& region) { append(region.starts, region.strides); }
  void operator()(DotSpec spec) { list(spec.transpose_a, spec.transpose_b); }
  void operator()(SortOrder order) { list(order); }
  void operator()(Combine combine) { list(combine); }
  void operator()(RecurrenceSpec spec) { list(spec.cell, spec.reverse); }
  void operator()(const CaseSpec& spec) { parts.bodies = spec.branches; }

  void operator()(const Window& window) {
    append(window.size, window.strides, window.dilation, window.pad_low, window.pad_high);
    list(window.groups);
  }

  void operator()(const ScanSpec& spec) {
    parts.bodies = {spec.body};
    list(spec.carries, spec.sequences, spec.length, spec.reverse);
  }

  void operator()(const CustomGradientSpec& spec) {
    parts.bodies = {spec.backward};
    list(spec.sources);
  }

  void operator()(const AttentionSpec& spec) {
    parts.reals = {spec.scale, spec.fill, spec.keep_factor};
    list(spec.is_causal, spec.zeroes_hidden);
  }

  void operator()(const auto& /*none*/) {}

  void list(auto... numbers) { (parts.numbers.push_back(static_cast<int64_t>(numbers)), ...); }
  void append(const auto&... ranges) { (std::ranges::copy(ranges, std::back_inserter(parts.numbers)), ...); }

  AttributeNumbers parts;
};

/// Hands out the parts in turn.
class PartReader {
 public:
  PartReader(Op op, const AttributeNumbers& parts) : op_(op), parts_(parts) {}

  Attribute whole() {
    Attribute attribute = read();
    if (numbers_ != parts_.numbers.size() || reals_ != parts_.reals.size() || bodies_ != parts_.bodies.size()) refuse();
    return attribute;
  }

 private:
  Attribute read() {
    const size_t count = parts_.numbers.size();
    switch (op_) {
      case Op::Normalize:
      case Op::LayerNorm: return real();
      case Op::Slice:
      case Op::Pad: return Region{several<int64_t>(count / 2), several<int64_t>(count / 2)};
      case Op::Dot: return DotSpec{flag(), flag()};
      case Op::ArgSort: return choice(SortOrder::Descending);
      case Op::Scatter: return choice(Combine::Mul);
      case Op::Recurrence: return RecurrenceSpec{choice(RecurrenceSpec::Cell::GruResetBefore), flag()};
      case Op::Attention: return AttentionSpec{real(), real(), real(), flag(), flag()};
      case Op::Scan:
      case Op::While: return ScanSpec{body(), number(), number(), number(), flag()};
      case Op::CustomGradient: return CustomGradientSpec{body(), number()};
      case Op::Case: bodies_ = parts_.bodies.size(); return CaseSpec{parts_.bodies};
      case Op::Iota:
      case Op::Broadcast:
      case Op::Transpose:
      case Op::Concatenate:
      case Op::Reverse: return several<int>(count);
      default: break;
    }
    const Family family = family_of(op_);
    if (family == Family::Reduction) return several<int>(count);
    if (family != Family::Product && family != Family::Pooling) return {};
    return Window{pair(), pair(), pair(), pair(), pair(), number()};
  }

  [[noreturn]] void refuse() const { fail("The op '{}' has settings that it doesn't take.", op_name(op_)); }

  template <class T>
  const T& next(const std::vector<T>& all, size_t& used) const {
    if (used == all.size()) refuse();
    return all[used++];
  }

  int number(int most = INT32_MAX) {
    const int64_t value = next(parts_.numbers, numbers_);
    if (value < 0 || value > most) refuse();
    return static_cast<int>(value);
  }

  template <class T>
  std::vector<T> several(size_t count) {
    std::vector<T> values;
    while (values.size() < count) values.push_back(number());
    return values;
  }

  template <class Enum>
  Enum choice(Enum last) {
    return static_cast<Enum>(number(static_cast<int>(last)));
  }

  bool flag() { return number(1) == 1; }
  Window::Pair pair() { return {number(), number()}; }
  double real() { return next(parts_.reals, reals_); }
  GraphPtr body() { return next(parts_.bodies, bodies_); }

  Op op_;
  const AttributeNumbers& parts_;
  size_t numbers_ = 0;
  size_t reals_ = 0;
  size_t bodies_ = 0;
};

}  // namespace

AttributeNumbers numbers_of(const Attribute& attribute) {
  Flattener flattener;
  std::visit(flattener, attribute);
  return flattener.parts;
}

Attribute attribute_of(Op op, const AttributeNumbers& parts) { return PartReader(op, parts).whole(); }

}  // namespace tahr::portable

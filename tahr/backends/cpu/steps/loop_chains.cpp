// Joins neighbouring instructions of a fused loop into chains.

#include <algorithm>
#include <map>
#include <set>

#include "tahr/backends/cpu/steps/loop_code.h"

namespace tahr::cpu {
namespace {

using simd::Link;
using Code = Link::Code;

/// Each value that a chain keeps takes a strip of the first-level cache.
constexpr size_t kLongestChain = 48;

/// Loops of this size stream from beyond the second-level cache, and ask for their lines this many bytes ahead.
constexpr int64_t kLeastPrefetchedElements = 1 << 17;
constexpr int64_t kPrefetchDistance = 2048;

bool is_register(const Place& place) { return place.value == Place::kRegister; }

bool is_same(const Place& a, const Place& b) { return a.value == b.value && a.offset == b.offset; }

/// Bytes in a register move at another pace than the words that share it, so they go block by block.
bool can_be_chained(const Instruction& instruction) {
  if (!instruction.suits_chain) return false;
  if (instruction.link == Code::Widen) return !is_register(instruction.in[0]);
  if (instruction.link == Code::Narrow) return !is_register(instruction.out);
  return instruction.kind == Instruction::Kind::Map || instruction.link == Code::Accumulate;
}

/// The code for when `x` holds this operand, and not the first.
Code with_operand_held(Code code, int operand) {
  if (operand == 0 || code == Code::Add || code == Code::Mul || code == Code::Equal) return code;
  if (code == Code::Select) return operand == 1 ? Code::KeepIf : Code::KeepUnless;
  return static_cast<Code>(static_cast<int>(code) - static_cast<int>(Code::Sub) + static_cast<int>(Code::SubFrom));
}

class Chainer {
 public:
  Chainer(LoopCode& code, int64_t size) : code_(code), size_(size) {
    for (size_t i = 0; i < code.body.size(); ++i) {
      for (const Place& place : operands_of(code.body[i])) {
        if (is_register(place)) last_read_[place.offset] = i;
      }
    }
  }

  void run() {
    const std::vector<Instruction>& body = code_.body;
    for (size_t begin = 0, end = 0; begin < body.size(); begin = end) {
      while (end < body.size() && end - begin < kLongestChain && can_be_chained(body[end])) ++end;
      const auto first_link = std::ssize(code_.links);
      if (end == begin) {
        code_.chained.push_back(body[end++]);
      } else {
        add_chain(begin, end);
        code_.chained.push_back({.kind = Instruction::Kind::Chain,
                                 .first_link = first_link,
                                 .length = std::ssize(code_.links) - first_link});
      }
    }
  }

 private:
  static std::span<const Place> operands_of(const Instruction& instruction) {
    return {instruction.in, static_cast<size_t>(instruction.arity)};
  }

  void add_chain(size_t begin, size_t end) {
    const size_t first_link = code_.links.size();
    if (size_ >= kLeastPrefetchedElements) add_prefetches(begin, end);
    held_.reset();
    for (size_t i = begin; i < end; ++i) add_links(code_.body[i]);
    localize(std::span(code_.links).subspan(first_link), end);
  }

  void add_prefetches(size_t begin, size_t end) {
    std::set<std::pair<int, int64_t>> seen;
    const auto prefetch = [&](Place place) {
      if (is_register(place) || place.scale != sizeof(float) || !seen.emplace(place.value, place.offset).second) return;
      place.offset += kPrefetchDistance;
      code_.links.push_back({Code::Prefetch, {place}});
    };
    for (size_t i = begin; i < end; ++i) {
      std::ranges::for_each(operands_of(code_.body[i]), prefetch);
      prefetch(code_.body[i].out);
    }
  }

  void add_links(const Instruction& instruction) {
    const std::span<const Place> operands = operands_of(instruction);
    LoopCode::Link link{.code = instruction.link, .kernel = instruction.map};
    int held = -1;
    if (link.code != Code::Call && link.code != Code::Load && link.code != Code::Widen) {
      // Which of 0 and -0 an extremum gives depends on the order.
      const auto usable = link.code == Code::Max || link.code == Code::Min ? operands.first(1) : operands;
      const auto found = std::ranges::find_if(usable, [&](const Place& in) { return held_ && is_same(in, *held_); });
      if (found == usable.end()) code_.links.push_back({Code::Load, {operands[0]}});
      held = found == usable.end() ? 0 : static_cast<int>(found - usable.begin());
      held_ = operands[held];
      link.code = with_operand_held(link.code, held);
    }
    for (int i = 0, next = 0; i < instruction.arity; ++i) {
      if (i != held) link.places[next++] = operands[i];
    }
    if (link.code == Code::Narrow || link.code == Code::Accumulate) {
      link.places[0] = instruction.out;
    } else {
      held_ = link.places[Link::kOutput] = instruction.out;
    }
    code_.links.push_back(link);
  }

  /// A register that nothing reads after the chain needs only a strip, and none if only `x` passes it on.
  void localize(std::span<LoopCode::Link> links, size_t end) {
    int64_t strips = 0;
    for (LoopCode::Link& writer : links) {
      std::optional<Place>& output = writer.places[Link::kOutput];
      if (!output || !is_register(*output) || last_read_[output->offset] >= end) continue;
      const Place strip{.value = Place::kStrip, .offset = strips * simd::kStrip * int64_t{sizeof(float)}};
      bool is_needed = writer.code == Code::Call;
      for (LoopCode::Link& reader : links) {
        for (int i = 0; i < Link::kOutput; ++i) {
          if (!reader.places[i] || !is_same(*reader.places[i], *output)) continue;
          reader.places[i] = strip;
          is_needed = true;
        }
      }
      output = is_needed ? std::optional(strip) : std::nullopt;
      if (is_needed) code_.strips = std::max(code_.strips, ++strips);
    }
  }

  LoopCode& code_;
  const int64_t size_;
  /// By a register's number, the last instruction that reads it.
  std::map<int64_t, size_t> last_read_;
  std::optional<Place> held_;
};

}  // namespace

Code link_code(Op op, DType dtype) {
  if (op == Op::Identity) return Code::Load;
  if (op == Op::Select) return Code::Select;
  if (op == Op::Less && dtype == DType::UInt32) return Code::UnsignedLess;
  if (dtype != DType::Float32) return Code::Call;
  switch (op) {
    case Op::Neg: return Code::Neg;
    case Op::Sqrt: return Code::Sqrt;
    case Op::Add: return Code::Add;
    case Op::Mul: return Code::Mul;
    case Op::Equal: return Code::Equal;
    case Op::Max: return Code::Max;
    case Op::Min: return Code::Min;
    case Op::Sub: return Code::Sub;
    case Op::Div: return Code::Div;
    case Op::Less: return Code::Less;
    case Op::LessEqual: return Code::LessEqual;
    default: return Code::Call;
  }
}

void add_chains(LoopCode& code, int64_t loop_size) { Chainer(code, loop_size).run(); }

}  // namespace tahr::cpu

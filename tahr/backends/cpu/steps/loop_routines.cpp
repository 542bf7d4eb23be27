// The code is AVX2 on a CPU with AVX-512 too, since these loops wait for memory and not for arithmetic.

#include "tahr/backends/cpu/steps/loop_routines.h"

#ifdef __x86_64__
#include <xbyak/xbyak.h>

#include <map>

#include "tahr/backends/cpu/simd/level.h"
#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"

namespace tahr::cpu {
namespace {

using Xbyak::Ymm;

/// A shorter loop wouldn't earn back the time to write its code.
constexpr int64_t kLeastRoutineElements = 512;

/// Loops of this size stream from beyond the second-level cache, and ask for their lines this many bytes ahead.
constexpr int64_t kLeastPrefetchedElements = 1 << 17;
constexpr int64_t kPrefetchDistance = 2048;

constexpr size_t kLongestRoutine = 96;
constexpr size_t kBytesOfInstruction = 320;

using Slot = std::pair<int, int64_t>;

Slot slot_of(const Place& place) { return {place.value, place.offset}; }
bool is_register(const Place& place) { return place.value == Place::kRegister; }

std::span<const Place> operands_of(const Instruction& instruction) {
  return {instruction.in, static_cast<size_t>(instruction.arity)};
}

void add_streams(const Instruction& instruction, std::vector<Place>& streams) {
  const auto add = [&](const Place& place) {
    if (!is_register(place) && std::ranges::count(streams, slot_of(place), slot_of) == 0) streams.push_back(place);
  };
  std::ranges::for_each(operands_of(instruction), add);
  add(instruction.out);
}

class Assembler : public Xbyak::CodeGenerator {
 public:
  Assembler(std::span<uint8_t> room, std::span<const Instruction> body, size_t first, size_t end,
            const std::vector<Place>& streams, bool prefetches)
      : CodeGenerator(room.size(), room.data()), body_(body), end_(end), streams_(streams) {
    for (size_t i = kScratchPointers; i < streams.size(); ++i) push(pointers_[i]);
    // The first pointer's register holds the address of them all.
    for (size_t i = streams.size(); i-- > 0;) mov(pointers_[i], ptr[rdi + i * sizeof(void*)]);
    xor_(eax, eax);
    Xbyak::Label turn;
    L(turn);
    for (size_t i = 0; prefetches && i < streams.size(); ++i) {
      if (streams[i].scale == sizeof(float)) prefetcht0(ptr[pointers_[i] + rax * 4 + kPrefetchDistance]);
    }
    for (lane_ = 0; lane_ < Routine::kStep; lane_ += 8) {
      for (now_ = first; now_ < end; ++now_) assemble(body[now_]);
      held_.clear();
    }
    add(rax, Routine::kStep);
    cmp(rax, rdx);
    jl(turn, T_NEAR);
    for (size_t i = streams.size(); i-- > kScratchPointers;) pop(pointers_[i]);
    vzeroupper();
    ret();
  }

 private:
  static constexpr size_t kScratchPointers = 6;
  /// The others hold an instruction's operands and what it needs meanwhile.
  static constexpr int kValueRegisters = 12;

  /// A value in a vector register. A mask stands for a bool by its sign bit.
  struct Held {
    Place place;
    int number;
    bool is_mask;
    bool is_stored;
  };

  Xbyak::Address address(const Place& place) {
    if (place.uniform) return ptr[rsi + place.offset];
    if (is_register(place)) return ptr[rsi + rax * 4 + (place.offset + lane_ * 4)];
    const auto stream = std::ranges::find(streams_, slot_of(place), slot_of) - streams_.begin();
    return ptr[pointers_[stream] + rax * static_cast<int>(place.scale) + lane_ * place.scale];
  }

  /// The first instruction from `from` on that reads what the place holds now, or else the body's size.
  size_t next_read(const Place& place, size_t from) const {
    for (size_t at = from; at < body_.size(); ++at) {
      if (std::ranges::count(operands_of(body_[at]), slot_of(place), slot_of) > 0) return at;
      if (slot_of(body_[at].out) == slot_of(place)) break;
    }
    return body_.size();
  }

  Held* find(const Place& place) { return held_.contains(slot_of(place)) ? &held_.at(slot_of(place)) : nullptr; }

  /// In its own register if it has one and is no mask, and otherwise in `spare`.
  Ymm words(const Place& place, const Ymm& spare) {
    const Held* held = find(place);
    if (held && !held->is_mask) return Ymm(held->number);
    held ? vpsrld(spare, Ymm(held->number), 31) : vmovups(spare, address(place));
    return spare;
  }

  Ymm mask(const Place& place, const Ymm& spare) {
    if (const Held* held = find(place); held && held->is_mask) return Ymm(held->number);
    vpslld(spare, words(place, spare), 31);
    return spare;
  }

  /// A free register. If there is none, the value that is needed last goes to its place.
  Ymm free_register() {
    for (int number = 0; number < kValueRegisters; ++number) {
      if (std::ranges::none_of(held_, [&](const auto& entry) { return entry.second.number == number; }))
        return Ymm(number);
    }
    const auto latest =
        std::ranges::max_element(held_, {}, [&](const auto& entry) { return next_read(entry.second.place, now_); });
    const Held evicted = latest->second;
    if (!evicted.is_stored) vmovups(address(evicted.place), words(evicted.place, ymm15));
    held_.erase(latest);
    return Ymm(evicted.number);
  }

  void assemble(const Instruction& instruction) {
    const Place& out = instruction.out;
    if (instruction.formula == Formula::Accumulate) {
      vaddps(ymm15, words(instruction.in[0], ymm15), address(out));
      vmovups(address(out), ymm15);
    } else if (instruction.formula == Formula::NarrowBool) {
      const Ymm bools = words(instruction.in[0], ymm15);
      vextracti128(xmm14, bools, 1);
      vpackusdw(xmm14, Xbyak::Xmm(bools.getIdx()), xmm14);
      vpackuswb(xmm14, xmm14, xmm14);
      vmovq(address(out), xmm14);
    } else {
      const Ymm result = free_register();
      const bool is_mask = compute(instruction, result);
      const bool is_stored = !is_register(out) || is_read_afterwards(out);
      held_.insert_or_assign(slot_of(out), Held{out, result.getIdx(), is_mask, is_stored});
      if (is_stored) vmovups(address(out), words(out, ymm15));
    }
    std::erase_if(held_, [&](const auto& entry) { return next_read(entry.second.place, now_ + 1) >= end_; });
  }

  bool is_read_afterwards(const Place& place) const {
    const auto writes = [&](const Instruction& later) { return slot_of(later.out) == slot_of(place); };
    return std::ranges::none_of(body_.subspan(now_ + 1, end_ - now_ - 1), writes) &&
           next_read(place, end_) < body_.size();
  }

  void set_sign_bits(const Ymm& to) {
    vpcmpeqd(to, to, to);
    vpslld(to, to, 31);
  }

  /// Gives whether the result is a mask.
  bool compute(const Instruction& instruction, const Ymm& out) {
    using enum Formula;
    const auto& [a, b, c] = instruction.in;
    const Formula formula = instruction.formula;
    const auto is_mask = [&](const Place& place) { return find(place) && find(place)->is_mask; };
    if (formula == WidenBool) {
      vpmovzxbd(out, address(a));
      vpxor(ymm15, ymm15, ymm15);
      vpcmpgtd(out, out, ymm15);
      return true;
    }
    if (formula == Select) {
      const Ymm condition = mask(a, ymm13);
      const Ymm if_true = words(b, ymm14);
      vblendvps(out, words(c, ymm15), if_true, condition);
      return false;
    }
    const bool on_masks = (formula == And || formula == Or) && (is_mask(a) || is_mask(b));
    const Ymm x = on_masks ? mask(a, ymm13) : words(a, ymm13);
    const Ymm y = instruction.arity < 2 ? ymm14 : on_masks ? mask(b, ymm14) : words(b, ymm14);
    switch (formula) {
      case Neg: set_sign_bits(y), vxorps(out, x, y); break;
      case Abs: set_sign_bits(y), vandnps(out, y, x); break;
      case Sqrt: vsqrtps(out, x); break;
      case ToFloat: vcvtdq2ps(out, x); break;
      case Add: vaddps(out, x, y); break;
      case Sub: vsubps(out, x, y); break;
      case Mul: vmulps(out, x, y); break;
      case Div: vdivps(out, x, y); break;
      case IntAdd: vpaddd(out, x, y); break;
      case IntSub: vpsubd(out, x, y); break;
      case And: vandps(out, x, y); return on_masks;
      case Or: vorps(out, x, y); return on_masks;
      case Max:
      case Min:
        formula == Max ? vmaxps(out, x, y) : vminps(out, x, y);
        vcmpunordps(ymm15, x, x);
        vblendvps(out, out, x, ymm15);
        break;
      case Equal: vcmpeqps(out, x, y); return true;
      case NotEqual: vcmpneqps(out, x, y); return true;
      case Less: vcmpltps(out, x, y); return true;
      case LessEqual: vcmpleps(out, x, y); return true;
      case IntEqual: vpcmpeqd(out, x, y); return true;
      case IntLess: vpcmpgtd(out, y, x); return true;
      case UnsignedLess:
        vpmaxud(out, x, y);
        vpcmpeqd(out, out, x);
        vpcmpeqd(ymm15, ymm15, ymm15);
        vpxor(out, out, ymm15);
        return true;
      case Not: vpxor(y, y, y), vpcmpeqd(out, x, y); return true;
      default: vmovaps(out, x);
    }
    return false;
  }

  /// The function's other arguments are in rsi and rdx, and rax counts the elements.
  const Xbyak::Reg64 pointers_[Routine::kMostStreams]{rdi, rcx, r8, r9, r10, r11, rbx, r12, r13, r14, r15};
  const std::span<const Instruction> body_;
  const size_t end_;
  const std::vector<Place>& streams_;
  std::map<Slot, Held> held_;
  size_t now_ = 0;
  int64_t lane_ = 0;
};

}  // namespace

/// Its memory is never writable and executable at once. Loops that come to the same bytes share them.
class MachineCode : public Xbyak::CodeGenerator {
 public:
  explicit MachineCode(const std::string& bytes)
      : CodeGenerator(bytes.size(), Xbyak::DontSetProtectRWE), bytes_(bytes) {
    db(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    setProtectModeRE();
  }

  ~MachineCode() override {
    const EngineLock lock;
    if (known()[bytes_].expired()) known().erase(bytes_);
    setProtectModeRW(false);
  }

  static std::shared_ptr<const MachineCode> of(const std::string& bytes) {
    const EngineLock lock;
    std::shared_ptr<const MachineCode> code = known()[bytes].lock();
    if (!code) known()[bytes] = code = std::make_shared<const MachineCode>(bytes);
    return code;
  }

 private:
  /// Never destroyed, since programs may outlive `main`.
  static std::map<std::string, std::weak_ptr<const MachineCode>>& known() {
    static auto& all = *new std::map<std::string, std::weak_ptr<const MachineCode>>;
    return all;
  }

  const std::string bytes_;
};

Routine::Routine(std::span<const Instruction> body, size_t first, size_t end, bool prefetches)
    : first_(first), end_(end) {
  for (size_t i = first; i < end; ++i) add_streams(body[i], streams_);
  std::vector<uint8_t> room((end - first + 2) * kBytesOfInstruction);
  const Assembler assembler(room, body, first, end, streams_, prefetches);
  code_ = MachineCode::of({reinterpret_cast<const char*>(room.data()), assembler.getSize()});
  entry_ = code_->getCode<decltype(entry_)>();
}

std::vector<Routine> routines_for(std::span<const Instruction> body, int64_t loop_size) {
  if (loop_size < kLeastRoutineElements || simd::level() < simd::Level::Avx2 || environment("TAHR_MACHINE_CODE") == "0")
    return {};
  std::vector<Routine> routines;
  for (size_t first = 0, end = 0; first < body.size(); first = std::max(end, first + 1)) {
    std::vector<Place> streams;
    for (end = first; end < body.size() && end - first < kLongestRoutine && body[end].formula != Formula::None; ++end) {
      add_streams(body[end], streams);
      if (streams.size() > Routine::kMostStreams) break;
    }
    if (end > first) routines.emplace_back(body, first, end, loop_size >= kLeastPrefetchedElements);
  }
  return routines;
}

}  // namespace tahr::cpu
#else
std::vector<tahr::cpu::Routine> tahr::cpu::routines_for(std::span<const Instruction>, int64_t) { return {}; }
#endif

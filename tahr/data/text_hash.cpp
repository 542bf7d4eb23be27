#include "tahr/data/text_hash.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tahr {
namespace {

using std::rotl;
using std::rotr;

constexpr uint64_t kFirstPrime = 0xc3a5c85c97cb3127;
constexpr uint64_t kSecondPrime = 0xb492b66fbe98f273;
constexpr uint64_t kThirdPrime = 0x9ae16a3b2f90404f;

/// The little-endian number in up to eight bytes. A negative place counts from the end.
uint64_t word(std::string_view text, ptrdiff_t place, size_t bytes = 8) {
  uint64_t value = 0;
  if (bytes > 0) std::memcpy(&value, text.data() + (place < 0 ? std::ssize(text) + place : place), bytes);
  return value;
}

uint64_t folded(uint64_t value) { return value ^ (value >> 47); }

uint64_t merged(uint64_t first, uint64_t second, uint64_t factor) {
  return folded((second ^ folded((first ^ second) * factor)) * factor) * factor;
}

uint64_t of_short(std::string_view text, uint64_t factor) {
  const size_t size = text.size();
  if (size == 0) return kThirdPrime;
  if (size < 4) {
    const uint64_t start = word(text, 0, 1) + (word(text, std::ssize(text) / 2, 1) << 8);
    return folded((start * kThirdPrime) ^ ((size + (word(text, -1, 1) << 2)) * kFirstPrime)) * kThirdPrime;
  }
  if (size < 8) return merged(size + (word(text, 0, 4) << 3), word(text, -4, 4), factor);
  const uint64_t head = word(text, 0) + kThirdPrime;
  const uint64_t tail = word(text, -8);
  return merged(rotr(tail, 37) * factor + head, (rotr(head, 25) + tail) * factor, factor);
}

/// From 17 to 64 bytes: the two words at each end, and beyond 32 bytes the next two as well.
uint64_t of_medium(std::string_view text, uint64_t factor) {
  const auto spread = [](uint64_t a, uint64_t b, uint64_t c, uint64_t d) { return rotr(a + b, 43) + rotr(c, 30) + d; };
  const uint64_t head = word(text, 0) * (text.size() > 32 ? kThirdPrime : kSecondPrime);
  const uint64_t tail = word(text, -8) * factor;
  const uint64_t ends = spread(head, word(text, 8), tail, word(text, -16) * kThirdPrime);
  const uint64_t outer = merged(ends, head + rotr(word(text, 8) + kThirdPrime, 18) + tail, factor);
  if (text.size() <= 32) return outer;
  const uint64_t third = word(text, 16) * factor;
  const uint64_t late = (ends + word(text, -32)) * factor;
  return merged(spread(third, word(text, 24), late, (outer + word(text, -24)) * factor),
                third + rotr(word(text, 24) + head, 18) + late, factor);
}

/// The state over blocks of 64 bytes.
struct Blocks {
  using Pair = std::array<uint64_t, 2>;

  static Pair of_half(std::string_view half, uint64_t a, uint64_t b) {
    const uint64_t start = a + word(half, 0);
    const uint64_t sum = start + word(half, 8) + word(half, 16);
    return {sum + word(half, 24), rotr(b + start + word(half, 24), 21) + rotr(sum, 44) + start};
  }

  void add(std::string_view block, uint64_t factor, uint64_t weight) {
    const uint64_t next_z = (rotr(x + y + front[0] + word(block, 8), 37) * factor) ^ (back[1] * weight);
    y = rotr(y + front[1] + word(block, 48), 42) * factor + front[0] * weight + word(block, 40);
    x = rotr(z + back[0], 33) * factor;
    z = next_z;
    front = of_half(block, front[1] * factor, z + back[0]);
    back = of_half(block.substr(32), x + back[1], y + word(block, 16));
  }

  uint64_t x;
  uint64_t y = 81 * kSecondPrime + 113;
  uint64_t z = folded(y * kThirdPrime + 113) * kThirdPrime;
  Pair front{};
  Pair back{};
};

uint64_t of_long(std::string_view text) {
  Blocks state{81 * kThirdPrime + word(text, 0)};
  for (size_t at = 0; at + 64 < text.size(); at += 64) state.add(text.substr(at), kSecondPrime, 1);
  const uint64_t factor = kSecondPrime + ((state.z & 0xff) << 1);
  state.back[0] += (text.size() - 1) % 64;
  state.front[0] += state.back[0];
  state.back[0] += state.front[0];
  state.add(text.substr(text.size() - 64), factor, 9);
  return merged(merged(state.front[0], state.back[0], factor) + folded(state.y) * kFirstPrime + state.z,
                merged(state.front[1], state.back[1], factor) + state.x, factor);
}

}  // namespace

uint64_t fingerprint64(std::string_view text) {
  const uint64_t factor = kThirdPrime + 2 * text.size();
  return text.size() <= 16 ? of_short(text, factor) : text.size() <= 64 ? of_medium(text, factor) : of_long(text);
}

uint64_t keyed_hash(std::string_view text, const std::array<uint64_t, 2>& key) {
  std::array<uint64_t, 4> v{key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d, key[0] ^ 0x6c7967656e657261,
                            key[1] ^ 0x7465646279746573};
  const auto mix = [&](int into, int from, int turn) {
    v[into] += v[from];
    v[from] = rotl(v[from], turn) ^ v[into];
  };
  const auto rounds = [&](int count) {
    for (int i = 0; i < count; ++i) {
      mix(0, 1, 13);
      mix(2, 3, 16);
      v[0] = rotl(v[0], 32);
      mix(2, 1, 17);
      mix(0, 3, 21);
      v[2] = rotl(v[2], 32);
    }
  };
  for (size_t at = 0; at <= text.size(); at += 8) {
    const size_t left = text.size() - at;
    const uint64_t next = word(text.substr(at), 0, std::min<size_t>(left, 8)) | (left < 8 ? text.size() << 56 : 0);
    v[3] ^= next;
    rounds(2);
    v[0] ^= next;
  }
  v[2] ^= 0xff;
  rounds(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

Array text_array(const std::vector<std::string>& texts) {
  const Array array = Array::empty({std::ssize(texts)}, DType::UInt64);
  std::ranges::transform(texts, array.data<uint64_t>(), fingerprint64);
  return array;
}

}  // namespace tahr

#include "tahr/formats/hdf5/checksums.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tahr::hdf5 {

uint32_t lookup3(std::string_view bytes) {
  std::array<uint32_t, 3> state{};
  state.fill(0xdeadbeef + static_cast<uint32_t>(bytes.size()));
  if (bytes.empty()) return state[2];
  while (true) {
    const size_t count = std::min<size_t>(12, bytes.size());
    for (size_t i = 0; i < count; ++i) state[i / 4] += uint32_t{static_cast<uint8_t>(bytes[i])} << i % 4 * 8;
    bytes.remove_prefix(count);
    if (bytes.empty()) break;
    for (size_t i = 0; const int turn : {4, 6, 8, 16, 19, 4}) {
      uint32_t& before = state[(i + 2) % 3];
      state[i % 3] = (state[i % 3] - before) ^ std::rotl(before, turn);
      before += state[++i % 3];
    }
  }
  for (size_t i = 2; const int turn : {14, 11, 25, 16, 4, 14, 24}) {
    const uint32_t before = state[(i + 2) % 3];
    state[i % 3] = (state[i % 3] ^ before) - std::rotl(before, turn);
    ++i;
  }
  return state[2];
}

uint32_t fletcher32(std::string_view bytes) {
  const auto folded = [](uint32_t sum) { return (sum & 0xffff) + (sum >> 16); };
  uint32_t low = 0;
  uint32_t high = 0;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    const uint32_t second = at + 1 < bytes.size() ? static_cast<uint8_t>(bytes[at + 1]) : 0;
    low = folded(low + (uint32_t{static_cast<uint8_t>(bytes[at])} << 8 | second));
    high = folded(high + low);
  }
  return high << 16 | low;
}

}  // namespace tahr::hdf5

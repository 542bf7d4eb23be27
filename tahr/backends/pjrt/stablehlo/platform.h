#pragma once

#include <cstdint>
#include <string_view>

namespace tahr::stablehlo {

/// Whose compiler a program is for. They differ in what they do well.
enum class Platform : uint8_t { Cpu, Gpu, Tpu };

/// From a PJRT client's name for it. One that isn't known counts as a TPU, which gets the plainest program.
inline Platform platform_named(std::string_view name) {
  return name == "cpu" ? Platform::Cpu : name == "cuda" || name == "rocm" ? Platform::Gpu : Platform::Tpu;
}

}  // namespace tahr::stablehlo

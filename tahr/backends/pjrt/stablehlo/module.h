#pragma once

#include <map>
#include <string>

#include "tahr/backends/pjrt/stablehlo/platform.h"
#include "tahr/graph/backend.h"

namespace tahr::stablehlo {

/// A program as StableHLO text.
struct Module {
  std::string text;
  /// Constants that are kept out of the text. They follow the program's arguments, whole on every device.
  Arrays constants;
  /// The path of the layer behind each location in the text.
  std::map<std::string, std::string> layers;
};

/// The program for one device, with marks from which XLA's partitioner makes one for `devices`.
Module emit(const Program& program, int devices, Platform platform = Platform::Cpu);

/// The program for one device of any kind, with all its constants in the text.
std::string emit_whole(const Program& program);

/// As `Backend::has_kernel`.
bool writes_whole(Op op);

/// Whether the devices share out the rows of such an argument.
bool is_split(const Shape& shape, Placement placement, int devices);

/// The rows that each device holds of a split argument. The last ones are padding if `devices` doesn't divide `rows`.
constexpr int64_t shard_rows(int64_t rows, int devices) { return (rows + devices - 1) / devices; }

}  // namespace tahr::stablehlo

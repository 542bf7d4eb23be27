#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

struct PJRT_NamedValue;

namespace tahr::pjrt {

/// A setting of a plugin's client, or a flag of its compiler. The plugin refuses a name or a type that it doesn't know.
struct Option {
  std::string name;
  std::variant<int64_t, bool, float, std::string, std::vector<int64_t>> value;
};

using Options = std::vector<Option>;

/// They point into `options`.
std::vector<PJRT_NamedValue> named_values(const Options& options);

/// XLA's CompileOptionsProto, for one replica with a partition on each of these devices. A flag is a bool or text.
std::string encode_compile_options(const std::vector<int>& device_ids, const Options& flags, bool tuples_arguments);

}  // namespace tahr::pjrt

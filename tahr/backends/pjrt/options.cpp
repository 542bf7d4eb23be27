#include "tahr/backends/pjrt/options.h"

#include <pjrt_c_api.h>

#include "tahr/core/protobuf.h"

namespace tahr::pjrt {

std::vector<PJRT_NamedValue> named_values(const Options& options) {
  std::vector<PJRT_NamedValue> values;
  for (const auto& [name, value] : options) {
    PJRT_NamedValue named{
        .struct_size = PJRT_NamedValue_STRUCT_SIZE, .name = name.data(), .name_size = name.size(), .value_size = 1};
    if (const auto* number = std::get_if<int64_t>(&value)) {
      named.type = PJRT_NamedValue_kInt64;
      named.int64_value = *number;
    } else if (const auto* truth = std::get_if<bool>(&value)) {
      named.type = PJRT_NamedValue_kBool;
      named.bool_value = *truth;
    } else if (const auto* fraction = std::get_if<float>(&value)) {
      named.type = PJRT_NamedValue_kFloat;
      named.float_value = *fraction;
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      named.type = PJRT_NamedValue_kString;
      named.string_value = text->data();
      named.value_size = text->size();
    } else {
      named.type = PJRT_NamedValue_kInt64List;
      named.int64_array_value = std::get<std::vector<int64_t>>(value).data();
      named.value_size = std::get<std::vector<int64_t>>(value).size();
    }
    values.push_back(named);
  }
  return values;
}

// The few fields that tahr sets are written directly, to need nothing of XLA's build.
std::string encode_compile_options(const std::vector<int>& device_ids, const Options& flags, bool tuples_arguments) {
  using proto::field;
  enum Whole { kTupledArguments = 2, kBuildOptions = 3, kFlagOverrides = 7 };
  enum Build { kDeviceOrdinal = 1, kReplicas = 4, kPartitions = 5, kUseSpmd = 6, kAssignment = 9, kUseShardy = 19 };
  enum Assignment { kReplicaCount = 1, kComputationCount = 2, kComputation = 3, kReplicaDevice = 1 };
  enum Override { kName = 1, kValue = 2, kText = 1, kBool = 2 };

  const auto count = static_cast<int64_t>(device_ids.size());
  std::string assignment = field(kReplicaCount, 1) + field(kComputationCount, count);
  for (const int id : device_ids) assignment += field(kComputation, field(kReplicaDevice, id));
  // A field that is left out reads as zero, and not as its documented default.
  std::string options = field(kTupledArguments, tuples_arguments) +
                        field(kBuildOptions, field(kDeviceOrdinal, -1) + field(kReplicas, 1) +
                                                 field(kPartitions, count) + field(kUseSpmd, count > 1) +
                                                 field(kAssignment, assignment) + field(kUseShardy, count > 1));
  for (const auto& [name, value] : flags) {
    const auto* text = std::get_if<std::string>(&value);
    options += field(kFlagOverrides, field(kName, name) + field(kValue, text ? field(kText, *text)
                                                                             : field(kBool, std::get<bool>(value))));
  }
  return options;
}

}  // namespace tahr::pjrt

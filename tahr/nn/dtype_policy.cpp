#include "tahr/nn/dtype_policy.h"

#include <atomic>

#include "tahr/core/text.h"

namespace tahr {
namespace {

std::atomic<DTypePolicy> global_policy;

}  // namespace

DTypePolicy::DTypePolicy(std::string_view name) {
  if (name.find("_from_") != std::string_view::npos) {
    fail("The dtype policy '{}' is quantized, and tahr doesn't run such layers. Save the model in float32.", name);
  }
  const bool is_mixed = name.starts_with("mixed_");
  if (is_mixed && name != "mixed_float16" && name != "mixed_bfloat16") {
    fail_unknown("dtype policy", name, {"mixed_float16", "mixed_bfloat16"});
  }
  compute = parse_dtype(is_mixed ? name.substr(name.find('_') + 1) : name);
  variable = is_mixed ? DType::Float32 : compute;
}

DTypePolicy DTypePolicy::from_config(const Config& stored) {
  if (stored.is_null()) return global();
  const Config& name = stored.is_dict() ? stored["config"]["name"] : stored;
  if (name.is_string()) return std::string_view(name.as_string());
  fail("The dtype policy {} is quantized, and tahr doesn't run such layers. Save the model in float32.", stored);
}

DTypePolicy DTypePolicy::global() { return global_policy; }

void DTypePolicy::set_global(const DTypePolicy& policy) {
  if (!is_float(policy.compute)) fail("The global dtype policy must be one of floats, and '{}' isn't.", policy.name());
  global_policy = policy;
}

std::string DTypePolicy::name() const {
  return sprint("{}{}", compute == variable ? "" : "mixed_", to_string(compute));
}

}  // namespace tahr

#include "tahr/runtime/strategy.h"

#include <atomic>
#include <map>
#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/graph/context.h"
#include "tahr/runtime/devices.h"

namespace tahr {
namespace {

struct Shared {
  std::map<std::string, std::shared_ptr<Backend>> backends;
  std::optional<Strategy> fallback;
  std::atomic<bool> default_splits = false;
};

/// Never destroyed: a plugin may already be unloading by the time that static destructors run.
Shared& shared() {
  static Shared& instance = *new Shared;
  return instance;
}

/// Every spelling of a device gets the same backend, and so the same variables and compiled programs.
std::shared_ptr<Backend> backend_for(const std::string& device) {
  const EngineLock lock;
  auto& backends = shared().backends;
  if (!backends.contains(device)) {
    const std::shared_ptr<Backend> opened = open_backend(device);
    backends.try_emplace(device, backends.try_emplace(opened->name(), opened).first->second);
  }
  return backends.at(device);
}

}  // namespace

Precision parse_precision(std::string_view name) {
  for (const Precision precision : {Precision::Float32, Precision::MixedBFloat16}) {
    if (name == to_string(precision)) return precision;
  }
  fail_unknown("precision", name, {"float32", "mixed_bfloat16"});
}

std::string_view to_string(Precision precision) {
  return precision == Precision::Float32 ? "float32" : "mixed_bfloat16";
}

Strategy::Strategy(const std::string& device, Precision precision, const Splitting& splitting)
    : Strategy(backend_for(device), precision, splitting) {}

Strategy::Strategy(std::shared_ptr<Backend> backend, Precision precision, const Splitting& splitting)
    : backend_(std::move(backend)), precision_(precision) {
  if (!splitting.splits()) return;
  if (devices_here() == 1 && device_count() > 1) {
    fail<DeviceError>(
        "Variables are split among the devices of one rank, and each rank has only one. Start one rank on each host, "
        "with all of its devices.");
  }
  splitting.check(devices_here());
  splitting_ = std::make_shared<const Splitting>(splitting);
}

std::optional<Strategy> Strategy::in_scope() {
  const std::shared_ptr<const Strategy>& scoped = TraceContext::current().strategy;
  return scoped ? std::optional(*scoped) : std::nullopt;
}

Strategy Strategy::current(const std::optional<Strategy>& remembered) {
  if (const auto& scoped = TraceContext::current().strategy) return *scoped;
  if (remembered) return *remembered;
  const EngineLock lock;
  if (!shared().fallback) {
    const std::string device = environment("TAHR_DEVICE");
    try {
      shared().fallback.emplace(device.empty() ? "auto" : device);
    } catch (Error& error) {
      if (!device.empty()) error.locate("TAHR_DEVICE");
      throw;
    }
  }
  return *shared().fallback;
}

std::optional<Strategy> Strategy::current_if_splitting() {
  if (const auto& scoped = TraceContext::current().strategy) return scoped->splitting_ ? in_scope() : std::nullopt;
  if (!shared().default_splits) return std::nullopt;
  return current();
}

void Strategy::set_default(const Strategy& strategy) {
  const EngineLock lock;
  shared().fallback = strategy;
  shared().default_splits = strategy.splitting().splits();
}

Strategy::Scope Strategy::scope() const { return Scope(*this); }

std::string Strategy::name() const { return backend_->name(); }

std::string Strategy::description() const {
  return backend_->description() + (precision_ == Precision::Float32 ? "" : sprint(" in {}", to_string(precision_))) +
         (splitting_ ? ", with split weights" : "");
}

int Strategy::device_count() const { return backend_->device_count(); }

int Strategy::devices_here() const { return device_count() / (backend_->spans_job() ? job::size() : 1); }

const Splitting& Strategy::splitting() const {
  static const Splitting& none = *new Splitting;
  return splitting_ ? *splitting_ : none;
}

Sharding Strategy::sharding_of(const VariableLayout& layout, const Shape& shape) const {
  return splitting_ ? splitting_->sharding_of(layout, shape, devices_here()) : Sharding();
}

bool Strategy::operator==(const Strategy& other) const {
  return backend_ == other.backend_ && precision_ == other.precision_ &&
         (splitting_ == other.splitting_ || splitting() == other.splitting());
}

Strategy::Scope::Scope(const Strategy& strategy)
    : Scoped(TraceContext::current().strategy, std::make_shared<const Strategy>(strategy)) {}

}  // namespace tahr

#include "tahr/runtime/strategy.h"

#include <map>
#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/graph/context.h"
#include "tahr/runtime/devices.h"

namespace tahr {
namespace {

struct Shared {
  std::map<std::string, std::shared_ptr<Backend>> backends;
  std::optional<Strategy> fallback;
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

Strategy::Strategy(const std::string& device, Precision precision) : Strategy(backend_for(device), precision) {}

Strategy::Strategy(std::shared_ptr<Backend> backend, Precision precision)
    : backend_(std::move(backend)), precision_(precision) {}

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

void Strategy::set_default(const Strategy& strategy) {
  const EngineLock lock;
  shared().fallback = strategy;
}

Strategy::Scope Strategy::scope() const { return Scope(*this); }

std::string Strategy::name() const { return backend_->name(); }

std::string Strategy::description() const {
  return backend_->description() + (precision_ == Precision::Float32 ? "" : sprint(" in {}", to_string(precision_)));
}

int Strategy::device_count() const { return backend_->device_count(); }

Strategy::Scope::Scope(const Strategy& strategy)
    : Scoped(TraceContext::current().strategy, std::make_shared<const Strategy>(strategy)) {}

}  // namespace tahr

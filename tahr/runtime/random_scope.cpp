#include "tahr/runtime/random_scope.h"

#include <utility>

#include "tahr/runtime/trace.h"

namespace tahr {

RandomScope::RandomScope(Choose choose, Tensor anchor)
    : choose_(std::move(choose)),
      current_(TraceContext::current().recording.random, this),
      anchor_(TraceContext::current().recording.noise_anchor, std::move(anchor)) {}

std::optional<SeedGenerator> RandomScope::resolve(const std::optional<SeedGenerator>& given) {
  RandomScope* scope = TraceContext::current().recording.random;
  if (!scope) return given;
  if (given && (!given->has_state() || is_reset_by_step(given->state()))) return given;
  const bool is_given = given && given->state() != SeedGenerator::global().state();
  return scope->choose_(is_given ? given : std::nullopt);
}

bool is_reset_by_step(const Variable& variable) {
  if (!Trace::is_staging()) return false;
  const auto found = std::ranges::find(Trace::current()->variables, variable, &Trace::Versions::variable);
  return found != Trace::current()->variables.end() && found->versions.size() > 1 && found->versions[1].has_value();
}

}  // namespace tahr

#include "tahr/runtime/jit.h"

#include "tahr/core/engine_lock.h"
#include "tahr/runtime/step.h"

namespace tahr {

struct JitFunction::State {
  StepCache steps;
  std::optional<Strategy> strategy = Strategy::in_scope();
};

JitFunction::JitFunction(std::string name, Body body)
    : state_(std::make_shared<State>(StepCache(std::move(name), std::move(body)))) {}

Logs JitFunction::operator()(const Tensors& arguments) const {
  if (Trace::current()) return state_->steps.function()(arguments);
  const Strategy strategy = Strategy::current(state_->strategy);
  const Strategy::Scope scope(strategy);
  Logs results;
  if (TraceContext::current().open_tapes > 0) {
    Trace::assign_together([&] { results = state_->steps.function()(arguments); });
    return results;
  }
  const Feed feed = Feed::of_tensors(arguments, strategy);
  const std::shared_ptr<const CompiledStep> step = state_->steps.compiled_for(feed);
  const Program& program = step->traced().program;
  for (const auto& [name, output] : step->run(feed)) {
    const TensorType& type = program.graph.results[program.updates.size() + results.size()].type();
    results.emplace_back(name, stored_constant(type, {strategy.backend(), {output}}));
  }
  return results;
}

int JitFunction::compile_count() const {
  const EngineLock lock;
  return state_->steps.compile_count();
}

}  // namespace tahr

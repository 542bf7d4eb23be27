#include "tahr/runtime/jit.h"

#include "tahr/core/engine_lock.h"
#include "tahr/runtime/evaluate.h"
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
  for (const auto& [name, output] : state_->steps.run(Feed(evaluate(arguments), strategy))) {
    results.emplace_back(name, constant(output->read()));
  }
  return results;
}

int JitFunction::compile_count() const {
  const EngineLock lock;
  return state_->steps.compile_count();
}

}  // namespace tahr

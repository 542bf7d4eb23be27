#include <cstring>

#include "tahr/backends/reference/reference.h"

#include "tahr/backends/cpu/steps/step.h"

namespace tahr::cpu {
namespace {

/// Calls a function between two steps of a plan, on the plan's own memory. Ranks exchange their sums this way, and
/// ops without a kernel run so.
class HostCallStep : public PlanStep {
 public:
  HostCallStep(const Operation& operation, std::function<Arrays(const Arrays&)> function)
      : inputs_(operation.inputs),
        outputs_(operation.outputs),
        types_(types_of(operation.node->inputs)),
        function_(std::move(function)) {}

  void run(const Addresses& frame) override {
    Arrays arguments;
    for (const auto& [dtype, shape] : types_) {
      arguments.push_back(shape.elements() == 0 ? Array::empty(shape, dtype)
                                                : Array::view(shape, dtype, frame.at(inputs_[arguments.size()]), {}));
    }
    const Arrays results = function_(arguments);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (results[i].size() > 0) std::memcpy(frame.at(outputs_[i]), results[i].bytes(), results[i].byte_count());
    }
  }

 private:
  const std::vector<View> inputs_;
  const std::vector<View> outputs_;
  const std::vector<TensorType> types_;
  const std::function<Arrays(const Arrays&)> function_;
};

}  // namespace

StepPtr make_host_call(const Operation& operation) {
  return std::make_unique<HostCallStep>(operation, *operation.node->as<HostSpec>().function);
}

StepPtr make_plain(const Operation& operation) {
  const Tensor copy = clone(*operation.node, parameters_like(operation.node->inputs)).front();
  return std::make_unique<HostCallStep>(operation,
                                        [copy](const Arrays& in) { return reference::evaluate_node(copy.node(), in); });
}

}  // namespace tahr::cpu

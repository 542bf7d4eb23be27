#include <algorithm>
#include <cstring>
#include <numeric>

#include "tahr/backends/cpu/plan.h"

namespace tahr::cpu {
namespace {

/// Runs the plan of its body once for each row, or while the first carry is true. The carries are updated in place, in
/// the loop's own results.
class ScanStep : public PlanStep {
 public:
  ScanStep(const Operation& operation, const Settings& settings)
      : inputs_(operation.inputs),
        outputs_(operation.outputs),
        spec_(operation.node->as<ScanSpec>()),
        is_while_(operation.op == Op::While) {
    std::vector<Layout> layouts;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const View& input = inputs_[i];
      const Shape& shape = operation.node->inputs[i].shape();
      const bool is_sequence = i >= carries() && i < carries() + spec_.sequences;
      const Strides strides = is_sequence && shape.elements() > 0 ? *input.layout.strides_for(shape) : Strides();
      layouts.push_back(strides.empty() ? Layout::dense(shape.elements())
                                        : Layout::of(shape.from(1), {strides.begin() + 1, strides.end()}));
      row_bytes_.push_back(strides.empty() ? 0 : strides[0] * input.width);
      if (i < carries()) may_continue(operation, i);
    }
    for (const TensorType& type : operation.node->types) output_bytes_.push_back(type.byte_count());
    std::vector<int> updates(carries());
    std::iota(updates.begin(), updates.end(), 0);
    body_ = std::make_unique<Plan>(*spec_.body, layouts, updates, settings);
    spec_.body.reset();
    reserve(body_->workspace_bytes());
  }

  void run(const Addresses& frame) override {
    body_->attach(frame.scratch);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const bool is_carry = i < carries();
      if (is_carry) move_bytes(frame.at(outputs_[i]), frame.at(inputs_[i]), output_bytes_[i]);
      body_->set_parameter(i, frame.at(is_carry ? outputs_[i] : inputs_[i]));
    }
    for (int64_t step = 0; is_while_ ? *frame.at(outputs_[0]) != std::byte{0} : step < spec_.length; ++step) {
      const int64_t t = spec_.reverse ? spec_.length - 1 - step : step;
      for (size_t i = carries(); i < carries() + spec_.sequences; ++i) {
        body_->set_parameter(i, frame.at(inputs_[i]) + t * row_bytes_[i]);
      }
      for (size_t i = carries(); i < outputs_.size(); ++i) {
        body_->set_result(i, frame.at(outputs_[i]) + t * (output_bytes_[i] / spec_.length));
      }
      body_->run();
    }
  }

 private:
  size_t carries() const { return static_cast<size_t>(spec_.carries); }

  const std::vector<View> inputs_;
  const std::vector<View> outputs_;
  ScanSpec spec_;
  const bool is_while_;
  /// For each input, the distance from one row to the next.
  std::vector<int64_t> row_bytes_;
  std::vector<size_t> output_bytes_;
  std::unique_ptr<Plan> body_;
};

/// Runs the plan of one branch. They all share the step's scratch memory.
class CaseStep : public PlanStep {
 public:
  CaseStep(const Operation& operation, const Settings& settings)
      : inputs_(operation.inputs), outputs_(operation.outputs) {
    size_t most = 0;
    for (const GraphPtr& branch : operation.node->as<CaseSpec>().branches) {
      branches_.push_back(std::make_unique<Plan>(*branch, std::vector<Layout>(), std::vector<int>(), settings));
      most = std::max(most, branches_.back()->workspace_bytes());
    }
    reserve(most);
  }

  void run(const Addresses& frame) override {
    Plan& branch = *branches_[std::min<size_t>(*frame.at<uint32_t>(inputs_[0]), branches_.size() - 1)];
    branch.attach(frame.scratch);
    for (size_t i = 1; i < inputs_.size(); ++i) branch.set_parameter(i - 1, frame.at(inputs_[i]));
    for (size_t i = 0; i < outputs_.size(); ++i) branch.set_result(i, frame.at(outputs_[i]));
    branch.run();
  }

 private:
  const std::vector<View> inputs_;
  const std::vector<View> outputs_;
  std::vector<std::unique_ptr<Plan>> branches_;
};

}  // namespace

StepPtr make_case(const Operation& operation, const Settings& settings) {
  return std::make_unique<CaseStep>(operation, settings);
}

StepPtr make_scan(const Operation& operation, const Settings& settings) {
  return std::make_unique<ScanStep>(operation, settings);
}

}  // namespace tahr::cpu

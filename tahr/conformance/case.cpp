#include "tahr/conformance/case.h"

#include "tahr/conformance/cases/list.h"
#include "tahr/graph/autodiff.h"

namespace tahr::conformance {
namespace {

DType with_floats(DType dtype, DType floats) { return is_float(dtype) ? floats : dtype; }

Tensors floats_among(Tensors tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return !is_float(tensor.dtype()); });
  return tensors;
}

}  // namespace

Sample normal(const Shape& shape, double mean, double deviation) {
  return {{DType::Float32, shape}, [=](HostRandom& random, int64_t) { return mean + deviation * random.normal(); }};
}

Sample uniform(const Shape& shape, double low, double high) {
  return {{DType::Float32, shape}, [=](HostRandom& random, int64_t) { return low + (high - low) * random.uniform(); }};
}

Sample whole(const Shape& shape, int64_t low, int64_t high, DType dtype) {
  return {{dtype, shape},
          [=](HostRandom& random, int64_t) { return static_cast<double>(low + random.below(high - low + 1)); }};
}

Sample flags(const Shape& shape) { return whole(shape, 0, 1, DType::Bool); }

Sample listed(const Shape& shape, const std::vector<double>& values, DType dtype) {
  return {{dtype, shape}, [=](HostRandom&, int64_t index) { return values[index % std::ssize(values)]; }};
}

Arrays Case::inputs(DType floats) const {
  threefry::Words key{};
  for (const char letter : name) key = threefry::hash(key, {static_cast<uint32_t>(letter), 0});
  HostRandom random(key);
  Arrays arrays;
  for (const auto& [type, element] : samples) {
    const Array drawn = Array::empty(type.shape, DType::Float64);
    int64_t index = 0;
    for (double& value : drawn.values<double>()) value = element(random, index++);
    arrays.push_back(drawn.astype(type.dtype).astype(with_floats(type.dtype, floats)));
  }
  return arrays;
}

Graph Case::trace(DType floats) const {
  Tensors parameters;
  for (const Sample& sample : samples) {
    parameters.push_back(parameter({with_floats(sample.type.dtype, floats), sample.type.shape}));
  }
  return {parameters, function(parameters)};
}

Case Case::with_gradients() const {
  Case extended = *this;
  for (const Tensor& y : floats_among(trace().results)) extended.samples.push_back(normal(y.shape()));
  extended.function = [forward = function, count = samples.size()](const Tensors& inputs) {
    const Tensors own(inputs.begin(), inputs.begin() + count);
    const Tensors xs = floats_among(own);
    Tensors results = forward(own);
    const Tensors ys = floats_among(results);
    Tensors cotangents;
    for (const Tensor& y : ys) cotangents.push_back(ops::cast(inputs[count + cotangents.size()], y.dtype()));
    const Tensors gradients = vjp(ys, cotangents, xs);
    for (size_t i = 0; i < xs.size(); ++i) {
      results.push_back(gradients[i].defined() ? gradients[i] : ops::zeros_like(xs[i]));
    }
    return results;
  };
  return extended;
}

void CaseList::add(const std::string& name, const Samples& samples, Several function, const Checks& checks) {
  cases.push_back({name, samples, function, checks});
}

void CaseList::add(const std::string& name, const Samples& samples, One function, const Checks& checks) {
  cases.push_back({name, samples, [function](In x) { return Tensors{function(x)}; }, checks});
}

const std::vector<Case>& op_cases() {
  static const std::vector<Case> cases = [] {
    CaseList list;
    add_elementwise_cases(list);
    add_movement_cases(list);
    add_reduction_cases(list);
    add_dot_cases(list);
    add_window_cases(list);
    add_composite_cases(list);
    add_scan_cases(list);
    add_recurrence_cases(list);
    add_attention_cases(list);
    add_control_cases(list);
    add_ordering_cases(list);
    add_library_cases(list);
    add_type_cases(list);
    return list.cases;
  }();
  return cases;
}

}  // namespace tahr::conformance

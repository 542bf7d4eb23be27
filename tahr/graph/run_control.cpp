#include "tahr/graph/run_control.h"

#include <cstring>

namespace tahr {

Arrays run_control(const Node& node, const Arrays& inputs,
                   const std::function<Arrays(size_t, const Arrays&)>& run_body) {
  if (node.op == Op::Case) {
    const auto branch = static_cast<uint32_t>(inputs[0].data<int32_t>()[0]);
    return run_body(std::min<size_t>(branch, node.as<CaseSpec>().branches.size() - 1),
                    {inputs.begin() + 1, inputs.end()});
  }
  const ScanSpec& spec = node.as<ScanSpec>();
  Arrays arguments = inputs;
  Arrays results(inputs.begin(), inputs.begin() + spec.carries);
  for (size_t i = results.size(); i < node.types.size(); ++i)
    results.push_back(Array::empty(node.types[i].shape, node.types[i].dtype));
  for (int64_t step = 0; node.op == Op::While ? results[0].item() != 0 : step < spec.length; ++step) {
    const int64_t t = spec.reverse ? spec.length - 1 - step : step;
    for (int i = spec.carries; i < spec.carries + spec.sequences; ++i) {
      arguments[i] = inputs[i].rows(t, t + 1).reshape(inputs[i].shape().from(1));
    }
    const Arrays next = run_body(0, arguments);
    for (int i = 0; i < std::ssize(next); ++i) {
      if (i < spec.carries) {
        results[i] = arguments[i] = next[i];
      } else {
        std::memcpy(results[i].rows(t, t + 1).bytes(), next[i].bytes(), next[i].byte_count());
      }
    }
  }
  return results;
}

}  // namespace tahr

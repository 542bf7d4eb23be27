#include "tahr/runtime/host_op.h"

#include "tahr/core/text.h"
#include "tahr/graph/node.h"
#include "tahr/runtime/id_check.h"

namespace tahr {

Tensors host_op(const std::string& name, const std::function<Arrays(const Arrays&)>& function, const Tensors& inputs,
                const std::vector<TensorType>& results) {
  if (results.empty() || !function) fail("The host op '{}' needs a function, and at least one result.", name);
  const auto is_wide_input = [](const Tensor& input) { return is_wide(input.dtype()); };
  std::vector<TensorType> types = results;
  for (TensorType& type : types)
    type.dtype = std::ranges::any_of(inputs, is_wide_input) ? type.dtype : graph_dtype(type.dtype);
  const std::string place = current_origin().layer ? sprint("{}: ", current_origin().path()) : "";
  const auto checked = [=](const Arrays& arguments) {
    Arrays outputs = function(arguments);
    if (outputs.size() != types.size()) {
      fail("{}The host op '{}' declares {}, and returned {}.", place, name, count_of(types.size(), "result"),
           outputs.size());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i] || outputs[i].shape() != types[i].shape) {
        fail("{}The host op '{}' declares the shape {} for result {}, and returned {}.", place, name, types[i].shape, i,
             outputs[i].shape());
      }
      outputs[i] = narrow(outputs[i], types[i].dtype);
    }
    return outputs;
  };
  return make_node(Op::HostCall, inputs, types,
                   HostSpec{name, std::make_shared<const std::function<Arrays(const Arrays&)>>(checked)});
}

Tensor host_op(const std::string& name, const std::function<Array(const Array&)>& function, const Tensor& x) {
  return host_op(name, [=](const Arrays& inputs) { return Arrays{function(inputs.front())}; }, {x}, {x.type()}).front();
}

}  // namespace tahr

#include "tahr/inspect/samples.h"

#include "tahr/core/text.h"

namespace tahr {

std::vector<TensorType> input_types(const Subject& model, const Data& data, int64_t rows, int64_t length) {
  if (rows < 1 || length < 1) fail("Expected a batch size and a length of 1 or more, and got {} and {}.", rows, length);
  std::vector<TensorType> types;
  for (const Array& array : data) types.push_back({step_dtype(array), array.shape().with(0, rows)});
  if (!data.empty()) return types;
  if (model.inputs.empty())
    fail("The model '{}' doesn't say what shape its inputs have. Give it some data.", model.name);
  for (const auto& [name, input] : model.inputs) {
    Shape shape = input.shape.with(0, rows);
    std::ranges::replace(shape, kAnySize, length);
    types.push_back({input.dtype, shape});
  }
  return types;
}

std::optional<int64_t> fixed_batch_size(const Subject& model) {
  const int64_t size = model.inputs.empty() ? kAnySize : model.inputs.front().second.shape[0];
  return size == kAnySize ? std::nullopt : std::optional(size);
}

}  // namespace tahr

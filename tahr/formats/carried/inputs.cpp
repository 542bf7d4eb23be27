#include "tahr/formats/carried/inputs.h"

#include <algorithm>

#include "tahr/core/text.h"

namespace tahr::carried {
namespace {

/// Those of a call with one dictionary of tensors.
std::vector<std::string> keys_of(const Tree& positional, size_t count) {
  if (!positional.is_list() || positional.as_list().size() != 1 || !positional.as_list()[0].is_dict()) return {};
  std::vector<std::string> keys;
  for (const auto& [key, value] : positional.as_list()[0].as_dict()) {
    if (value.is_tensor()) keys.push_back(key);
  }
  std::ranges::sort(keys);
  return keys.size() == count ? keys : std::vector<std::string>();
}

bool is_complete(const std::vector<TensorType>& types) {
  return std::ranges::all_of(types,
                             [](const TensorType& type) { return std::ranges::count(type.shape, kAnySize) == 0; });
}

}  // namespace

bool ModelInputs::are_known(const Model& model) { return model.impl().graph() || !model.impl().sample.inputs.empty(); }

bool ModelInputs::are_open_in(const portable::OpenFunction& function) const {
  const auto is_kept = [](int64_t size, portable::Size traced) { return size != kAnySize || traced.is_term; };
  return std::ranges::equal(
      promised, function.variants.front().argument_types(),
      [&](const Shape& shape, const auto& type) { return std::ranges::equal(shape, type.sizes, is_kept); });
}

std::vector<std::string> output_names(const Model& model, std::vector<std::string> keys) {
  if (model.impl().graph() && model.outputs().size() == keys.size()) return model.output_names();
  if (std::ranges::count(keys, "") == 0) return keys;
  if (model.impl().sample.output_names.size() == keys.size()) return model.impl().sample.output_names;
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = sprint("output_{}", i + 1);
  return keys;
}

ModelInputs::ModelInputs(const Model& model) {
  ModelImpl& impl = model.impl();
  if (!are_known(model)) fail("The inputs of '{}' aren't known yet. Give it an Input, or call it once.", model.name());
  const bool is_declared = impl.graph() != nullptr;
  types = is_declared ? types_of(model.inputs()) : impl.sample.inputs;
  if (!is_declared) options = {.keywords = impl.sample.keywords, .positional = impl.sample.positional};
  names = is_declared ? model.input_names() : keys_of(options.positional, types.size());
  has_keys = is_declared ? !impl.options().input_keys.empty() : !names.empty();
  if (names.empty() && impl.sample.input_names.size() == types.size()) names = impl.sample.input_names;
  while (names.size() < types.size()) names.push_back(sprint("input_{}", names.size() + 1));
  const StepLayout layout{
      .kind = StepKind::Predict, .inputs = types.size(), .keys = {.nesting = impl.sample.keys.nesting}};
  predict = [model, layout](const Tensors& x) {
    // Tracing is no use of the model.
    const Scoped kept(model.impl().sample, model.impl().sample);
    return model.impl().step(layout).function()(x);
  };

  for (const TensorType& type : types) {
    if (type.shape.empty()) fail("An input of '{}' has no axis for the rows.", model.name());
    promised.push_back(is_declared ? type.shape : type.shape.with(0, kAnySize));
  }
  const bool has_fixed_rows =
      std::ranges::any_of(types, [](const TensorType& type) { return type.shape[0] != kAnySize; });
  if (is_declared && !has_fixed_rows) return;
  examples = {is_complete(types) ? portable::shapes_of(types) : portable::find_examples(predict, types).front()};
  for (TensorType& type : types)
    type.shape = is_declared ? type.shape.with(0, kAnySize) : Shape(type.shape.size(), kAnySize);
}

}  // namespace tahr::carried

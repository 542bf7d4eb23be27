#include "tahr/formats/functions.h"

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/formats/carried/cargo.h"
#include "tahr/portable/generalize.h"

namespace tahr {
namespace {

Cargo::Function function_of(const Model& model, const std::string& name) {
  const EngineLock lock;
  const auto& functions = Cargo::of(model).functions;
  if (functions.empty()) fail("The model '{}' has no functions. Add them when it is exported.", model.name());
  if (!functions.contains(name)) fail_unknown("function", name, function_names(model));
  return functions.at(name);
}

}  // namespace

void add_function(const Model& model, const std::string& name, const JitFunction::Body& body,
                  const std::vector<TensorType>& arguments) {
  const EngineLock lock;
  const Scoped kept(model.impl().sample, model.impl().sample);
  try {
    portable::OpenFunction function = portable::generalize(body, arguments);
    const auto is_open = [](int64_t size) { return size == kAnySize; };
    for (size_t i = 0; const portable::OpenType& type : function.variants.front().argument_types()) {
      if (std::ranges::equal(arguments[i++].shape, type.sizes, {}, is_open, &portable::Size::is_term)) continue;
      fail("It does other things at each size of its argument {}, {}. Give that a fixed shape.", i - 1,
           arguments[i - 1]);
    }
    Cargo::of(model).add_function(name, std::move(function));
  } catch (const InputError& error) {
    fail("The function '{}' can't be saved as a graph. {}", name, error.what());
  }
}

JitFunction get_function(const Model& model, const std::string& name) { return function_of(model, name).compiled; }

std::vector<TensorType> function_arguments(const Model& model, const std::string& name) {
  return function_of(model, name).open.argument_types();
}

std::vector<std::string> function_names(const Model& model) {
  const EngineLock lock;
  std::vector<std::string> names;
  for (const auto& named : Cargo::of(model).functions) names.push_back(named.first);
  return names;
}

}  // namespace tahr

#include "tahr/formats/carried/cargo.h"

#include "tahr/core/text.h"

namespace tahr {

Cargo& Cargo::of(const Model& model) {
  std::shared_ptr<Cargo>& cargo = model.impl().cargo;
  if (!cargo) cargo = std::make_shared<Cargo>();
  return *cargo;
}

void Cargo::add_function(const std::string& name, portable::OpenFunction open) {
  const JitFunction compiled(name, [name, open](const Tensors& arguments) {
    const OriginScope scope(name);
    try {
      return open(arguments);
    } catch (Error& error) {
      error.locate(sprint("In the function '{}'", name));
      throw;
    }
  });
  functions.insert_or_assign(name, Function{std::move(open), compiled});
}

}  // namespace tahr

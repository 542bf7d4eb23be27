#pragma once

#include <map>
#include <string>

#include "tahr/formats/carried/code.h"
#include "tahr/runtime/jit.h"

namespace tahr {

/// The functions that a model's file carries beside its layers.
struct Cargo {
  struct Function {
    portable::OpenFunction open;
    JitFunction compiled;
  };

  /// A loss that tahr has no class for, with a function for each kind of targets and predictions.
  struct CarriedLoss {
    /// The name of its class or function, and the options of a class.
    std::string label;
    Config options;
    std::string name;
    std::string reduction;
    std::vector<portable::OpenFunction> functions;
  };

  static Cargo& of(const Model& model);

  void add_function(const std::string& name, portable::OpenFunction open);

  std::map<std::string, Function> functions;
  /// Those that the model was loaded with.
  std::vector<CarriedLoss> losses;
  /// What earlier saves traced. One trace shows whether it still holds, where making it anew takes dozens.
  std::map<std::string, portable::OpenFunction> traced;
};

}  // namespace tahr

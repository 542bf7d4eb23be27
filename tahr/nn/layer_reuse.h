#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "tahr/graph/context.h"
#include "tahr/nn/layer.h"
#include "tahr/runtime/random.h"

namespace tahr {

/// The variables of a function that makes its layers anew each time that it runs, as an Estimator's `model_fn` does.
struct ReusedVariables {
  Named<Variable> variables;
  Named<SeedGenerator> generators;
};

/// One run of such a function. While it lives, automatic names start afresh on this thread, and a new layer gets the
/// variables that the layer of the same name had before.
class LayerReuse {
 public:
  /// While a layer from outside the function builds itself, what it makes is its own.
  struct Building : Scoped<LayerReuse*> {
    explicit Building(const LayerImpl& layer) : Scoped(TraceContext::current().reuse, maker_of(layer)) {}
  };

  explicit LayerReuse(ReusedVariables& store) : store_(store) {}

  /// Null if there is none.
  static LayerReuse* current() { return TraceContext::current().reuse; }

  /// Notes a layer that is being made, and gives its name.
  std::string claim_name(const LayerImpl& layer, std::string given, const std::string& class_name);

  /// These give what to use in place of a new variable or generator.
  static Variable reuse(const LayerImpl& owner, const Variable& fresh);
  static SeedGenerator reuse(const LayerImpl& owner, const SeedGenerator& fresh);

  void note_call(LayerImpl& layer);

  /// The layers that ran, at every depth, and each once.
  Layers called;
  /// Whether the function asked a layer for its `losses`.
  bool losses_were_read = false;

 private:
  static LayerReuse* maker_of(const LayerImpl& layer);

  /// `stem` at first, and then "stem_1", "stem_2".
  std::string numbered(const std::string& stem);

  ReusedVariables& store_;
  Scoped<LayerReuse*> watching_{TraceContext::current().reuse, this};
  std::unordered_map<std::string, int> counts_;
  std::unordered_set<std::string> given_names_;
  std::unordered_set<const LayerImpl*> made_;
  std::unordered_set<const LayerImpl*> called_;
};

}  // namespace tahr

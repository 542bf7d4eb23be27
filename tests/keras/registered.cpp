// Prints the registered names of each kind as JSON, so that the tests can demand a case for each.

#include <cstdio>

#include "tahr/nn/activations.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/nn/loss.h"
#include "tahr/nn/metric.h"
#include "tahr/nn/optimizer.h"
#include "tahr/nn/regularizers.h"
#include "tahr/nn/schedules.h"

int main() {
  using namespace tahr;
  const std::pair<const char*, const NameIndex&> kinds[] = {
      {"layers", layer_registry()},
      {"activations", ActivationKind::registry()},
      {"initializers", InitializerKind::registry()},
      {"regularizers", RegularizerKind::registry()},
      {"constraints", ConstraintKind::registry()},
      {"losses", loss_registry()},
      {"metrics", metric_registry()},
      {"optimizers", optimizer_registry()},
      {"schedules", ScheduleKind::registry()},
  };
  Config names;
  for (const auto& [kind, index] : kinds) names.set(kind, Config::list_of(index.names()));
  std::puts(names.dump().c_str());
}

#include "tahr/ops/seed_argument.h"

#include "tahr/core/text.h"
#include "tahr/ops/helpers.h"
#include "tahr/runtime/random_scope.h"

namespace tahr {

template <>
SeedGenerator Argument<SeedGenerator>::from(const Tree& tree) {
  if (tree.is_tensor()) return SeedGenerator::from_key(tree.as_tensor());
  if (tree.is_int()) {
    const SeedGenerator generator(tree.as_int());
    // A step would otherwise keep this generator, and advance it on each run.
    generator.state().assign(generator.state().array());
    return generator;
  }
  const auto* given = tree.is_opaque() ? std::any_cast<SeedGenerator>(&tree.as_opaque().object) : nullptr;
  if (!given) fail("Expected a whole number, a SeedGenerator or a key, and got {}.", tree);
  return *given;
}

template <>
Tree Argument<SeedGenerator>::to(const SeedGenerator& value) {
  return Tree::Opaque{value, [](const std::any& object) -> Config {
                        return std::any_cast<SeedGenerator>(object).state().array().data<uint32_t>()[0];
                      }};
}

SeedGenerator generator_for(const Seed& seed) { return RandomScope::resolve(seed).value_or(SeedGenerator::global()); }

}  // namespace tahr

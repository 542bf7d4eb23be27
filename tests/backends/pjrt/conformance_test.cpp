// The op cases and random graphs on real XLA. Compiling is nearly all of the time.

#include <gtest/gtest.h>

#include "tahr/backends/pjrt/discovery.h"
#include "tahr/conformance/check.h"

namespace tahr {
namespace {

/// Runs every `stride`th op case, and `graphs` random graphs.
void expect_conformance(int devices, size_t stride, uint32_t graphs) {
  const std::shared_ptr<Backend> backend = pjrt::open("xla-cpu", devices);
  const std::vector<conformance::Case>& cases = conformance::op_cases();
  for (size_t i = 0; i < cases.size(); i += stride)
    EXPECT_EQ(conformance::check(cases[i], *backend, Placement::Batch), "");
  for (uint32_t seed = 0; seed < graphs; ++seed) {
    EXPECT_EQ(conformance::check(conformance::random_case(seed), *backend, Placement::Batch), "");
  }
}

TEST(XlaConformance, OneDevice) { expect_conformance(1, 1, 10); }
TEST(XlaConformance, ThreeDevices) { expect_conformance(3, 9, 3); }

TEST(XlaConformance, ExtremesOnTwoDevices) {
  const std::shared_ptr<Backend> backend = pjrt::open("xla-cpu", 2);
  for (const conformance::Case& op_case : conformance::op_cases()) {
    if (!op_case.name.starts_with("extremes")) continue;
    EXPECT_EQ(conformance::check(op_case, *backend, Placement::Batch), "");
  }
}

TEST(SlowXlaConformance, OneDevice) { expect_conformance(1, 1, 200); }
TEST(SlowXlaConformance, ThreeDevices) { expect_conformance(3, 1, 60); }
TEST(SlowXlaConformance, EightDevices) { expect_conformance(8, 1, 130); }

}  // namespace
}  // namespace tahr

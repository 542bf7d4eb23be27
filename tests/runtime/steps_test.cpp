// Variables, jit, strategies and host ops, on each kind of backend.

#include <future>

#include "tahr/graph/ops.h"
#include "tahr/ops/control.h"
#include "tahr/runtime/host_op.h"
#include "tahr/runtime/jit.h"
#include "tahr/runtime/step.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

class Steps : public ::testing::TestWithParam<const char*> {
 protected:
  const Strategy::Scope scope{Strategy(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(On, Steps, ::testing::Values("reference", "cpu", "xla-cpu:3"));

Array floats(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

Array reversed(const Array& x) {
  Array result = x.copy();
  std::ranges::reverse(result.values<float>());
  return result;
}

TEST_P(Steps, AVariableOwnsItsValue) {
  const Array source = floats({1, 2});
  const Variable v(source);
  source.data<float>()[0] = 9;
  v.array().data<float>()[1] = 9;
  const Tensor before = v.value();
  v.assign_add(floats({10, 20}));
  EXPECT_EQ(v.array(), floats({11, 22}));
  EXPECT_EQ(before.array(), floats({1, 2}));
  EXPECT_EQ(grad(v * v, Variables{v})[0].array(), floats({22, 44}));
  EXPECT_TRUE(refuses([&] { v.assign(floats({1})); }, {"(2,)", "(1,)"}));
}

TEST_P(Steps, AnInitialValueIsMadeOnlyWhenNeededAndComesBackOnReset) {
  int made = 0;
  const Variable v({DType::Float32, {}}, [&] { return ++made, Array({}, {5.0}); }, "v", true);
  const auto step = jit([&] { v.assign_sub(1); });
  EXPECT_EQ(made, 0);
  step();
  step();
  EXPECT_EQ(v.item(), 3);
  v.reset();
  step();
  EXPECT_EQ(v.item(), 4);
}

TEST_P(Steps, AssignmentsTakeEffectInOrderAndNeverAlias) {
  const Variable a(floats({1, 2})), b(floats({3, 4})), c(floats({0, 0}));
  const auto swap = jit([&] {
    const Tensor old = a;
    a.assign(b);
    b.assign(old);
    c.assign(b);
    return old;
  });
  const Tensor first = swap();
  jit([&] { b.assign_add(10); })();
  EXPECT_EQ(c.array(), floats({1, 2}));
  swap();
  EXPECT_EQ(first.array(), floats({1, 2}));
  EXPECT_EQ(a.array(), floats({11, 12}));
  EXPECT_EQ(b.array(), floats({3, 4}));
}

TEST_P(Steps, GradientDescentFindsTheMean) {
  const Variable w(Array({}, {0.0F})), unused(floats({1}));
  const auto step = jit([&](Tensor x) {
    const Tensor loss = ops::mean(ops::square(x - w));
    const Tensors gradients = grad(loss, Variables{w, unused});
    w.assign_sub(0.25 * gradients[0]);
    return Logs{{"loss", loss}, {"other", gradients[1]}};
  });
  Logs logs;
  for (int i = 0; i < 30; ++i) logs = step(floats({1, 2, 3, 6}));
  EXPECT_NEAR(w.item(), 3, 1e-5);
  EXPECT_NEAR(logs["loss"].item(), 3.5, 1e-5);
  EXPECT_EQ(logs["other"].item(), 0);
  EXPECT_EQ(step.compile_count(), 1);
  EXPECT_TRUE(refuses([&] { logs["los"]; }, {"Did you mean 'loss'"}));
}

TEST_P(Steps, AHostOpSplitsTheStep) {
  const Variable w(floats({1, 2, 3, 4}));
  const auto step = jit([&](Tensor x) {
    const Tensor once = host_op("reverse", reversed, x * w);
    w.assign_add(host_op("reverse", reversed, once + x));
    return Tensors{once, x + 1};
  });
  const Tensors results = step(floats({1, 1, 2, 2}));
  EXPECT_EQ(results[0].array(), floats({8, 6, 2, 1}));
  EXPECT_EQ(results[1].array(), floats({2, 2, 3, 3}));
  EXPECT_EQ(w.array(), floats({4, 6, 10, 13}));
  EXPECT_EQ(host_op("reverse", reversed, floats({1, 2})).array(), floats({2, 1}));
}

TEST_P(Steps, AHostOpThatFailsLeavesVariablesAsTheyWere) {
  const Variable w(floats({1, 2}));
  const auto step = jit([&] {
    w.assign_add(1);
    return host_op("shorten", [](const Array& x) { return x.rows(0, 1); }, w);
  });
  EXPECT_TRUE(refuses([&] { step(); }, {"'shorten'", "(2,)", "(1,)"}));
  EXPECT_EQ(w.array(), floats({1, 2}));
}

TEST_P(Steps, RepeatingOnTheDeviceEqualsRunningOneByOne) {
  for (const bool with_host_op : {false, true}) {
    const Variable total(floats({0, 0})), factor(floats({2, 3}));
    const StepFunction step = [&](const Tensors& batch) {
      total.assign(total * factor + (with_host_op ? host_op("same", &Array::copy, batch[0]) : batch[0]));
      return Logs{{"sum", ops::sum(total)}};
    };
    const auto thrice = jit([&](Tensor a, Tensor b, Tensor c) { return repeat_step(step, {{a}, {b}, {c}}); });
    EXPECT_EQ(thrice(floats({1, 1}), floats({2, 2}), floats({3, 3}))["sum"].item(), 29);
    EXPECT_EQ(total.array(), floats({11, 18}));
  }
}

TEST(HostOps, HaveNoGradientAndRunInALoop) {
  const Variable w(floats({1, 2}));
  EXPECT_TRUE(refuses([&] { grad(host_op("sort", reversed, w), Variables{w}); }, {"'sort'", "gradient"}));
  EXPECT_EQ(grad(host_op("sort", reversed, stop_gradient(w)) * w, Variables{w})[0].array(), floats({2, 1}));
  const auto body = [](const Tensors& carries, const Tensors&) {
    return ScanResult{{host_op("sort", reversed, carries[0])}, {}};
  };
  EXPECT_EQ(scan(body, {w}, {}, {.length = 3}).carries[0].array(), floats({2, 1}));
}

TEST(Jit, CompilesOnceForEachShapeTypeStrategyAndFlag) {
  const Flag doubles(true), unread(true);
  const auto inner = jit([&](Tensor x) { return doubles.get() ? x * 2 : x; });
  const auto step = jit([&](Tensor x) { return ops::sum(inner(x)); });
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(step(floats({1, 2})).item(), 6);
    EXPECT_EQ(step(floats({1, 2, 3})).item(), 12);
    EXPECT_EQ(step(Array({2}, {1, 2})).dtype(), DType::Int32);
    doubles.set(false);
    unread.set(false);
    EXPECT_EQ(step(floats({1, 2})).item(), 3);
    doubles.set(true);
    const auto scope = Strategy("reference", Precision::MixedBFloat16).scope();
    EXPECT_EQ(step(floats({1, 2})).item(), 6);
    EXPECT_EQ(step.compile_count(), 5);
  }
  EXPECT_EQ(inner.compile_count(), 0);
}

TEST(Jit, WarnsOnceOfAShapeThatKeepsChanging) {
  const Warnings warnings;
  const auto step = jit([](Tensor a, Tensor b) { return a + ops::sum(b); }, "encode");
  for (int length = 1; length < 20; ++length) {
    step(floats({1}), Array::zeros({2, length}));
    EXPECT_EQ(warnings.messages.size(), length < 9 ? 0U : 1U);
  }
  for (const char* part : {"'encode'", "argument 1", "(2, 8) to (2, 9)"}) {
    EXPECT_NE(warnings.messages.at(0).find(part), std::string::npos) << warnings.messages[0];
  }
}

TEST(Jit, AValueCannotBeReadOrCarriedOutOfAStep) {
  EXPECT_TRUE(refuses([] { jit([](Tensor x) { x.item(); })(floats({1})); }, {"no value", "ops::where"}));
  Tensor escaped;
  jit([&](Tensor x) { escaped = x; })(floats({1}));
  EXPECT_TRUE(refuses([&] { escaped.item(); }, {"no value"}));
  EXPECT_TRUE(refuses([&] { jit([&](Tensor x) { return x + escaped; })(floats({1})); }, {"another jit function"}));
}

TEST(Jit, IdsAreCheckedOnEveryRun) {
  const auto step = jit([](Tensor ids) {
    require_ids(ops::cast(ids, DType::Int32), {.limit = 3, .noun = "label", .advice = "Add classes."});
    return ids;
  });
  step(floats({0, 2}));
  EXPECT_TRUE(refuses([&] { step(floats({0, 3})); }, {"label", "0 to 2", "row 1 has 3", "Add classes."}));
  EXPECT_TRUE(refuses([&] { step(floats({0.5, 1})); }, {"row 0 has 0.5"}));
  EXPECT_TRUE(refuses([] { narrow(Array({1}, {1LL << 31}), DType::Int32); }, {"int32", "2147483648"}));
}

TEST(Strategies, ScopesNestAndBelongToTheirThread) {
  const Strategy outer("reference"), inner("cpu", Precision::MixedBFloat16);
  const auto scope = outer.scope();
  {
    const auto nested = inner.scope();
    EXPECT_EQ(Strategy::current(outer), inner);
    EXPECT_FALSE(std::async(std::launch::async, &Strategy::in_scope).get());
  }
  EXPECT_EQ(Strategy::current(), outer);
  EXPECT_EQ(Strategy("XLA-CPU:1"), Strategy("xla-cpu"));
  EXPECT_EQ(Strategy("xla-cpu:3").device_count(), 3);
  EXPECT_TRUE(refuses([] { parse_precision("bfloat16"); }, {"mixed_bfloat16"}));
}

TEST(Strategies, AFunctionRemembersTheScopeThatItWasMadeIn) {
  std::string traced_on;
  const auto step = [&] {
    const auto scope = Strategy("reference").scope();
    return jit([&] { traced_on = Strategy::current().name(); });
  }();
  step();
  EXPECT_EQ(traced_on, "reference");
  const auto scope = Strategy("xla-cpu").scope();
  step();
  EXPECT_EQ(traced_on, "xla-cpu");
}

TEST(Strategies, AVariableFollowsItsStepFromDeviceToDevice) {
  const Variable count(Array({}, {0}));
  const auto step = jit([&] { count.assign_add(1); });
  for (const char* device : {"cpu", "xla-cpu:3", "reference", "xla-cpu", "xla-cpu:3", "cpu"}) {
    const auto scope = Strategy(device).scope();
    step();
  }
  EXPECT_EQ(count.item(), 6);
}

}  // namespace
}  // namespace tahr::testing

// Branches, loops of a computed length, and gradients of one's own.

#include "tahr/ops/control.h"

#include "tahr/conformance/cases/list.h"
#include "tahr/ops/convolutions.h"

namespace tahr::conformance {
namespace {

using namespace ops;

/// Takes an index, a matrix and weights. One branch would give NaN, and one computes nothing.
Tensors three_ways(In x) {
  return switch_case(
      x[0],
      {[&] { return Tensors{tanh(matmul(x[1], x[2])), sum(x[2])}; }, [&] { return Tensors{x[1], Tensor(2.0)}; },
       [&] { return Tensors{sqrt(-1 - square(x[1])), sum(x[1])}; }, [&] { return Tensors{softmax(x[1]), max(x[2])}; }});
}

/// Writes a row of a cache at each turn, and reads all of it.
Tensors filling_a_cache(In x) {
  const auto turn = [&](In state) {
    const Tensor row = tanh(matmul(mean(state[1], 0, true), x[1]) + 1);
    return Tensors{state[0] + 1, slice_update(state[1], stack({state[0], Tensor(0)}), row)};
  };
  return while_loop([&](In state) { return state[0] < x[2]; }, turn, {0, x[0]});
}

Tensors collatz(In x) {
  const auto turn = [](In state) {
    const Tensor& n = state[0];
    return Tensors{
        cond(
            mod(n, 2) == 0, [&] { return Tensors{floor_divide(n, 2)}; }, [&] { return Tensors{3 * n + 1}; })[0],
        state[1] + 1};
  };
  return while_loop([](In state) { return state[0] > 1; }, turn, {x[0], 0});
}

}  // namespace

void add_control_cases(CaseList& list) {
  for (const int index : {-1, 1, 7}) {
    const Samples samples{listed({}, {static_cast<double>(index)}, DType::Int32), normal({3, 5}), normal({5, 5})};
    list.add("switch_" + std::to_string(index + 1), samples, three_ways);
  }
  list.add("cond_inside_a_scan", {normal({3}), normal({6, 3})}, [](In x) {
    const auto step = [](In state, In row) {
      return ScanResult{cond(sum(row[0]) > 0, [&] { return Tensors{tanh(state[0] + row[0])}; }, [&] { return state; })};
    };
    return scan(step, {x[0]}, {x[1]}).carries;
  });
  for (const int turns : {0, 1, 6}) {
    list.add("while_fills_a_cache_" + std::to_string(turns), {normal({7, 5}), normal({5, 5}), whole({}, turns, turns)},
             filling_a_cache, kValues);
  }
  list.add("while_with_a_branch", {whole({}, 27, 27)}, collatz);
  list.add(
      "while_swaps_its_state", {normal({19}), normal({19}), whole({}, 3, 3)},
      [](In x) {
        return fori_loop(0, x[2], [](const Tensor& i, In state) { return Tensors{state[1], state[0] + i}; },
                         {x[0], x[1]});
      },
      kValues);
  list.add("vectorized_loops", {whole({9}, 1, 30)}, [](In x) { return vectorized_map(collatz, x); });
  list.add("vectorized_products", {normal({4, 3, 5}), normal({5, 2}), whole({4}, 0, 2)}, [](In x) {
    return vectorized_map([&](In row) { return Tensors{take(matmul(row[0], x[1]), row[1], 0), sort(row[0], 0)}; },
                          {x[0], x[2]});
  });
  list.add("unrolled_loop", {normal({3, 12, 2})}, [](In x) {
    // Slices with gaps between them, some twice and some overlapping.
    Tensor total = sum(x[0] * x[0], 1);
    for (const int64_t start : {9, 1, 2, 3, 6, 3, 7, 1, 2, 5, 9})
      total = total * 0.5 + sum(sin(slice_axis(x[0], 1, start, start + 1 + start % 2)), 1);
    return total;
  });
  list.add("associative_scan", {normal({11, 3})}, [](In x) {
    return associative_scan([](In a, In b) { return Tensors{a[0] * b[0], a[1] * b[0] + b[1]}; }, {sigmoid(x[0]), x[0]});
  });
  list.add("remat", {normal({3, 5}), normal({5, 5})},
           [](In x) { return remat([&] { return Tensors{tanh(matmul(sin(x[0]), x[1]))}; }); });
  list.add(
      "custom_gradient", {normal({3, 5})},
      [](In x) {
        return custom_gradient(
            [](In y) { return WithGradient{{round(y[0])}, [y](In up) { return Tensors{up[0] * cos(y[0])}; }}; }, x);
      },
      kCompared);

  list.add("windows_of_one_axis", {normal({2, 9, 3}), normal({3, 3, 2})}, [](In x) {
    return Tensors{conv(x[0], x[1], 2, "same"), max_pool(x[0], 2), average_pool(x[0], 3, 2, "same")};
  });
  list.add("windows_of_three_axes", {normal({2, 4, 5, 3, 2}), normal({2, 3, 2, 2, 2})}, [](In x) {
    return Tensors{conv(x[0], x[1], 2, "same"), conv_transpose(x[0], x[1], 2), max_pool(x[0], 2),
                   average_pool(x[0], 3, 2, "same")};
  });
}

}  // namespace tahr::conformance

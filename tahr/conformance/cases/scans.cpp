#include "tahr/conformance/cases/list.h"

#include "tahr/ops/control.h"

namespace tahr::conformance {
namespace {

using namespace ops;

Tensors all_of(ScanResult result) {
  result.carries.insert(result.carries.end(), result.outputs.begin(), result.outputs.end());
  return result.carries;
}

/// Takes a state, a sequence, and the weights and bias that the body captures.
ScanResult recurrence(In x, bool reverse = false) {
  const auto step = [&](In state, In row) {
    const Tensor next = tanh(matmul(state[0], x[2] * 0.5) + row[0] + x[3]);
    return ScanResult{{next}, {next}};
  };
  return scan(step, {x[0]}, {x[1]}, {.reverse = reverse});
}

Samples recurrence_samples(int64_t length) {
  return {normal({2, 5}), normal({length, 2, 5}), normal({5, 5}, 0, 0.5), normal({5})};
}

/// Takes a sequence, its mask, and the recurrent weights.
Tensors masked_lstm(In x) {
  const auto step = [&](In state, In row) {
    const Tensors gates = split(row[0] + matmul(state[0], x[2]), 4, -1);
    const Tensor cell = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
    const Tensor hidden = sigmoid(gates[3]) * tanh(cell);
    return ScanResult{{where(row[1], hidden, state[0]), where(row[1], cell, state[1])}, {hidden}};
  };
  const Tensor start = zeros({x[0].size(1), x[2].size(0)}, x[0].dtype());
  return all_of(scan(step, {start, start}, {x[0], x[1]}));
}

/// The inner body captures a tensor from outside both loops, and one from the outer body.
Tensors nested(In x) {
  const auto outer = [&](In total, In matrix) {
    const Tensor gate = sigmoid(total[0]);
    const auto inner = [&](In state, In row) {
      return ScanResult{{tanh(state[0] * x[2] + row[0]) * gate}, {state[0]}};
    };
    return scan(inner, total, matrix, {.reverse = true});
  };
  return all_of(scan(outer, {x[0]}, {x[1]}));
}

/// Each carry takes another's old value, so that writing one in place too early shows.
Tensors rotating(In x) {
  const auto step = [](In state, In) {
    return ScanResult{{state[1], state[2], state[0] * 0.5 + state[1]}, {state[2]}};
  };
  return all_of(scan(step, x, {}, {.length = 5}));
}

/// Results that are the body's own parameters, captured tensors, constants, or the same twice.
Tensors uncomputed(In x) {
  const auto step = [&](In state, In row) {
    const Tensor twice = row[0] * 2;
    return ScanResult{{state[0], row[0], x[2], twice},
                      {row[0], x[2], ones_like(row[0]), twice, twice, state[1] * state[2]}};
  };
  return all_of(scan(step, {x[0], x[0], x[0], x[0]}, {x[1], x[1]}));
}

/// Counts its steps, and looks rows up by the count.
Tensors counting(In x) {
  const auto step = [&](In state, In) {
    const Tensor row = take(x[0], state[0]);
    return ScanResult{{state[0] + 1, state[1] * 0.5 + row, !state[2]}, {state[0], state[2], row > 0}};
  };
  return all_of(scan(step, {0, x[1], false}, {}, {.length = x[0].size(0)}));
}

Tensors with_composites(In x) {
  const auto step = [&](In state, In row) {
    const Tensor next = softmax(layer_norm(state[0] + row[0], x[2], x[3], 1e-3));
    return ScanResult{{next}, {channel_moments(next).variance}};
  };
  return all_of(scan(step, {x[0]}, {x[1]}));
}

/// One captured tensor is computed from another, whose gradient then has two ways to come.
Tensors related_captures(In x) {
  const Tensor derived = sin(x[1]);
  const auto step = [&](In state, In row) {
    return ScanResult{{tanh(state[0] * derived + row[0] * x[1] + sum(x[0], 0))}};
  };
  return scan(step, {x[1]}, {x[0]}).carries;
}

}  // namespace

void add_scan_cases(CaseList& list) {
  list.add("scan_recurrence", recurrence_samples(4), [](In x) { return all_of(recurrence(x)); });
  list.add("scan_reversed", recurrence_samples(4), [](In x) { return all_of(recurrence(x, true)); });
  list.add("scan_one_step", recurrence_samples(1), [](In x) { return all_of(recurrence(x)); });
  list.add("scan_last_state_alone", recurrence_samples(3), [](In x) { return recurrence(x).carries; });
  list.add("scan_outputs_alone", recurrence_samples(3), [](In x) { return recurrence(x).outputs; });
  list.add("scan_long", recurrence_samples(150), [](In x) { return all_of(recurrence(x)); }, kCompared);
  list.add("scan_after_scan", recurrence_samples(3), [](In x) {
    const ScanResult first = recurrence(x);
    return all_of(recurrence({first.carries[0], first.outputs[0], x[2], x[3]}, true));
  });
  list.add("scan_masked_lstm", {normal({4, 3, 20}), flags({4, 3, 1}), normal({5, 20}, 0, 0.5)}, masked_lstm);
  list.add("scan_nested", {normal({3}), normal({3, 4, 3}), normal({3})}, nested);
  list.add("scan_rotating_carries", {normal({19}), normal({19}), normal({19})}, rotating);
  list.add("scan_uncomputed_results", {normal({3}), normal({4, 3}), normal({3})}, uncomputed);
  list.add("scan_integer_carries", {normal({5, 3}), normal({3})}, counting);
  list.add("scan_with_composites", {normal({2, 5}), normal({3, 2, 5}), normal({5}), normal({5})}, with_composites);
  list.add("scan_related_captures", {normal({4, 3}), normal({3})}, related_captures);
  list.add("scan_of_scalars_without_carries", {normal({7}), normal({})}, [](In x) {
    return scan([&](In, In row) { return ScanResult{{}, {sin(row[0] * x[1])}}; }, {}, {x[0]}).outputs;
  });
  list.add("scan_of_empty_rows", {normal({0, 5}), normal({3, 0, 5}), normal({5, 5}), normal({5})},
           [](In x) { return all_of(recurrence(x)); });
}

}  // namespace tahr::conformance

#pragma once

// The arithmetic of recurrent layers, and the composites Recurrence and RecurrenceGrad.

#include <functional>
#include <vector>

#include "tahr/graph/ops/building.h"

namespace tahr {

/// The weights are laid out as in Keras. The bias, the mask and the dropouts may be undefined.
struct RecurrenceOperands {
  /// (batch, time, features)
  Tensor x;
  Tensor kernel;
  Tensor recurrent_kernel;
  Tensor bias;
  /// Bool (batch, time). A step where it is false keeps the states as they are.
  Tensor mask;
  /// Factors that hold for all steps: (n, batch, features) and (n, batch, units), where n is one
  /// or the number of gates.
  Tensor input_dropout;
  Tensor state_dropout;
  Tensors states;
};

struct RecurrenceActivations {
  std::function<Tensor(const Tensor&)> output = [](const Tensor& x) { return ops::tanh(x); };
  std::function<Tensor(const Tensor&)> gate = [](const Tensor& x) { return ops::sigmoid(x); };
};

/// The output of every step, (batch, time, units) in the order of `x`, and then the last states. With tanh and sigmoid
/// it is one Recurrence node, and with other activations a scan.
Tensors recur(const RecurrenceOperands& operands, RecurrenceSpec spec, const RecurrenceActivations& activations = {});

namespace recurrence {

/// The operands of a Recurrence, where an absent one is empty. A RecurrenceGrad has the same, then the cotangents of
/// the last states, and then that of the outputs, which may be empty.
enum Operand : uint8_t { kX, kKernel, kRecurrentKernel, kBias, kMask, kInputDropout, kStateDropout, kStates };

/// The results of a RecurrenceGrad: the gradients of the first four operands, and from here those of the states. That
/// of `x` is empty unless it is wanted.
inline constexpr int kStateGradients = kMask;

inline int operand_count(const RecurrenceSpec& spec) { return kStates + spec.states(); }

/// Whether two nodes, each a Recurrence or a RecurrenceGrad, are about the same pass over the same sequences.
bool is_same_run(const Node& a, const Node& b);

/// The Recurrence that a node is, or is the gradient of, on these operands of the node.
Tensors forward(const Node& node, const Tensors& inputs);

}  // namespace recurrence

constexpr bool is_recurrence(Op op) { return op == Op::Recurrence || op == Op::RecurrenceGrad; }

/// Writes the two composites as scans. A gradient uses the forward scan that this has already written, if any.
class RecurrenceDecomposer {
 public:
  Tensors decompose(const Node& node, const Tensors& inputs);

 private:
  struct Run {
    /// Of the Recurrence that the scan stands for.
    Tensor composite;
    Tensors operands;
    Tensors results;
  };

  const Run& run_of(const Node& node, const Tensors& inputs);

  std::vector<Run> runs_;
};

}  // namespace tahr

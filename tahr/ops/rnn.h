#pragma once

#include "tahr/graph/ops/scan.h"

namespace tahr::ops {

struct RnnOptions {
  /// (batch, time). A step where it is false keeps the states, and repeats the output before it.
  Tensor mask;
  bool zero_output_for_mask = false;
  bool go_backwards = false;
  /// Applies the cell once for each step, and makes no loop.
  bool unroll = false;
};

struct RnnResult {
  /// (batch, time, ...), in the order in which the steps ran.
  Tensors outputs;
  Tensors last_outputs;
  Tensors states;
};

/// Runs any recurrent cell over sequences of (batch, time, ...). The cell takes the states and one step of each
/// sequence, and gives the next states and its outputs. One that amounts to an LSTM or a GRU gets their kernels.
RnnResult rnn(const ScanBody& cell, const Tensors& sequences, const Tensors& states, const RnnOptions& options = {});

}  // namespace tahr::ops

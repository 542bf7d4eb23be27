#include "tahr/graph/passes/recurrent_patterns.h"

#include <unordered_set>

#include "tahr/graph/ops/recurrence.h"
#include "tahr/graph/passes/patterns.h"

namespace tahr {
namespace {

/// `(operand * dropout) @ weights`. Either may be undefined.
struct GateProduct {
  Tensor dropout;
  Tensor weights;
};

/// What a gate's activation is applied to.
struct GateSum {
  GateProduct of_input;
  GateProduct of_state;
  Tensor bias;

  bool has_both() const { return of_input.weights.defined() && of_state.weights.defined(); }
};

class CellMatcher {
 public:
  /// `output` is the position of the carry that the weights are applied to.
  CellMatcher(const TracedBody& body, size_t output) : body_(body), output_(output), state_(body.carries[output]) {
    for (const Tensor& own : joined(body.carries, body.rows)) varying_.insert(&own.node());
    for (const Node* node : ordered_nodes(body.results.carries, body.first_id)) {
      if (std::ranges::any_of(node->inputs, [&](const Tensor& input) { return varies(input); })) varying_.insert(node);
    }
  }

  std::optional<ScanResult> match(const Tensors& carries, const Tensors& sequences, bool reverse) {
    const bool is_lstm = carries.size() == 2;
    const Tensors next = unmasked_states();
    if (next.empty() || !(is_lstm ? is_lstm_step(next[output_], next[1 - output_]) : is_gru_step(next[0]))) return {};
    RecurrenceOperands operands{.x = ops::swapaxes(sequences[*input_row_], 0, 1),
                                .kernel = weights(&GateSum::of_input),
                                .recurrent_kernel = weights(&GateSum::of_state),
                                .bias = bias(is_lstm),
                                .input_dropout = dropouts(&GateSum::of_input),
                                .state_dropout = dropouts(&GateSum::of_state),
                                .states = {carries[output_]}};
    if (is_lstm) operands.states.push_back(carries[1 - output_]);
    if (mask_row_) operands.mask = ops::transpose(ops::reshape(sequences[*mask_row_], {-1, state_.size(0)}));
    using enum RecurrenceSpec::Cell;
    const Tensors results = recur(operands, {is_lstm ? Lstm : Gru, reverse});
    ScanResult found{part(results, 1), Tensors(body_.results.outputs.size(), ops::swapaxes(results[0], 0, 1))};
    std::swap(found.carries[0], found.carries[output_]);
    return found;
  }

 private:
  bool varies(const Tensor& x) const { return varying_.contains(&x.node()); }

  /// Has `slot` name the row that `x` is, unless it names another already.
  bool is_row(const Tensor& x, std::optional<size_t>& slot) const {
    const size_t at =
        std::ranges::find_if(body_.rows, [&](const Tensor& row) { return row.same_as(x); }) - body_.rows.begin();
    if (at == body_.rows.size() || slot.value_or(at) != at) return false;
    slot = at;
    return true;
  }

  /// The next states, before a mask chooses between them and the last ones. Empty if only some are masked.
  Tensors unmasked_states() {
    Tensors next = body_.results.carries;
    if (next[0].node().op != Op::Select) return next;
    for (size_t i = 0; i < next.size(); ++i) {
      const Node& choice = next[i].node();
      if (choice.op != Op::Select || !choice.inputs[2].same_as(body_.carries[i])) return {};
      const Tensor mask = repeated_along_rows(choice.inputs[0]);
      if (!mask.defined() || !is_row(mask, mask_row_)) return {};
      next[i] = Tensor(choice.inputs[1]);
    }
    return next;
  }

  /// Adds as many columns of `x` as there are units, from `begin` on, to the sum. False if `x` isn't of that form.
  bool add_terms(const Tensor& x, GateSum& sum, int64_t begin = 0) {
    const Node& node = x.node();
    const auto columns = [&](const Tensor& all) { return ops::slice_axis(all, -1, begin, begin + state_.size(1)); };
    if (x.rank() != 2 || x.size(0) != state_.size(0)) return false;
    if (!varies(x)) {
      const bool is_spread = node.op == Op::Broadcast && std::ranges::count(node.as<AxisList>(), 0) == 0;
      if (!is_spread && x.size(0) != 1) return false;
      const Tensor bias = columns(ops::broadcast_to(ops::ravel(is_spread ? node.inputs[0] : x), {x.size(1)}));
      sum.bias = sum.bias.defined() ? sum.bias + bias : bias;
      return true;
    }
    if (node.op == Op::Add) return add_terms(node.inputs[0], sum, begin) && add_terms(node.inputs[1], sum, begin);
    if (node.op == Op::Slice) {
      const Region& region = node.as<Region>();
      return region.strides[1] == 1 && add_terms(node.inputs[0], sum, begin + region.starts[1]);
    }
    if (node.op != Op::Dot || node.as<DotSpec>() != DotSpec() || varies(node.inputs[1])) return false;
    Tensor operand = node.inputs[0];
    Tensor dropout;
    either_way(node.inputs[0], Op::Mul, [&](const Tensor& a, const Tensor& b) {
      if (!varies(b)) std::tie(operand, dropout) = std::pair(a, b);
      return dropout.defined();
    });
    GateProduct& product = operand.same_as(state_) ? sum.of_state : sum.of_input;
    if (product.weights.defined() || !(operand.same_as(state_) || is_row(operand, input_row_))) return false;
    product = {dropout, columns(node.inputs[1])};
    return true;
  }

  bool is_gate(const Tensor& x, Op activation, GateSum& sum) {
    sum = {};
    return x.node().op == activation && add_terms(x.node().inputs[0], sum) && sum.has_both();
  }

  /// `gate * other`.
  bool is_gated(const Tensor& x, GateSum& gate, const std::function<bool(const Tensor&)>& is_other) {
    return either_way(x, Op::Mul,
                      [&](const Tensor& a, const Tensor& b) { return is_gate(a, Op::Sigmoid, gate) && is_other(b); });
  }

  bool is_lstm_step(const Tensor& output, const Tensor& cell) {
    gates_.resize(4);
    const auto is_last_cell = [&](const Tensor& x) { return x.same_as(body_.carries[1 - output_]); };
    const auto is_candidate = [&](const Tensor& x) { return is_gate(x, Op::Tanh, gates_[2]); };
    const auto is_squashed_cell = [&](const Tensor& x) {
      return x.node().op == Op::Tanh && x.node().inputs[0].same_as(cell);
    };
    return is_gated(output, gates_[3], is_squashed_cell) &&
           either_way(cell, Op::Add, [&](const Tensor& kept, const Tensor& added) {
             return is_gated(kept, gates_[1], is_last_cell) && is_gated(added, gates_[0], is_candidate);
           });
  }

  /// `tanh(input's sum + reset * state's sum)`.
  bool is_gru_candidate(const Tensor& x) {
    const auto is_recalled = [&](const Tensor& sum) {
      recalled_ = {};
      return add_terms(sum, recalled_) && recalled_.of_state.weights.defined() && !recalled_.has_both();
    };
    const auto is_sum = [&](const Tensor& own, const Tensor& memory) {
      GateSum& sum = gates_[2] = {};
      if (!is_gated(memory, gates_[1], is_recalled) || !add_terms(own, sum) || sum.of_state.weights.defined())
        return false;
      sum.of_state = recalled_.of_state;
      return sum.has_both();
    };
    return x.node().op == Op::Tanh && either_way(x.node().inputs[0], Op::Add, is_sum);
  }

  /// `update * state + (1 - update) * candidate`.
  bool is_gru_step(const Tensor& output) {
    gates_.resize(3);
    return either_way(output, Op::Add, [&](const Tensor& kept, const Tensor& added) {
      return either_way(kept, Op::Mul, [&](const Tensor& update, const Tensor& state) {
        return state.same_as(state_) && is_gate(update, Op::Sigmoid, gates_[0]) &&
               either_way(added, Op::Mul, [&](const Tensor& rest, const Tensor& candidate) {
                 const Node& node = rest.node();
                 return node.op == Op::Sub && literal_value(node.inputs[0]) == 1.0 && node.inputs[1].same_as(update) &&
                        is_gru_candidate(candidate);
               });
      });
    });
  }

  Tensor weights(GateProduct GateSum::* side) const {
    Tensors pieces;
    for (const GateSum& gate : gates_) pieces.push_back((gate.*side).weights);
    return ops::concatenate(pieces, 1);
  }

  Tensor bias(bool is_lstm) const {
    const Tensor none = ops::zeros({state_.size(1)}, state_.dtype());
    Tensors pieces;
    for (const GateSum& gate : gates_) pieces.push_back(or_zeros(gate.bias, none));
    if (is_lstm) return ops::concatenate(pieces);
    return ops::stack({ops::concatenate(pieces), ops::concatenate({none, none, or_zeros(recalled_.bias, none)})});
  }

  Tensor dropouts(GateProduct GateSum::* side) const {
    const Tensor& first = (gates_[0].*side).dropout;
    if (std::ranges::all_of(gates_, [&](const GateSum& gate) { return (gate.*side).dropout.same_as(first); }))
      return first.defined() ? ops::expand_dims(first, 0) : first;
    Tensors factors;
    for (const GateSum& gate : gates_) {
      const auto& [dropout, weights] = gate.*side;
      factors.push_back(dropout.defined() ? dropout : ops::ones({state_.size(0), weights.size(0)}, state_.dtype()));
    }
    return ops::stack(factors);
  }

  const TracedBody& body_;
  const size_t output_;
  const Tensor& state_;
  std::unordered_set<const Node*> varying_;
  std::optional<size_t> input_row_;
  std::optional<size_t> mask_row_;
  /// In Keras's order.
  std::vector<GateSum> gates_;
  /// What a GRU's reset gate is applied to.
  GateSum recalled_;
};

}  // namespace

std::optional<ScanResult> match_recurrence(const TracedBody& body, const Tensors& carries, const Tensors& sequences,
                                           bool reverse) {
  const auto is_state = [&](const Tensor& x) {
    return x.rank() == 2 && is_float(x.dtype()) && x.shape().elements() > 0 && x.type() == carries[0].type();
  };
  if (!patterns_are_enabled() || carries.size() > 2 || !std::ranges::all_of(carries, is_state)) return {};
  for (size_t output = 0; output < carries.size(); ++output) {
    const auto is_output = [&](const Tensor& y) { return y.same_as(body.results.carries[output]); };
    if (!std::ranges::all_of(body.results.outputs, is_output)) continue;
    if (auto found = CellMatcher(body, output).match(carries, sequences, reverse)) return found;
  }
  return {};
}

}  // namespace tahr

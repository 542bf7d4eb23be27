#include "tahr/ops/rnn.h"

#include "tahr/ops/helpers.h"

namespace tahr::ops {
namespace {

/// `mask` has the first axes of the others.
Tensor where_leading(const Tensor& mask, const Tensor& chosen, const Tensor& otherwise) {
  return where(reshape(mask, mask.shape() + Shape(chosen.rank() - mask.rank(), 1)), chosen, otherwise);
}

ScanResult unrolled_scan(const ScanBody& body, Tensors carries, const Tensors& sequences, ScanOptions options) {
  const int64_t length = sequences.front().size(0);
  std::vector<Tensors> columns;
  for (int64_t done = 0; done < length; ++done) {
    const int64_t at = options.reverse ? length - 1 - done : done;
    Tensors rows;
    for (const Tensor& sequence : sequences) rows.push_back(get_item(sequence, {at}));
    const ScanResult step = body(carries, rows);
    carries = step.carries;
    columns.resize(step.outputs.size(), Tensors(length));
    for (size_t i = 0; i < columns.size(); ++i) columns[i][at] = step.outputs[i];
  }
  ScanResult result{carries};
  for (const Tensors& column : columns) result.outputs.push_back(stack(column));
  return result;
}

/// Each step where the mask is false takes the output of the step before it, or zeros. Time comes first.
Tensor held(const Tensor& outputs, const Tensor& mask, bool reverse) {
  const auto step = [](const Tensors& last, const Tensors& rows) -> ScanResult {
    const Tensor output = where_leading(rows[1], rows[0], last[0]);
    return {{output}, {output}};
  };
  return scan(step, {zeros(outputs.shape().from(1), outputs.dtype())}, {outputs, mask}, {reverse}).outputs.front();
}

Tensor steps_first(const Tensor& mask, const Shape& steps) {
  if (mask.rank() < 2 || mask.shape().sub(0, 2) != steps)
    fail("Expected a mask of (batch, time), {}, and got {}.", steps, mask.shape());
  return transpose(mask.rank() == 2 ? cast(mask, DType::Bool) : any(reshape(mask, steps + Shape{-1}), -1));
}

}  // namespace

RnnResult rnn(const ScanBody& cell, const Tensors& sequences, const Tensors& states, const RnnOptions& options) {
  Tensors steps;
  for (const Tensor& x : sequences) {
    if (x.rank() < 2 || x.size(1) == 0) fail("Expected sequences of (batch, time, ...), and got {}.", x.shape());
    steps.push_back(swapaxes(x, 0, 1));
  }
  if (steps.empty()) fail("A recurrent loop needs at least one sequence.");
  const Tensor mask = options.mask.defined() ? steps_first(options.mask, sequences[0].shape().sub(0, 2)) : Tensor();
  if (mask.defined()) steps.push_back(mask);

  // For each output, the state that it is, if any. Such an output needs no masking of its own.
  std::vector<std::optional<size_t>> state_of;
  const auto step = [&](const Tensors& before, const Tensors& rows) {
    const ScanResult own = cell(before, part(rows, 0, sequences.size()));
    if (own.carries.size() != before.size())
      fail("A cell must return as many states as it takes, {}, and returned {}.", before.size(), own.carries.size());
    ScanResult next = own;
    state_of.assign(own.outputs.size(), std::nullopt);
    for (size_t i = before.size(); i-- > 0;) {
      if (mask.defined()) next.carries[i] = where_leading(rows.back(), own.carries[i], before[i]);
      for (size_t j = 0; j < own.outputs.size(); ++j) {
        if (own.outputs[j].same_as(own.carries[i]))
          std::tie(next.outputs[j], state_of[j]) = std::pair(next.carries[i], i);
      }
    }
    return next;
  };
  const ScanOptions order{options.go_backwards};
  const ScanResult loop = options.unroll ? unrolled_scan(step, states, steps, order) : scan(step, states, steps, order);

  RnnResult result{.states = loop.carries};
  const Index last = options.go_backwards ? 0 : -1;
  const bool zeroes = mask.defined() && options.zero_output_for_mask;
  for (size_t i = 0; i < loop.outputs.size(); ++i) {
    const std::optional<size_t> state = state_of[i];
    const Tensor all =
        mask.defined() && !zeroes && !state ? held(loop.outputs[i], mask, order.reverse) : loop.outputs[i];
    // From the state, so that the gradient needs none for the other steps.
    const Tensor final = state ? loop.carries[*state] : get_item(all, {last});
    result.last_outputs.push_back(zeroes ? where_leading(get_item(mask, {last}), final, zeros_like(final)) : final);
    Tensor outputs = swapaxes(all, 0, 1);
    if (zeroes) outputs = where_leading(transpose(mask), outputs, zeros_like(outputs));
    result.outputs.push_back(options.go_backwards ? flip(outputs, 1) : outputs);
  }
  return result;
}

}  // namespace tahr::ops

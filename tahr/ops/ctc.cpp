// Connectionist temporal classification. Logits are (batch, steps, classes), and one class is the blank.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

/// For each step and row, whether the row is that long.
Tensor steps_within(const Tensor& logits, const Tensor& lengths) {
  if (logits.rank() != 3 || lengths.shape() != Shape{logits.size(0)}) {
    fail("Expected logits of (batch, steps, classes) and a length for each row, and got {} and {}.", logits.shape(),
         lengths.shape());
  }
  return expand_dims(arange(logits.size(1)), -1) < lengths;
}

Tensors decoded_greedily(const Tensor& logits, const Tensor& is_within, bool merge_repeated, int64_t blank) {
  const Tensor best = where(is_within, argmax(logits, -1), blank);
  Tensor is_dropped = best == blank;
  if (merge_repeated) is_dropped = is_dropped || (best == roll(best, 1, 1) && iota(best.shape(), 1) > 0);
  const Tensor labels = take_along_axis(where(is_dropped, -1, best), argsort(is_dropped), -1);
  return {expand_dims(labels, 0), -sum(where(is_within, max(logits, -1), 0), -1, true)};
}

/// One step of a prefix search. A beam is (labels, their number, its log chance to end in a blank, and in a label).
Tensors next_beams(const Tensors& beams, const Tensor& logs, int64_t blank) {
  const Tensor& labels = beams[0];
  const Tensor& lengths = beams[1];
  const int64_t width = labels.size(0);
  const Tensor total = logaddexp(beams[2], beams[3]);
  const Tensor places = arange(labels.size(1)) - expand_dims(lengths, -1);
  const Tensor last = max(where(places == -1, labels, -1), -1);
  const Tensor classes = arange(logs.size(0));
  const Tensor repeats = expand_dims(last, -1) == classes;
  const Tensor grown =
      where(classes == blank, -INFINITY, where(repeats, expand_dims(beams[2], -1), expand_dims(total, -1)) + logs);

  // A beam that grows into another one joins it.
  const Tensor leads_to =
      all(expand_dims(labels, 1) == where(places == -1, -1, labels), -1) && lengths > 0 && total > -INFINITY;
  const Tensor joining = logsumexp(where(leads_to, take(grown, last, 1), -INFINITY), 0);
  const Tensor is_joined = matmul(as_float(leads_to), as_float(repeats)) > 0;
  const Tensor in_blank =
      concatenate({total + last_axis_at(logs, blank), full({width * logs.size(0)}, -INFINITY, logs.dtype())});
  const Tensor in_label =
      concatenate({logaddexp(beams[3] + take(logs, last), joining), ravel(where(is_joined, -INFINITY, grown))});

  const Tensor best = top_k(logaddexp(in_blank, in_label), width)[1];
  const Tensor grows = best >= width;
  const Tensor from = where(grows, floor_divide(best - width, logs.size(0)), best);
  const Tensor added = expand_dims(where(grows, mod(best - width, logs.size(0)), -1), -1);
  return {where(take(places, from) == 0, added, take(labels, from)), take(lengths, from) + grows, take(in_blank, best),
          take(in_label, best)};
}

Tensors decoded_by_beams(const Tensor& logs, const Tensor& is_within, int64_t width, int64_t paths, int64_t blank) {
  const Tensor never = full({width}, -INFINITY, logs.dtype());
  const Tensors start{full({width, logs.size(0)}, -1, DType::Int32), zeros({width}, DType::Int32),
                      where(arange(width) == 0, 0, never), never};
  const auto step = [&](const Tensors& beams, const Tensors& row) {
    Tensors next = next_beams(beams, row[0], blank);
    for (size_t i = 0; i < next.size(); ++i) next[i] = where(row[1], next[i], beams[i]);
    return ScanResult{next};
  };
  const Tensors beams = pure_scan(step, start, {logs, is_within}).carries;
  const Tensors best = top_k(logaddexp(beams[2], beams[3]), paths);
  return {take(beams[0], best[1]), best[0]};
}

}  // namespace

TAHR_KERAS_MODULE("nn")

/// The forward algorithm, over each row's labels with a blank before, between and after them.
TAHR_OP("class=CTCLoss")
Tensor ctc_loss(const Tensor& target, const Tensor& output, const Tensor& target_length, const Tensor& output_length,
                int64_t mask_index = 0) {
  const Tensor is_within = steps_within(output, output_length);
  const int64_t rows = output.size(0);
  if (target.rank() != 2 || target.size(0) != rows)
    fail("Expected labels of (batch, length) for the logits {}, and got {}.", output.shape(), target.shape());
  // Finite, so that a path that can't be taken has a gradient of zero and not NaN.
  constexpr double kNever = -1e5;
  const int64_t states = 2 * target.size(1) + 1;
  const Tensor labels = cast(target, DType::Int32);
  const Tensor path =
      pad_axis(reshape(stack({full_like(labels, mask_index), labels}, -1), {rows, states - 1}), 1, 0, 1, mask_index);
  const auto earlier = [&](const Tensor& x, int64_t by, double fill) {
    return slice_axis(pad_axis(x, 1, by, 0, fill), 1, 0, states);
  };
  const Tensor may_skip = bitwise_and(arange(states), 1) == 1 && path != earlier(path, 2, -1);
  const Tensor logs = swapaxes(take_along_axis(log_softmax(as_full_float(output)), expand_dims(path, 1), -1), 0, 1);
  const auto step = [&](const Tensors& reached, const Tensors& row) {
    const Tensor ways =
        stack({reached[0], earlier(reached[0], 1, kNever), where(may_skip, earlier(reached[0], 2, kNever), kNever)});
    return ScanResult{{where(expand_dims(row[1], -1), logsumexp(ways, 0) + row[0], reached[0])}};
  };
  const Tensor start = where(iota(path.shape(), 1) == 0, 0, full(path.shape(), kNever, logs.dtype()));
  const Tensor reached = pure_scan(step, {start}, {logs, is_within}).carries[0];
  const Tensor to_end = 2 * expand_dims(cast(target_length, DType::Int32), -1) - arange(states);
  return -logsumexp(where(to_end == 0 || to_end == 1, reached, -INFINITY), -1);
}

/// The labels, as (paths, batch, steps) filled up with -1, and their scores. The strategy is "greedy" or "beam_search".
TAHR_OP("class=CTCDecode")
Results ctc_decode(const Tensor& inputs, const Tensor& sequence_lengths, std::string_view strategy = "greedy",
                   int64_t beam_width = 100, int64_t top_paths = 1, bool merge_repeated = true,
                   std::optional<int64_t> mask_index = 0) {
  require_one_of("strategy", strategy, {"greedy", "beam_search"});
  const Tensor is_within = transpose(steps_within(inputs, sequence_lengths));
  const int64_t blank = mask_index.value_or(inputs.size(2) - 1);
  if (strategy == "greedy") return decoded_greedily(as_full_float(inputs), is_within, merge_repeated, blank);
  const auto search = [&](const Tensors& row) {
    return decoded_by_beams(row[0], row[1], beam_width, top_paths, blank);
  };
  const Tensors found = map(search, {log_softmax(as_full_float(inputs)), is_within});
  return {swapaxes(found[0], 0, 1), found[1]};
}

}  // namespace tahr::ops::definitions

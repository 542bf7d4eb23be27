// Attention in plain ops, which a pattern turns into the composite.

#include "tahr/graph/ops/attention.h"
#include "tahr/conformance/cases/list.h"

namespace tahr::conformance {
namespace {

/// A query, a key and a value of (batch, length, heads, depth), a bias, a mask of the keys, one of all pairs, and a key
/// for random bits.
Samples heads(int64_t queries, int64_t keys, int64_t depth, int64_t width, int64_t batch = 2) {
  return {normal({batch, queries, 3, depth}), normal({batch, keys, 3, depth}), normal({batch, keys, 3, width}),
          normal({3, queries, keys}),         flags({batch, 1, 1, keys}),      flags({batch, 1, queries, keys}),
          whole({2}, 0, 1000, DType::UInt32)};
}

Tensor scores_of(In x) { return ops::einsum("btnh,bsnh->bnts", {x[0], x[1]}) * 0.3; }
Tensor mixed(const Tensor& weights, In x) { return ops::einsum("bnts,bsnh->btnh", {weights, x[2]}); }

Tensor biased(In x) { return mixed(ops::softmax(ops::where(x[5], scores_of(x) + x[3], -1e9)), x); }

/// The first rows may see no key at all, and then take the mean of all values.
Tensor causal_and_padded(In x) {
  const Tensor scores = scores_of(x);
  return mixed(ops::softmax(ops::where(below_diagonal(scores), ops::where(x[4], scores, -1e9), -1e9)), x);
}

/// As Keras's layer: the keys come first, and hidden weights are zeroed.
Tensor with_dropout(In x) {
  const Tensor scores = ops::einsum("aecd,abcd->acbe", {x[1], x[0]});
  const Tensor is_early = ops::iota(scores.shape().from(-2), 0) < 70 && ops::iota(scores.shape().from(-2), 1) < 40;
  const Tensor mask = x[4] && x[5] && is_early;
  const Tensor weights = ops::where(mask, ops::softmax(ops::where(mask, scores, -1e9)), 0);
  return mixed(ops::where(ops::random_bits(x[6], scores.shape()) < 0xc0000000U, weights * 1.5, 0), x);
}

Tensor by_hand(In x) {
  const Tensor powers = ops::exp(scores_of(x) / 2);
  const Tensor weights = ops::where(x[5], powers / ops::sum(powers, -1, true) * 2, 0);
  return ops::einsum("bsnh,bnts->bnht", {x[2], weights});
}

}  // namespace

void add_attention_cases(CaseList& list) {
  list.add("attention", {normal({8, 2}), normal({3, 2}), normal({3, 2}), normal({1, 3})},
           [](In x) { return attend(x, {.scale = 0.7, .fill = -1e9, .is_causal = true}); });
  list.add("attention_biased", heads(70, 53, 5, 19), biased, kCompared);
  list.add("attention_causal", heads(130, 130, 17, 4, 1), causal_and_padded, kCompared);
  list.add("attention_with_dropout", heads(131, 100, 4, 4), with_dropout, kCompared);
  list.add("attention_with_dropout_of_odd_keys", heads(9, 51, 3, 1), with_dropout, kCompared);
  list.add("attention_by_hand", heads(17, 50, 1, 6), by_hand, kCompared);
}

}  // namespace tahr::conformance

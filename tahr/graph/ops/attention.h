#pragma once

// The composites Attention and AttentionGrad: softmax(scale * query @ key' + bias) @ value, with masks and dropout.

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace attention {

/// The query is (..., queries, depth), the key (..., keys, depth) and the value (..., keys, width). The next four have
/// that rank too, and broadcast to (..., queries, keys), or are `absent`. All but the bias are bools.
/// An AttentionGrad has three more.
enum Operand : uint8_t { kQuery, kKey, kValue, kBias, kKept, kMask, kOtherMask, kOutput, kStatistics, kCotangent };

}  // namespace attention

constexpr bool is_attention(Op op) { return op == Op::Attention || op == Op::AttentionGrad; }

/// The output. An undefined operand is absent.
Tensor attend(Tensors operands, const AttentionSpec& spec);

}  // namespace tahr

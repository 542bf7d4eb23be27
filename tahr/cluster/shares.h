#pragma once

#include "tahr/graph/axis_rules.h"

// The nodes that turn a whole tensor into this rank's part of it, and back. They take no short cut for an empty or a
// full share, so that every rank's graph has the same structure, and so the same exchanges in the same order.
namespace tahr::cluster {

/// How the ranks hold a tensor of the job's program.
struct Holding {
  /// Each has its own rows.
  std::optional<Split> split;
  /// Each has a term, and the tensor is their sum.
  bool is_term = false;

  bool is_whole() const { return !split && !is_term; }
  bool operator==(const Holding&) const = default;
};

class Shares {
 public:
  /// Of the whole job.
  explicit Shares(int devices) : devices_(devices) {}

  /// What a size or a position along the split axis comes to in this rank's share.
  int64_t scaled(int64_t size, const Split& split) const;
  TensorType type_of(const TensorType& whole, const Holding& holding) const;

  /// This rank's part. The term of a whole tensor is itself on rank 0, and zeros elsewhere.
  Tensor part_of(const Tensor& whole, const Holding& holding) const;

  /// The whole, of this type, through a Combination.
  Tensor whole_of(const Tensor& part, const Holding& holding, const TensorType& type) const;

  /// Only this rank's rows of a RandomBits, if they are one run of its elements.
  std::optional<Tensor> random_rows(const Tensor& key, const TensorType& whole, const Split& split) const;

 private:
  int devices_;
};

/// A placeholder for the sum of its operand over the ranks. `schedule_exchanges` replaces it.
struct Combination {
  static bool is(const Node& node) { return node.op == Op::HostCall; }

  /// Otherwise the bits are added as integers, which is exact where all ranks but one give zeros.
  static bool adds_floats(const Node& node);
};

}  // namespace tahr::cluster

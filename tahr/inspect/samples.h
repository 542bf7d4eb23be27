#pragma once

#include <vector>

#include "tahr/inspect/subject.h"

namespace tahr {

/// The size that stands in for an axis, other than the batch, that a model leaves open.
inline constexpr int64_t kSampleLength = 64;

/// The types of a batch of `rows` rows of `data`, or if there is none, of what the model's inputs take.
std::vector<TensorType> input_types(const Subject& model, const Data& data, int64_t rows, int64_t length);

/// The batch size that the model's inputs fix, as those of a stateful model do.
std::optional<int64_t> fixed_batch_size(const Subject& model);

}  // namespace tahr

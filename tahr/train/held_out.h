#pragma once

#include "tahr/nn/model.h"

namespace tahr {

struct HeldOutSplit {
  Batch training;
  Batch validation;
};

/// Holds out a share of the rows: the last ones. If the data is sorted by class, those would hide classes from training
/// or from validation, so it takes the last rows of each class.
HeldOutSplit hold_out(const Model& model, const Batch& data, double share);

}  // namespace tahr

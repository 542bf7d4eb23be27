#pragma once

#include <optional>
#include <string>

#include "tahr/graph/graph.h"

namespace tahr {

/// A demand that data be whole numbers from 0 up to a limit: class labels, or token ids.
struct IdCheck {
  int64_t limit = 0;
  /// What the numbers are: "label".
  std::string noun;
  /// What to do about one that is out of range.
  std::string advice;
  /// A value that is allowed as well.
  std::optional<int64_t> ignored;
  /// Whether negative ones count from the end.
  bool wraps = false;

  /// Throws an error that names the first offending value and its row.
  void apply(const Array& data, std::string_view place, int64_t first_row = 0) const;
};

/// Devices don't report bad indices, so they are caught on the host. If `ids` follow from a step's data by cheap ops,
/// the host computes them too, for each batch before it runs. Ids that depend on a variable or a product, or that
/// a loop or a branch computes, are not checked.
void require_ids(const Tensor& ids, const IdCheck& check);

/// An IdCheck of a traced step.
struct ArgumentCheck {
  /// From the step's arguments to the ids.
  Graph derivation;
  IdCheck check;
  std::string place;

  /// Null if the ids can't be computed from the arguments on the host.
  static std::optional<ArgumentCheck> of(const Tensor& ids, const Tensors& arguments, IdCheck check, std::string place);

  /// The positions of the arguments that the ids come from.
  std::vector<size_t> sources() const;

  /// `argument` gives the data, which may have any number of rows. With `may_be_padded`, some rows may be zeros that
  /// the step never uses.
  void apply(const std::function<Array(size_t)>& argument, bool may_be_padded = false) const;
};

/// `data` as the type that a graph takes it in. Throws if an integer would not survive.
Array narrow(const Array& data, DType dtype);

}  // namespace tahr

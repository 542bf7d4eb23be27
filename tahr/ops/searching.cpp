// Searching, counting and distinct values.

#include <bit>

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

/// With NaN above all, as `sort` has it.
Tensor precedes(const Tensor& a, const Tensor& b) { return a < b || (isnan(b) && !isnan(a)); }

/// The order of a matrix's rows, by their first column, then their second, and so on.
Tensor row_order(const Tensor& rows) {
  const auto by_column = [](const Tensors& order, const Tensors& column) {
    return ScanResult{{take(order[0], argsort(take(column[0], order[0])))}};
  };
  if (rows.size(1) == 1) return argsort(ravel(rows));
  return scan(by_column, {arange(rows.size(0))}, {transpose(rows)}, {.reverse = true}).carries[0];
}

}  // namespace

/// Int32: where each value would go in an ascending vector. The side is "left" or "right" of equal elements.
TAHR_OP("class=SearchSorted")
Tensor searchsorted(const Tensor& sorted_sequence, const Tensor& values, std::string_view side = "left") {
  require_one_of("side", side, {"left", "right"});
  if (sorted_sequence.rank() != 1)
    fail("searchsorted needs a sorted vector, and got the shape {}.", sorted_sequence.shape());
  const int64_t size = sorted_sequence.size(0);
  Tensor passed = zeros(values.shape(), DType::Int32);
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))); step > 0; step /= 2) {
    const Tensor next = take(sorted_sequence, passed + (step - 1));
    const Tensor passes = side == "left" ? precedes(next, values) : !precedes(values, next);
    passed = where(passes && passed + step <= size, passed + step, passed);
  }
  return passed;
}

/// The bins may ascend or descend.
TAHR_OP()
Tensor digitize(const Tensor& x, const Tensor& bins) {
  const Tensor ascending = searchsorted(bins, x, "right");
  if (bins.size(0) == 0) return ascending;
  return where(last_axis_at(bins, -1) >= last_axis_at(bins, 0), ascending,
               bins.size(0) - searchsorted(flip(bins), x, "right"));
}

/// Whether each element of the first is among those of the second.
TAHR_OP("class=IsIn")
Tensor isin(const Tensor& x1, const Tensor& x2, bool assume_unique = false, bool invert = false) {
  std::ignore = assume_unique;
  const Tensor sorted = sort(ravel(x2));
  const Tensor found = sorted.size(0) == 0 ? zeros_like(x1, DType::Bool) : take(sorted, searchsorted(sorted, x1)) == x1;
  return invert ? !found : found;
}

/// How often each number from zero up occurs in a vector, or in each row. `x` must have a value.
TAHR_OP()
Tensor bincount(const Tensor& x, const Tensor& weights = {}, int64_t minlength = 0, bool sparse = false) {
  if (sparse || x.rank() < 1 || x.rank() > 2 || is_float(x.dtype()))
    fail("bincount needs a dense vector or matrix of integers, and got {}.", x.type());
  const Tensor ids = maximum(cast(x, DType::Int32), 0);
  const int64_t length =
      std::max(minlength, static_cast<int64_t>(read_for_shape(max(ids, {}, false, -1), "bincount").item()) + 1);
  const Shape shape = x.shape().with(-1, length);
  const Tensor amounts = !weights.defined()               ? ones_like(ids)
                         : weights.dtype() == DType::Bool ? cast(weights, DType::Int32)
                                                          : weights;
  return reshape(scatter_add(amounts, x.rank() == 1 ? ids : ids + iota(x.shape(), 0) * length, shape.elements()),
                 shape);
}

/// The counts, and the edges of the bins.
TAHR_OP("config=range")
Results histogram(const Tensor& x, int64_t bins = 10, const Tensor& range = {}) {
  if (bins < 1 || (range.defined() && range.shape() != Shape{2}))
    fail("histogram needs one or more bins, and a range of two numbers.");
  const Tensor values = ravel(as_float(x));
  const Tensor low = cast(range.defined() ? last_axis_at(range, 0) : min(values), values.dtype());
  const Tensor high = cast(range.defined() ? last_axis_at(range, 1) : max(values), values.dtype());
  const Tensor margin = where(low == high, ones_like(low) / 2, 0);
  const Tensor edges = linspace(low - margin, high + margin, bins + 1)[0];
  const Tensor ids = where(values == high + margin, bins, searchsorted(edges, values, "right")) - 1;
  return {scatter_add(ones_like(values), ids, bins), edges};
}

/// The distinct values in ascending order, and what else is asked for. No two NaNs are equal. Without a `size`,
/// `x` must have a value.
TAHR_OP("config=fill_value")
Results unique(const Tensor& x, bool sorted = true, bool return_index = false, bool return_inverse = false,
               bool return_counts = false, std::optional<int> axis = {}, std::optional<int64_t> size = {},
               const Tensor& fill_value = {}) {
  std::ignore = sorted;
  const auto [source, at] = along(x, axis);
  const Tensor items = moveaxis(source, at, 0);
  const int64_t total = items.size(0);
  const Tensor rows = reshape(items, {total, items.shape().from(1).elements()});
  const Tensor order = row_order(rows);
  const Tensor ascending = take(rows, order);
  const Tensor is_new = any(roll(ascending, 1, 0) != ascending, 1) || arange(total) == 0;
  const Tensor groups = cumsum(is_new, 0) - 1;
  const int64_t count = size ? *size : static_cast<int64_t>(read_for_shape(sum(is_new), "unique").item());

  const Tensor counts = scatter_add(ones_like(groups), groups, count);
  const Tensor firsts = take(order, scatter_add(where(is_new, arange(total), 0), groups, count));
  const Tensor found = take(items, firsts);
  const Tensor is_spare = reshape(counts == 0, Shape(items.rank(), 1).with(0, count));
  Tensors results{moveaxis(fill_value.defined() ? where(is_spare, cast(fill_value, x.dtype()), found) : found, 0, at)};
  if (return_index) results.push_back(firsts);
  if (return_inverse) results.push_back(reshape(scatter_add(groups, order, total), axis ? Shape{total} : x.shape()));
  if (return_counts) results.push_back(counts);
  return results;
}

/// Whether each target's prediction is among the `k` largest, or ties with one of them.
TAHR_OP("module=math")
Tensor in_top_k(const Tensor& targets, const Tensor& predictions, int64_t k) {
  const Tensor own = take_along_axis(predictions, expand_dims(targets, -1), -1);
  return sum(predictions > own, -1) < k && !isnan(squeeze(own, -1));
}

}  // namespace tahr::ops::definitions

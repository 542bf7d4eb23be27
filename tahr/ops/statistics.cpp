// Averages, quantiles, and the reductions that skip NaN.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

Tensor without_nan(const Tensor& x, const Tensor& stand_in) {
  return is_float(x.dtype()) ? where(isnan(x), stand_in, x) : x;
}

/// `result`, and `otherwise` where there was only NaN.
Tensor unless_all_nan(const Tensor& x, const Axes& axis, bool keepdims, const Tensor& result, const Tensor& otherwise) {
  return is_float(x.dtype()) ? where(all(isnan(x), axis, keepdims), otherwise, result) : result;
}

Axes axes_of(std::optional<int> axis) { return axis ? Axes(*axis) : Axes(); }

/// The axes of `q` come first.
Tensor quantiles(const Tensor& x, const Tensor& q, const Axes& axis, std::string_view method, bool keepdims,
                 bool skips_nan) {
  require_one_of("method", method, {"linear", "lower", "higher", "midpoint", "nearest"});
  if (q.rank() > 1) fail("Expected one quantile or a list of them, and got the shape {}.", q.shape());
  const AxisList reduced = axis.of(x.shape());
  AxisList order = other_axes(reduced, x.rank());
  const int kept = static_cast<int>(order.size());
  order.insert(order.end(), reduced.begin(), reduced.end());
  const Tensor moved = transpose(as_float(x), order);
  const Tensor sorted = sort(reshape(moved, moved.shape().sub(0, kept) + Shape{moved.shape().from(kept).elements()}));

  const Tensor count = sum(!isnan(sorted), -1, true);
  const Tensor place = clip(ravel(cast(q, widened(sorted.dtype()))), 0, 1) * maximum(count - 1, 0);
  const Tensor share = cast(place - floor(place), sorted.dtype());
  const Tensor low = take_along_axis(sorted, floor(place), -1);
  const Tensor high = take_along_axis(sorted, ceil(place), -1);
  const Tensor found = method == "linear"     ? where(share == 0 && isinf(low), low, low * (1 - share) + high * share)
                       : method == "midpoint" ? (low + high) / 2
                       : method == "nearest"  ? where(share <= 0.5, low, high)
                       : method == "lower"    ? low
                                              : high;
  const Tensor checked = skips_nan ? found : where(count < sorted.size(-1), NAN, found);
  return reshape(moveaxis(checked, -1, 0), q.shape() + sum(x, axis, keepdims).shape());
}

/// Rows of variables, each without its mean.
Tensor centered_rows(const Tensor& x) {
  if (x.rank() > 2)
    fail("Expected a vector, or a matrix with a row for each variable, and got the shape {}.", x.shape());
  const Tensor rows = reshape(as_float(x), (Shape{1, 1} + x.shape()).from(-2));
  return rows - mean(rows, -1, true);
}

/// For each id, the rows that have it, starting from `neutral`.
Tensor by_segment(const Tensor& data, const Tensor& ids, std::optional<int64_t> count, std::optional<Combine> combine,
                  double neutral = 0) {
  if (!count)
    count = ids.shape().elements() == 0
                ? 0
                : static_cast<int64_t>(read_for_shape(max(ids), "A segment op without num_segments").item()) + 1;
  if (!combine) return scatter_add(data, ids, *count);
  return scatter_rows(full(Shape{*count} + data.shape().from(ids.rank()), neutral, data.dtype()), ids, data, *combine);
}

}  // namespace

/// The standard deviation along axes.
TAHR_OP()
Tensor std(const Tensor& x, const Axes& axis = {}, bool keepdims = false) { return sqrt(var(x, axis, keepdims)); }
/// The largest value less the smallest, along axes.
TAHR_OP()
Tensor ptp(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return max(x, axis, keepdims) - min(x, axis, keepdims);
}
/// How many elements along axes aren't zero.
TAHR_OP()
Tensor count_nonzero(const Tensor& x, const Axes& axis = {}) { return sum(x != 0, axis); }

/// The weighted mean along axes.
TAHR_OP()
Tensor average(const Tensor& x, const Axes& axis = {}, const Tensor& weights = {}) {
  if (!weights.defined()) return mean(x, axis);
  const Tensors both = promote_to_floats({x, weights});
  const AxisList axes = axis.of(x.shape());
  const bool is_of_axes = weights.rank() < x.rank() && weights.rank() == std::ssize(axes);
  if (!is_of_axes && weights.rank() != x.rank()) {
    fail("Expected weights of the shape {}, or along the averaged axes alone, and got {}.", x.shape(), weights.shape());
  }
  Shape shape(x.rank(), 1);
  for (const int each : axes) shape[each] = x.size(each);
  const Tensor spread = broadcast_to(is_of_axes ? reshape(both[1], shape) : both[1], x.shape());
  return sum(both[0] * spread, axis) / sum(spread, axis);
}

/// The mean and the variance. They are always of the whole batch, on any number of devices.
TAHR_OP("module=nn")
Results moments(const Tensor& x, const Axes& axes, bool keepdims = false, bool synchronized = false) {
  std::ignore = synchronized;
  const Tensor full_x = as_full_float(x);
  const AxisList reduced = axes.of(x.shape());
  Moments found;
  if (!keepdims && x.shape().elements() > 0 && !reduced.empty() && std::ssize(reduced) == x.rank() - 1) {
    found = channel_moments(moveaxis(full_x, other_axes(reduced, x.rank()).front(), -1));
  } else {
    found = {mean(full_x, axes, keepdims), var(full_x, axes, keepdims)};
  }
  const DType dtype = float_type(x);
  return {cast(found.mean, dtype), is_narrow(dtype) ? saturate_cast(found.variance, dtype) : found.variance};
}

/// The method is "linear", "lower", "higher", "midpoint" or "nearest".
TAHR_OP()
Tensor quantile(const Tensor& x, const Tensor& q, const Axes& axis = {}, std::string_view method = "linear",
                bool keepdims = false) {
  return quantiles(x, q, axis, method, keepdims, false);
}

/// Quantiles, passing over NaN.
TAHR_OP()
Tensor nanquantile(const Tensor& x, const Tensor& q, const Axes& axis = {}, std::string_view method = "linear",
                   bool keepdims = false) {
  return quantiles(x, q, axis, method, keepdims, true);
}

/// Quantiles, given in percent.
TAHR_OP()
Tensor percentile(const Tensor& x, const Tensor& q, const Axes& axis = {}, std::string_view method = "linear",
                  bool keepdims = false) {
  return quantile(x, q / 100, axis, method, keepdims);
}

/// Percentiles, passing over NaN.
TAHR_OP()
Tensor nanpercentile(const Tensor& x, const Tensor& q, const Axes& axis = {}, std::string_view method = "linear",
                     bool keepdims = false) {
  return nanquantile(x, q / 100, axis, method, keepdims);
}

/// The median along axes.
TAHR_OP()
Tensor median(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return quantile(x, 0.5, axis, "midpoint", keepdims);
}
/// The median, passing over NaN.
TAHR_OP()
Tensor nanmedian(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return nanquantile(x, 0.5, axis, "midpoint", keepdims);
}

/// The sum, passing over NaN.
TAHR_OP()
Tensor nansum(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return sum(without_nan(x, 0), axis, keepdims);
}
/// The product, passing over NaN.
TAHR_OP()
Tensor nanprod(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return prod(without_nan(x, 1), axis, keepdims);
}
/// The running sum, passing over NaN.
TAHR_OP()
Tensor nancumsum(const Tensor& x, std::optional<int> axis = {}, std::optional<DType> dtype = {}) {
  return cumsum(without_nan(x, 0), axis, dtype);
}
/// The running product, passing over NaN.
TAHR_OP()
Tensor nancumprod(const Tensor& x, std::optional<int> axis = {}, std::optional<DType> dtype = {}) {
  return cumprod(without_nan(x, 1), axis, dtype);
}

/// The mean, passing over NaN.
TAHR_OP()
Tensor nanmean(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return cast(nansum(as_full_float(x), axis, keepdims) / sum(!isnan(x), axis, keepdims), float_type(x));
}

/// The variance, passing over NaN.
TAHR_OP()
Tensor nanvar(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  const Tensor deviations = where(isnan(x), 0, x - nanmean(as_full_float(x), axis, true));
  return cast(sum(square(deviations), axis, keepdims) / sum(!isnan(x), axis, keepdims), float_type(x));
}

/// The standard deviation, passing over NaN.
TAHR_OP()
Tensor nanstd(const Tensor& x, const Axes& axis = {}, bool keepdims = false) { return sqrt(nanvar(x, axis, keepdims)); }

/// The largest value, passing over NaN.
TAHR_OP()
Tensor nanmax(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return unless_all_nan(x, axis, keepdims, max(without_nan(x, -INFINITY), axis, keepdims), NAN);
}

/// The smallest value, passing over NaN.
TAHR_OP()
Tensor nanmin(const Tensor& x, const Axes& axis = {}, bool keepdims = false) {
  return unless_all_nan(x, axis, keepdims, min(without_nan(x, INFINITY), axis, keepdims), NAN);
}

/// -1 where all are NaN.
TAHR_OP()
Tensor nanargmax(const Tensor& x, std::optional<int> axis = {}, bool keepdims = false) {
  return unless_all_nan(x, axes_of(axis), keepdims, argmax(without_nan(x, -INFINITY), axis, keepdims), -1);
}

/// Where the smallest value is, passing over NaN.
TAHR_OP()
Tensor nanargmin(const Tensor& x, std::optional<int> axis = {}, bool keepdims = false) {
  return unless_all_nan(x, axes_of(axis), keepdims, argmin(without_nan(x, INFINITY), axis, keepdims), -1);
}

/// The covariance matrix of the rows.
TAHR_OP()
Tensor cov(const Tensor& x) {
  const Tensor rows = centered_rows(x);
  return squeeze(matmul(rows, transposed(rows)) / (rows.size(-1) - 1));
}

/// The correlation matrix of the rows.
TAHR_OP()
Tensor corrcoef(const Tensor& x) {
  const Tensor covariances = cov(x);
  if (covariances.rank() == 0) return where(covariances > 0, ones_like(covariances), NAN);
  const Tensor deviations = sqrt(diagonal(covariances));
  return clip(covariances / expand_dims(deviations, -1) / deviations, -1, 1);
}

/// The integral along an axis, by the trapezoidal rule.
TAHR_OP("config=dx,x")
Tensor trapezoid(const Tensor& y, const Tensor& x = {}, const Tensor& dx = 1.0, int axis = -1) {
  const Tensor heights = moveaxis(as_float(y), axis, -1);
  const Tensor widths = !x.defined() ? dx : x.rank() == 1 ? diff(x) : moveaxis(diff(x, 1, axis), axis, -1);
  return sum(widths * (slice_axis(heights, -1, 1, heights.size(-1)) + slice_axis(heights, -1, 0, -1)), -1) / 2;
}

TAHR_KERAS_MODULE("math")

/// Without `num_segments`, the ids must have a value. A negative id is dropped.
TAHR_OP()
Tensor segment_sum(const Tensor& data, const Tensor& segment_ids, std::optional<int64_t> num_segments = {},
                   bool sorted = false) {
  std::ignore = sorted;
  return by_segment(data, segment_ids, num_segments, std::nullopt);
}

/// The largest of the rows that share an id.
TAHR_OP()
Tensor segment_max(const Tensor& data, const Tensor& segment_ids, std::optional<int64_t> num_segments = {},
                   bool sorted = false) {
  std::ignore = sorted;
  return by_segment(data, segment_ids, num_segments, Combine::Max, -INFINITY);
}

/// The smallest of the rows that share an id.
TAHR_OP()
Tensor segment_min(const Tensor& data, const Tensor& segment_ids, std::optional<int64_t> num_segments = {},
                   bool sorted = false) {
  std::ignore = sorted;
  return by_segment(data, segment_ids, num_segments, Combine::Min, INFINITY);
}

/// The product of the rows that share an id.
TAHR_OP()
Tensor segment_prod(const Tensor& data, const Tensor& segment_ids, std::optional<int64_t> num_segments = {},
                    bool sorted = false) {
  std::ignore = sorted;
  return by_segment(data, segment_ids, num_segments, Combine::Mul, 1);
}

}  // namespace tahr::ops::definitions

// Resizing, cropping and warping images.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

Tensor interpolation_weights(const Tensor& distance, std::string_view method) {
  if (method.ends_with("linear")) return relu(1 - distance);
  if (method.ends_with("cubic")) {
    const Tensor near = (1.5 * distance - 2.5) * square(distance) + 1;
    return where(distance < 1, near, where(distance < 2, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2, 0));
  }
  const int radius = method == "lanczos3" ? 3 : 5;
  return where(distance > radius, 0, sinc(distance) * sinc(distance / radius));
}

/// Along one axis, where position p of `x` lands at `p * scale + shift`.
Tensor rescaled(const Tensor& x, int axis, int64_t size, const Tensor& scale, const Tensor& shift,
                std::string_view method, bool antialias) {
  const DType dtype = widened(x.dtype());
  const Tensor centres = (arange(size, {}, {}, dtype) + 0.5 - shift) / scale - 0.5;
  const Tensor distances = abs(centres - expand_dims(arange(x.size(axis)), -1));
  const Tensor weights = interpolation_weights(antialias ? distances * minimum(scale, 1) : distances, method);
  const Tensor total = sum(weights, 0);
  const Tensor is_inside = centres >= -0.5 && centres <= static_cast<double>(x.size(axis)) - 0.5 && abs(total) > 1e-4;
  return moveaxis(
      matmul(moveaxis(x, axis, -1), cast(where(is_inside, weights / where(is_inside, total, 1), 0), x.dtype())), -1,
      axis);
}

Tensor rounded_outwards(const Tensor& x) { return sign(x) * floor(abs(x) + 0.5); }

/// Where a position outside an axis of `size` reads.
Tensor folded_inside(const Tensor& places, int64_t size, std::string_view fill_mode) {
  if (fill_mode == "constant" || fill_mode == "nearest" || size == 1) return clip(places, 0, size - 1);
  if (fill_mode == "wrap") return mod(places, size);
  const int64_t period = fill_mode == "mirror" ? 2 * size - 2 : 2 * size;
  const Tensor phases = mod(places, period);
  return where(phases < size, phases, period - (fill_mode == "mirror" ? 0 : 1) - phases);
}

/// `x` at the coordinates along its first axes, which broadcast together. Integers among them are taken as they are.
Tensor sampled(const Tensor& x, const Tensors& coordinates, bool is_linear, std::string_view fill_mode,
               const Tensor& fill_value) {
  require_one_of("fill mode", fill_mode, {"constant", "nearest", "wrap", "mirror", "reflect"});
  struct Corner {
    Tensor row;
    Tensor weight;
    Tensor is_inside;
  };
  std::vector<Corner> corners{{0, 1, true}};
  const int count = static_cast<int>(coordinates.size());
  for (int axis = 0; axis < count; ++axis) {
    const Tensor& at = coordinates[axis];
    const bool is_between = is_linear && is_float(at.dtype());
    const Tensor low = is_between ? floor(at) : is_float(at.dtype()) ? rounded_outwards(at) : at;
    std::vector<Corner> finer;
    for (const auto& [row, weight, is_inside] : corners) {
      for (int side = 0; side <= is_between; ++side) {
        const Tensor place = cast(low, DType::Int32) + side;
        const Tensor inside = folded_inside(place, x.size(axis), fill_mode);
        finer.push_back({row * x.size(axis) + inside,
                         !is_between ? weight : weight * (side == 1 ? at - low : 1 - (at - low)),
                         fill_mode == "constant" ? is_inside && place == inside : is_inside});
      }
    }
    corners = finer;
  }
  const Tensor table = reshape(x, Shape{x.shape().sub(0, count).elements()} + x.shape().from(count));
  const auto over_channels = [&](const Tensor& each) {
    return reshape(each, each.shape() + Shape(x.rank() - count, 1));
  };
  Tensor total = 0;
  for (const auto& [row, weight, is_inside] : corners) {
    total = total + over_channels(weight) * where(over_channels(is_inside), take(table, row), fill_value);
  }
  return cast(is_float(total.dtype()) && !is_float(x.dtype()) ? rounded_outwards(total) : total, x.dtype());
}

Tensor projected(const Tensor& images, const Tensor& transforms, std::string_view interpolation,
                 std::string_view fill_mode, const Tensor& fill_value) {
  if (transforms.rank() < 1 || transforms.rank() > 2 || transforms.size(-1) != 8) {
    fail("Expected a transform of 8 numbers, or one for each image, and got the shape {}.", transforms.shape());
  }
  const Tensors t = unstack(reshape(as_full_float(transforms), {-1, 1, 1, 8}), 8, -1);
  const Tensor x = arange(images.size(2));
  const Tensor y = expand_dims(arange(images.size(1)), -1);
  const Tensor depth = t[6] * x + t[7] * y + 1;
  return warped(images, (t[3] * x + t[4] * y + t[5]) / depth, (t[0] * x + t[1] * y + t[2]) / depth, interpolation,
                fill_mode, fill_value);
}

/// What is added before and after an axis of `size`, from two of those and the target. Cropping has a `sign` of -1.
std::pair<int64_t, int64_t> margins_of(int64_t size, std::optional<int64_t> before, std::optional<int64_t> after,
                                       std::optional<int64_t> target, int sign) {
  if (before.has_value() + after.has_value() + target.has_value() != 2)
    fail("For each of the height and the width, give two of its margins and its target.");
  const int64_t total = target ? sign * (*target - size) : *before + *after;
  const std::pair margins{before.value_or(total - after.value_or(0)), after.value_or(total - before.value_or(0))};
  if (std::min(margins.first, margins.second) < 0 || size + sign * total < 0) {
    fail("A size of {} can't have the margins {} and {}. They must be zero or more, and fit.", size, margins.first,
         margins.second);
  }
  return margins;
}

}  // namespace

TAHR_KERAS_MODULE("image")

/// The interpolation is "bilinear", "nearest", "bicubic", "lanczos3" or "lanczos5".
TAHR_OP()
Tensor resize(const Tensor& images, const Dims& size, std::string_view interpolation = "bilinear",
              bool antialias = false, bool crop_to_aspect_ratio = false, bool pad_to_aspect_ratio = false,
              std::string_view fill_mode = "constant", double fill_value = 0.0, DataFormat data_format = {}) {
  require_one_of("interpolation", interpolation, {"bilinear", "nearest", "bicubic", "lanczos3", "lanczos5"});
  require_one_of("fill mode", fill_mode, {"constant"});
  if (size.size() != 2 || (crop_to_aspect_ratio && pad_to_aspect_ratio))
    fail("resize needs a height and a width, and can crop or pad but not both.");
  const Shape target = for_each_axis(Ints(size.shape()), 2, "size");
  const ChannelsLast input(images, 2, data_format);
  Tensor x = interpolation == "nearest" ? input.x : as_float(input.x);
  for (const int axis : {1, 2}) {
    const int64_t wanted = target[axis - 1];
    const int64_t in_ratio = std::max<int64_t>(input.x.size(3 - axis) * wanted / target[2 - axis], 1);
    const int64_t margin = std::abs(in_ratio - x.size(axis)) / 2;
    if (crop_to_aspect_ratio && in_ratio < x.size(axis)) x = slice_axis(x, axis, margin, margin + in_ratio);
    if (pad_to_aspect_ratio && in_ratio > x.size(axis)) x = pad_axis(x, axis, margin, margin, fill_value);
    const int64_t from = x.size(axis);
    if (from == wanted) continue;
    x = interpolation == "nearest"
            ? take(x, floor_divide((cast(arange(wanted), DType::Int64) * 2 + 1) * from, 2 * wanted), axis)
            : rescaled(x, axis, wanted, static_cast<double>(wanted) / static_cast<double>(from), 0, interpolation,
                       antialias);
  }
  return input.restored(x);
}

/// Along each of `spatial_dims`, position p lands at `p * scale + translation`.
TAHR_OP("call=output_shape")
Tensor scale_and_translate(const Tensor& images, const Dims& output_shape, const Tensor& scale,
                           const Tensor& translation, const AxisOrder& spatial_dims, std::string_view method,
                           bool antialias = true) {
  require_one_of("method", method,
                 {"linear", "bilinear", "trilinear", "cubic", "bicubic", "tricubic", "lanczos3", "lanczos5"});
  if (std::ssize(output_shape) != images.rank())
    fail("The output_shape needs a size for each axis of {}.", images.shape());
  Tensor x = as_float(images);
  for (int i = 0; i < std::ssize(spatial_dims); ++i) {
    const int axis = x.shape().axis(spatial_dims[i]);
    x = rescaled(x, axis, output_shape[axis], last_axis_at(scale, i), last_axis_at(translation, i), method, antialias);
  }
  return x;
}

/// The first axis of `coordinates` has one entry for each axis of `inputs`. The order is 0, the nearest, or 1, linear.
TAHR_OP("config=fill_value")
Tensor map_coordinates(const Tensor& inputs, const Tensor& coordinates, int order,
                       std::string_view fill_mode = "constant", const Tensor& fill_value = 0) {
  if (coordinates.rank() < 2 || coordinates.size(0) != inputs.rank() || inputs.rank() > 8 ||
      (order != 0 && order != 1)) {
    fail("Expected an order of 0 or 1, and coordinates for each of up to 8 axes, and got {} and {} for {}.", order,
         coordinates.shape(), inputs.shape());
  }
  return sampled(inputs, unstack(coordinates), order == 1, fill_mode, fill_value);
}

/// With `[a0, a1, a2, b0, b1, b2, c0, c1]`, pixel (x, y) comes from ((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k),
/// where k is c0 x + c1 y + 1.
TAHR_OP("config=fill_value")
Tensor affine_transform(const Tensor& images, const Tensor& transform, std::string_view interpolation = "bilinear",
                        std::string_view fill_mode = "constant", const Tensor& fill_value = 0,
                        DataFormat data_format = {}) {
  const ChannelsLast input(images, 2, data_format);
  return input.restored(projected(input.x, transform, interpolation, fill_mode, fill_value));
}

/// The eight numbers of each projective transform that takes four end points (x, y) to their start points.
TAHR_OP("keras=none")
Tensor compute_homography_matrix(const Tensor& start_points, const Tensor& end_points) {
  if (start_points.shape() != end_points.shape() || start_points.rank() < 2 || start_points.rank() > 3 ||
      start_points.shape().from(-2) != Shape{4, 2}) {
    fail("Expected start and end points of the shape (4, 2) or (batch, 4, 2), and got {} and {}.", start_points.shape(),
         end_points.shape());
  }
  // Each end point (x, y, 1) gives one equation for the start's x, and one for its y.
  const Tensor starts = expand_dims(transposed(reshape(as_full_float(start_points), {-1, 4, 2})), -1);
  const Tensor ends = reshape(as_full_float(end_points), {-1, 1, 4, 2});
  const Tensor lifted = pad_axis(ends, -1, 0, 1, 1);
  const Tensor linear = concatenate({pad_axis(lifted, -1, 0, 3), pad_axis(lifted, -1, 3, 0)}, 1);
  return solve(reshape(concatenate({linear, -starts * ends}, -1), {-1, 8, 8}), reshape(starts, {-1, 8}));
}

/// Moves four points (x, y) to four others.
TAHR_OP("config=fill_value")
Tensor perspective_transform(const Tensor& images, const Tensor& start_points, const Tensor& end_points,
                             std::string_view interpolation = "bilinear", const Tensor& fill_value = 0,
                             DataFormat data_format = {}) {
  const ChannelsLast input(images, 2, data_format);
  const Tensor transforms = compute_homography_matrix(start_points, end_points);
  return input.restored(projected(input.x, transforms, interpolation, "constant", fill_value));
}

/// Moves each pixel by smoothed noise, whose two directions are independent.
TAHR_OP("config=fill_value")
Tensor elastic_transform(const Tensor& images, double alpha = 20.0, double sigma = 5.0,
                         std::string_view interpolation = "bilinear", std::string_view fill_mode = "reflect",
                         const Tensor& fill_value = 0.0, const Seed& seed = {}, DataFormat data_format = {}) {
  if (!(sigma > 0 && sigma < 1e6)) fail("The sigma must be positive, and is {}.", sigma);
  const ChannelsLast input(images, 2, data_format);
  const Shape grid = input.x.shape().sub(0, 3);
  const Tensor noise = normal_noise(grid + Shape{2}, generator_for(seed)) * sigma;
  const Tensor moves = alpha * image::gaussian_blur(noise, static_cast<int64_t>(6 * sigma) | 1, sigma);
  return input.restored(warped(input.x, iota(grid, 1) + last_axis_at(moves, 0), iota(grid, 2) + last_axis_at(moves, 1),
                               interpolation, fill_mode, fill_value));
}

/// For each of the height and the width, give two of its margins and its target.
TAHR_OP()
Tensor pad_images(const Tensor& images, std::optional<int64_t> top_padding = {},
                  std::optional<int64_t> left_padding = {}, std::optional<int64_t> bottom_padding = {},
                  std::optional<int64_t> right_padding = {}, std::optional<int64_t> target_height = {},
                  std::optional<int64_t> target_width = {}, DataFormat data_format = {}) {
  const ChannelsLast input(images, 2, data_format);
  return input.restored(pad(input.x, {{0, 0},
                                      margins_of(input.x.size(1), top_padding, bottom_padding, target_height, 1),
                                      margins_of(input.x.size(2), left_padding, right_padding, target_width, 1),
                                      {0, 0}}));
}

/// Cuts the borders off images.
TAHR_OP()
Tensor crop_images(const Tensor& images, std::optional<int64_t> top_cropping = {},
                   std::optional<int64_t> left_cropping = {}, std::optional<int64_t> bottom_cropping = {},
                   std::optional<int64_t> right_cropping = {}, std::optional<int64_t> target_height = {},
                   std::optional<int64_t> target_width = {}, DataFormat data_format = {}) {
  const ChannelsLast input(images, 2, data_format);
  const auto [top, bottom] = margins_of(input.x.size(1), top_cropping, bottom_cropping, target_height, -1);
  const auto [left, right] = margins_of(input.x.size(2), left_cropping, right_cropping, target_width, -1);
  return input.restored(
      slice_axis(slice_axis(input.x, 1, top, input.x.size(1) - bottom), 2, left, input.x.size(2) - right));
}

}  // namespace tahr::ops::definitions

namespace tahr {

Tensor warped(const Tensor& images, const Tensor& rows, const Tensor& columns, std::string_view interpolation,
              std::string_view fill_mode, const Tensor& fill_value) {
  require_one_of("interpolation", interpolation, {"nearest", "bilinear"});
  return ops::definitions::sampled(images, {ops::iota({images.size(0), 1, 1}, 0), rows, columns},
                                   interpolation == "bilinear", fill_mode, fill_value);
}

}  // namespace tahr

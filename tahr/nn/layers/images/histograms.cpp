#include "tahr/nn/layers/images/histograms.h"

#include "tahr/graph/ops/building.h"
#include "tahr/nn/layers/images/transforms.h"
#include "tahr/ops/all.h"

namespace tahr {
namespace {

Tensor levels_of(const Tensor& values, int64_t count) {
  return ops::cast(ops::clip(values, 0, count - 1), DType::Int32);
}

/// How often each level comes up in each group, as (groups, levels). A slot is `group * levels + level`.
Tensor counts_of(const Tensor& slots, int64_t groups, int64_t levels) {
  return ops::reshape(scatter_add(ops::ones({slots.shape().elements()}), ops::ravel(slots), groups * levels),
                      {groups, levels});
}

/// The first tile whose middle lies before each position along an axis, the next tile, and the share of that.
Tensors neighbouring_tiles(const Shape& shape, int axis, int64_t tile, int64_t tiles) {
  const Tensor place = ops::iota(Shape(4, 1).with(axis, shape[axis]), axis) / tile - 0.5;
  return {levels_of(ops::floor(place), tiles), levels_of(ops::floor(place) + 1, tiles), place - ops::floor(place)};
}

}  // namespace

void prepare(Scene& scene, const AutoContrastOptions& options) {
  const Tensor darkest = ops::min(scene.images, {1, 2}, true);
  const Tensor spread = ops::max(scene.images, {1, 2}, true) - darkest;
  const Tensor stretched = from_bytes(ops::divide_no_nan(scene.images - darkest, spread) * 255, options.value_range);
  scene.images = ops::where(spread > 0, stretched, scene.images);
}

void augment(Scene& scene, const EqualizationOptions& options, const Draws& /*draws*/) {
  const Shape& shape = scene.images.shape();
  const Tensor bins = levels_of(
      to_bytes(scene.images, options.value_range) * (static_cast<double>(options.bins - 1) / 255), options.bins);
  const Tensor group = ops::iota(shape, 0) * shape[3] + ops::iota(shape, 3);
  const Tensor slots = group * options.bins + bins;
  const Tensor totals = ops::cumsum(counts_of(slots, shape[0] * shape[3], options.bins), 1);
  const int64_t pixels = shape[1] * shape[2];
  const Tensor first = ops::min(ops::where(totals > 0, totals, pixels), 1, true);
  const Tensor table = ops::round(ops::divide_no_nan((totals - first) * 255, pixels - first));
  const Tensor is_flat = ops::reshape(first == pixels, {shape[0], 1, 1, shape[3]});
  scene.images =
      ops::where(is_flat, scene.images, from_bytes(ops::take(ops::ravel(table), slots), options.value_range));
}

void prepare(Scene& scene, const AdaptiveEqualizationOptions& options) {
  constexpr int64_t kLevels = 256;
  const Ints& grid = options.tile_grid_size;
  const Shape tile{(scene.height() - 1) / grid[0] + 1, (scene.width() - 1) / grid[1] + 1};
  const Tensor levels = levels_of(to_bytes(scene.images, options.value_range), kLevels);
  const Tensor padded = ops::pad(
      levels, {{0, 0}, {0, tile[0] * grid[0] - scene.height()}, {0, tile[1] * grid[1] - scene.width()}, {0, 0}},
      "symmetric");
  const auto slots = [&](const Tensor& of, const Tensor& row, const Tensor& column) {
    const Tensor plane = ops::iota(of.shape(), 0) * of.size(3) + ops::iota(of.shape(), 3);
    return ((plane * grid[0] + row) * grid[1] + column) * kLevels + of;
  };
  const auto tile_of = [&](int axis) { return ops::floor_divide(ops::iota(padded.shape(), axis), tile[axis - 1]); };
  Tensor counts =
      counts_of(slots(padded, tile_of(1), tile_of(2)), scene.count() * levels.size(3) * grid[0] * grid[1], kLevels);
  if (options.clip_limit > 0) {
    const Tensor kept = ops::minimum(counts, options.clip_limit * static_cast<double>(tile.elements()) / kLevels);
    counts = kept + ops::mean(counts - kept, 1, true);
  }
  const Tensor darkest = ops::slice_axis(counts, 1, 0, 1);
  const Tensor table = ops::ravel(
      ops::clip(ops::divide_no_nan((ops::cumsum(counts, 1) - darkest) * 255, tile.elements() - darkest), 0, 255));
  const Tensors rows = neighbouring_tiles(levels.shape(), 1, tile[0], grid[0]);
  const Tensors columns = neighbouring_tiles(levels.shape(), 2, tile[1], grid[1]);
  const auto along = [&](const Tensor& row) {
    return ops::take(table, slots(levels, row, columns[0])) * (1 - columns[2]) +
           ops::take(table, slots(levels, row, columns[1])) * columns[2];
  };
  scene.images = from_bytes(along(rows[0]) * (1 - rows[2]) + along(rows[1]) * rows[2], options.value_range);
}

void AutoContrastOptions::describe(Fields& fields) {
  describe_value_range(fields, value_range);
  describe_image_format(fields, data_format);
}

AutoContrast::AutoContrast(const AutoContrastOptions& options)
    : Layer(make_layer<ImageLayer<AutoContrastOptions>>("AutoContrast", options)) {}

void EqualizationOptions::describe(Fields& fields) {
  describe_value_range(fields, value_range);
  fields("bins", bins).between(2, 65536);
  describe_image_format(fields, data_format);
}

Equalization::Equalization(const EqualizationOptions& options)
    : Layer(make_layer<ImageLayer<EqualizationOptions>>("Equalization", options)) {}

void AdaptiveEqualizationOptions::describe(Fields& fields) {
  describe_value_range(fields, value_range);
  fields("clip_limit", clip_limit).at_least(0);
  fields.sizes("tile_grid_size", tile_grid_size, 2).between(1, 256);
  if (tile_grid_size.empty()) tile_grid_size = {8, 8};
  describe_image_format(fields, data_format);
}

ContrastLimitedAdaptiveHistogramEqualization::ContrastLimitedAdaptiveHistogramEqualization(
    const AdaptiveEqualizationOptions& options)
    : Layer(make_layer<ImageLayer<AdaptiveEqualizationOptions>>("ContrastLimitedAdaptiveHistogramEqualization",
                                                                options)) {}

void register_histograms(Registry<Layer>& registry) {
  register_layer<ImageLayer<AutoContrastOptions>>(registry, {"AutoContrast"});
  register_layer<ImageLayer<EqualizationOptions>>(registry, {"Equalization"});
  register_layer<ImageLayer<AdaptiveEqualizationOptions>>(registry, {"ContrastLimitedAdaptiveHistogramEqualization"});
}

}  // namespace tahr

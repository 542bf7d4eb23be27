#include "tahr/data/images/image_batches.h"

#include <atomic>
#include <filesystem>
#include <thread>

#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/data/images/decode.h"
#include "tahr/data/images/resampling.h"

namespace tahr {
namespace {

constexpr int kMostDefaultWorkers = 16;

Ints both_axes(const Ints& size, std::string_view option) {
  if (size.empty() || size.size() > 2 || std::ranges::min(size) < 1) {
    fail("Expected {} to be a size, or a height and a width, of 1 or more, and got {}.", option, Shape(size));
  }
  return {size.front(), size.back()};
}

/// Resizing, cropping and flipping along one axis (0 or 1).
std::vector<Blend> blends_along(int axis, const Shape& image, const ImageOptions& options, HostRandom& random) {
  const int64_t resized = options.image_size[axis];
  int64_t used = image[axis];
  if (options.crop_to_aspect_ratio) {
    used = std::clamp<int64_t>(image[1 - axis] * resized / options.image_size[1 - axis], 1, used);
  }
  const int64_t spare = resized - options.crop_size[axis];
  const int64_t offset = options.random_crop ? random.below(spare + 1) : spare / 2;
  std::vector<Blend> blends;
  for (int64_t i = offset; i < offset + options.crop_size[axis]; ++i) {
    blends.emplace_back(blend_at(i, used, resized, options.interpolation)).first += (image[axis] - used) / 2;
  }
  if ((axis == 0 ? options.vertical_flip : options.horizontal_flip) && random.below(2) == 1)
    std::ranges::reverse(blends);
  return blends;
}

void resample(const Array& image, const ImageOptions& options, HostRandom random, float* out) {
  const std::vector<Blend> rows = blends_along(0, image.shape(), options, random);
  const std::vector<Blend> columns = blends_along(1, image.shape(), options, random);
  const int64_t channels = image.shape()[2];
  const int64_t stride = image.shape()[1] * channels;
  for (const Blend& row : rows) {
    const uint8_t* top = image.data<uint8_t>() + row.first * stride;
    for (const Blend& column : columns) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        double total = 0;
        for (const uint8_t* line = top + column.first * channels + channel; const double row_weight : row.weights) {
          for (size_t i = 0; i < column.weights.size(); ++i)
            total += row_weight * column.weights[i] * line[i * channels];
          line += stride;
        }
        *out++ = static_cast<float>(total);
      }
    }
  }
}

/// Of several failures, it throws the one with the lowest index, so the error doesn't depend on timing.
void in_parallel(int64_t count, int64_t workers, const std::function<void(int64_t)>& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t i = next++; i < count; i = next++) {
      try {
        task(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    while (std::ssize(threads) + 1 < std::min(workers, count)) threads.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace

ImageBatches::ImageBatches(ImageList images, const ImageOptions& options)
    : ShufflingSource(options.shuffle),
      images_(std::make_shared<ImageList>(std::move(images))),
      options_(options),
      batch_count_(count_batches(std::ssize(images_->paths), options.batch_size)) {
  const int64_t count = std::ssize(images_->paths);
  const Array& labels = images_->labels;
  if (count == 0) fail("The list of images is empty.");
  if (labels && (labels.rank() == 0 || labels.shape()[0] != count)) {
    fail("The labels have the shape {}. Expected a row for each of the {}.", labels.shape(), count_of(count, "image"));
  }
  if (std::ranges::count(interpolation_names(), options.interpolation) == 0) {
    fail_unknown("interpolation", options.interpolation, interpolation_names());
  }
  if (options.workers && *options.workers < 1) fail("Expected 1 worker or more, and got {}.", *options.workers);
  if (options.random_crop && options.crop_size.empty()) fail("random_crop needs a crop_size.");
  const Ints& size = options_.image_size = both_axes(options.image_size, "image_size");
  const Ints& crop = options_.crop_size = options.crop_size.empty() ? size : both_axes(options.crop_size, "crop_size");
  if (crop[0] > size[0] || crop[1] > size[1]) {
    fail("The crop_size {} doesn't fit in the image_size {}.", Shape(crop), Shape(size));
  }
  const double pixels = static_cast<double>(size[0]) * static_cast<double>(size[1]);
  const int64_t values_per_pixel = std::min(options.batch_size, count) * channel_count(options.color_mode);
  require_host_memory(4 * pixels * static_cast<double>(values_per_pixel), "A batch of images");
}

Config ImageBatches::traits() const {
  // A folder may be moved, and reading every image would take as long as an epoch.
  std::vector<uint8_t> files;
  for (const std::string& name : images_->paths) {
    const std::filesystem::path path(name);
    std::error_code ignored;
    std::ranges::copy(sprint("{}/{}/", path.filename().string(), file_size(path, ignored)), std::back_inserter(files));
  }
  Arrays content{Array({std::ssize(files)}, files)};
  if (images_->labels) content.push_back(images_->labels);
  const ImageOptions& o = options_;
  const std::string stages =
      sprint("{} {} {}{}, cut to {}{}{}{}", o.color_mode, Shape(o.image_size), o.interpolation,
             o.crop_to_aspect_ratio ? " from the middle" : "", Shape(o.crop_size), o.random_crop ? " at random" : "",
             o.horizontal_flip ? ", mirrored" : "", o.vertical_flip ? ", upturned" : "");
  return Config::dict({{"rows", images_->paths.size()},
                       {"content", checksum_of(content)},
                       {"batch_size", o.batch_size},
                       {"shuffle", o.shuffle},
                       {"stages", stages}});
}

BatchSource::Reader ImageBatches::open_share(const Pass& given, const Share& share) const {
  Pass pass = given;
  pass.seed = options_.seed.value_or(pass.seed);
  return [source = *this, rows = order(std::ssize(images_->paths), pass), pass, share,
          next = pass.first_batch]() mutable -> std::optional<Batch> {
    if (next >= source.batch_count_) return std::nullopt;
    const auto rest = std::span(rows).subspan(next++ * source.options_.batch_size);
    return source.load(rest.first(std::min(std::ssize(rest), source.options_.batch_size)), pass, share);
  };
}

Batch ImageBatches::load(std::span<const int64_t> rows, const Pass& pass, const Share& share) const {
  const job::Rows own = share ? share(std::ssize(rows)) : job::Rows{0, std::ssize(rows)};
  const Array x = (share ? Array::zeros : Array::empty)(
      {std::ssize(rows), options_.crop_size[0], options_.crop_size[1], channel_count(options_.color_mode)},
      DType::Float32);
  const int cores = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMostDefaultWorkers);
  in_parallel(own.count(), options_.workers.value_or(cores), [&](int64_t nth) {
    const int64_t i = own.begin + nth;
    const HostRandom random(
        threefry::hash({pass.seed, static_cast<uint32_t>(pass.index)}, {static_cast<uint32_t>(rows[i]), 1}));
    resample(read_image(images_->paths[rows[i]], options_.color_mode), options_, random,
             x.rows(i, i + 1).data<float>());
  });
  return images_->labels ? Batch{x, images_->labels.take_rows(rows)} : Batch{x};
}

}  // namespace tahr

#include "tahr/train/sample_grid.h"

#include <cmath>

#include "tahr/core/atomic_file.h"
#include "tahr/core/text.h"
#include "tahr/data/write_png.h"
#include "tahr/train/event_writer.h"
#include "tahr/train/gan.h"

namespace tahr {
namespace {

constexpr int64_t kMostPerSide = 256;
constexpr int64_t kGap = 1;

std::pair<double, double> finite_range(const std::vector<float>& values) {
  std::pair<double, double> range{INFINITY, -INFINITY};
  for (const double value : values) {
    if (std::isfinite(value)) range = {std::min(range.first, value), std::max(range.second, value)};
  }
  return range;
}

/// Images of (count, height, width, channels), side by side.
Array tiled(const Array& images, const SampleGridOptions& options) {
  const int64_t height = images.shape()[1];
  const int64_t width = images.shape()[2];
  const int64_t channels = images.shape()[3];
  const Array grid =
      Array::zeros({options.rows * (height + kGap) - kGap, options.columns * (width + kGap) - kGap, channels});
  const std::vector<float> values = images.to_vector();
  const auto [black, white] = options.value_range.value_or(finite_range(values));
  const auto to_level = [=](float value) { return static_cast<float>(255 * (value - black) / (white - black) + 0.5); };
  for (int64_t line = 0; line < images.shape()[0] * height; ++line) {
    const int64_t cell = line / height;
    const int64_t y = cell / options.columns * (height + kGap) + line % height;
    const int64_t x = cell % options.columns * (width + kGap);
    std::ranges::transform(std::span(values).subspan(line * width * channels, width * channels),
                           grid.data<float>() + (y * grid.shape()[1] + x) * channels, to_level);
  }
  return grid.astype(DType::UInt8);
}

class SampleGridCallback : public CallbackImpl {
 public:
  SampleGridCallback(std::string path, SampleGridOptions options)
      : path_(std::move(path)), options_(std::move(options)) {
    if (std::min(options_.rows, options_.columns) < 1 || std::max(options_.rows, options_.columns) > kMostPerSide) {
      fail("Expected a SampleGrid of 1 to {} rows and columns, and got {} by {}.", kMostPerSide, options_.rows,
           options_.columns);
    }
    if (options_.value_range && !(options_.value_range->first < options_.value_range->second)) {
      fail("Expected SampleGrid's value_range to go from low to high.");
    }
    if (!options_.labels) return;
    const int64_t count = count_rows({options_.labels});
    if (count == options_.columns) {
      options_.labels = Array::concatenate(Arrays(options_.rows, options_.labels));
    } else if (count != options_.rows * options_.columns) {
      fail("Expected SampleGrid's labels to have one for each of {} columns or {} cells, and got {}.", options_.columns,
           options_.rows * options_.columns, count);
    }
  }

  void on_train_begin(Run& run) override {
    try {
      samples(run);
    } catch (Error& error) {
      error.locate("In SampleGrid");
      throw;
    }
    make_folder_of(path_for(run.position.epoch));
    require_writable(path_for(run.position.epoch));
    if (!options_.log_dir.empty()) events_.emplace(options_.log_dir + "/samples");
  }

  void on_epoch_end(Run& run, int64_t epoch, Scores& /*scores*/) override {
    make_folder_of(path_for(epoch));
    const Array grid = tiled(samples(run), options_);
    write_png(path_for(epoch), grid);
    if (events_) events_->image("samples", grid, epoch);
  }

  bool may_add_scores() const override { return false; }

 private:
  Array samples(const Run& run) const {
    const Gan gan = Gan::from(run.model);
    const Array images = options_.labels ? gan.sample(options_.labels, options_.seed)
                                         : gan.sample(options_.rows * options_.columns, options_.seed);
    if (images.rank() == 3) return images.reshape(images.shape() + Shape{1});
    if (images.rank() == 4 && images.shape()[3] <= 4) return images;
    fail(
        "Expected images of (height, width), with up to 4 channels, and the generator gives {}. End it with a Reshape.",
        images.shape().from(1));
  }

  std::string path_for(int64_t epoch) const {
    constexpr std::string_view kField = "{epoch}";
    std::string path = path_;
    for (size_t at = 0; (at = path.find(kField)) != std::string::npos;)
      path.replace(at, kField.size(), std::to_string(epoch + 1));
    return path;
  }

  std::string path_;
  SampleGridOptions options_;
  std::optional<EventWriter> events_;
};

}  // namespace

SampleGrid::SampleGrid(const std::string& path, const SampleGridOptions& options)
    : Callback(std::make_shared<SampleGridCallback>(path, options)) {}

}  // namespace tahr

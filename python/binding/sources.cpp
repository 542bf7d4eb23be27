// Sources of batches that C++ carries out.

#include "python/binding/binding.h"
#include "python/binding/table_options.h"
#include "tahr/data/buckets.h"
#include "tahr/data/dataset.h"
#include "tahr/data/images/decode.h"
#include "tahr/data/images/image_batches.h"

namespace tahr::python {

/// A tuple of the paths, the labels and the class names.
template <>
struct Convert<ImageList> {
  using Words = std::vector<std::string>;
  static ImageList from(nb::handle list) {
    return {from_python<Words>(list[0]), from_python<std::optional<Array>>(list[1]).value_or(Array()),
            from_python<Words>(list[2])};
  }
  static nb::object to(const ImageList& list) {
    return nb::make_tuple(to_python(list.paths), list.labels ? to_python(list.labels) : nb::none(),
                          to_python(list.class_names));
  }
};

namespace {

using Text = const std::string&;

ImageList list_table(Text path, Text path_column, Text label_column, const nb::object& keywords) {
  const Keywords given(keywords);
  ImageTableOptions options;
  given.read("folder", options.folder);
  given.read("suffix", options.suffix);
  given.read("label_separator", options.label_separator);
  given.read("label_mode", options.label_mode);
  given.read("class_names", options.class_names);
  given.read("table", options.table);
  return list_image_table(path, path_column, label_column, options);
}

Handle image_batches(const ImageList& images, const nb::object& keywords) {
  const Keywords given(keywords);
  ImageOptions options;
  given.read("batch_size", options.batch_size);
  given.read("image_size", options.image_size);
  given.read("color_mode", options.color_mode);
  given.read("interpolation", options.interpolation);
  given.read("crop_to_aspect_ratio", options.crop_to_aspect_ratio);
  given.read("crop_size", options.crop_size);
  given.read("random_crop", options.random_crop);
  given.read("horizontal_flip", options.horizontal_flip);
  given.read("vertical_flip", options.vertical_flip);
  given.read("shuffle", options.shuffle);
  given.read("workers", options.workers);
  std::optional<int64_t> seed;
  given.read("seed", seed);
  if (seed) options.seed = static_cast<uint32_t>(*seed);
  return handle_to<Batches>(std::make_shared<ImageBatches>(images, options));
}

Handle bucketed_batches(const std::vector<Batch>& rows, const nb::object& keywords) {
  const Keywords given(keywords);
  BucketOptions options;
  given.read("batch_size", options.batch_size);
  given.read("lengths", options.lengths);
  given.read("shuffle", options.shuffle);
  given.read("padding", options.padding);
  given.read("value", options.value);
  return handle_to<Batches>(std::make_shared<BucketedBatches>(BucketedBatches::from_rows(rows, options)));
}

const Binding sources_binding([](nb::module_& core) {
  Functions sources(core, "sources");
  sources.def("read_image", read_image);
  sources.def("list_folder",
              [](Text folder, const std::optional<std::string>& mode, const std::vector<std::string>& names,
                 bool follow_links) { return list_image_folder(folder, {mode, names, follow_links}); });
  sources.def("list_table", list_table);
  sources.def("split", [](const ImageList& images, double share) {
    const auto [training, validation] = images.split(share);
    return std::vector{training, validation};
  });
  sources.def("images", image_batches);
  sources.def("buckets", bucketed_batches);
  sources.def("count", [](const Batches& batches) { return batches->batch_count(); });
  sources.def("as_dataset", [](const Batches& batches) { return Handle{Dataset::from_source(batches)}; });
  sources.def("endless", [](const Batches& batches) {
    return handle_to<Batches>(std::make_shared<Dataset>(Dataset::from_source(batches).repeat()));
  });
  sources.def("shuffle_once", [](const Handle& dataset, int64_t buffer_size, int64_t seed) {
    return Handle{std::any_cast<Dataset>(dataset.value).shuffle_once(buffer_size, static_cast<uint32_t>(seed))};
  });
});

}  // namespace
}  // namespace tahr::python

#include <png.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>

// clang-format off
#include <jpeglib.h>
// clang-format on

#include "tahr/core/text.h"
#include "tahr/data/images/decode.h"
#include "tahr/data/images/image_batches.h"
#include "tahr/data/write_png.h"
#include "tests/support/expect.h"
#include "tests/support/mutate.h"

namespace tahr::testing {
namespace {

using Words = std::vector<std::string>;

Array bytes(const Shape& shape, const std::vector<int>& values) { return Array(shape, values).astype(DType::UInt8); }
Array noise(const Shape& shape) { return random_ints(shape, 256, 1).astype(DType::UInt8); }

void write_jpeg(const std::string& path, const Array& pixels, bool progressive = false) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  FILE* file = std::fopen(path.c_str(), "wb");
  jpeg_stdio_dest(&jpeg, file);
  jpeg.image_height = pixels.shape()[0];
  jpeg.image_width = pixels.shape()[1];
  jpeg.input_components = static_cast<int>(pixels.shape()[2]);
  jpeg.in_color_space = jpeg.input_components == 1 ? JCS_GRAYSCALE : jpeg.input_components == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (int64_t y = 0; y < pixels.shape()[0]; ++y) {
    JSAMPROW row = pixels.rows(y, y + 1).data<uint8_t>();
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::fclose(file);
}

class Images : public ::testing::Test {
 protected:
  std::string png(const std::string& name, const Array& pixels = noise({2, 2, 3})) const {
    std::filesystem::create_directories(std::filesystem::path(folder / name).parent_path());
    write_png(folder / name, pixels);
    return folder / name;
  }

  std::string text(const std::string& name, const std::string& content) const {
    std::ofstream(folder / name, std::ios::binary) << content;
    return folder / name;
  }

  Array loaded(const Array& pixels, ImageOptions options, uint32_t seed = 0) const {
    options.color_mode = "grayscale";
    return ImageBatches({{png("one.png", pixels)}}, options).open({.seed = seed})().value().x[0].reshape({-1});
  }

  TemporaryFolder folder;
};

TEST_F(Images, EveryPngKindGivesEveryMode) {
  const std::string grey_alpha = png("a.png", bytes({1, 1, 2}, {70, 9}));
  EXPECT_EQ(read_image(grey_alpha), bytes({1, 1, 3}, {70, 70, 70}));
  EXPECT_EQ(read_image(grey_alpha, "rgba"), bytes({1, 1, 4}, {70, 70, 70, 9}));
  EXPECT_EQ(read_image(grey_alpha, "grayscale"), bytes({1, 1, 1}, {70}));
  EXPECT_EQ(read_image(png("b.png", bytes({1, 1, 4}, {1, 2, 3, 0}))), bytes({1, 1, 3}, {1, 2, 3}));
  EXPECT_EQ(read_image(png("c.png", bytes({1, 1, 3}, {1, 2, 3})), "rgba"), bytes({1, 1, 4}, {1, 2, 3, 255}));
  EXPECT_EQ(read_image(png("d.png", bytes({1, 1, 3}, {200, 100, 0})), "grayscale"), bytes({1, 1, 1}, {119}));

  png_image deep{.version = PNG_IMAGE_VERSION, .width = 2, .height = 1, .format = PNG_FORMAT_LINEAR_Y};
  const uint16_t samples[] = {0x12FF, 0xAB00};
  ASSERT_TRUE(png_image_write_to_file(&deep, (folder / "deep.png").c_str(), 0, samples, 0, nullptr));
  EXPECT_EQ(read_image(folder / "deep.png", "grayscale"), bytes({1, 2, 1}, {0x12, 0xAB}));

  png_image indexed{
      .version = PNG_IMAGE_VERSION, .width = 2, .height = 1, .format = PNG_FORMAT_RGB_COLORMAP, .colormap_entries = 2};
  const uint8_t indices[] = {1, 0};
  const uint8_t palette[] = {1, 2, 3, 4, 5, 6};
  ASSERT_TRUE(png_image_write_to_file(&indexed, (folder / "indexed.png").c_str(), 0, indices, 0, palette));
  EXPECT_EQ(read_image(folder / "indexed.png"), bytes({1, 2, 3}, {4, 5, 6, 1, 2, 3}));
}

TEST_F(Images, JpegsOfEveryKindAreToldFromTheirContent) {
  const std::string path = folder / "misnamed.png";
  const auto read_back = [&](const std::vector<int>& pixel, bool progressive) {
    write_jpeg(path, bytes({1, 1, std::ssize(pixel)}, pixel), progressive);
    return read_image(path).astype(DType::Float32).reshape({3});
  };
  EXPECT_TRUE(close(read_back({200, 100, 50}, false), Array({3}, {200.F, 100.F, 50.F}), 0.01));
  EXPECT_TRUE(close(read_back({200}, true), Array::full({3}, 200), 0.01));
  EXPECT_TRUE(close(read_back({255, 100, 0, 204}, false), Array({3}, {204.F, 80.F, 0.F}), 0.01));
}

TEST_F(Images, ADamagedFileIsNamed) {
  write_jpeg(folder / "good.jpg", noise({24, 24, 3}), true);
  for (const std::string& good : {contents(png("good.png", noise({24, 24, 3}))), contents(folder / "good.jpg")}) {
    const ImageBatches batches({{folder / "good.png", text("cut.img", good.substr(0, good.size() - 200))}});
    EXPECT_TRUE(refuses([&] { batches.open({})(); }, {"cut.img", "damaged"}));
    EXPECT_TRUE(survives_mutations(good, 200, [](const std::string& path) { read_image(path); }));
  }
  EXPECT_TRUE(refuses([&] { read_image(text("page.jpg", "<html>")); }, {"page.jpg", "neither"}));
  std::string huge = contents(folder / "good.jpg");
  huge.replace(huge.find("\xFF\xC2") + 5, 4, "\xF0\xF0\xF0\xF0");
  EXPECT_TRUE(refuses([&] { read_image(text("huge.jpg", huge)); }, {"61680 x 61680", "limit"}));
}

TEST_F(Images, BmpAndGifAreReadAndSurviveDamage) {
  using namespace std::string_literals;
  // Two pixels each: (1, 2, 3) and (4, 5, 6).
  const std::string bmp = "BM\x3e\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\x02\0\0\0\x01\0\0\0\x01\0\x18\0"s +
                          std::string(24, '\0') + "\3\2\1\6\5\4\0\0"s;
  const std::string gif = "GIF89a\x02\0\x01\0\x80\0\0\1\2\3\4\5\6,\0\0\0\0\x02\0\x01\0\0\x02\x02\x44\x0a\0;"s;
  for (const std::string& good : {bmp, gif}) {
    EXPECT_EQ(read_image(text("misnamed.jpg", good)), bytes({1, 2, 3}, {1, 2, 3, 4, 5, 6}));
    EXPECT_TRUE(refuses([&] { read_image(text("cut.jpg", good.substr(0, good.size() - 5))); }, {"cut.jpg", "damaged"}));
    EXPECT_TRUE(survives_mutations(good, 100, [](const std::string& path) { read_image(path); }));
  }
}

TEST_F(Images, TraitsFollowTheFilesAndNotTheirFolder) {
  const auto traits = [](const std::string& path) { return ImageBatches({{path}}).traits(); };
  EXPECT_EQ(traits(png("here/a.png")), traits(png("there/a.png")));
  EXPECT_NE(traits(png("here/a.png")), traits(png("there/a.png", noise({9, 9, 3}))));
}

TEST_F(Images, ResizeCropAndFlip) {
  const Array row = bytes({1, 4}, {0, 40, 80, 120});
  EXPECT_EQ(loaded(row, {.image_size = {1, 2}}), Array({2}, {20.F, 100.F}));
  EXPECT_EQ(loaded(row, {.image_size = {1, 2}, .interpolation = "nearest"}), Array({2}, {40.F, 120.F}));
  EXPECT_EQ(loaded(bytes({2, 1}, {0, 40}), {.image_size = {4, 1}}), Array({4}, {0.F, 10.F, 30.F, 40.F}));
  EXPECT_EQ(loaded(row, {.image_size = {1, 2}, .crop_to_aspect_ratio = true}), Array({2}, {40.F, 80.F}));
  EXPECT_EQ(loaded(row, {.image_size = {1, 4}, .crop_size = {1, 2}}), Array({2}, {40.F, 80.F}));

  ImageOptions options{.image_size = {1, 4}, .crop_size = {1, 2}, .random_crop = true, .horizontal_flip = true};
  std::set<std::vector<float>> seen;
  for (uint32_t seed = 0; seed < 50; ++seed) seen.insert(loaded(row, options, seed).to_vector());
  EXPECT_EQ(seen, (std::set<std::vector<float>>{{0, 40}, {40, 0}, {40, 80}, {80, 40}, {80, 120}, {120, 80}}));
  EXPECT_TRUE(refuses([&] { loaded(row, {.image_size = 4, .crop_size = 5}); }, {"crop_size", "(4, 4)"}));
}

TEST_F(Images, LabelsStayWithTheirImagesWhateverTheWorkersOrTheFirstBatch) {
  for (int i = 0; i < 7; ++i) png(std::to_string(i) + "/x.png", bytes({2, 2}, {i, 50, 100, 150}));
  ImageOptions options{.batch_size = 4, .image_size = 2, .vertical_flip = true, .workers = 1};
  const BatchSource::Reader alone = ImageBatches(list_image_folder(folder.path()), options).open({.seed = 3});
  const Batch first = alone().value();
  const Batch second = alone().value();
  EXPECT_FALSE(alone());
  EXPECT_EQ(second.x[0].shape(), Shape({3, 2, 2, 3}));
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(std::ranges::min(first.x[0].rows(i, i + 1).to_vector()), first.y[0].to_vector()[i]);
  }
  options.workers = 3;
  const ImageBatches parallel(list_image_folder(folder.path()), options);
  EXPECT_EQ(parallel.open({.seed = 3, .first_batch = 1})()->flatten(), second.flatten());
  EXPECT_NE(parallel.open({.index = 1, .seed = 3})()->y, first.y);
}

TEST_F(Images, ClassFolders) {
  const Words paths{png("cat/b.PNG"), png("cat/more/a.png"), png("dog/a.png")};
  png(".ipynb_checkpoints/a.png");
  text("cat/._b.PNG", "x");
  text("dog/scan.tiff", "x");
  const Warnings warnings;
  const ImageList list = list_image_folder(folder.path());
  EXPECT_EQ(list.paths, paths);
  EXPECT_EQ(list.class_names, Words({"cat", "dog"}));
  EXPECT_EQ(list.labels, Array({3}, {0, 0, 1}));
  EXPECT_NE(warnings.messages.at(0).find("scan.tiff"), std::string::npos);
  EXPECT_EQ(list_image_folder(folder.path(), {"binary"}).labels, Array({3, 1}, {0.F, 0.F, 1.F}));
  EXPECT_EQ(list_image_folder(folder.path(), {"categorical", {"dog", "cat"}}).labels,
            Array({3, 2}, {1.F, 0.F, 0.F, 1.F, 0.F, 1.F}));
  const auto [training, validation] = list.split(0.4);
  EXPECT_EQ(training.paths.size(), 2);
  EXPECT_EQ(std::ranges::count(training.paths, validation.paths.at(0)), 0);
  EXPECT_EQ(validation.labels.item(), validation.paths[0] == paths[2]);

  png("loose.png");
  EXPECT_EQ(list_image_folder(folder.path()).paths, paths);
  EXPECT_NE(join(warnings.messages).find("loose.png"), std::string::npos);
  EXPECT_TRUE(refuses([&] { list_image_folder(folder / "dog"); }, {"a.png", "no label"}));
  EXPECT_EQ(list_image_folder(folder.path(), {std::nullopt}).paths.size(), 5);
  std::filesystem::create_directory_symlink(folder / "cat", folder / "cat/more/back");
  EXPECT_TRUE(refuses([&] { list_image_folder(folder.path(), {.follow_links = true}); }, {"back", "lies in"}));
  EXPECT_TRUE(refuses([&] { list_image_folder(folder / "none"); }, {"none", "isn't a folder"}));
}

TEST_F(Images, ATableWithSeveralLabelsInARow) {
  const Words paths{png("a.png"), png("b.png"), png("c.png")};
  const std::string table = text("labels.csv", "\xEF\xBB\xBFId;Target\r\na;10  2\r\n\r\nb;\r\nc;2\r\n");
  const ImageList list = list_image_table(table, "id", "target", {.suffix = ".png", .label_separator = " "});
  EXPECT_EQ(list.paths, paths);
  EXPECT_EQ(list.class_names, Words({"2", "10"}));
  EXPECT_EQ(list.labels, Array({3, 2}, {1.F, 1.F, 0.F, 0.F, 1.F, 0.F}));
  EXPECT_TRUE(refuses([&] { list_image_table(table, "id", "target", {.suffix = ".png"}); }, {"label_separator"}));
  EXPECT_TRUE(refuses([&] { list_image_table(table, "id", "target"); }, {"Line 2", "no such file"}));

  const std::string breeds = text("breeds.csv", "file,breed\na.png,great dane\nb.png,beagle\n");
  EXPECT_EQ(list_image_table(breeds, "file", "breed").labels, Array({2}, {1, 0}));
  EXPECT_TRUE(refuses([&] { list_image_table(breeds, "file", "breed", {.class_names = {"beagle"}}); }, {"great dane"}));
  const std::string sloppy = text("sloppy.csv", "file,breed\na.png,Beagle\nb.png,beagle\n");
  EXPECT_TRUE(refuses([&] { list_image_table(sloppy, "file", "breed"); }, {"'Beagle' on line 2", "class_names"}));
}

}  // namespace
}  // namespace tahr::testing

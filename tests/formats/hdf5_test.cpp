// tahr's HDF5 reader and writer, each against the HDF5 library.

#include "tahr/formats/hdf5/hdf5.h"

#include <hdf5.h>

#include "tahr/core/threefry.h"
#include "tests/support/expect.h"
#include "tests/support/mutate.h"

namespace tahr::testing {
namespace {

using Texts = std::vector<std::string>;

hid_t space_of(const Shape& shape) {
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  return H5Screate_simple(shape.rank(), sizes.data(), nullptr);
}

hid_t text_type(size_t size) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, size);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

/// The bytes of a file that the library writes.
std::string library_file(const std::function<void(hid_t)>& fill, H5F_libver_t version = H5F_LIBVER_EARLIEST) {
  const TemporaryFolder folder;
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
  H5Pset_libver_bounds(access, version, H5F_LIBVER_LATEST);
  const hid_t file = H5Fcreate((folder / "a.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access);
  fill(file);
  H5Fclose(file);
  return contents(folder / "a.h5");
}

void add_dataset(hid_t file, const std::string& path, const Array& floats, hid_t type = H5T_IEEE_F32LE,
                 hid_t options = H5P_DEFAULT) {
  const hid_t links = H5Pcreate(H5P_LINK_CREATE);
  H5Pset_create_intermediate_group(links, 1);
  const hid_t dataset = H5Dcreate2(file, path.c_str(), type, space_of(floats.shape()), links, options, H5P_DEFAULT);
  ASSERT_GE(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, floats.bytes()), 0);
}

void add_attribute(hid_t object, const char* name, hid_t type, const Shape& shape, const void* values) {
  ASSERT_GE(H5Awrite(H5Acreate2(object, name, type, space_of(shape), H5P_DEFAULT, H5P_DEFAULT), type, values), 0);
}

hid_t compressed(const std::vector<hsize_t>& chunk) {
  const hid_t options = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(options, static_cast<int>(chunk.size()), chunk.data());
  H5Pset_shuffle(options);
  H5Pset_deflate(options, 4);
  H5Pset_fletcher32(options);
  return options;
}

Hdf5Contents parse(const std::string& bytes) {
  return read_hdf5(FileBytes("a.h5", Array({std::ssize(bytes)}, std::vector<uint8_t>(bytes.begin(), bytes.end()))));
}

void read_all(const Hdf5Contents& contents) {
  for (const auto& [path, object] : contents) {
    if (object.is_dataset()) object.array.read();
  }
}

const Array kValues = random_ints({5, 7, 3}, 100, 1).astype(DType::Float32);

void fill_with_variety(hid_t file) {
  const char* texts[] = {"größe", "", "{\"a\": 1}"};
  add_attribute(file, "one", text_type(H5T_VARIABLE), {}, texts + 2);
  add_attribute(file, "many", text_type(H5T_VARIABLE), {3}, texts);
  add_attribute(file, "fixed", text_type(3), {2}, "ab\0cde");
  add_attribute(file, "number", H5T_NATIVE_INT8, {}, "1");
  add_dataset(file, "a/b/plain", kValues);
  add_dataset(file, "a/swapped", kValues, H5T_IEEE_F64BE);
  add_dataset(file, "a/short", kValues, H5T_STD_I16LE);
  const hid_t compact = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_layout(compact, H5D_COMPACT);
  add_dataset(file, "compact", kValues, H5T_IEEE_F32LE, compact);
  add_dataset(file, "scalar", Array::full({}, 7), H5T_STD_I64LE);
}

TEST(Hdf5, ReadsWhatTheLibraryWrites) {
  for (const H5F_libver_t version : {H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST}) {
    const Hdf5Contents file = parse(library_file(fill_with_variety, version));
    EXPECT_EQ(file.at("").texts.at("one"), "{\"a\": 1}");
    EXPECT_EQ(file.at("").lists.at("many"), (Texts{"größe", "", "{\"a\": 1}"}));
    EXPECT_EQ(file.at("").lists.at("fixed"), (Texts{"ab", "cde"}));
    EXPECT_EQ(file.at("a/b/plain").array.read(), kValues);
    EXPECT_EQ(file.at("compact").array.read(), kValues);
    EXPECT_EQ(file.at("a/swapped").array.read(), kValues.astype(DType::Float64));
    EXPECT_EQ(file.at("a/short").array.read(), kValues.astype(DType::Int16));
    EXPECT_EQ(file.at("scalar").array.read(), Array::full({}, 7, DType::Int64));
  }
}

TEST(Hdf5, ReadsLargeGroupsAndCompressedChunks) {
  const Hdf5Contents file = parse(library_file([](hid_t id) {
    for (int i = 0; i < 600; ++i) add_dataset(id, sprint("g/{}", i), Array::full({}, i));
    add_dataset(id, "ragged", kValues, H5T_IEEE_F32LE, compressed({2, 3, 2}));
    add_dataset(id, "tiny", kValues, H5T_IEEE_F32LE, compressed({1, 1, 1}));
  }));
  for (int i = 0; i < 600; ++i) EXPECT_EQ(file.at(sprint("g/{}", i)).array.read().item(), i);
  EXPECT_EQ(file.at("ragged").array.read(), kValues);
  EXPECT_EQ(file.at("tiny").array.read(), kValues);
}

TEST(Hdf5, RefusesWhatLiesOutsideTheFile) {
  const auto with_options = [](const std::function<void(hid_t)>& set) {
    return [set](hid_t file) {
      const hid_t options = H5Pcreate(H5P_DATASET_CREATE);
      set(options);
      H5Dcreate2(file, "w", H5T_IEEE_F32LE, space_of({4}), H5P_DEFAULT, options, H5P_DEFAULT);
    };
  };
  const std::pair<const char*, std::function<void(hid_t)>> cases[] = {
      {"a link to another file", [](hid_t f) { H5Lcreate_external("b.h5", "/x", f, "w", H5P_DEFAULT, H5P_DEFAULT); }},
      {"a symbolic link", [](hid_t f) { H5Lcreate_soft("/x", f, "w", H5P_DEFAULT, H5P_DEFAULT); }},
      {"stored in another file", with_options([](hid_t options) { H5Pset_external(options, "b.bin", 0, 16); })},
      {"a virtual dataset",
       with_options([](hid_t options) { H5Pset_virtual(options, space_of({4}), "b.h5", "x", space_of({4})); })},
  };
  for (const auto& [cause, fill] : cases) EXPECT_TRUE(refuses([&] { parse(library_file(fill)); }, {"'/w'", cause}));
}

TEST(Hdf5, AGroupMayHoldItself) {
  const std::string cycle = library_file([](hid_t f) { H5Lcreate_hard(f, "/", f, "w", H5P_DEFAULT, H5P_DEFAULT); });
  EXPECT_EQ(parse(cycle).size(), 2U);
}

TEST(Hdf5, RefusesTruncationAndTerabytesThatAreOnlyDeclared) {
  const std::string hollow = library_file([](hid_t f) {
    H5Dcreate2(f, "w", H5T_IEEE_F32LE, space_of({1 << 20, 1 << 20}), H5P_DEFAULT, compressed({8, 8}), H5P_DEFAULT);
  });
  EXPECT_TRUE(refuses([&] { parse(hollow); }, {"never written"}));
  EXPECT_TRUE(refuses([&] { parse(library_file(fill_with_variety).substr(0, 3000)); }, {"a.h5", "cut short"}));
}

TEST(Hdf5, TheLibraryReadsWhatTahrWrites) {
  const TemporaryFolder folder;
  const std::string long_text(100000, 'x');
  Hdf5Contents written;
  written[""].texts["config"] = long_text;
  written["слой"].lists = {{"names", {"a", "größe"}}, {"none", {}}};
  const DType dtypes[] = {DType::Float32, DType::Float64, DType::Int32, DType::UInt32, DType::Int64};
  for (const DType dtype : dtypes) written[sprint("a/b.c/{}", dtype)].array = StoredArray::of(kValues.astype(dtype));
  written["a/b/empty"].array = StoredArray::of(Array::zeros({0, 3}));
  write_hdf5(folder / "a.h5", written, "a.h5");

  const hid_t file = H5Fopen((folder / "a.h5").c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  const auto texts = [&](const char* object, const char* name, size_t count) {
    std::vector<char*> pointers(count);
    const hid_t attribute = H5Aopen_by_name(file, object, name, H5P_DEFAULT, H5P_DEFAULT);
    if (H5Aread(attribute, text_type(H5T_VARIABLE), pointers.data()) < 0) return Texts();
    const Texts result(pointers.begin(), pointers.end());
    for (char* pointer : pointers) H5free_memory(pointer);
    return result;
  };
  EXPECT_EQ(texts("/", "config", 1), Texts{long_text});
  EXPECT_EQ(texts("слой", "names", 2), (Texts{"a", "größe"}));
  for (const DType dtype : dtypes) {
    const Array read = Array::zeros(kValues.shape());
    H5Dread(H5Dopen2(file, sprint("a/b.c/{}", dtype).c_str(), H5P_DEFAULT), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL,
            H5P_DEFAULT, read.bytes());
    EXPECT_EQ(read, kValues) << to_string(dtype);
  }
  EXPECT_GE(H5Dopen2(file, "a/b/empty", H5P_DEFAULT), 0);
  H5Fclose(file);
  EXPECT_EQ(read_hdf5(FileBytes::open(folder / "a.h5")).at("слой").lists, written["слой"].lists);
}

TEST(Hdf5, SurvivesMutations) {
  const auto fill = [](hid_t file) {
    fill_with_variety(file);
    add_dataset(file, "chunked", kValues, H5T_IEEE_F32LE, compressed({4, 4, 2}));
  };
  for (const std::string& good : {library_file(fill), library_file(fill_with_variety, H5F_LIBVER_LATEST)}) {
    EXPECT_TRUE(survives_mutations(good, 200, [](const auto& path) { read_all(read_hdf5(FileBytes::open(path))); }));
    // Most of a file is padding, so these edits aim at the bytes that say something.
    HostRandom random({1, 2});
    for (int trial = 0; trial < 2000; ++trial) {
      std::string bytes = good;
      const size_t at = bytes.find_first_not_of('\0', random.below(std::ssize(bytes))) + random.below(4);
      bytes[at % bytes.size()] = static_cast<char>(random.below(256));
      try {
        read_all(parse(bytes));
      } catch (const FileError& error) {
        EXPECT_TRUE(std::string(error.what()).starts_with("Can't read 'a.h5'"));
      }
    }
  }
}

}  // namespace
}  // namespace tahr::testing

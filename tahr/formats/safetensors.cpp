// A safetensors file is the length of a JSON header, that header, and the tensors' bytes.

#include <cstring>
#include <filesystem>
#include <fstream>

#include "tahr/core/atomic_file.h"
#include "tahr/core/config.h"
#include "tahr/formats/tensor_files.h"

namespace tahr {
namespace {

constexpr uint64_t kMostHeaderBytes = uint64_t{16} << 20;

constexpr const char* kOrder = "tahr_order";

constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"F32", DType::Float32}, {"F16", DType::Float16}, {"BF16", DType::BFloat16}, {"F64", DType::Float64},
    {"I64", DType::Int64},   {"I32", DType::Int32},   {"I16", DType::Int16},     {"I8", DType::Int8},
    {"U8", DType::UInt8},    {"BOOL", DType::Bool},   {"U16", DType::UInt16},    {"U32", DType::UInt32},
    {"U64", DType::UInt64},
};

template <class Read>
TensorFile reading_header(const FileBytes& file, Read read) {
  try {
    return read();
  } catch (const FileError&) {
    throw;
  } catch (const InputError& error) {
    fail<FileError>("Can't read '{}': its header is damaged. {}", file.name(), error.what());
  }
}

StoredArray tensor_of(const FileBytes& file, const Array& data, const std::string& name, const Config& entry) {
  const std::vector<int64_t> sizes = entry.at("shape").as_ints();
  const std::vector<int64_t> span = entry.at("data_offsets").as_ints();
  if (sizes.size() > kMostStoredRank || span.size() != 2 || span[0] < 0 || span[1] < span[0]) {
    file.refuse("its header's entry for '{}' is damaged", name);
  }
  if (span[1] > data.size()) file.refuse("it is cut short, and lacks the tensor '{}'. Download it again", name);
  const FileBytes bytes(sprint("{}:{}", file.name(), name), data.rows(span[0], span[1]));
  return {Shape(sizes), [bytes, shape = Shape(sizes), type = entry.at("dtype").as_string()] {
            for (const auto& [spelling, dtype] : kTypes) {
              if (type == spelling) return bytes.elements(0, shape, dtype, std::endian::little);
            }
            bytes.refuse("it has the type {}, which tahr doesn't read. Save it as F32, F16 or BF16", type);
          }};
}

TensorFile read_one(const FileBytes& file, Config* metadata = nullptr) {
  const std::string_view text = file.text();
  uint64_t length = 0;
  if (text.starts_with("version https://git-lfs")) file.refuse("it is a Git LFS pointer. Run `git lfs pull`");
  if (text.size() <= sizeof(length) || text[sizeof(length)] != '{') file.refuse("it isn't a safetensors file");
  std::memcpy(&length, text.data(), sizeof(length));
  if (length > kMostHeaderBytes) file.refuse("its header is over the limit of {}", human_bytes(kMostHeaderBytes));
  if (length > text.size() - sizeof(length)) file.refuse("it is cut short. Download it again");
  const Array data = file.bytes().rows(static_cast<int64_t>(sizeof(length) + length), std::ssize(text));
  return reading_header(file, [&] {
    const Config header = Config::parse(text.substr(sizeof(length), length));
    if (header.as_dict().size() > kMostStoredTensors) file.refuse("it has over {} tensors", kMostStoredTensors);
    if (metadata) *metadata = header["__metadata__"];
    TensorFile tensors;
    for (const auto& [name, entry] : header.as_dict()) {
      if (name != "__metadata__") tensors[name] = tensor_of(file, data, name, entry);
    }
    return tensors;
  });
}

TensorFile read_shards(const FileBytes& index) {
  if (index.text().size() > kMostHeaderBytes) index.refuse("it is over the limit of {}", human_bytes(kMostHeaderBytes));
  return reading_header(index, [&] {
    const Config listing = Config::parse(index.text());
    std::map<std::string, TensorFile> shards;
    TensorFile tensors;
    for (const auto& [name, place] : listing.at("weight_map").as_dict()) {
      const std::string& shard = place.as_string();
      if (shard.find('/') != std::string::npos) index.refuse("it names the file '{}', outside its folder", shard);
      const std::filesystem::path path = std::filesystem::path(index.name()).replace_filename(shard);
      if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
        index.refuse("the tensor '{}' is in '{}', which is missing", name, shard);
      }
      if (!shards.contains(shard)) shards[shard] = read_one(FileBytes::open(path));
      if (!shards[shard].contains(name)) index.refuse("'{}' lacks the tensor '{}'", shard, name);
      tensors[name] = shards[shard][name];
    }
    return tensors;
  });
}

}  // namespace

TensorFile read_safetensors(const std::string& path) {
  const FileBytes file = FileBytes::open(path);
  return path.ends_with(".index.json") ? read_shards(file) : read_one(file);
}

std::vector<std::string> safetensors_order(const std::string& path) {
  if (path.ends_with(".index.json")) return {};
  Config metadata;
  read_one(FileBytes::open(path), &metadata);
  if (!metadata.is_dict() || !metadata[kOrder].is_string()) return {};
  const Config listed = Config::parse(metadata[kOrder].as_string());
  std::vector<std::string> names;
  for (const Config& name : listed.as_list()) names.push_back(name.as_string());
  return names;
}

void write_safetensors(const std::string& path, const Named<StoredArray>& tensors, const std::vector<DType>& dtypes) {
  // The widest come first, so that each lies at a multiple of its size.
  std::multimap<size_t, size_t, std::greater<>> by_width;
  for (size_t i = 0; i < tensors.size(); ++i) by_width.emplace(byte_size(dtypes[i]), i);
  Config::Dict entries{{"__metadata__", Config::dict({{kOrder, Config::list_of(tensors.names()).dump()}})}};
  size_t end = 0;
  for (const auto& [width, i] : by_width) {
    const auto& [name, tensor] = tensors.data()[i];
    if (name == "__metadata__") fail("A tensor can't be named '__metadata__' in a safetensors file.");
    const size_t start = std::exchange(end, end + width * tensor.shape.elements());
    entries.emplace_back(
        name, Config::dict(
                  {{"dtype", std::ranges::find(kTypes, dtypes[i], &std::pair<std::string_view, DType>::second)->first},
                   {"shape", Config::list_of(tensor.shape)},
                   {"data_offsets", Config::list({start, end})}}));
  }
  std::string header = Config::dict(entries).dump();
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();
  if (length > kMostHeaderBytes || tensors.size() >= kMostStoredTensors)
    fail<FileError>("Can't write '{}': it would have too many tensors to be read again.", path);
  write_atomically(path, [&](const std::string& temporary) {
    std::ofstream file(temporary, std::ios::binary);
    file.write(reinterpret_cast<const char*>(&length), sizeof(length)) << header;
    for (const auto& [width, i] : by_width) {
      const Array values = tensors.data()[i].second.read();
      file.write(reinterpret_cast<const char*>(values.bytes()), static_cast<std::streamsize>(values.byte_count()));
    }
    file.close();
    if (!file) fail<FileError>("Can't write '{}': {}.", path, std::strerror(errno));
  });
}

}  // namespace tahr

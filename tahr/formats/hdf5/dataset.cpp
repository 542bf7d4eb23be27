// The elements of an HDF5 dataset: compact, contiguous, or in chunks that may be compressed.

#include "tahr/formats/hdf5/dataset.h"

#include <zlib.h>

#include <cstring>

#include "tahr/core/memory.h"
#include "tahr/formats/hdf5/chunk_index.h"

namespace tahr::hdf5 {
namespace {

constexpr uint64_t kMaxRank = 32;

struct Element {
  DType dtype;
  std::endian order;
};

std::optional<Element> read_element(Cursor type, bool is_bfloat16) {
  enum : uint8_t { kInteger = 0, kFloat = 1, kOpaque = 5, kEnum = 8 };
  const uint64_t kind = type.number(1) & 15;
  const uint64_t bits = type.number(3);
  const uint64_t size = type.number(4);
  const std::endian order = bits & 1 ? std::endian::big : std::endian::little;
  if (kind == kEnum && size == 1) return Element{DType::Bool, order};
  if (kind == kOpaque && size == 2 && is_bfloat16) return Element{DType::BFloat16, std::endian::little};
  if (kind > kFloat || !std::has_single_bit(size) || size > 8) return {};
  if (type.number(2) != 0 || type.number(2) != 8 * size) return {};
  if (kind == kInteger) return Element{parse_dtype(sprint("{}int{}", bits & 8 ? "" : "u", 8 * size)), order};
  type.skip(3);
  const uint64_t mantissa = type.number(1);
  if (size == 2 && mantissa == 7) return Element{DType::BFloat16, order};
  if (size == 1 || mantissa != (size == 2 ? 10 : size == 4 ? 23 : 52)) return {};
  return Element{parse_dtype(sprint("float{}", 8 * size)), order};
}

enum Filter : uint8_t { kDeflate = 1, kShuffle = 2, kChecksum = 3 };

std::vector<Filter> read_filters(const Source& source, const std::string& path, Cursor message) {
  const bool is_old = message.number(1) == 1;
  std::vector<Filter> filters(message.number(1));
  message.require(filters.size() <= 3);
  message.skip(is_old ? 6 : 0);
  for (Filter& filter : filters) {
    const uint64_t id = message.number(2);
    if (id < kDeflate || id > kChecksum) source.refuse_feature(path, "a compression other than gzip");
    filter = static_cast<Filter>(id);
    const uint64_t name_size = is_old ? message.number(2) : 0;
    message.skip(2);
    const uint64_t values = message.number(2);
    message.skip(name_size + (is_old ? padded_to_8(4 * values) : 4 * values));
  }
  return filters;
}

/// The bytes of an element that was never written. Empty for zero.
std::string_view read_fill_value(Cursor message, size_t width) {
  const uint64_t version = message.number(1);
  message.skip(version < 3 ? 2 : 0);
  if ((message.number(1) & (version < 3 ? 255 : 32)) == 0) return {};
  const uint64_t size = message.number(4);
  message.require(size == 0 || size == width);
  return message.bytes(size);
}

/// A dataset whose elements must be put together: from chunks, and from the fill value where there are none. The views
/// point into `file`.
struct Chunked {
  FileBytes file;
  Shape shape;
  size_t width;
  std::string_view fill_value;
  std::vector<Filter> filters;
  ChunkIndex index;

  double extent(const Shape& sizes) const {
    auto bytes = static_cast<double>(width);
    for (const int64_t size : sizes) bytes *= static_cast<double>(size);
    return bytes;
  }

  double unwritten_bytes() const {
    double bytes = extent(shape);
    for (const auto& [origin, chunk] : index.chunks) {
      Shape inside = index.chunk_shape;
      for (int axis = 0; axis < shape.rank(); ++axis) inside[axis] = std::min(inside[axis], shape[axis] - origin[axis]);
      bytes -= extent(inside);
    }
    return bytes;
  }

  std::string unpack(const Chunk& chunk) const {
    const auto full_size = static_cast<size_t>(extent(index.chunk_shape));
    std::string bytes(chunk.bytes);
    for (size_t i = filters.size(); i-- > 0;) {
      if (chunk.skipped_filters >> i & 1) continue;
      std::string result = bytes;
      if (filters[i] == kChecksum) {
        Cursor fields(file, bytes);
        result = fields.bytes(bytes.size() - 4);
        if (fletcher32(result) != fields.number(4)) refuse_checksum(file);
      } else if (filters[i] == kShuffle) {
        const size_t count = bytes.size() / width;
        for (size_t at = 0; at < count * width; ++at) result[at] = bytes[at % width * count + at / width];
      } else {
        uLongf size = full_size + 4;
        result.resize(size);
        if (uncompress(reinterpret_cast<Bytef*>(result.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                       bytes.size()) != Z_OK) {
          refuse_damaged(file);
        }
        result.resize(size);
      }
      bytes = std::move(result);
    }
    if (bytes.size() != full_size) refuse_damaged(file);
    return bytes;
  }

  Array assemble() const {
    const Shape& chunk_shape = index.chunk_shape;
    if (extent(shape) + extent(chunk_shape) > static_cast<double>(host_memory_limit())) {
      file.refuse("one of its arrays unpacks to {}, more than this machine's memory", human_bytes(extent(shape)));
    }
    const Array all = Array::empty({static_cast<int64_t>(extent(shape))}, DType::UInt8);
    if (unwritten_bytes() > 0) {
      std::memset(all.bytes(), 0, all.byte_count());
      for (size_t at = 0; !fill_value.empty() && at < all.byte_count(); at += width)
        std::memcpy(all.bytes() + at, fill_value.data(), width);
    }
    const std::vector<int64_t> strides = shape.strides();
    const std::vector<int64_t> chunk_strides = chunk_shape.strides();
    for (const auto& [origin, chunk] : index.chunks) {
      const std::string bytes = unpack(chunk);
      const int64_t run = std::min(chunk_shape.back(), shape.back() - origin.back());
      for (int64_t from = 0, end = chunk_shape.elements(); from < end; from += chunk_shape.back()) {
        int64_t to = 0;
        bool inside = true;
        for (int axis = 0; axis < shape.rank() && inside; ++axis) {
          const int64_t position = origin[axis] + from / chunk_strides[axis] % chunk_shape[axis];
          inside = position < shape[axis];
          to += position * strides[axis];
        }
        if (inside) std::memcpy(all.bytes() + to * width, bytes.data() + from * width, run * width);
      }
    }
    return all;
  }
};

std::function<Array()> assembler(Source& source, const std::string& path, Chunked data) {
  source.charge_unwritten(path, data.unwritten_bytes());
  return [data = std::make_shared<Chunked>(std::move(data))] { return data->assemble(); };
}

}  // namespace

Dataspace read_dataspace(Cursor message) {
  const uint64_t version = message.number(1);
  const uint64_t rank = message.number(1);
  message.require((version == 1 || version == 2) && rank <= kMaxRank);
  const bool has_limits = message.number(1) & 1;
  constexpr uint64_t kNullSpace = 2;
  if (message.number(version == 1 ? 5 : 1) == kNullSpace && version == 2) return {Shape{0}, {0}};
  Shape shape;
  double elements = 1;
  for (uint64_t axis = 0; axis < rank; ++axis) {
    const uint64_t size = message.number(8);
    elements *= static_cast<double>(std::max<uint64_t>(size, 1));
    message.require(elements < 0x1p44);
    shape.push_back(static_cast<int64_t>(size));
  }
  std::vector<uint64_t> limits(shape.begin(), shape.end());
  for (uint64_t axis = 0; has_limits && axis < rank; ++axis) limits[axis] = message.number(8);
  return {shape, limits};
}

StoredArray read_dataset(Source& source, const std::string& path, const DatasetMessages& messages) {
  enum : uint8_t { kCompact, kContiguous, kChunked, kVirtual };
  const FileBytes& file = source.file;
  if (!messages.dataspace || !messages.datatype || !messages.layout) refuse_damaged(file);
  const Dataspace space = read_dataspace(*messages.dataspace);
  const Shape shape = space.shape;
  Cursor layout = *messages.layout;
  const uint64_t version = layout.number(1);
  const uint64_t kind = layout.number(1);
  if (version < 3 || version > 5) source.refuse_feature(path, "an unknown data layout");
  if (kind == kVirtual) source.refuse_outside(path, "a virtual dataset, made of parts of other files");

  const std::optional<Element> element = read_element(*messages.datatype, messages.is_bfloat16);
  if (!element) {
    return {shape,
            [file, path]() -> Array { file.refuse("'/{}' doesn't hold numbers of a type that tahr knows", path); }};
  }
  if (shape.elements() == 0) return StoredArray::of(Array::empty(shape, element->dtype));
  const size_t width = byte_size(element->dtype);
  Chunked parts{file, shape, width, messages.fill_value ? read_fill_value(*messages.fill_value, width) : ""};
  std::function<Array()> bytes;
  if (kind == kChunked) {
    if (messages.filters) parts.filters = read_filters(source, path, *messages.filters);
    parts.index = read_chunk_index(source, layout, version, space, width);
    bytes = assembler(source, path, std::move(parts));
  } else if (kind == kContiguous && Cursor(layout).number(8) == kNoAddress) {
    bytes = assembler(source, path, std::move(parts));
  } else {
    layout.require(kind == kCompact || kind == kContiguous);
    Cursor start = kind == kCompact ? layout : source.at(layout.number(8));
    const uint64_t size = kind == kCompact ? start.number(2) : layout.number(8);
    layout.require(size == shape.elements() * width);
    const int64_t offset = start.bytes(size).data() - file.text().data();
    source.charge(size);
    bytes = StoredArray::of(file.bytes().rows(offset, offset + static_cast<int64_t>(size))).read;
  }
  return {shape, [=, name = file.name()] {
            return FileBytes(name, bytes()).elements(0, shape, element->dtype, element->order);
          }};
}

}  // namespace tahr::hdf5

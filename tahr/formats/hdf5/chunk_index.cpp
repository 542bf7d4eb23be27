// Where a dataset's chunks lie: in the B-tree of early HDF5, or in one of the five indexes of HDF5 1.10.

#include "tahr/formats/hdf5/chunk_index.h"

#include "tahr/formats/hdf5/btree.h"

namespace tahr::hdf5 {
namespace {

class ChunkFinder {
 public:
  ChunkFinder(Source& source, const Dataspace& space, size_t width)
      : source_(source), space_(space), rank_(space.shape.size()), full_size_(static_cast<double>(width)) {}

  ChunkIndex read_early(Cursor layout) {
    layout.require(rank_ > 0 && layout.number(1) == rank_ + 1);
    const uint64_t root = layout.number(8);
    read_chunk_shape(layout, 4);
    if (root != kNoAddress) read_early_node(root, 0);
    return std::move(index_);
  }

  ChunkIndex read(Cursor layout) {
    enum : uint8_t { kSingle = 1, kImplicit, kFixedArray, kExtensibleArray, kBtree };
    const uint64_t flags = layout.number(1);
    are_edges_plain_ = flags & 1;
    layout.require(rank_ > 0 && layout.number(1) == rank_ + 1);
    read_chunk_shape(layout, layout.number(1));
    const uint64_t kind = layout.number(1);
    layout.require(kind >= kSingle && kind <= kBtree);
    constexpr size_t kSettingsSizes[] = {0, 0, 0, 1, 5, 6};
    const Cursor settings = layout.part(kind == kSingle && flags & 2 ? 12 : kSettingsSizes[kind]);
    const uint64_t address = layout.number(8);
    if (address == kNoAddress) return std::move(index_);
    switch (kind) {
      case kSingle: add(std::vector<uint64_t>(rank_), address, settings); break;
      case kImplicit: read_implicit(address); break;
      case kFixedArray: read_fixed_array(address); break;
      case kExtensibleArray: read_extensible_array(address); break;
      default: read_btree(address);
    }
    return std::move(index_);
  }

 private:
  void read_chunk_shape(Cursor& layout, size_t width) {
    for (size_t axis = 0; axis < rank_; ++axis) {
      const uint64_t size = layout.number(width);
      full_size_ *= static_cast<double>(size);
      layout.require(size > 0 && full_size_ < 0x1p48);
      index_.chunk_shape.push_back(static_cast<int64_t>(size));
    }
    layout.skip(width);
  }

  uint64_t chunks_in(uint64_t size, size_t axis) const {
    return size == 0 ? 0 : (size - 1) / index_.chunk_shape[axis] + 1;
  }

  /// `place` counts chunks along each axis. `packing` has the size and the skipped filters, or is empty without
  /// filters.
  void add(const std::vector<uint64_t>& place, uint64_t address, Cursor packing) {
    const bool is_packed = packing.left() > 0;
    const uint64_t size = is_packed ? packing.number(packing.left() - 4) : static_cast<uint64_t>(full_size_);
    uint64_t skipped_filters = is_packed ? packing.number(4) : 0;
    source_.charge(32 + size);
    constexpr double kBestDeflateRatio = 1100;
    packing.require(full_size_ <= kBestDeflateRatio * static_cast<double>(size));
    const std::string_view bytes = source_.at(address).bytes(size);
    Shape origin;
    for (size_t axis = 0; axis < rank_; ++axis) {
      // Room may be set aside for the dataset to grow into.
      if (place[axis] >= chunks_in(space_.shape[axis], axis)) return;
      origin.push_back(static_cast<int64_t>(place[axis]) * index_.chunk_shape[axis]);
      if (are_edges_plain_ && origin[axis] + index_.chunk_shape[axis] > space_.shape[axis]) skipped_filters = ~0U;
    }
    packing.require(index_.chunks.emplace(origin, Chunk{bytes, skipped_filters}).second);
  }

  /// Arrays number the chunks row by row within the limits, with an unlimited axis as the outermost.
  std::vector<uint64_t> place_of(uint64_t number) const {
    std::vector<uint64_t> place(rank_);
    const size_t outermost = (std::ranges::find(space_.limits, Dataspace::kUnlimited) - space_.limits.begin()) % rank_;
    for (size_t axis = rank_; axis-- > 0;) {
      if (axis == outermost) continue;
      const uint64_t count = chunks_in(space_.limits[axis], axis);
      if (count == 0) refuse_damaged(source_.file);
      place[axis] = number % count;
      number /= count;
    }
    place[outermost] = number;
    return place;
  }

  void read_early_node(uint64_t address, int depth) {
    Cursor node = source_.visit(address);
    node.expect("TREE\1");
    node.require(depth < 32);
    const bool is_leaf = node.number(1) == 0;
    const uint64_t entries = node.number(2);
    node.skip(16);
    for (uint64_t i = 0; i < entries; ++i) {
      const Cursor packing = node.part(8);
      std::vector<uint64_t> place;
      for (size_t axis = 0; axis < rank_; ++axis) {
        const uint64_t start = node.number(8);
        place.push_back(start / index_.chunk_shape[axis]);
        node.require(!is_leaf ||
                     (start < static_cast<uint64_t>(space_.shape[axis]) && start % index_.chunk_shape[axis] == 0));
      }
      node.skip(8);
      is_leaf ? add(place, node.number(8), packing) : read_early_node(node.number(8), depth + 1);
    }
  }

  /// The chunks lie side by side.
  void read_implicit(uint64_t address) {
    double count = 1;
    for (size_t axis = 0; axis < rank_; ++axis) count *= static_cast<double>(chunks_in(space_.limits[axis], axis));
    for (uint64_t i = 0; static_cast<double>(i) < count; ++i)
      add(place_of(i), address + i * static_cast<uint64_t>(full_size_), {source_.file, {}});
  }

  void read_btree(uint64_t address) {
    for (Cursor record : btree_records(source_, address)) {
      const uint64_t chunk = record.number(8);
      const Cursor packing = record.part(record.left() - 8 * rank_);
      std::vector<uint64_t> place(rank_);
      for (uint64_t& step : place) step = record.number(8);
      add(place, chunk, packing);
    }
  }

  void read_entries(Cursor entries, uint64_t first) {
    for (uint64_t number = first; entries.left() > 0; ++number) {
      Cursor entry = entries.part(entry_size_);
      if (const uint64_t address = entry.number(8); address != kNoAddress) add(place_of(number), address, entry);
    }
  }

  /// The pages that a block of `count` entries is split into; none if it is small.
  uint64_t pages_in(uint64_t count) const { return count > page_size_ ? (count - 1) / page_size_ + 1 : 0; }

  /// Pages lie side by side. From `first_bit` on, `written` has a bit for each that is in use.
  void read_pages(uint64_t address, uint64_t first, uint64_t count, std::string_view written, uint64_t first_bit) {
    for (uint64_t page = 0; page < pages_in(count); ++page, address += page_size_ * entry_size_ + 4) {
      const uint64_t bit = first_bit + page;
      if ((written[bit / 8] & 128 >> bit % 8) == 0) continue;
      const uint64_t entries = std::min(page_size_, count - page * page_size_);
      read_entries(source_.checked(address, "", entries * entry_size_), first + page * page_size_);
    }
  }

  /// The blocks of both kinds of array start with a version, a kind and the address of their header.
  static constexpr uint64_t kBlockStart = 10;

  Cursor array_block(uint64_t address, std::string_view signature, uint64_t size) {
    Cursor block = source_.checked(address, signature, kBlockStart + size);
    block.skip(kBlockStart);
    return block;
  }

  Cursor array_header(uint64_t address, std::string_view signature, uint64_t size) {
    Cursor header = source_.checked(address, signature, size);
    header.skip(2);
    entry_size_ = header.number(1);
    header.require(entry_size_ >= 8);
    return header;
  }

  void read_page_size(Cursor& header) {
    const uint64_t bits = header.number(1);
    header.require(bits <= 32);
    page_size_ = uint64_t{1} << bits;
  }

  void read_fixed_array(uint64_t address) {
    Cursor header = array_header(address, "FAHD", 20);
    read_page_size(header);
    const uint64_t count = header.number(8);
    const uint64_t block = header.number(8);
    header.require(count < uint64_t{1} << 48);
    if (block == kNoAddress) return;
    if (pages_in(count) == 0) return read_entries(array_block(block, "FADB", count * entry_size_), 0);
    const uint64_t size = (pages_in(count) + 7) / 8;
    read_pages(block + kBlockStart + size + 8, 0, count, array_block(block, "FADB", size).bytes(size), 0);
  }

  /// A few entries, and then levels of data blocks. Their number and their size double in turn. The index block lists
  /// the blocks of the first levels, and each later level has a list of its own.
  void read_extensible_array(uint64_t address) {
    Cursor header = array_header(address, "EAHD", 64);
    const uint64_t bits = header.number(1);
    uint64_t first = header.number(1);
    const uint64_t least_entries = header.number(1);
    const uint64_t least_blocks = header.number(1);
    read_page_size(header);
    header.skip(48);
    const uint64_t root = header.number(8);
    header.require(bits >= 24 && bits <= 48 && std::has_single_bit(least_entries) && std::has_single_bit(least_blocks));
    if (root == kNoAddress) return;
    const uint64_t offset_width = (bits + 7) / 8;
    const uint64_t levels = 1 + bits - std::countr_zero(least_entries);
    const uint64_t listed_levels = 2 * static_cast<uint64_t>(std::countr_zero(least_blocks));
    Cursor index =
        array_block(root, "EAIB", first * entry_size_ + 8 * (2 * (least_blocks - 1) + levels - listed_levels));
    read_entries(index.part(first * entry_size_), 0);
    for (uint64_t level = 0; level < levels; first += least_entries << level++) {
      const uint64_t blocks = uint64_t{1} << level / 2;
      const uint64_t count = least_entries << (level + 1) / 2;
      const uint64_t pages = pages_in(count);
      const uint64_t bitmap_size = blocks * ((pages + 7) / 8);
      Cursor list = index.part(level < listed_levels ? 8 * blocks : 8);
      if (level >= listed_levels) {
        const uint64_t own_list = list.number(8);
        if (own_list == kNoAddress) continue;
        list = array_block(own_list, "EASB", offset_width + bitmap_size + 8 * blocks);
        list.skip(offset_width);
      }
      const std::string_view written = list.bytes(bitmap_size);
      for (uint64_t i = 0; i < blocks; ++i) {
        const uint64_t at = list.number(8);
        if (at == kNoAddress) continue;
        Cursor block = array_block(at, "EADB", offset_width + (pages > 0 ? 0 : count * entry_size_));
        block.skip(offset_width);
        read_entries(block, first + i * count);
        read_pages(at + kBlockStart + offset_width + 8, first + i * count, count, written, i * pages);
      }
    }
  }

  Source& source_;
  const Dataspace& space_;
  size_t rank_;
  /// Of a chunk, unpacked.
  double full_size_;
  /// Whether chunks that reach past the dataset's end go through no filter.
  bool are_edges_plain_ = false;
  uint64_t entry_size_ = 0;
  uint64_t page_size_ = 0;
  ChunkIndex index_;
};

}  // namespace

ChunkIndex read_chunk_index(Source& source, Cursor layout, uint64_t version, const Dataspace& space, size_t width) {
  ChunkFinder finder(source, space, width);
  return version == 3 ? finder.read_early(layout) : finder.read(layout);
}

}  // namespace tahr::hdf5

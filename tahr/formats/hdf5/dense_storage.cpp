#include "tahr/formats/hdf5/dense_storage.h"

#include <map>

#include "tahr/formats/hdf5/btree.h"

namespace tahr::hdf5 {
namespace {

/// A table of blocks in rows. The first two rows have blocks of one size, and each further row doubles it. A block
/// beyond a certain size is such a table again.
class FractalHeap {
 public:
  FractalHeap(Source& source, uint64_t address) : source_(source) {
    Cursor header = source.checked(address, "FRHP", 138);
    header.skip(5);
    has_checksums_ = header.number(1) & 2;
    header.skip(12);
    const uint64_t huge_objects = header.number(8);
    header.skip(80);
    columns_ = header.number(2);
    first_size_ = header.number(8);
    largest_direct_ = header.number(8);
    offset_width_ = (header.number(2) + 7) / 8;
    header.skip(2);
    const uint64_t root = header.number(8);
    const uint64_t rows = header.number(2);
    header.require(std::has_single_bit(columns_) && std::has_single_bit(first_size_) &&
                   first_size_ <= largest_direct_ && largest_direct_ < uint64_t{1} << 31 && rows <= 32);
    if (root != kNoAddress) rows == 0 ? read_direct(root, first_size_) : read_table(root, rows);
    if (huge_objects == kNoAddress) return;
    for (Cursor record : btree_records(source, huge_objects)) {
      Cursor start = source.at(record.number(8));
      const std::string_view bytes = start.bytes(record.number(8));
      huge_[record.number(8)] = bytes;
    }
  }

  Cursor find(Cursor id) {
    enum : uint8_t { kManaged, kHuge, kTiny };
    const uint64_t head = id.number(1);
    if (head >> 4 == kTiny) return id.part((head & 15) + 1);
    if (head >> 4 == kHuge) return charged({source_.file, huge_[id.number(id.left())]});
    const uint64_t offset = id.number(offset_width_);
    auto block = blocks_.upper_bound(offset);
    id.require(head >> 4 == kManaged && block-- != blocks_.begin());
    Cursor object(source_.file, block->second);
    object.skip(offset - block->first);
    return charged(object.part(id.number(id.left())));
  }

 private:
  Cursor charged(const Cursor& object) {
    source_.charge(object.left());
    return object;
  }

  void read_direct(uint64_t address, uint64_t size) {
    const std::string_view bytes = source_.visit(address).bytes(size);
    source_.charge(size);
    Cursor block(source_.file, bytes);
    block.expect("FHDB");
    block.skip(9);
    blocks_[block.number(offset_width_)] = bytes;
    if (!has_checksums_) return;
    // The checksum stands inside what it covers, and counts as zero there.
    const size_t at = size - block.left();
    const uint64_t checksum = block.number(4);
    if (lookup3(std::string(bytes).replace(at, 4, 4, '\0')) != checksum) refuse_checksum(source_.file);
  }

  void read_table(uint64_t address, uint64_t rows) {
    Cursor table = source_.checked(address, "FHIB", 9 + offset_width_ + 8 * rows * columns_);
    table.skip(9 + offset_width_);
    for (uint64_t i = 0; i < rows * columns_; ++i) {
      const uint64_t child = table.number(8);
      const uint64_t size = first_size_ << (std::max<uint64_t>(i / columns_, 1) - 1);
      if (child == kNoAddress) continue;
      size <= largest_direct_ ? read_direct(child, size)
                              : read_table(child, std::bit_width(size / first_size_ / columns_));
    }
  }

  Source& source_;
  bool has_checksums_;
  uint64_t columns_;
  uint64_t first_size_;
  uint64_t largest_direct_;
  size_t offset_width_;
  /// By their offsets in the heap.
  std::map<uint64_t, std::string_view> blocks_;
  /// Objects too large for a block, by number.
  std::map<uint64_t, std::string_view> huge_;
};

/// `info` has a counter of `counter_width` bytes if the order of creation is tracked. The index of names has each
/// message's place in the heap, as `id_size` bytes from `id_start` on.
std::vector<Cursor> dense_messages(Source& source, Cursor info, size_t counter_width, size_t id_start, size_t id_size) {
  info.skip(1);
  info.skip(info.number(1) & 1 ? counter_width : 0);
  const uint64_t address = info.number(8);
  if (address == kNoAddress) return {};
  FractalHeap heap(source, address);
  std::vector<Cursor> messages;
  for (Cursor record : btree_records(source, info.number(8))) {
    record.skip(id_start);
    messages.push_back(heap.find(record.part(id_size)));
  }
  return messages;
}

}  // namespace

std::vector<Cursor> dense_links(Source& source, Cursor info) { return dense_messages(source, info, 8, 4, 7); }

std::vector<Cursor> dense_attributes(Source& source, Cursor info) { return dense_messages(source, info, 2, 0, 8); }

}  // namespace tahr::hdf5

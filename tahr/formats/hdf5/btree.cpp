#include "tahr/formats/hdf5/btree.h"

namespace tahr::hdf5 {
namespace {

/// The bytes that a count of at most `most` is stored in.
size_t count_width(uint64_t most) { return (std::bit_width(most | 1) + 7) / 8; }

struct Btree {
  Source& source;
  uint64_t record_size;
  /// Of a child's own count of records.
  size_t own_count_width;
  /// By depth: of a pointer to a node there.
  std::vector<uint64_t> pointer_sizes;
  std::vector<Cursor> records;

  void read_node(uint64_t address, uint64_t count, uint64_t depth) {
    const uint64_t pointer_size = depth > 0 ? pointer_sizes[depth - 1] : 0;
    Cursor node =
        source.checked(address, depth > 0 ? "BTIN" : "BTLF", 2 + count * record_size + (count + 1) * pointer_size);
    node.skip(2);
    for (uint64_t i = 0; i < count; ++i) records.push_back(node.part(record_size));
    for (uint64_t i = 0; depth > 0 && i <= count; ++i) {
      Cursor pointer = node.part(pointer_size);
      const uint64_t child = pointer.number(8);
      read_node(child, pointer.number(own_count_width), depth - 1);
    }
  }
};

}  // namespace

std::vector<Cursor> btree_records(Source& source, uint64_t address) {
  Cursor header = source.checked(address, "BTHD", 30);
  header.skip(2);
  const uint64_t node_size = header.number(4);
  const uint64_t record_size = header.number(2);
  const uint64_t depth = header.number(2);
  header.skip(2);
  const uint64_t root = header.number(8);
  constexpr uint64_t kNodeOverhead = 10;
  header.require(record_size >= 8 && node_size >= 64 && depth < 32);

  // A pointer's counts are as wide as the most records that could lie below it.
  uint64_t most_below = (node_size - kNodeOverhead) / record_size;
  Btree tree{source, record_size, count_width(most_below), {8 + count_width(most_below)}};
  while (tree.pointer_sizes.size() < depth) {
    const uint64_t pointer = tree.pointer_sizes.back();
    const uint64_t most = (node_size - kNodeOverhead - pointer) / (record_size + pointer);
    most_below = (most + 1) * most_below + most;
    tree.pointer_sizes.push_back(8 + tree.own_count_width + count_width(most_below));
  }
  if (root != kNoAddress) tree.read_node(root, header.number(2), depth);
  return std::move(tree.records);
}

}  // namespace tahr::hdf5

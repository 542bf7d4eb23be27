// The groups and attributes of an HDF5 file, after the HDF5 File Format Specification, version 3.

#include <unordered_map>
#include <utility>

#include "tahr/data/zip.h"
#include "tahr/formats/hdf5/dataset.h"
#include "tahr/formats/hdf5/dense_storage.h"

namespace tahr {
namespace hdf5 {
namespace {

/// A layer takes two levels, and a list of layers one more.
constexpr size_t kMaxDepth = 1000;

/// The superblock is at the start, or after a user block of 512 bytes, 1024, 2048 and so on.
std::optional<uint64_t> find_superblock(std::string_view bytes) {
  for (uint64_t at = 0; at < bytes.size(); at = std::max<uint64_t>(512, 2 * at)) {
    if (bytes.substr(at).starts_with(kSignature)) return at;
  }
  return {};
}

struct Message {
  uint64_t type;
  bool is_shared;
  Cursor body;
};

struct Link {
  std::string_view name;
  uint64_t address;
};

/// An object, which any number of links may lead to.
struct Linked {
  Hdf5Object object;
  std::vector<Link> links;
  /// About what a copy of `object` takes.
  uint64_t size = 256;
  bool is_being_listed = false;
};

class Reader {
 public:
  explicit Reader(const FileBytes& file) : source_(file) {}

  Hdf5Contents read() {
    list("", read_superblock(), 0);
    return std::move(contents_);
  }

 private:
  /// Gives the root group's address.
  uint64_t read_superblock() {
    const std::optional<uint64_t> start = find_superblock(source_.file.text());
    if (!start) source_.file.refuse("it isn't an HDF5 file");
    source_.base = *start;
    Cursor block = source_.at(kSignature.size());
    const uint64_t version = block.number(1);
    block.require(version <= 3);
    block.skip(version < 2 ? 4 : 0);
    block.expect("\x08\x08");  // The widths of addresses and of lengths.
    block.skip((version == 0 ? 9 : version == 1 ? 13 : 1) + 16);
    const uint64_t size = block.number(8);
    if (size > source_.file.text().size()) {
      source_.file.refuse("it is cut short: it should have {} bytes, and has {}. Download or copy it again", size,
                          source_.file.text().size());
    }
    if (version >= 2) source_.checked(0, kSignature, 36);
    block.skip(version < 2 ? 16 : 0);
    return block.number(8);
  }

  std::vector<Message> read_header(uint64_t address) {
    Cursor head = source_.at(address);
    const size_t start = head.left();
    const bool is_old = head.number(1) == 1;
    uint64_t flags = 0;
    uint64_t size = 0;
    if (is_old) {
      head.skip(7);
      size = head.number(4);
      head.skip(4);
    } else {
      head.expect("HDR\2");
      flags = head.number(1);
      head.skip((flags & 32 ? 16 : 0) + (flags & 16 ? 4 : 0));
      size = head.number(1U << (flags & 3));
    }
    const size_t unused = is_old ? 3 : flags & 4 ? 2 : 0;
    const size_t type_width = is_old ? 2 : 1;
    std::vector<Cursor> blocks{head.part(size)};
    if (!is_old) source_.checked(address, "OHDR", start - head.left() - 4);
    std::vector<Message> messages;
    for (size_t i = 0; i < blocks.size(); ++i) {
      Cursor block = blocks[i];
      source_.charge(block.left());
      while (block.left() >= type_width + 3 + unused) {
        const uint64_t type = block.number(type_width);
        const uint64_t length = block.number(2);
        const bool is_shared = block.number(1) & 2;
        block.skip(unused);
        Cursor body = block.part(length);
        if (type == kContinuation) {
          const uint64_t next = body.number(8);
          const uint64_t bytes = body.number(8);
          blocks.push_back(is_old ? source_.visit(next).part(bytes) : source_.checked(next, "OCHK", bytes - 8));
        } else if (type != 0) {
          messages.push_back({type, is_shared, body});
        }
      }
    }
    return messages;
  }

  /// Enters an object under `path`, with all that is in it.
  void list(const std::string& path, uint64_t address, size_t depth) {
    if (depth > kMaxDepth) source_.file.refuse("its groups are nested more than {} deep", kMaxDepth);
    const auto [known, is_new] = objects_.try_emplace(address);
    Linked& linked = known->second;
    if (is_new) read_object(path, address, linked);
    source_.charge(linked.size + path.size());
    if (!contents_.emplace(path, linked.object).second) refuse_damaged(source_.file);
    // A group may hold a link to itself, or to one that it is in.
    if (std::exchange(linked.is_being_listed, true)) return;
    for (const Link& link : linked.links) list(inner_path(path, link.name), link.address, depth + 1);
    linked.is_being_listed = false;
  }

  void read_object(const std::string& path, uint64_t address, Linked& linked) {
    DatasetMessages dataset;
    for (auto& [type, is_shared, body] : read_header(address)) {
      if (is_shared) source_.refuse_feature(path, "a shared header message");
      switch (type) {
        case kDataspace: dataset.dataspace = body; break;
        case kDatatype: dataset.datatype = body; break;
        case kFillValue: dataset.fill_value = body; break;
        case kLayout: dataset.layout = body; break;
        case kFilters: dataset.filters = body; break;
        case kAttribute: read_attribute(body, linked); break;
        case kLink: linked.links.push_back(read_link(body, path)); break;
        case kExternalFiles: source_.refuse_outside(path, "stored in another file");
        case kLinkInfo:
          for (const Cursor& link : dense_links(source_, body)) linked.links.push_back(read_link(link, path));
          break;
        case kAttributeInfo:
          for (const Cursor& attribute : dense_attributes(source_, body)) read_attribute(attribute, linked);
          break;
        case kSymbolTable: {
          const uint64_t tree = body.number(8);
          read_group_node(tree, read_local_heap(body.number(8)), path, linked.links, 0);
          break;
        }
        default: break;
      }
    }
    if (!dataset.layout) return;
    const auto dtype = linked.object.texts.find("dtype");
    dataset.is_bfloat16 = dtype != linked.object.texts.end() && dtype->second == "bfloat16";
    linked.object.array = read_dataset(source_, path, dataset);
  }

  static std::string inner_path(const std::string& parent, std::string_view name) {
    return parent.empty() ? std::string(name) : sprint("{}/{}", parent, name);
  }

  Link read_link(Cursor body, const std::string& parent) {
    body.expect("\1");
    const uint64_t flags = body.number(1);
    const uint64_t kind = flags & 8 ? body.number(1) : 0;
    body.skip((flags & 4 ? 8 : 0) + (flags & 16 ? 1 : 0));
    const std::string_view name = body.bytes(body.number(1U << (flags & 3)));
    if (kind != 0)
      source_.refuse_outside(inner_path(parent, name), kind == 1 ? "a symbolic link" : "a link to another file");
    return {name, body.number(8)};
  }

  Cursor read_local_heap(uint64_t address) {
    Cursor heap = source_.at(address);
    heap.expect("HEAP");
    heap.skip(4);
    const uint64_t size = heap.number(8);
    heap.skip(8);
    return source_.at(heap.number(8)).part(size);
  }

  void read_group_node(uint64_t address, const Cursor& names, const std::string& parent, std::vector<Link>& links,
                       int depth) {
    Cursor node = source_.visit(address);
    const std::string_view signature = node.bytes(4);
    node.require((signature == "TREE" || signature == "SNOD") && depth < 32);
    node.skip(2);
    const uint64_t entries = node.number(2);
    node.skip(signature == "TREE" ? 16 : 0);
    for (uint64_t i = 0; i < entries; ++i) {
      const uint64_t name_offset = node.number(8);
      const uint64_t child = node.number(8);
      if (signature == "TREE") {
        read_group_node(child, names, parent, links, depth + 1);
        continue;
      }
      Cursor name = names;
      name.skip(name_offset);
      links.push_back({name.text(), child});
      source_.charge(40 + links.back().name.size());
      constexpr uint64_t kSymbolicLink = 2;
      if (node.number(4) == kSymbolicLink)
        source_.refuse_outside(inner_path(parent, links.back().name), "a symbolic link");
      node.skip(20);
    }
  }

  void read_attribute(Cursor body, Linked& linked) {
    const uint64_t version = body.number(1);
    body.require(version >= 1 && version <= 3);
    if (body.number(1) != 0 && version > 1) return;  // Its type is stored elsewhere, so it isn't plain text.
    const uint64_t name_size = body.number(2);
    const uint64_t type_size = body.number(2);
    const uint64_t space_size = body.number(2);
    body.skip(version == 3 ? 1 : 0);
    const auto field = [&](uint64_t size) { return body.part(version == 1 ? padded_to_8(size) : size); };
    const std::string name(field(name_size).text());
    Cursor type = field(type_size);
    const Shape shape = read_dataspace(field(space_size)).shape;

    enum : uint8_t { kFixedText = 3, kVariable = 9 };
    const uint64_t kind = type.number(1) & 15;
    const bool is_variable_text = (type.number(3) & 15) == 1 && kind == kVariable;
    const uint64_t width = type.number(4);
    // NumPy gives an empty list of names a numeric type.
    if (kind != kFixedText && !is_variable_text && shape.elements() > 0) return;
    std::vector<std::string> values;
    for (int64_t i = 0; i < shape.elements(); ++i) {
      values.push_back(source_.copy(is_variable_text ? read_heap_text(body) : body.part(width).text()));
      linked.size += values.back().size() + 8;
    }
    linked.size += name.size() + 64;
    if (shape.empty()) {
      linked.object.texts[name] = std::move(values[0]);
    } else {
      linked.object.lists[name] = std::move(values);
    }
  }

  std::string_view read_heap_text(Cursor& reference) {
    const uint64_t length = reference.number(4);
    const uint64_t address = reference.number(8);
    const uint64_t index = reference.number(4);
    if (length == 0) return {};
    const auto [heap, is_new] = heaps_.try_emplace(address);
    if (is_new) {
      Cursor head = source_.at(address);
      head.expect("GCOL");
      head.skip(4);
      Cursor items = head.part(head.number(8) - 16);
      source_.charge(items.left());
      while (items.left() >= 16) {
        const uint64_t item = items.number(2);
        if (item == 0) break;
        items.skip(6);
        const uint64_t size = items.number(8);
        heap->second[item] = items.bytes(size);
        items.skip(std::min<uint64_t>(items.left(), padded_to_8(size) - size));
      }
    }
    return Cursor(source_.file, heap->second[index]).bytes(length);
  }

  Source source_;
  Hdf5Contents contents_;
  std::unordered_map<uint64_t, Linked> objects_;
  std::unordered_map<uint64_t, std::unordered_map<uint64_t, std::string_view>> heaps_;
};

}  // namespace
}  // namespace hdf5

bool is_hdf5(const FileBytes& file) { return !is_zip(file) && hdf5::find_superblock(file.text()); }

Hdf5Contents read_hdf5(const FileBytes& file) { return hdf5::Reader(file).read(); }

}  // namespace tahr

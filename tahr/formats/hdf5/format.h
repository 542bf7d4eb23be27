#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>

#include "tahr/data/file_bytes.h"
#include "tahr/formats/hdf5/checksums.h"

namespace tahr::hdf5 {

inline constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
inline constexpr uint64_t kNoAddress = ~uint64_t{0};

enum MessageType : uint8_t {
  kDataspace = 1,
  kLinkInfo = 2,
  kDatatype = 3,
  kFillValue = 5,
  kLink = 6,
  kExternalFiles = 7,
  kLayout = 8,
  kFilters = 11,
  kAttribute = 12,
  kContinuation = 16,
  kSymbolTable = 17,
  kAttributeInfo = 21,
};

[[noreturn]] inline void refuse_damaged(const FileBytes& file) {
  file.refuse("the HDF5 data is damaged. Download or copy the file again");
}

[[noreturn]] inline void refuse_checksum(const FileBytes& file) {
  file.refuse("the HDF5 data is damaged: a checksum doesn't match. Download or copy the file again");
}

/// Reads little-endian fields from a part of a file, and refuses to step outside that part.
class Cursor {
 public:
  Cursor(const FileBytes& file, std::string_view bytes) : file_(&file), rest_(bytes) {}

  size_t left() const { return rest_.size(); }
  void require(bool condition) const {
    if (!condition) refuse_damaged(*file_);
  }

  std::string_view bytes(uint64_t count) {
    require(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  Cursor part(uint64_t count) { return {*file_, bytes(count)}; }
  void skip(uint64_t count) { bytes(count); }
  void expect(std::string_view signature) { require(bytes(signature.size()) == signature); }

  uint64_t number(size_t width) {
    require(width <= 8);
    const std::string_view digits = bytes(width);
    uint64_t value = 0;
    for (size_t i = width; i-- > 0;) value = value << 8 | static_cast<uint8_t>(digits[i]);
    return value;
  }

  /// What is left, up to the first zero byte.
  std::string_view text() const { return rest_.substr(0, rest_.find('\0')); }

 private:
  const FileBytes* file_;
  std::string_view rest_;
};

constexpr uint64_t padded_to_8(uint64_t size) { return (size + 7) / 8 * 8; }

/// A file being read. It bounds the work, so that structures which point at themselves or overlap can't take long.
class Source {
 public:
  explicit Source(const FileBytes& file) : file(file), budget_(8 * file.text().size() + (16 << 20)) {}

  const FileBytes& file;
  /// Where addresses count from.
  uint64_t base = 0;

  Cursor at(uint64_t address) const {
    Cursor cursor(file, file.text());
    cursor.skip(base);
    cursor.skip(address);
    return cursor;
  }

  /// A structure that a sound file points to only once.
  Cursor visit(uint64_t address) {
    if (!visited_.insert(address).second) refuse_damaged(file);
    return at(address);
  }

  /// Such a structure that starts with `signature`, and has a checksum after `size` more bytes. Gives those bytes.
  Cursor checked(uint64_t address, std::string_view signature, uint64_t size) {
    Cursor block = visit(address);
    block.expect(signature);
    const Cursor body = block.part(size);
    charge(size);
    if (lookup3(at(address).bytes(signature.size() + size)) != block.number(4)) refuse_checksum(file);
    return body;
  }

  /// Counts elements that take no room in the file, because they were never written.
  void charge_unwritten(std::string_view path, double bytes) {
    const double most = 100 * static_cast<double>(file.text().size()) + (256 << 20);
    if ((unwritten_ += bytes) <= most) return;
    file.refuse("with '/{}', it declares {} of data that was never written, and the limit is {}", path,
                human_bytes(unwritten_), human_bytes(most));
  }

  void charge(uint64_t bytes) {
    if (bytes > budget_) refuse_damaged(file);
    budget_ -= bytes;
  }

  std::string copy(std::string_view text) {
    charge(text.size() + 8);
    return std::string(text);
  }

  [[noreturn]] void refuse_feature(std::string_view path, std::string_view feature) const {
    file.refuse("'/{}' uses {}, which Keras doesn't write and tahr doesn't read. Save the model again with Keras", path,
                feature);
  }

  [[noreturn]] void refuse_outside(std::string_view path, std::string_view what) const {
    file.refuse("'/{}' is {}. A model file must hold all of its own data, so tahr doesn't follow it", path, what);
  }

 private:
  uint64_t budget_;
  double unwritten_ = 0;
  std::unordered_set<uint64_t> visited_;
};

}  // namespace tahr::hdf5

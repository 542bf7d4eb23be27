#pragma once

// Functions as JSON, with their arrays in a block of bytes beside it. docs/files.md has the format.

#include <functional>
#include <string>
#include <unordered_map>

#include "tahr/core/config.h"
#include "tahr/portable/open_function.h"

namespace tahr::portable {

class Writer {
 public:
  /// Gives the stored form of a variable.
  using Refer = std::function<Config(const Variable&)>;

  Config write(const OpenFunction& function, const Refer& refer);
  Config write(const Array& array);

  const std::string& bytes() const { return bytes_; }

 private:
  Config write(const OpenGraph& graph);
  Config write(const OpenNode& node);

  std::string bytes_;
  /// Offsets by a hash of what lies there. The graphs of one layer mostly have the same constants.
  std::unordered_multimap<size_t, size_t> offsets_;
};

/// It trusts nothing that it reads. A function that it gives has been replayed once, and each later replay is checked.
class Reader {
 public:
  using Resolve = std::function<Variable(const Config&)>;

  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  OpenFunction function(const Config& stored, const Resolve& resolve);
  /// A copy of its bytes.
  Array array(const Config& stored);

 private:
  Variant variant(const Config& stored, const Resolve& resolve);
  OpenGraph graph(const Config& stored, size_t terms, int depth);
  OpenNode node(const Config& stored, size_t terms, size_t tensors, int depth);

  std::string_view bytes_;
  /// By their stored form, so that naming one many times takes no more memory.
  std::unordered_map<std::string, Array> arrays_;
  size_t copied_ = 0;
};

}  // namespace tahr::portable

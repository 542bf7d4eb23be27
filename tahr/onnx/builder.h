#pragma once

#include <map>
#include <string>

#include "tahr/onnx/messages.h"
#include "tahr/portable/open_function.h"

namespace tahr::onnx {

using portable::OpenGraph;
using portable::OpenNode;
using portable::OpenType;
using portable::Size;
using portable::Term;
using SizeList = std::vector<Size>;

/// What all the graphs of one model share.
struct Document {
  /// Those of the model's inputs.
  Names arguments;
  std::string initializers;
  /// The names of the initializers, by their type and a hash of their elements.
  std::multimap<std::pair<std::string, size_t>, std::pair<Array, std::string>> constants;
  size_t name_count = 0;
  /// The layer whose nodes are being written.
  std::string layer;
};

/// Writes the nodes of one graph. Its functions give the names of their results.
class Builder {
 public:
  Builder(Document& document, portable::Terms& terms) : document_(document), terms_(terms) {}

  /// For a graph inside this one.
  Builder inner() const;

  std::string fresh_name(std::string_view stem) const;
  std::string op(std::string_view type, const Names& inputs, const Attributes& attributes = {});
  Names ops(std::string_view type, const Names& inputs, size_t results, const Attributes& attributes = {});
  /// Gives a value another name.
  void rename(const std::string& x, const std::string& name);

  std::string constant(const Array& value);
  std::string number(double value, DType dtype) { return constant(Array::full({}, value, computed_as(dtype))); }
  std::string ints(const std::vector<int64_t>& values) { return constant(Array({std::ssize(values)}, values)); }

  Size derived(Term::Kind kind, Size a, Size b);
  /// As int64 of one axis, and of none.
  std::string sizes(const SizeList& list);
  std::string size(Size size) { return op("Squeeze", {sizes({size})}); }
  /// A float64 of no axes.
  std::string real(const portable::Real& real);

  std::string cast(const std::string& x, DType dtype) {
    return op("Cast", {x}, {Attribute::of("to", type_number(dtype))});
  }
  std::string reshape(const std::string& x, const SizeList& shape);
  std::string transpose(const std::string& x, const std::vector<int64_t>& order);
  std::string unsqueeze(const std::string& x, const std::vector<int64_t>& axes);
  std::string flip(const std::string& x, const std::vector<int64_t>& axes);
  std::string select(const std::string& condition, const std::string& a, const std::string& b, DType dtype);

  /// `x`, but the run stops with an error that has `complaint` in it unless the scalar `holds`.
  std::string guarded(const std::string& x, DType dtype, const std::string& holds, std::string_view complaint);

  /// The graph, with these as its results. `inputs` are its fields for those.
  std::string finish(const std::string& inputs, const Names& results, const std::vector<OpenType>& types);

  /// The fields of its nodes.
  const std::string& nodes() const { return nodes_; }
  Document& document() const { return document_; }

 private:
  std::string term(size_t index);

  Document& document_;
  portable::Terms& terms_;
  std::string nodes_;
  /// What this graph and those around it have computed.
  std::map<SizeList, std::string> sizes_;
};

/// With nothing said of the open sizes.
std::vector<Dimension> dimensions_of(const OpenType& type);

}  // namespace tahr::onnx

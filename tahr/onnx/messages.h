#pragma once

// The messages of ONNX's schema, onnx.proto, as bytes. A test reads them back with the schema's own classes.

#include <string>
#include <variant>
#include <vector>

#include "tahr/core/array.h"

namespace tahr::onnx {

using Names = std::vector<std::string>;

/// Floats of 16 bits are computed as float32, since runtimes lack most operators for them.
DType computed_as(DType dtype);
/// A TensorProto.DataType.
int64_t type_number(DType dtype);

struct Attribute {
  static Attribute of(std::string_view name, int64_t number);
  static Attribute of(std::string_view name, const std::vector<int64_t>& numbers);
  static Attribute real(std::string_view name, double number);
  static Attribute text(std::string_view name, std::string_view text);
  static Attribute graph(std::string_view name, std::string_view graph);

  std::string bytes;
};

using Attributes = std::vector<Attribute>;

/// A size, or the name of one that is open. An empty name says nothing of it.
using Dimension = std::variant<int64_t, std::string>;

/// Each of these is a field of a GraphProto, and a graph is its fields joined.
std::string name_field(std::string_view name);
std::string node_field(std::string_view type, std::string_view name, const Names& inputs, const Names& outputs,
                       const Attributes& attributes);
std::string initializer_field(std::string_view name, const Array& value);
std::string input_field(std::string_view name, DType dtype, const std::vector<Dimension>& shape);
std::string output_field(std::string_view name, DType dtype, const std::vector<Dimension>& shape);

std::string model_message(std::string_view graph);

}  // namespace tahr::onnx

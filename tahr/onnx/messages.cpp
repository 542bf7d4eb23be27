#include "tahr/onnx/messages.h"

#include "tahr/core/protobuf.h"

namespace tahr::onnx {
namespace {

using proto::field;

constexpr int64_t kIrVersion = 8;
constexpr int64_t kOpset = 18;

enum ModelField : uint8_t {
  kModelIrVersion = 1,
  kProducer = 2,
  kProducerVersion = 3,
  kModelGraph = 7,
  kOpsetImport = 8
};
enum OpsetField : uint8_t { kOpsetDomain = 1, kOpsetVersion = 2 };
enum GraphField : uint8_t { kGraphNode = 1, kGraphName = 2, kInitializer = 5, kGraphInput = 11, kGraphOutput = 12 };
enum NodeField : uint8_t { kNodeInput = 1, kNodeOutput = 2, kNodeName = 3, kOpType = 4, kNodeAttribute = 5 };
enum AttributeField : uint8_t { kAttributeName = 1, kF = 2, kI = 3, kS = 4, kG = 6, kInts = 8, kAttributeType = 20 };
enum AttributeType : uint8_t { kIsFloat = 1, kIsInt = 2, kIsString = 3, kIsGraph = 5, kIsInts = 7 };
enum TensorField : uint8_t { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
enum ValueInfoField : uint8_t { kValueName = 1, kValueType = 2 };
enum TypeField : uint8_t { kTensorType = 1, kElementType = 1, kShape = 2, kDim = 1, kDimValue = 1, kDimParam = 2 };

Attribute attribute(std::string_view name, AttributeType type, const std::string& value) {
  return {field(kAttributeName, name) + value + field(kAttributeType, type)};
}

std::string value_info(std::string_view name, DType dtype, const std::vector<Dimension>& shape) {
  std::string dims;
  for (const Dimension& size : shape) {
    const auto* open = std::get_if<std::string>(&size);
    dims += field(kDim, !open           ? field(kDimValue, std::get<int64_t>(size))
                        : open->empty() ? ""
                                        : field(kDimParam, *open));
  }
  const std::string tensor = field(kElementType, type_number(dtype)) + field(kShape, dims);
  return field(kValueName, name) + field(kValueType, field(kTensorType, tensor));
}

}  // namespace

DType computed_as(DType dtype) { return is_float(dtype) ? widened(dtype) : dtype; }

int64_t type_number(DType dtype) {
  switch (dtype) {
    case DType::UInt8: return 2;
    case DType::Int8: return 3;
    case DType::UInt16: return 4;
    case DType::Int16: return 5;
    case DType::Int32: return 6;
    case DType::Int64: return 7;
    case DType::Bool: return 9;
    case DType::Float64: return 11;
    case DType::UInt32: return 12;
    case DType::UInt64: return 13;
    default: return 1;
  }
}

Attribute Attribute::of(std::string_view name, int64_t number) { return attribute(name, kIsInt, field(kI, number)); }

Attribute Attribute::of(std::string_view name, const std::vector<int64_t>& numbers) {
  std::string values;
  for (const int64_t number : numbers) values += field(kInts, number);
  return attribute(name, kIsInts, values);
}

Attribute Attribute::real(std::string_view name, double number) {
  return attribute(name, kIsFloat, proto::float_field(kF, static_cast<float>(number)));
}

Attribute Attribute::text(std::string_view name, std::string_view text) {
  return attribute(name, kIsString, field(kS, text));
}

Attribute Attribute::graph(std::string_view name, std::string_view graph) {
  return attribute(name, kIsGraph, field(kG, graph));
}

std::string name_field(std::string_view name) { return field(kGraphName, name); }

std::string node_field(std::string_view type, std::string_view name, const Names& inputs, const Names& outputs,
                       const Attributes& attributes) {
  std::string node;
  for (const std::string& input : inputs) node += field(kNodeInput, input);
  for (const std::string& output : outputs) node += field(kNodeOutput, output);
  node += field(kNodeName, name) + field(kOpType, type);
  for (const Attribute& each : attributes) node += field(kNodeAttribute, each.bytes);
  return field(kGraphNode, node);
}

std::string initializer_field(std::string_view name, const Array& value) {
  const Array stored = value.astype(computed_as(value.dtype()));
  std::string tensor;
  for (const int64_t size : stored.shape()) tensor += field(kDims, size);
  tensor += field(kDataType, type_number(stored.dtype())) + field(kTensorName, name);
  return field(kInitializer,
               tensor + field(kRawData, {reinterpret_cast<const char*>(stored.bytes()), stored.byte_count()}));
}

std::string input_field(std::string_view name, DType dtype, const std::vector<Dimension>& shape) {
  return field(kGraphInput, value_info(name, dtype, shape));
}

std::string output_field(std::string_view name, DType dtype, const std::vector<Dimension>& shape) {
  return field(kGraphOutput, value_info(name, dtype, shape));
}

std::string model_message(std::string_view graph) {
  return field(kModelIrVersion, kIrVersion) + field(kProducer, "tahr") + field(kProducerVersion, TAHR_VERSION) +
         field(kModelGraph, graph) + field(kOpsetImport, field(kOpsetDomain, "") + field(kOpsetVersion, kOpset));
}

}  // namespace tahr::onnx

#include "tahr/formats/call_values.h"

#include "tahr/core/text.h"

namespace tahr {
namespace {

constexpr const char* kTensor = "a tensor";
constexpr const char* kOpenSize = "an open size";

/// A file may hold something that looks like a token, so the index is checked.
template <class Kept>
const auto& kept(const Kept& all, const Config& index) {
  if (static_cast<size_t>(index.as_int()) >= all.size()) fail("Expected a tensor or a size, but found {}.", index);
  return all[index.as_int()];
}

void collect(const Config& numbers, const Shape& shape, int axis, std::vector<double>& values, DType& dtype) {
  if (axis == shape.rank()) {
    values.push_back(numbers.is_bool() ? numbers.as_bool() : numbers.as_double());
    dtype = std::max(dtype, numbers.is_bool() ? DType::Bool : numbers.is_int() ? DType::Int32 : DType::Float32);
    return;
  }
  if (std::ssize(numbers.as_list()) != shape[axis]) fail("The rows of a constant differ in length: {}.", numbers);
  for (const Config& row : numbers.as_list()) collect(row, shape, axis + 1, values, dtype);
}

}  // namespace

Config CallValues::token(const Tensor& tensor) {
  tensors_.push_back(tensor);
  return Config::dict({{kTensor, tensors_.size() - 1}});
}

Config CallValues::tokens(const Tensors& tensors) {
  Config list = Config::list();
  for (const Tensor& tensor : tensors) list.push_back(token(tensor));
  return list;
}

Config CallValues::token(const Dim& dim) {
  if (!dim.is_symbolic()) return static_cast<int64_t>(dim);
  dims_.push_back(dim);
  return Config::dict({{kOpenSize, dims_.size() - 1}});
}

bool CallValues::holds_tensor(const Config& value) {
  return value.contains(kTensor) || (value.is_list() && std::ranges::any_of(value.as_list(), holds_tensor));
}

Tensor CallValues::tensor(const Config& value) const {
  if (value.contains(kTensor)) return kept(tensors_, value[kTensor]);
  if (value.contains(kOpenSize)) fail("It computes with a size that the model leaves open, which tahr can't record.");
  if (value.is_bool()) return value.as_bool();
  if (value.is_int()) return value.as_int();
  if (value.is_number()) return value.as_double();
  return array_from_config(value);
}

Tensors CallValues::tensors(const Config& value) const {
  if (value.is_null()) return {Tensor()};
  Config::List items;
  if (value.is_list()) {
    items = value.as_list();
  } else if (value.is_dict() && !value.contains(kTensor) && !value.contains(kOpenSize)) {
    Config::Dict entries = value.as_dict();
    std::ranges::sort(entries, {}, &Config::Entry::first);
    for (const auto& [key, item] : entries) items.push_back(item);
  } else {
    return {tensor(value)};
  }
  Tensors all;
  for (const Config& item : items) {
    const Tensors some =
        item.is_list() && !item.as_list().empty() && item.at(0).is_number() ? Tensors{tensor(item)} : tensors(item);
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

Tree CallValues::tree(const Config& value) const {
  return Tree::from_config(value, [&](const Config& entry) -> Tree {
    if (entry.contains(kOpenSize)) return kept(dims_, entry[kOpenSize]);
    return entry.contains(kTensor) ? Tree(kept(tensors_, entry[kTensor])) : Tree();
  });
}

Dims CallValues::dims(const Config& value) const {
  Dims sizes;
  for (const Config& size : value.is_list() ? value.as_list() : Config::List{value}) {
    sizes.push_back(size.contains(kOpenSize) ? kept(dims_, size[kOpenSize]) : Dim(size.as_int()));
  }
  return sizes;
}

Array array_from_config(const Config& numbers) {
  Shape shape;
  for (const Config* row = &numbers; row->is_list(); row = &row->at(0)) {
    shape.push_back(std::ssize(row->as_list()));
    if (row->as_list().empty()) break;
  }
  std::vector<double> values;
  DType dtype = DType::Bool;
  collect(numbers, shape, 0, values, dtype);
  return Array(shape, values).astype(dtype);
}

Config array_to_config(const Array& array) {
  if (array.rank() == 0) {
    if (array.dtype() == DType::Bool) return array.item() != 0;
    return is_float(array.dtype()) ? Config(array.item()) : Config(static_cast<int64_t>(array.item()));
  }
  Config rows = Config::list();
  for (int64_t row = 0; row < array.shape()[0]; ++row) {
    rows.push_back(array_to_config(array.rows(row, row + 1).reshape(array.shape().from(1))));
  }
  return rows;
}

}  // namespace tahr

#include "tahr/backends/reference/kernels.h"

namespace tahr::reference {

template <>
Values elements_of(const Array& array) {
  return array.to_vector<double>();
}

template <>
Elements<Whole> elements_of(const Array& array) {
  const auto as = [&]<class T>(T) {
    const std::vector<T> values = array.to_vector<T>();
    return Elements<Whole>(values.begin(), values.end());
  };
  return array.dtype() == DType::UInt64 ? as(uint64_t{}) : as(int64_t{});
}

template <>
Array array_of(const Values& elements, const TensorType& type) {
  return Array(type.shape, elements).astype(type.dtype);
}

template <>
Array array_of(const Elements<Whole>& elements, const TensorType& type) {
  return Array(type.shape, std::vector<uint64_t>(elements.begin(), elements.end())).astype(type.dtype);
}

}  // namespace tahr::reference

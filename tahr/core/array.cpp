#include "tahr/core/array.h"

#include <cstring>

#include "tahr/core/memory.h"
#include "tahr/core/text.h"

namespace tahr {

Array Array::empty(const Shape& shape, DType dtype) {
  const std::shared_ptr<std::byte> memory = allocate_bytes(static_cast<size_t>(shape.elements()) * byte_size(dtype));
  Array result = view(shape, dtype, memory.get(), memory);
  result.is_allocation_ = true;
  return result;
}

Array Array::zeros(const Shape& shape, DType dtype) {
  Array result = empty(shape, dtype);
  std::memset(result.bytes(), 0, result.byte_count());
  return result;
}

Array Array::view(const Shape& shape, DType dtype, void* data, const std::shared_ptr<void>& owner) {
  Array result;
  result.shape_ = shape;
  result.dtype_ = dtype;
  result.size_ = shape.elements();
  result.data_ = std::shared_ptr<std::byte>(owner, static_cast<std::byte*>(data));
  return result;
}

double Array::item() const {
  if (size_ != 1) fail("item() needs an array with one element, and this one has the shape {}.", shape_);
  return *astype(DType::Float64).data<double>();
}

Array Array::copy() const {
  if (!*this) return {};
  Array result = empty(shape_, dtype_);
  std::memcpy(result.bytes(), bytes(), byte_count());
  return result;
}

Array Array::reshape(const Shape& shape) const { return view(resolve_reshape(shape_, shape), dtype_, bytes(), data_); }

size_t Array::row_bytes() const {
  if (rank() == 0) fail("A scalar has no rows. Give the array a first axis.");
  return static_cast<size_t>(shape_.from(1).elements()) * byte_size(dtype_);
}

Array Array::rows(int64_t begin, int64_t end) const {
  const size_t stride = row_bytes();
  if (begin < 0 || begin > end || end > shape_[0]) {
    fail("The rows from {} up to {} aren't inside an array of shape {}.", begin, end, shape_);
  }
  return view(shape_.with(0, end - begin), dtype_, bytes() + static_cast<size_t>(begin) * stride, data_);
}

Array Array::take_rows(std::span<const int64_t> rows) const {
  const size_t stride = row_bytes();
  Array result = empty(shape_.with(0, std::ssize(rows)), dtype_);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] < 0 || rows[i] >= shape_[0]) fail("There is no row {} in an array of shape {}.", rows[i], shape_);
    std::memcpy(result.bytes() + i * stride, bytes() + static_cast<size_t>(rows[i]) * stride, stride);
  }
  return result;
}

Array Array::concatenate(const Arrays& parts) {
  if (parts.empty()) fail("concatenate needs at least one array.");
  const Array& first = parts.front();
  int64_t rows = 0;
  for (const Array& part : parts) {
    if (part.rank() == 0 || part.dtype() != first.dtype() || part.shape().from(1) != first.shape().from(1)) {
      fail("Can't join the rows of a {} array of shape {} to those of a {} array of shape {}.", part.dtype(),
           part.shape(), first.dtype(), first.shape());
    }
    rows += part.shape()[0];
  }
  Array result = empty(first.shape().with(0, rows), first.dtype());
  std::byte* next = result.bytes();
  for (const Array& part : parts) next = std::copy_n(part.bytes(), part.byte_count(), next);
  return result;
}

bool Array::operator==(const Array& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_ || size_ != other.size_) return false;
  return bytes() == other.bytes() || size_ == 0 || std::memcmp(bytes(), other.bytes(), byte_count()) == 0;
}

void Array::require_dtype(DType wanted) const {
  if (wanted != dtype_) fail("This array holds {}, not {}. Convert it with astype().", dtype_, wanted);
}

void Array::require_count(size_t count) const {
  if (count != static_cast<size_t>(size_))
    fail("The shape {} needs {} values, and {} were given.", shape_, size_, count);
}

Shape resolve_reshape(const Shape& source, Shape target) {
  const auto refuse = [&](const Shape& asked) {
    fail("Can't reshape {}, which has {} elements, into {}.", source, source.elements(), asked);
  };
  const auto open = std::ranges::find(target, kAnySize);
  if (std::ranges::count(target, kAnySize) > 1) refuse(target);
  if (open != target.end()) {
    const int64_t rest = target.with(static_cast<int>(open - target.begin()), 1).elements();
    if (rest == 0 || source.elements() % rest != 0) refuse(target);
    *open = source.elements() / rest;
  }
  if (target.elements() != source.elements()) refuse(target);
  return target;
}

}  // namespace tahr

#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tahr/core/dtype.h"
#include "tahr/core/shape.h"

namespace tahr {

/// A dense row-major array in host memory. Copies share their elements; `copy()` duplicates them.
class Array {
 public:
  Array() = default;

  template <Arithmetic T>
  Array(const Shape& shape, const std::vector<T>& values) : Array(empty(shape, dtype_of<T>())) {
    require_count(values.size());
    std::copy(values.begin(), values.end(), data<T>());
  }

  template <Arithmetic T>
  Array(const Shape& shape, std::initializer_list<T> values) : Array(shape, std::vector<T>(values)) {}

  /// Uninitialised elements.
  static Array empty(const Shape& shape, DType dtype = DType::Float32);
  static Array zeros(const Shape& shape, DType dtype = DType::Float32);
  static Array full(const Shape& shape, double value, DType dtype = DType::Float32);

  /// Uses memory that `owner` keeps alive, without a copy. It must be aligned for the element type.
  static Array view(const Shape& shape, DType dtype, void* data, const std::shared_ptr<void>& owner);

  /// False for a default-constructed array.
  explicit operator bool() const { return data_ != nullptr; }
  /// Without this, `!array` could also mean the logical not of a tensor.
  bool operator!() const { return data_ == nullptr; }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return shape_.rank(); }
  int64_t size() const { return size_; }
  size_t byte_count() const { return static_cast<size_t>(size_) * byte_size(dtype_); }
  std::byte* bytes() const { return data_.get(); }

  /// The elements. Throws unless `T` is their type.
  template <Arithmetic T>
  T* data() const {
    require_dtype(dtype_of<T>());
    return reinterpret_cast<T*>(data_.get());
  }

  template <Arithmetic T>
  std::span<T> values() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }

  /// The elements converted to `T`.
  template <Arithmetic T = float>
  std::vector<T> to_vector() const {
    const Array converted = astype(dtype_of<T>());
    return std::vector<T>(converted.data<T>(), converted.data<T>() + size_);
  }

  /// The value of an array with one element.
  double item() const;

  Array copy() const;

  /// Whether nothing else can reach the elements, so that they can be handed over with no copy.
  bool is_sole_owner() const { return is_allocation_ && data_.use_count() == 1; }

  /// Floats go to integers by truncation, saturating, with NaN as zero. Shares the elements if the type is the same.
  Array astype(DType dtype) const;

  /// Shares the elements. One size may be -1, for whatever is left.
  Array reshape(const Shape& shape) const;

  /// The rows from `begin` up to `end`, sharing their elements.
  Array rows(int64_t begin, int64_t end) const;

  /// A copy of the listed rows.
  Array take_rows(std::span<const int64_t> rows) const;

  /// The arrays one after another along their first axis.
  static Array concatenate(const std::vector<Array>& parts);

  /// The same type, shape and bits.
  bool operator==(const Array& other) const;

  /// The elements in nested brackets, abridged when there are many.
  std::string str() const;

 private:
  void require_dtype(DType wanted) const;
  void require_count(size_t count) const;
  size_t row_bytes() const;

  Shape shape_;
  DType dtype_ = DType::Float32;
  /// False for a view, whose memory may be another's.
  bool is_allocation_ = false;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

using Arrays = std::vector<Array>;

std::ostream& operator<<(std::ostream& out, const Array& array);

/// `target` with its one -1 filled in, so that it has as many elements as `source`. Throws if it can't.
Shape resolve_reshape(const Shape& source, Shape target);

}  // namespace tahr

#include "tahr/backends/cpu/layout.h"

#include <algorithm>

#include "tahr/backends/cpu/simd/blocks.h"

namespace tahr::cpu {
namespace {

std::vector<int64_t> each(const Layout& layout, int64_t Layout::Axis::* field) {
  std::vector<int64_t> values;
  for (const Layout::Axis& axis : layout.axes) values.push_back(axis.*field);
  return values;
}

template <class T>
void copy_block(const T* from, simd::Steps from_steps, T* to, simd::Steps to_steps, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* source = from + row * from_steps.row;
    T* target = to + row * to_steps.row;
    if (to_steps.column == 1 && from_steps.column == 1) {
      std::copy_n(source, columns, target);
    } else if (to_steps.column == 1 && from_steps.column == 0) {
      std::fill_n(target, columns, *source);
    } else {
      for (int64_t i = 0; i < columns; ++i) target[i * to_steps.column] = source[i * from_steps.column];
    }
  }
}

}  // namespace

Layout Layout::of(const Shape& shape, const Strides& strides, int64_t offset) {
  Layout layout{{}, offset};
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (!layout.axes.empty() && layout.axes.back().stride == shape[i] * strides[i]) {
      layout.axes.back() = {layout.axes.back().size * shape[i], strides[i]};
    } else {
      layout.axes.push_back({shape[i], strides[i]});
    }
  }
  return layout;
}

int64_t Layout::size() const {
  int64_t size = 1;
  for (const Axis& axis : axes) size *= axis.size;
  return size;
}

std::optional<Strides> Layout::strides_for(const Shape& shape) const {
  Strides strides(shape.size(), 0);
  auto next = axes.rbegin();
  Axis rest{1, 0};
  for (int i = shape.rank() - 1; i >= 0; --i) {
    if (shape[i] == 1) continue;
    if (rest.size == 1) rest = *next++;
    if (rest.size % shape[i] != 0) return std::nullopt;
    strides[i] = rest.stride;
    rest = {rest.size / shape[i], rest.stride * shape[i]};
  }
  return strides;
}

StridedCopy::StridedCopy(const Shape& shape, const Strides& from, const Strides& to, size_t element_bytes)
    : size_(shape.elements()), element_bytes_(static_cast<int64_t>(element_bytes)) {
  for (int i = shape.rank() - 1; i >= 0; --i) {
    if (shape[i] == 1) continue;
    Axis* inner = axes_.empty() ? nullptr : &axes_.back();
    if (inner && from[i] == inner->size * inner->from && to[i] == inner->size * inner->to) {
      inner->size *= shape[i];
    } else {
      axes_.push_back({shape[i], from[i], to[i]});
    }
  }
  // A lone element counts as a broadcast, so that it can fill a vector.
  if (axes_.empty()) axes_.push_back({1, 0, 1});
  if (axes_.size() == 1) axes_.push_back({1, 0, axes_[0].size * axes_[0].to});
}

StridedCopy StridedCopy::gathering(const Layout& from, size_t element_bytes) {
  const Shape shape = each(from, &Layout::Axis::size);
  return {shape, each(from, &Layout::Axis::stride), shape.strides(), element_bytes};
}

StridedCopy StridedCopy::scattering(const Layout& to, size_t element_bytes) {
  const Shape shape = each(to, &Layout::Axis::size);
  return {shape, shape.strides(), each(to, &Layout::Axis::stride), element_bytes};
}

void StridedCopy::reorder_for_speed() {
  if (axes_[0].from == 0 || axes_[0].from == 1) return;
  const auto adjacent = std::ranges::find(axes_, 1, &Axis::from);
  if (adjacent != axes_.end()) std::rotate(axes_.begin() + 1, adjacent, adjacent + 1);
}

void StridedCopy::run(const std::byte* from, std::byte* to, int64_t begin, int64_t end) const {
  const Axis& column = axes_[0];
  const Axis& row = axes_[1];
  const auto copy_words = simd::block_kernels().copy;
  while (begin < end) {
    int64_t source = 0;
    int64_t target = 0;
    int64_t index[2]{};
    int64_t rest = begin;
    for (size_t i = 0; rest > 0; rest /= axes_[i++].size) {
      const int64_t at = i + 1 < axes_.size() ? rest % axes_[i].size : rest;
      source += at * axes_[i].from;
      target += at * axes_[i].to;
      if (i < 2) index[i] = at;
      if (i + 1 == axes_.size()) break;
    }
    const int64_t columns = std::min(column.size - index[0], end - begin);
    int64_t rows = columns < column.size ? 1 : (end - begin) / columns;
    if (axes_.size() > 2) rows = std::min(rows, row.size - index[1]);
    const auto copy = [&]<class T>(void (*kernel)(const T*, simd::Steps, T*, simd::Steps, int64_t, int64_t)) {
      kernel(reinterpret_cast<const T*>(from) + source, {row.from, column.from}, reinterpret_cast<T*>(to) + target,
             {row.to, column.to}, rows, columns);
    };
    switch (element_bytes_) {
      case 4: copy(copy_words); break;
      case 1: copy(copy_block<uint8_t>); break;
      case 2: copy(copy_block<uint16_t>); break;
      default: copy(copy_block<uint64_t>);
    }
    begin += rows * columns;
  }
}

}  // namespace tahr::cpu

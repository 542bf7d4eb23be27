// Slices, NumPy's subscripts, and taking entries by their ids.

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

/// The elements that a range picks along an axis, from the lowest up.
struct Picked {
  int64_t first;
  int64_t count;
};

Picked resolve(const Index& range, int64_t size) {
  if (range.step == 0 || range.step < -INT32_MAX || range.step > INT32_MAX) {
    fail("A slice can't have a step of {}.", range.step);
  }
  const bool forward = range.step > 0;
  const int64_t lowest = forward ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto place = [&](Index::Bound bound, int64_t missing) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : missing;
  };
  const int64_t start = place(range.start, forward ? lowest : highest);
  const int64_t stop = place(range.stop, forward ? highest : lowest);
  const int64_t span = forward ? stop - start : start - stop;
  if (span <= 0) return {0, 0};
  const int64_t count = (span - 1) / std::abs(range.step) + 1;
  return {forward ? start : start + (count - 1) * range.step, count};
}

bool is_mask(const Index& item) { return item.kind == Index::Kind::Picks && item.picks.dtype() == DType::Bool; }

/// The subscript with its ellipsis, written or implied, spelled out, and with positions in place of masks. The ellipsis
/// itself stays, as a mark that parts its neighbours.
Subscript spell_out(const Subscript& subscript, const Shape& shape) {
  int used = 0;
  for (const Index& item : subscript) {
    if (item.kind != Index::Kind::NewAxis && item.kind != Index::Kind::Ellipsis)
      used += is_mask(item) ? item.picks.rank() : 1;
  }
  const auto ellipses = std::ranges::count(subscript, Index::Kind::Ellipsis, &Index::kind);
  if (used > shape.rank()) fail("A subscript of {} axes is too long for the shape {}.", used, shape);
  if (ellipses > 1) fail("A subscript can have only one ellipsis.");
  Subscript items;
  int axis = 0;
  for (const Index& item : subscript) {
    if (is_mask(item)) {
      if (item.picks.rank() == 0 || item.picks.shape() != shape.sub(axis, axis + item.picks.rank())) {
        fail("A mask of the shape {} doesn't fit the shape {} from its axis {} on.", item.picks.shape(), shape, axis);
      }
      for (const Tensor& positions : ops::nonzero(item.picks)) items.emplace_back(positions);
      axis += item.picks.rank();
      continue;
    }
    items.push_back(item);
    const int spanned = item.kind == Index::Kind::Ellipsis ? shape.rank() - used : 0;
    items.insert(items.end(), spanned, Index::all());
    axis += item.kind == Index::Kind::Ellipsis ? spanned : item.kind != Index::Kind::NewAxis;
  }
  items.insert(items.end(), shape.rank() - axis, Index::all());
  return items;
}

/// For a spelled-out subscript. Picks leave their axes whole.
Tensor sliced(const Tensor& x, const Subscript& items) {
  Region region;
  Shape box;
  Shape result;
  AxisList reversed;
  for (const Index& item : items) {
    if (item.kind == Index::Kind::NewAxis) result.push_back(1);
    if (item.kind == Index::Kind::NewAxis || item.kind == Index::Kind::Ellipsis) continue;
    const int axis = box.rank();
    const int64_t size = x.size(axis);
    Picked picked{};
    if (item.kind != Index::Kind::Position) {
      picked = resolve(item, size);
      result.push_back(picked.count);
      if (item.step < 0) reversed.push_back(axis);
    } else if (*item.start < -size || *item.start >= size) {
      fail<IndexError>("The index {} is outside axis {} of the shape {}.", *item.start, axis, x.shape());
    } else {
      picked = {(*item.start + size) % size, 1};
    }
    region.starts.push_back(picked.first);
    region.strides.push_back(picked.count > 1 ? std::abs(item.step) : 1);
    box.push_back(picked.count);
  }
  const Tensor part = slice_region(x, region, box);
  return reversed.empty() && box == result ? part.with_mask({}) : ops::reshape(ops::flip(part, reversed), result);
}

/// Ids as int32, counted from the front and inside an axis of `size`.
Tensor clamp_ids(const Tensor& ids, int64_t size) {
  if (size == 0 && ids.shape().elements() > 0) fail("Can't take entries from an empty axis.");
  const Tensor whole = ops::cast(is_wide(ids.dtype()) ? ops::clip(ids, -size, size) : ids, DType::Int32);
  return ops::clip(ops::where(whole < 0, whole + size, whole), 0, size - 1);
}

Tensor gather(const Tensor& table, const Tensor& ids) {
  return make_op(Op::Gather, {table, ids}, {table.dtype(), ids.shape() + table.shape().from(1)});
}

void require_positions(const Tensor& picks, int axis, int64_t size) {
  if (!is_integer(picks.dtype()) && picks.shape().elements() > 0) {
    fail<IndexError>("Expected indices that are whole numbers, and got {}.", picks.dtype());
  }
  if (!picks.has_value() || TraceContext::current().probe) return;
  for (const int64_t position : picks.array().to_vector<int64_t>()) {
    if (position >= -size && position < size) continue;
    fail<IndexError>("The index {} is out of bounds for axis {}, whose size is {}.", position, axis, size);
  }
}

/// The picks broadcast together. Their axes stand where they did if they are neighbours, and otherwise first.
Tensor picked(const Tensor& x, Subscript items) {
  AxisList axes;
  Tensors picks;
  std::vector<size_t> places;
  for (size_t i = 0, axis = 0; i < items.size(); axis += items[i++].kind != Index::Kind::Ellipsis) {
    // Beside an array, a number is an array too.
    if (items[i].kind == Index::Kind::Position) items[i] = Tensor(*items[i].start);
    if (items[i].kind != Index::Kind::Picks) continue;
    axes.push_back(static_cast<int>(axis));
    picks.push_back(items[i].picks);
    places.push_back(i);
  }
  const Tensor whole = sliced(x, items);
  Tensor flat;
  int64_t rows = 1;
  for (size_t i = 0; i < picks.size(); ++i) {
    const int64_t size = whole.size(axes[i]);
    require_positions(picks[i], axes[i], size);
    flat = flat.defined() ? flat * size + clamp_ids(picks[i], size) : clamp_ids(picks[i], size);
    rows *= size;
  }
  const int count = static_cast<int>(axes.size());
  const int first = places.back() - places.front() + 1 == places.size() ? axes.front() : 0;
  AxisList together;
  for (int i = 0; i < count; ++i) together.push_back(first + i);
  const Tensor moved = ops::moveaxis(whole, axes, together);
  const Shape& shape = moved.shape();
  return ops::take(ops::reshape(moved, shape.sub(0, first) + Shape{rows} + shape.from(first + count)), flat, first);
}

AxisRules gather_rules(const Node& node) {
  const int ids = node.inputs[1].rank();
  AxisRules rules;
  for (int axis = 0; axis < node.type().shape.rank(); ++axis) {
    rules.push_back(axis < ids ? AxisRule{{kWhole, axis}, {axis}} : AxisRule{{axis - ids + 1, kWhole}, {axis}});
  }
  return rules;
}

}  // namespace

/// (table, Int32 ids): table[ids], of shape ids + table[1:]. Ids are clamped to the table.
TAHR_PRIMITIVE(Gather){
    Family::Movement,
    [](const Backprop& step) -> Tensors { return {scatter_add(step.dy(), step.x(1), step.x().size(0))}; },
    gather_rules,
};

Tensor take_or_zero(const Tensor& x, const Tensor& ids) {
  if (x.size(0) == 0) return ops::zeros(ids.shape() + x.shape().from(1), x.dtype());
  const Tensor inside = ids >= 0 && ids < x.size(0);
  return ops::where(ops::reshape(inside, ids.shape() + Shape(x.rank() - 1, 1)), ops::take(x, ids), 0);
}

Tensor ops::slice_axis(const Tensor& x, int axis, int64_t start, int64_t stop, int64_t step) {
  Subscript subscript(x.shape().axis(axis), Index::all());
  subscript.push_back(Index::range(start, stop, step));
  return get_item(x, subscript);
}

namespace ops::definitions {

/// NumPy's indexing. An index that a step computes is clamped to its axis. A mask must have a value.
TAHR_OP("call=key")
Tensor get_item(const Tensor& x, const Subscript& key) {
  const Subscript items = spell_out(key, x.shape());
  return std::ranges::count(items, Index::Kind::Picks, &Index::kind) > 0 ? picked(x, items) : sliced(x, items);
}

/// That many equal parts, or the parts between the listed positions.
TAHR_OP()
Tensors split(const Tensor& x, const Tree& indices_or_sections, int axis = 0) {
  const int64_t size = x.size(axis);
  std::vector<int64_t> stops;
  if (indices_or_sections.is_list() ||
      (indices_or_sections.is_tensor() && indices_or_sections.as_tensor().rank() > 0)) {
    for (const Tree& stop : indices_or_sections.items()) stops.push_back(stop.as_int());
  } else {
    const int64_t sections = indices_or_sections.as_int();
    if (sections > kMostParts) fail("It can't split into more than {} parts.", kMostParts);
    if (sections < 1 || size % sections != 0) {
      fail("Can't split axis {} of the shape {} into {} equal parts.", axis, x.shape(), sections);
    }
    for (int64_t i = 1; i < sections; ++i) stops.push_back(i * (size / sections));
  }
  stops.push_back(size);
  Tensors parts;
  int64_t start = 0;
  for (const int64_t stop : stops) parts.push_back(slice_axis(x, axis, std::exchange(start, stop), stop));
  return parts;
}

/// The entries at `indices` along one axis. A negative one counts from the end, and one outside the axis is clamped.
TAHR_OP("none=axis")
Tensor take(const Tensor& x, const Tensor& indices, std::optional<int> axis = 0) {
  const auto [source, at] = along(x, axis);
  const Tensor flat = ravel(clamp_ids(indices, source.size(at)));
  const Tensor taken = moveaxis(gather(moveaxis(source, at, 0), flat), 0, at);
  return reshape(taken, source.shape().sub(0, at) + indices.shape() + source.shape().from(at + 1));
}

/// For each position on the other axes, the entries at that position's `indices`, which have `x`'s rank.
TAHR_OP()
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::optional<int> axis = {}) {
  const auto [source, at] = along(x, axis);
  if (indices.rank() != source.rank()) {
    fail("take_along_axis needs ids of the rank of {}, and got {}.", source.shape(), indices.shape());
  }
  const Shape shape = broadcast_shapes(source.shape().with(at, 1), indices.shape());
  const std::vector<int64_t> strides = source.shape().strides();
  Tensor offsets = broadcast_to(clamp_ids(indices, source.size(at)) * strides[at], shape);
  for (const int other : other_axes({at}, source.rank())) {
    if (source.size(other) == shape[other]) offsets = offsets + iota(shape, other) * strides[other];
  }
  return gather(ravel(source), cast(offsets, DType::Int32));
}

/// The positions of the elements that aren't zero, one tensor for each axis. `x` must have a value.
TAHR_OP()
Tensors nonzero(const Tensor& x) {
  const Array flags = read_for_shape(cast(x, DType::Bool), "nonzero, or a mask as an index,");
  const Shape shape = x.rank() > 0 ? x.shape() : Shape{1};
  const std::vector<int64_t> strides = shape.strides();
  std::vector<std::vector<int32_t>> positions(shape.size());
  for (int64_t at = 0; at < flags.size(); ++at) {
    if (flags.bytes()[at] == std::byte{0}) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      positions[axis].push_back(static_cast<int32_t>(at / strides[axis] % shape[axis]));
  }
  Tensors results;
  for (const std::vector<int32_t>& each : positions) results.emplace_back(Array({std::ssize(each)}, each));
  return results;
}

}  // namespace ops::definitions
}  // namespace tahr

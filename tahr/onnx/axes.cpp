// The ops that pick and place elements, and those that work along axes.

#include "tahr/onnx/lowering.h"

namespace tahr::onnx {
namespace {

/// Where a box of these sizes ends.
Size end_of(Builder& out, Size start, Size count, Size stride) {
  return out.derived(Term::Add, out.derived(Term::Mul, count, stride), start);
}

std::string slice(const Lowering& step) {
  Builder& out = step.out;
  const size_t rank = step.sizes().size();
  SizeList starts;
  SizeList ends;
  SizeList strides;
  std::vector<int64_t> axes;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (step.type().sizes[axis] == step.sizes()[axis]) continue;
    axes.push_back(static_cast<int64_t>(axis));
    starts.push_back(step.node.numbers[axis]);
    strides.push_back(step.node.numbers[rank + axis]);
    ends.push_back(end_of(out, starts.back(), step.type().sizes[axis], strides.back()));
  }
  return out.op("Slice", {step.x(), out.sizes(starts), out.sizes(ends), out.ints(axes), out.sizes(strides)});
}

std::string pad(const Lowering& step) {
  Builder& out = step.out;
  SizeList sizes = step.sizes();
  const size_t rank = sizes.size();
  const std::vector<int64_t> strides = step.numbers(rank);
  std::string x = step.x();
  for (size_t axis = 0; axis < rank; ++axis) {
    if (strides[axis] == 1) continue;
    // The gaps are the padding of a new axis.
    const auto added = static_cast<int64_t>(axis + 1);
    sizes[axis] = out.derived(Term::Mul, sizes[axis], {strides[axis]});
    x = out.op("Pad", {out.unsqueeze(x, {added}), out.ints({0, strides[axis] - 1}), step.x(1), out.ints({added})});
    x = out.reshape(x, sizes);
  }
  SizeList widths(step.node.numbers.begin(), step.node.numbers.begin() + std::ssize(sizes));
  for (size_t axis = 0; axis < rank; ++axis)
    widths.push_back(out.derived(Term::Sub, step.type().sizes[axis], end_of(out, widths[axis], sizes[axis], {1})));
  return out.op("Pad", {x, out.sizes(widths), step.x(1)});
}

/// Ids outside the table go to a spare row.
std::string scatter(const Lowering& step, const std::string& table, const std::string& updates, const char* reduction) {
  Builder& out = step.out;
  const Size rows = step.type().sizes[0];
  const std::string ids = out.cast(step.x(1), DType::Int64);
  const std::string is_inside =
      out.op("And", {out.op("GreaterOrEqual", {ids, out.size({0})}), out.op("Less", {ids, out.size(rows)})});
  const std::string places = out.unsqueeze(out.op("Where", {is_inside, ids, out.size(rows)}), {-1});
  const std::string longer = out.op("Pad", {table, out.ints({0, 1}), "", out.ints({0})});
  const std::string result = out.op("ScatterND", {longer, places, updates}, {Attribute::text("reduction", reduction)});
  return out.op("Slice", {result, out.ints({0}), out.ints({-1}), out.ints({0})});
}

/// The starts of a box, and what is left after it.
std::pair<std::string, std::string> box_margins(const Lowering& step, const SizeList& box) {
  Builder& out = step.out;
  SizeList room;
  for (size_t axis = 0; axis < box.size(); ++axis)
    room.push_back(out.derived(Term::Sub, step.sizes()[axis], box[axis]));
  const std::string starts =
      out.op("Min", {out.op("Max", {out.cast(step.x(1), DType::Int64), out.ints({0})}), out.sizes(room)});
  return {starts, out.op("Sub", {out.sizes(room), starts})};
}

std::string dynamic_update(const Lowering& step) {
  Builder& out = step.out;
  const auto [before, after] = box_margins(step, step.sizes(2));
  const std::string widths = out.op("Concat", {before, after}, {Attribute::of("axis", 0)});
  const std::string ones = out.op("Expand", {out.number(1, DType::Int32), out.sizes(step.sizes(2))});
  const std::string is_inside = out.cast(out.op("Pad", {ones, widths}), DType::Bool);
  return out.select(is_inside, out.op("Pad", {step.x(2), widths}), step.x(), step.type().dtype);
}

}  // namespace

std::string movement(const Lowering& step) {
  Builder& out = step.out;
  const OpenType& type = step.type();
  switch (step.node.op) {
    case Op::Reshape: return out.reshape(step.x(), type.sizes);
    case Op::Transpose: return out.transpose(step.x(), step.numbers());
    case Op::Reverse: return out.flip(step.x(), step.numbers());
    case Op::Slice: return slice(step);
    case Op::Pad: return pad(step);
    case Op::DynamicUpdate: return dynamic_update(step);
    case Op::Concatenate: {
      Names parts;
      for (size_t i = 0; i < step.in.size(); ++i) parts.push_back(step.x(i));
      return out.op("Concat", parts, {Attribute::of("axis", step.numbers()[0])});
    }
    case Op::Gather: {
      const std::string last = out.size(out.derived(Term::Sub, step.sizes()[0], {1}));
      return out.op("Gather", {step.x(), out.op("Clip", {out.cast(step.x(1), DType::Int64), out.size({0}), last})});
    }
    case Op::ScatterAdd:
      return scatter(step, out.op("Expand", {out.number(0, type.dtype), out.sizes(type.sizes)}), step.x(), "add");
    case Op::Scatter: {
      constexpr const char* kReductions[] = {"none", "min", "max", "mul"};
      return scatter(step, step.x(), step.x(2), kReductions[step.numbers()[0]]);
    }
    case Op::DynamicSlice: {
      const std::string starts = box_margins(step, type.sizes).first;
      return out.op("Slice", {step.x(), starts, out.op("Add", {starts, out.sizes(type.sizes)})});
    }
    default: step.refuse();
  }
}

std::string reduction(const Lowering& step) {
  Builder& out = step.out;
  const Attribute dropped = Attribute::of("keepdims", 0);
  const std::vector<int64_t> axes = step.numbers();
  const auto reduced = [&](const char* name) { return out.op(name, {step.x(), out.ints(axes)}, {dropped}); };
  switch (step.node.op) {
    case Op::ReduceSum: return reduced("ReduceSum");
    case Op::ReduceMax: return reduced("ReduceMax");
    case Op::ReduceMin: return reduced("ReduceMin");
    case Op::ReduceProd: return reduced("ReduceProd");
    case Op::ArgMax:
      return out.cast(out.op("ArgMax", {step.x()}, {Attribute::of("axis", axes[0]), dropped}), DType::Int32);
    case Op::CumSum: return out.op("CumSum", {step.x(), out.number(static_cast<double>(axes[0]), DType::Int64)});
    case Op::ArgSort: {
      const Attribute order = Attribute::of("largest", axes[0] == static_cast<int64_t>(SortOrder::Descending) ? 1 : 0);
      return out.cast(out.ops("TopK", {step.x(), out.sizes({step.type().sizes.back()})}, 2, {order})[1], DType::Int32);
    }
    default: step.refuse();
  }
}

}  // namespace tahr::onnx

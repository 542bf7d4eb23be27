// Lowers a graph to operations on views.

#include "tahr/backends/cpu/operations.h"

#include <map>
#include <numeric>
#include <set>

#include "tahr/backends/cpu/simd/elementwise.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops/attention.h"
#include "tahr/graph/ops/recurrence.h"

namespace tahr::cpu {
namespace {

using Kind = Operation::Kind;

/// A block of a fused loop holds whole rows up to this length.
constexpr int64_t kLongestRow = 4096;
constexpr int64_t kMostAddedTerms = 4;

Extent extent_around(const Shape& shape, int begin, int end) {
  return {shape.sub(0, begin).elements(), shape.sub(begin, end).elements(), shape.from(end).elements()};
}

/// Whether neighbours in the layout's order are far apart, while some other axis has them side by side.
bool is_transposed(const Layout& layout) {
  return layout.axes.size() > 1 && layout.axes.back().stride > 1 &&
         std::ranges::count(layout.axes, 1, &Layout::Axis::stride) > 0;
}

class Lowering {
 public:
  Lowering(const Graph& graph, const std::vector<Layout>& layouts, const std::vector<int>& updates) {
    for (const Tensor& parameter : graph.parameters) {
      const size_t index = result_.values.size();
      View& view = views_[parameter] = fresh(parameter.type());
      if (index < layouts.size()) view.layout = layouts[index];
    }
    parameter_count_ = static_cast<int>(graph.parameters.size());
    result_.results.resize(graph.results.size(), -1);
    // A parameter that is also a result is copied first, so that it can then be updated in place.
    const auto give_results = [&](bool parameters) {
      for (size_t i = 0; i < graph.results.size(); ++i) {
        if ((graph.results[i].node().op == Op::Parameter) != parameters) continue;
        result_.results[i] = own_value(graph.results[i], i < updates.size() ? updates[i] : -1);
      }
    };
    give_results(true);
    const std::vector<const Node*> nodes = ordered_nodes(graph.results);
    for (const Node* node : nodes) {
      if (node->op == Op::MaxPoolGrad) poolings_[node->inputs[0]].push_back({node->as<Window>()});
    }
    for (const Node* node : nodes) {
      node_ = node;
      if (node->op == Op::Scan) {
        lower_scan();
      } else if (is_attention(node->op)) {
        lower_attention();
      } else if (is_control(node->op) || is_recurrence(node->op) || node->op == Op::HostCall || runs_plainly(*node)) {
        lower_on_dense_operands();
      } else if (node->op != Op::Parameter) {
        views_[node->output()] = node->type().shape.elements() == 0 ? fresh(node->type()) : lowered();
      }
    }
    give_results(false);
  }

  Operations take() { return std::move(result_); }

 private:
  /// A max pooling whose gradient is wanted.
  struct Pooling {
    Window window;
    std::vector<View> outputs;
  };

  View fresh(int64_t size, int width, DType stored = DType::Float32) {
    result_.values.push_back({size, width});
    return {static_cast<int>(result_.values.size()) - 1, width, Layout::dense(size), stored};
  }

  View fresh(const TensorType& type) {
    const int width = static_cast<int>(byte_size(type.dtype));
    return fresh(type.shape.elements(), width, width < 4 ? type.dtype : DType::Float32);
  }

  View literal(const Array& array) {
    View view = fresh({array.dtype(), array.shape()});
    result_.values.back().constant = array;
    return view;
  }

  static View rearranged(const View& view, const Shape& shape, const Strides& strides, int64_t shift = 0) {
    return {view.value, view.width, Layout::of(shape, strides, view.layout.offset + shift), view.stored};
  }

  static View repeated(const View& scalar, int64_t size, int64_t index = 0) {
    return rearranged(scalar, {size}, {0}, index);
  }

  View add(Kind kind, Op op, std::vector<View> inputs, View output, Extent extent = {}) {
    result_.list.push_back({kind, op, node_, std::move(inputs), {output}, extent});
    return output;
  }

  void copy(const View& from, const View& to) {
    // Fused loops can't hold 64 bits. Such values are only ever copied whole.
    const bool is_tiled = (is_transposed(from.layout) || from.width > 4) && to.layout.is_dense();
    add(is_tiled ? Kind::Whole : Kind::Map, is_tiled ? Op::Transpose : Op::Identity, {is_tiled ? from : streamed(from)},
        to);
  }

  View dense(const View& view) {
    if (view.layout.is_dense() || view.layout.size() == 0) return view;
    for (const auto& [original, duplicate] : copies_[view.value]) {
      if (original == view.layout) return duplicate;
    }
    const View duplicate = fresh(view.layout.size(), view.width, view.stored);
    copy(view, duplicate);
    copies_[view.value].emplace_back(view.layout, duplicate);
    return duplicate;
  }

  /// A view that a fused loop reads at full speed.
  View streamed(const View& view) { return is_transposed(view.layout) ? dense(view) : view; }

  const View& input(size_t index = 0) const { return views_.at(node_->inputs[index]); }

  /// The view, or else a copy of it, with a stride for each axis of `shape`.
  std::pair<View, Strides> strided(const View& view, const Shape& shape) {
    if (const std::optional<Strides> strides = view.layout.strides_for(shape)) return {view, *strides};
    return {dense(view), shape.strides()};
  }

  static View region_of(const View& view, Strides strides, const Region& region, const Shape& shape) {
    int64_t shift = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      shift += region.starts[axis] * strides[axis];
      strides[axis] *= region.strides[axis];
    }
    return rearranged(view, shape, strides, shift);
  }

  View lowered() {
    const TensorType& type = node_->type();
    const Op op = node_->op;
    const auto is_empty = [](const Tensor& tensor) { return tensor.shape().elements() == 0; };
    if (op != Op::Concatenate && op != Op::Pad && std::ranges::any_of(node_->inputs, is_empty)) {
      return repeated(literal(Array::full({}, op == Op::ReduceProd ? 1 : 0, type.dtype)), type.shape.elements());
    }
    switch (op) {
      case Op::Constant: return literal(value_of(node_->output()));
      case Op::Iota: return iota();
      case Op::Identity:
      case Op::StopGradient:
      case Op::Bitcast:
      case Op::Reshape: return input();
      case Op::Broadcast:
      case Op::Transpose:
      case Op::Slice:
      case Op::Reverse: return picked();
      case Op::Pad: return padded();
      case Op::Concatenate: return concatenated();
      case Op::RandomBits: {
        const View key = dense(input());
        const int64_t size = type.shape.elements();
        const View first = node_->inputs.size() > 1 ? input(1) : literal(Array::zeros({}, DType::UInt32));
        return add(Kind::Map, op, {repeated(key, size, 0), repeated(key, size, 1), repeated(first, size)}, fresh(type));
      }
      case Op::ArgMax: return arg_max();
      case Op::DynamicSlice:
        return add(Kind::Whole, op, {strided(input(), node_->inputs[0].shape()).first, dense(input(1))}, fresh(type));
      case Op::CumProd:
      case Op::CumMax:
      case Op::CumSum: {
        const int axis = node_->as<AxisList>().front();
        return add(Kind::Whole, op, {dense(input())}, fresh(type), extent_around(type.shape, axis, axis + 1));
      }
      case Op::Dot: return add(Kind::Whole, op, {matrices(0), matrices(1)}, fresh(type));
      case Op::MaxPool: return max_pool().front();
      case Op::MaxPoolGrad: return add(Kind::Whole, op, {max_pool().back(), dense(input(1))}, fresh(type));
      default: break;
    }
    if (family_of(op) == Family::Reduction) return reduced();
    if (is_composite(op) || op == Op::Symbol) fail<Error>("The CPU backend has no kernel for '{}'.", op_name(op));
    std::vector<View> inputs;
    for (size_t i = 0; i < node_->inputs.size(); ++i) {
      inputs.push_back(is_elementwise(op) ? streamed(input(i)) : dense(input(i)));
    }
    return add(is_elementwise(op) ? Kind::Map : Kind::Whole, op, inputs, fresh(type));
  }

  View iota() {
    const Shape& shape = node_->type().shape;
    const int axis = node_->as<AxisList>().front();
    const Array indices = Array::empty({shape[axis]}, DType::Int32);
    std::iota(indices.data<int32_t>(), indices.data<int32_t>() + indices.size(), 0);
    Strides strides(shape.size(), 0);
    strides[axis] = 1;
    return rearranged(literal(indices), shape, strides);
  }

  View picked() {
    const Shape& shape = node_->type().shape;
    const auto [view, own] = strided(input(), node_->inputs[0].shape());
    if (node_->op == Op::Slice) return region_of(view, own, node_->as<Region>(), shape);
    const AxisList& axes = node_->as<AxisList>();
    Strides strides = node_->op == Op::Reverse ? own : Strides(shape.size(), 0);
    int64_t shift = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (node_->op == Op::Broadcast) strides[axes[i]] = own[i];
      if (node_->op == Op::Transpose) strides[i] = own[axes[i]];
      if (node_->op == Op::Reverse) {
        shift += (shape[axes[i]] - 1) * own[axes[i]];
        strides[axes[i]] *= -1;
      }
    }
    return rearranged(view, shape, strides, shift);
  }

  View padded() {
    const Shape& shape = node_->type().shape;
    const Shape& inner = node_->inputs[0].shape();
    const View filling = repeated(input(1), shape.elements());
    if (inner.elements() == 0) return filling;
    // A step of its own, because it has to come before whichever loop writes the inside.
    const View result = add(Kind::Whole, Op::Transpose, {filling}, fresh(node_->type()));
    copy(input(), region_of(result, shape.strides(), node_->as<Region>(), inner));
    return result;
  }

  View concatenated() {
    const int axis = node_->as<AxisList>().front();
    const Strides strides = node_->type().shape.strides();
    const View result = fresh(node_->type());
    int64_t start = 0;
    for (size_t i = 0; i < node_->inputs.size(); ++i) {
      const Shape& part = node_->inputs[i].shape();
      if (part.elements() > 0) copy(input(i), rearranged(result, part, strides, start * strides[axis]));
      start += part[axis];
    }
    return result;
  }

  /// One run of neighbouring axes at a time, from the last.
  View reduced() {
    View view = streamed(input());
    Shape shape = node_->inputs[0].shape();
    AxisList axes = node_->as<AxisList>();
    while (!axes.empty()) {
      const int end = axes.back() + 1;
      int begin = end;
      for (; !axes.empty() && axes.back() == begin - 1; axes.pop_back()) --begin;
      const Extent extent = extent_around(shape, begin, end);
      shape = shape.sub(0, begin) + shape.from(end);
      if (extent.length == 1) continue;
      if (node_->op == Op::ReduceSum && extent.length <= kMostAddedTerms && extent.inner > 1 && extent.outer > 1) {
        view = added_up(view, extent);
        continue;
      }
      const Kind kind = extent.inner == 1 && extent.length <= kLongestRow ? Kind::RowFold : Kind::ColumnFold;
      view = add(kind, node_->op, {view}, fresh(shape.elements(), view.width), extent);
    }
    return view;
  }

  /// A sum of few terms as additions, since a fold would start anew for every few elements.
  View added_up(const View& view, const Extent& extent) {
    const auto [source, strides] = strided(view, {extent.outer, extent.length, extent.inner});
    const auto term = [&](int64_t index) {
      return rearranged(source, {extent.outer, extent.inner}, {strides[0], strides[2]}, index * strides[1]);
    };
    View sum = term(0);
    for (int64_t index = 1; index < extent.length; ++index)
      sum = add(Kind::Map, Op::Add, {sum, term(index)}, fresh(extent.outer * extent.inner, view.width));
    return sum;
  }

  View arg_max() {
    const int axis = node_->as<AxisList>().front();
    const auto [outer, length, inner] = extent_around(node_->inputs[0].shape(), axis, axis + 1);
    const View rows =
        inner == 1 ? input() : rearranged(dense(input()), {outer, inner, length}, {length * inner, 1, inner});
    return add(Kind::RowFold, Op::ArgMax, {streamed(rows)}, fresh(node_->type()), {outer * inner, length, 1});
  }

  /// An operand of a Dot. One matrix may have any distance between its rows, or between its columns.
  View matrices(size_t index) {
    const Shape& shape = node_->inputs[index].shape();
    const Shape matrix = shape.from(-2);
    const View& view = input(index);
    const auto strides = matrix.elements() == shape.elements() ? view.layout.strides_for(matrix) : std::nullopt;
    const auto has_lines_along = [&](int axis) {
      return (*strides)[axis] == 1 && (*strides)[1 - axis] >= matrix[axis];
    };
    return strides && (has_lines_along(0) || has_lines_along(1)) ? view : dense(view);
  }

  /// The maxima of the node's first operand, and the winners too if a gradient needs them.
  std::vector<View> max_pool() {
    const Window& window = node_->as<Window>();
    std::vector<Pooling>& known = poolings_[node_->inputs[0]];
    const auto pooling = std::ranges::find(known, window, &Pooling::window);
    if (pooling != known.end() && !pooling->outputs.empty()) return pooling->outputs;
    const TensorType& type = node_->op == Op::MaxPool ? node_->type() : node_->inputs[1].type();
    add(Kind::Whole, Op::MaxPool, {dense(input())}, fresh(type));
    std::vector<View>& outputs = result_.list.back().outputs;
    if (pooling != known.end()) {
      outputs.push_back(fresh(type));
      pooling->outputs = outputs;
    }
    return outputs;
  }

  void lower_scan() {
    const ScanSpec& spec = node_->as<ScanSpec>();
    Operation scan{Kind::Whole, Op::Scan, node_};
    for (int i = 0; i < std::ssize(node_->inputs); ++i) {
      const Shape& shape = node_->inputs[i].shape();
      // The body reads a sequence's rows where they lie, so swapping the batch and time axes copies nothing.
      const bool is_sequence = i >= spec.carries && i < spec.carries + spec.sequences && shape.elements() > 0;
      scan.inputs.push_back(is_sequence ? strided(streamed(input(i)), shape).first : dense(input(i)));
    }
    for (const Tensor& output : node_->outputs()) scan.outputs.push_back(views_[output] = fresh(output.type()));
    result_.list.push_back(std::move(scan));
  }

  /// Its kernel reads the heads where they lie.
  void lower_attention() {
    Operation whole{Kind::Whole, node_->op, node_};
    for (const Tensor& output : node_->outputs()) whole.outputs.push_back(views_[output] = fresh(output.type()));
    // A rank's share of a small batch may have no rows.
    if (node_->type().shape.elements() == 0) return;
    for (size_t i = 0; i < node_->inputs.size(); ++i) {
      whole.inputs.push_back(node_->inputs[i].rank() > 1 ? strided(input(i), node_->inputs[i].shape()).first
                                                         : dense(input(i)));
    }
    result_.list.push_back(std::move(whole));
  }

  void lower_on_dense_operands() {
    Operation whole{.kind = Kind::Whole, .op = node_->op, .node = node_, .is_plain = runs_plainly(*node_)};
    for (size_t i = 0; i < node_->inputs.size(); ++i) whole.inputs.push_back(dense(input(i)));
    for (const Tensor& output : node_->outputs()) whole.outputs.push_back(views_[output] = fresh(output.type()));
    result_.list.push_back(std::move(whole));
  }

  int own_value(const Tensor& tensor, int updated) {
    node_ = &tensor.node();
    const View& view = views_.at(tensor);
    if (result_.is_whole(view)) {
      const bool is_computed = view.value >= parameter_count_ && !result_.values[view.value].constant;
      if (view.value == updated || (is_computed && given_.insert(view.value).second)) {
        return view.value;
      }
    }
    const View duplicate = fresh(tensor.type());
    if (tensor.shape().elements() > 0) copy(view, duplicate);
    return duplicate.value;
  }

  Operations result_;
  int parameter_count_ = 0;
  /// The values that are results.
  std::set<int> given_;
  const Node* node_ = nullptr;
  TensorMap<View> views_;
  TensorMap<std::vector<Pooling>> poolings_;
  std::map<int, std::vector<std::pair<Layout, View>>> copies_;
};

}  // namespace

bool runs_plainly(const Node& node) {
  const Op op = node.op;
  if (family_of(op) == Family::Library || op == Op::ArgSort) return true;
  if (node.inputs.empty() || is_control(op) || op == Op::HostCall) return false;
  const bool only_copies =
      is_movement(op) && op != Op::Pad && op != Op::Concatenate && op != Op::Scatter && op != Op::ScatterAdd;
  if (only_copies || op == Op::Identity || op == Op::StopGradient) return false;
  const DType dtype = node.type().dtype;
  if (is_wide(dtype) || std::ranges::any_of(node.inputs, is_wide, &Tensor::dtype)) return true;
  if (op == Op::Bitcast) return is_narrow(dtype);
  return op == Op::Dot ? !is_float(dtype) : is_elementwise(op) && !simd::has_map_kernel(op);
}

Operations lower(const Graph& graph, const std::vector<Layout>& layouts, const std::vector<int>& updates) {
  return Lowering(graph, layouts, updates).take();
}

}  // namespace tahr::cpu

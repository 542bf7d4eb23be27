#include "tahr/portable/validity.h"

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/graph/graph.h"
#include "tahr/graph/ops/attention.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/ops/recurrence.h"

namespace tahr::portable {
namespace {

using Types = std::vector<TensorType>;

bool is_number(DType dtype) { return dtype != DType::Bool; }
bool is_full_float(DType dtype) { return is_float(dtype) && !is_narrow(dtype); }

Types some(const Types& types, size_t begin, size_t end = SIZE_MAX) {
  return {types.begin() + static_cast<ptrdiff_t>(begin),
          types.begin() + static_cast<ptrdiff_t>(std::min(end, types.size()))};
}

/// Each rule checks what the next ones index by.
class Rules {
 public:
  explicit Rules(const Node& node) : node_(node), in_(types_of(node.inputs)), y_(node.type()) {}

  bool hold() const {
    if (node_.op == Op::Constant) {
      const Array& value = node_.as<Literal>().value;
      return in_.empty() && gives({{value.dtype(), value.shape()}});
    }
    if (node_.op == Op::Iota) {
      return in_.empty() && gives({{DType::Int32, y_.shape}}) && is_one_axis(y_.shape) &&
             y_.shape[axes()[0]] <= INT32_MAX;
    }
    if (in_.empty()) return false;
    switch (family_of(node_.op)) {
      case Family::Elementwise: return elementwise();
      case Family::Movement: return gives({{x().dtype, y_.shape}}) && movement();
      case Family::Reduction: return in_.size() == 1 && is_number(x().dtype) && reduction();
      case Family::Product:
      case Family::Pooling: return gives({{x().dtype, y_.shape}}) && (node_.op == Op::Dot ? dot() : window());
      case Family::Control: return node_.op == Op::Case ? choice() : loop();
      case Family::Library: return library();
      case Family::Composite: return composite();
      default: return false;
    }
  }

 private:
  const TensorType& x() const { return in_.front(); }
  const AxisList& axes() const { return node_.as<AxisList>(); }
  bool gives(const Types& types) const { return node_.types == types; }
  bool are_alike(size_t count) const { return in_ == Types(count, x()); }
  TensorType like_x(Shape shape) const { return {x().dtype, std::move(shape)}; }

  bool are_ascending(const Shape& shape) const {
    return std::ranges::adjacent_find(axes(), std::greater_equal()) == axes().end() &&
           (axes().empty() || axes().back() < shape.rank());
  }

  bool is_one_axis(const Shape& shape) const { return axes().size() == 1 && are_ascending(shape); }

  static Shape at(const Shape& shape, const AxisList& axes) {
    Shape picked;
    for (const int axis : axes) picked.push_back(shape[axis]);
    return picked;
  }

  bool elementwise() const {
    const DType dtype = x().dtype;
    const bool keeps = gives({x()});
    const bool tests = gives({{DType::Bool, x().shape}});
    const bool converts = are_alike(1) && gives({{y_.dtype, x().shape}}) && y_.dtype != dtype;
    switch (node_.op) {
      case Op::Identity:
      case Op::StopGradient: return are_alike(1) && keeps;
      case Op::Neg:
      case Op::Abs:
      case Op::Sign: return are_alike(1) && keeps && is_number(dtype);
      case Op::IsFinite: return are_alike(1) && tests && is_float(dtype);
      case Op::Not: return are_alike(1) && keeps && tests;
      case Op::Convert: return converts;
      case Op::Bitcast:
        return converts && is_number(dtype) && is_number(y_.dtype) && byte_size(dtype) == byte_size(y_.dtype);
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
      case Op::Max:
      case Op::Min:
      case Op::Remainder: return are_alike(2) && keeps && is_number(dtype);
      case Op::Div:
      case Op::Pow:
      case Op::Polygamma:
      case Op::Atan2: return are_alike(2) && keeps && is_float(dtype);
      case Op::Equal:
      case Op::NotEqual: return are_alike(2) && tests;
      case Op::Less:
      case Op::LessEqual: return are_alike(2) && tests && is_number(dtype);
      case Op::And:
      case Op::Or:
      case Op::Xor: return are_alike(2) && keeps && !is_float(dtype);
      case Op::ShiftLeft:
      case Op::ShiftRight:
      case Op::Quotient: return are_alike(2) && keeps && is_integer(dtype);
      case Op::Select: return gives({y_}) && in_ == Types{{DType::Bool, y_.shape}, y_, y_};
      default: return are_alike(1) && keeps && is_float(dtype);
    }
  }

  bool lies_in(const Shape& small, const Shape& large) const {
    const auto& [starts, strides] = node_.as<Region>();
    if (small.size() != large.size() || starts.size() != large.size()) return false;
    for (size_t axis = 0; axis < large.size(); ++axis) {
      const int64_t room = large[axis] - starts[axis];
      if (strides[axis] < 1 || room < 0 || small[axis] > (room + strides[axis] - 1) / strides[axis]) return false;
    }
    return true;
  }

  bool is_box_in_x(const Shape& box) const {
    return in_[1] == TensorType{DType::Int32, {x().shape.rank()}} &&
           std::ranges::equal(box, x().shape, std::less_equal());
  }

  bool concatenation() const {
    if (in_.size() < 2 || !is_one_axis(y_.shape)) return false;
    int64_t left = y_.shape[axes()[0]];
    for (const auto& [dtype, shape] : in_) {
      if (dtype != y_.dtype || shape.size() != y_.shape.size() || left < 0) return false;
      if (shape.with(axes()[0], 0) != y_.shape.with(axes()[0], 0)) return false;
      left -= shape[axes()[0]];
    }
    return left == 0;
  }

  bool movement() const {
    const Shape& from = x().shape;
    const Shape& to = y_.shape;
    const size_t count = in_.size();
    const bool has_ids = count > 1 && in_[1].dtype == DType::Int32;
    switch (node_.op) {
      case Op::Broadcast: return count == 1 && are_ascending(to) && at(to, axes()) == from;
      case Op::Reshape: return count == 1 && from.elements() == to.elements();
      case Op::Transpose:
        return count == 1 && std::ranges::is_permutation(axes(), other_axes({}, from.rank())) && at(from, axes()) == to;
      case Op::Slice: return count == 1 && lies_in(to, from);
      case Op::Pad: return count == 2 && in_[1] == like_x({}) && lies_in(from, to);
      case Op::Concatenate: return concatenation();
      case Op::Reverse: return count == 1 && from == to && !axes().empty() && are_ascending(to);
      case Op::Gather:
        return count == 2 && has_ids && !from.empty() && to == in_[1].shape + from.from(1) &&
               (from[0] > 0 || in_[1].shape.elements() == 0);
      case Op::ScatterAdd:
        return count == 2 && has_ids && is_number(y_.dtype) && !to.empty() && from == in_[1].shape + to.from(1);
      case Op::Scatter:
        return count == 3 && has_ids && is_number(y_.dtype) && from == to && !to.empty() && to[0] > 0 &&
               in_[2] == like_x(in_[1].shape + to.from(1)) && in_[2].shape.elements() > 0;
      case Op::DynamicSlice: return count == 2 && is_box_in_x(to);
      case Op::DynamicUpdate:
        return count == 3 && from == to && in_[2].dtype == y_.dtype && is_box_in_x(in_[2].shape) &&
               in_[2].shape.elements() > 0;
      default: return false;
    }
  }

  bool reduction() const {
    const Shape& shape = x().shape;
    if (is_float(x().dtype) && is_narrow(x().dtype)) return false;
    if (node_.op == Op::ArgSort) {
      return !is_narrow(x().dtype) && !shape.empty() && !y_.shape.empty() && y_.shape.back() <= shape.back() &&
             gives({{DType::Int32, shape.with(-1, y_.shape.back())}});
    }
    if (node_.op == Op::CumSum || node_.op == Op::CumProd || node_.op == Op::CumMax)
      return is_one_axis(shape) && gives({x()});
    if (axes().empty() || !are_ascending(shape)) return false;
    if (node_.op != Op::ReduceSum && node_.op != Op::ReduceProd && at(shape, axes()).elements() == 0) return false;
    const Shape kept = at(shape, other_axes(axes(), shape.rank()));
    return node_.op == Op::ArgMax ? axes().size() == 1 && gives({{DType::Int32, kept}}) : gives({like_x(kept)});
  }

  bool dot() const {
    if (in_.size() != 2 || y_.shape.rank() < 2 || x().shape.rank() < 2) return false;
    const auto [swap_a, swap_b] = node_.as<DotSpec>();
    const int64_t depth = node_.inputs[0].size(swap_a ? -2 : -1);
    const auto matrices = [&](int64_t rows, int64_t columns, bool swap) {
      return like_x(y_.shape.sub(0, -2) + (swap ? Shape{columns, rows} : Shape{rows, columns}));
    };
    return (is_float(y_.dtype) || byte_size(y_.dtype) >= 4) &&
           in_ == Types{matrices(y_.shape.from(-2)[0], depth, swap_a), matrices(depth, y_.shape.back(), swap_b)};
  }

  bool slides(const Shape& image, const Shape& result) const {
    const auto& window = node_.as<Window>();
    for (int axis = 0; axis < 2; ++axis) {
      if (std::min({window.size[axis], window.strides[axis], window.dilation[axis]}) < 1) return false;
      if (result[axis + 1] == 0 || window.positions(axis, image[axis + 1]) != result[axis + 1]) return false;
    }
    return image[0] == result[0];
  }

  bool convolves(const Shape& image, const Shape& kernel, const Shape& result) const {
    const auto& window = node_.as<Window>();
    return slides(image, result) && window.size == Window::Pair{kernel[0], kernel[1]} && window.groups > 0 &&
           image[3] % window.groups == 0 && image[3] / window.groups == kernel[2] && kernel[3] % window.groups == 0 &&
           kernel[3] == result[3];
  }

  bool pools(const Shape& image, const Shape& result) const {
    const auto& window = node_.as<Window>();
    return slides(image, result) && image[3] == result[3] && window.dilation == Window::Pair{1, 1} &&
           window.groups == 1 && image[1] > 0 && image[2] > 0 &&
           std::ranges::equal(window.pad_low, window.size, std::less()) &&
           std::ranges::equal(window.pad_high, window.size, std::less());
  }

  bool window() const {
    const auto is_image = [&](const TensorType& type) { return type.shape.rank() == 4 && type.dtype == y_.dtype; };
    const bool takes_two = family_of(node_.op) == Family::Product || node_.op == Op::MaxPoolGrad;
    if (in_.size() != (takes_two ? 2 : 1) || !is_float(y_.dtype) || !is_image(y_) ||
        !std::ranges::all_of(in_, is_image))
      return false;
    const Shape& first = x().shape;
    const Shape& last = in_.back().shape;
    switch (node_.op) {
      case Op::Conv: return convolves(first, last, y_.shape);
      case Op::ConvInputGrad: return convolves(y_.shape, last, first);
      case Op::ConvKernelGrad: return convolves(first, y_.shape, last);
      case Op::MaxPoolGrad: return pools(first, last) && y_ == x();
      case Op::SumPoolGrad: return pools(y_.shape, first);
      default: return pools(first, y_.shape);
    }
  }

  bool choice() const {
    const std::vector<GraphPtr>& branches = node_.as<CaseSpec>().branches;
    const auto fits = [&](const GraphPtr& branch) {
      return types_of(branch->parameters) == some(in_, 1) && gives(types_of(branch->results));
    };
    return x() == TensorType{DType::Int32, {}} && !branches.empty() && std::ranges::all_of(branches, fits);
  }

  bool loop() const {
    const auto& spec = node_.as<ScanSpec>();
    const size_t carries = spec.carries;
    Types parameters = types_of(spec.body->parameters);
    Types results = types_of(spec.body->results);
    if (carries + spec.sequences > parameters.size() || carries > results.size()) return false;
    const auto stack = [&](TensorType& row) { row.shape.insert(row.shape.begin(), spec.length); };
    for (size_t i = carries; i < carries + spec.sequences; ++i) stack(parameters[i]);
    for (size_t i = carries; i < results.size(); ++i) stack(results[i]);
    if (parameters != in_ || !gives(results) || some(in_, 0, carries) != some(results, 0, carries)) return false;
    if (node_.op == Op::Scan) return spec.length > 0;
    return carries == results.size() && spec == ScanSpec{spec.body, spec.carries} && x() == TensorType{DType::Bool, {}};
  }

  bool library() const {
    if (node_.op == Op::Gammainc || node_.op == Op::GammaincSlope)
      return are_alike(2) && gives({x()}) && is_float(y_.dtype);
    if (!is_full_float(x().dtype) || x().shape.empty()) return false;
    if (node_.op == Op::Fft) return are_alike(2) && gives(in_) && x().shape.back() > 0;
    if (x().shape.rank() < 2 || in_.size() != (node_.op == Op::TriangularSolve ? 2 : 1)) return false;
    const int64_t rows = node_.inputs[0].size(-2);
    const int64_t columns = x().shape.back();
    const int64_t least = std::min(rows, columns);
    const Shape batch = x().shape.sub(0, -2);
    const auto sized = [&](const Shape& last) { return like_x(batch + last); };
    const auto factors = [&](int64_t inner) { return gives({sized({rows, inner}), sized({inner, columns})}); };
    const auto vectors = [&](int64_t left, int64_t right) {
      return gives({sized({rows, left}), sized({least}), sized({right, columns})});
    };
    switch (node_.op) {
      case Op::Cholesky: return rows == columns && gives({x()});
      case Op::TriangularSolve:
        return rows == columns && gives({in_[1]}) && !y_.shape.empty() && y_ == sized({rows, y_.shape.back()});
      case Op::Lu: return gives({x(), {DType::Int32, batch + Shape{least}}, {DType::Int32, batch + Shape{rows}}});
      case Op::Qr: return factors(least) || factors(rows);
      case Op::Eigh: return rows == columns && gives({sized({rows}), x()});
      case Op::Svd: return vectors(least, least) || vectors(rows, columns);
      default: return false;
    }
  }

  bool custom_gradient() const {
    const auto& [backward, sources] = node_.as<CustomGradientSpec>();
    const size_t count = node_.types.size();
    if (count + sources > in_.size() || !gives(some(in_, 0, count))) return false;
    return types_of(backward->results) == some(in_, count, count + sources) &&
           types_of(backward->parameters) == types_of(joined(node_.outputs(), part(node_.inputs, count + sources)));
  }

  bool is_attention() const {
    using namespace attention;
    if (in_.size() != kOutput || x().shape.rank() < 2 || in_[kValue].shape.rank() < 2) return false;
    const int64_t keys = node_.inputs[kValue].size(-2);
    const int64_t width = in_[kValue].shape.back();
    const Shape rows = x().shape.sub(0, -1);
    const Shape columns = rows.with(-1, keys);
    const auto spreads = [](int64_t size, int64_t full) { return size == 1 || size == full; };
    for (size_t i = kBias; i < kOutput; ++i) {
      if (in_[i].dtype != (i == kBias ? widened(y_.dtype) : DType::Bool)) return false;
      if (is_present(node_.inputs[i]) && !std::ranges::equal(in_[i].shape, rows + Shape{keys}, spreads)) return false;
    }
    const auto& spec = node_.as<AttentionSpec>();
    const bool hides = spec.is_causal || is_present(node_.inputs[kMask]) || is_present(node_.inputs[kOtherMask]);
    return (hides || !spec.zeroes_hidden) && keys > 0 && x().shape.elements() > 0 && width > 0 &&
           in_[kKey] == like_x(columns + Shape{x().shape.back()}) && in_[kValue] == like_x(columns + Shape{width}) &&
           gives({like_x(rows + Shape{width}), {widened(y_.dtype), rows + Shape{2}}});
  }

  bool is_recurrence() const {
    using namespace recurrence;
    const auto& spec = node_.as<RecurrenceSpec>();
    if (std::ssize(in_) != operand_count(spec) || x().shape.rank() != 3 || y_.shape.rank() != 3) return false;
    const int64_t rows = x().shape[0];
    const int64_t features = x().shape[2];
    const int64_t units = y_.shape[2];
    const int64_t width = spec.gates() * units;
    const auto is = [&](Operand operand, const Shape& shape) { return in_[operand] == like_x(shape); };
    const auto drops = [&](Operand operand, int64_t size) {
      return is(operand, {0}) || is(operand, {1, rows, size}) || is(operand, {spec.gates(), rows, size});
    };
    Types results(1 + spec.states(), like_x({rows, units}));
    results[0].shape = x().shape.with(2, units);
    return x().shape.elements() > 0 && units > 0 && gives(results) && some(in_, kStates) == some(results, 1) &&
           is(kKernel, {features, width}) && is(kRecurrentKernel, {units, width}) &&
           (is(kBias, {0}) || is(kBias, spec.cell == RecurrenceSpec::Cell::Gru ? Shape{2, width} : Shape{width})) &&
           in_[kMask] == TensorType{DType::Bool, is_present(node_.inputs[kMask]) ? x().shape.sub(0, 2) : Shape{0}} &&
           drops(kInputDropout, features) && drops(kStateDropout, units);
  }

  bool composite() const {
    if (node_.op == Op::CustomGradient) return custom_gradient();
    if (node_.op == Op::RandomBits) return in_ == Types{{DType::UInt32, {2}}} && gives({like_x(y_.shape)});
    if (!is_float(x().dtype) || x().shape.empty()) return false;
    const TensorType channels = like_x({x().shape.back()});
    switch (node_.op) {
      case Op::Moments: return are_alike(1) && gives({channels, channels});
      case Op::Normalize: return some(in_, 1) == Types(4, channels) && gives({x()});
      case Op::LayerNorm: return some(in_, 1) == Types(2, channels) && gives({x()});
      case Op::Softmax: return are_alike(1) && gives({x()}) && x().shape.back() > 0;
      case Op::SoftmaxCrossEntropy:
        return are_alike(2) && gives({like_x(x().shape.sub(0, -1))}) && x().shape.back() > 0;
      case Op::Attention: return is_attention();
      case Op::Recurrence: return is_recurrence();
      default: return false;
    }
  }

  const Node& node_;
  const Types in_;
  const TensorType& y_;
};

std::string listed(const Types& types) {
  std::vector<std::string> parts;
  for (const TensorType& type : some(types, 0, 8)) parts.push_back(type.str());
  return parts.empty() ? "nothing" : join(parts);
}

}  // namespace

void require_valid(const Node& node) {
  if (Rules(node).hold()) return;
  fail("The op '{}'{} can't make {} from {}.", op_name(node.op),
       node.origin.layer ? sprint(" of '{}'", node.origin.path()) : "", listed(node.types),
       listed(types_of(node.inputs)));
}

}  // namespace tahr::portable

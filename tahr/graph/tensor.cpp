#include "tahr/graph/tensor.h"

#include "tahr/core/text.h"
#include "tahr/graph/node.h"

namespace tahr {
namespace {

constexpr int kMostTermsOfSize = 1000;

void require_int32_range(const Array& array) {
  for (const double value : array.to_vector<double>()) {
    if (value < INT32_MIN || value > INT32_MAX)
      fail("The integer {} doesn't fit in int32. Ask for the type int64.", value);
  }
}

}  // namespace

std::string TensorType::str() const { return sprint("{} {}", dtype, shape); }

Tensor::Tensor(const Array& array) {
  if (!array) return;
  if (array.dtype() == DType::Int64 || array.dtype() == DType::UInt64) require_int32_range(array);
  *this = constant(array.astype(graph_dtype(array.dtype())));
}

Tensor Tensor::of(std::shared_ptr<const Node> node, int index) {
  Tensor result;
  result.node_ = std::move(node);
  result.index_ = index;
  return result;
}

Tensor Tensor::exactly(Array value) { return constant(std::move(value)); }

Tensor Tensor::from_number(double number, DType dtype) {
  return make_op(Op::Constant, {}, {dtype, {}}, Literal{Array::full({}, number, dtype), number});
}

const Node& Tensor::node() const {
  if (!node_) fail("This tensor is undefined: nothing was assigned to it.");
  return *node_;
}

const TensorType& Tensor::type() const { return node().types[index_]; }

bool Tensor::is_symbolic() const { return node_ && node_->op == Op::Symbol; }

bool Tensor::has_value() const { return node().has_value; }

Dim Tensor::dim(int axis) const { return size(axis) == kAnySize ? Dim(*this, shape().axis(axis)) : Dim(size(axis)); }

Tensor Tensor::with_mask(const Tensor& mask) const {
  Tensor result = *this;
  result.mask_node_ = mask.node_;
  result.mask_index_ = mask.index_;
  return result;
}

Dim::Dim(Tensor source, int axis)
    : expression_(std::make_shared<const Expression>(Expression{std::move(source), axis})) {}

Dim Dim::of(char operation, const Dim& a, const Dim& b) {
  if (a.is_symbolic() || b.is_symbolic()) {
    const int terms = (a.is_symbolic() ? a.expression().terms : 1) + (b.is_symbolic() ? b.expression().terms : 1);
    if (terms > kMostTermsOfSize) fail("An open size may be computed from at most {} others.", kMostTermsOfSize);
    Dim result(kAnySize);
    result.expression_ = std::make_shared<const Expression>(Expression{{}, 0, operation, {a, b}, terms});
    return result;
  }
  int64_t result = 0;
  const bool overflows = operation == '+'   ? __builtin_add_overflow(a.size_, b.size_, &result)
                         : operation == '-' ? __builtin_sub_overflow(a.size_, b.size_, &result)
                         : operation == '*' ? __builtin_mul_overflow(a.size_, b.size_, &result)
                                            : b.size_ == 0 || a.size_ == INT64_MIN;
  if (overflows || std::string_view("+-*/%").find(operation) == std::string_view::npos) {
    fail("The size {} {} {} has no value.", a.size_, operation, b.size_);
  }
  if (operation != '/' && operation != '%') return result;
  const int64_t quotient = a.size_ / b.size_ - (a.size_ % b.size_ != 0 && (a.size_ < 0) != (b.size_ < 0));
  return operation == '/' ? quotient : a.size_ - quotient * b.size_;
}

Dim::operator int64_t() const {
  if (!is_symbolic()) return size_;
  for (const Dim& operand : expression_->operands) static_cast<void>(static_cast<int64_t>(operand));
  fail("Axis {} of the shape {} has no size until the model runs. Use it in a shape, or inside a layer's call.",
       expression_->axis, expression_->source.shape());
}

bool Dims::is_symbolic() const { return std::ranges::any_of(*this, &Dim::is_symbolic); }

}  // namespace tahr

#include <cctype>
#include <map>

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

/// Integers are multiplied in 32 bits or more.
Tensors promote_to_factors(const Tensors& operands) {
  Tensors alike = promote(operands);
  for (Tensor& factor : alike) {
    if (!is_float(factor.dtype()) && byte_size(factor.dtype()) < 4) factor = ops::cast(factor, DType::Int32);
  }
  return alike;
}

/// A product has the type of its factors, but is int32 if all are int8, as in Keras.
Tensor as_product_of(const Tensor& product, const Tensors& operands) {
  const DType dtype = promote(operands).front().dtype();
  const bool widens = std::ranges::all_of(operands, [](const Tensor& x) { return x.dtype() == DType::Int8; });
  return widens || dtype == product.dtype() ? product : ops::cast(product, dtype);
}

Tensors dot_gradient(const Backprop& step) {
  const auto [transpose_a, transpose_b] = step.node.as<DotSpec>();
  const Tensor& a = step.x(0);
  const Tensor& b = step.x(1);
  const Tensor& dy = step.dy();
  return {transpose_a ? make_dot(b, dy, {transpose_b, true}) : make_dot(dy, b, {false, !transpose_b}),
          transpose_b ? make_dot(dy, a, {true, transpose_a}) : make_dot(a, dy, {!transpose_a, false})};
}

AxisRules dot_rules(const Node& node) {
  const int rows = node.type().shape.rank() - 2;
  const int columns = rows + 1;
  const auto [swap_a, swap_b] = node.as<DotSpec>();
  AxisRules rules{{{swap_a ? columns : rows, kWhole}, {rows}},
                  {{kWhole, swap_b ? rows : columns}, {columns}},
                  {{swap_a ? rows : columns, swap_b ? columns : rows}, {kSummed}}};
  std::ranges::copy(shared_axes(node, rows), std::back_inserter(rules));
  return rules;
}

Tensor matrix_product(const Tensor& a, const Tensor& b) {
  if (b.rank() == 1) return ops::squeeze(matrix_product(a, ops::expand_dims(b, -1)), -1);
  if (a.rank() == 2 && b.rank() == 2) return make_dot(a, b);
  if (b.rank() == 2) {
    const Shape rows = a.shape().sub(0, -1);
    return ops::reshape(make_dot(ops::reshape(a, {rows.elements(), a.size(-1)}), b), rows + Shape{b.size(-1)});
  }
  if (a.rank() == 1) return ops::squeeze(matrix_product(ops::expand_dims(a, 0), b), -2);
  const Shape batch = ops::broadcast_shapes(a.shape().sub(0, -2), b.shape().sub(0, -2));
  return make_dot(ops::broadcast_to(a, batch + a.shape().from(-2)), ops::broadcast_to(b, batch + b.shape().from(-2)));
}

/// An operand of einsum, with a letter for each axis.
struct Term {
  Tensor value;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  int axis(char letter) const { return static_cast<int>(letters.find(letter)); }

  Shape sizes(const std::string& chosen) const {
    Shape shape;
    for (const char letter : chosen) shape.push_back(value.size(axis(letter)));
    return shape;
  }

  Tensor ordered(const std::string& order) const {
    AxisList axes;
    for (const char letter : order) axes.push_back(axis(letter));
    return ops::transpose(value, axes);
  }

  /// With every axis that isn't in `wanted` summed away.
  Term keeping(const std::string& wanted) const {
    AxisList summed;
    std::string kept;
    for (const char letter : letters) {
      if (wanted.find(letter) == std::string::npos) {
        summed.push_back(axis(letter));
      } else {
        kept += letter;
      }
    }
    return {ops::sum(value, summed), kept};
  }

  /// With the diagonal taken wherever a letter repeats.
  Term distinct() const {
    for (int later = value.rank() - 1; later > 0; --later) {
      const int first = axis(letters[later]);
      if (first == later) continue;
      const Tensor on_diagonal = ops::iota(value.shape(), first) == ops::iota(value.shape(), later);
      return Term{ops::sum(ops::where(on_diagonal, value, 0), later), std::string(letters).erase(later, 1)}.distinct();
    }
    return *this;
  }

  /// As a batch of matrices, and whether they are transposed, which saves moving the elements.
  std::pair<Tensor, bool> matrices(const std::string& batch, const std::string& rows,
                                   const std::string& columns) const {
    const auto in_order = [&](const std::string& first, const std::string& second) {
      const Shape matrix{sizes(first).elements(), sizes(second).elements()};
      return ops::reshape(ordered(batch + first + second), sizes(batch) + matrix);
    };
    const bool transposed = !rows.empty() && letters.back() == rows.back();
    return {transposed ? in_order(columns, rows) : in_order(rows, columns), transposed};
  }
};

Term contract(Term a, Term b, const std::string& wanted) {
  a = a.keeping(wanted + b.letters);
  b = b.keeping(wanted + a.letters);
  std::string batch;
  std::string inner;
  std::string left;
  std::string right;
  for (const char letter : a.letters) {
    (!b.has(letter) ? left : wanted.find(letter) == std::string::npos ? inner : batch) += letter;
  }
  for (const char letter : b.letters) {
    if (!a.has(letter)) right += letter;
  }
  const auto [a_matrices, transpose_a] = a.matrices(batch, left, inner);
  const auto [b_matrices, transpose_b] = b.matrices(batch, inner, right);
  const Tensor product = make_dot(a_matrices, b_matrices, {transpose_a, transpose_b});
  return {ops::reshape(product, a.sizes(batch + left) + b.sizes(right)), batch + left + right};
}

/// Replaces "..." with `count` letters that no equation can hold, the same ones counted from the right.
std::string expand_ellipsis(std::string letters, int count) {
  const size_t at = letters.find("...");
  if (at == std::string::npos) return letters;
  std::string axes;
  for (int i = count; i > 0; --i) axes += static_cast<char>(i);
  return letters.replace(at, 3, axes);
}

struct Equation {
  std::vector<Term> terms;
  std::string output;
};

Equation parse_equation(std::string text, const Tensors& operands) {
  std::erase(text, ' ');
  const auto refuse = [&](std::string_view cause) {
    std::vector<std::string> shapes;
    for (const Tensor& operand : operands) shapes.push_back(operand.shape().str());
    fail("The einsum equation '{:.100}' doesn't fit the shapes {}: {}.", text, join(shapes), cause);
  };
  const size_t arrow = text.find("->");
  std::vector<std::string> inputs{""};
  for (const char c : text.substr(0, arrow)) {
    if (c != ',' && c != '.' && std::isalpha(static_cast<unsigned char>(c)) == 0) refuse("axes must be letters");
    if (c == ',') {
      inputs.emplace_back();
    } else {
      inputs.back() += c;
    }
  }
  if (inputs.size() != operands.size()) refuse("it needs one group of letters for each operand");

  Equation equation;
  std::map<char, int64_t> sizes;
  std::map<char, int> uses;
  int widest_ellipsis = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int spare = std::clamp(operands[i].rank() + 3 - static_cast<int>(inputs[i].size()), 0, 16);
    if (inputs[i].find("...") != std::string::npos) widest_ellipsis = std::max(widest_ellipsis, spare);
    const Term term{operands[i], expand_ellipsis(inputs[i], spare)};
    if (std::ssize(term.letters) != term.value.rank() || term.has('.')) refuse("each axis needs one letter");
    for (int axis = 0; axis < term.value.rank(); ++axis) {
      const char letter = term.letters[axis];
      const int64_t size = term.value.size(axis);
      int64_t& known = sizes.try_emplace(letter, size).first->second;
      if (known != size && known != 1 && size != 1) refuse("axes with the same letter differ in size");
      if (known == 1) known = size;
      ++uses[letter];
    }
    equation.terms.push_back(term);
  }
  for (Term& term : equation.terms) {
    Shape shape;
    for (const char letter : term.letters) shape.push_back(sizes[letter]);
    term = Term{ops::broadcast_to(term.value, shape), term.letters}.distinct();
  }

  std::string implied = "...";
  for (const auto& [letter, count] : uses) {
    if (count == 1 && std::isalpha(letter) != 0) implied += letter;
  }
  equation.output = expand_ellipsis(arrow == std::string::npos ? implied : text.substr(arrow + 2), widest_ellipsis);
  for (const char letter : equation.output) {
    if (!uses.contains(letter) || std::ranges::count(equation.output, letter) > 1) {
      refuse("each output letter must come from an operand, once");
    }
  }
  return equation;
}

}  // namespace

Tensor make_dot(const Tensor& a, const Tensor& b, DotSpec spec) {
  const Shape matrix{a.size(spec.transpose_a ? -1 : -2), b.size(spec.transpose_b ? -2 : -1)};
  return make_op(Op::Dot, {a, b}, {a.dtype(), a.shape().sub(0, -2) + matrix}, spec);
}

/// [DotSpec] Matrix product of the last two axes. Ranks and leading sizes are equal.
TAHR_PRIMITIVE(Dot){Family::Product, dot_gradient, dot_rules};

namespace ops::definitions {

/// The last two axes multiply, and the others broadcast.
TAHR_OP()
Tensor matmul(const Tensor& x1, const Tensor& x2) {
  if (x1.rank() == 0 || x2.rank() == 0 || x1.size(-1) != x2.size(x2.rank() > 1 ? -2 : -1)) {
    fail("Can't multiply matrices of the shapes {} and {}: the first's columns must match the second's rows.",
         x1.shape(), x2.shape());
  }
  const Tensors alike = promote_to_factors({x1, x2});
  const Tensor product = matrix_product(alike[0], alike[1]);
  return is_float(product.dtype()) ? product : as_product_of(product, {x1, x2});
}

/// A sum of products in Einstein's notation, such as "abc,cd->abd". "..." stands for leading or trailing axes.
TAHR_OP("pack=operands")
Tensor einsum(std::string_view subscripts, const Tensors& operands) {
  const auto [terms, output] = parse_equation(std::string(subscripts), promote_to_factors(operands));
  Term result = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string wanted = output;
    for (size_t later = i + 1; later < terms.size(); ++later) wanted += terms[later].letters;
    result = contract(result, terms[i], wanted);
  }
  const Tensor product = result.keeping(output).ordered(output);
  return is_float(product.dtype()) ? product : as_product_of(product, operands);
}

}  // namespace ops::definitions
}  // namespace tahr

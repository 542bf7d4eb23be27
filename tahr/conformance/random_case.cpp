// Seeded random graphs.

#include <cmath>

#include "tahr/conformance/case.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"
#include "tahr/ops/control.h"

namespace tahr::conformance {
namespace {

using namespace ops;

constexpr int kSteps = 20;
constexpr int64_t kMostElements = 6000;

/// Applies random ops to earlier tensors. Values stay near 1, and whatever meets a kink has a fresh input added first,
/// so that rounding can't decide a tie differently on two backends.
class GraphMaker {
 public:
  using NextInput = std::function<Tensor(const Sample&)>;

  GraphMaker(uint32_t seed, NextInput input) : random_({seed, 0}), next_(std::move(input)) {}

  Tensors results() {
    Shape shape;
    for (int64_t rank = between(1, 4); shape.rank() < rank;) shape.push_back(odd_size(rank));
    made_ = {input(shape)};
    while (std::ssize(made_) <= kSteps) {
      const Tensor next = step(one_in(4) ? earlier() : made_.back());
      if (next.shape().elements() <= kMostElements) made_.push_back(next);
    }
    return {made_.back(), earlier(), earlier()};
  }

 private:
  Tensor input(const Shape& shape) { return next_(normal(shape)); }
  int between(int64_t low, int64_t high) { return static_cast<int>(low + random_.below(high - low + 1)); }
  bool one_in(int count) { return random_.below(count) == 0; }
  int any_axis(const Tensor& x) { return between(0, x.rank() - 1); }
  Tensor earlier() { return made_[random_.below(std::ssize(made_))]; }
  Tensor jittered(const Tensor& x) { return x + input(x.shape()); }

  int64_t odd_size(int64_t rank) {
    constexpr int64_t kSizes[] = {1, 2, 3, 5, 7, 8, 9, 16, 17, 31, 33, 67};
    return kSizes[random_.below(rank > 3 ? 6 : rank == 3 ? 9 : 12)];
  }

  /// A tensor that broadcasts to `x`: an earlier one, or a new input.
  Tensor partner(const Tensor& x) {
    for (int attempt = 0; attempt < 4; ++attempt) {
      const Tensor other = earlier();
      const auto fits = [](int64_t size, int64_t target) { return size == target || size == 1; };
      if (std::ranges::equal(other.shape(), x.shape().from(std::max(x.rank() - other.rank(), 0)), fits)) return other;
    }
    Shape shape = x.shape().from(between(0, x.rank()));
    for (int64_t& size : shape) size = one_in(3) ? 1 : size;
    return input(shape);
  }

  Tensor step(const Tensor& x) {
    if (x.rank() == 0) return x * input({odd_size(2), 3});
    switch (between(0, 16)) {
      case 0:
      case 1: return unary(x);
      case 2:
      case 3:
      case 4: return binary(x, partner(x));
      case 5:
      case 6: return reduced(x);
      case 7:
      case 8: return moved(x);
      case 9: return product(x);
      case 10: return windowed(x);
      case 11: return special(x);
      case 12: return ordered(x);
      case 13: return controlled(x);
      case 14: return through_another_type(x);
      case 15: return factored(x);
      default: return composite(x);
    }
  }

  Tensor unary(const Tensor& x) {
    switch (between(0, 7)) {
      case 0: return tanh(x);
      case 1: return sigmoid(x) * 2 - 1;
      case 2: return exp(-square(x));
      case 3: return log1p(square(x));
      case 4: return rsqrt(square(x) + 1);
      case 5: return one_in(2) ? sin(x) : erf(x);
      case 6: return one_in(2) ? relu(jittered(x)) : abs(jittered(x));
      default: return elu(jittered(x));
    }
  }

  Tensor binary(const Tensor& a, const Tensor& b) {
    switch (between(0, 5)) {
      case 0: return (a + b) * 0.7;
      case 1: return b - a;
      case 2: return a * tanh(b);
      case 3: return a / (square(b) + 1);
      case 4: return maximum(jittered(a), b);
      default: return where(jittered(a) < b, a, -b);
    }
  }

  Tensor reduced(const Tensor& x) {
    std::vector<int> axes{any_axis(x)};
    if (const int other = any_axis(x); other != axes[0]) axes.push_back(other);
    const bool keepdims = one_in(2);
    switch (between(0, 4)) {
      case 0: return mean(x, axes, keepdims);
      case 1: return max(jittered(x), axes, keepdims) * 0.5;
      case 2: return x - mean(x, axes, true);
      case 3: return x - logsumexp(x, axes[0], true) * 0.3;
      default: return cumsum(x, axes[0]) / x.size(axes[0]);
    }
  }

  Tensor moved(const Tensor& x) {
    const int axis = any_axis(x);
    const int64_t size = x.size(axis);
    switch (between(0, 7)) {
      case 0: return moveaxis(x, axis, any_axis(x));
      case 1: return reshape(x, {size, -1});
      case 2: return flip(x, axis);
      case 3: {
        const int start = between(0, size / 2);
        return slice_axis(x, axis, start, size, between(1, 3));
      }
      case 4: return concatenate({x, broadcast_to(partner(x), x.shape())}, axis);
      case 5: return take(x, arange(size + 2) * 3 - size, axis);
      case 6: return x.rank() < 4 ? repeat(expand_dims(x, axis), 3, axis) : transpose(x);
      default: {
        std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
        widths[axis] = {between(0, 2), between(0, 3)};
        return pad(x, widths, 0.5);
      }
    }
  }

  Tensor product(const Tensor& x) {
    const int64_t depth = x.size(-1);
    const double scale = 1 / std::sqrt(depth);
    if (x.rank() > 1 && x.size(-2) < 70 && one_in(3)) return einsum("...ik,...jk->...ij", {x, tanh(x)}) / depth;
    const Shape batch = one_in(2) ? x.shape().sub(0, -2) : Shape();
    return matmul(x, input(batch + Shape{depth, odd_size(x.rank())})) * scale;
  }

  Tensor windowed(const Tensor& x) {
    const Tensor image = reshape(x, (Shape{1, 1, 1} + x.shape()).from(-4));
    Window window{.size = {between(1, 3), between(1, 3)}, .strides = {between(1, 2), between(1, 2)}};
    const Window::Pair size{image.size(1), image.size(2)};
    if (one_in(4)) return max_pool(jittered(image), window.padded_same(size));
    if (one_in(3)) return average_pool(image, window.padded_same(size));
    if (one_in(4)) window.dilation = {2, 2};
    if (one_in(4)) window.groups = image.size(3);
    const int64_t filters = window.groups > 1 ? window.groups : odd_size(3);
    const Shape kernel{window.size[0], window.size[1], image.size(3) / window.groups, filters};
    return conv(image, input(kernel), window.padded_same(size)) / std::sqrt(kernel.sub(0, 3).elements());
  }

  Tensor composite(const Tensor& x) {
    if (one_in(3)) return softmax(x, any_axis(x));
    const Tensor scale = input({x.size(-1)});
    const Tensor offset = input({x.size(-1)});
    // A large epsilon, since a nearly constant operand would have its rounding errors magnified.
    constexpr double kEpsilon = 0.3;
    if (one_in(2)) return layer_norm(x, scale, offset, kEpsilon);
    return normalize_channels(x, channel_moments(x), scale, offset, kEpsilon);
  }

  Tensor special(const Tensor& x) {
    switch (between(0, 5)) {
      case 0: return erfc(x) - 1;
      case 1: return erfinv(tanh(x) * 0.9);
      case 2: return lgamma(tanh(x) + 2);
      case 3: return arctan2(x, square(partner(x)) + 0.5);
      case 4: return gammainc(sigmoid(partner(x)) + 1, sigmoid(x) * 3);
      default: return fft({x, tanh(x)})[between(0, 1)] / std::sqrt(x.size(-1));
    }
  }

  /// Whole numbers decide every order and choice, so that neither rounding nor a finite difference can change one.
  Tensor positions(const Shape& shape, int64_t limit) { return next_(whole(shape, 0, limit - 1)); }

  Tensor ordered(const Tensor& x) {
    const int axis = any_axis(x);
    switch (between(0, 5)) {
      case 0: return take_along_axis(x, argsort(positions(x.shape(), 99) * 0.5, axis), axis);
      case 1: return take_along_axis(x, top_k(positions(x.shape(), 99), between(1, x.size(-1)))[1], -1);
      case 2: return x * 0.5 + cumulative_max(input(x.shape()), axis) * 0.3;
      case 3: return cumprod(cos(x * 0.3), axis);
      case 4: {
        const Combine combine = std::array{Combine::Set, Combine::Min, Combine::Max}[between(0, 2)];
        return scatter_rows(x, positions({3}, x.size(0) + 1), input(x.shape().with(0, 3)), combine);
      }
      default: {
        const Tensor box = slice(x, positions({x.rank()}, 4), x.shape().with(axis, between(1, x.size(axis))));
        return slice_update(x, positions({x.rank()}, 4), -box);
      }
    }
  }

  Tensor controlled(const Tensor& x) {
    const Tensor other = partner(x);
    switch (between(0, 5)) {
      case 0:
        return switch_case(positions({}, 3), {[&] { return Tensors{x}; }, [&] { return Tensors{tanh(x * other)}; },
                                              [&] { return Tensors{softmax(x)}; }})[0];
      case 1:
        return fori_loop(0, 2, [&](const Tensor&, const Tensors& y) { return Tensors{sin(y[0]) - other * 0.3}; },
                         {x})[0];
      case 2: {
        const auto turn = [](const Tensor& i, const Tensors& y) { return Tensors{cos(y[0] + i)}; };
        return x + cast(fori_loop(0, positions({}, 4), turn, {cast(positions(x.shape(), 3), DType::Float32)})[0],
                        x.dtype());
      }
      case 3: {
        const auto sine = [](const Tensors& y) {
          return WithGradient{{sin(y[0])}, [y](const Tensors& up) { return Tensors{up[0] * cos(y[0])}; }};
        };
        return custom_gradient(sine, {x})[0];
      }
      case 4: return remat([&] { return Tensors{tanh(x) * sin(other)}; })[0];
      default: return vectorized_map([](const Tensors& row) { return Tensors{row[0] - mean(row[0])}; }, {x})[0];
    }
  }

  /// Small whole numbers are exact in every type, so that the tolerance stays that of float32.
  Tensor through_another_type(const Tensor& x) {
    constexpr DType kTypes[] = {DType::Int8,  DType::UInt8,   DType::Int16,    DType::UInt16,
                                DType::Int64, DType::Float16, DType::BFloat16, DType::Float64};
    const DType dtype = kTypes[between(0, 7)];
    if (dtype == DType::Float64) return cast(sin(cast(x, dtype) + 1), x.dtype());
    const Tensor a = cast(positions(x.shape(), 8), dtype);
    const Tensor b = cast(positions({x.size(-1)}, 4), dtype);
    const Tensor mixed = is_float(dtype)
                             ? a * b - maximum(a, b)
                             : bitwise_xor(left_shift(a, b), right_shift(a, b)) + floor_divide(bitwise_or(a, b), b + 1);
    return x + cast(mixed, x.dtype()) / 32;
  }

  Tensor factored(const Tensor& x) {
    const int64_t size = std::min<int64_t>(x.size(-1), 5);
    const Tensor rows = reshape(slice_axis(x, -1, 0, size), {-1, size});
    const Tensor matrix =
        matmul(transposed(tanh(rows)), tanh(rows)) / (rows.size(0) * size) + eye(size) * (arange(size) * 2 + 1);
    switch (between(0, 4)) {
      case 0: return transposed(solve_triangular(cholesky(matrix), transposed(rows), true));
      case 1: return matmul(rows, lu_decomposition(matrix)[0]) / size;
      case 2: return matmul(rows, square(qr(matrix)[0]));
      case 3: return rows / eigh(matrix)[0];
      default: return rows / svd(matrix, false, false)[0];
    }
  }

  HostRandom random_;
  NextInput next_;
  Tensors made_;
};

}  // namespace

Case random_case(uint32_t seed) {
  Case made{.name = sprint("random_{}", seed), .checks = {.tolerance = 1e-4}};
  // A first run learns which inputs the graph asks for.
  GraphMaker(seed, [&](const Sample& sample) {
    made.samples.push_back(sample);
    return parameter(made.samples.back().type);
  }).results();
  made.function = [seed](const Tensors& inputs) {
    auto next = inputs.begin();
    return GraphMaker(seed, [&](const Sample&) { return *next++; }).results();
  };
  return made;
}

}  // namespace tahr::conformance

#include "tahr/ops/float8.h"

#include "tahr/ops/helpers.h"

namespace tahr::ops {

Tensor round_to_float8(const Tensor& x, Float8 format) {
  struct Grid {
    double epsilon;
    double least_normal;
    double largest;
    double overflow;
  };
  const Grid grid = format == Float8::E4M3 ? Grid{0x1p-3, 0x1p-6, 448, NAN} : Grid{0x1p-2, 0x1p-14, 57344, INFINITY};
  constexpr int32_t kExponentBits = 0x7f800000;
  const Tensor source = cast(x, DType::Float32);
  const Tensor value = stop_gradient(source);
  const Tensor power_of_two = bitcast(bitwise_and(bitcast(value, DType::Int32), kExponentBits), DType::Float32);
  const Tensor spacing = maximum(power_of_two, grid.least_normal) * grid.epsilon;
  const Tensor nearest = round(value / spacing) * spacing;
  const Tensor rounded = where(absolute(nearest) <= grid.largest, nearest, value * grid.overflow);
  return make_custom_gradient({rounded}, {source}, [](const Tensors& dy) { return dy; })[0];
}

}  // namespace tahr::ops

#include "tahr/backends/pjrt/stablehlo/lowerings.h"

namespace tahr::stablehlo {

bool has_library_op(Op op) { return op == Op::Fft || op == Op::Cholesky || op == Op::TriangularSolve; }

Values library(Writer& out, const Node& node, const Values& in) {
  const TensorType& type = node.type();
  if (node.op == Op::Fft) {
    return out.through_complex("fft", in,
                               "fft_type = #stablehlo<fft_type FFT>, fft_length = " + array(Sizes{type.shape.back()}));
  }
  if (node.op == Op::TriangularSolve) {
    return out.ops(
        "triangular_solve", in, {type},
        "left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>");
  }
  // What stands above the diagonal is left to the implementation.
  const int columns = type.shape.rank() - 1;
  const Value is_lower = out.compare("LE", out.iota(type.shape, columns), out.iota(type.shape, columns - 1));
  return {out.select(is_lower, out.op("cholesky", in, type, "lower = true"), out.full(type, 0))};
}

}  // namespace tahr::stablehlo

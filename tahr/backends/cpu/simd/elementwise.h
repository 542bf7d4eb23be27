#pragma once

#include <cstddef>
#include <cstdint>

#include "tahr/core/dtype.h"
#include "tahr/graph/op.h"

/// Kernels on a block of 32-bit elements. In a block, a Bool is a word that is zero or one, and a narrow number has its
/// `widened` type.
namespace tahr::cpu::simd {

struct Stream {
  const void* data = nullptr;
  /// If set, `data` is kMostLanes copies of one element, which stands for them all.
  bool uniform = false;
};

struct MapCall {
  Stream in[3];
  /// May be one of the operands.
  void* out = nullptr;
  int64_t count = 0;
  /// The index of the block's first element in its tensor.
  int64_t first = 0;
};

using MapKernel = void (*)(const MapCall&);

/// The kernel of an elementwise op, or of RandomBits with its key's two words and its first index as operands. `from`
/// is the type of the op's last operand. Identity copies.
MapKernel map_kernel(Op op, DType from, DType to);

bool has_map_kernel(Op op);

/// From a Bool or a narrow type in memory to the words of a block, and back. The words must hold values of that type.
MapKernel widen_kernel(DType stored);
MapKernel narrow_kernel(DType stored);

/// Combines adjacent rows pairwise into the first, with the kernel of a binary op.
inline void fold_rows(MapKernel combine, void* data, int64_t rows, int64_t columns) {
  for (; rows > 1; rows -= rows / 2) {
    combine({{{data}, {static_cast<uint32_t*>(data) + (rows - rows / 2) * columns}}, data, rows / 2 * columns});
  }
}

}  // namespace tahr::cpu::simd

"""Times matrix products in tahr, oneDNN, MKL and BLIS, on one thread. peers/setup.sh installs the last two."""

import ctypes
import os
import pathlib
import time
from collections.abc import Callable

os.environ |= {"TAHR_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_THREADING_LAYER": "SEQUENTIAL"}

import numpy as np

import tahr

PEERS = pathlib.Path(os.environ.get("TAHR_PEERS", pathlib.Path.home() / ".cache/tahr-peers"))
LIBRARIES = {"MKL": "torch/lib/libmkl_rt.so*", "BLIS": "blis/lib/libblis.so*"}
ROW_MAJOR, AS_IS, TRANSPOSED = 101, 111, 112
# Rows, depth and columns: a transformer's layers, and a 1 x 1 convolution.
SIZES = [(1024, 768, 3072), (1024, 3072, 768), (2048, 256, 1024), (6272, 512, 128)]
# The layer, the gradient of its input and that of its weights.
TRANSPOSITIONS = [(False, False), (False, True), (True, False)]


def in_tahr(a: np.ndarray, b: np.ndarray, flips: tuple[bool, bool], method: str) -> Callable[[], object]:
    operands = [tahr.Variable(x.T.copy() if flip else x) for x, flip in zip((a, b), flips, strict=True)]
    result = tahr.Variable(np.zeros((len(a), b.shape[1]), "float32"))

    @tahr.jit
    def multiply() -> None:
        factors = [tahr.ops.transpose(x) if flip else x for x, flip in zip(operands, flips, strict=True)]
        result.assign(tahr.ops.matmul(*factors))

    os.environ["TAHR_PRODUCTS"] = method
    multiply()
    return multiply


def in_blas(a: np.ndarray, b: np.ndarray, flips: tuple[bool, bool], library: str) -> Callable[[], object]:
    sgemm = ctypes.CDLL(str(max(PEERS.glob(library)))).cblas_sgemm
    sizes = len(a), b.shape[1], len(b)
    operands = [x.T.copy() if flip else x for x, flip in zip((a, b), flips, strict=True)]
    first, second, result = [(x.ctypes, x.shape[1]) for x in (*operands, np.zeros(sizes[:2], "float32"))]
    modes = [TRANSPOSED if flip else AS_IS for flip in flips]
    return lambda: sgemm(ROW_MAJOR, *modes, *sizes, ctypes.c_float(1), *first, *second, ctypes.c_float(0), *result)


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


if __name__ == "__main__":
    for rows, depth, columns in SIZES:
        a, b = np.random.rand(rows, depth).astype("float32"), np.random.rand(depth, columns).astype("float32")
        for flips in TRANSPOSITIONS:
            contenders = {"tahr": in_tahr(a, b, flips, ""), "oneDNN": in_tahr(a, b, flips, "onednn")}
            contenders |= {name: in_blas(a, b, flips, library) for name, library in LIBRARIES.items()}
            best = np.min([[seconds(run) for run in contenders.values()] for _ in range(5)], axis=0)
            rates = (
                f"{name} {2e-9 * rows * depth * columns / s:5.1f}" for name, s in zip(contenders, best, strict=True)
            )
            print(f"{rows:5} x {depth:4} x {columns:4}, transposed {flips!s:14} GFLOP/s:", *rates, sep="  ")

"""`keras.ops.numpy` and `keras.ops.math`."""

from typing import Any

import tahr
from keras_tahr.src import _declared
from keras_tahr.src.tensors import convert_to_tensor
from tahr import _core
from tahr._declared import OPS
from tahr._tensor import VariableProxy

ndim, size, vectorize = tahr.ops.ndim, tahr.ops.size, tahr.ops.vectorize


def array(x: Any, dtype: Any = None) -> Any:
    return convert_to_tensor(x, dtype)


def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    """An id that is no row of a table, such as an embedding's, is refused and not clamped."""
    if isinstance(x, VariableProxy) and axis == 0 and (table := x.value).ndim == 2:
        indices = convert_to_tensor(indices)
        _core.step.require_rows(indices, table.shape[0], "Give the table more rows, such as by a larger input_dim.")
        x = table
    return OPS["take"](x, indices, axis)


def pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Any:
    if constant_values is not None and mode != "constant":
        raise ValueError(f"Argument `constant_values` can only be provided when `mode == 'constant'`, not {mode!r}.")
    return OPS["pad"](x, pad_width, mode, constant_values)


def _get_complex_tensor_from_tuple(x: Any) -> Any:
    return tahr.ops.view_as_complex(OPS["stack"](list(x), -1))


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Any:
    """The order of the products changes no result, and is tahr's to choose."""
    return OPS["einsum"](subscripts, *operands)


_declared.export("ops", globals())

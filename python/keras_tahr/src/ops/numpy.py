"""`keras.ops.numpy` and `keras.ops.math`."""

from typing import Any

import tahr
from keras_tahr.src import _declared
from keras_tahr.src.tensors import convert_to_tensor
from tahr._declared import OPS

ndim, size, vectorize = tahr.ops.ndim, tahr.ops.size, tahr.ops.vectorize


def array(x: Any, dtype: Any = None) -> Any:
    return convert_to_tensor(x, dtype)


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Any:
    """The order of the products changes no result, and is tahr's to choose."""
    return OPS["einsum"](subscripts, *operands)


_declared.export("ops", globals())

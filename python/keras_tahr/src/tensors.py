"""Values on their way between Keras, NumPy and tahr."""

from typing import Any

import ml_dtypes
import numpy as np
from keras.src.backend import config
from keras.src.backend.common.dtypes import standardize_dtype

import tahr
from tahr._declared import OPS
from tahr._emulated import Emulated
from tahr._tensor import VariableProxy

TENSORS = (tahr.Tensor, Emulated)


def is_tensor(x: Any) -> bool:
    return isinstance(x, TENSORS)


def convert_to_tensor(x: Any, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None) -> Any:
    if sparse or ragged:
        raise ValueError(f"`{'sparse' if sparse else 'ragged'}=True` is not supported: tahr's tensors are all dense.")
    if isinstance(x, VariableProxy):
        x = x.value
    if dtype is not None:
        dtype = standardize_dtype(dtype)
    if isinstance(x, TENSORS):
        return x if dtype is None or dtype == x.dtype else OPS["cast"](x, dtype)
    if (
        dtype is None
        and config.floatx() == "float64"
        and (isinstance(x, float) or getattr(x, "dtype", None) == np.float64)
    ):
        dtype = "float64"
    return OPS["convert_to_tensor"](x, dtype)


def convert_to_numpy(x: Any) -> Any:
    if isinstance(x, VariableProxy):
        x = x.value
    if not isinstance(x, TENSORS):
        return np.array(x)
    return x.numpy().astype(getattr(ml_dtypes, x.dtype)) if x.dtype.startswith(("bfloat", "float8")) else x.numpy()

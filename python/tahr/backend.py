"""The settings that scripts read from `keras.backend`. For its math, use `tahr.ops`."""

from typing import Any

from tahr._bound import dtype_name
from tahr.utils import clear_session as clear_session


def backend() -> str:
    """Always "tahr"."""
    return "tahr"


def epsilon() -> float:
    """The small number that keeps logarithms and divisions finite."""
    return 1e-7


def floatx() -> str:
    """The default type of floats."""
    return "float32"


def image_data_format() -> str:
    """Where the channels are, unless a layer is told otherwise."""
    return "channels_last"


def standardize_dtype(dtype: Any) -> str:
    """The name of a type that is given in any way, such as "float32" for `np.float32`."""
    return floatx() if dtype is None else dtype_name(dtype)

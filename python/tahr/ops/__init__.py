"""`keras.ops`. Most of the functions are derived from their declarations in C++."""

import math
from typing import Any

import numpy as np

from tahr import _core, _declared, _gradients
from tahr._bound import Array
from tahr._control import associative_scan as associative_scan
from tahr._control import cond as cond
from tahr._control import fori_loop as fori_loop
from tahr._control import map as map
from tahr._control import scan as scan
from tahr._control import switch as switch
from tahr._control import vectorize as vectorize
from tahr._control import vectorized_map as vectorized_map
from tahr._control import while_loop as while_loop
from tahr._emulated import polar as polar
from tahr._emulated import view_as_complex as view_as_complex
from tahr._emulated import view_as_real as view_as_real
from tahr._gradients import custom_gradient as custom_gradient
from tahr._gradients import jvp as jvp
from tahr._tensor import Operand
from tahr.ops import image as image
from tahr.ops import linalg as linalg


def _operand(x: Any) -> Any:
    return x if isinstance(x, Operand) else _declared.OPS["convert_to_tensor"](x)


def convert_to_numpy(x: Any) -> Array:
    """Computes a tensor's value."""
    return np.array(x)


def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor or a variable, and no array."""
    return isinstance(x, Operand)


def shape(x: Any) -> tuple[Any, ...]:
    """The sizes. One that a model leaves open can still stand in another shape, and take part in arithmetic."""
    x = _operand(x)
    return tuple(_core.tensor.size(x, axis) if size is None else size for axis, size in enumerate(x.shape))


def ndim(x: Any) -> int:
    """The number of axes."""
    return _operand(x).ndim


def size(x: Any) -> Any:
    """The number of elements."""
    return math.prod(shape(x))


def dtype(x: Any) -> str:
    """The name of the elements' type."""
    return _operand(x).dtype


grad = _gradients.gradient_function
_declared.export("ops", globals())

"""Tensors of the types that no backend stores: complex numbers and 8-bit floats. Ops on them become ops on floats."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tahr import _core, _declared, _tree
from tahr._bound import Array
from tahr._declared import OPS
from tahr._tensor import Operand, Tensor, VariableProxy
from tahr._typing import Self
from tahr.errors import InputError

# The type of each one's parts.
PART_TYPES = {"complex64": "float32", "complex128": "float64", "float8_e4m3fn": "float32", "float8_e5m2": "float32"}

# These move or add up the elements of their first argument, and so do the same to each part.
_MOVING = {
    "broadcast_to", "concatenate", "copy", "diagonal", "expand_dims", "flip", "get_item", "moveaxis", "negative",
    "ravel", "repeat", "reshape", "roll", "slice", "squeeze", "stack", "stop_gradient", "swapaxes", "take", "tile",
    "transpose", "zeros_like",
}  # fmt: skip
_SUMMING = {"cumsum", "mean", "sum", "trace"}


class Emulated(Operand, _tree.Composite):
    """A complex tensor, as its real and imaginary parts, or a float8 one, as floats that have been rounded to it."""

    def __init__(self, dtype: str, parts: Sequence[Any]) -> None:
        self._dtype, self.parts = dtype, tuple(parts)

    @classmethod
    def of(cls, dtype: str, make_part: Callable[[int, str], Any]) -> Self:
        return cls(dtype, [make_part(at, PART_TYPES[dtype]) for at in range(2 if "complex" in dtype else 1)])

    def with_parts(self, parts: Sequence[Any]) -> Self:
        return type(self)(self._dtype, parts)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self.parts[0].shape)

    @property
    def dtype(self) -> str:
        return self._dtype

    def numpy(self) -> Array:
        """NumPy has no float8, so those come as float32."""
        arrays = [part.numpy() for part in self.parts]
        return arrays[0] if len(arrays) == 1 else np.stack(arrays, -1).view(self._dtype)[..., 0]

    def __bool__(self) -> bool:
        return any(self.parts)

    def __repr__(self) -> str:
        return f"<Tensor shape={self.shape}, dtype={self.dtype}>"


def _read(value: Any) -> Any:
    """Complex data as an `Emulated`, and a variable as its value."""
    if isinstance(value, VariableProxy):
        return value.value
    if isinstance(value, list | tuple):
        return type(value)(map(_read, value))
    if isinstance(value, complex | np.ndarray | np.generic) and np.iscomplexobj(value):
        return Emulated("complex64", [OPS["convert_to_tensor"](part, "float32") for part in (value.real, value.imag)])
    return value


def _found_in(value: Any) -> list[Emulated]:
    return _tree.split(value, lambda node: isinstance(node, Emulated), whole=True)[0]


def _type_name(dtype: Any) -> str:
    return "complex64" if dtype is complex else str(getattr(dtype, "__name__", dtype))


def _complex(parts: Sequence[Any]) -> Emulated:
    dtype = "complex128" if any(part.dtype == "float64" for part in parts) else "complex64"
    return Emulated.of(dtype, lambda at, part_type: OPS["cast"](parts[at], part_type))


def _part(value: Any, at: int) -> Any:
    if isinstance(value, list | tuple):
        return [_part(item, at) for item in value]
    if isinstance(value, Emulated) and at < len(value.parts):
        return value.parts[at]
    return value if at == 0 else OPS["zeros_like"](_part(value, 0))


def _pair(value: Any) -> tuple[Any, ...]:
    return _complex([OPS["convert_to_tensor"](_part(value, at)) for at in (0, 1)]).parts


def _cast(value: Any, dtype: str) -> Any:
    if isinstance(value, np.ndarray) and np.iscomplexobj(value) and dtype == "complex128":
        value = Emulated(dtype, [value.real, value.imag])
    value = _read(value)
    if "complex" in dtype:
        return Emulated.of(dtype, lambda at, part_type: OPS["convert_to_tensor"](_part(value, at), part_type))
    if dtype in PART_TYPES:
        return Emulated(dtype, [_core.emulated.round_to_float8(_part(value, 0), dtype == "float8_e5m2")])
    return _is_nonzero(value) if dtype == "bool" else OPS["convert_to_tensor"](_part(value, 0), dtype)


def _is_nonzero(value: Any) -> Any:
    return OPS["logical_or"](*_pair(value))


def _equal(x1: Any, x2: Any) -> Any:
    return OPS["logical_and"](*map(OPS["equal"], _pair(x1), _pair(x2)))


def _in_engine(name: str) -> Callable[..., Any]:
    return lambda *operands: _complex(getattr(_core.emulated, name)(*map(_pair, operands)))


def _on_truth(name: str) -> Callable[..., Any]:
    return lambda *operands: OPS[name](*map(_is_nonzero, operands))


_OF_COMPLEX: dict[str, Callable[..., Any]] = {
    **{name: _in_engine(name) for name in ("add", "subtract", "multiply", "divide", "matmul", "power", "exp", "log")},
    **{name: _on_truth(name) for name in ("logical_and", "logical_or", "logical_xor", "logical_not")},
    "true_divide": _in_engine("divide"),
    "square": lambda x: x * x,
    "sqrt": lambda x: x**0.5,
    "equal": _equal,
    "not_equal": lambda x1, x2: ~_equal(x1, x2),
    "real": lambda x: _pair(x)[0],
    "imag": lambda x: _pair(x)[1],
    "isreal": lambda x: _pair(x)[1] == 0,
    "conjugate": lambda x: _complex([_pair(x)[0], -_pair(x)[1]]),
    "abs": lambda x: OPS["hypot"](*_pair(x)),
    "absolute": lambda x: OPS["hypot"](*_pair(x)),
    "angle": lambda x: OPS["arctan2"](*_pair(x)[::-1]),
    "where": lambda mask, x1, x2: _complex([*map(functools.partial(OPS["where"], mask), _pair(x1), _pair(x2))]),
}


def _apply(op: _declared.Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NotImplemented if no argument has such a type, or asks for one."""
    try:
        given = inspect.signature(op).bind(*args, **kwargs).arguments
    except TypeError:
        return NotImplemented
    name, wanted = op.__name__, given.pop("dtype", None)
    first, *others = operands = _read(list(given.values()))
    found = _found_in(operands)
    if not found and _type_name(wanted) not in PART_TYPES:
        return NotImplemented
    dtype = found[0].dtype if wanted is None else _type_name(wanted)
    if name in ("cast", "convert_to_tensor"):
        return _cast(given["x"], dtype)
    if not found or name == "ones_like":
        return _cast(op(**given | ({"x": _part(first, 0)} if found else {}), dtype=PART_TYPES.get(dtype, dtype)), dtype)
    if not _found_in(others) and (name in _MOVING or (name in _SUMMING and "complex" in dtype)):
        rest = dict(list(given.items())[1:])
        return _cast(Emulated.of(found[0].dtype, lambda at, _: op(_part(first, at), **rest)), dtype)
    if name in _OF_COMPLEX and all("complex" in each.dtype for each in found):
        return _OF_COMPLEX[name](*operands)
    advice = "Apply it to ops.real(x) and ops.imag(x)" if "complex" in dtype else "Cast it to a wider float first"
    raise InputError(f"{name} takes no tensor of {found[0].dtype}. {advice}.")


_declared.fallbacks.append(_apply)


def polar(abs_: Any, angle: Any) -> Emulated:
    """The complex numbers of these magnitudes and angles."""
    return _complex(_core.emulated.polar(abs_, angle))


def view_as_complex(x: Any) -> Emulated:
    """From pairs of a real and an imaginary part, along the last axis."""
    x = OPS["convert_to_tensor"](x)
    if x.shape[-1:] != (2,):
        raise InputError(f"view_as_complex needs a last axis of 2, and got the shape {x.shape}.")
    return _complex([x[..., 0], x[..., 1]])


def view_as_real(x: Any) -> Tensor:
    """The real and the imaginary part, along a new last axis."""
    result: Tensor = OPS["stack"](_pair(_read(x)), -1)
    return result

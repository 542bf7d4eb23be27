"""Tensors and variables."""

import functools
import linecache
import math
import sys
import traceback
from collections.abc import Iterator, Sequence, ValuesView
from typing import Any, TypeAlias

import numpy as np

from tahr import _core, _tree
from tahr._bound import Array, Bound, as_array, dtype_name, handle_of, object_for, wrong_type
from tahr._core import Handle
from tahr._declared import OPS
from tahr._typing import Self
from tahr.errors import NoValueError

Shape: TypeAlias = tuple[int | None, ...]


class VariableProxy:
    """The base of another library's variable that keeps its value in one of tahr's."""

    @property
    def value(self) -> "Tensor":
        raise NotImplementedError

    def gradient_source(self) -> "Variable | Tensor":
        """What its value is read from at this point."""
        raise NotImplementedError


def as_tensor(value: Any) -> "Tensor":
    result: Tensor = value if isinstance(value, Tensor) else object_for("tensor", handle_of("tensor", value))
    return result


def is_tensor_like(value: Any) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, type)


def is_value(value: Any) -> bool:
    return isinstance(value, int | float) or is_tensor_like(value)


def is_bfloat16_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "V" and value.dtype.name == "bfloat16"


def _no_value(need: str, remedy: str) -> NoValueError:
    """It quotes the innermost line that is neither tahr's nor that of a library which only passed the tensor on."""
    for frame, number in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("tahr", "keras_tahr", "keras", "numpy"):
            file = frame.f_code.co_filename
            need = f"{file}, line {number}: {linecache.getline(file, number).strip()}\n{need}"
            break
    return NoValueError(
        f"{need} {remedy}, or tahr.host_op to run plain Python on each batch."
        + " In Keras, compile(run_eagerly=True) runs a whole step so, slowly." * ("keras_tahr" in sys.modules)
    )


def plain_operand(value: Any) -> Any:
    """An op's argument of a class that C++ doesn't know, as one that it knows."""
    if isinstance(value, Variable | VariableProxy):
        value = value.value
    if isinstance(value, Tensor):
        return value
    if isinstance(value, _tree.Composite):
        raise wrong_type("a tensor of real numbers", value)
    if is_bfloat16_array(value):
        return OPS["cast"](as_array(value), "bfloat16")
    if isinstance(value, Bound) and value._kind in ("size", "seed generator"):
        return value._handle
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    if isinstance(value, np.dtype | type):
        return dtype_name(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise wrong_type("a whole number that fits in 64 bits", value)
    for kind in (int, float, str):
        if isinstance(value, kind):
            return kind(value)
    return list(value) if isinstance(value, range | Iterator | ValuesView) else as_array(value)


def array_of_lists(lists: Sequence[Any]) -> Any:
    """NumPy is quick at nested lists, unless they hold tensors."""
    return lists if _holds_tensor(lists) else as_array(lists)


def _binary(op: str, reflected: bool = False) -> Any:
    function = OPS[op]

    def method(self: Any, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        return function(other, self) if reflected else function(self, other)

    return method


def _bitwise(name: str) -> Any:
    def method(self: "Operand", other: Any) -> Any:
        return OPS[("logical_" if self.dtype == "bool" else "bitwise_") + name](self, other)

    return method


def _reduction(op: str) -> Any:
    def method(self: "Operand", axis: Any = None, dtype: None = None, out: None = None, keepdims: bool = False) -> Any:
        return OPS[op](self, axis=axis, keepdims=keepdims)

    method.__doc__ = OPS[op].__doc__
    return method


class Operand:
    """NumPy's operators, indexing and conversions, for tensors and variables alike."""

    # So that `array * tensor` is a tensor.
    __array_priority__ = 100

    @property
    def shape(self) -> tuple[Any, ...]:
        """The size of each axis, or None where a model leaves it open."""
        raise NotImplementedError

    @property
    def dtype(self) -> str:
        """The name of the elements' type, such as "float32"."""
        raise NotImplementedError

    def numpy(self) -> Array:
        """Computes the value, and gives a copy of it."""
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int | None:
        """The number of elements, or None if a model leaves it open."""
        return None if None in self.shape else math.prod(self.shape)

    @property
    def T(self) -> "Tensor":
        """With its axes in reverse order."""
        return OPS["transpose"](self)

    def astype(self, dtype: Any) -> "Tensor":
        """With its elements in another type."""
        return OPS["cast"](self, dtype)

    def reshape(self, *shape: Any) -> "Tensor":
        """The same elements in another shape."""
        return OPS["reshape"](self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> "Tensor":
        """With its axes in another order."""
        return OPS["transpose"](self, axes[0] if len(axes) == 1 else axes)

    def squeeze(self, axis: Any = None) -> "Tensor":
        """Without axes of size one."""
        return OPS["squeeze"](self, axis)

    def flatten(self) -> "Tensor":
        """All elements along one axis."""
        return OPS["ravel"](self)

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self.numpy().item()

    def tolist(self) -> Any:
        """The elements, as nested lists."""
        return self.numpy().tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.shape or "int" not in self.dtype:
            raise TypeError(f"Only one whole number can be an index or a size, and this is {self.dtype} {self.shape}.")
        return int(self.item())

    def __round__(self, ndigits: int = 0) -> "Tensor":
        return OPS["round"](self, ndigits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __bool__(self) -> bool:
        if not _core.tensor.has_value(self):
            raise _no_value(
                "Python can't branch on this tensor (with if, while, and, or, not): it stands for every batch, and has "
                "no value yet.",
                "Use tahr.ops.where(condition, a, b) or ops.cond in place of if, & | ~ in place of and, or and not",
            )
        return bool(self.numpy())

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"A tensor of the shape {self.shape} has no length. Use tahr.ops.shape(x)[0].")
        return int(self.shape[0])

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> "Tensor":
        result: Tensor = OPS["get_item"](self, key)
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("A tensor can't be changed in place. Make a new one with tahr.ops.where or slice_update.")

    def __neg__(self) -> "Tensor":
        return OPS["negative"](self)

    def __pos__(self) -> "Tensor":
        return OPS["convert_to_tensor"](self)

    def __abs__(self) -> "Tensor":
        return OPS["absolute"](self)

    def __invert__(self) -> "Tensor":
        return OPS["logical_not" if self.dtype == "bool" else "bitwise_invert"](self)

    def __hash__(self) -> int:
        return id(self)

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__, __rtruediv__ = _binary("true_divide"), _binary("true_divide", True)
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _binary("floor_divide", True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", True)
    __pow__, __rpow__ = _binary("power"), _binary("power", True)
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", True)
    __lshift__, __rlshift__ = _binary("left_shift"), _binary("left_shift", True)
    __rshift__, __rrshift__ = _binary("right_shift"), _binary("right_shift", True)
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __and__ = __rand__ = _bitwise("and")
    __or__ = __ror__ = _bitwise("or")
    __xor__ = __rxor__ = _bitwise("xor")
    sum, mean, max, min = _reduction("sum"), _reduction("mean"), _reduction("max"), _reduction("min")
    any, all = _reduction("any"), _reduction("all")


class Tensor(Operand, Bound, kind="tensor"):
    """A value in a model's description, in a step that is being traced, or else one that is computed when it's read."""

    def __init__(self, value: Any) -> None:
        self._bind(handle_of("tensor", value))

    @classmethod
    def _convert(cls, value: Any) -> Handle:
        handle: Handle
        if isinstance(value, Variable | VariableProxy):
            handle = value.value._handle
        elif (
            isinstance(value, Dim)
            or is_bfloat16_array(value)
            or (isinstance(value, list | tuple) and _holds_tensor(value))
        ):
            handle = OPS["convert_to_tensor"](value)._handle
        elif isinstance(value, bool | np.bool_):
            handle = _core.tensor.from_bool(value)
        elif isinstance(value, int | np.integer):
            handle = _core.tensor.from_int(value)
        elif isinstance(value, float | np.floating):
            handle = _core.tensor.from_float(value)
        else:
            # The tensor may be computed much later, when the array has changed.
            handle = _core.tensor.from_array(as_array(value).copy())
        return handle

    @functools.cached_property
    def shape(self) -> tuple[Any, ...]:
        return tuple(_core.tensor.shape(self._handle))

    @functools.cached_property
    def dtype(self) -> str:
        return str(_core.tensor.dtype(self._handle))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.numpy(), self.dtype)

    def item(self) -> Any:
        """The only element, as a Python number."""
        value = _core.op.only_value(self._handle)
        return super().item() if value is None else value

    def _require_value(self) -> None:
        if not _core.tensor.has_value(self):
            shape = _core.layer.with_none_for_open(str(self.shape))
            raise _no_value(
                f"This tensor of the shape {shape} stands for every batch, and has no value for NumPy or Python "
                "to read.",
                "Use ops in place of NumPy",
            )

    def numpy(self) -> Array:
        self._require_value()
        value: Array = _core.tensor.array(self)
        return value

    def __repr__(self) -> str:
        if _core.tensor.has_value(self):
            return f"Tensor({np.array2string(self.numpy(), separator=', ', prefix='Tensor(')}, dtype={self.dtype})"
        return f"<Tensor shape={self.shape}, dtype={self.dtype}>"


def _unpickled(value: Array, dtype: str) -> Any:
    return OPS["convert_to_tensor"](value, dtype)


def _holds_tensor(items: Sequence[Any]) -> bool:
    return any(
        _holds_tensor(i) if isinstance(i, list | tuple) else isinstance(i, Operand | VariableProxy | Dim) for i in items
    )


def _size_operator(symbol: str, op: str, reflected: bool = False) -> Any:
    def method(self: "Dim", other: Any) -> Any:
        other = int(other) if isinstance(other, np.integer) else other
        pair = (other, self) if reflected else (self, other)
        return _core.tensor.combine_sizes(symbol, *pair) if isinstance(other, int | Dim) else OPS[op](*pair)

    return method


class Dim(Bound, kind="size"):
    """A size that a model leaves open, from `tahr.ops.shape`. It can stand in a shape, and arithmetic gives another."""

    __array_priority__ = 100

    def __index__(self) -> int:
        raise TypeError(
            "This axis has no size until the model runs. Give it to an op, or compute with it inside a Lambda or a "
            "layer's call, where all sizes are known."
        )

    __add__, __radd__ = _size_operator("+", "add"), _size_operator("+", "add", True)
    __sub__, __rsub__ = _size_operator("-", "subtract"), _size_operator("-", "subtract", True)
    __mul__, __rmul__ = _size_operator("*", "multiply"), _size_operator("*", "multiply", True)
    __floordiv__, __rfloordiv__ = _size_operator("/", "floor_divide"), _size_operator("/", "floor_divide", True)
    __mod__, __rmod__ = _size_operator("%", "mod"), _size_operator("%", "mod", True)
    __truediv__, __rtruediv__ = _binary("true_divide"), _binary("true_divide", True)


class Variable(Operand, Bound, kind="variable"):
    """A value that lasts from step to step, such as a weight. `initializer` is an array, or an initializer."""

    def __init__(
        self,
        initializer: Any,
        shape: Sequence[int] | None = None,
        dtype: Any = None,
        trainable: bool = True,
        name: str | None = None,
        *,
        autocast: bool = True,
        aggregation: str = "none",
    ) -> None:
        if isinstance(initializer, str) or callable(initializer):
            if shape is None:
                raise ValueError("A Variable that is made from an initializer needs a shape.")
            initializer = Bound._kinds["initializer"]._get(initializer)(shape, dtype=dtype_name(dtype or "float32"))
        value = OPS["convert_to_tensor"](initializer, dtype)
        if shape is not None and tuple(shape) != value.shape:
            raise ValueError(f"The Variable's shape is {tuple(shape)}, and its first value has {value.shape}.")
        value._require_value()
        self._bind(_core.variable.create(value, name or "variable", trainable, autocast))
        self._has_no_layer = True

    @property
    def name(self) -> str:
        """Its own name. `path` also has those of its layers."""
        return str(_core.variable.name(self))

    @property
    def path(self) -> str:
        """The name, after those of its layers: "trunk/dense/kernel"."""
        return str(_core.variable.path(self))

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(_core.variable.shape(self))

    @property
    def dtype(self) -> str:
        """The name of the elements' type, such as "float32"."""
        return str(_core.variable.dtype(self))

    @property
    def trainable(self) -> bool:
        """Whether models train it. False while its layer is frozen."""
        return bool(_core.variable.trainable(self))

    @trainable.setter
    def trainable(self, value: bool) -> None:
        if value and _core.variable.is_in_frozen_layer(self):
            raise ValueError(
                f"'{self.path}' can't be trainable while its layer is frozen. Make the layer trainable, and then "
                "freeze its other weights."
            )
        _core.variable.set_trainable(self, value)

    @property
    def constraint(self) -> Any:
        """The function that an optimizer applies to the value after each update, or None."""
        return functools.partial(_core.variable.constrained, self) if _core.variable.has_constraint(self) else None

    @constraint.setter
    def constraint(self, value: Any) -> None:
        if isinstance(value, functools.partial) and value.func is _core.variable.constrained:
            _core.variable.copy_constraint(self, value.args[0])
        else:
            _core.variable.set_constraint(self, None if value is None else handle_of("constraint", value))

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "regularizer":
            raise AttributeError(
                f"The regularizer of '{self.path}' can't change. Give it to add_weight or as the layer's option, or "
                "call add_loss in a layer's call."
            )
        if name == "overwrite_with_gradient" and value:
            raise AttributeError("tahr has no overwrite_with_gradient. Assign the variable in a model's train_step.")
        super().__setattr__(name, value)

    @property
    def value(self) -> Tensor:
        """The value at this point, as a tensor."""
        result: Tensor = _core.variable.value(self)
        return result

    def numpy(self) -> Array:
        # While a step is traced this is an error, where the variable's array would be frozen into the step.
        return self.value.numpy()

    def assign(self, value: Any) -> Self:
        """Inside a step, it takes effect on each run."""
        _core.variable.assign(self, OPS["convert_to_tensor"](value, self.dtype))
        return self

    def assign_add(self, value: Any) -> Self:
        """Adds to the value."""
        return self.assign(_core.variable.uncast(self) + value)

    def assign_sub(self, value: Any) -> Self:
        """Subtracts from the value."""
        return self.assign(_core.variable.uncast(self) - value)

    def __repr__(self) -> str:
        return f"<Variable path={self.path}, shape={self.shape}, dtype={self.dtype}>"

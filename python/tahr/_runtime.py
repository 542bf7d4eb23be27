"""Where steps run, and steps of your own."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tahr import _core, _tree
from tahr._bound import Bound, as_array
from tahr._core import Handle
from tahr._emulated import Emulated
from tahr._tensor import Operand, Tensor, Variable, VariableProxy, as_tensor, is_bfloat16_array, is_tensor_like
from tahr._typing import Self
from tahr._watched import WatchedInJit
from tahr.errors import InputError


class Strategy(Bound, kind="strategy"):
    """Where steps run. Several devices share each batch, and give the answer that one would.

    `device` is "auto", "cpu", "tpu", "gpu", "xla-cpu", "reference" or a plugin's path, and ":N" takes N devices.
    `precision` is "float32" or "mixed_bfloat16". A device that can't be used is a `DeviceError`.

    For a model that is too large for one device, `split_weights` shares each weight and its optimizer state out among
    all of them. Or `mesh` arranges the devices as a grid, such as {"batch": 2, "model": 4}, and `rules` says which of
    its axes splits each axis of a variable, by the variable's path: `{"*/query/kernel": (None, "model", None)}`.
    """

    def __init__(
        self,
        device: str | None = None,
        precision: str = "float32",
        *,
        split_weights: bool = False,
        mesh: Mapping[str, int] | None = None,
        rules: Mapping[str, Sequence[str | None]] | None = None,
    ) -> None:
        for pattern, axes in (rules or {}).items():
            if isinstance(axes, str):
                raise InputError(f"The rule '{pattern}' needs a name or None for each axis, such as (None, '{axes}').")
        named = {pattern: [axis or "" for axis in axes] for pattern, axes in (rules or {}).items()}
        device = device or Strategy.current().name
        self._bind(_core.strategy.open(device, precision, split_weights, dict(mesh or {}), named))

    @staticmethod
    def current() -> "Strategy":
        """The strategy in scope, or else the default: at first the device in TAHR_DEVICE, or "auto"."""
        return _core.strategy.current()

    def set_default(self) -> None:
        """Makes this the strategy wherever no scope applies."""
        _core.strategy.set_default(self)

    @contextlib.contextmanager
    def scope(self) -> Iterator[Self]:
        """A model that is built, loaded or compiled inside keeps running here after the scope has ended."""
        entered = _core.strategy.enter(self)
        try:
            yield self
        finally:
            del entered

    @property
    def name(self) -> str:
        """The device, as in "xla-cpu:8"."""
        return str(_core.strategy.name(self))

    @property
    def precision(self) -> str:
        """Either "float32" or "mixed_bfloat16"."""
        return str(_core.strategy.precision(self))

    @property
    def device_count(self) -> int:
        """How many devices share each batch."""
        return int(_core.strategy.device_count(self))

    num_replicas_in_sync = device_count

    def __repr__(self) -> str:
        return f"<Strategy {_core.strategy.description(self)}>"


def devices() -> dict[str, Any]:
    """Which devices this machine has, and why the others can't be used."""
    return dict(_core.strategy.survey())


def _is_traced(value: Any) -> bool:
    return isinstance(value, float) or (is_tensor_like(value) and not isinstance(value, Variable | VariableProxy))


def _as_input(value: Any) -> Handle:
    if isinstance(value, Tensor) or is_bfloat16_array(value):
        return as_tensor(value)._handle
    return _core.tensor.from_array(as_array(value))


def _key(template: Any) -> Any:
    if isinstance(template, dict):
        return dict, tuple((name, _key(value)) for name, value in template.items())
    if isinstance(template, list | tuple):
        return type(template), tuple(map(_key, template))
    if isinstance(template, Emulated):
        return template.dtype
    return id(template) if isinstance(template, Operand | VariableProxy) else (type(template), template)


class _Jit:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._strategy = _core.strategy.in_scope()
        self._compiled: dict[Any, tuple[Handle, list[Any]]] = {}

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    @property
    def compile_count(self) -> int:
        return sum(_core.step.compile_count(handle) for handle, _ in self._compiled.values())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        values, template = _tree.split((args, kwargs), _is_traced)
        key = _key(template)
        if key not in self._compiled:
            self._compiled[key] = self._compile(template)
        handle, structures = self._compiled[key]
        results = _core.step.run(handle, list(map(_as_input, values)))
        return _tree.join(structures[int(next(iter(results), "-1").partition(":")[0])], results.values())

    def _compile(self, template: Any) -> tuple[Handle, list[Any]]:
        function = self._function
        structures: list[Any] = []

        def body(tensors: list[Tensor]) -> dict[str, Any]:
            args, kwargs = _tree.join(template, tensors)
            with WatchedInJit.watching():
                results, structure = _tree.split(function(*args, **kwargs), is_tensor_like)
            structures.append(structure)
            # The names say which trace gave the results, since their structure may depend on the shapes.
            return {f"{len(structures) - 1}:{index}": result for index, result in enumerate(results)}

        with self._strategy.scope() if self._strategy else contextlib.nullcontext():
            return _core.step.jit(getattr(function, "__name__", "jit"), body), structures


def jit(function: Callable[..., Any]) -> _Jit:
    """Compiles a whole step: every op, gradient and variable update in `function` becomes one program on the device.

    Arrays, tensors and floats among the arguments are its inputs. The function is traced once for each combination of
    their shapes and of the other arguments. Variables are read anew on each call, and all else that it uses is frozen.
    """
    return _Jit(function)


def host_op(function: Callable[..., Any], *inputs: Any, like: Any = None, name: str | None = None) -> Any:
    """Runs a Python function of NumPy arrays in the middle of a step, on any device. No gradient passes through it.

    Its result has the shape and type of `like`, or else of the first input. For several results, `like` is a list.
    """
    several = isinstance(like, list | tuple)
    wanted: Sequence[Tensor] = [
        as_tensor(each) for each in (like if several else [inputs[0] if like is None else like])
    ]

    def run(arrays: list[Any]) -> list[Any]:
        results = function(*map(np.array, arrays))
        return [np.array(result) for result in (results if several else [results])]

    label = name or getattr(function, "__name__", "host_op")
    results = _core.step.host_op(label, run, inputs, [each.dtype for each in wanted], [each.shape for each in wanted])
    return results if several else results[0]

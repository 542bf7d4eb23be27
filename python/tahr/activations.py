"""Keras's activation functions."""

from collections.abc import Callable, Mapping
from typing import Any

from tahr import _core
from tahr._core import Handle
from tahr._declared import OPS
from tahr._functions import Function
from tahr._tensor import Tensor
from tahr.saving import deserialize as _deserialize


class _Activation(Function, kind="activation"):
    @classmethod
    def _convert(cls, value: Any) -> Handle:
        name = getattr(value, "__name__", "")
        if globals().get(name) is value:
            return _core.registry.create("activation", name, {})
        return super()._convert(value)

    @classmethod
    def _built_in_function(cls, name: str) -> Any:
        return globals()[_core.registry.canonical("activation", name)]


def relu(x: Any, negative_slope: float = 0.0, max_value: float | None = None, threshold: float = 0.0) -> Tensor:
    """`max(x, 0)`, with an optional slope below the threshold and an optional cap."""
    if (negative_slope, max_value, threshold) == (0, None, 0):
        return OPS["relu"](x)
    return OPS["bounded_relu"](x, negative_slope, max_value, threshold)


def gelu(x: Any, approximate: bool = False) -> Tensor:
    """The Gaussian error linear unit."""
    return OPS["gelu"](x, approximate)


def get(identifier: Any) -> Callable[..., Tensor]:
    """The function of that name. None is "linear", and a function is itself."""
    if isinstance(identifier, str | Mapping):
        identifier = _deserialize("activation", identifier)
    return identifier or globals()["linear"]


def serialize(activation: Any) -> Any:
    """What a config holds for it."""
    return activation._serialize() if hasattr(activation, "_serialize") else activation.__name__


_DESCRIPTIONS = {
    "linear": "`x` itself.",
    "exponential": "`e^x`.",
    "hard_sigmoid_keras2": "`x / 5 + 0.5`, kept from 0 to 1, which is what older files mean by `hard_sigmoid`.",
}


def _named(name: str) -> Callable[..., Tensor]:
    handle = _core.registry.create("activation", name, {})

    def activation(x: Any) -> Tensor:
        return _core.function.apply(handle, x)

    activation.__name__ = activation.__qualname__ = name
    activation.__doc__ = _DESCRIPTIONS[name]
    return activation


deserialize = get
for _name in _core.registry.names("activation"):
    globals().setdefault(_name, OPS.get(_name) or _named(_name))
swish, hard_swish = globals()["silu"], globals()["hard_silu"]

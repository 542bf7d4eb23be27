"""tahr's ops, with the defaults that Keras keeps in its config."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from keras.src.backend import config

from tahr._declared import FAMILIES, Function

# Without a `dtype`, these give floats of Keras's default type.
_OF_FLOATX = {
    "beta", "binomial", "empty", "eye", "full", "gamma", "identity", "multi_hot", "normal", "one_hot", "ones", "tri",
    "truncated_normal", "uniform", "zeros",
}  # fmt: skip


def adapted(function: Function, parameter: str, adapt: Callable[[Any], Any]) -> Function:
    """`function`, with `adapt` applied to one argument, which is None if it is missing."""
    position = list(inspect.signature(function).parameters).index(parameter)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if position < len(args):
            return function(*args[:position], adapt(args[position]), *args[position + 1 :], **kwargs)
        return function(*args, **kwargs | {parameter: adapt(kwargs.get(parameter))})

    return wrapper


def _configured(name: str, function: Function) -> Function:
    if name in _OF_FLOATX:
        return adapted(function, "dtype", lambda dtype: dtype or config.floatx())
    if "data_format" in inspect.signature(function).parameters:
        return adapted(function, "data_format", config.standardize_data_format)
    return function


@functools.cache
def functions_of(family: str) -> dict[str, Function]:
    return {name: _configured(name, function) for name, function in FAMILIES[family].items()}


def export(family: str, namespace: dict[str, Any]) -> None:
    """Adds those of a family's functions to a module that it doesn't define itself."""
    for name, function in functions_of(family).items():
        namespace.setdefault(name, function)

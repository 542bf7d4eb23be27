"""A function for each op that C++ declares."""

import inspect
import json
from collections.abc import Callable
from typing import Any, TypeAlias

from tahr import _core
from tahr.errors import InputError

Function: TypeAlias = Callable[..., Any]

# Each gets an op and the arguments that C++ has refused, and gives a result or NotImplemented.
fallbacks: list[Function] = []

_KINDS = {"pack": inspect.Parameter.VAR_POSITIONAL, "keywords": inspect.Parameter.VAR_KEYWORD}


def _signature(declared: list[Any]) -> inspect.Signature:
    parameters = []
    usual: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    for name, kind, default in declared:
        value = inspect.Parameter.empty if default is None or kind in _KINDS else json.loads(default)
        parameters.append(inspect.Parameter(name, _KINDS.get(kind, usual), default=value))
        usual = inspect.Parameter.KEYWORD_ONLY if kind == "pack" else usual
    return inspect.Signature(parameters)


def _function(number: int, name: str, summary: str, parameters: list[Any]) -> Function:
    call = _core.op.call

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            return call(number, args, kwargs)
        except (TypeError, InputError):
            for fallback in fallbacks:
                if (result := fallback(function, args, kwargs)) is not NotImplemented:
                    return result
            raise

    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    function.__signature__ = _signature(parameters)  # type: ignore[attr-defined]
    return function


def _by_family() -> dict[str, dict[str, Function]]:
    families: dict[str, dict[str, Function]] = {"ops": {}, "image": {}, "linalg": {}, "random": {}}
    for number, (name, aliases, module, summary, parameters) in enumerate(_core.op.declarations()):
        family = "random" if name.startswith("random_") else module if module in families else "ops"
        name = name.removeprefix("random_")
        function = _function(number, name, summary, parameters)
        families[family] |= dict.fromkeys([name, *filter(None, aliases.split(","))], function)
    families["ops"] |= families["linalg"]
    return families


FAMILIES = _by_family()
OPS = FAMILIES["ops"]


def export(family: str, namespace: dict[str, Any]) -> None:
    """Adds a family's functions to a module."""
    for name, function in FAMILIES[family].items():
        function.__module__ = namespace["__name__"]
        namespace.setdefault(name, function)

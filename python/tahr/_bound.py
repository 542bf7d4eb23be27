"""The Python half of the conversions in binding/convert.cpp."""

import contextlib
import functools
import inspect
import json
import os
import reprlib
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np

from tahr._core import Handle
from tahr._typing import Self

Array: TypeAlias = np.ndarray[Any, Any]


class Bound:
    """An object that stands for a C++ value. A class that names a `kind` serves the C++ type with that `kKind`."""

    _kinds: ClassVar[dict[str, type["Bound"]]] = {}
    _kind: ClassVar[str]
    _handle: Handle

    def __init_subclass__(cls, kind: str | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if kind:
            cls._kind = kind
            Bound._kinds[kind] = cls

    @classmethod
    def _convert(cls, value: Any) -> Handle:
        """The handle for a value of another class, such as a name."""
        raise wrong_type(f"a tahr {cls._kind}", value)

    @classmethod
    def _get(cls, identifier: Any) -> Any:
        """The object for a name or a config. Through this, a module reaches a kind that is defined above it."""
        raise NotImplementedError

    @classmethod
    def _class_for(cls, handle: Handle) -> type[Self]:
        """The subclass for a value that was made in C++."""
        return cls

    def _bind(self, handle: Handle) -> None:
        if "_handle" in vars(self):
            _objects.pop(self._handle.identity, None)
        vars(self)["_handle"] = handle
        if handle.identity:
            _objects[handle.identity] = self

    def _get_handle(self) -> Handle:
        if "_handle" not in vars(self):
            raise TypeError(f"{type(self).__name__}.__init__ must call super().__init__() before anything else.")
        return self._handle


# So that `model.layers[0] is dense`.
_objects: weakref.WeakValueDictionary[int, Bound] = weakref.WeakValueDictionary()


class _Keeping(threading.local):
    keeper: list[Any] | None = None


_keeping = _Keeping()


@contextlib.contextmanager
def kept_in(keeper: list[Any]) -> Iterator[None]:
    """Inside, the functions that C++ is `lent` live as long as `keeper`. The collector can't see into C++, so a
    function that C++ owned would keep alive whatever it refers to, such as the model whose method it is."""
    outer, _keeping.keeper = _keeping.keeper, keeper
    try:
        yield
    finally:
        _keeping.keeper = outer


def lent(function: Callable[..., Any]) -> Callable[..., Any]:
    if _keeping.keeper is None:
        return function
    _keeping.keeper.append(functools.partial(function))
    return weakref.proxy(_keeping.keeper[-1])


def takes_any_keyword(parameters: Mapping[str, inspect.Parameter]) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def is_own_module(module: str) -> bool:
    return module.partition(".")[0] == "tahr"


def wrong_type(expected: str, given: object) -> TypeError:
    library = type(given).__module__.split(".")[0]
    advice = ""
    if library in ("keras", "tf_keras"):
        advice = " That is Keras's own: use tahr's of the same name, or convert a whole model with tahr.from_keras."
    elif type(given).__name__ == "TextVectorization":
        advice = " It runs before a model, not inside one: call it on the texts, and give the model the ids."
    elif isinstance(given, type):
        advice = f" That is a class: call it, as in {given.__name__}()."
    return TypeError(f"Expected {expected}, and got {reprlib.repr(given)} ({type(given).__name__}).{advice}")


def handle_of(kind: str, value: Any) -> Handle:
    served = Bound._kinds[kind]
    return value._get_handle() if isinstance(value, served) else served._convert(value)


def object_for(kind: str, handle: Handle) -> Any:
    known = _objects.get(handle.identity)
    if known is None:
        known = object.__new__(Bound._kinds[kind]._class_for(handle))
        known._bind(handle)
    return known


def as_array(value: Any) -> Array:
    """A C-ordered array of numbers. One that already is that isn't copied."""
    if hasattr(value, "toarray"):
        value = value.toarray()
    elif hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"The rows differ in length. Pad them to one length. ({error})") from None
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        array = _as_floats(value, array)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def _as_floats(value: Any, array: Array) -> Array:
    """A frame whose columns differ in type arrives as objects."""
    is_text = array.dtype.kind == "O" and any(isinstance(item, str | bytes | None) for item in array.flat)
    if array.dtype.kind in "OVf" and not is_text:
        try:
            return array.astype(np.float32)
        except (TypeError, ValueError):
            pass
    if hasattr(value, "columns"):
        for name in value.columns:
            try:
                as_array(value[name])
            except TypeError:
                raise TypeError(f"The column {name!r} has values that aren't numbers. Encode or drop it.") from None
    raise wrong_type("an array of numbers", value)


def dtype_name(dtype: Any) -> str:
    if dtype is int or dtype is float:
        return f"{dtype.__name__}32"
    name = getattr(dtype, "name", None) or (
        dtype.__name__ if getattr(dtype, "__module__", "") == "ml_dtypes" else dtype
    )
    return "bfloat16" if isinstance(name, str) and name == "bfloat16" else np.dtype(name).name


def _plain(value: Any) -> Any:
    if hasattr(value, "_serialize") and not isinstance(value, type):
        return value._serialize()
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic | int | float)):
        return dtype_name(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if callable(value) and hasattr(value, "__name__") and not isinstance(value, type):
        return function_config(value)
    raise wrong_type("a number, a string or a list", value)


def function_config(function: Any) -> dict[str, Any]:
    """How Keras stores a function: by its name alone."""
    name = getattr(function, "__name__", type(function).__name__)
    return {"module": "builtins", "class_name": "function", "config": name, "registered_name": "function"}


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


from_json = json.loads

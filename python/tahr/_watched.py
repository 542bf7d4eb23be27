"""Has steps traced anew when an attribute that their trace read gets another value."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from tahr import _core
from tahr._bound import Bound, is_own_module


class _Setting:
    """An attribute that a trace has read. A bool that goes back and forth finds its earlier steps again."""

    def __init__(self) -> None:
        self._is_current = _core.step.new_flag()
        self._side: Any = None
        self._is_on_first_side = True

    def note_read(self, value: Any) -> None:
        _core.step.read_flag(self._is_current)
        if isinstance(value, bool):
            self._side = self._side or _core.step.new_flag()
            _core.step.read_flag(self._side)

    def note_change(self, old: Any, new: Any) -> None:
        if self._side and isinstance(old, bool) and isinstance(new, bool):
            self._is_on_first_side = not self._is_on_first_side
            _core.step.set_flag(self._side, self._is_on_first_side)
        else:
            _core.step.set_flag(self._is_current, False)
            self._is_current = _core.step.new_flag()


class _Reads:
    """None stands for an attribute that a trace sets, which is no setting."""

    def __init__(self) -> None:
        self.settings: dict[str, _Setting | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reads, ()


def _settings(watched: object) -> dict[str, _Setting | None]:
    attributes = object.__getattribute__(watched, "__dict__")
    reads: _Reads = attributes.get("_traced_reads") or attributes.setdefault("_traced_reads", _Reads())
    return reads.settings


def _note_read(watched: object, name: str, value: Any) -> None:
    settings = _settings(watched)
    if name not in settings:
        settings[name] = _Setting()
    if setting := settings[name]:
        setting.note_read(value)


def note_change(watched: object, name: str, new: Any = NotImplemented) -> None:
    """Without a `new` value, the attribute goes, or has been changed in place."""
    attributes = vars(watched)
    old = attributes.get(name, ...)
    if is_same(old, new):
        return
    if _core.step.is_staging():
        _settings(watched)[name] = None
    elif "_traced_reads" in attributes and (setting := _settings(watched).get(name)):
        setting.note_change(old, new)


def read_watched(watched: object, name: str) -> Any:
    """A `__getattribute__` that makes the step being traced depend on the attribute."""
    if _core.step.is_staging() and not _is_bookkeeping(name, sys._getframe(1).f_globals.get("__name__", "")):
        _note_read(watched, name, object.__getattribute__(watched, "__dict__").get(name))
    return object.__getattribute__(watched, name)


def _is_bookkeeping(name: str, reader: str) -> bool:
    return name.startswith("__") or (name.startswith("_") and is_own_module(reader))


def is_same(old: Any, new: Any) -> bool:
    """False for a list or an array, which may have been changed in place."""
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(is_same, old, new))
    if isinstance(old, str | int | float | None):
        return type(old) is type(new) and old == new
    return old is new and (isinstance(old, Bound) or callable(old))


class Watched:
    """The base of classes whose subclasses' code is traced."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not is_own_module(cls.__module__) and cls.__getattribute__ is object.__getattribute__:
            cls.__getattribute__ = read_watched  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        note_change(self, name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        note_change(self, name)
        super().__delattr__(name)


def _read_in_jit(watched: object, name: str) -> Any:
    value = object.__getattribute__(watched, name)
    attributes = object.__getattribute__(watched, "__dict__")
    # A number of the class's is a default, which the object may override later.
    is_setting = name in attributes or (isinstance(value, int | float) and getattr(type(watched), name) is value)
    if is_setting and _core.step.is_staging():
        _note_read(watched, name, attributes.get(name))
    return value


class WatchedInJit:
    """For another library's classes, which read their attributes too often to be watched all the time."""

    @classmethod
    @contextlib.contextmanager
    def watching(cls) -> Iterator[None]:
        """Only one thread traces at a time, so the class can change for that long."""
        if "__getattribute__" in vars(cls) or not cls.__subclasses__():
            yield
            return
        cls.__getattribute__ = _read_in_jit  # type: ignore[method-assign]
        try:
            yield
        finally:
            del cls.__getattribute__

    def __setattr__(self, name: str, value: Any) -> None:
        if "_traced_reads" in vars(self) and name in _settings(self):
            note_change(self, name, value)
        super().__setattr__(name, value)

"""Has steps traced anew when an attribute that their trace read gets another value."""

import sys
from typing import Any

from tahr import _core
from tahr._bound import Bound, is_own_module
from tahr._core import Handle


class _Reads:
    """A flag for each attribute that a trace has read. None for one that a trace sets, which is no setting."""

    def __init__(self) -> None:
        self.flags: dict[str, Handle | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reads, ()


def _flags(watched: object) -> dict[str, Handle | None]:
    reads: _Reads = object.__getattribute__(watched, "__dict__").setdefault("_traced_reads", _Reads())
    return reads.flags


def read_watched(watched: object, name: str) -> Any:
    """A `__getattribute__` that makes the step being traced depend on the attribute."""
    if _core.step.is_staging() and not _is_bookkeeping(name, sys._getframe(1).f_globals.get("__name__", "")):
        flags = _flags(watched)
        if name not in flags:
            flags[name] = _core.step.new_flag()
        if flags[name] is not None:
            _core.step.read_flag(flags[name])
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
        if not is_same(vars(self).get(name, ...), value):
            self._note_change(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._note_change(name)
        super().__delattr__(name)

    def _note_change(self, name: str) -> None:
        if _core.step.is_staging():
            _flags(self)[name] = None
        elif "_traced_reads" in vars(self) and _flags(self).get(name) is not None:
            _core.step.lower_flag(_flags(self).pop(name))

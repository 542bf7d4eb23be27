"""Copies of callbacks, so that what one trial's gather never reaches the next trial's."""

import collections
import copy
import functools
import types
from collections.abc import Iterable, Sequence
from typing import Any

from tahr.callbacks import Callback


def fresh(callbacks: Sequence[Callback]) -> list[Callback]:
    """Deep copies, which refer to each other as the originals do. What can't be copied, such as a file, is shared."""
    copier = _Copier({type(callback).__module__ for callback in callbacks} | {"__main__"})
    copier.prepare(callbacks)
    for made in copier.callbacks:
        for name, value in _attributes(made).items():
            object.__setattr__(made, name, copy.deepcopy(value, copier.memo))
    return [copy.deepcopy(callback, copier.memo) for callback in callbacks]


def _attributes(callback: Callback) -> dict[str, Any]:
    members = (each for base in type(callback).__mro__ for each in vars(base).values())
    names = [each.__name__ for each in members if isinstance(each, types.MemberDescriptorType)]
    slots = {name: getattr(callback, name) for name in names if hasattr(callback, name)}
    return {name: value for name, value in (vars(callback) | slots).items() if name not in ("model", "_native")}


class _Copier:
    """Fills a memo for `deepcopy` with the callbacks' shallow copies, and the smallest parts that must be shared."""

    def __init__(self, own_modules: set[str]) -> None:
        self.memo: dict[int, Any] = {}
        self.callbacks: list[Callback] = []
        self._own_modules = own_modules
        self._seen: dict[int, Any] = {}

    def prepare(self, values: Iterable[Any]) -> None:
        for value in values:
            if id(value) in self._seen or isinstance(value, str | int | float | None):
                continue
            self._seen[id(value)] = value
            if isinstance(value, Callback) and not hasattr(value, "__deepcopy__"):
                self._copy_shallowly(value)
                self.prepare(_attributes(value).values())
            elif not self._can_copy(value):
                self.prepare(self._parts(value))
                if not self._can_copy(value):
                    self.memo[id(value)] = value

    def _copy_shallowly(self, callback: Callback) -> None:
        made = self.memo[id(callback)] = copy.copy(callback)
        for name, value in _attributes(callback).items():
            object.__setattr__(made, name, value)
        self.callbacks.append(made)

    def _can_copy(self, value: Any) -> bool:
        try:
            copy.deepcopy(value, dict(self.memo))
        except Exception:
            return False
        return True

    def _parts(self, value: Any) -> Iterable[Any]:
        """None for a library's object, such as a queue or a client, which half a copy would break."""
        if isinstance(value, dict):
            return [*value, *value.values()]
        if isinstance(value, list | tuple | set | frozenset | collections.deque):
            return value
        if isinstance(value, types.MethodType):
            return [value.__self__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        is_plain = isinstance(value, types.SimpleNamespace) or type(value).__module__ in self._own_modules
        return getattr(value, "__dict__", {}).values() if is_plain else []

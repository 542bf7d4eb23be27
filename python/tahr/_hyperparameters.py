"""A search space, and one set of values from it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tahr import _core
from tahr._bound import wrong_type
from tahr._core import Handle
from tahr._typing import Self


class HyperParameters:
    """What a hypermodel declares its search space on, and gets this trial's values from.

    Outside a search, each parameter has its default. A name that is declared again keeps its value. A
    parameter is active only while its `parent_name` has one of its `parent_values`, and is otherwise None.
    """

    def __init__(self) -> None:
        self._handle: Handle = _core.hp.create([], {})

    @classmethod
    def _of(cls, handle: Handle) -> Self:
        made = cls()
        made._handle = handle
        return made

    def _declare(self, name: str, parent_name: str | None, parent_values: Any, **config: Any) -> Any:
        parent = {"parent_name": parent_name, "parent_values": parent_values}
        return _core.hp.declare(self, {"name": name} | config | parent)

    def Int(
        self,
        name: str,
        min_value: int,
        max_value: int,
        step: int | None = None,
        sampling: str | None = "linear",
        default: int | None = None,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        """A whole number, both ends included. With "log" or "reverse_log" sampling, `step` is a factor."""
        ends = [min_value, max_value]
        return self._declare(name, parent_name, parent_values, int=ends, step=step, sampling=sampling, default=default)

    def Float(
        self,
        name: str,
        min_value: float,
        max_value: float,
        step: float | None = None,
        sampling: str | None = "linear",
        default: float | None = None,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        """Any number between the ends, or with `step` one from a grid."""
        ends = [min_value, max_value]
        value = self._declare(
            name, parent_name, parent_values, float=ends, step=step, sampling=sampling, default=default
        )
        return value if value is None else float(value)

    def Choice(
        self,
        name: str,
        values: Iterable[Any],
        ordered: bool | None = None,
        default: Any = None,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        """One of some strings, numbers or bools. `ordered` makes no difference to these tuners."""
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise wrong_type(f"a list as the values of the hyperparameter '{name}'", values)
        listed = [_storable(name, value) for value in values]
        return self._declare(name, parent_name, parent_values, choice=listed, default=default)

    def Boolean(
        self, name: str, default: bool = False, parent_name: str | None = None, parent_values: Any = None
    ) -> Any:
        """Declares a choice of False or True, and gives its value."""
        return self._declare(name, parent_name, parent_values, boolean=True, default=default or None)

    def Fixed(self, name: str, value: Any, parent_name: str | None = None, parent_values: Any = None) -> Any:
        """Declares a value that isn't tuned, and gives it."""
        return self._declare(name, parent_name, parent_values, fixed=_storable(name, value))

    @contextlib.contextmanager
    def conditional_scope(self, parent_name: str, parent_values: Any) -> Iterator[None]:
        """What is declared inside is active only if the parent has one of these values."""
        listed = parent_values if isinstance(parent_values, list | tuple | range) else [parent_values]
        entered = _core.hp.enter(self, parent_name, listed)
        try:
            yield
        finally:
            del entered

    @property
    def values(self) -> dict[str, Any]:
        """The active parameters' values. A change to this dictionary changes them."""
        return _Values(self)

    @values.setter
    def values(self, values: Mapping[str, Any]) -> None:
        given, present = dict(values), self.values
        present.clear()
        present.update(given)

    @property
    def space(self) -> list[dict[str, Any]]:
        """Every declaration, as a space file writes it."""
        return list(_core.hp.space(self))

    def get(self, name: str) -> Any:
        """The value of a parameter that is declared and active."""
        return _core.hp.get(self, name)

    __getitem__ = get

    def __setitem__(self, name: str, value: Any) -> None:
        _core.hp.set(self, name, _storable(name, value))

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def get_config(self) -> dict[str, Any]:
        """The space and the values, as plain data."""
        return {"space": self.space, "values": self.values.copy()}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Makes one from what `get_config` gave."""
        return cls._of(_core.hp.create(config["space"], config["values"]))

    def copy(self) -> Self:
        """Another with the same space and values."""
        return self.from_config(self.get_config())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_config, (self.get_config(),)

    def __repr__(self) -> str:
        return f"<HyperParameters {self.values}>"


def _written_through(method: Callable[..., Any]) -> Any:
    def change(values: "_Values", *args: Any, **kwargs: Any) -> Any:
        before = values.copy()
        result = method(values, *args, **kwargs)
        for name in before.keys() - values.keys():
            _core.hp.erase(values._owner, name)
        for name, value in values.items():
            if name not in before or before[name] is not value:
                values._owner[name] = value
        return result

    return change


class _Values(dict[str, Any]):
    """A dictionary whose changes reach its owner. Its copies are plain."""

    def __init__(self, owner: HyperParameters) -> None:
        super().__init__(_core.hp.values(owner))
        self._owner = owner

    __setitem__ = _written_through(dict.__setitem__)
    __delitem__ = _written_through(dict.__delitem__)
    __ior__ = _written_through(dict.__ior__)
    update = _written_through(dict.update)
    setdefault = _written_through(dict.setdefault)
    pop = _written_through(dict.pop)
    popitem = _written_through(dict.popitem)
    clear = _written_through(dict.clear)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


def _storable(name: str, value: Any) -> Any:
    if callable(value) or hasattr(value, "get_config"):
        raise wrong_type(f"strings, numbers or bools as values of the hyperparameter '{name}'", value)
    return value

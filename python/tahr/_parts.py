"""The layers, variables and seed generators that a layer holds in its attributes."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tahr import _core
from tahr._bound import Bound
from tahr._tensor import Variable
from tahr._watched import note_change
from tahr.random import SeedGenerator

if TYPE_CHECKING:
    from tahr._layer import Layer

_CONTAINERS = (list, tuple, dict, set, frozenset)
_MOST_DEPTH = 8


class Part(NamedTuple):
    # Where Keras stores it: "heads/dense_1".
    path: str
    # How the layer's code reaches it: "heads['left']".
    key: str
    value: Bound


def parts_of(path: str, key: str, value: Any, depth: int = 0) -> Iterator[Part]:
    if isinstance(value, Bound):
        yield Part(path, key, value)
    elif isinstance(value, _CONTAINERS) and depth < _MOST_DEPTH:
        counts: dict[str, int] = {}
        for index, item in _entries(value):
            if isinstance(item, (Bound, *_CONTAINERS)):
                yield from parts_of(f"{path}/{numbered(item, counts)}", f"{key}[{index!r}]", item, depth + 1)


def _entries(container: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(container, dict):
        return ((key if isinstance(key, str | int) else at, item) for at, (key, item) in enumerate(container.items()))
    if isinstance(container, set | frozenset):
        # A set's own order differs from run to run. By length first, "dense_9" comes before "dense_10".
        named = [item for item in container if isinstance(item, Bound) and hasattr(item, "name")]
        return enumerate(sorted(named, key=lambda item: (len(item.name), item.name)))
    return enumerate(container)


_snake_case = functools.cache(_core.registry.snake_case)


def numbered(item: object, counts: dict[str, int]) -> str:
    """Keras names a container's items by their class and a count."""
    stem: str = _snake_case(type(item).__name__)
    counts[stem] = counts.get(stem, -1) + 1
    return f"{stem}_{counts[stem]}" if counts[stem] else stem


def _is_state(value: Bound) -> bool:
    return isinstance(value, (Variable, SeedGenerator, Bound._kinds["layer"]))


class Holdings:
    """What each attribute of a layer held when it was last looked at."""

    def __init__(self) -> None:
        self._held: dict[str, list[Bound]] = {}

    def follow(self, layer: "Layer") -> None:
        """Takes in what was put into the layer's lists and dictionaries meanwhile."""
        for name, value in list(vars(layer).items()):
            if name != "_given" and isinstance(value, _CONTAINERS) and self.note(layer, name, value):
                note_change(layer, name)

    def note(self, layer: "Layer", name: str, value: Any) -> bool:
        """Takes in an attribute's new parts, and says whether they differ from those before."""
        before = self._held.get(name, [])
        now = [part.value for part in parts_of(name, name, value) if _is_state(part.value)]
        if list(map(id, now)) == list(map(id, before)):
            return False
        known = set(map(id, before))
        added = [part for part in now if id(part) not in known]
        is_replaced = not known <= set(map(id, now))
        if added and is_replaced and any(getattr(part, "weights", False) for part in before):
            layer._require_no_rerun(f"the layer '{name}'")
        self._held[name] = now
        for part in added:
            _adopt(layer, part)
        return True

    def drop(self, layer: "Layer", name: str) -> None:
        """Lets go of the weights that only a deleted attribute held."""
        dropped = self._held.pop(name, [])
        kept = {id(part) for parts in self._held.values() for part in parts}
        for part in dropped:
            if isinstance(part, Variable) and id(part) not in kept:
                _core.layer.untrack_weight(layer, part)


def _adopt(layer: "Layer", part: Any) -> None:
    if isinstance(part, SeedGenerator):
        part._bind(_core.estimator.reuse_generator(layer, part))
        _core.layer.add_state(layer, part.state)
    elif isinstance(part, Variable):
        if vars(part).pop("_has_no_layer", False):
            layer._require_no_rerun(f"the variable '{part.name}'")
            part._bind(_core.layer.track_weight(layer, part))
    elif not layer.trainable:
        part.trainable = False

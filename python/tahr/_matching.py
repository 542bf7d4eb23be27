"""Matches nested data and settings with a model's inputs and outputs by name. C++ gets flat lists and their keys."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tahr import _tree

# The name of an output that stands alone and has no key.
ONLY_OUTPUT = "output_1"


def paths(template: Any) -> list[str]:
    """A name for each leaf: "price", "sizes/width", or "output_2" for the second of a list."""

    def walk(node: Any, path: str) -> Iterator[str]:
        if node is _tree.LEAF:
            yield path or ONLY_OUTPUT
        elif isinstance(node, Mapping):
            for key in sorted(node, key=str):
                yield from walk(node[key], f"{path}/{key}" if path else str(key))
        elif isinstance(node, list | tuple):
            for index, item in enumerate(node):
                inner = f"{path}/{index}" if path else f"output_{index + 1}"
                yield from walk(item, inner if len(node) > 1 else path)

    return list(walk(template, ""))


def has_keys(tree: Any) -> bool:
    return isinstance(tree, Mapping) or (isinstance(tree, list | tuple) and any(map(has_keys, tree)))


def is_array(node: Any) -> bool:
    """A list of numbers is one array, and a list of arrays is several."""
    if node is None or isinstance(node, Mapping):
        return False
    return not isinstance(node, list | tuple) or not node or not all(map(_is_part, node))


def _is_part(item: Any) -> bool:
    return getattr(item, "ndim", 0) > 0 or not is_array(item)


def in_order(what: str, value: Any, names: Sequence[str] | None) -> list[Any]:
    """An item for each of the model's inputs or outputs. `names` is None if the model doesn't know them yet."""
    if value is None:
        return []
    if names is None:
        return _tree.split(value, is_array)[0]
    if len(names) > 1 and hasattr(value, "columns"):
        value = {column: value[column] for column in value.columns}
    if isinstance(value, Mapping):
        for missing in (name for name in names if name not in value):
            raise ValueError(f"{what} lacks the key '{missing}'. It has {list(value)}, and the model needs {names}.")
        return [value[name] for name in names]
    if not isinstance(value, list | tuple) or not value:
        return [value]
    if len(names) == 1:
        # A longer list of arrays holds the rows.
        return list(value) if len(value) == 1 and getattr(value[0], "ndim", 0) > 0 else [value]
    holds_numbers = not any(hasattr(item, "__len__") or _is_part(item) for item in value)
    if holds_numbers or (len(value) > len(names) and is_array(value)):
        return [value]
    nested = [] if has_keys(value) else _tree.split(value, is_array)[0]
    return nested if len(value) < len(names) == len(nested) else list(value)


def by_output(what: str, value: Any, names: Sequence[str] | None) -> tuple[list[Any], list[str]]:
    """Targets or weights, and the output that each is for. There are no keys if their order says that."""
    if not has_keys(value):
        items = in_order(what, value, names)
        if names is None or len(items) != len(names) or all(item is not None for item in items):
            return [item for item in items if item is not None], []
        named = dict(zip(names, items, strict=True))
    elif names and isinstance(value, Mapping) and all(key in names for key in value):
        named = dict(value)
    else:
        items, template = _tree.split(value, is_array)
        named = dict(zip(paths(template), items, strict=True))
    if what == "y" and names and all(name in named for name in names):
        # One table may hold the inputs and the targets.
        named = {name: named[name] for name in names}
    named = {key: item for key, item in named.items() if item is not None}
    is_plain = len(named) == 1 and names in (None, [ONLY_OUTPUT])
    return list(named.values()), [] if is_plain else list(named)


def settings(value: Any, is_leaf: Callable[[Any], bool]) -> list[tuple[str, Any]]:
    """Losses, loss weights or metrics under their outputs' names, or under "" if they are for all or in order."""
    if value is None:
        return []
    items, template = _tree.split(value, is_leaf)
    names = paths(template) if has_keys(template) else [""] * len(items)
    return list(zip(names, items, strict=True))


def is_setting(node: Any) -> bool:
    return "class_name" in node if isinstance(node, Mapping) else not isinstance(node, list | tuple)


def is_group(node: Any) -> bool:
    """Whether it is one output's metrics."""
    return is_setting(node) or (not isinstance(node, Mapping) and all(map(is_setting, node)))

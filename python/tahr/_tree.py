"""Lists, tuples and dictionaries of tensors, which C++ sees as flat lists. As in Keras, keys are sorted."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tahr._typing import Self

# In a template, the place of a leaf.
LEAF = type("Leaf", (), {"__repr__": lambda self: "<tensor>"})()


class Composite:
    """One value that consists of several tensors."""

    parts: tuple[Any, ...]

    def with_parts(self, parts: Sequence[Any]) -> Self:
        raise NotImplementedError


def split(tree: Any, is_leaf: Callable[[Any], bool], whole: bool = False) -> tuple[list[Any], Any]:
    """The leaves, and a template that holds all else. A `Composite` can be a leaf only with `whole`."""
    leaves: list[Any] = []

    def take(node: Any) -> Any:
        if (whole or not isinstance(node, Composite)) and is_leaf(node):
            leaves.append(node)
            return LEAF
        return _map_children(node, take)

    return leaves, take(tree)


def join(template: Any, leaves: Iterable[Any]) -> Any:
    rest: Iterator[Any] = iter(leaves)

    def fill(node: Any) -> Any:
        return next(rest) if node is LEAF else _map_children(node, fill)

    return fill(template)


def count(template: Any) -> int:
    return len(split(template, lambda node: node is LEAF)[0])


def outline(template: Any) -> Any:
    """The same for templates that differ only in having a list for a tuple."""
    if isinstance(template, list | tuple):
        return list(map(outline, template))
    return (
        (type(template), outline(template.parts))
        if isinstance(template, Composite)
        else _map_children(template, outline)
    )


def one_or_list(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _map_children(node: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(node, Mapping):
        mapped = {key: function(node[key]) for key in sorted(node, key=str)}
        return {key: mapped[key] for key in node}
    if isinstance(node, tuple) and hasattr(node, "_fields"):
        return type(node)(*map(function, node))
    if isinstance(node, list | tuple):
        return (list if isinstance(node, list) else tuple)(map(function, node))
    return node.with_parts([*map(function, node.parts)]) if isinstance(node, Composite) else node

"""Turns what `fit`, `evaluate` and `predict` are given into arrays, or a source of batches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tahr import _core
from tahr._bound import Array, Bound, as_array
from tahr._py_dataset import python_batches
from tahr.data import Dataset


class Keys(NamedTuple):
    """C++'s `BatchKeys`."""

    y: Sequence[str] = ()
    sample_weight: Sequence[str] = ()
    nesting: str = ""


class Batch(NamedTuple):
    x: list[Any]
    y: list[Any]
    sample_weight: list[Any]
    keys: Keys = Keys()


def unpack_x_y_sample_weight(data: Any) -> tuple[Any, Any, Any]:
    """The three parts of `x`, `(x,)`, `(x, y)` or `(x, y, sample_weight)`."""
    if not isinstance(data, tuple | list):
        return data, None, None
    if not 1 <= len(data) <= 3:
        raise ValueError(f"Expected (x,), (x, y) or (x, y, sample_weight), and got {len(data)} items.")
    x, y, sample_weight = (*data, None, None)[:3]
    return x, y, sample_weight


def pack_x_y_sample_weight(x: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """What `unpack_x_y_sample_weight` takes apart."""
    if sample_weight is not None:
        return x, y, sample_weight
    if y is not None:
        return x, y
    return (x,) if isinstance(x, tuple | list) else x


def arrays(what: str, items: Iterable[Any]) -> list[Array]:
    try:
        return [as_array(item) for item in items]
    except (TypeError, ValueError) as error:
        raise type(error)(f"The argument '{what}': {error}") from None


def is_source(x: Any) -> bool:
    """Whether `x` gives batches, as opposed to holding rows."""
    if isinstance(x, Batches):
        return True
    if isinstance(x, list | tuple | Mapping | str | range) or hasattr(x, "__array__") or hasattr(x, "toarray"):
        return False
    return hasattr(x, "__iter__") or (hasattr(x, "__getitem__") and hasattr(x, "__len__"))


class Batches(Bound, kind="batches"):
    """A source of batches that C++ carries out."""


def as_source(
    source: Any, to_batch: Callable[..., Batch], shuffle: bool = False, steps_per_epoch: int | None = None
) -> Any:
    def convert(item: Any) -> Batch:
        return to_batch(*unpack_x_y_sample_weight(item))

    if isinstance(source, Batches):
        return source
    if isinstance(source, Dataset):
        return _core.dataset.as_batches(source._as_batches(convert))
    return python_batches(source, convert, shuffle, steps_per_epoch)

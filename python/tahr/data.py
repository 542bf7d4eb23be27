"""Streams of rows and batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from tahr import _core, _tree
from tahr._bound import Array, as_array, wrong_type
from tahr._core import Handle

_Flat: TypeAlias = tuple[list[Array], list[Array], list[Array]]


class _Structure:
    """How the flat arrays of a dataset's elements nest. The first element decides."""

    template: Any = None

    def flatten(self, element: Any) -> _Flat:
        leaves, template = _tree.split(element, lambda node: not isinstance(node, tuple | Mapping | None))
        if not leaves:
            raise wrong_type("an array, or tuples and dictionaries of them, as a dataset's element", element)
        if self.template is not None and template != self.template:
            raise ValueError(f"A dataset's elements must nest alike, and got {self.template} and then {template}.")
        self.template = template
        return [as_array(leaf) for leaf in leaves], [], []

    def nest(self, flat: _Flat) -> Any:
        return _tree.join(self.template, flat[0])

    def apply(self, function: Callable[..., Any], flat: _Flat) -> Any:
        element = self.nest(flat)
        return function(*element) if type(element) is tuple else function(element)


class Dataset:
    """A recipe for a stream of elements: `Dataset.from_tensor_slices((x, y)).shuffle(10000).repeat().batch(128)`.

    An element is a NumPy array, or tuples and dictionaries of them. `fit` takes a dataset of `(x, y)` batches. Each
    method gives a new dataset, and nothing is read until it is iterated.
    """

    def __init__(self, handle: Handle, structure: _Structure) -> None:
        self._handle, self._structure = handle, structure
        self._passes = 0

    @staticmethod
    def from_tensor_slices(tensors: Any) -> "Dataset":
        """The rows of the arrays, without a copy."""
        structure = _Structure()
        return Dataset(_core.dataset.from_arrays(structure.flatten(tensors)[0]), structure)

    @staticmethod
    def from_generator(generator: Callable[[], Iterable[Any]]) -> "Dataset":
        """`generator` is called for each pass, and yields rows or batches."""
        if not callable(generator):
            raise wrong_type("a function that makes the generator, so that each pass starts afresh", generator)
        structure = _Structure()

        def start() -> Callable[[], _Flat | None]:
            elements = (structure.flatten(element) for element in generator())
            return lambda: next(elements, None)

        return Dataset(_core.dataset.from_generator(start), structure)

    def map(self, function: Callable[..., Any]) -> "Dataset":
        """Runs a function of NumPy arrays on a copy of each element. The items of a tuple are its arguments."""
        before, after = self._structure, _Structure()
        changed = _core.dataset.map(self._handle, lambda flat: after.flatten(before.apply(function, flat)))
        return Dataset(changed, after)

    def filter(self, predicate: Callable[..., Any]) -> "Dataset":
        """Keeps the items for which the function is true."""
        structure = self._structure
        return self._then(_core.dataset.filter, lambda flat: bool(structure.apply(predicate, flat)))

    def shuffle(self, buffer_size: int, seed: int | None = None, reshuffle_each_iteration: bool = True) -> "Dataset":
        """Draws each element from the next `buffer_size`. `predict` leaves out a shuffle that differs on each pass."""
        if reshuffle_each_iteration:
            return self._then(_core.dataset.shuffle, buffer_size, seed)
        return self._then(_core.sources.shuffle_once, buffer_size, seed or 0)

    def batch(self, batch_size: int, drop_remainder: bool = False) -> "Dataset":
        """Stacks elements, which must have equal shapes. The last batch may be short."""
        return self._then(_core.dataset.batch, batch_size, drop_remainder)

    def repeat(self, count: int | None = None) -> "Dataset":
        """So many passes in a row, or without end."""
        return self._then(_core.dataset.repeat, None if count == -1 else count)

    def take(self, count: int) -> "Dataset":
        """Ends after so many items."""
        return self._then(_core.dataset.take, count)

    def skip(self, count: int) -> "Dataset":
        """Leaves out so many items at the start."""
        return self._then(_core.dataset.skip, count)

    def prefetch(self, buffer_size: int = 2) -> "Dataset":
        """Reads up to `buffer_size` elements ahead, on a thread of its own."""
        return self._then(_core.dataset.prefetch, buffer_size)

    def __iter__(self) -> Iterator[Any]:
        self._passes += 1
        reader = _core.dataset.open(self._handle, self._passes - 1, _core.dataset.next_seed())
        while (flat := _core.dataset.read(reader)) is not None:
            # A row is a part of the caller's array.
            yield self._structure.nest(([array.copy() for array in flat[0]], [], []))

    def __len__(self) -> int:
        size = _core.dataset.size(self._handle)
        if size is None:
            raise TypeError("The dataset is endless, or its length is known only once it has been read.")
        return int(size)

    def __bool__(self) -> bool:
        return True

    def _then(self, stage: Callable[..., Handle], *arguments: Any) -> "Dataset":
        return Dataset(stage(self._handle, *arguments), self._structure)

    def _as_batches(self, to_batch: Callable[[Any], Any]) -> Handle:
        """The C++ dataset, with each element sorted into x, y and weights."""
        structure = self._structure
        return _core.dataset.map(self._handle, lambda flat: to_batch(structure.nest(flat)))

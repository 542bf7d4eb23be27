"""Sources of batches that are written in Python: generators, other iterables, and `PyDataset`s."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from tahr import _core

# The lists of x, y and the weights, and whatever else `convert` adds.
_Batch: TypeAlias = tuple[Any, ...]
_Convert: TypeAlias = Callable[[Any], Any]


class PyDataset:
    """Subclass it, and define `__getitem__`, which gives a batch, and `__len__` or `num_batches`.

    With several `workers`, that many threads call `__getitem__`, up to `max_queue_size` batches ahead.
    """

    # For a subclass that doesn't call `__init__`.
    workers = 1
    use_multiprocessing = False
    max_queue_size = 10

    def __init__(self, workers: int = 1, use_multiprocessing: bool = False, max_queue_size: int = 10) -> None:
        self.workers, self.use_multiprocessing, self.max_queue_size = workers, use_multiprocessing, max_queue_size

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__, which gives a batch.")

    @property
    def num_batches(self) -> int | None:
        """None means that there is no end."""
        if not hasattr(self, "__len__"):
            raise NotImplementedError(f"{type(self).__name__} must define __len__, or the property num_batches.")
        return int(self.__len__())

    def __iter__(self) -> Iterator[Any]:
        count = self.num_batches
        return (self[index] for index in (itertools.count() if count is None else range(count)))

    def on_epoch_begin(self) -> None:
        """Runs before an epoch's first batch is read."""

    def on_epoch_end(self) -> None:
        """Runs once an epoch's last batch has been read."""


def _is_indexed(source: Any) -> bool:
    # Keras's own class is known by its name, so that Keras needn't be imported.
    is_py_dataset = any(base.__name__ == "PyDataset" for base in type(source).__mro__)
    return is_py_dataset or (hasattr(source, "__getitem__") and not hasattr(source, "__iter__"))


def _copied(batch: _Batch) -> _Batch:
    """A source may fill the same buffer again while a step still reads it."""
    return (*([array.copy() for array in part] for part in batch[:3]), *batch[3:])


class _IteratedSource:
    """A generator, or an iterable such as a DataLoader."""

    def __init__(self, source: Iterable[Any], convert: _Convert) -> None:
        self._source, self._convert = source, convert

    def _on_open(self, index: int, seed: int, first_batch: int) -> Callable[[], _Batch | None]:
        batches = (_copied(self._convert(item)) for item in itertools.islice(self._source, first_batch, None))
        return lambda: next(batches, None)


class _IndexedSource:
    """Its hooks run around each epoch: a pass, or else `steps_per_epoch` batches."""

    def __init__(self, source: Any, convert: _Convert, shuffle: bool, steps_per_epoch: int | None) -> None:
        self._source, self._convert, self._shuffle, self._steps = source, convert, shuffle, steps_per_epoch
        self._workers = getattr(source, "workers", 1)
        if getattr(source, "use_multiprocessing", False) and self._workers > 0:
            raise ValueError(
                f"{type(source).__name__} has use_multiprocessing=True, and tahr's workers are threads. Set it to "
                "False, and also set workers=1 unless several threads may call __getitem__ at once."
            )
        # The batches left in the epoch that has begun. Without steps_per_epoch, the pass decides.
        self._left: int | None = None

    def count(self) -> int | None:
        count = self._source.num_batches if hasattr(type(self._source), "num_batches") else len(self._source)
        return None if count is None else int(count)

    def _on_open(self, index: int, seed: int, first_batch: int) -> Callable[[], _Batch | None]:
        batches = (self._in_steps if self._steps else self._in_one_epoch)(index, seed, first_batch)
        return lambda: next(batches, None)

    def _in_one_epoch(self, index: int, seed: int, first_batch: int) -> Iterator[_Batch]:
        self._run_hook("on_epoch_begin")
        try:
            yield from self._read(self._order(index, seed, first_batch))
        except GeneratorExit:
            # The run took all the steps that it wanted.
            pass
        self._run_hook("on_epoch_end")

    def _in_steps(self, index: int, seed: int, first_batch: int) -> Iterator[_Batch]:
        steps = int(self._steps or 1)
        # Not zero if training resumes within an epoch.
        done = (index * (self.count() or 0) + first_batch) % steps if self._left is None else 0
        order: Iterator[int] | None = None
        position = first_batch
        while order is None or position != self.count():
            if not self._left:
                self._run_hook("on_epoch_begin")
                self._left, done = steps - done, 0
            order = order or self._order(index, seed, first_batch)
            start = position
            for batch in self._read(itertools.islice(order, self._left)):
                position += 1
                self._left -= 1
                if not self._left:
                    self._run_hook("on_epoch_end")
                yield batch
            if position == start:
                return

    def _order(self, index: int, seed: int, first_batch: int) -> Iterator[int]:
        count = self.count()
        if count is None:
            return itertools.count(first_batch)
        order = np.random.default_rng([seed, index]).permutation(count) if self._shuffle else np.arange(count)
        return map(int, order[first_batch:])

    def _read(self, positions: Iterator[int]) -> Iterator[_Batch]:
        if self._workers <= 1:
            yield from (_copied(self._convert(self._source[position])) for position in positions)
            return
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(self._workers)
        requests = (pool.submit(self._source.__getitem__, position) for position in positions)
        try:
            queue = collections.deque(itertools.islice(requests, max(getattr(self._source, "max_queue_size", 10), 1)))
            while queue:
                batch = _copied(self._convert(queue.popleft().result()))
                queue.extend(itertools.islice(requests, 1))
                yield batch
        finally:
            pool.shutdown(cancel_futures=True)

    def _run_hook(self, name: str) -> None:
        if hook := getattr(self._source, name, None):
            hook()


def python_batches(source: Any, convert: _Convert, shuffle: bool, steps_per_epoch: int | None) -> Any:
    """The C++ source, which another thread reads during steps. `convert` sorts an item into x, y and weights."""
    if not _is_indexed(source):
        try:
            count: int | None = len(source)
        except TypeError:
            count = None
        return _core.train.batches(_IteratedSource(source, convert), count)
    indexed = _IndexedSource(source, convert, shuffle, steps_per_epoch)
    count = indexed.count()
    batches = _core.train.batches(indexed, count)
    return _core.sources.endless(batches) if count is None else batches

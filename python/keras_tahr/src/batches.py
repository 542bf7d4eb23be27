"""Brings a data adapter's batches to the device, one ahead of the step that runs."""

import concurrent.futures
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend import config
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter
from keras.src.trainers.epoch_iterator import EpochIterator

import tahr
from keras_tahr.src.tensors import convert_to_tensor, is_tensor
from tahr import _core
from tahr._bound import as_array
from tahr._tensor import is_bfloat16_array

_NARROWER = {"int64": "int32", "uint64": "int32", "float64": "float32"}


def on_device(data: Any, strategy: tahr.Strategy, may_change: bool = False) -> Any:
    """Starts the upload of a batch. A source that `may_change` its arrays afterwards has them copied."""

    def send(value: Any) -> Any:
        if value is None or is_tensor(value) or _is_text(value):
            return value
        if is_bfloat16_array(value) or (isinstance(value, np.ndarray) and value.dtype.kind == "c"):
            return convert_to_tensor(value)
        array = as_array(value)
        dtype = array.dtype.name
        dtype = dtype if dtype == config.floatx() else _NARROWER.get(dtype, dtype)
        return _core.tensor.staged(array.copy() if may_change else array, dtype, strategy)

    return tree.map_structure(send, data)


def _is_text(value: Any) -> bool:
    """Only a model that runs eagerly can take it, as one that looks words up with TensorFlow does."""
    if isinstance(value, np.ndarray) and value.size > 0 and value.dtype.kind in "OSU":
        value = value.flat[0]
    return isinstance(value, str | bytes)


class _Ahead:
    """An iterator whose next item can be fetched early. An error in that waits for its turn."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items
        self.outcome: Any = None

    def fetch(self) -> None:
        try:
            self.outcome = (next(self._items),)
        except Exception as error:
            self.outcome = error

    def __iter__(self) -> "_Ahead":
        return self

    def __next__(self) -> Any:
        outcome, self.outcome = self.outcome, None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome[0] if outcome else next(self._items)


class Batches(EpochIterator):
    """Gives `(first step, last step, batches)` for each execution of an epoch."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._strategy = tahr.Strategy.current()
        self._is_in_memory = isinstance(self.data_adapter, ArrayDataAdapter)
        self._reader = concurrent.futures.ThreadPoolExecutor(1, "tahr-batches")
        self._latest: _Ahead | None = None

    def _get_iterator(self) -> _Ahead:
        # Not `self`, so that no cycle keeps a source's workers alive.
        strategy, may_change = self._strategy, not self._is_in_memory
        self._latest = _Ahead(on_device(data, strategy, may_change) for data in self.data_adapter.get_numpy_iterator())
        return self._latest

    def run(self, step: Callable[[list[Any]], Any], batches: list[Any]) -> Any:
        """Runs the step, and meanwhile reads the next batch. No callback overlaps with the reading."""
        ahead = self._latest
        if ahead is None or ahead.outcome is not None:
            return step(batches)
        if self._is_in_memory:
            # An accelerator is still busy when the step returns, and the CPU has no core to spare.
            result = step(batches)
            ahead.fetch()
            return result
        reading = self._reader.submit(ahead.fetch)
        try:
            return step(batches)
        finally:
            reading.result()

"""A Keras model as `tahr.check` and `tahr.verify` see it: C++'s `Subject`."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import keras
import numpy as np
from keras.src import tree
from keras.src.trainers.data_adapters.data_adapter_utils import pack_x_y_sample_weight

import tahr
from keras_tahr.src.distribution_lib import chosen_strategy
from tahr._data import Batch, arrays

Types: TypeAlias = list[tuple[str, tuple[int | None, ...]]]


class Subject:
    def __init__(self, model: Any, x: Any = None, y: Any = None) -> None:
        self._model = model
        declared = getattr(getattr(model, "_functional", None) or model, "_inputs_struct", None)
        self._x, self._y = declared if x is None else _with_arrays(x), _with_arrays(y)
        self.name, self.is_compiled = model.name, model.compiled
        inputs = [] if declared is None else tree.flatten(declared)
        self.input_names = [each.name for each in inputs]
        self.input_types: Types = [(each.dtype, each.shape) for each in inputs]
        self.data = None if x is None else Batch(arrays("x", _leaves(self._x)), arrays("y", _leaves(self._y)), [])

    def strategy(self) -> tahr.Strategy:
        return chosen_strategy() or self._model._home_strategy or tahr.Strategy.current()

    def weights(self) -> list[tahr.Variable]:
        return [weight._storage for weight in self._model.weights]

    def trained(self) -> list[tahr.Variable]:
        return [weight._storage for weight in self._model.trainable_weights]

    def layers(self) -> list[dict[str, Any]]:
        return list(_rows(self._model, 0, set()))

    def call(self, inputs: list[Any], training: bool) -> list[Any]:
        return _leaves(self._model(tree.pack_sequence_as(self._x, inputs), training=training))

    def predict(self, inputs: list[Any]) -> list[Any]:
        self._outputs = self._model.predict_step((tree.pack_sequence_as(self._x, inputs),))
        return _leaves(self._outputs)

    def usual_targets(self, outputs: Types) -> Types:
        """Labels for a sparse loss, and otherwise the shape of the output. A model with no loss gets none."""
        losses = _leaves(self._model.loss)
        if not losses:
            return []
        self._y = self._outputs
        names = [getattr(loss, "name", None) or getattr(loss, "__name__", loss) for loss in losses]
        names = names if len(names) == len(outputs) else names[:1] * len(outputs)
        return [
            ("int32", shape[:-1]) if "sparse" in str(name).lower() else (dtype, shape)
            for name, (dtype, shape) in zip(names, outputs, strict=True)
        ]

    def train(self, data: list[Any]) -> list[Any]:
        structure = pack_x_y_sample_weight(self._x, self._y)
        return _leaves(self._model.train_step(tree.pack_sequence_as(structure, data)))


def _with_arrays(data: Any) -> Any:
    """A list of numbers is one array."""
    is_one = isinstance(data, list | tuple) and not any(hasattr(leaf, "shape") for leaf in tree.flatten(data))
    return np.asarray(data) if is_one else data


def _leaves(structure: Any) -> list[Any]:
    return [leaf for leaf in tree.flatten(structure) if leaf is not None]


def _rows(parent: Any, depth: int, listed: set[int]) -> Iterator[dict[str, Any]]:
    graph = getattr(parent, "_functional", None) or parent
    nodes = [node for level in getattr(graph, "_nodes_by_depth", {}).values() for node in level]
    for layer in parent.layers:
        sources = [x._keras_history.operation.name for n in nodes if n.operation is layer for x in n.input_tensors]
        is_shared = id(layer) in listed
        listed.add(id(layer))
        yield {
            "name": layer.name,
            "class_name": type(layer).__name__,
            "depth": depth,
            "params": layer.count_params() if layer.built else 0,
            "shared": is_shared,
            "connected_to": sources,
        }
        if isinstance(layer, keras.Model) and not is_shared:
            yield from _rows(layer, depth + 1, listed)

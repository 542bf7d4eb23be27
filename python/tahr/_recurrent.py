"""Recurrent cells, and the layer that runs one along a sequence."""

import itertools
from typing import Any

from tahr import _core, _tree
from tahr._layer import Layer


def _by_cell(layer: Layer, states: list[Any]) -> list[Any]:
    """Stacked cells have a list of states each."""
    rest = iter(states)
    return [list(itertools.islice(rest, count)) for count in _core.layer.state_groups(layer._body or layer)] or states


class _Cell(Layer):
    """It takes one step's input and a list of states, and gives the output and the next states."""

    def _flat_inputs(self, value: Any) -> list[Any]:
        return _tree.split(value, lambda node: hasattr(node, "shape"))[0] or [value]

    def _shape_outputs(self, outputs: list[Any]) -> Any:
        return outputs[0], _by_cell(self, outputs[1:])

    def __getattr__(self, name: str) -> Any:
        if name == "output_size":
            return self.cells[-1].output_size if self._built_in == "StackedRNNCells" else self.units
        if name != "state_size":
            return super().__getattr__(name)
        if self._built_in == "StackedRNNCells":
            return [cell.state_size for cell in self.cells]
        return [self.units] * 2 if self._built_in == "LSTMCell" else self.units

    def get_initial_state(self, batch_size: int) -> list[Any]:
        """The states before the first step: zeros."""
        return _by_cell(self, _core.layer.initial_states(self._body or self, (batch_size, 1)))


class SimpleRNNCell(_Cell, built_in="SimpleRNNCell"):
    """One step of a `SimpleRNN`."""


class LSTMCell(_Cell, built_in="LSTMCell"):
    """One step of an `LSTM`."""


class GRUCell(_Cell, built_in="GRUCell"):
    """One step of a `GRU`."""


class StackedRNNCells(_Cell, built_in="StackedRNNCells"):
    """Several `cells` as one, in which each takes the output of the one before."""


class RNN(Layer, built_in="RNN"):
    """Runs a cell along a sequence. `cell` may be a list of cells, or a layer of your own with a `state_size` and a
    `call(inputs, states)` that gives `(output, states)`."""

    @classmethod
    def _arguments(cls, options: Any) -> dict[str, Any]:
        if isinstance(options.get("cell"), list | tuple):
            options = {**options, "cell": StackedRNNCells(options["cell"])}
        return super()._arguments(options)

    def _shape_outputs(self, outputs: list[Any]) -> Any:
        return outputs[0] if len(outputs) == 1 else [outputs[0], *_by_cell(self, outputs[1:])]

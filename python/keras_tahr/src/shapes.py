"""Finds the shapes of a function's results by tracing it."""

from collections.abc import Callable
from typing import Any

from keras.src import tree
from keras.src.backend.common.keras_tensor import KerasTensor
from keras.src.backend.common.stateless_scope import StatelessScope
from keras.src.backend.common.symbolic_scope import SymbolicScope

from keras_tahr.src.tensors import is_tensor
from tahr import _core
from tahr._emulated import PART_TYPES, Emulated
from tahr._tensor import VariableProxy


def compute_output_spec(fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Open sizes get stand-ins in two traces. A result's size that differs between them is open too."""
    shapes = [x.shape for x in tree.flatten((args, kwargs)) if isinstance(x, KerasTensor)]
    results: list[Any] = []

    def trace(size: int) -> list[Any]:
        def stand_in(x: Any) -> Any:
            if not isinstance(x, KerasTensor):
                return x
            shape = [size if each is None else each for each in x.shape]
            if x.dtype in PART_TYPES:
                return Emulated.of(x.dtype, lambda _, dtype: _core.tensor.parameter(dtype, shape))
            return _core.tensor.parameter(x.dtype, shape)

        positional, keywords = tree.map_structure(stand_in, (args, kwargs))
        with StatelessScope():
            results.append(tree.map_structure(_read, fn(*positional, **keywords)))
        return [getattr(x, "parts", [x])[0] for x in tree.flatten(results[-1]) if is_tensor(x)]

    # The outer scope initializes new variables as it ends, when the traces are over.
    with StatelessScope(), SymbolicScope():
        found = iter(_core.layer.probe_shapes(shapes, trace))
    return tree.map_structure(lambda x: KerasTensor(next(found), x.dtype) if is_tensor(x) else x, results[-1])


def _read(x: Any) -> Any:
    return x.value if isinstance(x, VariableProxy) else x

"""`keras.Variable`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src.backend.common import variables
from keras.src.backend.common.stateless_scope import get_stateless_scope

import tahr
from keras_tahr.src import distribution_lib
from keras_tahr.src.tensors import convert_to_numpy, convert_to_tensor
from tahr import _core
from tahr._declared import OPS
from tahr._emulated import PART_TYPES, Emulated
from tahr._tensor import VariableProxy
from tahr._watched import WatchedInJit


def _packed(value: Any) -> Any:
    return OPS["stack"](value.parts) if isinstance(value, Emulated) else value


class Variable(variables.Variable, VariableProxy, WatchedInJit):
    """Its value is in a `tahr.Variable`, so a step reads it anew on each run, and updates it in place."""

    # So that `array * variable` is a tensor.
    __array_priority__ = 100
    # None until it is initialized, which a stateless scope puts off.
    _storage: tahr.Variable | None = None

    @property
    def _value(self) -> Any:
        if self._storage is None:
            return None
        stored = self._storage.value
        return Emulated.of(self._dtype, lambda at, _: stored[at]) if self._dtype in PART_TYPES else stored

    @_value.setter
    def _value(self, value: Any) -> None:
        self._storage = None if value is None else _core.variable.starting_as(_packed(value), self.name)

    def _initialize(self, value: Any) -> None:
        if not _core.tensor.has_value(_packed(value)):
            raise tahr.InputError(
                f"The first value of the variable '{self.path}' is computed from a step's data. Make the variable "
                "from an initializer, and assign to it in the step."
            )
        self._shape = self._validate_shape(value.shape)
        self._value = value
        distribution_lib.lay_out(self)

    def _initialize_with_initializer(self, initializer: Callable[..., Any]) -> None:
        def initialize() -> None:
            self._initialize(convert_to_tensor(initializer(self._shape, dtype=self._dtype), self._dtype))

        _core.step.outside_trace(initialize)

    def _direct_assign(self, value: Any) -> None:
        if self._storage is None:
            self._initialize(value)
        else:
            _core.variable.assign(self._storage, _packed(value))

    def _convert_to_tensor(self, value: Any, dtype: Any = None) -> Any:
        return convert_to_tensor(value, dtype)

    def gradient_source(self) -> Any:
        if self._dtype in PART_TYPES:
            raise tahr.InputError(
                f"'{self.path}' is of {self._dtype}, and only real floats train. Make it one or two of those."
            )
        scope = get_stateless_scope()
        current = scope.get_current_value(self) if scope else None
        return current if current is not None else self.value if self._storage is None else self._storage

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(convert_to_numpy(self), dtype)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_storage": self._value}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._value = state["_storage"]

"""Keras's layers. Most of the classes are derived from the C++ library's registry."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tahr import _core, _tree
from tahr._adapting import Discretization as Discretization
from tahr._adapting import IntegerLookup as IntegerLookup
from tahr._adapting import Normalization as Normalization
from tahr._adapting import StringLookup as StringLookup
from tahr._bound import dtype_name, lent, wrong_type
from tahr._derived import derive
from tahr._input_spec import InputSpec as InputSpec
from tahr._layer import Layer as Layer
from tahr._recurrent import RNN as RNN
from tahr._recurrent import GRUCell as GRUCell
from tahr._recurrent import LSTMCell as LSTMCell
from tahr._recurrent import SimpleRNNCell as SimpleRNNCell
from tahr._recurrent import StackedRNNCells as StackedRNNCells
from tahr._tensor import Tensor, is_tensor_like
from tahr._watched import read_watched
from tahr.saving import deserialize as _deserialize
from tahr.saving import serialize_keras_object
from tahr.text import TextVectorization as TextVectorization


class InputLayer(Layer, built_in="InputLayer"):
    """The layer of an `Input`, which may come first in a Sequential."""

    def __init__(
        self,
        shape: Sequence[int | None] | None = None,
        batch_size: int | None = None,
        dtype: Any = None,
        batch_shape: Sequence[int | None] | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        shape = kwargs.pop("input_shape", shape)
        if (shape is None) == (batch_shape is None):
            raise ValueError("An Input needs either a shape, without the batch axis, or a batch_shape.")
        if isinstance(shape, int):
            raise TypeError(f"An Input's shape is a tuple. For one axis, write shape=({shape},).")
        sizes = batch_shape if shape is None else (batch_size, *shape)
        type_name = "string" if dtype in ("string", "str", str) else dtype_name(dtype or "float32")
        super().__init__(batch_shape=sizes, dtype=type_name, name=name, **kwargs)


def Input(
    shape: Sequence[int | None] | None = None,
    batch_size: int | None = None,
    dtype: Any = None,
    batch_shape: Sequence[int | None] | None = None,
    name: str | None = None,
    **kwargs: Any,
) -> Tensor:
    """Where a model starts. `shape` is that of one row, and None leaves a size open."""
    layer = InputLayer(shape, batch_size, dtype, batch_shape, name, **kwargs)
    return _core.layer.input_tensor(layer)


class Lambda(Layer):
    """A function of tensors as a layer. A saved model holds the ops that it applies, and not the function. One that
    takes `mask` or `training` can't be saved so, and loading needs a replacement for it."""

    __getattribute__ = read_watched

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,
        mask: Any = None,
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not callable(function):
            raise wrong_type("a function as Lambda's first argument", function)
        self.function, self.mask, self.arguments = function, mask, arguments or {}
        self._context = {"mask", "training"} & inspect.signature(function).parameters.keys() - self.arguments.keys()
        if self._context or mask is not None:
            super().__init__(**kwargs)
            return
        self._take_input_shape(kwargs)
        with self._keeping_functions():
            self._bind(_core.layer.of_function(lent(self._apply), *self._common_options((), kwargs)))
        self._take_policy(kwargs)
        self._outlive_references()

    def _apply(self, inputs: list[Tensor]) -> list[Any]:
        return _tree.split(self.function(_tree.one_or_list(inputs), **self.arguments), is_tensor_like)[0]

    def call(self, inputs: Any, mask: Any = None, training: bool = False) -> Any:
        context = {name: value for name, value in (("mask", mask), ("training", training)) if name in self._context}
        result = self.function(inputs, **self.arguments, **context)
        if self.mask is None:
            return result
        return _core.tensor.with_mask(result, self.mask(inputs, mask) if callable(self.mask) else self.mask)

    def get_config(self) -> dict[str, Any]:
        options = {"function": self.function, "mask": self.mask, "arguments": self.arguments}
        return {"name": self.name, "trainable": self.trainable, "dtype": self.dtype_policy.name} | options


class Embedding(Layer, built_in="Embedding"):
    """Looks up a vector for each id: `keras.layers.Embedding`. `weights` is a matrix to start from."""

    def __init__(self, *args: Any, weights: Any = None, input_length: int | None = None, **kwargs: Any) -> None:
        if input_length is not None:
            kwargs["input_shape"] = (input_length,)
        super().__init__(*args, **kwargs)
        if weights is not None:
            self.build((None,))
            self.set_weights(weights if isinstance(weights, list | tuple) and len(weights) == 1 else [weights])


class LeakyReLU(Layer, built_in="LeakyReLU"):
    """A ReLU with a slope below zero. `alpha` is the older name of `negative_slope`."""

    def __init__(self, negative_slope: float = 0.3, **kwargs: Any) -> None:
        super().__init__(kwargs.pop("alpha", negative_slope), **kwargs)


class ReversibleEmbedding(Layer, built_in="ReversibleEmbedding"):
    """An embedding that also turns vectors back into a score for each id, when it is called with `reverse=True`."""

    def _flat_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        reverse = kwargs.pop("reverse", args[1] if len(args) > 1 else False)
        inputs, options = super()._flat_call(args[:1], kwargs)
        return inputs, options | ({"keywords": {"reverse": True}} if reverse else {})


class Wrapper(Layer):
    """The base of a layer of your own that adds to another, its `layer`."""

    def __init__(self, layer: Layer, **kwargs: Any) -> None:
        if not isinstance(layer, Layer):
            raise wrong_type("a layer to wrap", layer)
        super().__init__(**kwargs)
        self.layer = layer

    def build(self, input_shape: Any = None) -> None:
        """Builds the wrapped layer."""
        if not self.layer.built:
            self.layer.build(input_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"layer": serialize_keras_object(self.layer)}


def deserialize(config: Any, custom_objects: dict[str, Any] | None = None) -> Layer:
    """The layer for a stored config."""
    return _deserialize("layer", config, custom_objects)


def _merging(class_name: str) -> Callable[..., Tensor]:
    def merge(inputs: Sequence[Any], *args: Any, **kwargs: Any) -> Tensor:
        return globals()[class_name](*args, **kwargs)(inputs)

    merge.__name__ = merge.__qualname__ = class_name.lower()
    merge.__doc__ = f"Applies a new `{class_name}` layer to `inputs`."
    return merge


serialize = serialize_keras_object
derive(Layer, globals(), skip=("AddLoss", "AddMetric", "Gan"))
GroupQueryAttention = globals()["GroupedQueryAttention"]
for _name in ("Add", "Average", "Concatenate", "Dot", "Maximum", "Minimum", "Multiply", "Subtract"):
    globals()[_name.lower()] = _merging(_name)
for _name in _core.registry.names("layer"):
    for _long, _short in (("MaxPooling", "MaxPool"), ("AveragePooling", "AvgPool"), ("Conv", "Convolution")):
        if _long in _name and "LSTM" not in _name:
            globals().setdefault(_name.replace(_long, _short), globals()[_name])

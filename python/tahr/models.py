"""Models: layers that can be trained and saved."""

import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tahr import _core, _matching, _to_keras, _tree, saving
from tahr._bound import to_json, wrong_type
from tahr._calls import Calls
from tahr._core import Handle
from tahr._layer import STEP_METHODS, Layer
from tahr._parts import numbered
from tahr._tensor import Tensor, as_tensor, is_tensor_like
from tahr._trainer import Trainer
from tahr._typing import Self
from tahr.layers import Input
from tahr.saving import Path
from tahr.saving import load_model as load_model


class Model(Trainer):
    """`Model(inputs, outputs)` is the model that computes `outputs` from `inputs`. Each is a tensor, a list or a
    dictionary. Or else subclass it, and define `call`, `train_step` or both."""

    _keras_module = "models"
    # The originals of those that `from_keras` traced.
    _keras_functions: Mapping[str, Any] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        ends = [*args[:2], *(kwargs.pop(side) for side in ("inputs", "outputs") if side in kwargs)]
        regularizer = kwargs.pop("activity_regularizer", None) if not ends else None
        name, trainable = self._common_options((), dict(zip(["name"], args[2:], strict=False)) | kwargs)
        options: dict[str, Any] = {"name": name, "trainable": trainable}
        if not ends:
            self._start(type(self).__name__, options, None)
            self._take_policy(kwargs)
            if regularizer is not None:
                self.activity_regularizer = regularizer
            return
        if len(ends) != 2:
            raise TypeError("A Model needs both inputs and outputs.")
        for side, end in zip(("input", "output"), ends, strict=True):
            options[f"{side}_keys"] = sorted(end) if isinstance(end, Mapping) else None
        inputs, outputs = (_symbolic(side, end) for side, end in zip(("inputs", "outputs"), ends, strict=True))
        self._start("Functional", options, _core.model.functional(inputs, outputs, options))

    def _start(self, class_name: str, options: dict[str, Any], body: Handle | None) -> None:
        if body and type(self) in (Model, Sequential):
            self._bind(body)
            return
        self._body, self._calls = body, Calls(type(self))
        if body:
            options["name"] = _core.layer.name(body)
            # The body is the config, and the collector can't see through the tensors among the arguments.
            vars(self).pop("_given", None)
        self._bind(_core.model.subclass(self, class_name, options, body))
        self.autocast = not body
        self._follow_body()

    def _follow_body(self) -> None:
        if self._body and not _core.layer.built(self) and _core.model.has_graph(self._body):
            _core.layer.build(self, [tensor.shape for tensor in self.inputs])

    @classmethod
    def _is_built_in(cls) -> bool:
        return cls in (Model, Sequential)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        """What the model computes."""
        if not self._calls:
            return self(inputs, training=training, mask=mask)
        if not self._body:
            raise NotImplementedError(f"The model '{self.name}' has no inputs and outputs, and defines no call.")
        given = self._flat_inputs(inputs)
        for index, each in enumerate([] if mask is None else _tree.split(mask, _is_mask)[0][: len(given)]):
            given[index] = given[index] if each is None else _core.tensor.with_mask(given[index], each)
        return self._shape_outputs(_core.layer.call_body(self._body, given, {"training": training}))

    def _flat_inputs(self, value: Any) -> list[Any]:
        if isinstance(value, Mapping):
            return _matching.in_order("The input", value, self._names("input"))
        return super()._flat_inputs(value)

    def _shape_outputs(self, outputs: list[Any]) -> Any:
        if self._calls and not self._body and _tree.count(self._calls.outputs) == len(outputs):
            return _tree.join(self._calls.outputs, outputs)
        keys = _core.model.output_keys(self)
        return dict(zip(keys, outputs, strict=True)) if keys else _tree.one_or_list(outputs)

    def _on_sublayers(self) -> dict[str, Any]:
        self._follow_parts()
        own = self._attributes(Layer)
        if self._body:
            return _core.layer.sublayers(self._body) | own
        return stored_names(own)

    @property
    def layers(self) -> list[Layer]:
        """The layers directly inside it."""
        return list(_core.layer.layers(self))

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """A layer by its position, or by its name. A path such as "trunk/conv2d" reaches into nested models."""
        if (name is None) == (index is None):
            raise ValueError("get_layer needs either a name or an index.")
        return _core.layer.at(self, index) if name is None else _core.layer.named(self, name)

    @property
    def inputs(self) -> list[Tensor]:
        """The symbolic inputs, as a list."""
        return list(_core.layer.inputs(self))

    @property
    def outputs(self) -> list[Tensor]:
        """The symbolic outputs, as a list."""
        return list(_core.layer.outputs(self))

    @property
    def output_names(self) -> list[str]:
        """The names by which losses, metrics and targets go to the outputs."""
        return list(_core.model.output_names(self))

    def add_loss(self, loss: Any) -> None:
        """Adds the sum of a tensor to the loss: one that is computed from the model's `Input`, or one in `call`."""
        if _core.tensor.is_symbolic(loss):
            _core.model.add_loss(self._body or self, loss)
        else:
            super().add_loss(loss)

    def add_metric(self, value: Any, name: str) -> None:
        """Has `fit` and `evaluate` report the mean of such a tensor."""
        if _core.tensor.is_symbolic(value):
            _core.model.add_metric(self._body or self, value, name)
        else:
            super().add_metric(value, name)

    def summary(
        self,
        line_length: int | None = None,
        positions: Sequence[float] | None = None,
        print_fn: Callable[[str], Any] | None = None,
        expand_nested: bool = True,
        show_trainable: bool = True,
    ) -> None:
        """Prints the layers, always with their nesting and what a step will update. The table sizes itself."""
        for line in _core.model.summary(self).splitlines():
            (print_fn or print)(line)

    def save(self, filepath: Path, overwrite: bool = True, include_optimizer: bool = True) -> None:
        """The ending chooses the format: ".keras" or ".h5". The file is replaced whole or not at all."""
        saving.save_model(self, filepath, overwrite, include_optimizer)

    def save_weights(self, filepath: Path, overwrite: bool = True) -> None:
        """The path ends in ".weights.h5"."""
        _core.saving.save_weights(self, saving.writable(filepath, overwrite))

    def load_weights(self, filepath: Path, skip_mismatch: bool = False, by_name: bool = False) -> None:
        """From a file of weights or of a whole model. It changes nothing unless all fit."""
        _core.saving.load_weights(self, os.fspath(filepath), by_name, skip_mismatch)

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """Those that `tahr.export` added, by name. Each takes arrays, and gives a tensor, a list or a dictionary."""
        return {name: _callable(_core.shipping.function(self, name)) for name in _core.shipping.function_names(self)}

    def to_keras(self, custom_objects: Mapping[str, Any] | None = None, compile: bool = True) -> Any:
        """A Keras 3 model with the same weights and, with `compile`, the same compile settings and optimizer state."""
        return _to_keras.to_keras(self, custom_objects, compile)

    def to_json(self, **kwargs: Any) -> str:
        """The architecture, as Keras stores it."""
        return json.dumps(_core.saving.to_config(self), **kwargs)

    def get_config(self) -> dict[str, Any]:
        if self._calls and not self._body:
            return super().get_config()
        return dict(_core.saving.to_config(self._body or self)["config"])

    def _on_config(self) -> dict[str, Any]:
        return {} if self._body else super()._on_config()

    def _is_stored_as_own(self) -> bool:
        return bool(self._on_own_call() or self._on_own_steps()) if self._body else super()._is_stored_as_own()

    def _on_own_call(self) -> str:
        return type(self).__name__ if self._body and self._overrides("call", "__call__", "predict_step") else ""

    def _on_own_steps(self) -> str:
        return type(self).__name__ if self._body and self._overrides("compile", *STEP_METHODS) else ""

    def _on_has_own_steps(self) -> bool:
        return self._overrides("train_step", "test_step", "compute_loss")

    def _serialize(self) -> dict[str, Any]:
        return dict(_core.saving.to_config(self))

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None) -> Self:
        if "input_layers" not in config and not ("layers" in config and issubclass(cls, Sequential)):
            with saving.custom_object_scope(custom_objects):
                return super().from_config(config)
        class_name = "Functional" if "input_layers" in config else "Sequential"
        made = saving.model_from_config({"class_name": class_name, "config": config}, custom_objects)
        return made if cls._is_built_in() else cls._around(made)  # type: ignore[return-value]

    @classmethod
    def _around(cls, made: "Model") -> Self:
        """One of this subclass, with the layers of a plain model."""
        if {"args", "inputs", "layers"}.isdisjoint(inspect.signature(cls.__init__).parameters):
            raise TypeError(
                f"tahr knows the layers of a {cls.__name__}, and not the arguments of its __init__. Make one "
                f"yourself. To open a file with it, give load_model replacements={{'{cls.__name__}': model}}."
            )
        named: dict[str, Any] = {"name": made.name} if cls._takes("name") else {}
        if issubclass(cls, Sequential):
            first = made.inputs if _core.model.has_graph(made) else []
            return cls([*first, *made.layers], **named)
        keys = _core.model.input_keys(made)
        return cls(dict(zip(keys, made.inputs, strict=True)) if keys else made.input, made.output, **named)

    def __reduce__(self) -> tuple[Any, ...]:
        own = {type(layer).__name__: type(layer) for layer in _core.layer.flatten(self) if layer._is_stored_as_own()}
        unknown = {name: cls for name, cls in own.items() if name not in saving.get_custom_objects()}
        return saving.from_bytes, (saving.to_bytes(self), unknown)


Layer._model_class = Model


class Sequential(Model, built_in="Sequential"):
    """Layers that each feed the next. Without an `Input` first, the weights are made at the first call."""

    def __init__(self, layers: Sequence[Any] | None = None, trainable: bool = True, name: str | None = None) -> None:
        options = {"name": name, "trainable": trainable}
        self._start("Sequential", options, _core.model.sequential(options))
        if isinstance(layers, Layer):
            raise wrong_type("a list of layers", layers)
        for layer in layers or ():
            self.add(layer)

    def add(self, layer: Layer | Tensor) -> None:
        """A layer that doesn't fit is an error, and is not added."""
        native = self._body or self
        if isinstance(layer, Layer) and layer._batch_shape and not self.layers and not _core.model.has_graph(native):
            dtype = "int32" if layer._built_in == "Embedding" else "float32"
            _core.model.add_input(native, Input(batch_shape=layer._batch_shape, dtype=dtype))
        (_core.model.add_input if isinstance(layer, Tensor) else _core.model.add)(native, layer)
        self._follow_body()

    def pop(self) -> Layer:
        """Removes the last layer, and gives it."""
        return _core.model.pop(self._body or self)


def _callable(function: Handle) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        results = _core.step.run(function, [as_tensor(each) for each in arguments])
        return _tree.one_or_list(list(results.values())) if all(map(str.isdigit, results)) else results

    return call


def _is_mask(node: Any) -> bool:
    return node is None or is_tensor_like(node)


def _symbolic(side: str, end: Any) -> list[Tensor]:
    items = _tree.split(end, lambda node: not isinstance(node, list | tuple | Mapping))[0]
    for item in items:
        if not isinstance(item, Tensor):
            raise wrong_type(f"tensors that descend from an Input as the model's {side}", item)
    return items


def stored_names(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Keras walks a subclassed model's attributes in the order of the alphabet, private ones last. So it stores the
    layers that come after its own `layers` under that name."""
    counts: dict[str, int] = {}
    listed = {path: f"layers/{numbered(layer, counts)}" for path, layer in attributes.items()}
    return {path if "_" != path[0] and path < "layers" else listed[path]: layer for path, layer in attributes.items()}


def clone_model(model: Model) -> Model:
    """The same architecture with fresh weights, not compiled."""
    own = [layer for layer in _core.layer.flatten(model) if layer._calls and not (layer._body and layer is model)]
    makers = {layer.name: lambda _, layer=layer: type(layer).from_config(layer.get_config()) for layer in own}
    if not model._on_own_call():
        return saving.model_from_config(json.loads(to_json(model)), replacements=makers)
    plain = saving.model_from_config(json.loads(to_json(model)), replacements={**makers, model.name: None})
    return type(model)._around(plain)


def model_from_json(json_string: str, custom_objects: Mapping[str, Any] | None = None) -> Model:
    """A model with fresh weights, from the `to_json` of tahr or of any version of Keras."""
    return saving.model_from_config(json.loads(json_string), custom_objects)


save_model = saving.save_model

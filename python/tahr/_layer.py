"""The base of layers and models."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from tahr import _core, _tree
from tahr._bound import Array, Bound, dtype_name, handle_of
from tahr._calls import STORED_CALLS, Calls, shapes_of
from tahr._core import Handle
from tahr._derived import Configured
from tahr._tensor import Tensor, Variable
from tahr.random import SeedGenerator

_CALL_OPTIONS = ("training", "mask", "initial_state", "attention_mask", "use_causal_mask", "return_attention_scores")


def _building(build: Callable[..., None]) -> Callable[..., None]:
    """Sends a direct call of a subclass's `build` through C++, so that it runs once."""

    @functools.wraps(build)
    def wrapper(self: "Layer", *args: Any, **kwargs: Any) -> None:
        if self._is_building:
            build(self, *args, **kwargs)
        else:
            _core.layer.build(self, shapes_of([*args, *kwargs.values()]))

    return wrapper


class Layer(Configured, kind="layer"):
    """The base of all layers. A subclass makes its weights in `build`, with `add_weight`, and computes in `call`.

    `call` is traced, and not run for each batch. Its tensors have complete shapes, batch size included. Layers and
    variables that are attributes, alone or in lists and dictionaries, are trained, frozen and saved with this one.
    """

    _keras_module = "layers"
    # Set if Python carries out the layer.
    _calls: Calls | None = None
    # The built-in layer that such a subclass derives from.
    _body: Handle | None = None
    _is_building = False
    # From `input_shape=`, for a Sequential.
    _batch_shape: tuple[int | None, ...] | None = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "build" in vars(cls):
            cls.build = _building(cls.build)  # type: ignore[method-assign]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._take_input_shape(kwargs)
        if not self._built_in:
            self._subclass(type(self).__name__, *args, **kwargs)
            return
        options = self._options(args, kwargs)
        if options.get("dtype") is not None and not isinstance(options["dtype"], str | dict):
            options["dtype"] = dtype_name(options["dtype"])
        made = self._create(options)
        if self._overrides("call", "build"):
            self._body = made
            self._subclass(type(self).__name__, name=_core.layer.name(made), trainable=_core.layer.trainable(made))
        else:
            self._bind(made)

    def _take_input_shape(self, kwargs: dict[str, Any]) -> None:
        if "input_dim" in kwargs and self._built_in != "Embedding":
            kwargs["input_shape"] = (kwargs.pop("input_dim"),)
        if "input_shape" in kwargs:
            self._batch_shape = (kwargs.pop("batch_size", None), *kwargs.pop("input_shape"))
        if "batch_input_shape" in kwargs:
            self._batch_shape = tuple(kwargs.pop("batch_input_shape"))

    def _subclass(self, class_name: str, /, *args: Any, **kwargs: Any) -> None:
        regularizer = kwargs.pop("activity_regularizer", None)
        name, trainable = self._common_options(args, kwargs)
        self._calls = Calls(type(self))
        self._bind(_core.layer.subclass(self, class_name, name, trainable))
        if regularizer is not None:
            _core.layer.set_activity_regularizer(self, handle_of("regularizer", regularizer))

    def _common_options(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, bool]:
        for unknown in [*args, *kwargs.keys() - {"name", "trainable", "dtype", "autocast"}]:
            raise TypeError(f"{type(self).__name__} got the unexpected argument {unknown!r}.")
        return kwargs.get("name") or "", kwargs.get("trainable", True)

    @classmethod
    def _class_for(cls, handle: Handle) -> type[Self]:
        from tahr.models import Model

        general = Model if _core.layer.is_model(handle) else cls
        return cls._built_in_classes.get(("layer", _core.layer.class_name(handle)), general)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Applies the layer. On an `Input`'s descendants, this describes a model. On data, it gives a tensor."""
        handle = self._get_handle()
        if self._calls:
            return self._calls.enter(self, args, kwargs)
        return self._shape_outputs(_core.layer.call(handle, *self._flat_call(args, kwargs)))

    def _flat_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """A built-in layer's inputs and options."""
        given = [*args, *(kwargs.pop(name, None) for name in ("inputs", "sequences", "query", "value", "key"))]
        inputs = [item for value in given if value is not None for item in self._flat_inputs(value)]
        masks = [kwargs.pop(f"{name}_mask", None) for name in ("query", "value", "key")]
        if any(mask is not None for mask in masks):
            kwargs["mask"] = masks[: len(inputs)]
        for unknown in kwargs.keys() - _CALL_OPTIONS:
            raise TypeError(f"A call of '{self.name}' takes no argument '{unknown}'. It takes {_CALL_OPTIONS}.")
        for name in ("mask", "initial_state"):
            if kwargs.get(name) is not None and not isinstance(kwargs[name], list | tuple):
                kwargs[name] = [kwargs[name]]
        return inputs, kwargs

    def _flat_inputs(self, value: Any) -> list[Any]:
        if isinstance(value, Layer):
            raise TypeError(f"'{self.name}' was called on the layer '{value.name}'. Call it on that layer's output.")
        if isinstance(value, list | tuple) and any(hasattr(item, "__array__") for item in value):
            return list(value)
        return [value]

    def _shape_outputs(self, outputs: list[Any]) -> Any:
        return _tree.one_or_list(outputs)

    def build(self, input_shape: Any) -> None:
        """Makes the weights for inputs of this shape, batch axis included. It runs once, before the first call."""
        if not self._is_building:
            _core.layer.build(self, shapes_of(input_shape))
        elif self._body:
            _core.layer.build(self._body, shapes_of(input_shape))

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """What the layer computes."""
        if not self._calls:
            return self(*args, **kwargs)
        if not self._body:
            raise NotImplementedError(f"{type(self).__name__} must define call.")
        return self._shape_outputs(_core.layer.call(self._body, *self._flat_call(args, kwargs)))

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        """The mask of the outputs, from that of the inputs."""
        return mask if self.supports_masking else None

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Found by tracing the layer, so a subclass needn't define it."""
        from tahr.layers import Input

        outputs = self(_tree.one_or_list([Input(batch_shape=shape) for shape in shapes_of(input_shape)]))
        tensors, template = _tree.split(outputs, lambda value: isinstance(value, Tensor))
        return _tree.join(template, [tensor.shape for tensor in tensors])

    def add_weight(
        self,
        *args: Any,
        shape: Sequence[int] | None = None,
        initializer: Any = None,
        dtype: Any = None,
        trainable: bool = True,
        regularizer: Any = None,
        constraint: Any = None,
        name: str | None = None,
    ) -> Variable:
        """Makes a weight. By position, it takes the shape and the initializer."""
        if args and isinstance(args[0], str):
            name, args = args[0], args[1:]
        if len(args) > 2:
            raise TypeError("After the shape and the initializer, add_weight takes its arguments by name.")
        shape, initializer = args[0] if args else shape, args[1] if len(args) > 1 else initializer
        if initializer is None:
            initializer = "glorot_uniform" if "float" in dtype_name(dtype or "float32") else "zeros"
        functions = {"initializer": initializer, "regularizer": regularizer, "constraint": constraint}
        options = {kind: handle_of(kind, value) for kind, value in functions.items() if value is not None}
        name = name or f"variable_{len(_core.layer.own_weights(self))}"
        keywords = options | {"trainable": trainable, "dtype": dtype}
        return _core.layer.add_weight(self, name, () if shape is None else shape, keywords)

    def add_loss(self, loss: Any) -> None:
        """In `call`: adds the sum of `loss` to the model's loss."""
        _core.layer.add_loss(self, loss)

    def add_metric(self, value: Any, name: str) -> None:
        """In `call`: has `fit` and `evaluate` report the mean of `value`."""
        _core.layer.add_metric(self, value, name)

    @property
    def name(self) -> str:
        return str(_core.layer.name(self))

    @property
    def dtype(self) -> str:
        return "float32"

    compute_dtype = variable_dtype = dtype

    @property
    def built(self) -> bool:
        return bool(_core.layer.built(self))

    @built.setter
    def built(self, value: bool) -> None:
        """Many a `build` ends by setting it."""

    @property
    def trainable(self) -> bool:
        """Setting it reaches every depth. A compiled model follows it from its next step on."""
        return bool(_core.layer.trainable(self))

    @trainable.setter
    def trainable(self, value: bool) -> None:
        _core.layer.set_trainable(self, value)

    @property
    def supports_masking(self) -> bool:
        return bool(_core.layer.supports_masking(self))

    @supports_masking.setter
    def supports_masking(self, value: bool) -> None:
        _core.layer.set_supports_masking(self, value)

    @property
    def weights(self) -> list[Variable]:
        return list(_core.layer.weights(self))

    @property
    def variables(self) -> list[Variable]:
        """The weights, and then the rest of the state."""
        return list(_core.layer.variables(self))

    @property
    def trainable_weights(self) -> list[Variable]:
        return list(_core.layer.trainable_variables(self))

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return list(_core.layer.non_trainable_variables(self))

    trainable_variables = trainable_weights
    non_trainable_variables = non_trainable_weights

    @property
    def losses(self) -> list[Tensor]:
        """What regularizers and `add_loss` gave in the last call, at every depth."""
        return list(_core.layer.losses(self))

    @property
    def input(self) -> Any:
        """The symbolic input of a model, or of a layer's first use in one."""
        return _tree.one_or_list(_core.layer.inputs(self))

    @property
    def output(self) -> Any:
        return self._shape_outputs(_core.layer.outputs(self))

    @property
    def input_shape(self) -> Any:
        return _tree.one_or_list([tensor.shape for tensor in _core.layer.inputs(self)])

    @property
    def output_shape(self) -> Any:
        return _tree.one_or_list([tensor.shape for tensor in _core.layer.outputs(self)])

    def get_weights(self) -> list[Array]:
        return list(_core.layer.get_weights(self))

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Changes nothing unless every array fits."""
        _core.layer.set_weights(self, weights)

    def count_params(self) -> int:
        return int(_core.layer.count_params(self))

    def reset_state(self) -> None:
        """Zeroes the states of stateful recurrent layers, at every depth."""
        _core.layer.reset_states(self)

    reset_states = reset_state

    def get_config(self) -> dict[str, Any]:
        if not self._calls or self._body:
            native = self._body or self
            inner = {option: layer._serialize() for option, layer in _core.layer.layer_options(native).items()}
            own = _core.layer.config(native) | inner
        else:
            own = {}
        if not self._is_built_in() and not self._overrides("get_config"):
            own = super().get_config()
        return own | {key: getattr(self, key) for key in ("name", "trainable") if self._takes(key)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        from tahr.saving import deserialize_nested

        options = {key: deserialize_nested(value) for key, value in config.items()}
        return cls(**{k: v for k, v in options.items() if k not in ("name", "trainable", "dtype") or cls._takes(k)})

    def __getattr__(self, name: str) -> Any:
        """A built-in layer's options, weights and inner layers."""
        if "_handle" in vars(self) and not name.startswith("_") and (not self._calls or self._body):
            native = self._body or self
            parts = {weight.name: weight for weight in _core.layer.own_weights(native)} | _core.layer.sublayers(native)
            if not _core.layer.is_model(native) and name in (found := _core.layer.config(native) | parts):
                return _option(name, found[name])
        raise AttributeError(f"{type(self).__name__} has no attribute '{name}'.")

    def __setattr__(self, name: str, value: Any) -> None:
        is_bound = "_handle" in vars(self)
        if is_bound and self._is_built_in() and not hasattr(type(self), name) and name in _core.layer.config(self):
            raise AttributeError(f"The option '{name}' of '{self.name}' can't change. Make a new layer.")
        for _, part in _parts(name, value) if is_bound else ():
            self._adopt(part)
        super().__setattr__(name, value)

    def _adopt(self, part: Bound) -> None:
        if isinstance(part, Layer) and not self.trainable:
            part.trainable = False
        elif isinstance(part, SeedGenerator):
            part._bind(_core.estimator.reuse_generator(self, part))
            _core.layer.add_state(self, part.state)
        elif isinstance(part, Variable) and vars(part).pop("_has_no_layer", False):
            weight = self.add_weight(part.shape, "zeros", dtype=part.dtype, trainable=part.trainable, name=part.name)
            part._bind(weight.assign(part)._handle)

    def _attributes(self, kind: type[Any]) -> dict[str, Any]:
        """The attributes of a class, also from inside lists and dictionaries, under Keras's names for them."""
        named = (part for name, value in list(vars(self).items()) if name != "_given" for part in _parts(name, value))
        return {path: part for path, part in named if isinstance(part, kind) and part is not self}

    def _on_build(self, shapes: list[Any]) -> None:
        assert self._calls
        self._is_building = True
        try:
            self._calls.build(self, shapes)
        finally:
            self._is_building = False

    def _on_call(self, inputs: list[Tensor], training: bool) -> list[Any]:
        assert self._calls
        return self._calls.run(self, inputs, training)

    def _on_config(self) -> dict[str, Any]:
        config = {key: value for key, value in self.get_config().items() if key not in ("name", "trainable")}
        calls = self._calls.stored() if self._calls else []
        return config | ({STORED_CALLS: calls} if calls else {})

    def _on_sublayers(self) -> dict[str, Any]:
        return ({"_body": self._body} if self._body else {}) | self._attributes(Layer)

    def __repr__(self) -> str:
        if "_handle" not in vars(self):
            return super().__repr__()
        return f"<{type(self).__name__} name={self.name}, built={self.built}>"


def _option(name: str, value: Any) -> Any:
    if name.endswith("activation"):
        from tahr import activations

        return activations.get(value)
    return tuple(value) if isinstance(value, list) else value


def _parts(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Bound]]:
    if isinstance(value, Bound):
        yield path, value
    elif isinstance(value, list | tuple | dict) and depth < 8:
        # Keras names the items by their class and a count.
        counts: dict[str, int] = {}
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, Bound | list | tuple | dict):
                yield from _parts(f"{path}/{numbered(item, counts)}", item, depth + 1)


def numbered(item: object, counts: dict[str, int]) -> str:
    stem: str = _core.registry.snake_case(type(item).__name__)
    counts[stem] = counts.get(stem, -1) + 1
    return f"{stem}_{counts[stem]}" if counts[stem] else stem

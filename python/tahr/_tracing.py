"""Brings along the code in a live Keras model, by having Keras trace it into op layers."""

import contextlib
import functools
import inspect
import json
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import Any

from tahr import _core, _tree, ops, saving
from tahr._calls import shapes_of
from tahr._layer import Layer
from tahr._parts import numbered
from tahr._tensor import Tensor
from tahr.errors import InputError
from tahr.layers import Lambda
from tahr.models import Model, stored_names

_ACTIVATIONS = ("activation", "recurrent_activation")


def is_users(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] not in (
        "keras",
        "keras_tahr",
        "tf_keras",
        "tensorflow",
    )


def is_code(layer: Any) -> bool:
    """Whether a Keras layer's computation isn't in its config."""
    return type(layer).__name__ == "Lambda" or is_users(type(layer).call)


def _is_plain_lambda(layer: Any) -> bool:
    if type(layer).__name__ != "Lambda" or layer.supports_masking or layer.activity_regularizer:
        return False
    return not {"mask", "training"} & inspect.signature(layer.function).parameters.keys()


@contextlib.contextmanager
def _explained(kind: str, name: str, keyword: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(
            f"Keras can't trace the {kind} '{name}' into ops. Write it with tahr.ops, and pass it: "
            f"from_keras(model, {keyword}={{'{name}': ...}}). The cause: {str(error).strip()}"
        ) from error


def sublayers(layer: Any) -> list[Any]:
    return list(layer._flatten_layers(include_self=False, recursive=False))


def users_functions(model: Any, compiled: list[Any], replaced: Collection[str]) -> dict[str, Any]:
    """The user's functions among a model's activations, and its `compiled` losses and metrics, by name."""
    used = [getattr(each, "_fn", None) or getattr(each, "fn", each) for each in compiled]
    used += [getattr(layer, option, None) for layer in model._flatten_layers() for option in _ACTIVATIONS]
    found: dict[str, Any] = {}
    for function in filter(is_users, filter(inspect.isfunction, used)):
        name = function.__name__
        if found.setdefault(name, function) is not function and name not in replaced:
            raise InputError(f"The model uses two functions named '{name}'. Give each its own __name__.")
    return found


def _constants(config: Any) -> list[Any]:
    if isinstance(config, dict) and config.get("class_name") in ("__tensor__", "__numpy__"):
        return [config["config"]["value"]]
    items = config.values() if isinstance(config, dict) else config if isinstance(config, list | tuple) else ()
    return [constant for item in items for constant in _constants(item)]


class Tracer:
    def __init__(self, keras: Any, custom_objects: dict[str, Any], given: dict[str, Any]) -> None:
        self.keras, self._custom_objects, self._given = keras, custom_objects, given
        self.is_keras3 = hasattr(keras, "ops")
        self.originals: dict[str, Any] = {}

    def functions(self, model: Any, compiled: list[Any]) -> dict[str, Any]:
        self.originals = users_functions(model, compiled, self._custom_objects)
        for name, function in self.originals.items():
            traced = self._traced(function, "function", name, "custom_objects")
            self._custom_objects.setdefault(name, functools.wraps(function)(traced))
        return self._custom_objects

    def save(self, model: Any, path: str) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are saving your model as an HDF5 file")
            model.save(path)

    def _traced(self, function: Callable[..., Any], kind: str, name: str, keyword: str) -> Callable[..., Any]:
        graphs: dict[Any, Model] = {}

        def traced(*tensors: Tensor) -> Any:
            types = tuple((tensor.shape or (1,), tensor.dtype) for tensor in tensors)
            if types not in graphs:
                with _explained(kind, name, keyword):
                    graphs[types] = self.graph(function, list(types), {})
            return graphs[types](list(tensors))

        return traced

    def _lambda(self, original: Any) -> Lambda:
        """tahr's own Lambda, which saves as ops."""
        traced = self._traced(
            lambda *x: original.call(_tree.one_or_list(list(x))), "Lambda", original.name, "replacements"
        )
        return Lambda(lambda x: traced(*(x if isinstance(x, list) else [x])), name=original.name)

    def replacements(self, *layers: Any) -> dict[str, Any]:
        """Makers for the layers among or inside these that are code, by name."""
        makers: dict[str, Any] = {}
        for layer in layers:
            if {layer.name, type(layer).__name__} & {*self._given, *self._custom_objects}:
                continue
            if not is_code(layer):
                makers |= self.replacements(*sublayers(layer))
                if isinstance(layer, self.keras.Model) and is_users(type(layer)):
                    makers[type(layer).__name__] = None
            elif _is_plain_lambda(layer):
                makers[layer.name] = lambda config, layer=layer: self._lambda(layer)
            else:
                base = TracedModel if isinstance(layer, self.keras.Model) else Traced
                made = type(type(layer).__name__, (base,), {"__module__": __name__})
                makers[layer.name] = lambda config, made=made, layer=layer: made(layer, config, self)
        return makers | self._given

    def graph(self, function: Callable[..., Any], types: list[Any], known: dict[str, Any], owner: Any = None) -> Model:
        """The tahr model for a function of Keras's tensors. It shares the layers in `known`, and adds the others."""
        configs = []
        for _ in range(2):
            inputs = [self.keras.Input(shape[1:], batch_size=shape[0], dtype=dtype) for shape, dtype in types]
            outputs = _tree.split(function(*inputs), lambda node: hasattr(node, "shape"))[0]
            traced = self.keras.Model(inputs, [self.keras.layers.Identity()(output) for output in outputs])
            configs.append(json.loads(traced.to_json()) | {"keras_version": self.keras.__version__})
        if _constants(configs[0]) != _constants(configs[1]):
            raise ValueError("It draws random numbers, which a trace would freeze.")
        inner = sublayers(owner) if owner else []
        graph = saving.model_from_config(configs[1], self._custom_objects, self.replacements(*inner) | known)
        names = {layer.name for layer in inner}
        known.update({layer.name: layer for layer in graph.layers if layer.name in names})
        return graph


@contextlib.contextmanager
def _weights_replaced(layer: Any, weights: list[Any], tensors: list[Any]) -> Iterator[None]:
    """Puts tensors in place of a layer's weights, so that a trace takes those as inputs and not as constants."""
    before = dict(vars(layer))
    try:
        for weight, tensor in zip(weights, tensors, strict=True):
            names = [name for name, value in before.items() if value is weight]
            if not names:
                raise ValueError(f"Its weight '{weight.name}' isn't an attribute of its own.")
            vars(layer).update(dict.fromkeys(names, tensor))
        yield
    finally:
        vars(layer).update(before)


class Traced(Layer):
    """A Keras layer of the user's, as the ops that it applies. It has that layer's class name, config and weights."""

    _is_traced = True

    def __init__(self, original: Any, config: dict[str, Any], tracer: Tracer) -> None:
        autocast = getattr(original, "autocast", True)
        super().__init__(
            name=original.name, trainable=original.trainable, dtype=original.dtype_policy, autocast=autocast
        )
        self.supports_masking = original.supports_masking
        own = "_trainable_variables" if tracer.is_keras3 else "_trainable_weights"
        weights = [*getattr(original, own), *getattr(original, "_non" + own)]
        vars(self).update(original=original, _config=config, _tracer=tracer, _weights=weights, _inner={}, _graphs={})
        if regularizer := self._stored(original, "activity_regularizer"):
            self.activity_regularizer = regularizer
        for index, weight in enumerate(weights):
            # Freezing a Keras layer marks its weights too, and thawing this one is to bring them back.
            trainable = weight.trainable or (not original.trainable and index < len(getattr(original, own)))
            self.add_weight(tuple(weight.shape), "zeros", dtype=weight.dtype, trainable=trainable,
                            name=weight.name, regularizer=self._stored(weight, "regularizer"),
                            constraint=self._stored(weight, "constraint"))  # fmt: skip
        # A model gives its shapes when it calls this layer, which finds the sublayers. Nothing calls the outermost one.
        shapes = list((getattr(original, "_build_shapes_dict", None) or {}).values())
        if isinstance(self, Model) and len(shapes) == 1 and not original._inbound_nodes:
            self.compute_output_shape(_tree.one_or_list([(None, *shape[1:]) for shape in shapes_of(shapes[0])]))

    def _stored(self, owner: Any, option: str) -> Any:
        value = getattr(owner, option, None)
        return value and getattr(self._tracer.keras, option.removeprefix("activity_") + "s").serialize(value)

    def call(self, *args: Any, training: bool = False) -> Any:
        tensors, template = _tree.split(args, ops.is_tensor)
        with _explained(f"{type(self).__name__} layer", self.name, "replacements"):
            if any(_core.tensor.mask(tensor) is not None for tensor in tensors) and self._reads_masks():
                raise ValueError("It uses a mask, which a trace doesn't have.")
            for mode in (True, False):
                key = (mode, *((tensor.shape, tensor.dtype) for tensor in tensors))
                if key not in self._graphs:
                    self._graphs[key] = self._trace(template, list(key[1:]), mode)
        graph, structure = self._graphs[(training, *key[1:])]
        weights = [weight[None] for weight in _core.layer.own_weights(self)]
        outputs = _core.layer.call_body(graph, tensors + weights, {"training": training})
        return _tree.join(structure, outputs)

    def _reads_masks(self) -> bool:
        original = self.original
        takes_mask = "mask" in inspect.signature(getattr(original, "function", original.call)).parameters
        return takes_mask or is_users(type(original).compute_mask)

    def _makes_mask(self, inputs: Any) -> bool:
        original = self.original
        if not is_users(type(original).compute_mask) and getattr(original, "mask", None) is None:
            return False
        return bool(_tree.split(original.compute_mask(inputs, None), lambda node: hasattr(node, "shape"))[0])

    def _trace(self, template: Any, types: list[Any], training: bool) -> tuple[Model, Any]:
        original, count = self.original, len(types)
        options = {"training": training} if "training" in inspect.signature(original.call).parameters else {}
        structures = []

        def function(*inputs: Any) -> Any:
            with _weights_replaced(original, self._weights, [weight[0] for weight in inputs[count:]]):
                result = original.call(*_tree.join(template, inputs[:count]), **options)
            if self._makes_mask(_tree.join(template, inputs[:count])[0]):
                raise ValueError("Its compute_mask makes a mask, which a trace doesn't have.")
            structures.append(_tree.split(result, lambda node: hasattr(node, "shape"))[1])
            return result

        types = types + [((None, *weight.shape), weight.value.dtype) for weight in _core.layer.own_weights(self)]
        return self._tracer.graph(function, types, self._inner, original), structures[0]

    def get_config(self) -> dict[str, Any]:
        return dict(self._config)

    def _on_sublayers_by_key(self) -> dict[str, Any]:
        return {}

    def _on_sublayers(self) -> dict[str, Any]:
        """Under the names of the original's attributes, by which Keras stores their weights."""
        found = {}
        for name, value in vars(self.original).items():
            counts: dict[str, int] = {}
            if name in ("_layers", "_operations", "_self_tracked_trackables"):
                continue
            is_list = isinstance(value, list | tuple | dict)
            for item in (value.values() if isinstance(value, dict) else value) if is_list else [value]:
                if isinstance(item, self._tracer.keras.layers.Layer) and item.name in self._inner:
                    found[f"{name}/{numbered(item, counts)}" if is_list else name] = self._inner[item.name]
        return stored_names(found) if isinstance(self, Model) else found


class TracedModel(Traced, Model):  # type: ignore[misc]
    """The same for a subclassed Keras model."""

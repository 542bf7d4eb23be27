"""Brings along any layer of a Keras model on the tahr backend, where its own code already gives tahr's ops."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from tahr import _core, _tree, layers, ops
from tahr._declared import OPS
from tahr._keras_audit import audit_layer, overrides
from tahr._layer import Layer
from tahr._parts import numbered
from tahr._tensor import Variable
from tahr._tracing import is_users, sublayers, users_functions
from tahr.errors import InputError
from tahr.losses import Loss
from tahr.models import Model


def runs_on_tahr(model: Any) -> bool:
    trainer = sys.modules.get("keras_tahr.src.trainer")
    return trainer is not None and isinstance(model, trainer.Trainer)


class Adopter:
    """Decides which of a model's layers keep their Keras code, and makes one tahr layer for each."""

    def __init__(self, keras: Any, custom_objects: dict[str, Any], given: dict[str, Any]) -> None:
        self.keras, self._custom_objects, self._given = keras, custom_objects, given
        self.originals: dict[str, Any] = {}
        # By the id of each Keras variable and layer.
        self.copies: dict[int, Variable] = {}
        self._roots: list[Any] = []
        self._adopted: dict[int, Adopted] = {}

    def functions(self, model: Any, compiled: list[Any]) -> dict[str, Any]:
        self.originals = users_functions(model, compiled, self._custom_objects)
        return self.originals | dict(_loss_classes(compiled, self.keras)) | self._custom_objects

    def replacements(self, model: Any, is_whole: bool = False) -> dict[str, Any]:
        """With `is_whole`, even the layers that tahr has keep Keras's code."""
        roots = [model] if is_whole else list(self._code_in(model))
        # A layer that such code holds may stand in the model's own graph too, and must be one layer in both places.
        held = {id(layer) for root in roots for layer in root._flatten_layers()}
        makers: dict[str, Any] = {}
        by_name: dict[str, Any] = {}
        for layer in self._described(model, held):
            if by_name.setdefault(layer.name, layer) is not layer and held & {id(layer), id(by_name[layer.name])}:
                raise InputError(f"Two layers are named '{layer.name}', and one has code of its own. Rename one.")
            if id(layer) in held:
                makers[layer.name] = lambda config, layer=layer: self.adopted(layer)
        self._roots = [layer for name, layer in by_name.items() if name in makers]
        return makers | self._given

    def _described(self, layer: Any, held: set[int]) -> Iterator[Any]:
        """The layers that the model's file names."""
        yield layer
        if id(layer) not in held and isinstance(layer, self.keras.Model):
            for inner in layer.layers:
                yield from self._described(inner, held)

    def _code_in(self, layer: Any) -> Iterator[Any]:
        if {layer.name, type(layer).__name__} & {*self._given, *self._custom_objects}:
            return
        if not self._has_counterpart(layer):
            yield layer
        elif isinstance(layer, self.keras.Model):
            for inner in layer.layers:
                yield from self._code_in(inner)

    def _has_counterpart(self, layer: Any) -> bool:
        is_model = isinstance(layer, self.keras.Model)
        parts = [layer] if is_model else layer._flatten_layers()
        if any(is_users(type(part)) or type(part).__name__ == "Lambda" for part in parts):
            return False
        try:
            for part in parts:
                audit_layer(part, self.keras)
            if not is_model:
                layers.deserialize(self.keras.layers.serialize(layer), self.originals | self._custom_objects)
        except (InputError, TypeError):
            return False
        return True

    def save(self, model: Any, path: str) -> None:
        """An adopted layer needs only its name in the file, so its own `get_config` may lack that, or fail."""
        for layer in self._roots:
            vars(layer)["get_config"] = functools.partial(dict, name=layer.name)
        try:
            model.save(path)
        finally:
            for layer in self._roots:
                del vars(layer)["get_config"]

    def adopted(self, original: Any) -> "Adopted":
        if id(original) not in self._adopted:
            base = AdoptedModel if isinstance(original, self.keras.Model) else Adopted
            made = type(type(original).__name__, (base,), {"__module__": __name__})
            self._adopted[id(original)] = made(original, self)
        return self._adopted[id(original)]


class AdoptedLoss(Loss):
    """A Keras loss that runs its own `call`."""

    _keras_class: Any

    def __init__(self, **config: Any) -> None:
        self._original = self._keras_class.from_config(config)
        super().__init__(name=self._original.name, reduction=self._original.reduction)

    def get_config(self) -> dict[str, Any]:
        return dict(self._original.get_config())


def _loss_classes(compiled: list[Any], keras: Any) -> Iterator[tuple[str, type]]:
    """For the classes of Keras's and of the user's that tahr lacks."""
    for kind in {type(each) for each in compiled if isinstance(each, keras.Loss)}:
        is_lacking = is_users(kind) or not _core.registry.contains("loss", kind.__name__)
        if is_lacking and kind.__call__ is keras.Loss.__call__:
            members = {"_keras_class": kind, "call": lambda self, *pair: self._original.call(*pair)}
            yield kind.__name__, type(kind.__name__, (AdoptedLoss,), members | {"__module__": kind.__module__})


@contextlib.contextmanager
def _with_attributes(owner: Any, **values: Any) -> Iterator[None]:
    before = {name: vars(owner)[name] for name in values}
    vars(owner).update(values)
    try:
        yield
    finally:
        vars(owner).update(before)


def _as_function(keras_object: Any) -> Any:
    """tahr's layers refuse Keras's objects, which work only on this backend."""
    return None if keras_object is None else lambda weight: keras_object(weight)


class Adopted(Layer):
    """A Keras layer that runs its own code, on copies of its variables. It has that layer's class name and config."""

    _is_traced = True

    @classmethod
    def _overrides(cls, *methods: str) -> bool:
        """What this class defines is the user's code by proxy."""
        return any(name in vars(Adopted) for name in methods)

    def __init__(self, original: Any, adopter: Adopter) -> None:
        # Keras's layer does its own casting.
        super().__init__(name=original.name, trainable=original.trainable, dtype="float32", autocast=False)
        vars(self).update(original=original, _adopter=adopter, _masks=[])
        for weights, can_train in ((original._trainable_variables, True), (original._non_trainable_variables, False)):
            for weight in (each for each in weights if id(each) not in adopter.copies):
                # Freezing a Keras layer marks its weights too, and thawing this one is to bring them back.
                trainable = weight.trainable or (can_train and not original.trainable)
                copy = self.add_weight(weight.shape, "zeros", weight.dtype, trainable=trainable, name=weight.name,
                                       regularizer=_as_function(weight.regularizer),
                                       constraint=_as_function(weight.constraint), autocast=False)  # fmt: skip
                adopter.copies[id(weight)] = copy.assign(weight)
        for generator in original._seed_generators:
            adopter.copies.setdefault(id(generator.state), Variable(generator.state, trainable=False))
        vars(self)["_inner"] = [adopter.adopted(layer) for layer in sublayers(original)]
        self._follow_parts()

    @contextlib.contextmanager
    def _on_copies(self) -> Iterator[None]:
        """Inside, the Keras layer has this one's variables, and is frozen where this one is."""
        with contextlib.ExitStack() as stack:
            for layer in self.original._flatten_layers():
                stack.enter_context(_with_attributes(layer, _trainable=self._adopter.adopted(layer).trainable))
            for variable in self.original.variables:
                if (copy := self._adopter.copies.get(id(variable))) is not None:
                    stack.enter_context(_with_attributes(variable, _storage=copy, _trainable=copy.trainable))
            yield

    def call(self, *args: Any, training: bool = False, **kwargs: Any) -> Any:
        inputs = _tree.split((args, kwargs), ops.is_tensor)[0]
        for x in inputs:
            x._keras_mask = _core.tensor.mask(x)
        try:
            return self._call_original(args, kwargs | {"training": training})
        except Exception:
            if not _core.layer.is_probing():
                raise
        # Shapes are inferred without masks, and this layer may count on one.
        for x in inputs:
            x._keras_mask = OPS["ones"](x.shape[:2], "bool")
        return self._call_original(args, kwargs | {"training": training})

    def _call_original(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._on_copies():
            result = self.original(*args, **kwargs)
            self.add_loss([loss for layer in self.original._flatten_layers() for loss in layer._get_own_losses()])
        self.original._clear_losses()
        self._masks[:] = [getattr(x, "_keras_mask", None) for x in _tree.split(result, ops.is_tensor)[0]]
        return result

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return self._masks

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        with self._on_copies():
            self.original.save_own_variables(store)
            store.update({key: ops.convert_to_numpy(value) for key, value in store.items()})

    def load_own_variables(self, store: Mapping[str, Any]) -> None:
        with self._on_copies():
            self.original.load_own_variables(store)

    def _on_loads_own_variables(self) -> bool:
        """A file may have no group for a layer that stores nothing."""
        return bool(_core.layer.own_weights(self)) or "load_own_variables" in overrides(self.original)

    def get_config(self) -> dict[str, Any]:
        return dict(self._adopter.keras.saving.serialize_keras_object(self.original)["config"])

    def get_build_config(self) -> Any:
        return self.original.get_build_config()

    def build_from_config(self, config: Mapping[str, Any]) -> None:
        """It has had its weights from the start."""

    def _on_sublayers_by_key(self) -> dict[str, Any]:
        return {}

    def _on_sublayers(self) -> dict[str, Any]:
        """Under the paths by which Keras stores their weights."""
        paths: dict[int, tuple[str, Any]] = {}

        def visit(path: str, value: Any) -> None:
            if isinstance(value, self._adopter.keras.Layer) and value is not self.original:
                paths.setdefault(id(value), (path, self._adopter.adopted(value)))
            elif isinstance(value, list | tuple | dict):
                counts: dict[str, int] = {}
                for item in value.values() if isinstance(value, dict) else value:
                    visit(f"{path}/{numbered(item, counts)}", item)

        for name, value in importlib.import_module("keras.src.saving.saving_lib")._walk_saveable(self.original):
            visit(name, value)
        # In the order of Keras's weights, by which an optimizer's state is stored.
        places = {id(layer): at for at, layer in enumerate(sublayers(self.original))}
        return dict(paths[key] for key in sorted(paths, key=lambda key: places.get(key, len(places))))


class AdoptedModel(Adopted, Model):  # type: ignore[misc]
    """The same for a subclassed Keras model."""

    def predict_step(self, data: Any) -> Any:
        if "predict_step" not in overrides(self.original):
            return super().predict_step(data)
        with self._on_copies():
            return self.original.predict_step(data)

    def _on_own_call(self) -> str:
        return type(self).__name__

    def _on_has_own_steps(self) -> bool:
        return not {"train_step", "test_step", "compute_loss"}.isdisjoint(overrides(self.original))

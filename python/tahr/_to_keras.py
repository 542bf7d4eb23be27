"""Gives a model back to Keras, through Keras's own file format."""

import importlib
import json
import pathlib
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tahr import _core, saving
from tahr.errors import InputError

if TYPE_CHECKING:
    from tahr.models import Model

_STEPS = ("train_step", "test_step", "predict_step", "compute_loss", "compute_metrics")
_OWN_SETTINGS = "tahr_compile_config"


def update_rule(keras_model: Any) -> Any:
    optimizer = getattr(keras_model, "optimizer", None)
    return getattr(optimizer, "inner_optimizer", optimizer)


def counterparts(source: Any, copy: Any, is_chosen: Callable[[Any], bool]) -> list[Any]:
    """The weights of a model's fresh copy that stand for the chosen ones of its own."""
    if not any(map(is_chosen, source.trainable_weights)):
        return []
    pairs = list(zip(source.trainable_weights, copy.trainable_weights, strict=False))
    if not all(
        np.array_equal(np.asarray(own.numpy(), "float32"), other.numpy(), equal_nan=True) for own, other in pairs
    ):
        raise InputError(
            f"exclude_from_weight_decay can't come along, because tahr and Keras list the weights of '{source.name}' "
            "in different orders. Compile the model after converting it, and exclude the weights then."
        )
    return [other for own, other in pairs if is_chosen(own)]


def _require_all_settings(model: "Model", path: pathlib.Path) -> None:
    """A file has a second set of compile settings if Keras can't take them all."""
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("config.json"))
    own, offered = stored.get(_OWN_SETTINGS), stored["compile_config"]
    if not own or (offered and all(own.get(key) == offered.get(key) for key in ("metrics", "weighted_metrics"))):
        return
    raise _not_compilable(model, "one of its metrics" if offered else "its loss, its optimizer, or add_loss on a model")


def _not_compilable(model: "Model", lacking: str) -> InputError:
    return InputError(
        f"Keras can't compile '{model.name}' as it is: it lacks {lacking}. Pass Keras's version of a function or class "
        "of yours in custom_objects, or call to_keras(compile=False)."
    )


def to_keras(model: "Model", custom_objects: Mapping[str, Any] | None, compile: bool) -> Any:
    keras = importlib.import_module("keras")
    layers = _core.layer.flatten(model)
    originals = [layer.original for layer in layers if layer._is_traced]
    known = {type(original).__name__: type(original) for original in originals}
    known |= {**model._keras_functions, **(custom_objects or {})}
    for layer in layers:
        is_code = layer._calls and (not layer._body or layer._overrides("call"))
        if layer is model and not layer._is_traced and (steps := list(filter(layer._overrides, _STEPS))):
            if type(layer).__name__ not in known or layer._body:
                raise InputError(
                    f"'{model.name}' has its own {' and '.join(steps)}, which Keras can't run. To convert the layers "
                    "alone, use tahr.Model(inputs, outputs).to_keras()."
                )
        if is_code and not layer._is_traced and type(layer).__name__ not in known:
            raise ValueError(
                f"'{layer.name}' ({type(layer).__name__}) is written with tahr.ops, which Keras can't run. Pass a "
                f"Keras class for it: to_keras(custom_objects={{'{type(layer).__name__}': ...}})."
            )
    with tempfile.TemporaryDirectory() as folder:
        # A file keeps a loss from Keras unless its name is known. These stand-ins are never called.
        with saving.registered({name: lambda *_: None for name in known}, None):
            saving.save_for_code(model, path := pathlib.Path(folder, "model.keras"), compile)
        _require_all_settings(model, path)
        try:
            made = keras.models.load_model(str(path), custom_objects=known)
        except TypeError as error:
            keras.models.load_model(str(path), custom_objects=known, compile=False)
            raise _not_compilable(model, "a function or a class that it was compiled with") from error
    if made.compiled and (spared := counterparts(model, made, lambda weight: not _core.saving.decays(model, weight))):
        _spare_from_decay(update_rule(made), spared)
    return made


def _spare_from_decay(optimizer: Any, weights: list[Any]) -> None:
    """Keras allows this only before an optimizer has its state, and loading has given it that."""
    optimizer.built = False
    optimizer.exclude_from_weight_decay(weights)
    optimizer.built = True
    getattr(optimizer, "_weight_decay_by_var_key", {}).update({optimizer._var_key(weight): False for weight in weights})

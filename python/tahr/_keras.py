"""Takes over a live Keras model, through Keras's own file format."""

import importlib
import pathlib
import tempfile
from collections.abc import Mapping
from typing import Any

from tahr import saving
from tahr._adopting import Adopter, runs_on_tahr
from tahr._bound import wrong_type
from tahr._keras_audit import audit_layers, audit_training, compiled_objects
from tahr._to_keras import counterparts, update_rule
from tahr._tracing import Traced, Tracer
from tahr.models import Model


def library_of(model: Any) -> Any:
    for base in type(model).__mro__:
        library = base.__module__.partition(".")[0]
        if base.__name__ == "Model" and library in ("keras", "tf_keras"):
            return importlib.import_module(library)
    raise wrong_type("a model from keras, tf.keras or tf_keras", model)


def from_keras(
    model: Any,
    custom_objects: Mapping[str, Any] | None = None,
    replacements: Mapping[str, Any] | None = None,
) -> Model:
    """A tahr model with the layers, weights, compile settings and optimizer state of a live Keras model.

    With KERAS_BACKEND=tahr, every layer comes along. On another backend, a Lambda, a custom layer, or a loss or metric
    function does if Keras can trace it into ops. For any other, pass tahr's version in `replacements` (layers, by name
    or class) or `custom_objects`, as for `load_model`. A `train_step` or its like is refused by name.
    """
    if isinstance(model, Model):
        return model
    keras = library_of(model)
    if not model.built:
        raise ValueError(f"The Keras model '{model.name}' isn't built. Give it an Input, or call it on some data.")
    replaced = {*(custom_objects or {}), *(replacements or {})}
    audit_training(model, keras, replaced)
    if not runs_on_tahr(model):
        audit_layers(model, keras, replaced)
    tracer = (Adopter if runs_on_tahr(model) else Tracer)(keras, dict(custom_objects or {}), dict(replacements or {}))
    with tempfile.TemporaryDirectory() as folder:
        # Keras 2's .keras format came late, and its .h5 format serves every version.
        path = pathlib.Path(folder, "model.keras" if hasattr(keras, "ops") else "model.h5")
        functions, makers = tracer.functions(model, compiled_objects(model)), tracer.replacements(model)
        tracer.save(model, str(path))
        made = saving.load_model(path, functions, replacements=makers)
    if isinstance(made, Traced) and not made.built:
        raise ValueError(
            f"The shapes of the inputs of '{model.name}' aren't known. Wrap it: inputs = keras.Input(shape), and "
            "keras.Model(inputs, model(inputs))."
        )
    optimizer = update_rule(model)
    if made.compiled and getattr(optimizer, "weight_decay", None) and hasattr(optimizer, "_use_weight_decay"):
        # Keras 3.16 answers the older question only once the optimizer has its state.
        spares = getattr(optimizer, "_is_excluded_from_weight_decay", lambda w: not optimizer._use_weight_decay(w))
        if spared := counterparts(model, made, spares):
            made.optimizer.exclude_from_weight_decay(spared)
    made._keras_functions = tracer.originals
    return made

"""Finds what a live Keras model does beyond what its file and a trace of its `call` tell, and refuses it by name."""

import inspect
from collections.abc import Collection, Iterator
from typing import Any

from tahr import _tree
from tahr._tracing import is_code, is_users, sublayers
from tahr.errors import InputError

# These describe an object or make its state, and change nothing that it computes.
_DESCRIBING = {
    "build", "build_from_config", "compute_output_shape", "compute_output_spec", "from_config", "get_build_config",
    "get_config", "input_spec", "quantize", "summary", "supports_masking", "to_json",
}  # fmt: skip
# Keras calls these only on the outermost model.
_TRAINING = {
    "compile", "compile_from_config", "compute_loss", "compute_metrics", "evaluate", "fit", "get_compile_config",
    "get_metrics_result", "make_predict_function", "make_test_function", "make_train_function", "metrics", "predict",
    "predict_on_batch", "predict_step", "reset_metrics", "test_on_batch", "test_step", "train_on_batch", "train_step",
}  # fmt: skip

_REPLACE = "Write it with tahr.ops, and pass it: from_keras(model, {}={{'{}': ...}})."
_WRAP = (
    "To take over the layers alone, pass keras.Model(inputs, model(inputs)). A tahr.Model subclass around the result "
    "can have steps of its own."
)


def overrides(value: Any) -> list[str]:
    """The methods and properties of Keras's that the user's class, or the object itself, has its own of."""
    kerass = [base for base in type(value).__mro__[:-1] if not is_users(base)]
    own = [item for base in type(value).__mro__[:-1] if is_users(base) for item in vars(base)]
    own += [name for name, item in vars(value).items() if inspect.isroutine(item) and is_users(item)]

    def is_kerass(name: str) -> bool:
        is_special = name.startswith("__") and name != "__call__"
        defined = [vars(base)[name] for base in kerass if name in vars(base)]
        return not is_special and any(inspect.isfunction(item) or isinstance(item, property) for item in defined)

    return sorted(set(filter(is_kerass, own)) - _DESCRIBING)


def _refuse(subject: str, found: list[str], advice: str) -> None:
    if found:
        raise InputError(f"{subject} has its own {' and '.join(found)}, which from_keras can't bring along. {advice}")


def _changed_settings(layer: Any) -> Iterator[str]:
    """What was set on a built-in layer or its weights after they were made, and so isn't as its config says."""
    for weight in getattr(layer, "_trainable_variables", ()):
        if weight.trainable != layer.trainable:
            yield f"'trainable' for the weight '{weight.name}'"
        for kind in ("regularizer", "constraint"):
            actual, stated = getattr(weight, kind), {k: v for k, v in vars(layer).items() if k.endswith(kind)}
            is_stated = actual is None or any(actual is each for each in stated.values())
            if not is_stated or stated.get(f"{weight.name}_{kind}", actual) is not actual:
                yield f"{kind} for the weight '{weight.name}'"


def _subject(layer: Any) -> str:
    return f"'{layer.name}' ({type(layer).__name__})"


def audit_layer(layer: Any, keras: Any) -> None:
    subject = _subject(layer)
    advice = _REPLACE.format("replacements", layer.name)
    is_model = isinstance(layer, keras.Model)
    found = overrides(layer)
    # A trace obeys the class's `call`. One that is set on the object isn't seen.
    is_described = any(base.__name__ in ("Functional", "Sequential") for base in type(layer).__mro__)
    is_traced = is_code(layer) and "call" not in vars(layer) and not is_described
    obeyed = {"call", "compute_mask"} if is_traced else set()
    _refuse(subject, [name for name in found if name not in obeyed | (_TRAINING if is_model else set())], advice)
    if is_code(layer) and not is_model:
        _refuse(subject, [f"metric '{each.name}'" for each in getattr(layer, "_metrics", ())], advice)
    if is_model and not is_code(layer) and getattr(layer, "activity_regularizer", None):
        _refuse(subject, ["activity_regularizer"], "End it with an ActivityRegularization layer instead.")
    if not is_code(layer):
        _refuse(
            subject, list(_changed_settings(layer)), "Give that to the layer's constructor, or freeze the whole layer."
        )


def compiled_objects(model: Any) -> list[Any]:
    """The losses and metrics that `compile` got."""
    metrics = getattr(model, "_compile_metrics", None) or getattr(model, "compiled_metrics", None)
    given = [getattr(model, "loss", None), *(getattr(metrics, f"_user_{x}metrics", None) for x in ("", "weighted_"))]
    return list(_tree.split(given, callable)[0])


def audit_layers(model: Any, keras: Any, replaced: Collection[str]) -> None:
    """Raises for the first thing that a trace would compute otherwise. The names in `replaced` are passed over."""
    code: dict[str, Any] = {}
    pending = [model]
    while pending:
        layer = pending.pop()
        if layer.name in replaced or type(layer).__name__ in replaced:
            continue
        audit_layer(layer, keras)
        if is_code(layer) and code.setdefault(layer.name, layer) is not layer:
            raise InputError(f"Two layers with code of their own are named '{layer.name}'. Give each its own name.")
        pending += sublayers(layer)


def audit_training(model: Any, keras: Any, replaced: Collection[str]) -> None:
    """The same for the model's steps, and for what it was compiled with."""
    if model.name not in replaced and type(model).__name__ not in replaced:
        _refuse(_subject(model), [name for name in overrides(model) if name in _TRAINING], _WRAP)
    for each in [*compiled_objects(model), getattr(model, "optimizer", None)]:
        name = type(each).__name__
        if not hasattr(each, "get_config") or name in replaced:
            continue
        advice = _REPLACE.format("custom_objects", name)
        # A loss or an optimizer that tahr lacks is refused when it is used. A metric would just be missing.
        if is_users(type(each)) and isinstance(each, keras.metrics.Metric):
            _refuse(f"The model's metric '{each.name}'", [f"class {name}"], advice)
        if is_users(type(each)):
            continue
        _refuse(f"The model's {name}", overrides(each), advice)
        _refuse(f"The model's {name}", _unsaved_options(each), "Keras doesn't save it. Compile tahr's model instead.")


def _unsaved_options(measure: Any) -> list[str]:
    """Those of a loss or a metric that its config lacks, such as Huber's delta in older versions."""
    given = getattr(measure, "_fn_kwargs", {})
    unsaved = given.keys() - measure.get_config().keys() if given else ()
    return sorted(
        key for key in unsaved if given[key] != type(measure).from_config(measure.get_config())._fn_kwargs[key]
    )

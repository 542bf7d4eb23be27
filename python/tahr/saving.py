"""Models in files, and objects as configs. Loading never runs code from a file."""

import contextlib
import os
import pathlib
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from tahr import _core
from tahr._bound import Bound, from_json, handle_of, to_json, wrong_type
from tahr._calls import STORED_CALLS
from tahr._derived import Configured, built_in_class
from tahr._policy import DTypePolicy, with_named_policy
from tahr.errors import FileError

if TYPE_CHECKING:
    from tahr.models import Model

Path: TypeAlias = str | os.PathLike[str]
Objects: TypeAlias = Mapping[str, Any] | None

_FUNCTION_KINDS = ("activation", "initializer", "regularizer", "constraint", "loss", "metric")
_custom_objects: dict[str, Any] = {}
# The custom objects, and the registries that they are put into, belong to the whole process.
_lock = threading.RLock()


def get_custom_objects() -> dict[str, Any]:
    """The classes and functions of yours that loading can find, by name."""
    return _custom_objects


@contextlib.contextmanager
def custom_object_scope(custom_objects: Objects) -> Iterator[None]:
    """Inside, loading finds these classes and functions too."""
    with _lock:
        before = dict(_custom_objects)
        _custom_objects.update(custom_objects or {})
        try:
            yield
        finally:
            _custom_objects.clear()
            _custom_objects.update(before)


def register_keras_serializable(package: str = "Custom", name: str | None = None) -> Callable[[Any], Any]:
    """A decorator for a class or function that saved models should find without `custom_objects`."""

    def register(value: Any) -> Any:
        value._registered_name = f"{package}>{name or value.__name__}"
        _custom_objects[value._registered_name] = _custom_objects[value.__name__] = value
        return value

    return register


def serialize_keras_object(value: Any) -> Any:
    """Keras's stored form of a layer, optimizer, loss or the like."""
    return from_json(to_json(value))


def deserialize(kind: str, stored: Any, custom_objects: Objects = None) -> Any:
    """An object of one kind, such as "layer", from its name or its stored form."""
    if not isinstance(stored, str | Mapping):
        raise wrong_type(f"the name or the config of a {kind}", stored)
    name, config = (stored, {}) if isinstance(stored, str) else (stored["class_name"], stored.get("config") or {})
    if name == "function":
        name, config = config, {}
    with custom_object_scope(custom_objects):
        found = _custom_objects.get(name)
        if found is None and kind == "layer" and name in ("Functional", "Sequential", "Model"):
            return model_from_config(stored)
        if found is None and kind == "activation":
            is_layer = isinstance(stored, Mapping) and stored["class_name"] != "function"
            activations: Any = Bound._kinds[kind]
            return deserialize("layer", stored) if is_layer else activations._built_in_function(name)
        found = found or built_in_class(kind, name)
        return found.from_config(config) if isinstance(found, type) else found  # type: ignore[attr-defined]


def deserialize_keras_object(config: Any, custom_objects: Objects = None) -> Any:
    """The object for what `serialize_keras_object` gave."""
    if not isinstance(config, Mapping) or "class_name" not in config:
        return config
    module = str(config.get("module")).removeprefix("keras.")
    kinds = [kind for kind, served in Bound._kinds.items() if getattr(served, "_keras_module", "") == module]
    kind = "activation" if config["class_name"] == "function" else kinds[0] if kinds else "layer"
    return deserialize(kind, config, custom_objects)


def deserialize_nested(value: Any) -> Any:
    """An option's value, with objects in place of stored ones."""
    if isinstance(value, list):
        return [deserialize_nested(item) for item in value]
    if not isinstance(value, Mapping) or "class_name" not in value:
        return value
    if value["class_name"] == "__tuple__":
        return tuple(deserialize_nested(value["config"]["value"]))
    return value["config"]["value"] if value["class_name"].startswith("__") else deserialize_keras_object(value)


def _maker(replacement: Any) -> Callable[[Any], Any]:
    def make(config: dict[str, Any]) -> Any:
        if replacement is None:
            return None
        calls = config.pop(STORED_CALLS, [])
        config = with_named_policy(config)
        is_layer_class = isinstance(replacement, type) and getattr(replacement, "_kind", "") == "layer"
        # A class that isn't told its policy would take the global one.
        is_untold = is_layer_class and not (replacement._takes("dtype") and "dtype" in config)
        policy = config.pop("dtype", "float32") if is_untold else None
        made: Any = (
            replacement if isinstance(replacement, Bound) else getattr(replacement, "from_config", replacement)(config)
        )
        if policy and made.dtype_policy == DTypePolicy() and not made.weights:
            made.dtype_policy = policy
        if calls and getattr(made, "_calls", None):
            made._calls.restore(calls)
        return made

    return make


@contextlib.contextmanager
def registered(custom_objects: Objects, replacements: Objects) -> Iterator[dict[str, Any]]:
    """Makes the custom objects known to C++, and gives the makers of layers."""
    makers = {}
    with custom_object_scope(custom_objects), contextlib.ExitStack() as undo:
        for name, value in _custom_objects.items():
            is_object = isinstance(value, Configured) or (isinstance(value, type) and issubclass(value, Configured))
            if is_object and value._kind == "layer":
                makers[name] = _maker(value)
                continue
            if not is_object and (isinstance(value, type) or not callable(value)):
                raise wrong_type(f"a function, or a subclass of one of tahr's classes, as '{name}'", value.__mro__[1]
                                 if isinstance(value, type) else value)  # fmt: skip
            for kind in [value._kind] if is_object else _FUNCTION_KINDS:

                def make(config: Any, kind: str = kind, value: Any = value) -> Any:
                    return handle_of(kind, _maker(value)(config or {}) if isinstance(value, type) else value)

                undo.callback(_core.registry.undo, _core.registry.extend(kind, name, make))
        yield makers | {name: _maker(value) for name, value in (replacements or {}).items()}


def load_model(
    filepath: Path,
    custom_objects: Objects = None,
    compile: bool = True,
    safe_mode: bool = True,
    replacements: Objects = None,
) -> "Model":
    """Opens a .keras or .h5 file from Keras 2.0 or later. It runs no code from the file, whatever `safe_mode` is.

    `custom_objects` has your classes and functions, by name. `replacements` stands in for layers that tahr can't make,
    such as a Lambda: each key is a layer's name or class, and each value a layer, or a function from a config to one.
    None opens a functional model of the author's own class as a plain one.
    """
    with registered(custom_objects, replacements) as makers:
        model: Model = _core.saving.load_model(os.fspath(filepath), compile, makers)
        if compile and model.compiled:
            model._finish_loading()
        return model


def model_from_config(config: Any, custom_objects: Objects = None, replacements: Objects = None) -> "Model":
    """A model with fresh weights, from its stored form."""
    with registered(custom_objects, replacements) as makers:
        return _core.saving.from_config(config, makers)


def writable(filepath: Path, overwrite: bool) -> str:
    """The path, unless a file is there that must stay."""
    if not overwrite and os.path.exists(filepath):
        raise FileError(f"'{filepath}' exists, and overwrite is False.")
    return os.fspath(filepath)


def save_model(model: "Model", filepath: Path, overwrite: bool = True, include_optimizer: bool = True) -> None:
    """The ending chooses the format: ".keras" or ".h5". The file is replaced whole or not at all."""
    _core.saving.save_model(model, writable(filepath, overwrite), include_optimizer, True)


def load_safetensors(filepath: Path) -> dict[str, Any]:
    """The arrays of a .safetensors file by name, or of all those that a .safetensors.index.json lists."""
    return dict(_core.saving.load_safetensors(os.fspath(filepath)))


def save_safetensors(filepath: Path, arrays: Mapping[str, Any]) -> None:
    """Writes `arrays` by name. For a model's weights, give `save_weights` a path that ends in .safetensors."""
    _core.saving.save_safetensors(os.fspath(filepath), arrays)


def save_checkpoint(model: "Model", filepath: Path) -> None:
    """Writes a .keras file that also holds the random state, the layers' states and every optimizer's state."""
    _core.saving.save_checkpoint(model, os.fspath(filepath))


def restore_checkpoint(model: "Model", filepath: Path) -> None:
    """Gives a model that your code built the state in a checkpoint. A different model is refused."""
    _core.saving.restore_checkpoint(model, os.fspath(filepath))


def save_for_code(model: "Model", path: pathlib.Path, include_optimizer: bool = True) -> None:
    """For a reader that has the model's classes, and so needs no graphs of them."""
    _core.saving.save_model(model, os.fspath(path), include_optimizer, False)


def to_bytes(model: "Model") -> bytes:
    """The model as the contents of a .keras file."""
    with tempfile.TemporaryDirectory() as folder:
        save_for_code(model, path := pathlib.Path(folder, "model.keras"))
        return path.read_bytes()


def from_bytes(content: bytes, custom_objects: Objects = None) -> "Model":
    """Opens what `to_bytes` gave."""
    with tempfile.TemporaryDirectory() as folder:
        (path := pathlib.Path(folder, "model.keras")).write_bytes(content)
        return load_model(path, custom_objects)

"""What initializers, regularizers, constraints, schedules and activations have in common."""

from collections.abc import Mapping
from typing import Any

from tahr import _core
from tahr._bound import function_config, lent, wrong_type
from tahr._core import Handle
from tahr._derived import Configured
from tahr._tensor import Tensor
from tahr._watched import Watched
from tahr.saving import deserialize


class Function(Watched, Configured):
    """A function of a tensor, with a config."""

    _native: Handle

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if self._built_in:
            self._made_from = self._options(args, kwargs)
            self._native = self._create(self._made_from)

    def __call__(self, x: Any) -> Tensor:
        if not self._built_in:
            raise NotImplementedError(f"{type(self).__name__} must define __call__.")
        result: Tensor = _core.function.apply(self._native, x)
        return result

    def get_config(self) -> dict[str, Any]:
        if self._is_built_in():
            return dict(_core.function.config(self._native)["config"])
        return super().get_config()

    def __getattr__(self, name: str) -> Any:
        if "_native" in vars(self) and name in (config := _core.function.config(self._native)["config"]):
            return config[name]
        raise AttributeError(f"{type(self).__name__} has no attribute '{name}'.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_" and "_native" in vars(self) and name in _core.function.config(self._native)["config"]:
            if self._is_built_in():
                raise AttributeError(f"The option '{name}' of {self._built_in} can't change. Make a new one.")
            self._made_from = vars(self).get("_made_from", {}) | {name: value}
            self._native = self._create(self._made_from)
            _core.layer.note_late_setting()
        super().__setattr__(name, value)

    def _get_handle(self) -> Handle:
        return self._native if self._is_built_in() else self._custom(self._serialize(), self)

    @classmethod
    def _custom(cls, config: Any, function: Any) -> Handle:
        # A constraint belongs to a variable, which may outlive the layer.
        handle: Handle = _core.function.custom(
            cls._kind, config, function if cls._kind == "constraint" else lent(function)
        )
        return handle

    @classmethod
    def _convert(cls, value: Any) -> Handle:
        if isinstance(value, str | Mapping):
            return cls._get(value)._get_handle()
        if isinstance(value, type) and issubclass(value, cls):
            return value()._get_handle()
        if not callable(value) or type(value).__module__.startswith(("keras.", "tf_keras.")):
            raise wrong_type(f"a name, a function or a tahr {cls._kind}", value)
        return cls._custom(function_config(value), value)

    @classmethod
    def _get(cls, identifier: Any) -> Any:
        """The object for a name or a stored config. An object or a function is itself."""
        if isinstance(identifier, str | Mapping):
            return deserialize(cls._kind, identifier)
        if identifier is not None:
            identifier._get_handle() if isinstance(identifier, cls) else cls._convert(identifier)
        return identifier() if isinstance(identifier, type) else identifier

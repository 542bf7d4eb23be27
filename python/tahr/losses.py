"""Keras's losses, as classes and as functions."""

from collections.abc import Callable, Mapping
from typing import Any

from tahr import _core, saving
from tahr._bound import dtype_name, function_config, lent, wrong_type
from tahr._core import Handle
from tahr._derived import Configured, derive, fields
from tahr._tensor import Tensor
from tahr._typing import Self


class Loss(Configured, kind="loss"):
    """What training lowers. Subclass it and define `call(y_true, y_pred)`, which gives a value for each row."""

    _keras_module = "losses"
    _native: Handle
    name: str
    reduction: str
    dtype = "float32"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if self._built_in:
            options = self._options(args, kwargs)
            if options.get("reduction", "") is None:
                options["reduction"] = "none"
            self._bind(self._create(options))
        else:
            self._name_own(*args, **kwargs)

    def _name_own(
        self, name: str | None = None, reduction: str | None = "sum_over_batch_size", dtype: Any = None
    ) -> None:
        if dtype is not None and dtype_name(dtype) not in ("float32", "float64"):
            raise ValueError(f"{type(self).__name__} has dtype={dtype!r}, and tahr's losses compute in float32.")
        self.name = name or _core.registry.snake_case(type(self).__name__)
        self.reduction = reduction or "none"

    def _bind(self, handle: Handle) -> None:
        vars(self).update(_native=handle, name=_core.loss.name(handle), reduction=_core.loss.reduction(handle))

    def __setattr__(self, name: str, value: Any) -> None:
        stored = _core.loss.config(self._native) if "_native" in vars(self) and self._built_in else None
        options = stored["config"] if isinstance(stored, dict) else {}
        if stored and name in ("name", "reduction"):
            self._bind(self._create(options | {name: value or "none"}))
        elif name in options and self._is_built_in():
            raise AttributeError(f"The option '{name}' of the loss '{self.name}' can't change. Make a new one.")
        else:
            super().__setattr__(name, value)

    def _get_handle(self) -> Handle:
        handle = self._reducing_handle()
        return _core.loss.with_call(handle, lent(self)) if self._overrides("__call__") else handle

    def _reducing_handle(self) -> Handle:
        """It does what the base's `__call__` does."""
        if not self._overrides("call", "__call__") and "call" not in vars(self) and "_native" in vars(self):
            return self._native
        if "reduction" not in vars(self):
            return super()._get_handle()
        handle: Handle = _core.loss.custom(self._serialize(), self.name, lent(self.call), self.reduction or "none")
        return handle

    @classmethod
    def _class_for(cls, handle: Handle) -> type[Self]:
        config = _core.loss.config(handle)
        name = config["class_name"] if isinstance(config, dict) else config
        known = _core.registry.canonical("loss", name) if _core.registry.contains("loss", name) else ""
        return cls._built_in_classes.get(("loss", known), cls)

    @classmethod
    def _convert(cls, value: Any) -> Handle:
        handle: Handle
        if isinstance(value, Tensor):
            return _core.loss.of_tensor(value)
        if isinstance(value, str | Mapping):
            is_known = isinstance(value, str) and value not in saving.get_custom_objects()
            return _core.loss.named(value) if is_known else cls._handle_for(get(value))
        if not callable(value) or isinstance(value, type) or is_from_keras(value):
            raise wrong_type("a name such as 'mse', a function of (y_true, y_pred), or a tahr loss", value)
        if is_built_in_function(value, globals()):
            handle = _core.loss.named(value.__name__)
        else:
            config = function_config(value)
            handle = _core.loss.custom(config, config["config"], lent(value), "sum_over_batch_size")
        return handle

    @classmethod
    def _handle_for(cls, value: Any) -> Handle:
        return value._get_handle() if isinstance(value, Loss) else cls._convert(value)

    def call(self, y_true: Any, y_pred: Any) -> Tensor:
        """The values before any weighting or reduction."""
        if "_native" not in vars(self):
            raise NotImplementedError(f"{type(self).__name__} must define call(y_true, y_pred).")
        return _core.loss.values(self._native, y_true, y_pred)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor:
        return _core.loss.call(self._reducing_handle(), y_true, y_pred, sample_weight)

    def get_config(self) -> dict[str, Any]:
        stored = _core.loss.config(self._native) if self._is_built_in() else None
        if isinstance(stored, dict):
            return dict(stored["config"])
        return ({} if self._overrides("get_config") else super().get_config()) | {
            key: getattr(self, key) for key in ("name", "reduction") if self._takes(key)
        }


def is_built_in_function(value: Any, module: Mapping[str, Any]) -> bool:
    """A function that wraps a built-in one has its name and its module too."""
    return module.get(getattr(value, "__name__", "")) is value


def is_from_keras(value: Any) -> bool:
    """Whether it is Keras's own object, which tahr can't call."""
    return str(getattr(value, "__module__", "")).startswith(("keras.", "tf_keras."))


def get(identifier: Any) -> Any:
    """The loss for a name or a stored config. A loss or a function is itself."""
    if isinstance(identifier, str) and callable(globals().get(identifier)) and identifier.islower():
        return globals()[identifier]
    return saving.deserialize("loss", identifier) if isinstance(identifier, str | Mapping) else identifier


def _as_function(name: str, class_name: str) -> Callable[..., Tensor]:
    names = [field.name for field in fields("loss", class_name) if field.name not in ("name", "reduction", "dtype")]

    def function(y_true: Any, y_pred: Any, *args: Any, **kwargs: Any) -> Tensor:
        loss: Loss = globals()[class_name](**dict(zip(names[: len(args)], args, strict=True)), **kwargs)
        return loss.call(y_true, y_pred)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The value of `{class_name}` for each row. It takes that class's options."
    return function


deserialize = get
serialize = saving.serialize_keras_object
derive(Loss, globals())
for _name in [*map(_core.registry.snake_case, _core.registry.names("loss")), "mse", "mae", "mape", "msle", "kld"]:
    globals()[_name] = _as_function(_name, _core.registry.canonical("loss", _name))
MSE, MAE, MAPE, MSLE, KLD = (globals()[name] for name in ("mse", "mae", "mape", "msle", "kld"))

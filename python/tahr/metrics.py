"""Keras's metrics."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tahr import _core, _tree, losses, saving
from tahr._bound import dtype_name, function_config, lent, object_for, wrong_type
from tahr._core import Handle
from tahr._derived import Configured, derive
from tahr._tensor import Tensor, Variable
from tahr._typing import Self


class Metric(Configured, kind="metric"):
    """A figure that is gathered over batches. A subclass makes its totals with `add_weight`, adds to them in
    `update_state(y_true, y_pred, sample_weight=None)`, and reads them in `result()`."""

    _keras_module = "metrics"
    # The built-in metric that a subclass derives from.
    _base: Handle | None = None
    _own: Sequence[Variable] = ()
    _dtype = "float32"
    # "up" or "down": the better way, for callbacks that watch the metric.
    _direction: str | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if not self._built_in:
            self._subclass(*args, **kwargs)
            return
        self._start(self._create(self._options(args, kwargs)))

    def _start(self, native: Handle) -> None:
        if not self._overrides("update_state", "result", "reset_state", "variables"):
            self._bind(native)
            return
        self._base = native
        self._subclass(name=_core.metric.name(native))
        _core.metric.set_higher_is_better(self._handle, _core.metric.higher_is_better(native))

    def _subclass(self, dtype: Any = None, name: str | None = None) -> None:
        self._own = []
        self._dtype = dtype_name(dtype or "float32")
        self._bind(_core.metric.subclass(self, name or _core.registry.snake_case(type(self).__name__), None))

    def _get_handle(self) -> Handle:
        handle = super()._get_handle()
        if self._direction in ("up", "down"):
            _core.metric.set_higher_is_better(handle, self._direction == "up")
        if "_own" in vars(self) and "_is_described" not in vars(self):
            self._is_described = True
            _core.metric.set_config(handle, self._serialize())
        return handle

    def __setattr__(self, name: str, value: Any) -> None:
        if "_handle" in vars(self) and "_own" not in vars(self):
            is_option = self._is_built_in() and name != "name" and name in self.get_config()
            if is_option or name in ("update_state", "result", "reset_state"):
                raise AttributeError(
                    f"'{name}' of the metric '{self.name}' can't change. Make a new one, or a subclass."
                )
        super().__setattr__(name, value)

    @classmethod
    def _class_for(cls, handle: Handle) -> type[Self]:
        config = _core.metric.config(handle)
        name = config["class_name"] if isinstance(config, dict) else ""
        return cls._built_in_classes.get(("metric", name), cls)

    @classmethod
    def _convert(cls, value: Any) -> Handle:
        handle: Handle
        if isinstance(value, Mapping) or (isinstance(value, str) and value in saving.get_custom_objects()):
            value = saving.deserialize("metric", value)
        if isinstance(value, Metric):
            handle = value._get_handle()
        elif isinstance(value, str):
            handle = _core.metric.named(value)
        elif isinstance(value, losses.Loss):
            handle = _core.metric.of_loss(value)
        elif not callable(value) or isinstance(value, type) or losses.is_from_keras(value):
            raise wrong_type("a name such as 'accuracy', a function of (y_true, y_pred), or a tahr metric", value)
        elif any(losses.is_built_in_function(value, module) for module in (globals(), vars(losses))):
            handle = _core.metric.named(value.__name__)
        else:
            handle = MeanMetricWrapper(value)._handle
        return handle

    @property
    def _native(self) -> Handle | None:
        return self._base if "_own" in vars(self) else self._handle

    @property
    def name(self) -> str:
        """What its score is reported under."""
        return str(_core.metric.name(self._handle))

    @name.setter
    def name(self, name: str) -> None:
        _core.metric.rename(self._handle, name)

    @property
    def dtype(self) -> str:
        """The type of its result."""
        return self._dtype

    @property
    def variables(self) -> list[Variable]:
        """The totals, with those of the variables and the metrics that are attributes."""
        held = [*self._own, *(_core.metric.variables(self._native) if self._native else ())]
        attributes = [value for name, value in vars(self).items() if name != "_given"]
        for part in _tree.split(attributes, lambda node: isinstance(node, Variable | Metric))[0]:
            held += [part] if isinstance(part, Variable) else part.variables
        return list({id(variable): variable for variable in held}.values())

    def add_weight(
        self, shape: Sequence[int] = (), initializer: Any = None, dtype: Any = None, name: str | None = None, **_: Any
    ) -> Variable:
        """Makes a total. `reset_state` sets it to zero."""
        total = Variable(initializer or "zeros", shape, dtype, trainable=False, name=name)
        self._own = [*self._own, total]
        return total

    add_variable = add_weight

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch: `(y_true, y_pred, sample_weight=None)`, or for Mean and Sum `(values, sample_weight=None)`."""
        if not self._native:
            raise NotImplementedError(f"{type(self).__name__} must define update_state.")
        (self._add if self._built_in in ("Mean", "Sum") else self._update)(*args, **kwargs)

    def _add(self, values: Any, sample_weight: Any = None) -> None:
        _core.metric.add(self._native, values, sample_weight)

    def _update(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        _core.metric.update_state(self._native, y_true, y_pred, sample_weight)

    def result(self) -> Tensor:
        """The score for all that it has seen since it was reset."""
        if not self._native:
            raise NotImplementedError(f"{type(self).__name__} must define result.")
        return _core.metric.result(self._native)

    def reset_state(self) -> None:
        """Forgets all that it has seen."""
        for total in self.variables if "_own" in vars(self) else ():
            total.assign(np.zeros(total.shape))
        if self._native:
            _core.metric.reset_state(self._native)

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        self.update_state(*args, **kwargs)
        return self.result()

    def get_config(self) -> dict[str, Any]:
        if self._is_built_in():
            return dict(_core.metric.config(self._handle)["config"])
        named = {"name": self.name} if self._takes("name") else {}
        return ({} if self._overrides("get_config") else super().get_config()) | named

    def _on_update(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None) -> None:
        is_wanted = sample_weight is not None or "sample_weight" in inspect.signature(self.update_state).parameters
        self.update_state(y_true, y_pred, **({"sample_weight": sample_weight} if is_wanted else {}))

    def _on_results(self) -> Mapping[str, Any]:
        result: Any = self.result()
        return result if isinstance(result, Mapping) else {"": result}

    def _on_variables(self) -> list[Variable]:
        return list(self.variables)

    def _on_copy(self) -> Self:
        args, kwargs = self._given
        return type(self)(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}>"


class MeanMetricWrapper(Metric):
    """The mean of a function of `(y_true, y_pred)`, which also gets `kwargs`."""

    def __init__(self, fn: Callable[..., Any], name: str | None = None, dtype: Any = None, **kwargs: Any) -> None:
        name = name or getattr(fn, "name", None) or function_config(fn)["config"]
        self._start(_core.metric.of_function(name, lent(functools.partial(fn, **kwargs))))
        if isinstance(fn, losses.Loss) or losses.is_built_in_function(fn, vars(losses)):
            _core.metric.set_higher_is_better(self._handle, False)
        if not kwargs and not self._base and inspect.isfunction(fn) and name == fn.__name__:
            # In a wrapper's config, Keras would take this name for the custom object too.
            _core.metric.set_config(self, function_config(fn))
        elif not kwargs and not self._base:
            stored = {
                "module": "keras.metrics",
                "class_name": "MeanMetricWrapper",
                "registered_name": "MeanMetricWrapper",
            }
            _core.metric.set_config(self, stored | {"config": {"name": self.name, "fn": fn}})


def binary_accuracy(y_true: Any, y_pred: Any, threshold: float = 0.5) -> Tensor:
    """The share of each row's predictions that are on the right side of the threshold."""
    return _values("BinaryAccuracy", y_true, y_pred, threshold=threshold)


def sparse_categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    """1 for each row whose likeliest class is its label."""
    return _core.metric.values(get("sparse_categorical_accuracy"), y_true, y_pred)


def categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    """1 for each row whose likeliest class is that of its one-hot target."""
    return _core.metric.values(get("categorical_accuracy"), y_true, y_pred)


def _values(class_name: str, y_true: Any, y_pred: Any, **options: Any) -> Tensor:
    return _core.metric.values(get({"class_name": class_name, "config": options}), y_true, y_pred)


def top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    """1 for each row whose one-hot target is among its `k` likeliest classes."""
    return _values("TopKCategoricalAccuracy", y_true, y_pred, k=k)


def sparse_top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    """1 for each row whose label is among its `k` likeliest classes."""
    return _values("SparseTopKCategoricalAccuracy", y_true, y_pred, k=k)


def pearson_correlation(y_true: Any, y_pred: Any, axis: int = -1) -> Tensor:
    """The terms whose mean along `axis` is Pearson's correlation."""
    return _values("PearsonCorrelation", y_true, y_pred, axis=axis)


def concordance_correlation(y_true: Any, y_pred: Any, axis: int = -1) -> Tensor:
    """The terms whose mean along `axis` is Lin's concordance correlation."""
    return _values("ConcordanceCorrelation", y_true, y_pred, axis=axis)


def get(identifier: Any) -> Metric:
    """The metric for a name, a stored config or a function. A metric is itself."""
    return identifier if isinstance(identifier, Metric) else object_for("metric", Metric._convert(identifier))


deserialize = get
serialize = saving.serialize_keras_object
derive(Metric, globals())
for _name, _function in vars(losses).items():
    _is_metric = _core.registry.contains("metric", _name) or _name in (
        "huber",
        "binary_focal_crossentropy",
        "categorical_focal_crossentropy",
    )
    if _name.islower() and callable(_function) and _is_metric:
        globals().setdefault(_name, _function)

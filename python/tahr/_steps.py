"""A model's steps and their parts, which a subclass overrides."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tahr import _core, _data, _frames, _matching, _texts, _tree
from tahr._bound import wrong_type
from tahr._data import Batch, Keys
from tahr._layer import STEP_METHODS, Layer
from tahr._tensor import Tensor, Variable, is_tensor_like
from tahr.metrics import Metric

# Keras's loops call these, and tahr's have no place for them.
_UNCALLED_METHODS = (
    "make_train_function", "make_test_function", "make_predict_function", "compute_loss_and_updates",
    "stateless_compute_loss", "_compute_loss",
)  # fmt: skip


@dataclasses.dataclass
class _Notes:
    # The templates of x, y and the weights, by `Keys.nesting`.
    nestings: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The template of what `predict_step` gives for such data.
    predicted: dict[str, Any] = dataclasses.field(default_factory=dict)
    tracked: list[Metric] = dataclasses.field(default_factory=list)
    is_in_step: bool = False
    # What `compute_loss` last gave, until `compute_metrics` reports it.
    loss: Tensor | None = None


def _noting_loss(compute_loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(compute_loss)
    def wrapper(self: "Steps", *args: Any, **kwargs: Any) -> Tensor:
        loss = self._step_notes.loss = compute_loss(self, *args, **kwargs)
        return loss

    return wrapper


class CompiledMetrics:
    """What `compile` got as `metrics` and `weighted_metrics`, as one entry of `model.metrics` in a step."""

    name = "compile_metrics"

    def __init__(self, model: "Steps") -> None:
        self._model = model

    @property
    def metrics(self) -> list[Metric]:
        return list(_core.steps.compiled_metrics(self._model).values())

    @property
    def variables(self) -> list[Variable]:
        return [variable for metric in self.metrics for variable in metric.variables]

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        _core.steps.update_metrics(self._model, *self._model._matched(None, y_true, y_pred, sample_weight), None)

    def result(self) -> dict[str, Tensor]:
        return dict(_core.steps.compiled_results(self._model))

    def reset_state(self) -> None:
        for metric in self.metrics:
            metric.reset_state()


class Steps(Layer):
    """The part of `Model` that says what one step does."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if inspect.isfunction(vars(cls).get("compute_loss")):
            cls.compute_loss = _noting_loss(cls.compute_loss)  # type: ignore[method-assign]

    @functools.cached_property
    def _step_notes(self) -> _Notes:
        return _Notes()

    def _names(self, side: str) -> list[str] | None:
        if not _core.model.has_graph(self):
            return None
        return list(_core.model.input_names(self) if side == "input" else _core.model.output_names(self))

    def _replaces(self, method: str) -> bool:
        return method in vars(self) or self._overrides(method)

    def _before_steps(self) -> None:
        for method in filter(self._replaces, _UNCALLED_METHODS):
            raise TypeError(
                f"The model '{self.name}' has its own {method}, which tahr would never call. Override train_step, "
                "test_step, predict_step or compute_loss instead."
            )
        _core.layer.follow_parts(self)

    @property
    def compiled(self) -> bool:
        """Whether `compile` has been called."""
        return bool(_core.model.compiled(self))

    @property
    def metrics(self) -> list[Any]:
        """The running mean of the loss, the compiled metrics, and the model's own."""
        self._track(self._held_metrics())
        if not self.compiled:
            return list(_core.steps.metrics(self).values())
        tracker = self._loss_tracker
        listed = [tracker, *(metric for metric in _core.steps.metrics(self).values() if metric is not tracker)]
        if not self._step_notes.is_in_step or not _core.steps.has_metrics(self):
            return listed
        # Only together do they know their outputs, their weights and their names.
        compiled = CompiledMetrics(self)
        return [tracker, compiled, *(metric for metric in listed[1:] if metric not in compiled.metrics)]

    @property
    def metrics_names(self) -> list[str]:
        """The names of its `metrics`."""
        return list(_core.steps.metrics(self))

    @property
    def metrics_variables(self) -> list[Variable]:
        """The variables of all its `metrics`."""
        return [variable for metric in self.metrics for variable in metric.variables]

    @property
    def _loss_tracker(self) -> Metric:
        return vars(self).get("_own_loss_tracker") or _core.steps.loss_tracker(self)

    @_loss_tracker.setter
    def _loss_tracker(self, metric: Metric) -> None:
        vars(self)["_own_loss_tracker"] = metric

    def reset_metrics(self) -> None:
        """Runs before each epoch and each evaluation."""
        self._track_metrics()
        _core.steps.reset_metrics(self)

    def get_metrics_result(self) -> dict[str, Any]:
        """The scores so far, by name."""
        self._track_metrics()
        return dict(_core.steps.results(self))

    def _held_metrics(self) -> list[Metric]:
        """As in Keras, those of a model inside this one belong to that model's own steps."""
        layers = [layer for layer in _core.layer.flatten(self) if layer is self or not isinstance(layer, Steps)]
        return [metric for layer in layers for metric in layer._attributes(Metric).values()]

    def _track(self, metrics: Sequence[Any]) -> None:
        notes = self._step_notes
        for metric in metrics:
            if isinstance(metric, CompiledMetrics) or metric in notes.tracked:
                continue
            if metric not in _core.steps.metrics(self).values():
                _core.steps.track_metric(self, metric)
                notes.tracked.append(metric)
                if not notes.is_in_step:
                    _core.steps.forget(self)

    def _track_metrics(self) -> None:
        self._track(self.metrics if self._overrides("metrics") else self._held_metrics())

    def train_step(self, data: Any) -> dict[str, Any]:
        """One update, from `x`, `(x, y)` or `(x, y, sample_weight)`. A subclass's is traced into one program."""
        x, y, sample_weight = _data.unpack_x_y_sample_weight(data)
        loss, logs = self._scored(x, y, sample_weight, True)
        if sample_weight is not None and not any(map(self._replaces, STEP_METHODS)):
            _core.steps.require_use_for_weights(self)
        _core.steps.minimize(self, loss)
        return logs

    def test_step(self, data: Any) -> dict[str, Any]:
        """What `evaluate` does with one batch. A subclass may define it, and gives a dictionary of scores."""
        return self._scored(*_data.unpack_x_y_sample_weight(data), False)[1]

    def predict_step(self, data: Any) -> Any:
        """What `predict` does with one batch. A subclass may define it."""
        return self(_data.unpack_x_y_sample_weight(data)[0], training=False)

    def _scored(self, x: Any, y: Any, sample_weight: Any, training: bool) -> tuple[Tensor, dict[str, Any]]:
        y_pred = self(x, training=training)
        loss = self._compute_loss(x, y, y_pred, sample_weight, training)
        _core.steps.report_loss(self, loss, _rows(x))
        return loss, self.compute_metrics(x, y, y_pred, sample_weight)

    def _compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        options = {"training": training} if "training" in inspect.signature(self.compute_loss).parameters else {}
        loss = self.compute_loss(x, y, y_pred, sample_weight, **options)
        if not is_tensor_like(loss):
            raise wrong_type("a tensor from compute_loss", loss)
        return loss

    @_noting_loss
    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        """The compiled losses, weighted, plus all that the layers added."""
        loss: Tensor = _core.steps.compute_loss(self, *self._matched(x, y, y_pred, sample_weight))
        return loss

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Updates the compiled metrics, and the mean of the loss unless the step has. Gives `get_metrics_result()`."""
        notes = self._step_notes
        if _core.steps.has_reported_loss(self):
            notes.loss = None
        elif notes.loss is None and _core.steps.loss_names(self):
            notes.loss = self._compute_loss(x, y, y_pred, sample_weight)
        loss, notes.loss = notes.loss, None
        _core.steps.update_metrics(self, *self._matched(x, y, y_pred, sample_weight), loss)
        return self.get_metrics_result()

    def _matched(self, x: Any, y: Any, y_pred: Any, sample_weight: Any) -> tuple[Batch, list[Any]]:
        """The flat batch and predictions. C++ is told what the predictions are called."""
        predictions, template = _tree.split(y_pred, is_tensor_like)
        names = self._names("output")
        if names is None or len(names) != len(predictions) or _matching.has_keys(template):
            names = _matching.paths(template)
        _core.steps.name_outputs(self, names)
        is_scored = _core.steps.loss_names(self) or _core.steps.has_metrics(self)
        targets, target_keys = _matching.by_output("y", y if is_scored else None, names)
        weights, weight_keys = _matching.by_output("sample_weight", sample_weight if is_scored else None, names)
        inputs = _tree.split(x, is_tensor_like)[0] or predictions
        return Batch(inputs, targets, weights, Keys(target_keys, weight_keys)), predictions

    def _batch(self, x: Any, y: Any = None, sample_weight: Any = None, trains: bool = False) -> Batch:
        """Flat arrays. A subclass's step gets them back as they were nested."""
        outputs = self._names("output")
        if self._calls:
            (xs, ys, weights), templates = zip(
                *(_tree.split(part, _matching.is_array) for part in (x, y, sample_weight)), strict=True
            )
            named = (_matching.paths(each) if _is_keyed(each) else [] for each in templates[1:])
            keys = Keys(next(named), next(named), repr(templates))
            self._step_notes.nestings.setdefault(keys.nesting, templates)
        else:
            xs = _matching.in_order("x", x, self._names("input"))
            ys, target_keys = _matching.by_output("y", y, outputs)
            weights, weight_keys = _matching.by_output("sample_weight", sample_weight, outputs)
            keys = Keys(target_keys, weight_keys)
        xs = [_frames.in_trained_order(self, f"x/{index}", item, trains) for index, item in enumerate(xs)]
        names = keys.y or outputs or ()
        places = names if len(names) == len(ys) else range(len(ys))
        ys = [
            _frames.in_trained_order(self, f"y/{place}", item, trains) for place, item in zip(places, ys, strict=True)
        ]
        xs = _texts.for_layer(self, xs)
        batch = Batch(_data.arrays("x", xs), _data.arrays("y", ys), _data.arrays("sample_weight", weights), keys)
        if not self._calls and not self.built and any(layer._calls for layer in _core.layer.flatten(self)):
            # A layer may make metrics in its `build`, and the steps must know them.
            _core.steps.build_for(self, batch)
            self._track_metrics()
        return batch

    def _nested(self, flat: Sequence[Any]) -> tuple[Any, Any, Any]:
        keys = Keys(*flat[3])
        templates = self._step_notes.nestings.get(keys.nesting, (None, None, None))
        x, y, weights = map(_nest, flat[:3], templates, ((), keys.y, keys.sample_weight))
        return x, y, weights

    def _shape_predictions(self, outputs: list[Any], nesting: str | None = None) -> Any:
        """Without a `nesting`, as for the data that was last traced."""
        predicted = self._step_notes.predicted
        template = next(reversed(predicted.values()), None) if nesting is None else predicted.get(nesting)
        return self._shape_outputs(outputs) if template is None else _tree.join(template, outputs)

    def _on_step(self, method: str, flat: Sequence[Any]) -> dict[str, Any]:
        notes = self._step_notes
        notes.is_in_step, notes.loss = True, None
        try:
            logs = getattr(self, method)(_data.pack_x_y_sample_weight(*self._nested(flat)))
            if not isinstance(logs, Mapping):
                raise wrong_type(f"a dictionary of scores from {method}", logs)
            self._track_metrics()
            scores = _flat_scores(logs)
            if self._replaces("get_metrics_result") and self._replaces(method):
                results = _flat_scores(self.get_metrics_result())
                return results if results.keys() == scores.keys() else scores
            return scores
        finally:
            notes.is_in_step, notes.loss = False, None

    def _on_predict_step(self, x: list[Tensor], nesting: str, last_call: Any) -> list[Any]:
        # Data from C++ has no nesting of its own, and takes that of the model's last call.
        is_nested = nesting in self._step_notes.nestings or not last_call
        nested = self._nested(Batch(x, [], [], Keys(nesting=nesting)))[0] if is_nested else _nest(x, last_call[0], ())
        data = _data.pack_x_y_sample_weight(nested)
        outputs, template = _tree.split(self.predict_step(data), is_tensor_like)
        self._step_notes.predicted.pop(nesting, None)
        self._step_notes.predicted[nesting] = template
        _core.steps.name_outputs(self, _matching.paths(template) if _matching.has_keys(template) else [])
        return outputs


def _is_keyed(template: Any) -> bool:
    return _matching.has_keys(template) or (isinstance(template, list | tuple) and None in template)


def _nest(items: list[Any], template: Any, keys: Sequence[str]) -> Any:
    """The template no longer fits once `class_weight` has added weights, and data from C++ has none."""
    if not items:
        return None
    if _tree.count(template) == len(items) and (not keys or _matching.paths(template) == list(keys)):
        return _tree.join(template, items)
    return dict(zip(keys, items, strict=True)) if keys else _tree.one_or_list(items)


def _rows(x: Any) -> int:
    shape = _tree.split(x, is_tensor_like)[0][0].shape
    return int(shape[0]) if shape else 1


def _flat_scores(logs: Mapping[str, Any]) -> dict[str, Any]:
    scores: dict[str, Any] = {}
    for name, value in logs.items():
        scores |= _flat_scores(value) if isinstance(value, Mapping) else {name: value}
    return scores

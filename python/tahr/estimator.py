"""Training with a `model_fn` and an `input_fn`, for code that was written for TensorFlow's TPUEstimator."""

import dataclasses
import enum
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from tahr import _core, _data, _trainer, _tree
from tahr._bound import Array, wrong_type
from tahr._core import Handle
from tahr._tensor import Tensor
from tahr.callbacks import Callback, _prepared
from tahr.data import Dataset

Path: TypeAlias = str | os.PathLike[str]

# The name of predictions that aren't in a dictionary.
_ONLY = ""


class ModeKeys(str, enum.Enum):
    """What a `model_fn` is being called for."""

    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"

    def __str__(self) -> str:
        return str(self.value)


@dataclasses.dataclass
class EstimatorSpec:
    """What `model_fn` returns. A mode ignores the parts that it doesn't need.

    The layers' regularizers and added losses are added to `loss`, unless `model_fn` reads a layer's `losses`.
    `predictions` is a tensor or a dictionary of them. Each of `metrics` is a tensor, whose mean is reported, or a tuple
    `(metric, y_true, y_pred)`, perhaps with sample weights.
    """

    mode: str | None = None
    predictions: Any = None
    loss: Any = None
    optimizer: Any = None
    metrics: Mapping[str, Any] | None = None


def _call_by_name(function: Callable[..., Any], **offered: Any) -> Any:
    """As in TensorFlow, the function takes those of the arguments that it names."""
    parameters = inspect.signature(function).parameters
    for name, each in parameters.items():
        if name not in offered and each.default is each.empty and each.kind < each.VAR_POSITIONAL:
            raise TypeError(f"{function!r} takes '{name}'. Expected only arguments named {list(offered)}.")
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return function(**{name: value for name, value in offered.items() if takes_all or name in parameters})


def _metric_parts(name: str, value: Any) -> tuple[Any, ...]:
    if not isinstance(value, tuple):
        return None, None, value, None
    if len(value) not in (3, 4):
        raise wrong_type(f"a tensor or (metric, y_true, y_pred) as the metric '{name}'", value)
    return (*value, None)[:4]


class _Functions:
    """Stands between the user's two functions, which see nested values, and C++, which sees flat lists."""

    def __init__(self, model_fn: Callable[..., EstimatorSpec], params: Mapping[str, Any]) -> None:
        self._model_fn = model_fn
        self._own_params = self._params = dict(params)
        self._templates: list[Any] = []

    def model(self, x: list[Tensor], y: list[Tensor], mode_index: int) -> dict[str, Any]:
        mode = list(ModeKeys)[mode_index]
        features, labels = _tree.join(self._templates[0], x), _tree.join(self._templates[1], y) if y else None
        spec = _call_by_name(self._model_fn, features=features, labels=labels, mode=mode, params=dict(self._params))
        if not isinstance(spec, EstimatorSpec):
            raise wrong_type("an EstimatorSpec from model_fn", spec)
        is_named = isinstance(spec.predictions, Mapping | None)
        return {
            "loss": spec.loss,
            "optimizer": spec.optimizer,
            "predictions": spec.predictions if is_named else {_ONLY: spec.predictions},
            "metrics": {name: _metric_parts(name, value) for name, value in (spec.metrics or {}).items()},
        }

    def input(self, input_fn: Callable[..., Any]) -> Callable[[dict[str, Any]], Handle]:
        def open_data(sizes: dict[str, Any]) -> Handle:
            self._params = self._own_params | sizes
            data = _call_by_name(input_fn, params=dict(self._params))
            if not _data.is_source(data):
                raise wrong_type("a tahr.data.Dataset or another iterable of batches from input_fn", data)
            dataset = data if isinstance(data, Dataset) else Dataset.from_generator(lambda: data)
            return dataset._as_batches(self._to_batch)

        if not callable(input_fn):
            raise wrong_type("a function that returns a dataset as input_fn", input_fn)
        return open_data

    def _to_batch(self, element: Any) -> _data.Batch:
        parts = [
            _tree.split(part, lambda node: hasattr(node, "ndim")) for part in _data.unpack_x_y_sample_weight(element)
        ]
        self._templates = [template for _, template in parts]
        return _data.Batch(parts[0][0], parts[1][0], parts[2][0])


class Estimator:
    """Trains, evaluates and predicts with `model_fn(features, labels, mode, params)`.

    `model_fn` is traced for each mode and batch shape. A layer that it makes gets the weights that the layer of the
    same name had before. `input_fn(params)` gives batches of `(features, labels)`, of `params["batch_size"]` rows for
    all devices together. Each call starts from the latest checkpoint in `model_dir`.
    """

    # For callbacks, which get the estimator as their model.
    stop_training = False

    def __init__(
        self,
        model_fn: Callable[..., EstimatorSpec],
        model_dir: Path | None = None,
        params: Mapping[str, Any] | None = None,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        warm_start: Mapping[str, Any] | None = None,
        save_checkpoints_steps: int | None = None,
        save_checkpoints_secs: float = 600,
        keep_checkpoint_max: int = 5,
        log_step_count_steps: int = 100,
        iterations_per_loop: int = 1,
        verbose: int = 1,
    ) -> None:
        if not callable(model_fn):
            raise wrong_type("a function as model_fn", model_fn)
        options = {
            "model_dir": model_dir or "",
            "train_batch_size": train_batch_size,
            "eval_batch_size": eval_batch_size,
            "predict_batch_size": predict_batch_size,
            "save_checkpoints_steps": save_checkpoints_steps,
            "save_checkpoints_secs": save_checkpoints_secs,
            "keep_checkpoint_max": keep_checkpoint_max,
            "log_step_count_steps": log_step_count_steps,
            "iterations_per_loop": iterations_per_loop,
            "verbose": verbose,
        }
        self.model_dir, self._verbose = model_dir, verbose
        self._functions = _Functions(model_fn, params or {})
        self._handle = _core.estimator.make(self._functions.model, options, warm_start or {})

    def train(
        self,
        input_fn: Callable[..., Any],
        steps: int | None = None,
        max_steps: int | None = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> dict[str, float]:
        """Trains for `steps` more, up to the global step `max_steps`, or to the end of the data. It goes on in the data
        where the last call stopped, and gives the means since the last logged step."""
        return _with_whole_step(self._run(_core.estimator.train, input_fn, steps, max_steps, callbacks))

    def evaluate(
        self,
        input_fn: Callable[..., Any],
        steps: int | None = None,
        checkpoint_path: Path | None = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> dict[str, float]:
        """Gives the loss, the metrics and "global_step"."""
        path = os.fspath(checkpoint_path or "")
        return _with_whole_step(self._run(_core.estimator.evaluate, input_fn, steps, path, callbacks))

    def predict(
        self,
        input_fn: Callable[..., Any],
        steps: int | None = None,
        checkpoint_path: Path | None = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> Any:
        """Gives the predictions for all the rows: an array, or a dictionary of arrays."""
        results = self._run(_core.estimator.predict, input_fn, steps, os.fspath(checkpoint_path or ""), callbacks)
        return results.get(_ONLY, results)

    @property
    def global_step(self) -> int:
        """How many training steps the model has taken."""
        return int(_core.estimator.global_step(self._handle))

    def latest_checkpoint(self) -> str | None:
        """The path of the newest checkpoint, or None."""
        return _core.estimator.latest_checkpoint(self._handle)

    def variables(self) -> dict[str, Array]:
        """The model's weights and other state by name, such as "dense/kernel"."""
        return dict(_core.estimator.variables(self._handle))

    def _run(self, method: Any, input_fn: Callable[..., Any], steps: int | None, option: Any, callbacks: Any) -> Any:
        self.stop_training = False
        _core.train.set_progress_output(_trainer._write, _trainer._redraws())
        listed = _prepared([callbacks], self, self._verbose)
        return method(self._handle, self._functions.input(input_fn), steps, option, listed)


def _with_whole_step(scores: dict[str, float]) -> dict[str, float]:
    return scores | {"global_step": int(scores["global_step"])}

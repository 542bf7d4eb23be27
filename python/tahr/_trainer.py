"""A model's `compile`, `fit`, `evaluate` and `predict`."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tahr import _core, _data, _tree, callbacks, optimizers
from tahr._bound import wrong_type
from tahr._layer import Layer
from tahr._tensor import Tensor, is_tensor_like
from tahr.callbacks import Callback, History
from tahr.metrics import Metric
from tahr.optimizers import Optimizer


def _write(text: str) -> None:
    print(text, end="", flush=True)


def _redraws() -> bool:
    is_notebook = type(sys.stdout).__module__.startswith(("ipykernel", "google.colab"))
    return is_notebook or bool(getattr(sys.stdout, "isatty", bool)())


class Trainer(Layer):
    """The half of `Model` that trains."""

    history: History | None = None
    stop_training = False
    loss: Any = None
    _tracked: Sequence[Metric] = ()
    # The structures of the last data, for the steps of a subclass.
    _structures: tuple[Any, Any] = (None, None)
    _step_loss: Tensor | None = None
    _step_values: tuple[Any, ...] = ()
    _step_logs: dict[str, Any] | None = None

    def _names(self, side: str) -> list[str] | None:
        if not _core.model.has_graph(self):
            return None
        return list(_core.model.input_names(self) if side == "input" else _core.model.output_names(self))

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: Any = "auto",
        auto_scale_loss: bool = True,
    ) -> None:
        """Sets how the model trains, and fixes which variables it trains: those that are trainable now."""
        if run_eagerly:
            raise ValueError("tahr has no run_eagerly. To look inside a model, call it or its layers on an array.")
        options = {
            "optimizer": optimizer,
            "loss": self._per_output(loss),
            "loss_weights": self._per_output(loss_weights),
            "metrics": self._metrics_per_output("metrics", metrics),
            "weighted_metrics": self._metrics_per_output("weighted_metrics", weighted_metrics),
            "steps_per_execution": steps_per_execution,
        }
        _core.optimizer.compile(self, options)
        self.loss = loss

    def _per_output(self, value: Any) -> list[tuple[str, Any]]:
        if isinstance(value, Mapping) and "class_name" not in value:
            if _core.model.has_graph(self):
                return list(value.items())
            self._output_keys = sorted({*value, *vars(self).get("_output_keys", ())})
            return [(f"output_{self._output_keys.index(key) + 1}", item) for key, item in value.items()]
        return [("", item) for item in (value if isinstance(value, list | tuple) else [] if value is None else [value])]

    def _metrics_per_output(self, what: str, value: Any) -> list[tuple[str, Any]]:
        if value is not None and not isinstance(value, list | tuple | Mapping):
            raise wrong_type(f"a list or a dictionary as '{what}'", value)
        pairs = self._per_output(value)
        names = self._names("output") or [f"output_{index + 1}" for index in range(len(pairs))]
        is_nested = any(isinstance(item, list | tuple) for _, item in pairs)
        # As in Keras, a list that is as long as the outputs has an entry for each.
        if not isinstance(value, Mapping) and (is_nested or (self._names("output") and len(pairs) == len(names) > 1)):
            if len(pairs) != len(names):
                raise ValueError(f"Expected a list in '{what}' for each of the outputs {names}, and got {len(pairs)}.")
            pairs = [(name, item) for name, (_, item) in zip(names, pairs, strict=True)]
        listed = [(name, item if isinstance(item, list | tuple) else [item]) for name, item in pairs]
        return [(name, metric) for name, items in listed for metric in items if metric is not None]

    @property
    def compiled(self) -> bool:
        return bool(_core.model.compiled(self))

    @property
    def optimizer(self) -> Optimizer:
        return vars(self).get("_optimizer") or _core.optimizer.of(self)

    @optimizer.setter
    def optimizer(self, optimizer: Any) -> None:
        if not self._overrides("train_step"):
            raise AttributeError("Give a model its optimizer with compile.")
        self._optimizer = optimizers.get(optimizer)

    @property
    def metrics(self) -> list[Metric]:
        """The running mean of the loss, the model's own metrics, and the compiled ones."""
        if self.compiled and "loss" not in _core.model.metrics(self):
            _core.model.report(self, "loss", 0.0, 0)
        return list(_core.model.metrics(self).values())

    @property
    def metrics_names(self) -> list[str]:
        return list(_core.model.metrics(self))

    def reset_metrics(self) -> None:
        _core.model.reset_metrics(self)

    def _track_metrics(self) -> None:
        own = [metric for layer in _core.layer.flatten(self) for metric in layer._attributes(Metric).values()]
        for metric in own + (self.metrics if self._overrides("metrics") else []):
            if metric not in self._tracked and metric not in _core.model.metrics(self).values():
                _core.model.track_metric(self, metric)
                self._tracked = [*self._tracked, metric]

    def _batch(self, x: Any, y: Any = None, sample_weight: Any = None) -> _data.Batch:
        outputs = self._names("output")
        is_shared = not isinstance(sample_weight, Mapping | list | tuple)
        xs, ys = _data.in_order("x", x, self._names("input")), _data.in_order("y", y, outputs)
        weights = _data.in_order("sample_weight", sample_weight, None if is_shared else outputs)
        if self._calls:
            self._structures = (_keys(x, self._names("input")), _keys(y, outputs))
        return _data.arrays("x", xs), _data.arrays("y", ys), _data.arrays("sample_weight", weights)

    def _run_options(self, x: Any, y: Any, weights: Any, options: dict[str, Any], shuffle: bool = False) -> Any:
        if x is None:
            raise ValueError("The argument 'x' is missing. Give arrays, or a source of batches.")
        self._track_metrics()
        _core.train.set_progress_output(_write, _redraws())
        options["verbose"] = 1 if options["verbose"] == "auto" else options["verbose"]
        options["callbacks"] = callbacks._prepared(options["callbacks"], self, options["verbose"])
        if not _data.is_source(x):
            return options | {"arrays": self._batch(x, y, weights)}
        if y is not None or weights is not None:
            raise ValueError(
                "With a source of batches as 'x', leave out 'y' and 'sample_weight'. The source gives them."
            )
        return options | {"batches": _data.as_source(x, self._batch, shuffle)}

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int = 1,
    ) -> History:
        """Trains on arrays, lists or data frames, or on a generator or dataset of `(x, y)` batches.

        Ctrl-C stops it between two steps. The model stays usable, and `model.history` has the finished epochs.
        """
        history = self.history = History()
        self.stop_training = False
        options: dict[str, Any] = {
            "batch_size": batch_size,
            "epochs": epochs,
            "verbose": verbose,
            "callbacks": [callbacks, history],
            "validation_split": validation_split,
            "shuffle": shuffle,
            "class_weight": class_weight,
            "initial_epoch": initial_epoch,
            "steps_per_epoch": steps_per_epoch,
            "validation_steps": validation_steps,
            "validation_batch_size": validation_batch_size,
            "validation_freq": validation_freq,
        }
        if class_weight is not None and not isinstance(class_weight, Mapping):
            raise wrong_type("a dictionary from classes to weights as 'class_weight'", class_weight)
        if _data.is_source(validation_data):
            options["validation_batches"] = _data.as_source(validation_data, self._batch)
        elif validation_data is not None:
            options["validation_arrays"] = self._batch(*_data.unpack_x_y_sample_weight(validation_data))
        options = self._run_options(x, y, sample_weight, options, shuffle)
        if sample_weight is not None:
            options["sample_weight"] = options["arrays"][2]
        _core.train.fit(self, options)
        return history

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Sequence[Callback] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """Gives the loss, or a list of the loss and the metrics."""
        options = {"batch_size": batch_size, "verbose": verbose, "steps": steps, "callbacks": callbacks}
        return _scores(_core.train.evaluate(self, self._run_options(x, y, sample_weight, options)), return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Sequence[Callback] | None = None,
    ) -> Any:
        """Gives the outputs as NumPy arrays."""
        options = {"batch_size": batch_size, "verbose": verbose, "steps": steps, "callbacks": callbacks}
        return self._shape_outputs(_core.train.predict(self, self._run_options(x, None, None, options)))

    def train_on_batch(self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False) -> Any:
        """One training step. The scores are this batch's alone."""
        self._track_metrics()
        return _scores(_core.train.train_on_batch(self, self._batch(x, y, sample_weight)), return_dict)

    def test_on_batch(self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False) -> Any:
        self._track_metrics()
        return _scores(_core.train.test_on_batch(self, self._batch(x, y, sample_weight)), return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        return self._shape_outputs(_core.train.predict_on_batch(self, self._batch(x)[0]))

    def train_step(self, data: Any) -> dict[str, Any]:
        """One update, from `x`, `(x, y)` or `(x, y, sample_weight)`. A subclass's is traced into one program."""
        return self._with_own_metrics(_core.model.train_step(self, self._flat(*_data.unpack_x_y_sample_weight(data))))

    def test_step(self, data: Any) -> dict[str, Any]:
        return self._with_own_metrics(_core.model.test_step(self, self._flat(*_data.unpack_x_y_sample_weight(data))))

    def predict_step(self, data: Any) -> Any:
        return self(data, training=False)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        """The compiled losses, weighted, plus all that the layers added."""
        predictions = self._flat(None, y_pred)[1]
        loss: Tensor = _core.model.compute_loss(
            self, self._flat(y_pred if x is None else x, y, sample_weight), predictions
        )
        self._step_loss = loss
        return loss

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Updates the compiled metrics, and gives their results along with the loss."""
        if self._step_logs is not None:
            return self._step_logs
        batch, predictions = self._flat(y_pred if x is None else x, y, sample_weight), self._flat(None, y_pred)[1]
        loss = self.compute_loss(x, y, y_pred, sample_weight) if self._step_loss is None else self._step_loss
        return dict(_core.model.compute_metrics(self, batch, predictions, loss))

    def _with_own_metrics(self, logs: dict[str, Any]) -> dict[str, Any]:
        if not self._overrides("compute_metrics"):
            return logs
        self._step_logs = logs
        try:
            return self.compute_metrics(*self._step_values)
        finally:
            self._step_logs = None

    def _flat(self, x: Any, y: Any = None, sample_weight: Any = None) -> tuple[list[Any], ...]:
        def flat(value: Any, side: str) -> list[Any]:
            if isinstance(value, Mapping) and self._names(side):
                return _data.in_order(side, value, self._names(side))
            return _tree.split(value, is_tensor_like)[0]

        return flat(x, "input"), flat(y, "output"), flat(sample_weight, "output")

    def _structured(self, batch: tuple[list[Tensor], ...]) -> tuple[Any, Any, Any]:
        x, y, weights = (
            None if not part else dict(zip(keys, part, strict=True)) if keys else _tree.one_or_list(part)
            for part, keys in zip(batch, (*self._structures, None), strict=True)
        )
        if isinstance(x, dict) and self._calls and not self._body:
            self._calls.recorded[len(x)] = ((dict.fromkeys(x, _tree.LEAF),), {})
        self._step_loss = None
        return x, y, weights

    def _on_step(self, method: str, batch: tuple[list[Tensor], ...]) -> Any:
        x, y, weights = self._structured(batch)
        logs = getattr(self, method)(x if y is None and weights is None and not isinstance(x, list) else
                                     (x, y) if weights is None else (x, y, weights))  # fmt: skip
        if not isinstance(logs, Mapping):
            raise wrong_type(f"a dictionary of scores from {method}", logs)
        return logs

    def _on_train_step(self, batch: tuple[list[Tensor], ...]) -> Any:
        return self._on_step("train_step", batch)

    def _on_test_step(self, batch: tuple[list[Tensor], ...]) -> Any:
        return self._on_step("test_step", batch)

    def _on_predict_step(self, x: list[Tensor]) -> list[Any]:
        return self._flat(None, self.predict_step(self._structured((x, [], []))[0]))[1]

    def _on_compute_loss(self, batch: tuple[list[Tensor], ...], predictions: list[Tensor]) -> Tensor:
        x, y, weights = self._structured(batch)
        self._step_values = (x, y, self._shape_outputs(predictions), weights)
        return self.compute_loss(*self._step_values)

    def _on_optimizers(self) -> list[Optimizer]:
        return list(self._attributes(Optimizer).values())


def _keys(given: Any, names: list[str] | None) -> list[str] | None:
    """The keys of the items, if they came in a dictionary."""
    return (names or sorted(given, key=str)) if isinstance(given, Mapping) else None


def _scores(scores: dict[str, float], return_dict: bool) -> Any:
    return scores if return_dict else _tree.one_or_list(list(scores.values()))

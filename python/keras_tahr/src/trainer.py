"""`fit`, `evaluate`, `predict` and the calls on one batch."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src import callbacks as callbacks_module
from keras.src import optimizers, tree
from keras.src.backend import config
from keras.src.trainers import trainer
from keras.src.trainers.data_adapters import array_slicing
from keras.src.trainers.data_adapters.data_adapter_utils import (
    class_weight_to_sample_weights,
    pack_x_y_sample_weight,
    unpack_x_y_sample_weight,
)
from keras.src.utils.python_utils import pythonify_logs
from keras.src.utils.traceback_utils import filter_traceback

import tahr
from keras_tahr.src.batches import Batches, on_device
from keras_tahr.src.distribution_lib import chosen_strategy
from keras_tahr.src.steps import PredictStep, Step
from keras_tahr.src.tensors import convert_to_numpy
from tahr.errors import NoValueError


def _on_strategy(method: Callable[..., Any]) -> Callable[..., Any]:
    """Runs the method under the strategy that is chosen now, or else the one that the model was made under."""

    @functools.wraps(method)
    def wrapper(self: "Trainer", *args: Any, **kwargs: Any) -> Any:
        strategy = chosen_strategy() or self._home_strategy
        with strategy.scope() if strategy else contextlib.nullcontext():
            return method(self, *args, **kwargs)

    return filter_traceback(wrapper)


class Trainer(trainer.BaseTrainer):
    def __init__(self) -> None:
        super().__init__()
        self.train_function: Any = None
        self.test_function: Any = None
        self.predict_function: Any = None
        self._home_strategy = chosen_strategy()

    def _call_in_step(self, x: Any, training: bool) -> Any:
        return self(x, training=training) if self._call_has_training_arg else self(x)

    def _tracked_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool) -> Any:
        loss = self._compute_loss(x=x, y=y, y_pred=y_pred, sample_weight=sample_weight, training=training)
        rows = next(each for each in tree.flatten(x) if each is not None).shape[0]
        self._loss_tracker.update_state(loss, sample_weight=rows)
        return loss

    def train_step(self, data: Any) -> Any:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        with tahr.GradientTape() as tape:
            y_pred = self._call_in_step(x, True)
            loss = self.optimizer.scale_loss(self._tracked_loss(x, y, y_pred, sample_weight, True))
        if weights := self.trainable_weights:
            self.optimizer.apply(tape.gradient(loss, weights), weights)
        else:
            warnings.warn("The model does not have any trainable weights.", stacklevel=1)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def test_step(self, data: Any) -> Any:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        y_pred = self._call_in_step(x, False)
        self._tracked_loss(x, y, y_pred, sample_weight, False)
        return self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)

    def predict_step(self, data: Any) -> Any:
        return self._call_in_step(unpack_x_y_sample_weight(data)[0], False)

    def _compiles_steps(self) -> bool:
        """`jit_compile=False` asks for no XLA, and not for a slow run, so it makes no difference here."""
        return not self.run_eagerly and trainer.model_supports_jit(self)

    def _symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        try:
            super()._symbolic_build(iterator, data_batch)
        except NoValueError:
            if self._compiles_steps():
                raise
            # The first step builds the rest. A callback may want to restore the optimizer before that.
            if self.built and self.optimizer is not None and not self.optimizer.built:
                self.optimizer.build(self.trainable_variables)

    def _made(self, kind: type[Step], step: Callable[[Any], Any]) -> Step:
        return kind(step, self._compiles_steps(), self.steps_per_execution)

    def make_train_function(self, force: bool = False) -> Any:
        if self.train_function is None or force:
            self.train_function = self._made(Step, self.train_step)
        return self.train_function

    def make_test_function(self, force: bool = False) -> Any:
        if self.test_function is None or force:
            self.test_function = self._made(Step, self.test_step)
        return self.test_function

    def make_predict_function(self, force: bool = False) -> Any:
        if self.predict_function is None or force:
            self.predict_function = self._made(PredictStep, self.predict_step)
        return self.predict_function

    def _callback_list(
        self, callbacks: Any, verbose: Any, epochs: int, batches: Batches, add_history: bool = False
    ) -> Any:
        if isinstance(callbacks, callbacks_module.CallbackList):
            return callbacks
        return callbacks_module.CallbackList(
            callbacks,
            add_history=add_history,
            add_progbar=verbose != 0,
            verbose=verbose,
            epochs=epochs,
            steps=batches.num_batches,
            model=self,
        )

    def _batches(self, x: Any, y: Any, sample_weight: Any, batch_size: Any, steps: Any, **options: Any) -> Batches:
        return Batches(
            x=x,
            y=y,
            sample_weight=sample_weight,
            batch_size=batch_size,
            steps_per_epoch=steps,
            steps_per_execution=self.steps_per_execution,
            **options,
        )

    @_on_strategy
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: Any = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
    ) -> Any:
        self._assert_compile_called("fit")
        if (limit := config.max_epochs()) and limit < epochs:
            warnings.warn(f"Limiting epochs to {limit}", stacklevel=1)
            epochs = limit
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = array_slicing.train_validation_split(
                (x, y, sample_weight), validation_split
            )
        batches = self._batches(
            x, y, sample_weight, batch_size, steps_per_epoch, shuffle=shuffle, class_weight=class_weight
        )
        validate = None
        if validation_data is not None:
            validate = self._validation(validation_data, validation_batch_size or batch_size, validation_steps)
        self._symbolic_build(iterator=batches)
        batches.reset()
        callbacks = self._callback_list(callbacks, verbose, epochs, batches, add_history=True)
        self.stop_training = False
        self.make_train_function()
        logs = {}
        callbacks.on_train_begin()
        # A callback that resumes a run has just set `_initial_epoch`.
        for epoch in range(self._initial_epoch or initial_epoch, epochs):
            self.reset_metrics()
            callbacks.on_epoch_begin(epoch)
            logs = self._train_epoch(batches, callbacks)
            if validate and self._should_eval(epoch, validation_freq):
                logs |= {f"val_{name}": value for name, value in validate(callbacks=callbacks).items()}
            callbacks.on_epoch_end(epoch, logs)
            if self.stop_training:
                break
        if isinstance(self.optimizer, optimizers.Optimizer) and epochs > 0:
            self.optimizer.finalize_variable_values(self.trainable_weights)
        callbacks.on_train_end(logs=logs)
        return self.history

    def _validation(self, data: Any, batch_size: int | None, steps: int | None) -> Callable[..., Any]:
        """It goes through `evaluate`, which a subclass may override. Bad data is refused before the first step."""
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        batches = self._batches(x, y, sample_weight, batch_size, steps)
        options = {"batch_size": batch_size, "steps": steps, "return_dict": True, "_validation_batches": batches}
        return functools.partial(self.evaluate, x=x, y=y, sample_weight=sample_weight, **options)

    def _train_epoch(self, batches: Batches, callbacks: Any) -> dict[str, Any]:
        logs = {}
        for first, last, data in batches:
            callbacks.on_train_batch_begin(first)
            logs = batches.run(self.train_function, data)
            callbacks.on_train_batch_end(last, logs)
            if self.stop_training:
                break
        return dict(self._get_metrics_result_or_logs(logs))

    @_on_strategy
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        self._assert_compile_called("evaluate")
        batches = kwargs.pop("_validation_batches", None)
        if kwargs:
            raise ValueError(f"Arguments not recognized: {kwargs}")
        batches = batches or self._batches(x, y, sample_weight, batch_size, steps)
        self._symbolic_build(iterator=batches)
        batches.reset()
        callbacks = self._callback_list(callbacks, verbose, 1, batches)
        self.stop_evaluating = False
        self.make_test_function()
        logs = {}
        callbacks.on_test_begin()
        self.reset_metrics()
        for first, last, data in batches:
            callbacks.on_test_batch_begin(first)
            logs = batches.run(self.test_function, data)
            callbacks.on_test_batch_end(last, logs)
            if self.stop_evaluating:
                break
        logs = pythonify_logs(self._get_metrics_result_or_logs(logs))
        callbacks.on_test_end(logs)
        return logs if return_dict else self._flatten_metrics_in_order(logs)

    @_on_strategy
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        batches = self._batches(x, None, None, batch_size, steps)
        callbacks = self._callback_list(callbacks, verbose, 1, batches)
        self.stop_predicting = False
        self.make_predict_function()
        outputs: list[Any] = []
        callbacks.on_predict_begin()
        for first, last, data in batches:
            callbacks.on_predict_batch_begin(first)
            latest = batches.run(self.predict_function, data)
            # Those before come to the host while the device works on these.
            outputs[-1:] = [*map(_on_host, outputs[-1:]), latest]
            callbacks.on_predict_batch_end(last, {"outputs": latest})
            if self.stop_predicting:
                break
        callbacks.on_predict_end()
        if not outputs:
            raise ValueError("There is nothing to predict: the data has no rows.")
        outputs[-1] = _on_host(outputs[-1])
        return tree.map_structure(lambda *parts: None if parts[0] is None else np.concatenate(parts), *outputs)

    def _on_batch(self, function: Callable[[list[Any]], Any], data: Any, return_dict: bool) -> Any:
        data = on_device(data, tahr.Strategy.current())
        self._symbolic_build(data_batch=data)
        self.reset_metrics()
        logs = pythonify_logs(function([data]))
        return logs if return_dict else self._flatten_metrics_in_order(logs)

    @_on_strategy
    def train_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None, return_dict: bool = False
    ) -> Any:
        self._assert_compile_called("train_on_batch")
        if class_weight is not None:
            if sample_weight is not None:
                raise ValueError("Arguments `sample_weight` and `class_weight` cannot be specified at the same time.")
            sample_weight = class_weight_to_sample_weights(y, class_weight)
        self.make_train_function()
        return self._on_batch(self.train_function, pack_x_y_sample_weight(x, y, sample_weight), return_dict)

    @_on_strategy
    def test_on_batch(self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False) -> Any:
        self._assert_compile_called("test_on_batch")
        self.make_test_function()
        return self._on_batch(self.test_function, pack_x_y_sample_weight(x, y, sample_weight), return_dict)

    @_on_strategy
    def predict_on_batch(self, x: Any) -> Any:
        self.make_predict_function()
        return _on_host(self.predict_function([on_device((x,), tahr.Strategy.current())]))


def _on_host(outputs: Any) -> Any:
    return tree.map_structure(lambda x: x if x is None else convert_to_numpy(x), outputs)

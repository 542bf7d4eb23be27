"""Code that runs between steps."""

import contextlib
import copy
import functools
import inspect
import operator
import os
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

import numpy as np

from tahr import _core, _relay, _tree, ops
from tahr._bound import Array, Bound, as_array, to_json, wrong_type
from tahr._core import Handle
from tahr._derived import Configured, derive, fields
from tahr._typing import Self

Logs: TypeAlias = dict[str, Any] | None

_OLDER_NAMES = {"on_train_batch_begin": "on_batch_begin", "on_train_batch_end": "on_batch_end"}


def _instead(advice: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), advice)


class Callback(Configured, kind="callback"):
    """Subclass it and define the hooks that you need. `self.model.stop_training = True` ends training.

    A hook at the end of a batch makes the host wait for each step's scores. The others cost nothing. Define `state()`
    and `restore(state)` to have checkpoints keep what the callback has gathered: JSON's values and NumPy arrays.
    """

    _keras_module = "callbacks"
    model: Any = None
    params: dict[str, Any] = {}
    # The built-in callback that this is, or derives from, and the attributes that live in it.
    _native: Handle | None = None
    _native_names: frozenset[str] = frozenset()
    # The hooks that Keras's class has, and so a subclass can replace. The built-in callback's other ones always run.
    _keras_hooks: ClassVar[str] = ""
    # What goes through Python even where no subclass defines it.
    _also_relayed: ClassVar[frozenset[str]] = frozenset()
    _needs_fit: ClassVar[bool] = False
    _lets_go_on_abort: ClassVar[bool] = False
    # Keras's methods and attributes that would have no effect here, with what to do instead.
    _refused: ClassVar[dict[str, str]] = {}
    # While hooks are called by hand.
    _epoch = 0

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in filter(cls._overrides, cls._refused):
            raise TypeError(f"{cls.__name__} defines {name}, which tahr would never use. {cls._refused[name]}")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if not self._built_in:
            return
        native = self._create(self._options(args, kwargs))
        names = frozenset(_core.callback.attributes(native))
        for name in names:
            vars(self).pop(name, None)
            if self._overrides(name) and hasattr(inspect.getattr_static(self, name), "__get__"):
                raise TypeError(f"{type(self).__name__} can't make a property of '{name}'. Assign to it in a hook.")
        vars(self).update(_native=native, _native_names=names)

    def __getattr__(self, name: str) -> Any:
        if name not in self._native_names:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return _core.callback.attributes(self._native)[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._refused:
            raise AttributeError(f"tahr would never use the {name} of a {type(self).__name__}. {self._refused[name]}")
        if name in self._native_names:
            _core.callback.set_attributes(self._native, {name: value})
        else:
            super().__setattr__(name, value)

    def __copy__(self) -> Self:
        made = object.__new__(type(self))
        vars(made).update(vars(self))
        if self._native_names:
            vars(made)["_native"] = self._native_copy()
        return made

    def _native_copy(self) -> Handle | None:
        attributes = _core.callback.attributes(self._native)
        native = self._create({field.name: attributes[field.name] for field in fields("callback", self._built_in)})
        _core.callback.set_attributes(native, attributes)
        return native

    def set_model(self, model: Any) -> None:
        """Tells it the model, before a run."""
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        """Tells it the run's "epochs", "steps" and "verbose"."""
        self.params = params

    def on_train_begin(self, logs: Logs = None) -> None:
        """Runs before `fit` takes its first step."""
        _relay.inherit(self, "on_train_begin", 0, logs)

    def on_train_end(self, logs: Logs = None) -> None:
        """Runs when `fit` has ended."""
        _relay.inherit(self, "on_train_end", 0, logs)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Runs before each epoch. They count from 0."""
        _relay.inherit(self, "on_epoch_begin", epoch, logs)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """What is added to `logs` reaches later callbacks and the history."""
        _relay.inherit(self, "on_epoch_end", epoch, logs)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Runs before each training step."""
        self.on_batch_begin(batch, logs)
        _relay.inherit(self, "on_train_batch_begin", batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        """Runs after each training step. `logs` has the epoch's scores so far."""
        self.on_batch_end(batch, logs)
        _relay.inherit(self, "on_train_batch_end", batch, logs)

    def on_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """The older name of `on_train_batch_begin`."""

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        """The older name of `on_train_batch_end`."""

    def on_test_begin(self, logs: Logs = None) -> None:
        """Runs before validation or `evaluate`."""
        _relay.inherit(self, "on_test_begin", 0, logs)

    def on_test_end(self, logs: Logs = None) -> None:
        """Runs after validation or `evaluate`, with the scores."""
        _relay.inherit(self, "on_test_end", 0, logs)

    def on_test_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Runs before each step of validation or `evaluate`."""
        _relay.inherit(self, "on_test_batch_begin", batch, logs)

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        """Runs after each step of validation or `evaluate`."""
        _relay.inherit(self, "on_test_batch_end", batch, logs)

    def on_predict_begin(self, logs: Logs = None) -> None:
        """Runs before `predict` takes its first step."""
        _relay.inherit(self, "on_predict_begin", 0, logs)

    def on_predict_end(self, logs: Logs = None) -> None:
        """Runs when `predict` has ended."""
        _relay.inherit(self, "on_predict_end", 0, logs)

    def on_predict_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Runs before each step of `predict`."""
        _relay.inherit(self, "on_predict_batch_begin", batch, logs)

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        """`logs["outputs"]` are the batch's predictions."""
        _relay.inherit(self, "on_predict_batch_end", batch, logs)

    @staticmethod
    def _hooks() -> list[str]:
        return [name for name in vars(Callback) if name.startswith("on_") and name not in _OLDER_NAMES.values()]

    def _defines(self, hook: str) -> bool:
        return hook in vars(self) or self._overrides(hook)

    def _own_hooks(self) -> set[str]:
        return {hook for hook in self._hooks() if self._defines(hook) or self._defines(_OLDER_NAMES.get(hook, hook))}

    def _is_replaceable(self, hook: str) -> bool:
        return hook in self._keras_hooks.split()

    def _may_add_scores(self) -> bool:
        return bool(self._own_hooks() & {"on_epoch_end", "on_train_batch_end"})

    def _built_in_for_run(self) -> Handle | None:
        if self._built_in and not self._native:
            raise TypeError(f"{type(self).__name__}.__init__ must call super().__init__().")
        return self._native

    def _on_resume(self, epochs: list[int], history: dict[str, list[float]]) -> None:
        pass

    def _get_handle(self) -> Handle:
        return vars(self).get("_handle") or _relay.Relay(self, _relay.Audience(self.model, self.params)).handle()


def _prepared(callbacks: Any, model: Any, verbose: Any) -> list[Any]:
    """A flat list of what stands for the callbacks in one run. They are told their model."""
    audience = _relay.Audience(model, {"verbose": verbose})

    def prepare(callback: Callback) -> Callback:
        callback.set_model(model)
        stand_in = Callback()
        stand_in._bind(_relay.Relay(callback, audience).handle())
        return stand_in

    listed = _tree.split(callbacks, lambda node: node is not None and not isinstance(node, list | tuple))[0]
    listed = [each for item in listed for each in (item.callbacks if isinstance(item, CallbackList) else [item])]
    # In the order of their turns.
    listed.sort(key=lambda callback: getattr(callback, "_needs_fit", False))
    return [prepare(callback) if isinstance(callback, Callback) else callback for callback in listed]


class History(Callback):
    """The scores of each epoch, as `fit` gives them. A notebook shows it as its learning curves."""

    _also_relayed = frozenset({"on_epoch_end", "on_train_end", "poll"})

    def __init__(self) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.epoch.append(epoch)
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(value)

    def state(self) -> dict[str, list[Any]]:
        """What isn't numbers, as far as a checkpoint can hold it. The numbers are in every checkpoint."""
        kept = {}
        for name, values in self.history.items():
            if all(map(_relay.is_number, values)):
                continue
            with contextlib.suppress(TypeError, ValueError):
                arrays, template = _tree.split(values, lambda node: isinstance(node, np.ndarray))
                to_json(_tree.join(template, [as_array(array).size for array in arrays]))
                kept[str(name)] = values
        return kept

    def restore(self, state: dict[str, list[Any]]) -> None:
        """Takes back what `state` gave."""
        self.history = state

    def _on_resume(self, epochs: list[int], history: dict[str, list[float]]) -> None:
        models = getattr(self.model, "history", None)
        self.epoch, self.history = epochs, history | (self.state() or copy.deepcopy(models.state() if models else {}))

    def _numbers(self) -> dict[str, list[Any]]:
        return {name: values for name, values in self.history.items() if values and all(map(_relay.is_number, values))}

    def _repr_svg_(self) -> str | None:
        scores = {name: list(map(float, values)) for name, values in self._numbers().items()}
        return str(_core.callback.learning_curves(self.epoch, scores)) if self.epoch else None

    def __repr__(self) -> str:
        last = "".join(f", {name}={float(values[-1]):.4g}" for name, values in self._numbers().items())
        return f"<History epochs={len(self.epoch)}{last}>"


class LambdaCallback(Callback):
    """A callback made of functions, each under the name of its hook: `on_epoch_end=lambda epoch, logs: ...`."""

    def __init__(self, **hooks: Callable[..., Any] | None) -> None:
        for hook, function in hooks.items():
            if not hook.startswith("on_") or not hasattr(Callback, hook):
                raise TypeError(f"LambdaCallback has no hook '{hook}'.")
            if function is not None:
                setattr(self, hook, function)


class ProgbarLogger(Callback):
    """Stands for the progress bar, which `fit` draws by itself. `verbose` turns that on and off."""

    def __init__(self) -> None:
        pass


class CallbackList(Callback):
    """For a training loop of your own: each hook that you call on it goes to all of the `callbacks`.

    They are told the `model` and the `params`. `add_history` adds a `History`, as the model's `history`.
    """

    def __init__(
        self,
        callbacks: Any = None,
        add_history: bool = False,
        add_progbar: bool = False,
        model: Any = None,
        **params: Any,
    ) -> None:
        if add_progbar:
            raise ValueError("tahr draws its progress bar only in fit, evaluate and predict. Leave out add_progbar.")
        self.callbacks = _tree.split(callbacks, lambda node: isinstance(node, Callback))[0]
        if add_history and not any(isinstance(each, History) for each in self.callbacks):
            self.callbacks.append(History())
        self.set_model(model)
        self.set_params(params)
        for hook in self._hooks():
            setattr(self, hook, functools.partial(self._call_all, hook))
        vars(self).update({old: vars(self)[new] for new, old in _OLDER_NAMES.items()})

    def append(self, callback: Callback) -> None:
        """Adds a `callback` after the others."""
        self.callbacks.append(callback)

    def set_model(self, model: Any) -> None:
        self.model = model
        for callback in self.callbacks if model is not None else ():
            callback.set_model(model)
            if isinstance(callback, History):
                model.history = callback

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params
        for callback in self.callbacks:
            callback.set_params(params)

    def _call_all(self, hook: str, *args: Any, **kwargs: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*args, **kwargs)


class _Monitoring(Callback):
    """What the callbacks that follow a score share."""

    mode: str
    _refused = _instead("Set mode and min_delta.", "_is_improvement _set_monitor_op")

    def _is_higher_better(self) -> bool | None:
        if self.mode != "auto":
            return bool(self.mode == "max")
        model = self.model if isinstance(self.model, Bound) else None
        found: bool | None = _core.callback.is_higher_better(model, self.monitor)
        return found

    @property
    def best(self) -> float | None:
        """The best score so far."""
        found: float | None = self.__getattr__("best")
        return found

    @best.setter
    def best(self, score: float | None) -> None:
        """Before `__init__`, which starts without one. Afterwards, `__setattr__` sets it."""

    @property
    def monitor_op(self) -> Any:
        """`np.less` or `np.greater`, once the callback has a model and the direction is known."""
        is_higher = self._is_higher_better()
        return None if is_higher is None or self.model is None else np.greater if is_higher else np.less

    @monitor_op.setter
    def monitor_op(self, function: Any) -> None:
        modes = {np.less: "min", operator.lt: "min", vars(ops)["less"]: "min", None: self.mode}
        modes |= {np.greater: "max", operator.gt: "max", vars(ops)["greater"]: "max"}
        if function not in modes:
            raise ValueError(f"Expected np.less or np.greater as monitor_op, and got {function!r}.")
        self.mode = modes[function]

    def __getattr__(self, name: str) -> Any:
        value = super().__getattr__(name)
        # As in Keras, whose users' subclasses subtract it from a score whichever way is better.
        return (-abs(value) if self.monitor_op is np.less else abs(value)) if name == "min_delta" else value

    def _set_monitor_op(self) -> None:
        if self._is_higher_better() is None:
            raise ValueError(f"Is a higher or a lower '{self.monitor}' better? Set mode to 'max' or 'min'.")

    def _is_improvement(self, value: float, reference: float | None) -> bool:
        self._set_monitor_op()
        margin = abs(getattr(self, "min_delta", 0))
        return bool(_core.callback.is_better(float(value), reference, self._is_higher_better(), margin))


class EarlyStopping(_Monitoring, built_in="EarlyStopping"):
    """Ends training when a score stops getting better: `keras.callbacks.EarlyStopping`."""

    _keras_hooks = "on_train_begin on_epoch_end on_train_end"
    _also_relayed = frozenset({"on_epoch_end"})

    @property
    def best_weights(self) -> list[Array] | None:
        """With `restore_best_weights`, those of the best epoch so far."""
        return list(_core.callback.best_weights(self._native)) or None

    @best_weights.setter
    def best_weights(self, weights: list[Array] | None) -> None:
        if self._native:
            _core.callback.set_best_weights(self._native, weights)

    def get_monitor_value(self, logs: Logs) -> Any:
        """The score to follow, or None to pass over this epoch."""
        return (logs or {}).get(self.monitor)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if not self._defines("get_monitor_value"):
            super().on_epoch_end(epoch, logs)
        elif (value := self.get_monitor_value(logs)) is not None:
            super().on_epoch_end(epoch, {self.monitor: value})

    def _may_add_scores(self) -> bool:
        return super()._may_add_scores() or self._defines("get_monitor_value")

    def _built_in_for_run(self) -> Handle | None:
        native = super()._built_in_for_run()
        for method in ("get_weights", "set_weights"):
            if self.restore_best_weights and isinstance(self.model, Configured) and self.model._overrides(method):
                raise TypeError(f"restore_best_weights can't go through {type(self.model).__name__}'s own {method}.")
        return native


class ReduceLROnPlateau(_Monitoring, built_in="ReduceLROnPlateau"):
    """Lowers the learning rate when a score stops getting better: `keras.callbacks.ReduceLROnPlateau`."""

    _keras_hooks = "on_train_begin on_epoch_end"
    _refused = _Monitoring._refused | _instead("Override on_epoch_end.", "in_cooldown _reset _reduce_optimizer_lr")

    def in_cooldown(self) -> bool:
        """Whether it is still waiting after the last reduction."""
        return bool(self.cooldown_counter > 0)

    def _reset(self) -> None:
        self.best, self.wait, self.cooldown_counter = None, 0, 0


class ModelCheckpoint(_Monitoring, built_in="ModelCheckpoint"):
    """Saves the model during training: `keras.callbacks.ModelCheckpoint`. A .keras file is a whole checkpoint."""

    _keras_hooks = "on_train_batch_end on_epoch_end"
    _refused = _Monitoring._refused | _instead(
        "Override on_epoch_end, and set filepath or save there.",
        "_save_model _should_save_model _should_save_on_batch _get_file_path",
    )

    def _native_copy(self) -> Handle | None:
        # Copies write the same file, so they share its best score, as the trials of a search must.
        return self._native

    def _built_in_for_run(self) -> Handle | None:
        native = super()._built_in_for_run()
        method = "save_weights" if self.save_weights_only else "save"
        write = None
        if isinstance(self.model, Configured) and (self.model._overrides(method) or method in vars(self.model)):
            model = weakref.proxy(self.model)

            def write(path: str, weights_only: bool) -> None:
                (model.save_weights if weights_only else model.save)(path, overwrite=True)

        _core.callback.write_with(native, write)
        return native


class BackupAndRestore(Callback, built_in="BackupAndRestore"):
    """Keeps a checkpoint in a folder, from which the same job goes on: `keras.callbacks.BackupAndRestore`."""

    _keras_hooks = "on_train_begin on_train_batch_end on_epoch_end on_train_end"
    _refused = _instead("Override a hook.", "_save_model _load_model _should_save_on_batch")
    _needs_fit = _lets_go_on_abort = True


class CSVLogger(Callback, built_in="CSVLogger"):
    """Writes a row of scores for each epoch: `keras.callbacks.CSVLogger`. The file is whole at every moment."""

    _keras_hooks = "on_train_begin on_epoch_end"
    _refused = _instead("Change the logs in on_epoch_end.", "keys writer csv_file append_header")

    @property
    def sep(self) -> str:
        """The separator."""
        return str(self.separator)

    @sep.setter
    def sep(self, separator: str) -> None:
        self.separator = separator


class TensorBoard(Callback, built_in="TensorBoard"):
    """Writes event files for TensorBoard, under the same tags as `keras.callbacks.TensorBoard`."""

    _keras_hooks = "on_train_batch_end on_epoch_end on_test_end"
    _refused = _instead(
        "Add to the logs in on_epoch_end, or use an EventWriter.",
        "_collect_learning_rate _log_epoch_metrics _log_weights _log_weight_as_image _log_embeddings "
        "_write_keras_model_graph _write_keras_model_summary _train_writer _val_writer _train_dir _val_dir",
    )


class TerminateOnNaN(Callback, built_in="TerminateOnNaN"):
    """Ends training after the first step whose loss isn't finite: `keras.callbacks.TerminateOnNaN`."""

    _keras_hooks = "on_train_batch_end"

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self.on_batch_end(batch, logs)

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        _relay.inherit(self, "on_train_batch_end", batch, logs)


class LearningRateScheduler(Callback):
    """Sets the learning rate before each epoch, to `schedule(epoch, learning_rate)` or `schedule(epoch)`."""

    _keras_hooks = "on_epoch_begin on_epoch_end"
    _refused = _instead("Override on_epoch_begin.", "_update_optimizer_lr")

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        if not callable(schedule):
            raise wrong_type("a function of the epoch as schedule", schedule)
        self.schedule, self.verbose = schedule, verbose

    def _rate(self, epoch: int, rate: float) -> float:
        try:
            inspect.signature(self.schedule).bind(epoch, rate)
        except TypeError:
            return self.schedule(epoch)
        return self.schedule(epoch, rate)

    def _built_in_for_run(self) -> Handle:
        made: Handle = _core.callback.scheduler(self._rate, int(self.verbose))
        return made


class ResumeFrom(Callback):
    """Has `fit` go on from a checkpoint, such as a .keras file from `ModelCheckpoint`."""

    _keras_hooks = "on_train_begin"
    _needs_fit = True

    def __init__(self, filepath: str | os.PathLike[str]) -> None:
        self._native = _core.callback.resume_from(os.fspath(filepath))


class SampleGrid(Callback):
    """Writes a PNG of a Gan's samples after each epoch. "{epoch}" in the path becomes the epoch's number, from 1.

    `labels` has one for each column or cell. `value_range` is (black, white): by default the grid's extremes.
    With TensorBoard's folder as `log_dir`, the grids go to its run "samples" too.
    """

    _keras_hooks = "on_epoch_end"

    def __init__(
        self,
        path: str | os.PathLike[str],
        rows: int = 8,
        columns: int = 8,
        labels: Any = None,
        value_range: tuple[float, float] | None = None,
        seed: int = 0,
        log_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if value_range is not None and len(value_range) != 2:
            raise ValueError(f"Expected value_range to be (black, white), and got {value_range}.")
        logs = os.fspath(log_dir or "")
        self._native = _core.gan.sample_grid(os.fspath(path), rows, columns, labels, value_range, seed, logs)


class EventWriter:
    """Writes values of your own for TensorBoard, to a new event file in `folder`. Each is visible at once."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._handle = _core.events.open(os.fspath(folder))

    def scalar(self, tag: str, value: Any, step: int) -> None:
        """Adds one number to the curve named `tag`."""
        _core.events.scalar(self._handle, tag, float(value), step)

    def image(self, tag: str, pixels: Any, step: int) -> None:
        """(height, width), or with a last axis of 1 to 4 channels. Floats go from 0 to 1, and integers to 255."""
        _core.events.image(self._handle, tag, np.asarray(pixels), step)

    def histogram(self, tag: str, values: Any, step: int) -> None:
        """Values that aren't finite are left out."""
        _core.events.histogram(self._handle, tag, np.asarray(values), step)


derive(Callback, globals())

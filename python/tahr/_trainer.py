"""A model's `compile`, `fit`, `evaluate` and `predict`."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tahr import _core, _data, _matching, _tree, callbacks, optimizers, saving
from tahr._bound import handle_of, kept_in, wrong_type
from tahr._steps import Steps
from tahr._tensor import Variable
from tahr.callbacks import Callback, History
from tahr.optimizers import Optimizer

_COMPILE_SETTINGS = (
    "optimizer", "loss", "loss_weights", "metrics", "weighted_metrics", "run_eagerly", "steps_per_execution",
    "jit_compile",
)  # fmt: skip


def _write(text: str) -> None:
    print(text, end="", flush=True)


def _redraws() -> bool:
    is_notebook = type(sys.stdout).__module__.startswith(("ipykernel", "google.colab"))
    return is_notebook or bool(getattr(sys.stdout, "isatty", bool)())


def _step_function(name: str) -> Any:
    """Keras keeps a compiled step in such an attribute, and programs set it to None to have the step traced anew."""

    def forget(self: "Trainer", value: Any) -> None:
        if value is not None:
            raise AttributeError(f"tahr would never call a {name} of yours. Override the step in a subclass of Model.")
        _core.steps.forget(self)

    return property(lambda self: None, forget, doc="Always None. Setting it to None has the steps traced anew.")


class Trainer(Steps):
    """The part of `Model` that runs its steps."""

    history: History | None = None
    stop_training = False
    loss: Any = None
    jit_compile: Any = "auto"
    train_function = _step_function("train_function")
    test_function = _step_function("test_function")
    predict_function = _step_function("predict_function")
    # Set if loading had no way to run the subclass's own `compile`.
    _awaits_own_compile = False
    _is_describing_compile = False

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
        """Sets how the model trains. A loss weight may be a `Variable`, which each step reads."""
        if not auto_scale_loss and any(layer.compute_dtype == "float16" for layer in _core.layer.flatten(self)):
            raise ValueError(f"'{self.name}' computes in float16, so fit scales its loss. Leave out auto_scale_loss.")
        self.run_eagerly = run_eagerly
        losses = _matching.settings(loss, _matching.is_setting)
        options = {
            "optimizer": optimizer,
            "loss": losses,
            "loss_weights": _loss_weights(loss_weights),
            "metrics": self._metrics_per_output("metrics", metrics, losses),
            "weighted_metrics": self._metrics_per_output("weighted_metrics", weighted_metrics, losses),
            "steps_per_execution": steps_per_execution,
        }
        self._compile_with(options)
        vars(self).pop("_optimizer", None)
        vars(self).update(loss=loss, jit_compile=jit_compile, _awaits_own_compile=False)

    def _compile_with(self, options: dict[str, Any]) -> None:
        """This object keeps the losses and metric functions, which may refer to it."""
        functions: list[Any] = []
        with kept_in(functions):
            for key, kind in (("loss", "loss"), ("metrics", "metric"), ("weighted_metrics", "metric")):
                options[key] = [(name, handle_of(kind, x) if callable(x) else x) for name, x in options[key]]
        _core.optimizer.compile(self, options)
        vars(self)["_compiled_functions"] = functions
        if functions:
            self._outlive_references()

    def _metrics_per_output(self, what: str, value: Any, losses: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        if value is not None and not isinstance(value, list | tuple | Mapping):
            raise wrong_type(f"a list or a dictionary as '{what}'", value)
        groups = _matching.settings(value, _matching.is_group)
        known = self._names("output")
        names = known or self._likely_output_names(losses)
        # As in Keras, a list that is as long as the outputs has an entry for each.
        if len(groups) == 1 and not groups[0][0] and len(groups[0][1]) == len(names) > 1:
            groups = [("", metric) for metric in groups[0][1]]
        if len(groups) > 1 and not groups[0][0]:
            if known and len(groups) != len(known):
                raise ValueError(f"Expected a list in '{what}' for each of the outputs {known}, and got {len(groups)}.")
            groups = [(known[i] if known else f"output_{i + 1}", group) for i, (_, group) in enumerate(groups)]
        listed = [(name, group if isinstance(group, list | tuple) else [group]) for name, group in groups]
        return [(name, metric) for name, group in listed for metric in group if metric is not None]

    def _likely_output_names(self, losses: list[tuple[str, Any]]) -> list[str]:
        """A subclass's outputs are certain only in a step. Until then, its last call or its losses tell."""
        called = _matching.paths(self._calls.outputs) if self._calls else []
        return called if len(called) > 1 else [name for name, _ in losses]

    def get_compile_config(self) -> dict[str, Any]:
        """What `compile` got, as a file holds it. A subclass may add settings, which `compile_from_config` gets."""
        if not self.compiled:
            return {}
        vars(self)["_is_describing_compile"] = True
        try:
            return dict(_core.steps.compile_config(self))
        finally:
            del vars(self)["_is_describing_compile"]

    def compile_from_config(self, config: Mapping[str, Any]) -> None:
        """Compiles the model with what `get_compile_config` gave."""
        Trainer.compile(self, **{key: config[key] for key in _COMPILE_SETTINGS if key in config})

    def _on_compile_settings(self) -> dict[str, Any]:
        if self._is_describing_compile or not self._overrides("get_compile_config"):
            return {}
        return {key: value for key, value in self.get_compile_config().items() if key not in _COMPILE_SETTINGS}

    def _finish_loading(self) -> None:
        """C++ has compiled the model as its file says. This is the subclass's part."""
        names, losses = _core.steps.loss_names(self), [*map(_as_given, _core.optimizer.losses_of(self))]
        loss = dict(zip(names, losses, strict=True)) if any(names) else _tree.one_or_list(losses) or None
        vars(self).setdefault("loss", loss)
        if not self._overrides("compile_from_config"):
            vars(self)["_awaits_own_compile"] = self._overrides("compile")
            return
        stored = self.optimizer
        self.compile_from_config(Trainer.get_compile_config(self))
        if type(self.optimizer) is type(stored) and self.optimizer.get_config() == stored.get_config():
            # It has the file's state.
            self.optimizer = stored

    @property
    def optimizer(self) -> Optimizer:
        """The optimizer that it was compiled with."""
        return vars(self).get("_optimizer") or _core.optimizer.of(self)

    @optimizer.setter
    def optimizer(self, optimizer: Any) -> None:
        if self.compiled:
            _core.optimizer.amend(self, {"optimizer": optimizers.get(optimizer)})
        elif self._overrides("train_step"):
            self._optimizer = optimizers.get(optimizer)
        else:
            raise AttributeError("Give a model its optimizer with compile.")

    @property
    def steps_per_execution(self) -> int:
        """How many steps each call to the device takes."""
        return int(_core.steps.per_execution(self)) if self.compiled else 1

    @steps_per_execution.setter
    def steps_per_execution(self, steps: int) -> None:
        _core.optimizer.amend(self, {"steps_per_execution": steps})

    @property
    def run_eagerly(self) -> bool:
        """Always False: every step is compiled."""
        return False

    @run_eagerly.setter
    def run_eagerly(self, value: bool) -> None:
        if value:
            raise ValueError("tahr has no run_eagerly. To look inside a model, call it or its layers on an array.")

    def make_train_function(self, force: bool = False) -> None:
        """Steps are compiled when they are first used. `force` has them traced anew, with the attributes of then."""
        if force:
            _core.steps.forget(self)

    make_test_function = make_predict_function = make_train_function

    def _before_scoring(self) -> None:
        if self._awaits_own_compile:
            raise ValueError(
                f"{type(self).__name__} has its own compile, which loading can't run. Call compile again, or define "
                "get_compile_config and compile_from_config."
            )
        self._before_steps()
        self._track_metrics()

    def _run_options(
        self, data: tuple[Any, Any, Any], options: dict[str, Any], to_batch: Callable[..., _data.Batch] | None = None
    ) -> dict[str, Any]:
        x, y, weights = data
        to_batch = to_batch or self._batch
        if x is None:
            raise ValueError("The argument 'x' is missing. Give arrays, or a source of batches.")
        _core.train.set_progress_output(_write, _redraws())
        options["verbose"] = 1 if options["verbose"] == "auto" else options["verbose"]
        options["callbacks"] = callbacks._prepared(options["callbacks"], self, options["verbose"])
        if not _data.is_source(x):
            return options | {"arrays": to_batch(x, y, weights)}
        if y is not None or weights is not None:
            raise ValueError(
                "With a source of batches as 'x', leave out 'y' and 'sample_weight'. The source gives them."
            )
        shuffle, steps = options.get("shuffle", False), options.get("steps_per_epoch")
        return options | {"batches": _data.as_source(x, to_batch, shuffle, steps)}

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
        class_weight: Mapping[Any, Any] | None = None,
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
        self._before_scoring()
        history = self.history = History()
        self.stop_training = False
        options: dict[str, Any] = {
            "batch_size": batch_size,
            "epochs": epochs,
            "verbose": verbose,
            "callbacks": [callbacks, history],
            "validation_split": validation_split,
            "shuffle": shuffle,
            **_class_weights(class_weight),
            "initial_epoch": initial_epoch,
            "steps_per_epoch": steps_per_epoch,
            "validation_steps": validation_steps,
            "validation_batch_size": validation_batch_size,
            "validation_freq": validation_freq,
        }
        options = self._run_options((x, y, sample_weight), options, functools.partial(self._batch, trains=True))
        if _data.is_source(validation_data):
            options["validation_batches"] = _data.as_source(validation_data, self._batch)
        elif validation_data is not None:
            options["validation_arrays"] = self._batch(*_data.unpack_x_y_sample_weight(validation_data))
        if self._replaces("evaluate"):
            rows = validation_batch_size or batch_size
            options["validate"] = functools.partial(self._validate, validation_data, rows, validation_steps)
        _core.train.fit(self, options)
        return history

    def _validate(self, given: Any, batch_size: int | None, steps: int | None, held_out: Any) -> dict[str, float]:
        """With a subclass's own `evaluate`."""
        if given is None:
            x, y, weights = self._nested(held_out)
        else:
            x, y, weights = (given, None, None) if _data.is_source(given) else _data.unpack_x_y_sample_weight(given)
        scores = self.evaluate(
            x=x, y=y, sample_weight=weights, batch_size=batch_size, steps=steps, verbose=0, return_dict=True
        )
        if not isinstance(scores, Mapping):
            raise wrong_type("a dictionary of scores from evaluate, which got return_dict=True", scores)
        return dict(scores)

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
        self._before_scoring()
        return self._scores(_core.train.evaluate(self, self._run_options((x, y, sample_weight), options)), return_dict)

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
        self._before_steps()
        nestings = [""]

        def to_batch(*parts: Any) -> _data.Batch:
            batch = self._batch(parts[0])
            nestings[0] = batch.keys.nesting
            return batch

        outputs = _core.train.predict(self, self._run_options((x, None, None), options, to_batch))
        return self._shape_predictions(outputs, nestings[0])

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Mapping[Any, Any] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """One training step. The scores are this batch's alone."""
        self._before_scoring()
        batch = self._batch(x, y, sample_weight, trains=True)
        return self._scores(_core.train.train_on_batch(self, batch, _class_weights(class_weight)), return_dict)

    def test_on_batch(self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False) -> Any:
        """The scores for one batch."""
        self._before_scoring()
        return self._scores(_core.train.test_on_batch(self, self._batch(x, y, sample_weight)), return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        """The outputs for one batch."""
        self._before_steps()
        batch = self._batch(x)
        return self._shape_predictions(_core.train.predict_on_batch(self, batch), batch.keys.nesting)

    def _scores(self, scores: dict[str, float], return_dict: bool) -> Any:
        """A list is in the order of `metrics_names`, whatever order a step gave. Other scores follow."""
        if return_dict:
            return scores
        names = self.metrics_names if any(map(self._replaces, ("train_step", "test_step"))) else []
        return _tree.one_or_list([scores[name] for name in dict.fromkeys([*names, *scores]) if name in scores])

    def _on_optimizers(self) -> list[Optimizer]:
        return list(self._attributes(Optimizer).values())


def _loss_weights(given: Any) -> list[tuple[str, Any, Variable | None]]:
    """Each output's name, and its weight as a number or else as a variable."""
    if getattr(given, "ndim", 0) > 0 and not isinstance(given, Variable):
        given = list(given)
    return [
        (name, 1, weight) if isinstance(weight, Variable) else (name, 1 if weight is None else weight, None)
        for name, weight in _matching.settings(given, _matching.is_setting)
    ]


def _class_weights(given: Any) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise wrong_type("a dictionary from classes to weights as 'class_weight'", given)
    is_by_output = given and all(isinstance(weights, Mapping) for weights in given.values())
    return {"class_weight_by_output" if is_by_output else "class_weight": given}


def _as_given(loss: Any) -> Any:
    """A loaded loss as an object of the user's own class, if it has one."""
    stored = None if loss is None else _core.loss.config(loss)
    is_own = isinstance(stored, dict) and stored["class_name"] in saving.get_custom_objects()
    return saving.deserialize("loss", stored) if is_own else loss

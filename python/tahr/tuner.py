"""Hyperparameter search, with KerasTuner's names. Trials run on the current strategy, and a search that was killed
resumes when it is run again."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tahr import _core, _trainer
from tahr._bound import wrong_type
from tahr._core import Handle
from tahr._hypermodel import HyperModel as HyperModel
from tahr._hypermodel import as_hypermodel
from tahr._hyperparameters import HyperParameters as HyperParameters
from tahr._runtime import Strategy
from tahr._trial_fit import EndsSearch, TrialFit
from tahr._typing import Self
from tahr.callbacks import Callback, LambdaCallback
from tahr.models import Model

# What KerasTuner calls on a tuner or on its oracle and tahr doesn't, with what to do in its place.
_REFUSED_METHODS = {
    name: advice
    for names, advice in {
        "run_trial _run_and_update_trial _try_run_and_update_trial _build_and_fit_model": "Define HyperModel.fit.",
        "_build_hypermodel _try_build _override_compile_args": "Define HyperModel.build.",
        "save_model get_trial_dir _get_checkpoint_fname": "Save a copy in on_epoch_end or in HyperModel.fit.",
        "save reload get_state set_state": "The trial store holds all of a search's state.",
        "_deepcopy_callbacks _configure_tensorboard_dir _get_tensorboard_dir": "Make the callbacks in HyperModel.fit.",
        "pre_create_trial": "Define on_trial_begin or on_trial_end.",
        "create_trial populate_space update_trial score_trial end_trial update_space _populate_initial_space": (
            "tahr has no oracle to replace. Give the tuner hyperparameters, or return the score from HyperModel.fit."
        ),
    }.items()
    for name in names.split()
}
# What KerasTuner reads during a search, and tahr's constructors don't take.
_REFUSED_OPTIONS = (
    "allow_new_entries max_retries_per_trial max_consecutive_failed_trials max_model_size optimizer loss metrics "
    "min_epochs"
).split()


@dataclasses.dataclass(frozen=True)
class Objective:
    """The score to search for. `direction` is "min", "max", or "auto" to ask the metric. A score that a callback adds
    needs `from_callback`, because it can't be looked for before the first trial."""

    name: str
    direction: str = "auto"
    from_callback: bool = False


@dataclasses.dataclass(frozen=True)
class Trial:
    """One set of values, trained for one round. If it failed, it has no `score`, and `message` says why."""

    trial_id: str
    status: str
    score: float | None
    best_step: int
    hyperparameters: HyperParameters
    epoch: list[int]
    history: dict[str, list[float | None]]
    device: str
    parent_id: str | None
    message: str

    @classmethod
    def _of(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            trial_id=f"{stored['id']:04}",
            status=stored["status"].upper(),
            score=stored["score"],
            best_step=stored["best_epoch"],
            hyperparameters=HyperParameters.from_config(stored),
            epoch=stored["epoch"],
            history=stored["history"],
            device=stored["device"],
            parent_id=None if stored["parent"] is None else f"{stored['parent']:04}",
            message=stored["failure"],
        )


class _Builder:
    """Calls the hypermodel for the search, and keeps its model alive while C++ alone uses it."""

    def __init__(self, hypermodel: HyperModel) -> None:
        self.hypermodel = hypermodel
        # By thread, since each of the trials that run side by side has one.
        self.models: dict[int, Model] = {}

    def __call__(self, handle: Handle) -> Model:
        self.models.pop(threading.get_ident(), None)
        hp = HyperParameters._of(handle)
        self.hypermodel.declare_hyperparameters(hp)
        model = self.hypermodel.build(self.hypermodel._for_build(hp))
        if not isinstance(model, Model):
            raise wrong_type("the hypermodel to return a tahr model", model)
        self.models[threading.get_ident()] = model
        return model

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.models.clear()


class Tuner:
    """What the tuners share.

    The trials are stored in `directory/project_name`, and `overwrite` starts them over. They run under
    `distribution_strategy`, else the scope around `search`, else the one around the constructor, else the default.
    The best `keep_best` keep their model. `hyperparameters` replace the hypermodel's own of the same name. Each
    trial is trained `executions_per_trial` times, and gets their mean score. With `side_by_side`, each device trains a
    trial of its own. A subclass may define the `on_` hooks and `load_model`.
    """

    _algorithm: str

    def __init__(
        self,
        hypermodel: HyperModel | Callable[[HyperParameters], Model],
        objective: Objective | str | None,
        algorithm: Mapping[str, float | None],
        /,
        seed: int | None = None,
        hyperparameters: HyperParameters | None = None,
        tune_new_entries: bool = True,
        *,
        directory: str | os.PathLike[str] | None = None,
        project_name: str | None = None,
        overwrite: bool = False,
        distribution_strategy: Strategy | None = None,
        keep_best: int = 5,
        executions_per_trial: int = 1,
        side_by_side: bool = False,
    ) -> None:
        self._builder = _Builder(as_hypermodel(hypermodel))
        if not isinstance(objective, Objective | str | None):
            raise wrong_type("the name of one score, or an Objective, as 'objective'", objective)
        if not isinstance(hyperparameters, HyperParameters | None):
            raise wrong_type("HyperParameters as 'hyperparameters'", hyperparameters)
        self.objective = objective if isinstance(objective, Objective) else Objective(objective or "val_loss")
        self.project_dir = os.path.join(directory or ".", project_name or "untitled_project")
        self._refuse_what_has_no_effect()
        options = {
            "objective": self.objective.name,
            "direction": self.objective.direction,
            "from_callback": self.objective.from_callback,
            "directory": self.project_dir,
            "overwrite": overwrite,
            "seed": seed,
            "strategy": distribution_strategy,
            "keep_best": keep_best,
            "hyperparameters": hyperparameters,
            "tune_new_entries": tune_new_entries,
            "executions_per_trial": executions_per_trial,
            "side_by_side": side_by_side,
        }
        self._handle: Handle = _core.tuner.open(self._algorithm, self._builder, {**options, **algorithm})
        settings = {
            **algorithm,
            "objective": self.objective,
            "project_dir": self.project_dir,
            "directory": directory or ".",
            "project_name": project_name or "untitled_project",
            "seed": seed,
            "hyperparameters": hyperparameters,
            "tune_new_entries": tune_new_entries,
            "overwrite": overwrite,
            "distribution_strategy": distribution_strategy,
            "keep_best": keep_best,
            "executions_per_trial": executions_per_trial,
            "side_by_side": side_by_side,
        }
        vars(self).update(settings, _settings=settings)

    def __setattr__(self, name: str, value: Any) -> None:
        settings = vars(self).get("_settings", {})
        if name in settings and value != settings[name]:
            raise AttributeError(
                f"A tuner's '{name}' can't change. Make a new tuner with it: in the same directory, one with more "
                "trials or iterations goes on from this one."
            )
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A callback's copy refers to the same search."""
        return self

    def _refuse_what_has_no_effect(self) -> None:
        for name, advice in _REFUSED_METHODS.items():
            if hasattr(self, name):
                raise TypeError(f"{type(self).__name__} defines {name}, which tahr's tuner never calls. {advice}")
        for name in _REFUSED_OPTIONS:
            if getattr(self, name, None) is not None:
                raise TypeError(f"tahr's tuner has no '{name}'. Leave it out, and build and compile in the hypermodel.")
        for name in ("has_value", "get_value", "better_than"):
            if hasattr(self.objective, name):
                raise TypeError(
                    f"tahr's tuner never calls an Objective's {name}. Return the score from HyperModel.fit."
                )

    @property
    def hypermodel(self) -> HyperModel:
        """What builds each trial's model."""
        return self._builder.hypermodel

    @hypermodel.setter
    def hypermodel(self, hypermodel: HyperModel | Callable[[HyperParameters], Model]) -> None:
        vars(self).setdefault("_builder", _Builder(as_hypermodel(hypermodel))).hypermodel = as_hypermodel(hypermodel)

    def search(self, *args: Any, **kwargs: Any) -> None:
        """Takes what `fit` takes. Each trial gets copies of the callbacks, and `verbose` is for the table of trials."""
        self._refuse_what_has_no_effect()
        sets_epochs = "max_epochs" in vars(self)["_settings"]
        train = TrialFit(self.hypermodel, self.objective.name, sets_epochs, self._begin_trial, args, kwargs)
        self.on_search_begin()
        _core.train.set_progress_output(_trainer._write, _trainer._redraws())
        try:
            with self._builder.in_use():
                _core.tuner.search(self, train, lambda stored: self.on_trial_end(Trial._of(stored)), train.options())
        except EndsSearch as ended:
            raise ended.__cause__ or ended from None
        self.on_search_end()

    def _begin_trial(self, number: int, execution: int, hp: HyperParameters) -> list[Callback]:
        """Gives a callback that calls the hooks which a subclass defines."""
        trial = Trial(f"{number:04}", "RUNNING", None, 0, hp, [], {}, "", None, "")
        before = hp.values
        try:
            if execution == 0:
                self.on_trial_begin(trial)
            if any(hp.values.get(name) != value for name, value in before.items()):
                raise ValueError("on_trial_begin can't change a value, since the model is built. Set it in build.")
        except Exception as error:
            raise EndsSearch from error
        model = self._builder.models[threading.get_ident()]

        def relayed(hook: Callable[..., None]) -> Callable[..., None]:
            return lambda count, logs: hook(trial, model, count, logs)

        names = ("on_epoch_begin", "on_epoch_end", "on_batch_begin", "on_batch_end")
        own = [name for name in names if getattr(getattr(self, name), "__func__", None) is not getattr(Tuner, name)]
        return [LambdaCallback(**{name: relayed(getattr(self, name)) for name in own})] if own else []

    def on_search_begin(self) -> None:
        """Runs before the first trial."""

    def on_search_end(self) -> None:
        """Runs after the last trial."""

    def on_trial_begin(self, trial: Trial) -> None:
        """The trial's model has been built, and not yet trained."""

    def on_trial_end(self, trial: Trial) -> None:
        """The trial has been stored."""

    def on_epoch_begin(self, trial: Trial, model: Model, epoch: int, logs: Any = None) -> None:
        """Runs before each epoch of a trial."""

    def on_epoch_end(self, trial: Trial, model: Model, epoch: int, logs: Any = None) -> None:
        """Runs after each epoch of a trial."""

    def on_batch_begin(self, trial: Trial, model: Model, batch: int, logs: Any = None) -> None:
        """Runs before each training step of a trial."""

    def on_batch_end(self, trial: Trial, model: Model, batch: int, logs: Any = None) -> None:
        """Runs after each training step of a trial."""

    @property
    def trials(self) -> dict[str, Trial]:
        """All that have ended, by their ids."""
        return {trial.trial_id: trial for trial in map(Trial._of, _core.tuner.trials(self))}

    @property
    def oracle(self) -> Self:
        """The tuner itself, for `tuner.oracle.trials` and `tuner.oracle.get_best_trials`."""
        return self

    def get_best_trials(self, num_trials: int = 1) -> list[Trial]:
        """Best first. A trial that failed is never among them."""
        return [Trial._of(stored) for stored in _core.tuner.best_trials(self, num_trials)]

    def get_best_hyperparameters(self, num_trials: int = 1) -> list[HyperParameters]:
        """The values of the best trials, best first."""
        return [trial.hyperparameters for trial in self.get_best_trials(num_trials)]

    def get_best_models(self, num_models: int = 1) -> list[Model]:
        """Each as it was at its trial's best epoch, with its optimizer's state."""
        return [self.load_model(trial) for trial in self.get_best_trials(num_models)]

    def load_model(self, trial: Trial) -> Model:
        """A trial's model at its best epoch."""
        with self._builder.in_use():
            model: Model = _core.tuner.load_model(self, int(trial.trial_id))
            return model

    def results_summary(self, num_trials: int = 10) -> None:
        """Prints the best trials."""
        print(_core.tuner.results(self, num_trials), end="")

    def search_space_summary(self, extended: bool = False) -> None:
        """Prints the hyperparameters and their ranges."""
        with self._builder.in_use():
            print(_core.tuner.space(self), end="")

    def report_html(self) -> str:
        """One page that needs no other file. A search keeps it up to date as report.html in `project_dir`."""
        return str(_core.tuner.report(self))


class Hyperband(Tuner):
    """Trains many models briefly, and lets the best go on, on KerasTuner's schedule. See `Tuner` for the rest."""

    _algorithm = "hyperband"

    def __init__(
        self,
        hypermodel: HyperModel | Callable[[HyperParameters], Model],
        objective: Objective | str | None = None,
        max_epochs: int = 100,
        factor: int = 3,
        hyperband_iterations: int = 1,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        algorithm = {"max_epochs": max_epochs, "factor": factor, "hyperband_iterations": hyperband_iterations}
        super().__init__(hypermodel, objective, algorithm, *args, **kwargs)


class RandomSearch(Tuner):
    """Trains models with random values, each set of values at most once. See `Tuner` for the other arguments."""

    _algorithm = "random"

    def __init__(
        self,
        hypermodel: HyperModel | Callable[[HyperParameters], Model],
        objective: Objective | str | None = None,
        max_trials: int = 10,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(hypermodel, objective, {"max_trials": max_trials}, *args, **kwargs)


class GridSearch(Tuner):
    """Tries every combination of values in order, up to `max_trials`. A range without a step gives 10 values. See
    `Tuner` for the other arguments."""

    _algorithm = "grid"

    def __init__(
        self,
        hypermodel: HyperModel | Callable[[HyperParameters], Model],
        objective: Objective | str | None = None,
        max_trials: int | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(hypermodel, objective, {"max_trials": max_trials}, *args, **kwargs)


class BayesianOptimization(Tuner):
    """After `num_initial_points` random trials, it tries the values that a Gaussian process finds most promising.
    `alpha` is the noise in a score, and a higher `beta` explores more. See `Tuner` for the other arguments."""

    _algorithm = "bayesian"

    def __init__(
        self,
        hypermodel: HyperModel | Callable[[HyperParameters], Model],
        objective: Objective | str | None = None,
        max_trials: int = 10,
        num_initial_points: int | None = None,
        alpha: float = 1e-4,
        beta: float = 2.6,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        algorithm = {"max_trials": max_trials, "num_initial_points": num_initial_points, "alpha": alpha, "beta": beta}
        super().__init__(hypermodel, objective, algorithm, *args, **kwargs)

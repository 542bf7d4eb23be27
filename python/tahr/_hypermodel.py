"""What a search builds and trains its models with."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from tahr import _relay
from tahr._bound import wrong_type
from tahr._hyperparameters import HyperParameters
from tahr.callbacks import History
from tahr.models import Model


class HyperModel:
    """Subclass it and define `build`. Define `fit` too, to tune how the model trains.

    Unless it is `tunable`, what `build` declares stays out of the search space and has its default.
    """

    name: str | None = None
    tunable = True

    def __init__(self, name: str | None = None, tunable: bool = True) -> None:
        self.name = name
        if not tunable:
            self.tunable = False

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        build = vars(cls).get("build")
        if not inspect.isfunction(build):
            return

        # Here, and not only in the tuner, because one hypermodel may call another's `build`.
        @functools.wraps(build)
        def build_unless_frozen(self: HyperModel, hp: HyperParameters, *args: Any, **kwargs: Any) -> Any:
            return build(self, self._for_build(hp), *args, **kwargs)

        cls.build = build_unless_frozen  # type: ignore[method-assign]

    def declare_hyperparameters(self, hp: HyperParameters) -> None:
        """May declare parameters on `hp`, which `build` and `fit` can then read by name."""

    def build(self, hp: HyperParameters) -> Model:
        """Makes and compiles a model with the values that it asks `hp` for."""
        raise NotImplementedError(f"{type(self).__name__} must define build(hp).")

    def fit(self, hp: HyperParameters, model: Model, *args: Any, **kwargs: Any) -> Any:
        """Calls `model.fit` with `kwargs`, which hold the trial's epochs and the tuner's callback.

        What it returns is the trial's score: a number, a dictionary or a History that has the objective, or a list of
        those for their mean. With None, the score is that of the best epoch.
        """
        return model.fit(*args, **kwargs)

    def _for_build(self, hp: HyperParameters) -> HyperParameters:
        return hp if self.tunable else hp.copy()

    def _has_own_fit(self) -> bool:
        return getattr(self.fit, "__func__", None) is not HyperModel.fit


class FunctionModel(HyperModel):
    def __init__(self, function: Callable[[HyperParameters], Model]) -> None:
        super().__init__()
        self._function = function

    def build(self, hp: HyperParameters) -> Model:
        return self._function(hp)


def as_hypermodel(given: Any) -> HyperModel:
    if isinstance(given, Model | type) or not (isinstance(given, HyperModel) or callable(given)):
        raise wrong_type("a function of hp that builds a model, or a HyperModel", given)
    return given if isinstance(given, HyperModel) else FunctionModel(given)


def scores_in(result: Any, objective: str) -> list[list[float]]:
    """What `fit` returned: for each run, the objective's one value or those of its epochs."""
    if isinstance(result, list):
        return [scores for each in result for scores in scores_in(each, objective)]
    if isinstance(result, History):
        return [list(map(float, result.history[objective]))] if result.history.get(objective) else []
    if isinstance(result, Mapping):
        if objective not in result:
            raise ValueError(
                f"HyperModel.fit returned {list(result)}, and the objective '{objective}' isn't among them."
            )
        by_epoch = result[objective] if isinstance(result[objective], list) else [result[objective]]
        if all(map(_relay.is_number, by_epoch)):
            return [list(map(float, by_epoch))]
    if _relay.is_number(result):
        return [[float(result)]]
    if result is None:
        return []
    raise wrong_type("HyperModel.fit to return a number, a dictionary of scores, a History or a list of those", result)

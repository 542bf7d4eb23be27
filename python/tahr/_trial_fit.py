"""The arguments of a search, and the call of the hypermodel's `fit` that each trial makes with them."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tahr import _callback_copies, _tree
from tahr._bound import takes_any_keyword, wrong_type
from tahr._core import Handle
from tahr._hypermodel import HyperModel, scores_in
from tahr._hyperparameters import HyperParameters
from tahr.callbacks import Callback
from tahr.models import Model


class EndsSearch(BaseException):
    """Carries its cause past the search, which takes any Exception for the failure of one trial."""


class TrialFit:
    """C++ calls it for the rehearsal and for each trial. `begin` hears of a trial, and gives callbacks to add."""

    def __init__(
        self,
        hypermodel: HyperModel,
        objective: str,
        sets_epochs: bool,
        begin: Callable[[int, int, HyperParameters], list[Callback]],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        if not hypermodel._has_own_fit():
            # The epochs are the tuner's to set, even if they came by position.
            named = list(inspect.signature(Model.fit).bind(None, *args).arguments.items())[3:]
            args, kwargs = args[:2], dict(**dict(named), **kwargs)
        if any(isinstance(source, Iterator) for source in [*args, kwargs.get("x"), kwargs.get("validation_data")]):
            raise TypeError(
                "Each trial reads the data from its start, which a generator can't. Give arrays or a dataset."
            )
        self._callbacks = _tree.split(
            kwargs.pop("callbacks", None), lambda node: not isinstance(node, list | tuple | None)
        )[0]
        for callback in self._callbacks:
            if not isinstance(callback, Callback):
                raise wrong_type("a tahr callback", callback)
        self._hypermodel, self._objective, self._begin = hypermodel, objective, begin
        self._args, self._kwargs = args, kwargs
        parameters = inspect.signature(hypermodel.fit).parameters
        takes_any = takes_any_keyword(parameters)
        # A `fit` may have epochs of its own, where neither the schedule nor the search sets them.
        self._passed = {name for name in ("initial_epoch", "epochs") if sets_epochs or name in kwargs}
        self._passed |= {name for name, each in parameters.items() if each.default is each.empty}
        self._passed |= {name for name in ("verbose", "callbacks") if takes_any or name in parameters}
        if self._callbacks:
            self._passed.add("callbacks")

    def options(self) -> dict[str, Any]:
        """What the search in C++ needs to know of the arguments."""
        given = self._kwargs
        arrays = _tree.split([*self._args[:2], given.get("x"), given.get("y")], _is_array)[0]
        has_own_fit = self._hypermodel._has_own_fit()
        return {name: given.get(name) for name in ("epochs", "initial_epoch", "validation_split")} | {
            "verbose": 1 if given.get("verbose", "auto") == "auto" else int(given["verbose"]),
            "callbacks": [_built_in(callback._native) for callback in self._callbacks if callback._native],
            "data": [array for array in arrays if array.dtype.kind in "biuf"],
            "may_give_scores": has_own_fit,
            "arguments": self._record() if has_own_fit else None,
        }

    def _record(self) -> dict[str, Any]:
        """The arguments that are plain values or arrays. A `fit` of the user's own may use any of them."""
        named = {str(place + 1): value for place, value in enumerate(self._args)} | self._kwargs
        record = {}
        for name, value in named.items():
            leaves = _tree.split(value, lambda node: _is_array(node) or isinstance(node, str | int | float))[0]
            if leaves and name not in ("verbose", "epochs"):
                record[name] = ", ".join(_checksum(leaf) if _is_array(leaf) else repr(leaf) for leaf in leaves)
        return record

    def __call__(
        self, model: Model, hp: Handle, own: Handle, initial_epoch: int, epochs: int, trial: int | None, execution: int
    ) -> list[list[float]]:
        values = HyperParameters._of(hp)
        recorder = Callback()
        recorder._native, recorder.model = own, model
        callbacks = (
            [] if trial is None else [*_callback_copies.fresh(self._callbacks), *self._begin(trial, execution, values)]
        )
        settings = {"initial_epoch": initial_epoch, "epochs": epochs, "verbose": 0, "callbacks": [*callbacks, recorder]}
        kwargs = {name: value for name, value in self._kwargs.items() if name not in settings}
        kwargs |= {name: value for name, value in settings.items() if name in self._passed}
        try:
            result = self._hypermodel.fit(values, model, *self._args, **kwargs)
        finally:
            recorder._native = None
        try:
            return scores_in(result, self._objective) if self._hypermodel._has_own_fit() else []
        except (TypeError, ValueError) as error:
            raise EndsSearch from error


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)


def _checksum(array: Any) -> str:
    contents = repr(array.tolist()).encode() if array.dtype.hasobject else np.ascontiguousarray(array).view(np.uint8)
    return f"an array of {array.shape} with the checksum {hashlib.sha256(contents).hexdigest()[:16]}"


def _built_in(native: Handle) -> Callback:
    """Stands for the C++ part of a callback, from which each trial's copy is made."""
    stand_in = Callback()
    stand_in._bind(native)
    return stand_in

"""Carries the hooks of a run in C++ to callbacks in Python, and their calls back to the built-in callbacks."""

import inspect
import threading
from typing import Any, NamedTuple

import numpy as np

from tahr import _core, _tree
from tahr._core import Handle

_STOP_FLAGS = ("stop_training", "stop_evaluating", "stop_predicting")
_BATCH_ENDS = {"on_train_batch_end", "on_test_batch_end"}
_ARRAY = "__array__"


def numbers(logs: dict[str, Any]) -> dict[str, float]:
    return {str(name): float(value) for name, value in logs.items() if is_number(value)}


def is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(value, str) and getattr(value, "ndim", 0) == 0


def _texts(logs: dict[str, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
        return f"[{', '.join(map(str, value))}]" if is_list else str(value)

    return {str(name): text(value) for name, value in logs.items() if not is_number(value)}


def _update(logs: dict[str, Any], scores: dict[str, float]) -> None:
    """A number that is there already keeps its type."""
    present = numbers(logs)
    logs.update({name: value for name, value in scores.items() if present.get(name) != value})


class Audience:
    """What the callbacks of one run share: the model, and the logs that they hand on to each other."""

    def __init__(self, model: Any, params: dict[str, Any]) -> None:
        self.model, self.params = model, params
        self.relays = 0
        # The hooks whose logs a callback so far may change.
        self.amended: set[str] = set()
        self._turn: tuple[str, int | None, int] = ("", None, 0)
        self._logs: dict[str, Any] = {}

    def logs(self, hook: str, count: int | None, place: int, scores: dict[str, float]) -> dict[str, Any]:
        if self._turn[:2] != (hook, count) or place <= self._turn[2]:
            self._logs = scores
        elif hook == "on_epoch_end":
            _update(self._logs, scores)
        self._turn = (hook, count, place)
        return self._logs


class _Turn(NamedTuple):
    relay: "Relay"
    hook: str
    run: Handle


class _Present(threading.local):
    turn: _Turn | None = None


_present = _Present()


class Relay:
    """One callback in one run. C++ calls these methods."""

    def __init__(self, callback: Any, audience: Audience) -> None:
        self.callback, self.audience = callback, audience
        self.built_in: Handle | None = callback._built_in_for_run()
        self._place = audience.relays = audience.relays + 1
        self._has_begun = False
        self._amended = set(audience.amended) if self.built_in else set()
        audience.amended |= _BATCH_ENDS & callback._own_hooks()

    def handle(self) -> Handle:
        made: Handle = _core.relay.make(self, self.built_in)
        return made

    def begin(self, epochs: int, steps: int | None) -> None:
        self._has_begun = True
        self.callback.set_params(self.audience.params | {"epochs": epochs, "steps": steps})

    def hooks(self) -> list[str]:
        hooks = self.callback._own_hooks() | self._amended
        if self.built_in and self.callback.model is not self.audience.model:
            hooks |= {*self.callback._hooks(), "on_train_abort"}
        return list(hooks | self.callback._also_relayed)

    def may_add_scores(self) -> bool:
        return bool(self.callback._may_add_scores())

    def class_name(self) -> str:
        is_models = self.callback is getattr(self.audience.model, "history", None)
        return "model.history" if is_models else f"Python's {type(self.callback).__name__}"

    def call(self, hook: str, count: int | None, scores: dict[str, float], run: Handle, flags: tuple[bool, ...]) -> Any:
        model, callback = self.audience.model, self.callback
        flags = (flags[0] or getattr(model, "stop_training", False), *flags[1:])
        if model is not None:
            vars(model).update(zip(_STOP_FLAGS, flags, strict=True))
        if hook == "poll":
            return {}, {}, [bool(flag) for flag in flags]
        logs = self.audience.logs(hook, count, self._place, scores)
        if hook == "on_predict_batch_end" and "outputs" not in logs and hook in callback._own_hooks():
            outputs = _core.relay.outputs(run)
            logs["outputs"] = getattr(model, "_shape_predictions", _tree.one_or_list)(outputs)
        outer, _present.turn = _present.turn, _Turn(self, hook, run)
        try:
            if hook != "on_train_abort":
                getattr(callback, hook)(*(() if count is None else (count,)), logs)
            if self.built_in and not callback._is_replaceable(hook):
                self.call_built_in(run, hook, count or 0, logs)
            if hook == "on_train_end" and callback._lets_go_on_abort:
                self.call_built_in(run, "on_train_abort", 0, {})
        finally:
            _present.turn = outer
        stops = [bool(getattr(model, name, flag)) for name, flag in zip(_STOP_FLAGS, flags, strict=True)]
        return (numbers(logs), _texts(logs), stops) if hook == "on_epoch_end" else ({}, {}, stops)

    def call_built_in(self, run: Handle, hook: str, count: int, logs: dict[str, Any]) -> None:
        _call(self.callback, self.built_in, hook, count, logs, run, self.audience.model)

    def _keeps_state(self) -> bool:
        methods = (getattr(type(self.callback), name, None) for name in ("state", "restore"))
        return self._has_begun and all(map(inspect.isfunction, methods))

    def state(self) -> tuple[Any, list[Any]] | None:
        if not self._keeps_state():
            return None
        arrays, template = _tree.split(self.callback.state(), lambda node: isinstance(node, np.ndarray))
        return _tree.join(template, [{_ARRAY: place} for place in range(len(arrays))]), arrays

    def restore(self, values: Any, arrays: list[Any]) -> None:
        if self._keeps_state():
            marks, template = _tree.split(values, lambda node: isinstance(node, dict) and _ARRAY in node)
            self.callback.restore(_tree.join(template, [np.array(arrays[mark[_ARRAY]]) for mark in marks]))

    def resume(self, epochs: list[int], history: dict[str, list[float]]) -> None:
        self.callback._on_resume(epochs, history)


def inherit(callback: Any, hook: str, count: int, logs: dict[str, Any] | None) -> None:
    """Does what the built-in callback does in a hook: for a subclass, for a callback that holds it, or by hand."""
    turn, logs = _present.turn, {} if logs is None else logs
    if turn and turn.relay.callback is callback:
        # The relay itself calls what Keras's class has no hook for.
        if turn.relay.built_in and (hook != turn.hook or callback._is_replaceable(hook)):
            turn.relay.call_built_in(turn.run, hook, count, logs)
    elif built_in := callback._built_in_for_run():
        if turn and callback.model in (None, turn.relay.audience.model):
            return _call(callback, built_in, hook, count, logs, turn.run, turn.relay.audience.model)
        name = type(callback).__name__
        if callback._needs_fit:
            raise ValueError(f"{name} works only in the callbacks of fit. In a loop of your own, use save_checkpoint.")
        if callback.model is None:
            raise ValueError(f"{name} has no model. Call its set_model before its {hook}.")
        if hook == "on_epoch_begin":
            callback._epoch = count
        _call(callback, built_in, hook, count, logs, None, None)


def _call(callback: Any, built_in: Any, hook: str, count: int, logs: Any, run: Handle | None, run_model: Any) -> None:
    other = None if callback.model is run_model else callback.model
    flagged = other if run_model is None else run_model
    stops = bool(getattr(flagged, "stop_training", False))
    texts = _texts(logs) if hook == "on_epoch_end" else {}
    scores, stops = _core.relay.call_built_in(
        built_in, hook, count, numbers(logs), texts, run, other, callback._epoch, stops
    )
    _update(logs, scores)
    if stops and flagged is not None:
        flagged.stop_training = True

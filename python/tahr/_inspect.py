"""Looks at a model before it runs."""

import importlib
from typing import Any

from tahr import _core
from tahr._adopting import runs_on_tahr
from tahr._keras import from_keras


class Report:
    """It prints as a table. Its attributes, and `to_dict()`, are the fields of the command's `--json`."""

    def __init__(self, made: dict[str, Any]) -> None:
        self._text, self._fields = made.pop("text"), made.pop("fields")
        vars(self).update(self._fields | made)

    def to_dict(self) -> dict[str, Any]:
        return dict(self._fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The report has no field '{name}'. It has {[k for k in vars(self) if k[0] != '_']}.")

    def __repr__(self) -> str:
        return str(self._text)


def _with_data(model: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """A Keras model on the tahr backend is looked at as it is, and one on another backend as a copy."""
    if runs_on_tahr(model):
        subject = importlib.import_module("keras_tahr.subject").Subject(model, x, y)
        return subject, subject.data
    own = from_keras(model)
    return own, None if x is None else own._batch(x, y)


def check(
    model: Any,
    x: Any = None,
    y: Any = None,
    *,
    device: str | None = None,
    batch_size: int = 32,
    length: int | None = None,
    compile: bool = False,
) -> Report:
    """What one step will do on a device: where each layer runs, memory, and `problems`. It runs no step.

    The model may be Keras's. A device with a count, such as "tpu:8", needn't be present. `length` is for open axes
    when there is no data. With `compile`, the device compiles the step, and `compiled_bytes` is its figure.
    """
    model, data = _with_data(model, x, y)
    options = {"device": device, "batch_size": batch_size, "length": length, "data": data, "compile": compile}
    return Report(_core.inspect.check(model, options))


def verify(
    model: Any,
    x: Any = None,
    *,
    batch_size: int | None = None,
    length: int | None = None,
    tolerance: float | None = None,
) -> Report:
    """Compares the model's device with the reference backend, layer by layer. `passed` says whether they agree."""
    model, data = _with_data(model, x, None)
    options = {"x": data and data[0], "batch_size": batch_size, "length": length, "tolerance": tolerance}
    return Report(_core.inspect.verify(model, options))

"""Text on its way into a model, which takes a 64-bit fingerprint of each."""

from typing import Any

import numpy as np

from tahr import _core, _tree


def as_texts(value: Any) -> Any:
    """An array of Python's strings, in which a missing value is an empty one. None unless `value` holds text."""
    if hasattr(value, "_handle") or getattr(getattr(value, "dtype", None), "kind", "O") not in "OSTU":
        return None
    if isinstance(value, list | tuple) and any(hasattr(item, "_handle") for item in value):
        return None
    items = np.asarray(value, object)
    if not any(isinstance(item, str | bytes) for item in items.flat):
        return None
    return np.array([_text(item) for item in items.flat], object).reshape(items.shape)


def _text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape")
    if item is None or type(item).__name__ == "NAType" or (isinstance(item, float) and np.isnan(item)):
        return ""
    if not isinstance(item, str):
        raise TypeError(f"Expected only text, and found {item!r} among it. Convert the column with astype(str).")
    return str(item)


def fingerprinted(value: Any) -> Any:
    """Anything but text is itself."""
    texts = as_texts(value)
    return value if texts is None else _core.lookup.fingerprints(list(texts.flat)).reshape(texts.shape)


def for_layer(layer: Any, inputs: list[Any]) -> list[Any]:
    """The inputs, with fingerprints for the text that the layer or model takes."""
    if not any(_may_be_text(each) for each in inputs):
        return inputs
    if _core.layer.is_model(layer) and _core.model.has_graph(layer):
        takes = [declared.dtype == "uint64" for declared in _core.layer.inputs(layer)]
    else:
        takes = [_core.layer.takes_wide_integers(layer)] * len(inputs)
    return [fingerprinted(each) if any(takes[place : place + 1]) else each for place, each in enumerate(inputs)]


def in_arrays(layer: Any, arguments: Any) -> Any:
    """The same for a layer of the user's, to which a plain string may be an option."""
    arrays, template = _tree.split(arguments, lambda node: hasattr(node, "dtype") and _may_be_text(node))
    return _tree.join(template, for_layer(layer, arrays)) if arrays else arguments


def _may_be_text(value: Any) -> bool:
    return not hasattr(value, "_handle") and getattr(getattr(value, "dtype", None), "kind", "O") in "OSTU"

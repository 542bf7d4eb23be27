"""Puts a data frame's columns in the order of the frame that the model was trained on."""

from typing import Any

from tahr import _core


def in_trained_order(model: Any, place: str, value: Any, trains: bool) -> Any:
    """`place` says which array of a batch `value` is. All but a frame with named columns stays as it is."""
    columns = list(getattr(value, "columns", ()))
    if not columns or not all(isinstance(name, str) for name in columns) or len(set(columns)) < len(columns):
        return value
    trained = _core.steps.columns(model, place)
    if not set(trained) & set(columns):
        if trains:
            _core.steps.set_columns(model, place, columns)
        return value
    if missing := [name for name in trained if name not in columns]:
        raise ValueError(
            f"The model '{model.name}' was trained on the columns {trained}, and this frame lacks {missing}. Name its "
            "columns alike, or give frame.to_numpy() to have them go by position."
        )
    return value if columns == trained else value[trained]

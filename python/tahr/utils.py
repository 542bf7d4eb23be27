"""The helpers of `keras.utils`."""

import random
from collections.abc import Sequence as _Sequence
from typing import Any

import numpy as np

from tahr import _core
from tahr._bound import Array
from tahr._data import pack_x_y_sample_weight as pack_x_y_sample_weight
from tahr._data import unpack_x_y_sample_weight as unpack_x_y_sample_weight
from tahr._plotting import model_to_dot as model_to_dot
from tahr._plotting import plot_model as plot_model
from tahr._py_dataset import PyDataset as PyDataset
from tahr._sources import bucketed_batches as bucketed_batches
from tahr._sources import image_dataset_from_directory as image_dataset_from_directory
from tahr._sources import image_dataset_from_table as image_dataset_from_table
from tahr._sources import read_image as read_image
from tahr.saving import custom_object_scope as custom_object_scope
from tahr.saving import get_custom_objects as get_custom_objects
from tahr.saving import register_keras_serializable as register_keras_serializable

Sequence = PyDataset


def set_random_seed(seed: int) -> None:
    """Makes all that follows repeatable: in tahr, on every device, and in Python's and NumPy's global generators."""
    _core.random.set_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def clear_session() -> None:
    """Starts automatic names ("dense", "dense_1") afresh. There is no other global state to clear."""
    _core.layer.reset_names()


def to_categorical(x: Any, num_classes: int | None = None) -> Array:
    """One-hot rows for an array of labels."""
    given = np.asarray(x)
    if given.dtype.kind == "f" and not (np.isfinite(given) & (given == np.floor(given))).all():
        raise ValueError("Expected whole numbers as labels, and got fractions or NaN.")
    labels = given.astype(np.int64)
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    count = num_classes or int(labels.max()) + 1
    if labels.size and not 0 <= labels.min() <= labels.max() < count:
        raise ValueError(f"Expected labels from 0 to {count - 1}, and got {labels.min()} to {labels.max()}.")
    return (labels[..., None] == np.arange(count)).astype(np.float32)


def normalize(x: Any, axis: int = -1, order: int = 2) -> Array:
    """Scales an array to a norm of one along an axis."""
    norms = np.linalg.norm(x, order, axis, keepdims=True)
    return np.asarray(x / np.where(norms == 0, 1, norms))


def pad_sequences(
    sequences: _Sequence[Any],
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: float = 0.0,
) -> Array:
    """Pads and cuts sequences to one length, at their start ("pre") or end ("post")."""
    for option, side in (("padding", padding), ("truncating", truncating)):
        if side not in ("pre", "post"):
            raise ValueError(f"Expected 'pre' or 'post' as '{option}', and got {side!r}.")
    length = max(map(len, sequences), default=0) if maxlen is None else maxlen
    item_shape = next((np.shape(each)[1:] for each in sequences if len(each)), ())
    padded = np.full((len(sequences), length, *item_shape), value, dtype)
    for row, sequence in zip(padded, sequences, strict=True):
        if count := min(len(sequence), length):
            kept = sequence[-count:] if truncating == "pre" else sequence[:count]
            if np.shape(kept)[1:] != item_shape:
                raise ValueError(
                    f"Expected steps of the shape {item_shape} in each sequence, and got {np.shape(kept)[1:]}."
                )
            if padded.dtype.kind in "iu" and (np.asarray(kept, np.float64) % 1 != 0).any():
                raise ValueError(
                    f"The sequences hold fractions, which {padded.dtype} would cut off. Give dtype='float32'."
                )
            row[slice(-count, None) if padding == "pre" else slice(count)] = kept
    return padded

"""`keras.ops.linalg`."""

from typing import Any

from keras_tahr.src import _declared
from tahr._gradients import jvp as jvp


def eig(x: Any) -> Any:
    raise NotImplementedError("eig gives complex numbers, which tahr lacks. For a symmetric matrix, use eigh.")


_declared.export("ops", globals())

"""`keras.ops.linalg`."""

from typing import Any

from keras_tahr.src import _declared
from tahr._gradients import jvp as jvp


def eig(x: Any) -> Any:
    raise NotImplementedError("tahr has no eig for a general matrix. For a symmetric one, use eigh.")


_declared.export("ops", globals())

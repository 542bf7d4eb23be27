"""The base of Keras's layers."""

import functools
from typing import Any

from tahr import _core
from tahr._watched import WatchedInJit


class BackendLayer(WatchedInJit):
    """A step is traced anew when an attribute that it read, such as `trainable` or a dropout's `rate`, changes."""

    build: Any

    def __init__(self) -> None:
        build = self.build

        # What a build assigns is a first value, and not something to repeat in each run of the step that caused it.
        @functools.wraps(build)
        def build_outside_trace(*args: Any, **kwargs: Any) -> None:
            if _core.step.is_staging():
                _core.step.outside_trace(lambda: build(*args, **kwargs))
            else:
                build(*args, **kwargs)

        vars(self)["build"] = build_outside_trace

"""Gives each op the path of the Keras layer that applied it, for errors, profiles and StableHLO."""

from types import TracebackType
from typing import Any

from keras.src.backend.common import name_scope as common

import tahr
from tahr import _core
from tahr._typing import Self


class name_scope(common.name_scope):
    _entered: Any = None

    def __enter__(self) -> Self:
        super().__enter__()
        if self._pop_on_exit:
            self._entered = _core.step.enter_layer(self.name)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, tahr.Error) and not vars(error).get("is_located"):
            error.args = (f"In '{_core.step.layer_path()}': {error}",)
            vars(error)["is_located"] = True
        self._entered = None
        super().__exit__(kind, error, traceback)

"""Learning rates that follow the number of updates."""

import inspect
from typing import Any

from tahr._core import Handle
from tahr._derived import derive
from tahr._functions import Function
from tahr.saving import serialize_keras_object


class LearningRateSchedule(Function, kind="schedule"):
    """Subclass it and define `__call__(step)` with `tahr.ops`. It becomes part of the training step."""

    _keras_module = "optimizers.schedules"

    @classmethod
    def _custom(cls, config: Any, function: Any) -> Handle:
        takes_step = bool(inspect.signature(function).parameters)
        return super()._custom(config, function if takes_step else lambda step: function())


deserialize = LearningRateSchedule._get
serialize = serialize_keras_object
derive(LearningRateSchedule, globals())

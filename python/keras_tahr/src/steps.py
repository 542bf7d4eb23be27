"""A model's steps as compiled programs."""

from collections.abc import Callable
from typing import Any

from keras.src import tree

import tahr
from keras_tahr.src.tensors import is_tensor
from tahr import _core, _tree
from tahr._control import Nest
from tahr._declared import OPS


def _types(batch: Any) -> Any:
    tensors, template = _tree.split(batch, is_tensor)
    return _tree.outline(template), [(x.shape, x.dtype) for x in tensors]


class Step:
    """Runs `train_step` or `test_step` on the batches of one execution, and gives the last one's logs."""

    def __init__(self, step: Callable[[Any], Any], is_compiled: bool, steps_per_execution: int) -> None:
        self._step = step
        self._count = steps_per_execution if is_compiled else 1
        self._once: Any = tahr.jit(step) if is_compiled else step
        self._repeated = tahr.jit(self._loop)

    @property
    def compile_count(self) -> int:
        return int(getattr(self._once, "compile_count", 0)) + self._repeated.compile_count

    def __call__(self, batches: list[Any]) -> Any:
        if 1 < self._count == len(batches) and all(_types(each) == _types(batches[0]) for each in batches[1:]):
            return self._repeated(batches)
        for batch in batches:
            logs = self._once(batch)
        return logs

    def _loop(self, batches: list[Any]) -> Any:
        data, logs = Nest("The batches"), Nest("The logs")

        def step(tensors: list[Any]) -> dict[str, Any]:
            return {str(at): value for at, value in enumerate(logs.flat(self._step(data.nested(tensors))))}

        return logs.nested(list(_core.step.repeat(step, [data.flat(batch) for batch in batches]).values()))


class PredictStep(Step):
    """Gives the outputs of all the batches, joined."""

    def __call__(self, batches: list[Any]) -> Any:
        outputs = [self._once(batch) for batch in batches]
        if len(outputs) == 1:
            return outputs[0]
        return tree.map_structure(lambda *parts: None if parts[0] is None else OPS["concatenate"](parts), *outputs)

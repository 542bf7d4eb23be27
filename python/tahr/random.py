"""Random tensors. Inside a step, each run draws new values. One seed gives the same ones on every device."""

from typing import Any

from tahr import _core, _declared
from tahr._bound import Bound, wrong_type
from tahr._core import Handle
from tahr._tensor import Variable


class SeedGenerator(Bound, kind="seed generator"):
    """A stream of random keys. A plain number as a seed gives the same values each time, and this doesn't."""

    def __init__(self, seed: int | None = None, name: str | None = None) -> None:
        self._bind(_core.random.generator(seed))

    @classmethod
    def _convert(cls, value: Any) -> Handle:
        raise wrong_type("a whole number or a tahr.random.SeedGenerator as the seed", value)

    @property
    def state(self) -> Variable:
        """The variable that holds the seed and the number of draws."""
        return _core.random.state(self)


_declared.export("random", globals())

"""The processes that `mpirun` or `srun` started together, or the hosts of a TPU pod. Otherwise this process alone."""

from collections.abc import Callable

from tahr import _core


def rank() -> int:
    """This process's number, from 0."""
    _core.job.join_pod()
    return int(_core.job.rank())


def size() -> int:
    """How many ranks there are."""
    _core.job.join_pod()
    return int(_core.job.size())


def on_first_rank(action: Callable[[], object]) -> None:
    """Every rank calls this, rank 0 alone runs `action`, and all go on when it has ended. If it fails, all raise."""
    _core.job.join_pod()
    _core.job.on_first_rank(action)


def highest(value: int) -> int:
    """The highest `value` of any rank. A choice that depends on a clock must go through this, so that all agree."""
    _core.job.join_pod()
    return int(_core.job.highest(int(value)))

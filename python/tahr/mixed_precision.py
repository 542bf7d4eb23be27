"""The dtype policy that new layers start with."""

from tahr import _core
from tahr._policy import DTypePolicy as DTypePolicy
from tahr._policy import policy_name
from tahr.optimizers import LossScaleOptimizer as LossScaleOptimizer

Policy = DTypePolicy


def global_policy() -> DTypePolicy:
    """The policy that new layers start with."""
    return DTypePolicy()


def set_global_policy(policy: str | DTypePolicy) -> None:
    """It holds for the layers that are made from now on, in the whole process."""
    _core.policy.set_for_process(policy_name(policy))


dtype_policy, set_dtype_policy = global_policy, set_global_policy

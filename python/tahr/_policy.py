"""The types that layers compute in."""

from collections.abc import Mapping
from typing import Any

from tahr import _core
from tahr._bound import dtype_name


def policy_name(dtype: Any) -> str:
    """From a name, a type, a policy or its stored form. None stands for the global policy."""
    if isinstance(dtype, Mapping):
        dtype = dtype.get("config", {}).get("name") or dtype["class_name"]
    if dtype is None:
        return str(_core.policy.of_process())
    name = dtype if isinstance(dtype, str) else getattr(dtype, "name", None)
    return name or dtype_name(dtype)


def with_named_policy(config: Mapping[str, Any]) -> dict[str, Any]:
    return dict(config) | ({"dtype": policy_name(config["dtype"])} if isinstance(config.get("dtype"), Mapping) else {})


class DTypePolicy:
    """A type's name, or "mixed_float16" or "mixed_bfloat16", which compute in 16 bits and keep weights in float32."""

    def __init__(self, name: str | None = None) -> None:
        self.name = policy_name(name)
        self.compute_dtype, self.variable_dtype = _core.policy.types(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DTypePolicy) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f'<DTypePolicy "{self.name}">'

    def _serialize(self) -> str:
        return self.name

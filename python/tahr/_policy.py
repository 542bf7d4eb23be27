"""A layer's `dtype`. tahr computes in float32, so another policy is refused unless it only passes through a file."""

from collections.abc import Mapping
from typing import Any

from tahr._bound import dtype_name
from tahr.errors import InputError

_MIXED = ("mixed_float16", "mixed_bfloat16")


class StoredPolicy(str):
    """The name of a policy that a config holds, and that saving writes back."""


def with_stored_policy(config: Mapping[str, Any]) -> dict[str, Any]:
    stored = config.get("dtype")
    name = stored.get("config", {}).get("name") if isinstance(stored, Mapping) else stored
    return dict(config) | ({"dtype": StoredPolicy(name)} if isinstance(name, str) else {})


def accepted_policy(class_name: str, dtype: Any, is_built_in: bool) -> str:
    """The policy's name. A built-in layer takes a mixed one, as a hint that changes neither weights nor meaning."""
    if isinstance(dtype, Mapping):
        dtype = with_stored_policy({"dtype": dtype})["dtype"]
    name = dtype if isinstance(dtype, str) else getattr(dtype, "name", None) or dtype_name(dtype or "float32")
    is_kept = name in (*_MIXED, "float16", "bfloat16") and isinstance(dtype, StoredPolicy)
    if name == "float32" or is_kept or (is_built_in and name in _MIXED):
        return str(name)
    raise InputError(
        f"{class_name} got the dtype '{name}', and tahr's layers compute in float32. Leave it out. For faster "
        "products use tahr.Strategy(precision='mixed_bfloat16'), and for whole numbers tahr.ops.cast."
    )

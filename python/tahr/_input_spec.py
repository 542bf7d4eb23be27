"""What a layer asks of its inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tahr import _core, _tree
from tahr._bound import dtype_name
from tahr._tensor import Shape
from tahr.errors import InputError


@dataclass
class InputSpec:
    """As a subclassed layer's `input_spec`, alone or one for each input, it has other inputs refused. `axes` maps an
    axis to its size."""

    dtype: Any = None
    shape: Sequence[int | None] | None = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Mapping[int, int | None] | None = None
    allow_last_axis_squeeze: bool = False
    name: str | None = None
    optional: bool = False


def require_fit(input_spec: Any, inputs: Sequence[tuple[Shape, str | None]]) -> None:
    """`inputs` are the shapes of a layer's first argument, with their types where those are known."""
    specs = _tree.split(input_spec, lambda node: not isinstance(node, list | tuple | Mapping))[0]
    if len(inputs) != len(specs):
        specs = [spec for spec in specs if not getattr(spec, "optional", False)]
    if len(inputs) != len(specs):
        raise InputError(f"Its input_spec describes {len(specs)} inputs, and it got {len(inputs)}.")
    for index, (spec, (shape, dtype)) in enumerate(zip(specs, inputs, strict=True)):
        if spec is not None and (wanted := _unmet(spec, shape, dtype)):
            got = f"{shape} of {dtype}" if dtype else shape
            raise InputError(f"Its input_spec wants input {index} to have {wanted}, and got {got}.")


def require_tensors_fit(input_spec: Any, first: Sequence[Any], inputs: Sequence[Any]) -> None:
    """The same for tensors, which are among the `inputs` of the call that has just started."""
    try:
        require_fit(input_spec, [(tensor.shape, tensor.dtype) for tensor in first])
    except InputError:
        # A size that doesn't fit may only stand in for an open one.
        shapes = dict(zip(map(id, inputs), _core.layer.open_shapes([x.shape for x in inputs]), strict=True))
        require_fit(input_spec, [(shapes.get(id(tensor), tensor.shape), tensor.dtype) for tensor in first])


def _unmet(spec: Any, shape: Shape, dtype: str | None) -> str | None:
    rank = len(shape)
    ndim = spec.ndim if spec.shape is None else len(spec.shape)
    if ndim is not None and rank != ndim and not spec.allow_last_axis_squeeze:
        return f"{ndim} axes"
    if spec.max_ndim is not None and rank > spec.max_ndim:
        return f"at most {spec.max_ndim} axes"
    if spec.min_ndim is not None and rank < spec.min_ndim:
        return f"at least {spec.min_ndim} axes"
    if spec.dtype is not None and dtype is not None and dtype != dtype_name(spec.dtype):
        return f"the type {dtype_name(spec.dtype)}"
    for axis, size in (spec.axes or {}).items():
        if size is not None and (not -rank <= axis < rank or shape[axis] not in (size, None)):
            return f"the size {size} on axis {axis}"
    if any(None not in pair and pair[0] != pair[1] for pair in zip(spec.shape or (), shape, strict=False)):
        return f"the shape {tuple(spec.shape)}"
    return None

"""`keras.device` and `keras.distribution`, as tahr's strategies."""

import contextlib
import dataclasses
import functools
from typing import Any

from keras.src.backend.common import global_state

import tahr
from tahr import _core


def _kind(strategy: tahr.Strategy) -> str:
    kind, _, count = strategy.name.rpartition(":")
    return kind if count.isdigit() else strategy.name


@functools.cache
def _opened(device: str, precision: str, mesh: tuple[tuple[str, int], ...] = ()) -> tahr.Strategy:
    return tahr.Strategy(device, precision, mesh=dict(mesh))


def _strategy_for(kind: str | None, count: int | None = None) -> tahr.Strategy:
    """The current one if that fits, since variables move whenever the strategy is another."""
    current = tahr.Strategy.current()
    kind = kind.lower() if kind else _kind(current)
    if kind == _kind(current) and count in (None, current.device_count):
        return current
    return _opened(f"{kind}:{count}" if count else kind, current.precision)


def list_devices(device_type: str | None = None) -> list[str]:
    strategy = _strategy_for(device_type)
    return [f"{_kind(strategy)}:{index}" for index in range(strategy.device_count)]


def get_device_count(device_type: str | None = None) -> int:
    return _strategy_for(device_type).device_count


def _strategy_on(devices: list[str]) -> tahr.Strategy:
    kind = devices[0].rpartition(":")[0]
    first = [f"{kind}:{index}" for index in range(len(devices))]
    if sorted(devices) != sorted(first):
        raise tahr.DeviceError(f"tahr takes the first devices of one kind, such as {first}, and got {devices}.")
    return _strategy_for(kind, len(devices))


def device_scope(device_name: str) -> contextlib.AbstractContextManager[Any]:
    if not isinstance(device_name, str):
        raise ValueError(
            f"Invalid value for argument `device_name`. Expected a string such as 'cpu:0', and got {device_name!r}."
        )
    name = device_name.lower()
    return _strategy_on([name if ":" in name else f"{name}:0"]).scope()


def _distribution() -> Any:
    return global_state.get_global_attribute("distribution")


def _is_model_parallel() -> bool:
    # Not at the top, since that module imports the backend.
    from keras.src.distribution import ModelParallel

    return isinstance(_distribution(), ModelParallel)


def chosen_strategy() -> tahr.Strategy | None:
    """That of the open `Strategy` scope, or else of Keras's distribution. None if there is neither."""
    strategy: tahr.Strategy | None = _core.strategy.in_scope()
    if strategy or _distribution() is None:
        return strategy
    return _strategy_of(_distribution().device_mesh)


def _strategy_of(device_mesh: Any) -> tahr.Strategy:
    """One that can split variables, unless all the devices are along the batch's axis."""
    whole: tahr.Strategy = device_mesh.backend_mesh
    mesh = {
        _axis_name(name, device_mesh): int(size)
        for name, size in zip(device_mesh.axis_names, device_mesh.shape, strict=True)
    }
    if not _is_model_parallel() and len(mesh) == 1:
        return whole
    return _opened(whole.name, whole.precision, tuple(mesh.items()))


def _axis_name(name: str | None, device_mesh: Any) -> str:
    """tahr's, in which "batch" shares out the rows."""
    if name == getattr(_distribution(), "batch_dim_name", device_mesh.axis_names[0]):
        return "batch"
    return "the other batch" if name == "batch" else name or ""


def _to_backend_mesh(device_mesh: Any) -> tahr.Strategy:
    return _strategy_on([str(device).lower() for device in device_mesh.devices.flat])


def _to_backend_layout(tensor_layout: Any) -> Any:
    if tensor_layout.device_mesh is None:
        raise ValueError("This TensorLayout has no device mesh. Give it one.")
    return tensor_layout


@dataclasses.dataclass
class _Ruled:
    """The layout that a `Strategy`'s rules give this path. Keras hands a weight's on to its optimizer's slots."""

    path: str


def lay_out(variable: Any) -> None:
    """Says how a new variable is to be split, before it has a value."""
    if strategy := _core.strategy.current_if_splitting():
        if not isinstance(variable._layout, _Ruled):
            variable._layout = _Ruled(variable.path)
        _core.variable.lay_out(variable._storage, strategy, variable._layout.path, None)
        return
    layout = variable._layout or (_distribution() and _distribution().get_variable_layout(variable))
    if not layout or isinstance(layout, _Ruled):
        return
    sizes = dict(zip(layout.device_mesh.axis_names, layout.device_mesh.shape, strict=True))
    if all(sizes.get(axis, 1) == 1 for axis in layout.axes):
        return
    if not _is_model_parallel():
        raise tahr.DeviceError(
            f"The layout {layout.axes} would split '{variable.path}'. Make it under keras.distribution.ModelParallel."
        )
    variable._layout = layout
    axes = [_axis_name(name, layout.device_mesh) for name in layout.axes]
    axes += [""] * (len(variable.shape) - len(axes))
    _core.variable.lay_out(variable._storage, _strategy_of(layout.device_mesh), variable.path, axes)


def distribute_tensor(tensor: Any, layout: Any) -> Any:
    """The compiler decides where a step's inner values lie."""
    return tensor


def initialize(job_addresses: str | None, num_processes: int | None, process_id: int | None) -> None:
    if job_addresses or (num_processes or 1) > 1:
        raise tahr.DeviceError("tahr doesn't join processes by their addresses. Start the script with mpirun.")

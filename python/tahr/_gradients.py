"""Gradients, and functions that choose their own."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tahr import _core, _tree
from tahr._control import Function, Nest
from tahr._core import Handle
from tahr._declared import OPS
from tahr._tensor import Operand, Variable, VariableProxy, as_tensor, is_tensor_like, is_value
from tahr._typing import Self
from tahr.errors import InputError


def _gradients(y: Any, sources: Any, tape: Handle | None) -> Any:
    leaves, template = _tree.split(sources, _is_source)
    leaves = [leaf.gradient_source() if isinstance(leaf, VariableProxy) else leaf for leaf in leaves]
    variables = [leaf for leaf in leaves if isinstance(leaf, Variable)]
    tensors = [leaf for leaf in leaves if not isinstance(leaf, Variable)]
    of_variables = iter(_core.gradient.of_variables(y, variables, tape) if variables else ())
    of_tensors = iter(_core.gradient.of_tensors(y, tensors, tape) if tensors else ())
    return _tree.join(template, [next(of_variables if isinstance(leaf, Variable) else of_tensors) for leaf in leaves])


def _is_source(value: Any) -> bool:
    return isinstance(value, Operand | VariableProxy)


def grad(y: Any, sources: Any) -> Any:
    """The gradients of the sum of `y`, in the structure of `sources`, which holds variables or tensors. The gradient
    for a variable that `y` doesn't depend on is None."""
    return _gradients(y, sources, None)


def gradient_function(f: Function, argnums: int | Sequence[int] = 0) -> Function:
    """A function that gives the gradient of the sum of `f`'s result for the arguments at `argnums`."""

    @functools.wraps(f)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        given, chosen = list(args), Nest("The arguments")
        positions = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(args) <= position < len(args) for position in positions):
            raise InputError(f"argnums is {argnums}, and the function got {len(args)} positional arguments.")
        with GradientTape():
            inputs = [OPS["copy"](x) for x in chosen.flat(tuple(args[position] for position in positions))]
            for position, value in zip(positions, chosen.nested(inputs), strict=True):
                given[position] = value
            y = f(*given, **kwargs)
        gradients = chosen.nested(grad(y, inputs))
        return gradients[0] if isinstance(argnums, int) else gradients

    return wrapper


class GradientTape:
    """As in TensorFlow: its gradients pass only through what was computed inside its `with` block.

    It gives any number of gradients. It watches every tensor and variable, unless `watch_accessed_variables` is False.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._tape = _core.gradient.new_tape()
        self._is_open = False
        self._watched: dict[int, Any] | None = None if watch_accessed_variables else {}

    def __enter__(self) -> Self:
        _core.gradient.open(self._tape)
        self._is_open = True
        return self

    def __exit__(self, *error: object) -> None:
        _core.gradient.close(self._tape)
        self._is_open = False

    def watch(self, tensor: Any) -> None:
        """Adds tensors or variables to a tape that doesn't watch them all."""
        if self._watched is not None:
            self._watched |= {id(each): each for each in _tree.split(tensor, _is_source)[0]}

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """What is computed inside counts as a constant."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected_gradients: str = "none"
    ) -> Any:
        """As `tahr.grad`, for the sum of all the targets, each weighted by its `output_gradients`.

        A source that the recorded ops don't lead to gets None, or zeros with `unconnected_gradients="zero"`.
        """
        unconnected = getattr(unconnected_gradients, "value", unconnected_gradients)
        if unconnected not in ("none", "zero"):
            raise InputError(f'unconnected_gradients must be "none" or "zero", and is {unconnected_gradients!r}.')
        leaves, template = _tree.split(sources, _is_source)
        found = _gradients(self._total(target, output_gradients), leaves, self._tape)
        for index, leaf in enumerate(leaves):
            if found[index] is None or (self._watched is not None and id(leaf) not in self._watched):
                found[index] = OPS["zeros_like"](leaf) if unconnected == "zero" else None
        return _tree.join(template, found)

    def _total(self, target: Any, weights: Any) -> Any:
        if weights is None and isinstance(target, Operand):
            return target
        targets = _tree.split(target, is_tensor_like)[0]
        factors = [1] * len(targets) if weights is None else _tree.split(weights, is_value)[0]
        with contextlib.nullcontext() if self._is_open else self:
            return sum(OPS["sum"](y * OPS["stop_gradient"](w)) for y, w in zip(targets, factors, strict=True))


def custom_gradient(f: Function) -> Function:
    """A decorator for a function that returns its result and a function `grad(upstream)`, which gives the gradients of
    the arguments."""

    @functools.wraps(f)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        inputs, template = _tree.split(args, is_tensor_like)
        results = Nest("The results")
        backward: list[Function] = []

        def forward(tensors: list[Any]) -> list[Any]:
            result, gradient = f(*_tree.join(template, tensors), **kwargs)
            backward.append(gradient)
            return results.flat(result)

        def pull_back(upstream: list[Any]) -> list[Any]:
            return _tree.split(
                backward[0](results.nested(upstream)), lambda node: node is None or is_tensor_like(node)
            )[0]

        return results.nested(_core.control.custom_gradient(forward, pull_back, inputs))

    return wrapper


def remat(f: Function) -> Function:
    """A decorator that saves memory: a gradient computes the function's inner values again, and keeps none."""

    @functools.wraps(f)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        results = Nest("The results")
        return results.nested(_core.control.remat(lambda: results.flat(f(*args, **kwargs))))

    return wrapper


def jvp(fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> Any:
    """`fun(*primals)`, and how fast that changes along `tangents`. With `has_aux`, its second result comes third."""
    arguments, results = Nest("The primals and the tangents"), Nest("The results")
    # Each is a node of its own, even if one tensor is given twice.
    inputs = [OPS["copy"](x) for x in arguments.flat(primals)]
    with GradientTape():
        value = fun(*arguments.nested(inputs))
    value, *extra = value if has_aux else (value,)
    outputs = [as_tensor(y) for y in results.flat(value)]
    changes = _core.gradient.jvp(outputs, inputs, arguments.flat(tangents))
    return value, results.nested(changes), *extra

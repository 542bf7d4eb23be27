"""Gradients, and functions that choose their own."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from tahr import _core, _tree
from tahr._control import Function, Nest
from tahr._core import Handle
from tahr._declared import OPS
from tahr._tensor import Operand, Variable, as_tensor, is_tensor_like
from tahr.errors import InputError


def _gradients(y: Any, sources: Any, tape: Handle | None) -> Any:
    leaves, template = _tree.split(sources, lambda value: isinstance(value, Operand))
    variables = [leaf for leaf in leaves if isinstance(leaf, Variable)]
    tensors = [leaf for leaf in leaves if not isinstance(leaf, Variable)]
    of_variables = iter(_core.gradient.of_variables(y, variables, tape) if variables else ())
    of_tensors = iter(_core.gradient.of_tensors(y, tensors, tape) if tensors else ())
    return _tree.join(template, [next(of_variables if isinstance(leaf, Variable) else of_tensors) for leaf in leaves])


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

    It watches every tensor and variable, and gives any number of gradients.
    """

    def __init__(self, persistent: bool = False) -> None:
        self._tape = _core.gradient.new_tape()

    def __enter__(self) -> Self:
        _core.gradient.open(self._tape)
        return self

    def __exit__(self, *error: object) -> None:
        _core.gradient.close(self._tape)

    def watch(self, tensor: Any) -> None:
        """Does nothing, as all is watched."""

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """What is computed inside counts as a constant."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def gradient(self, target: Any, sources: Any) -> Any:
        """As `tahr.grad`. It gives None for any source that the recorded ops don't lead to."""
        return _gradients(target, sources, self._tape)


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

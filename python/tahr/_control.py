"""Branches and loops over nested values. C++ sees each nest as a flat list of tensors."""

import functools
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeAlias

from tahr import _core, _tree
from tahr._declared import OPS
from tahr._tensor import as_tensor, is_value
from tahr.errors import InputError

Function: TypeAlias = Callable[..., Any]


class Nest:
    """The structure that some values must share. The first that it flattens sets it."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._templates: list[Any] = []

    def flat(self, tree: Any) -> list[Any]:
        leaves, template = _tree.split(tree, is_value)
        if self._templates and _tree.outline(template) != _tree.outline(self._templates[0]):
            raise InputError(f"{self._what} must keep one structure, and got {self._templates[0]} and {template}.")
        self._templates = self._templates or [template]
        return leaves

    def nested(self, leaves: Sequence[Any]) -> Any:
        return _tree.join(self._templates[0], leaves)


def cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    """The results of one of two functions. Only the one that is taken assigns variables, or has a gradient."""
    if _core.tensor.has_value(pred):
        return true_fn() if as_tensor(pred) else false_fn()
    results = Nest("The results of cond's branches")
    return results.nested(_core.control.cond(pred, lambda: results.flat(true_fn()), lambda: results.flat(false_fn())))


def switch(index: Any, branches: Sequence[Function], *operands: Any) -> Any:
    """The results of `branches[index](*operands)`. The index is clamped to the branches."""
    results = Nest("The results of switch's branches")
    flat = [lambda branch=branch: results.flat(branch(*operands)) for branch in branches]
    return results.nested(_core.control.switch(index, flat))


def while_loop(cond: Function, body: Function, loop_vars: Any, maximum_iterations: Any = None) -> Any:
    """Applies `body` for as long as `cond`. A list or a tuple is their arguments. No gradient passes through it."""
    several = isinstance(loop_vars, list | tuple)
    state = Nest("The values of a while_loop")

    def step(flat: list[Any]) -> list[Any]:
        result = body(*state.nested(flat))
        return state.flat(result if several and isinstance(result, list | tuple) else (result,))

    first = state.flat(tuple(loop_vars) if several else (loop_vars,))
    last = state.nested(
        _core.control.while_loop(lambda flat: cond(*state.nested(flat)), step, first, maximum_iterations)
    )
    return last if several else last[0]


def fori_loop(lower: Any, upper: Any, body_fun: Function, init_val: Any) -> Any:
    """Applies `body_fun(i, value)` for each `i` from `lower` up to `upper`. It has a gradient if both have values."""
    state = Nest("The value of a fori_loop")
    first = state.flat(init_val)
    return state.nested(
        _core.control.fori_loop(lower, upper, lambda i, flat: state.flat(body_fun(i, state.nested(flat))), first)
    )


def scan(
    f: Function, init: Any, xs: Any = None, length: int | None = None, reverse: bool = False, unroll: bool | int = 1
) -> tuple[Any, Any]:
    """A loop over the first axis of `xs`. `f(carry, x)` gives `(carry, y)`, and this the last carry and every `y`.

    `unroll` changes no result, and is left to the backend.
    """
    carry, rows, outputs = Nest("A scan's carry"), Nest("A scan's xs"), Nest("A scan's outputs")

    def step(carried: list[Any], row: list[Any]) -> list[list[Any]]:
        following, output = f(carry.nested(carried), rows.nested(row))
        return [carry.flat(following), outputs.flat(output)]

    last, stacked = _core.control.scan(step, carry.flat(init), rows.flat(xs), reverse, -1 if length is None else length)
    return carry.nested(last), outputs.nested(stacked)


def _over_rows(mapping: Function, function: Function, elements: Any) -> Any:
    rows, results = Nest("The elements"), Nest("The results")
    return results.nested(mapping(lambda row: results.flat(function(rows.nested(row))), rows.flat(elements)))


def map(f: Function, xs: Any) -> Any:
    """`f` on one row of `xs` after another, stacked."""
    return _over_rows(_core.control.map, f, xs)


def vectorized_map(function: Function, elements: Any) -> Any:
    """As `map`, on all the rows at once."""
    return _over_rows(_core.control.vectorized_map, function, elements)


def associative_scan(f: Function, elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    """Running totals along an axis, under an associative function of two whole batches."""
    nest = Nest("The elements of an associative_scan")

    def combine(earlier: list[Any], later: list[Any]) -> list[Any]:
        return nest.flat(f(nest.nested(earlier), nest.nested(later)))

    return nest.nested(_core.control.associative_scan(combine, nest.flat(elems), reverse, axis))


def vectorize(
    pyfunc: Function, *, excluded: Collection[int | str] | None = None, signature: str | None = None
) -> Function:
    """A function that applies `pyfunc` across the leading axes of its arguments, which broadcast.

    A `signature` such as "(m,n),(n)->(m)" names the last axes that `pyfunc` itself takes. Without one it takes numbers.
    The arguments whose positions are `excluded`, and those given by name, are passed on as they are.
    """

    @functools.wraps(pyfunc)
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given = {at: as_tensor(arg) for at, arg in enumerate(args) if at not in (excluded or ())}
        cores = re.findall(r"\((.*?)\)", signature.partition("->")[0]) if signature else [""] * len(given)
        outer = [x.ndim - len(re.findall(r"\w+", core)) for x, core in zip(given.values(), cores, strict=False)]
        if len(cores) != len(given) or min(outer) < 0:
            raise InputError(f"The signature '{signature}' doesn't fit the shapes {[x.shape for x in given.values()]}.")
        pairs = list(zip(given.values(), outer, strict=True))
        common = functools.reduce(OPS["add"], (OPS["zeros"](x.shape[:rank]) for x, rank in pairs)).shape

        def function(values: list[Any]) -> Any:
            return pyfunc(*(dict(enumerate(args)) | dict(zip(given, values, strict=True))).values(), **kwargs)

        mapped: Function = function
        for _ in common:
            mapped = functools.partial(vectorized_map, mapped)
        return mapped([OPS["broadcast_to"](x, common + x.shape[rank:]) for x, rank in pairs])

    return vectorized

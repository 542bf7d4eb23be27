"""Conversions, branches, loops and gradients."""

import functools
from typing import Any

from keras.src.backend.common.stateless_scope import get_stateless_scope
from keras.src.backend.common.symbolic_scope import in_symbolic_scope

import tahr
from keras_tahr.src.tensors import convert_to_numpy, convert_to_tensor, is_tensor
from tahr import _control, _core, _gradients
from tahr._declared import OPS, Function

__all__ = [
    "associative_scan", "cast", "cond", "convert_to_numpy", "convert_to_tensor", "custom_gradient", "fori_loop", "grad",
    "is_tensor", "map", "remat", "scan", "scatter", "scatter_update", "shape", "slice", "slice_update", "stop_gradient",
    "switch", "unstack", "vectorized_map", "while_loop",
]  # fmt: skip

scatter, scatter_update, unstack = OPS["scatter"], OPS["scatter_update"], OPS["unstack"]
slice, slice_update, stop_gradient = OPS["slice"], OPS["slice_update"], OPS["stop_gradient"]
associative_scan, vectorized_map = _control.associative_scan, _control.vectorized_map
custom_gradient, grad, remat = _gradients.custom_gradient, _gradients.gradient_function, _gradients.remat


def cast(x: Any, dtype: Any) -> Any:
    return convert_to_tensor(x, dtype)


def shape(x: Any) -> tuple[int, ...]:
    return tuple(x.shape if hasattr(x, "shape") else convert_to_tensor(x).shape)


def traced_body(function: Function) -> Function:
    """A `StatelessScope` would keep what a body assigns whether or not, and however often, that runs."""
    scope = get_stateless_scope()
    if scope is None or in_symbolic_scope():
        return function

    @functools.wraps(function)
    def checked(*args: Any) -> Any:
        before = dict(scope.state_mapping)
        result = function(*args)
        if any(value is not before.get(key) for key, value in scope.state_mapping.items()):
            raise tahr.InputError(
                "Inside a StatelessScope, a loop or a branch can't assign a variable. Return the new value from it, or "
                "leave the scope out: tahr.jit compiles assignments as they are."
            )
        return result

    return checked


def cond(pred: Any, true_fn: Function, false_fn: Function) -> Any:
    if _core.tensor.has_value(pred):
        return _control.cond(pred, true_fn, false_fn)
    return _control.cond(pred, traced_body(true_fn), traced_body(false_fn))


def switch(index: Any, branches: list[Function], *operands: Any) -> Any:
    is_known = _core.tensor.has_value(index)
    return _control.switch(index, [each if is_known else traced_body(each) for each in branches], *operands)


def while_loop(cond: Function, body: Function, loop_vars: Any, maximum_iterations: Any = None) -> Any:
    return _control.while_loop(cond, traced_body(body), loop_vars, maximum_iterations)


def fori_loop(lower: Any, upper: Any, body_fun: Function, init_val: Any) -> Any:
    return _control.fori_loop(lower, upper, traced_body(body_fun), init_val)


def scan(f: Function, init: Any, xs: Any = None, length: Any = None, reverse: bool = False, unroll: Any = 1) -> Any:
    return _control.scan(traced_body(f), init, xs, length, reverse, unroll)


def map(f: Function, xs: Any) -> Any:
    return _control.map(traced_body(f), xs)

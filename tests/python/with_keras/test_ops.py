"""Every op against Keras on JAX: its value, its type, its gradient, and its place in a saved model."""

import functools
import inspect

import jax
import keras
import numpy as np
import pytest
from op_table import CALLS, CASES, DRAWS, Case

import tahr

# The tests under Keras compare the last three, which no model of tahr's can hold.
NEED_COMPLEX_NUMBERS = {"eig", "polar", "view_as_complex", "view_as_real"}
ALL = CASES + [Case(name, (x,)) for name, (_, x) in CALLS.items()]


def cases(chosen):
    """One in sixteen is quick."""
    return [
        pytest.param(case, id=f"{case.name}-{at}", marks=[pytest.mark.slow] * (at % 16 > 0))
        for at, case in enumerate(chosen)
    ]


def is_array(value):
    return isinstance(value, np.ndarray)


def arrays_of(case):
    return list(filter(is_array, jax.tree.leaves(case.args)))


def results_of(case, ops, tensors):
    given = iter(tensors)
    args = jax.tree.map(lambda leaf: next(given) if is_array(leaf) else leaf, case.args)
    if case.name in CALLS:
        result = CALLS[case.name][0](ops, *args)
    else:
        result = functools.reduce(getattr, case.name.split("."), ops)(*args, **case.kwargs)
    return jax.tree.leaves(case.canonical(ops, result) if case.canonical else result)


def assert_close(actual, expected, tolerance):
    assert len(actual) == len(expected)
    for ours, theirs in zip(map(np.asarray, actual), map(np.asarray, expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1) if theirs.dtype.kind == "f" else 0
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)


def weighted_total(results):
    floats = [y for y in results if str(y.dtype) == "float32"]
    return sum((y * np.cos(np.arange(np.prod(y.shape), dtype="float32") + 1).reshape(y.shape)).sum() for y in floats)


def keras_gradients(case, arrays):
    """None if JAX has none for the op."""
    floats = [at for at, x in enumerate(arrays) if x.dtype == "float32"]

    def total(*chosen):
        given = dict(enumerate(arrays)) | dict(zip(floats, chosen, strict=True))
        return weighted_total(results_of(case, keras.ops, given.values())) + 0.0

    try:
        return jax.grad(total, range(len(floats)))(*(arrays[at] for at in floats))
    except (NotImplementedError, jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError):
        return None
    except ValueError as error:
        assert "cannot be differentiated" in str(error) or "Reverse-mode" in str(error)
        return None


@pytest.mark.parametrize("case", cases(ALL))
def test_value_and_gradient(case):
    arrays = arrays_of(case)
    tensors = [tahr.ops.convert_to_tensor(x) for x in arrays]
    results = results_of(case, tahr.ops, tensors)
    assert_close(results, results_of(case, keras.ops, map(jax.numpy.asarray, arrays)), case.tolerance)
    floats = [x for x in tensors if x.dtype == "float32"]
    if case.smooth and floats and (expected := keras_gradients(case, arrays)) is not None:
        assert_close(tahr.grad(weighted_total(results) + 0.0, floats), expected, 5 * case.tolerance)


def model_of(case, library):
    inputs = [library.Input(batch_shape=x.shape, dtype=str(x.dtype)) for x in arrays_of(case)]
    return library.Model(inputs, results_of(case, library.ops, inputs))


def called(model, case):
    return jax.tree.leaves(model(arrays_of(case)))


# The others' shapes depend on their values, or they give no tensor.
NOT_IN_MODELS = {"nonzero", "unique", "bincount", "convert_to_numpy"}
IN_MODELS = [
    case
    for case in CASES
    if arrays_of(case) and case.name not in NOT_IN_MODELS and not (case.name == "where" and len(case.args) == 1)
]


@pytest.mark.parametrize("case", cases(IN_MODELS))
@pytest.mark.filterwarnings("ignore:.*only tahr opens")
def test_it_is_saved_in_a_model(case, tmp_path):
    expected = results_of(case, tahr.ops, map(tahr.ops.convert_to_tensor, arrays_of(case)))
    model_of(case, tahr).save(tmp_path / "ours.keras")
    assert_close(called(tahr.load_model(tmp_path / "ours.keras"), case), expected, case.tolerance)
    try:
        model_of(case, keras).save(tmp_path / "theirs.keras")
        assert_close(called(keras.saving.load_model(tmp_path / "theirs.keras"), case), expected, case.tolerance)
    except Exception as error:
        pytest.skip(f"It reopens in tahr. Keras can't reopen its own model of it: {str(error)[:200]}")
    assert_close(called(tahr.load_model(tmp_path / "theirs.keras"), case), expected, case.tolerance)
    # Keras has no class of its own for this one, and saving says so.
    if case.name != "image.extract_patches_3d":
        assert_close(called(keras.saving.load_model(tmp_path / "ours.keras"), case), expected, case.tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("name", DRAWS)
def test_distribution(name):
    ours, theirs = (np.asarray(getattr(library.random, name)(*DRAWS[name], seed=3)) for library in (tahr, keras))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    # Kolmogorov's distance, which two samples of 20,000 from one distribution pass once in a million times.
    ours, theirs = (np.sort(each[: len(each) // 2 if name == "shuffle" else None], None) for each in (ours, theirs))
    points = np.concatenate([ours, theirs])
    assert np.abs(np.searchsorted(ours, points) - np.searchsorted(theirs, points)).max() < 0.027 * ours.size


def public_names(module):
    return {name for name in dir(module) if name[0] != "_" and not inspect.ismodule(getattr(module, name))}


def test_the_table_has_every_function():
    covered = {case.name for case in ALL} | NEED_COMPLEX_NUMBERS
    assert public_names(keras.ops) | public_names(keras.ops.linalg) <= covered
    assert {f"image.{name}" for name in public_names(keras.ops.image)} <= covered
    assert public_names(keras.ops.linalg) - {"eig"} <= public_names(tahr.ops.linalg)
    assert public_names(keras.random) == {*DRAWS, "SeedGenerator"}

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tahr
from tahr import ops

A = np.random.default_rng(1).uniform(0.5, 2, (3, 4, 5)).astype("float32")


@pytest.mark.parametrize("name", "add sub mul truediv floordiv mod pow lt le gt ge eq ne".split())
def test_operators_match_numpy(name):
    function, x = getattr(operator, name), ops.convert_to_tensor(A)
    for other in (2, 1.5, A[0]):
        assert isinstance(function(other, x), tahr.Tensor)
        assert_allclose(function(x, other), function(A, other), atol=1e-5)
        assert_allclose(function(other, x), function(other, A), atol=1e-5)


def test_random_subscripts_match_numpy():
    random = np.random.default_rng(0)
    choices = [0, -1, slice(None), slice(1, None), slice(None, None, -2), [0, -1], np.array([[1], [2]]), None, ...]
    checked = 0
    for _ in range(300):
        key = tuple(choices[i] for i in random.integers(len(choices), size=random.integers(1, 4)))
        if sum(item is ... for item in key) < 2:
            assert_array_equal(ops.convert_to_tensor(A)[key].numpy(), A[key], err_msg=str(key), strict=True)
            checked += 1
    assert checked > 250
    assert_array_equal(ops.convert_to_tensor(A)[A > 1], A[A > 1])
    with pytest.raises(IndexError):
        ops.convert_to_tensor(A)[[3]]


def test_ops_take_numpy_arguments():
    assert_allclose(ops.mean(A, axis=(0, 2), keepdims=True), A.mean((0, 2), keepdims=True), rtol=1e-5)
    assert_allclose(ops.einsum("abc,abd->cd", A, A), np.einsum("abc,abd->cd", A, A), rtol=1e-5)
    assert_array_equal(ops.concatenate([A, A], axis=1), np.concatenate([A, A], 1))
    assert_array_equal(ops.split(A, 2, axis=1)[1], A[:, 2:])
    assert_array_equal(ops.clip(A, ops.ones((5,)), 1.5), A.clip(1, 1.5))
    assert ops.cast(A, np.int32).dtype == ops.arange(3).dtype == "int32"
    with pytest.raises(TypeError, match="sum.*'dim'"):
        ops.sum(A, dim=1)


def test_a_tensor_keeps_its_value_when_the_array_changes():
    array = np.ones(3, "float32")
    doubled = ops.convert_to_tensor(array) * 2
    array[:] = 0
    assert doubled.tolist() == [2, 2, 2]


@pytest.mark.parametrize("call", [lambda x: x if x.sum() > 0 else -x, lambda x: x and x])
def test_branching_explains_what_to_use(call):
    for attempt in (lambda: call(tahr.Input((2,))), lambda: tahr.jit(call)(np.ones(2))):
        with pytest.raises(TypeError, match="tahr.ops.where"):
            attempt()


def test_numpy_on_a_traced_value_explains_what_to_use():
    variable = tahr.Variable(1.0)
    for function in (np.sin, lambda x: x * float(variable)):
        with pytest.raises(TypeError, match="tahr.host_op"):
            tahr.jit(function)(np.ones(2))


def test_jit_trains_and_compiles_once_per_shape(data):
    x, y = data
    w, optimizer = tahr.Variable(np.zeros((4, 1))), tahr.optimizers.SGD(0.2)

    @tahr.jit
    def step(batch, scale):
        loss = ops.mean((batch["x"] @ w - batch["y"]) ** 2) * scale
        optimizer.apply(tahr.grad(loss, [w]), [w])
        return {"loss": loss}

    losses = [float(step({"x": x, "y": y}, 1.0 + index % 2 / 10)["loss"]) for index in range(40)]
    assert losses[-1] < 1e-3 * losses[0]
    assert step.compile_count == 1
    assert int(optimizer.iterations) == 40


def test_gradient_tape_outside_a_step():
    w = tahr.Variable([1.0, 2.0])
    with tahr.GradientTape() as tape:
        loss = ops.sum(w**2)
    assert tape.gradient(loss, w).tolist() == [2, 4]


def test_a_number_as_seed_repeats_and_a_generator_does_not():
    generator = tahr.random.SeedGenerator(1)
    draw = tahr.jit(lambda: (tahr.random.normal((3,), seed=1), tahr.random.normal((3,), seed=generator)))
    first, second = draw(), draw()
    assert first[0].tolist() == second[0].tolist()
    assert first[1].tolist() != second[1].tolist()


@pytest.mark.parametrize("device", ["cpu", "xla-cpu:2"])
def test_host_op(device):
    with tahr.Strategy(device).scope():
        step = tahr.jit(lambda x: tahr.host_op(np.sort, x * 2) + 1)
        assert step(np.array([[3.0, 1], [0, 2]])).tolist() == [[3, 7], [1, 5]]
        with pytest.raises(ZeroDivisionError):
            tahr.jit(lambda x: tahr.host_op(lambda _: 1 / 0, x))(np.ones(2))

"""Branches and loops inside a step: their effects, their gradients, and what they compile."""

import pathlib
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tahr
from tahr import ops


@pytest.fixture(params=["cpu", "xla-cpu"])
def device(request):
    with tahr.Strategy(request.param).scope():
        yield


def test_only_the_branch_that_is_taken_assigns_and_has_a_gradient(device):
    ups, downs = tahr.Variable(0), tahr.Variable(0)

    @tahr.jit
    def step(x):
        y = ops.cond(x > 0, lambda: (ups.assign_add(1), ops.sqrt(x))[1], lambda: (downs.assign_add(1), -3 * x)[1])
        return tahr.grad(y, x)

    assert [float(step(x)) for x in (4.0, -1.0, -2.0)] == [0.25, -3, -3]
    assert (int(ups), int(downs), step.compile_count) == (1, 2, 1)


def test_a_loop_assigns_and_draws_at_each_turn(device):
    turns, seed = tahr.Variable(0), tahr.random.SeedGenerator(1)

    @tahr.jit
    def draws(count):
        def turn(i, drawn):
            turns.assign_add(1)
            return ops.slice_update(drawn, [i], tahr.random.uniform((1,), 1, 2, seed=seed))

        return ops.fori_loop(0, count, turn, ops.zeros(6))

    first, second = draws(np.array(4)).numpy(), draws(np.array(0)).numpy()
    assert (len(set(first[:4])), first[4:].sum(), second.sum(), int(turns)) == (4, 0, 0, 4)


def test_decoding_with_a_cache_is_one_program_and_agrees_with_the_whole_model(device):
    example = runpy.run_path(str(pathlib.Path(__file__).parents[2] / "examples/python/greedy_decoding.py"))
    model = example["Decoder"]()
    ids = np.random.default_rng(0).integers(example["TOKENS"], size=(2, example["LENGTH"]))
    model(ids)
    for known in (3, 9):
        generated = model.generate(ids, np.array(known)).numpy()
        assert_array_equal(generated[:, :known], ids[:, :known])
        assert_array_equal(generated[:, known:], np.argmax(model(generated), -1)[:, known - 1 : -1])
    assert example["Decoder"].generate.compile_count == 1


def test_a_loop_writes_its_cache_in_place(device):
    """A copy at each turn would move four terabytes."""
    rows = 2**18

    @tahr.jit
    def filled(count):
        def turn(i, cache):
            return ops.slice_update(cache, [i, 0], ops.slice(cache, [i - 1, 0], [1, 16]) + 1)

        return ops.fori_loop(1, count, turn, ops.zeros((rows, 16)))[:, 0]

    assert_array_equal(filled(np.array(rows)), np.arange(rows))


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: ops.cond(x > 0, lambda: x, lambda: (x, x)), "structure"),
        (lambda x: ops.cond(x > 0, lambda: ops.zeros(3), lambda: ops.zeros(2)), r"\(2,?\)"),
        (lambda x: ops.while_loop(lambda y: ops.sum(y) < 3, lambda y: ops.stack([y, y]), x), r"\(2,?\)"),
        (lambda x: tahr.grad(ops.while_loop(lambda y: y < 3, lambda y: y * 2, x), x), "gradient"),
        (lambda x: ops.nonzero(x[None]), "shape"),
    ],
)
def test_mistakes_are_named(function, named):
    with pytest.raises(tahr.InputError, match=named):
        tahr.jit(function)(1.0)


def test_cond_in_a_model_of_ops(tmp_path):
    x = tahr.Input((1,))
    tahr.Model(x, ops.cond(ops.sum(x) > 0, lambda: x * 2, lambda: -x)).save(tmp_path / "m.keras")
    model = tahr.load_model(tmp_path / "m.keras")
    assert [model(np.array([[value]])).item() for value in (3.0, -4.0)] == [6, 4]


def test_a_tape_sees_only_what_it_recorded():
    w = tahr.Variable(3.0)
    outside = w * w
    with tahr.GradientTape() as tape:
        inside = outside * w
        with tape.stop_recording():
            hidden = w * 5
        total = inside + hidden
    assert (float(tape.gradient(total, w)), float(tahr.grad(total, w))) == (9, 32)
    assert tape.gradient(outside, w) is None


def test_remat_changes_no_gradient():
    dense, x = tahr.layers.Dense(3, "tanh"), np.ones((2, 4))
    plain, again = (tahr.grad(function(x), dense.weights) for function in (dense, tahr.remat(dense)))
    for a, b in zip(plain, again, strict=True):
        assert_allclose(a, b, rtol=1e-6)


def test_a_python_loop_of_ops_reuses_its_programs():
    def loop(turns):
        x = ops.ones((8, 8))
        for turn in range(turns):
            x = ops.tanh(x @ x) + turn
            float(x[turn % 8, 1:].sum())
        return tahr._core.op.compile_count()

    assert loop(40) == loop(400)


def test_a_hundred_lengths_compile_once_each():
    total = tahr.jit(ops.sum)
    with pytest.warns(UserWarning, match="compiled"):
        for length in [*range(1, 101)] * 2:
            assert float(total(np.ones(length))) == length
    assert total.compile_count == 100


def test_open_sizes_take_part_in_arithmetic(tmp_path):
    x = tahr.Input((None, 4))
    rows, length, _ = ops.shape(x)
    model = tahr.Model(x, ops.reshape(x, (rows, length * 2, 2)) / length)
    with pytest.warns(UserWarning, match="only tahr opens"):
        model.save(tmp_path / "m.keras")
    for each in (model, tahr.load_model(tmp_path / "m.keras")):
        assert_array_equal(each(np.ones((3, 4, 4))), np.full((3, 8, 2), 0.25))

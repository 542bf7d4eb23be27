"""Steps of the user's own, sources of batches, and settings that change between steps."""

import copy
import pickle
import threading

import keras
import numpy as np
import pytest
from jobs import data, small_model, with_fixed_weights
from keras import layers, ops

import tahr

X, Y = data(12, 5), data(12, 2, seed=1)


def compiled(model=None, **options):
    model = with_fixed_weights(model or small_model())
    model.compile(keras.optimizers.SGD(0.1), "mse", **options)
    return model


def assert_weights_of_a_plain_fit(model):
    plain = compiled()
    plain.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    for own, expected in zip(model.get_weights(), plain.get_weights(), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-6)


class WithTape(keras.Sequential):
    def train_step(self, batch):
        x, y = batch
        with tahr.GradientTape() as tape:
            loss = self.compute_loss(y=y, y_pred=self(x, training=True))
        self.optimizer.apply_gradients(
            zip(tape.gradient(loss, self.trainable_weights), self.trainable_weights, strict=True)
        )
        return {"loss": loss}


def test_a_train_step_with_a_tape_is_one_program():
    model = compiled(WithTape([keras.Input((5,)), *small_model().layers]))
    model.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    assert_weights_of_a_plain_fit(model)
    assert model.train_function.compile_count == 1


def test_a_loop_under_jit_builds_its_optimizer_and_trains():
    model, optimizer = with_fixed_weights(small_model()), keras.optimizers.SGD(0.1)

    @tahr.jit
    def step(x, y):
        loss = ops.mean(ops.square(model(x) - y))
        optimizer.apply(tahr.grad(loss, model.trainable_weights), model.trainable_weights)

    for at in range(0, 12, 4):
        step(X[at : at + 4], Y[at : at + 4])
    assert_weights_of_a_plain_fit(model)


def test_what_a_build_assigns_is_not_repeated_by_the_step():
    class Counter(keras.Layer):
        def build(self, shape):
            self.count = self.add_weight(shape=(), trainable=False)
            self.count.assign(10)

        def call(self, x):
            return self.count.assign_add(1)

    step = tahr.jit(Counter())
    assert [float(step(X)) for _ in range(3)] == [11, 12, 13]


def test_run_eagerly_lets_python_branch():
    class Branching(keras.Layer):
        def call(self, x):
            return x if ops.sum(x) < 1e9 else -x

        def compute_output_shape(self, shape):
            return shape

    def model():
        return keras.Sequential([keras.Input((5,)), *small_model().layers, Branching(name="choice")])

    with pytest.raises(
        TypeError, match=r"(?s)choice.*test_training.py, line \d+: return x if ops.sum.*ops.cond.*run_eagerly"
    ):
        compiled(model()).fit(X, Y, verbose=0)
    eager = compiled(model(), run_eagerly=True)
    eager.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    assert_weights_of_a_plain_fit(eager)


class Reusing(keras.utils.PyDataset):
    """It fills the same arrays for each batch."""

    def __init__(self):
        super().__init__()
        self.x, self.y, self.threads = X[:4].copy(), Y[:4].copy(), set()

    def __len__(self):
        return 3

    def __getitem__(self, index):
        self.threads.add(threading.current_thread().name)
        self.x[:], self.y[:] = X[4 * index : 4 * index + 4], Y[4 * index : 4 * index + 4]
        return self.x, self.y


def test_the_next_batch_is_read_during_the_step_and_spoils_nothing():
    model, source = compiled(), Reusing()
    model.fit(source, shuffle=False, verbose=0)
    assert_weights_of_a_plain_fit(model)
    assert any(name.startswith("tahr-batches") for name in source.threads)


def test_an_error_in_a_source_comes_after_the_steps_before_it():
    def batches():
        yield from ((X[at : at + 4], Y[at : at + 4]) for at in range(0, 12, 4))
        raise KeyError("no more")

    model = compiled()
    with pytest.raises(KeyError, match="no more"):
        model.fit(batches(), shuffle=False, verbose=0)
    assert int(model.optimizer.iterations) == 3


def test_a_layer_frozen_after_compiling_stays_as_it_is_and_thawing_compiles_nothing():
    model = compiled()
    first = model.layers[0]
    for trainable in (True, False, True, False):
        first.trainable, before = trainable, first.kernel.numpy()
        model.train_on_batch(X, Y)
        assert np.array_equal(first.kernel.numpy(), before) != trainable
    assert model.train_function.compile_count == 2


def test_a_step_follows_the_attributes_that_it_read_and_no_others():
    model = keras.Sequential([keras.Input((5,)), layers.Rescaling(2.0)])
    np.testing.assert_array_equal(model.predict_on_batch(X), 2 * X)
    model.layers[0].scale = 3.0
    for model.calls in range(3):
        model(X)
        np.testing.assert_array_equal(model.predict_on_batch(X), 3 * X)
    assert model.predict_function.compile_count == 2
    model.add(layers.Rescaling(2.0))
    np.testing.assert_array_equal(model.predict_on_batch(X), 6 * X)


def test_dropout_draws_anew_on_each_run_and_follows_its_seed():
    def draws():
        dropout = layers.Dropout(0.5, seed=1)
        step = tahr.jit(lambda x: dropout(x, training=True))
        return np.array([step(np.ones(4000, "float32")) for _ in range(2)])

    first = draws()
    np.testing.assert_array_equal(first, draws())
    assert abs(first.mean() - 1) < 0.05
    assert abs(np.corrcoef(first)[0, 1]) < 0.06


def test_neighbouring_keys_give_unrelated_noise():
    generator = keras.random.SeedGenerator(0)
    noise = np.array([keras.random.normal((4000,), seed=generator) for _ in range(4)])
    assert np.abs(np.corrcoef(np.concatenate([noise, noise**2])) - np.eye(8)).max() < 0.08


def test_a_stateless_scope_leaves_variables_alone_and_refuses_to_assign_in_a_branch():
    variable = keras.Variable(1.0)
    with keras.StatelessScope([(variable, 3.0)]):
        assert float(tahr.grad(variable * variable, variable)) == 6
        with pytest.raises(ValueError, match="StatelessScope"):
            tahr.jit(lambda x: ops.cond(x > 0, lambda: variable.assign(x), lambda: x))(2.0)
    assert float(variable) == 1


def test_a_loop_on_data_is_compiled_once():
    total = keras.Variable(0.0)

    def run(limit):
        ops.while_loop(
            lambda i: i < ops.convert_to_tensor(np.array([limit, 0]))[0],
            lambda i: i + 1 + 0 * ops.cast(total.assign_add(1), "int32"),
            0,
        )
        return tahr._core.op.compile_count()

    run(2)
    assert run(3) == run(4)
    assert float(total) == 9


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64", "float8_e5m2"])
def test_a_variable_can_be_copied_and_pickled(dtype):
    variable = keras.Variable([1, 2], dtype=dtype, trainable=False)
    for twin in (copy.deepcopy(variable), pickle.loads(pickle.dumps(variable))):
        twin.assign([3, 4])
        assert (twin.numpy().dtype.name, twin.numpy().tolist(), variable.numpy().tolist()) == (dtype, [3, 4], [1, 2])

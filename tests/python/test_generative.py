"""Lambda, losses of inner tensors, Dataset, Gan and Estimator."""

import subprocess
import sys

import numpy as np
import pytest

import tahr
from tahr import layers, ops
from tahr.data import Dataset
from tahr.estimator import Estimator, EstimatorSpec, ModeKeys

X = np.random.default_rng(0).standard_normal((20, 4), "float32")


def make_vae():
    tahr.set_random_seed(1)
    x = tahr.Input((4,))
    mean, log_var = layers.Dense(2)(x), layers.Dense(2)(x)
    z = layers.Lambda(lambda t: t[0] + ops.exp(t[1] / 2) * tahr.random.normal(ops.shape(t[0])))([mean, log_var])
    model = tahr.Model(x, layers.Dense(4)(z))
    return model, ops.mean(ops.square(model.output - x)) - ops.mean(1 + log_var - mean**2 - ops.exp(log_var))


@pytest.mark.filterwarnings("ignore:.*Keras")
def test_a_vae_reloads_in_a_process_without_its_function(tmp_path):
    model, loss = make_vae()
    model.compile("sgd", loss)
    expected = model.train_on_batch(X)

    model, loss = make_vae()
    model.add_loss(loss)
    model.compile("sgd")
    model.save(tmp_path / "vae.keras")
    script = f"import tahr; print(tahr.load_model('{tmp_path}/vae.keras').train_on_batch({X.tolist()}))"
    assert float(subprocess.check_output([sys.executable, "-c", script])) == pytest.approx(expected)


def test_a_lambda_that_cannot_be_recorded_still_saves(tmp_path):
    model = tahr.Sequential([tahr.Input((4,)), layers.Lambda(lambda x: x / float(x.shape[0]), name="mine")])
    with pytest.warns(UserWarning, match="'mine' can't be saved as op layers"):
        model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(model.predict(X, verbose=0), X / 20, rtol=1e-6)


def test_a_dataset_keeps_the_nesting_of_its_elements():
    rows = Dataset.from_tensor_slices(({"b": X, "a": np.arange(20)}, X[:, 0]))
    batches = rows.filter(lambda x, y: x["a"] % 2).map(lambda x, y: (x["a"] * 2, y)).batch(4).prefetch()
    assert [x.tolist() for x, _ in batches] == [[2, 6, 10, 14], [18, 22, 26, 30], [34, 38]]
    assert len(rows.batch(8)) == 3
    assert next(iter(Dataset.from_generator(lambda: range(3)).repeat().batch(4).prefetch())).tolist() == [0, 1, 2, 0]

    inputs = {"a": tahr.Input((), name="a"), "b": tahr.Input((4,), name="b")}
    model = tahr.Model(inputs, layers.Dense(1)(inputs["b"] * inputs["a"][:, None]))
    model.compile("sgd", "mse")
    expected = model.evaluate({"b": X, "a": np.arange(20)}, X[:, 0], verbose=0)
    assert model.evaluate(rows.shuffle(20).batch(8).prefetch(), verbose=0) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(tahr.InputError, match="steps_per_epoch"):
        model.fit(rows.repeat().batch(8))
    with pytest.raises(ZeroDivisionError):
        model.fit(rows.map(lambda x, y: 1 // 0).batch(8).prefetch(), verbose=0)


def test_a_gan_resumes_and_draws_its_samples(tmp_path):
    generator = tahr.Sequential([tahr.Input((3,)), layers.Dense(4), layers.Reshape((2, 2))])
    gan = tahr.Gan(generator, tahr.Sequential([layers.Flatten(), layers.Dense(1)]), "sgd", loss="wasserstein")
    images = X.reshape(-1, 2, 2)
    history = gan.fit(images, batch_size=8, callbacks=[tahr.callbacks.SampleGrid(tmp_path / "{epoch}.png")], verbose=0)
    assert list(history.history) == ["d_loss", "g_loss"]
    assert (tmp_path / "1.png").read_bytes().startswith(b"\x89PNG")
    gan.save(tmp_path / "gan.keras")
    loaded = tahr.Gan.load(tmp_path / "gan.keras")
    assert gan.generator is generator and loaded.discriminator_optimizer.iterations == 3
    assert loaded.train_on_batch(images) == gan.train_on_batch(images)
    np.testing.assert_array_equal(loaded.sample(3, seed=1), gan.sample(3, seed=1))


class Noise(layers.Layer):
    def __init__(self):
        super().__init__()
        self.seed = tahr.random.SeedGenerator(1)

    def call(self, x):
        return x + tahr.random.normal(x.shape, seed=self.seed) + tahr.random.normal(x.shape, seed=5)


def test_an_estimator_resumes_with_layers_written_in_python(tmp_path):
    def model_fn(features, labels, mode, params):
        guess = layers.Dense(params["units"])(Noise()(features["x"]))
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(mode, {"guess": guess})
        return EstimatorSpec(
            mode, loss=(guess - labels) ** 2, optimizer="adam", metrics={"mae": ("mae", labels, guess)}
        )

    def input_fn(params):
        return Dataset.from_tensor_slices(({"x": X}, X)).shuffle(20).batch(params["batch_size"])

    def make(folder):
        tahr.set_random_seed(1)
        return Estimator(model_fn, tmp_path / folder, {"units": 4}, train_batch_size=8, verbose=0)

    make("whole").train(input_fn)
    make("parts").train(input_fn, steps=1)
    assert make("parts").train(input_fn)["global_step"] == 3
    np.testing.assert_equal(make("parts").variables(), make("whole").variables())
    assert list(make("parts").evaluate(input_fn)) == ["loss", "mae", "global_step"]
    assert make("parts").predict(input_fn)["guess"].shape == (20, 4)
    with pytest.raises(tahr.InputError, match="no loss in training mode"):
        Estimator(lambda features: EstimatorSpec()).train(lambda: iter([X]))

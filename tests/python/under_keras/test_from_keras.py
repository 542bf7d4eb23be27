"""Under this backend, `from_keras` takes any layer."""

import keras
import numpy as np
import pytest
from jobs import data, tokens, with_fixed_weights
from keras import layers, ops

import tahr


@keras.saving.register_keras_serializable()
class MaskedMean(keras.Layer):
    """It reads a mask, adds a loss, and has a weight in a list, a sublayer and a moving statistic."""

    def build(self, shape):
        self.gains = [self.add_weight(shape=shape[-1:], regularizer=lambda w: 0.1 * ops.sum(ops.abs(w)))]
        self.inner = {"net": keras.Sequential([layers.Dense(4), layers.BatchNormalization()])}
        self.inner["net"].build((None, shape[-1]))

    def call(self, x, mask=None, power=1):
        weights = ops.cast(mask, x.dtype)[..., None]
        self.add_loss(0.01 * ops.mean(x**2))
        return self.inner["net"](ops.sum(x * self.gains[0] * weights, 1) / ops.sum(weights, 1) ** power)

    def compute_mask(self, x, mask=None):
        return None

    def compute_output_shape(self, shape):
        return shape[0], 4


class SkipsOnes(keras.Layer):
    def call(self, x, ids):
        x = x * 1
        x._keras_mask = ops.greater(ids, 1)
        return x


class TiedHead(keras.Layer):
    def __init__(self, embedding):
        super().__init__()
        self.embedding = embedding

    def call(self, x):
        return x @ ops.transpose(self.embedding.embeddings)


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.z, self.a = layers.Embedding(12, 4), [layers.ConvLSTM1D(2, 2), layers.Flatten()]

    def call(self, ids):
        return self.a[1](self.a[0](self.z(ids)[..., None]))


def functional(*, is_tied=False):
    ids = keras.Input((10,), dtype="int32")
    embedding = layers.Embedding(12, 4, mask_zero=True)
    x = MaskedMean()(layers.Dense(4)(embedding(ids)), power=2)
    return keras.Model(ids, TiedHead(embedding)(x) if is_tied else layers.RMSNormalization()(x))


def making_a_mask():
    ids = keras.Input((10,), dtype="int32")
    return keras.Model(ids, layers.LSTM(3)(SkipsOnes()(layers.Embedding(12, 4)(ids), ids)))


@pytest.mark.parametrize("make", [functional, lambda: functional(is_tied=True), making_a_mask, Subclassed])
def test_the_copy_predicts_and_trains_as_the_original_and_leaves_it_alone(make):
    original, x = make(), tokens()
    y = data(*original(x).shape)
    with_fixed_weights(original).compile(keras.optimizers.SGD(0.05, momentum=0.9), "mse")
    original.train_on_batch(x, y)
    before = original.predict(x, verbose=0)
    made = tahr.from_keras(original)
    np.testing.assert_allclose(made.predict(x, verbose=0), before, atol=1e-5)
    loss = made.train_on_batch(x, y)
    np.testing.assert_array_equal(original.predict(x, verbose=0), before)
    assert loss == pytest.approx(original.train_on_batch(x, y), rel=1e-5)
    np.testing.assert_allclose(made.predict(x, verbose=0), original.predict(x, verbose=0), atol=1e-5)


def test_the_copy_goes_back_to_keras_with_its_weights():
    made = tahr.from_keras(functional())
    made.compile("adam", "mse")
    made.fit(tokens(), data(7, 4), verbose=0)
    back = made.to_keras(compile=False)
    np.testing.assert_allclose(back.predict(tokens(), verbose=0), made.predict(tokens(), verbose=0), atol=1e-5)


def test_random_numbers_are_drawn_anew_in_each_step():
    class Noisy(keras.Layer):
        def __init__(self):
            super().__init__()
            self.seeds = keras.random.SeedGenerator(1)

        def call(self, x):
            return x + keras.random.normal(ops.shape(x), seed=self.seeds)

    made = tahr.from_keras(keras.Sequential([keras.Input((2000,)), Noisy()]))
    draws = np.concatenate([made.predict_on_batch(np.zeros((1, 2000))) for _ in range(2)])
    assert abs(draws.std() - 1) < 0.05
    assert abs(np.corrcoef(draws)[0, 1]) < 0.08

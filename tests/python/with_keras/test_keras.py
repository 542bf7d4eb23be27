"""Live Keras models, taken over and given back."""

import jax
import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tahr


class Block(keras.layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units
        self.dense = [keras.layers.Dense(units), keras.layers.Dense(units)]
        self.norm = keras.layers.BatchNormalization()

    def build(self, shape):
        self.scale = self.add_weight(shape=(), initializer="ones", regularizer="l2")
        self.w = self.add_weight(shape=(shape[-1], self.units))

    def call(self, x, training=False):
        gate = keras.ops.sigmoid(self.dense[0](x))
        return self.norm(keras.ops.matmul(x, self.w) * gate + self.dense[1](x), training=training) * self.scale


def huberish(y_true, y_pred):
    return keras.ops.mean(keras.ops.sqrt(1 + keras.ops.square(y_true - y_pred)), axis=-1)


def test_a_nested_model_with_code_trains_as_in_keras_and_goes_back(data):
    x, y = data
    inner = keras.Sequential([keras.Input((4,)), Block(3), keras.layers.Lambda(lambda h: keras.ops.tanh(h) * 2)])
    given = keras.Input((4,))
    original = keras.Model(given, keras.layers.Dense(1)(inner(given)))
    original.compile(keras.optimizers.SGD(0.1, momentum=0.9), huberish, metrics=["mae"])
    original.train_on_batch(x, y)
    model = tahr.from_keras(original)
    histories = [each.fit(x, y, epochs=2, shuffle=False, verbose=0).history for each in (original, model)]
    for name, values in histories[0].items():
        assert_allclose(histories[1][name], values, rtol=1e-4)
    back = model.to_keras()
    assert int(back.optimizer.iterations) == 5
    assert_allclose(back(x), original(x), atol=1e-4)


def test_a_subclassed_model(data):
    class Net(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.top = keras.layers.Dense(1)
            self.hidden = keras.layers.Dense(4, activation="relu")

        def call(self, x):
            return self.top(self.hidden(x) + x)

    original = Net()
    expected = original(data[0])
    model = tahr.from_keras(original)
    assert_allclose(model(data[0]), expected, atol=1e-5)
    assert_allclose(model.to_keras()(data[0]), expected, atol=1e-5)


@pytest.mark.parametrize("code", [lambda h: h + keras.random.normal((4,)), lambda h: jax.numpy.sin(h)])
def test_code_that_cannot_be_traced_is_named_and_can_be_replaced(code, data):
    original = keras.Sequential([keras.Input((4,)), keras.layers.Lambda(code, output_shape=(4,), name="odd")])
    with pytest.raises(ValueError, match="'odd'.*replacements="):
        tahr.from_keras(original)
    model = tahr.from_keras(original, replacements={"odd": tahr.layers.Lambda(tahr.ops.sin)})
    assert_allclose(model(data[0]), np.sin(data[0]), atol=1e-5)


def test_kerass_own_objects_are_explained(model):
    with pytest.raises(TypeError, match="from_keras"):
        model.add(keras.layers.Dense(2))
    with pytest.raises(TypeError, match="optimizer.*Keras's own"):
        model.compile(keras.optimizers.Adam(), "mse")

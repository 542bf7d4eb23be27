"""A model shares no array with its caller, and is freed when nothing refers to it."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tahr
from tahr import layers, ops


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_arrays_that_were_handed_over_are_not_shared(device):
    given = np.ones((2, 2), "float32")
    with tahr.Strategy(device).scope():
        made = [
            layers.Dense(2, use_bias=False, kernel_initializer=initializer)
            for initializer in (tahr.initializers.Constant(given), lambda shape, dtype: given, "zeros", "zeros")
        ]
        model = tahr.Sequential([tahr.Input((2,)), *made])
        made[2].set_weights([given])
        made[3].kernel.assign(given)
        held = [
            tahr.Variable(given),
            ops.convert_to_tensor(given),
            layers.Identity()(given),
            layers.Embedding(2, 2, weights=[given]).embeddings,
            tahr.jit(lambda x: x)(given),
            tahr.Sequential([layers.Identity()]).predict_on_batch(given),
        ]
        given[:] = 7
        for _ in range(2):
            for array in [*model.get_weights(), *(each.numpy() for each in [*model.weights, *held[:-1]])]:
                assert_array_equal(array, np.ones((2, 2)))
                array[:] = 9
            assert_array_equal(model.predict_on_batch(held[-1]), np.full((2, 2), 16))
    assert_array_equal(given, np.full((2, 2), 7))


class Total(tahr.metrics.Sum):
    def update_state(self, y, y_pred, sample_weight=None):
        super().update_state(y_pred)


class Child(layers.Layer):
    def call(self, x):
        return x


class Knotted(tahr.Model):
    """Its layers refer back to it."""

    def __init__(self):
        super().__init__()
        self.scaled = layers.Lambda(lambda x: self.squash(x))
        self.recurrent = layers.Bidirectional(layers.GRU(1, activation=self.squash))
        self.dense = layers.Dense(1, self.squash, kernel_regularizer=self.cost)
        self.w = self.add_weight((), regularizer=self.cost)

    def squash(self, x):
        return ops.tanh(x)

    def cost(self, w):
        return ops.sum(w * w)

    def call(self, x):
        return self.dense(self.recurrent(self.scaled(x)[:, None])) + self.w


def functional(model_class=tahr.Model):
    x, child, known = tahr.Input((4,)), Child(), []
    model = model_class(x, layers.Dense(1)(layers.Lambda(lambda x: x * len([known]))(child(x))))
    child.report = model.summary
    known.append(model)
    return model


def sequential():
    model = tahr.Sequential([tahr.Input((4,)), Child(), tahr.Sequential([Child(), layers.Dense(1)])])
    model.layers[1].layers[0].report = model.layers[1].layers[1].report = model.summary
    return model


@pytest.mark.parametrize("make", [Knotted, functional, lambda: functional(type("Own", (tahr.Model,), {})), sequential])
def test_a_model_in_cycles_is_freed_and_not_before(make, data):
    def trained():
        model = make()

        def error(y, y_pred):
            return (y - y_pred) ** 2 * len([model])

        model.compile("adam", error, metrics=["mae", error, Total()])
        gc.collect()
        model.fit(*data, verbose=0, callbacks=[tahr.callbacks.EarlyStopping("loss")])
        gc.collect()
        model.predict(data[0][:3], verbose=0)
        # The collector clears weak references even to what it then can't free.
        return id(model), type(model), weakref.ref(model)

    address, kind, reference = trained()
    for _ in range(3):
        gc.collect()
    assert reference() is None
    assert not any(id(each) == address and type(each) is kind for each in gc.get_objects())
    assert not any(type(each) in (Child, Total) for each in gc.get_objects())


def test_a_layer_keeps_its_attributes_and_functions_while_a_model_has_it(data):
    model = tahr.Sequential([layers.Dense(1, lambda x: x * 0 + 3), layers.Flatten()])
    model.layers[1].note = "kept"
    gc.collect()
    assert model.layers[1].note == "kept" and model(data[0][:1]).item() == 3

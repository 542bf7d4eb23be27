"""Optimizers and cells that users write, and the smaller helpers, each run by both libraries."""

import gc
import weakref

import keras
import numpy as np
import pytest

import tahr

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(8, 5, 3)).astype("f4"), RANDOM.normal(size=(8, 2)).astype("f4")


def own_classes(lib):
    class Heavy(lib.optimizers.Optimizer):
        def __init__(self, learning_rate=0.1, memory=0.5, **kwargs):
            super().__init__(learning_rate=learning_rate, **kwargs)
            self.memory = memory

        def build(self, variables):
            if self.built:
                return
            super().build(variables)
            self.speeds, self.sizes = self.add_optimizer_variables(variables, ["speed", "size"], ["zeros", "ones"])

        def update_step(self, gradient, variable, learning_rate):
            speed, size = (slots[self._get_variable_index(variable)] for slots in (self.speeds, self.sizes))
            self.assign(speed, self.memory * speed + gradient)
            self.assign_add(size, lib.ops.square(gradient) / lib.ops.cast(self.iterations + 1, "float32"))
            self.assign_sub(variable, learning_rate * speed / size)

        def get_config(self):
            return super().get_config() | {"memory": self.memory}

    class Leaky(lib.layers.Layer):
        def __init__(self, units, **kwargs):
            super().__init__(**kwargs)
            self.units, self.state_size, self.output_size = units, [units, units], units
            self.inner = lib.layers.GRUCell(units)

        def build(self, shape):
            self.inner.build(shape)
            self.rate = self.add_weight(shape=(self.units,), initializer="ones")

        def call(self, inputs, states):
            output, (state,) = self.inner(inputs, [states[0]])
            total = 0.5 * self.rate * states[1] + output
            return total, [state, total]

        def get_config(self):
            return super().get_config() | {"units": self.units}

    return {"Heavy": Heavy, "Leaky": Leaky}


def build(lib, classes):
    inputs = lib.Input((5, 3))
    sequence = lib.layers.Bidirectional(lib.layers.RNN(classes["Leaky"](3), return_sequences=True))(inputs)
    model = lib.Model(inputs, lib.layers.RNN([lib.layers.LSTMCell(3), classes["Leaky"](2)])(sequence))
    schedule = lib.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
    model.compile(classes["Heavy"](schedule, 0.8, clipnorm=0.5, weight_decay=0.1), "mse")
    return model


def fit(*models):
    for model in models:
        model.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    for weights in zip(*(model.get_weights() for model in models), strict=True):
        np.testing.assert_allclose(weights[0], weights[-1], atol=1e-5)


def test_an_optimizer_and_a_cell_of_ones_own_train_and_travel(tmp_path):
    their_classes, our_classes = own_classes(keras), own_classes(tahr)
    with keras.saving.custom_object_scope(their_classes):
        theirs, ours = build(keras, their_classes), build(tahr, our_classes)
    ours.set_weights(theirs.get_weights())
    fit(ours, theirs)
    ours.save(tmp_path / "ours.keras")
    theirs.save(tmp_path / "theirs.keras")
    opened = tahr.load_model(tmp_path / "theirs.keras", our_classes)
    assert opened.optimizer.memory == 0.8
    fit(opened, theirs)
    in_keras = keras.saving.load_model(tmp_path / "ours.keras", their_classes)
    np.testing.assert_allclose(in_keras(X), ours(X), atol=1e-5)
    fit(tahr.load_model(tmp_path / "ours.keras", our_classes), ours)


def test_an_optimizer_of_ones_own_is_freed_and_follows_its_attributes():
    optimizer, variable = own_classes(tahr)["Heavy"](1.0, 0.0), tahr.Variable(np.zeros(1))
    optimizer.build([variable])
    optimizer.apply([np.ones(1)])
    assert variable.numpy() == -0.5 and optimizer.iterations == 1
    with pytest.raises(ValueError, match="built without"):
        optimizer.apply([np.ones(1)], [tahr.Variable(np.zeros(1))])
    alive = weakref.ref(optimizer)
    del optimizer
    gc.collect()
    assert alive() is None


def test_a_stateful_rnn_of_cells_keeps_its_states():
    def stateful(lib):
        return lib.Sequential([lib.Input((5, 3), 8), lib.layers.RNN(lib.layers.LSTMCell(2), stateful=True)])

    theirs, ours = stateful(keras), stateful(tahr)
    ours.set_weights(theirs.get_weights())
    for _ in range(2):
        np.testing.assert_allclose(ours.predict(X, 8, verbose=0), theirs(X), atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "pearson_correlation",
        "concordance_correlation",
        "top_k_categorical_accuracy",
        "huber",
        "binary_focal_crossentropy",
    ],
)
def test_metric_functions(name):
    y_true, y_pred = np.eye(8, dtype="f4"), RANDOM.random((8, 8)).astype("f4")
    np.testing.assert_allclose(*(getattr(lib.metrics, name)(y_true, y_pred) for lib in (tahr, keras)), atol=1e-5)


@pytest.mark.parametrize("on_epoch", [False, True])
def test_validation_sees_the_moving_averages(on_epoch):
    def history(lib):
        model = lib.Sequential([lib.Input((3,)), lib.layers.Dense(2, kernel_initializer="ones")])
        model.compile(lib.optimizers.SGD(0.1, use_ema=True, ema_momentum=0.7), "mse", run_eagerly=lib is keras)
        options = {"batch_size": 4, "epochs": 3, "shuffle": False, "verbose": 0, "validation_data": (X[:, 0], Y)}
        scores = model.fit(X[:, 0], Y, callbacks=[lib.callbacks.SwapEMAWeights(on_epoch)], **options).history
        return [*scores["loss"], *scores["val_loss"], *model.get_weights()[0].ravel()]

    np.testing.assert_allclose(history(tahr), history(keras), rtol=1e-5)


def test_a_callback_list_serves_a_loop_of_ones_own(model):
    stopping = tahr.callbacks.EarlyStopping("loss")
    callbacks = tahr.callbacks.CallbackList([stopping], add_history=True, model=model, epochs=3)
    callbacks.on_train_begin()
    for epoch, loss in enumerate([2.0, 3.0]):
        callbacks.on_epoch_begin(epoch)
        callbacks.on_epoch_end(epoch, {"loss": loss})
    assert model.stop_training and model.history.history == {"loss": [2.0, 3.0]}

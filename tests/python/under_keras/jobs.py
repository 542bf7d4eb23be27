"""Keras programs that give arrays. The tests run them on tahr, and this script on another backend."""

import sys

import keras
import numpy as np
from keras import layers, ops

JOBS = {}


def job(function):
    JOBS[function.__name__] = function
    return function


def data(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def tokens(rows=7, length=10):
    """Padded at either end."""
    ids = np.random.default_rng(0).integers(1, 12, (rows, length))
    ids[0, 6:] = ids[1, :3] = ids[2, 1:] = 0
    return ids


def with_fixed_weights(model):
    """Initializers draw other numbers on each backend."""
    for index, weight in enumerate(model.trainable_weights):
        weight.assign(0.3 * data(*weight.shape, seed=index))
    return model


def trained(model, x, y, optimizer=None, loss="mse", **options):
    with_fixed_weights(model).compile(optimizer or keras.optimizers.SGD(0.05, momentum=0.9), loss, **options)
    history = model.fit(x, y, batch_size=3, epochs=2, shuffle=False, verbose=0, validation_data=(x, y)).history
    return [*history.values(), model.predict(x, verbose=0), *model.get_weights()]


def small_model():
    return keras.Sequential([keras.Input((5,)), layers.Dense(4, "tanh"), layers.LayerNormalization(), layers.Dense(2)])


@job
def convolutions():
    model = keras.Sequential(
        [
            keras.Input((8, 8, 2)),
            layers.Conv2D(4, 3),
            layers.BatchNormalization(),
            layers.SeparableConv2D(3, 3, activation="elu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(3, "softmax", kernel_regularizer="l2"),
        ]
    )
    return trained(
        model, data(7, 8, 8, 2), np.arange(7) % 3, loss="sparse_categorical_crossentropy", metrics=["accuracy"]
    )


@job
def masked_recurrences():
    ids = keras.Input((None,), dtype="int32")
    x = layers.Embedding(12, 4, mask_zero=True)(ids)
    stacked = layers.RNN([layers.GRUCell(3, reset_after=False), layers.LSTMCell(2)], go_backwards=True)
    sequences = [
        layers.LSTM(3, return_sequences=True)(x),
        layers.GRU(4, return_sequences=True, go_backwards=True, zero_output_for_mask=True)(x),
        layers.Bidirectional(layers.SimpleRNN(3, return_sequences=True))(x),
    ]
    lasts = [stacked(x), layers.LSTM(2)(x), layers.Conv1D(2, 10)(layers.Concatenate()(sequences))[:, 0]]
    return trained(keras.Model(ids, layers.Add()(lasts)), tokens(), data(7, 2))


@job
def plain_recurrences():
    model = keras.Sequential(
        [
            keras.Input((4, 3)),
            layers.Bidirectional(layers.GRU(3, return_sequences=True)),
            layers.SimpleRNN(3, return_sequences=True, unroll=True),
            layers.LSTM(2, go_backwards=True),
        ]
    )
    return trained(model, data(7, 4, 3), data(7, 2))


@job
def attention():
    ids = keras.Input((10,), dtype="int32")
    x = layers.Embedding(12, 6, mask_zero=True)(ids)
    # A dropout takes Keras's general path. This one never drops a weight.
    x = layers.MultiHeadAttention(2, 3, dropout=1e-12)(x, x, use_causal_mask=True)
    x = layers.GroupQueryAttention(3, 4, 2)(x, x)
    return trained(keras.Model(ids, layers.Dense(2)(layers.GlobalAveragePooling1D()(x))), tokens(), data(7, 2))


@job
def accumulation_and_averages():
    optimizer = keras.optimizers.SGD(0.1, gradient_accumulation_steps=2, use_ema=True, ema_momentum=0.5, clipnorm=1)
    return trained(small_model(), data(9, 5), data(9, 2), optimizer)


@job
def loss_scaling():
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1), 1024, dynamic_growth_steps=2)
    return [*trained(small_model(), data(9, 5), data(9, 2), optimizer), optimizer.dynamic_scale]


@job
def several_steps_an_execution():
    return trained(small_model(), data(14, 5), data(14, 2), keras.optimizers.Adam(0.01), steps_per_execution=2)


@job
def complex_numbers():
    a, b = ops.view_as_complex(data(3, 3, 2)), ops.polar(ops.abs(data(3, 3, seed=1)), data(3, 3, seed=2))
    results = [
        a * b - 2j,
        a / b,
        a @ b,
        a**b,
        ops.exp(a),
        ops.sqrt(a),
        ops.sum(ops.conj(a), 0),
        ops.stack([a, b])[1, :2],
    ]
    return [
        *map(ops.view_as_real, results),
        ops.abs(a),
        ops.angle(a),
        ops.equal(a, a + 1j * np.eye(3, dtype="float32")),
    ]


@job
def eight_bit_floats():
    x = data(400) * 10.0 ** np.linspace(-6, 5, 400, dtype="float32")
    return [ops.cast(ops.cast(x, dtype), "float32") for dtype in ("float8_e4m3fn", "float8_e5m2")]


def results_of(name):
    return [np.asarray(ops.convert_to_numpy(value), "float64") for value in JOBS[name]()]


if __name__ == "__main__":
    np.savez(sys.argv[1], **{f"{name}/{at}": value for name in JOBS for at, value in enumerate(results_of(name))})

"""Seeded random architectures: branches, merges, nested models, shared and frozen layers, masks and open sizes."""

import keras
import numpy as np
import pytest
from command import BATCH_SIZE, ROWS, Data, assert_close, assert_same_change, scatter_weights
from keras import layers


class Architect:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def activation(self):
        return self.pick(None, "relu", "tanh", "elu", "gelu", "sigmoid")

    def same_shape_layer(self, rank, width):
        """Makes a layer that keeps its input's shape."""
        pick, frozen = self.pick, {"trainable": self.random.random() < 0.85}
        makers = [
            lambda: layers.Dense(width, self.activation(), kernel_regularizer=pick(None, "l2"), **frozen),
            lambda: layers.BatchNormalization(momentum=0.8, **frozen),
            lambda: layers.LayerNormalization(),
            lambda: layers.LeakyReLU(0.2),
        ]
        if rank == 3:
            makers += [
                lambda: layers.Conv1D(width, pick(1, 2, 3), padding=pick("same", "causal"), dilation_rate=pick(1, 2)),
                lambda: pick(layers.LSTM, layers.GRU, layers.SimpleRNN)(width, return_sequences=True, **frozen),
                lambda: layers.Bidirectional(layers.GRU(width, return_sequences=True), merge_mode="ave"),
            ]
        if rank == 4:
            makers += [
                lambda: layers.Conv2D(width, (pick(1, 3), pick(2, 3)), padding="same", activation=self.activation()),
                lambda: layers.SeparableConv2D(width, 3, padding="same", **frozen),
                lambda: layers.DepthwiseConv2D(pick(2, 3), padding="same"),
                lambda: layers.AveragePooling2D(3, 1, "same"),
            ]
        return pick(*makers)()

    def block(self, x, depth):
        rank, width = len(x.shape), x.shape[-1]
        kind = self.pick("layer", "layer", "merge", "shared", "functional", "sequential") if depth < 2 else "layer"
        if kind == "merge":
            merge = self.pick(layers.Add, layers.Average, layers.Multiply, layers.Subtract)
            return merge()([x, self.block(x, depth + 1)])
        if kind == "functional":
            inner = keras.Input(x.shape[1:])
            return keras.Model(inner, self.block(self.block(inner, depth + 1), depth + 1))(x)
        if kind == "sequential":
            return keras.Sequential([self.same_shape_layer(rank, width) for _ in range(2)])(x)
        layer = self.same_shape_layer(rank, width)
        return layer(layers.Activation("tanh")(layer(x))) if kind == "shared" else layer(x)

    def tower(self):
        """An input, its data, and a vector of features made from it."""
        pick, width = self.pick, self.pick(3, 4, 5)
        kind = pick("vector", "text", "image")
        if kind == "text":
            data = self.random.integers(1, 9, (ROWS, 7)) * (np.arange(7) < self.random.integers(2, 8, (ROWS, 1)))
            start = keras.Input((pick(7, None),), dtype="int32")
            x = layers.Embedding(9, width, mask_zero=pick(True, False))(start)
            reduce = pick(layers.GlobalAveragePooling1D, lambda: layers.LSTM(3), lambda: layers.GRU(3))
        elif kind == "image":
            data = self.random.normal(size=(ROWS, 7, 6, 2)).astype("float32")
            start = keras.Input((pick(7, None), 6, 2))
            x = pick(layers.Conv2D, layers.Conv2DTranspose)(width, pick(2, 3), pick(1, 2), pick("same", "valid"))(start)
            reduce = pick(layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D)
        else:
            data = self.random.normal(size=(ROWS, width)).astype("float32")
            start = x = keras.Input((width,))
            reduce = layers.Flatten
        for _ in range(pick(1, 2, 3)):
            x = self.block(x, 0)
        return start, data, reduce()(x)

    def model(self):
        inputs, x, features = map(list, zip(*(self.tower() for _ in range(self.pick(1, 2))), strict=True))
        trunk = self.block(layers.Concatenate()(features) if len(features) > 1 else features[0], 1)
        heads = [
            (layers.Dense(3, "softmax"), "sparse_categorical_crossentropy", self.random.integers(3, size=ROWS)),
            (layers.Dense(1, "sigmoid"), "binary_crossentropy", self.random.integers(2, size=(ROWS, 1))),
            (layers.Dense(2), "huber", self.random.normal(size=(ROWS, 2))),
        ]
        dense, losses, y = zip(*(heads[i] for i in self.random.permutation(3)[: self.pick(1, 2)]), strict=True)
        outputs = [head(trunk) for head in dense]
        model = keras.Model(*(tensors if len(tensors) > 1 else tensors[0] for tensors in (inputs, outputs)))
        scatter_weights(model, self.random)
        # Adaptive optimizers would blow up the rounding error in a gradient that should be zero.
        model.compile(keras.optimizers.SGD(0.03, self.pick(0.0, 0.9)), list(losses), [1.0, 0.5][: len(losses)])
        return model, Data(x, list(y), self.pick(None, [self.random.uniform(0, 2, ROWS).astype("float32") for _ in y]))


@pytest.mark.parametrize("seed", [2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, 1, *range(3, 40)))])
def test_random_model(seed, tahr):
    keras.utils.set_random_seed(seed)
    model, data = Architect(seed).model()
    path = tahr.save(model)
    expected = keras.tree.flatten(model.predict(data.for_keras()["x"], BATCH_SIZE, verbose=0))
    for actual, wanted in zip(tahr.predict(path, data.x, len(expected)), expected, strict=True):
        assert_close(actual, wanted, "prediction")

    trained, report = tahr.fit(path, data)
    start = model.get_weights()
    # Compiled without XLA's optimizations, a few of these models give NaN.
    model.jit_compile = False
    history = model.fit(**data.for_keras(), shuffle=False).history
    assert_close(report["history"]["loss"], history["loss"], "loss")
    for before, actual, wanted in zip(start, keras.saving.load_model(trained).weights, model.weights, strict=True):
        assert_same_change(before, actual.numpy(), wanted.numpy(), wanted.path)

"""Runs under an early Keras 3, for test_early_keras.py: `write FOLDER` or `reopen FOLDER`."""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers


def sequential():
    middle = keras.Sequential(
        [layers.ZeroPadding1D(), layers.Conv1D(3, 2), layers.BatchNormalization(), layers.Dropout(0.0)]
    )
    return keras.Sequential([keras.Input((4, 2)), middle, layers.Bidirectional(layers.GRU(2)), layers.Dense(2)])


def functional():
    x = keras.Input((4, 2))
    h = layers.LayerNormalization()(layers.Add()([layers.MultiHeadAttention(1, 2)(x, x), x]))
    return keras.Model(x, layers.Dense(2)(layers.Flatten()(h)))


def write(folder):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(8, 4, 2)).astype("float32"), random.integers(2, size=8)
    np.savez(folder / "data.npz", x=x, y=y)
    for make in (sequential, functional):
        model = make()
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.SGD(0.05, momentum=0.9), loss)
        model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
        for ending in (".keras", ".h5"):
            model.save(folder / f"{make.__name__}{ending}")
        model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
        np.save(folder / f"{make.__name__}.npy", model(x))


def reopen(folder):
    x = np.load(folder / "data.npz")["x"]
    for path in sorted(folder.glob("from_tahr_*")):
        model = keras.saving.load_model(path)
        assert model.compiled, path
        np.save(folder / f"reopened_{path.name}.npy", model(x))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    {"write": write, "reopen": reopen}[sys.argv[1]](Path(sys.argv[2]))

"""The names that the manual's Python blocks take for granted."""

import numpy as np

import tahr

x = images = np.load("digits.npz")["x"]
y = labels = np.load("digits.npz")["y"]
model = tahr.load_model("old.h5")


def build_model(hp):
    hidden = tahr.layers.Dense(hp.Int("units", 2, 64))
    made = tahr.Sequential([tahr.Input((784,)), hidden, tahr.layers.Dense(10, "softmax")])
    made.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return made

"""Takes over a live Keras model, trains it on the best device present, and gives it back."""

import argparse

import keras
import numpy as np

import tahr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="train for one epoch")
args = parser.parse_args()

x = np.random.default_rng(0).normal(size=(1024, 8)).astype("float32")
y = (x[:, 0] * x[:, 1] > 0).astype("float32")

encoder = keras.Sequential([keras.Input((8,)), keras.layers.Dense(32, activation="relu")], name="encoder")
inputs = keras.Input((8,))
features = keras.layers.Lambda(lambda h: keras.ops.tanh(h) * 2)(encoder(inputs))
original = keras.Model(inputs, keras.layers.Dense(1, activation="sigmoid")(features))
original.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=["accuracy"])

model = tahr.from_keras(original)
model.fit(x, y, batch_size=64, epochs=1 if args.quick else 20, verbose=2)

trained = model.to_keras()
difference = np.abs(trained.predict(x, verbose=0) - model.predict(x, verbose=0)).max()
print(f"Keras and tahr differ by at most {difference:.1e}")
assert difference < 1e-4

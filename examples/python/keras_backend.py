"""Trains a GAN of Keras's layers in a loop of its own, with tahr as Keras's backend."""

import argparse
import os

os.environ.update(KERAS_BACKEND="tahr", KERAS_ALLOW_UNOFFICIAL_BACKEND="1")

import keras
import numpy as np

import tahr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="train for a few steps")
args = parser.parse_args()

keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)


def network(inputs, outputs):
    hidden = [keras.layers.Dense(64, "leaky_relu") for _ in range(2)]
    return keras.Sequential([keras.Input((inputs,)), *hidden, keras.layers.Dense(outputs)])


generator, critic = network(8, 2), network(2, 1)
optimizers = [keras.optimizers.Adam(1e-3, beta_1=0.5) for _ in range(2)]


@tahr.jit
def step(real):
    fake_score = critic(generator(keras.random.normal((len(real), 8))))
    fooling = keras.ops.softplus(-fake_score).mean()
    telling = keras.ops.softplus(fake_score).mean() + keras.ops.softplus(-critic(real)).mean()
    for model, loss, optimizer in zip((generator, critic), (fooling, telling), optimizers, strict=True):
        optimizer.apply(tahr.grad(loss, model.trainable_weights), model.trainable_weights)


for _ in range(5 if args.quick else 4000):
    angles = rng.uniform(0, 2 * np.pi, 128)
    step(np.stack([np.cos(angles), np.sin(angles)], 1))

radii = np.linalg.norm(generator.predict(rng.normal(size=(1000, 8)), verbose=0), axis=1)
print(f"The real points lie on a circle of radius 1, and the generated ones at {radii.mean():.2f} ± {radii.std():.2f}")

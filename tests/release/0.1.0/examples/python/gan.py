"""Trains a DCGAN on Fashion-MNIST, and writes a grid of samples after each epoch.

`tensorboard --logdir OUT_FOLDER` shows the grids beside the losses. If it is stopped, the same command resumes.

Usage: python gan.py DATA_FOLDER [OUT_FOLDER] [--epochs N]. examples/fetch_fashion_mnist.sh prints a data folder.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np

import tahr
from tahr import layers


def make_generator() -> tahr.Model:
    return tahr.Sequential(
        [
            tahr.Input((100,)),
            layers.Dense(7 * 7 * 128, use_bias=False),
            layers.Reshape((7, 7, 128)),
            layers.BatchNormalization(momentum=0.9),
            layers.LeakyReLU(0.2),
            layers.Conv2DTranspose(64, 4, strides=2, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.LeakyReLU(0.2),
            layers.Conv2DTranspose(1, 4, strides=2, padding="same", activation="tanh"),
        ],
        name="generator",
    )


def make_discriminator() -> tahr.Model:
    return tahr.Sequential(
        [
            tahr.Input((28, 28, 1)),
            layers.Conv2D(64, 4, strides=2, padding="same"),
            layers.LeakyReLU(0.2),
            layers.Conv2D(128, 4, strides=2, padding="same"),
            layers.LeakyReLU(0.2),
            layers.Flatten(),
            layers.Dropout(0.3),
            layers.Dense(1),
        ],
        name="discriminator",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("out", type=Path, nargs="?", default=Path("gan_samples"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="one step on noise, to see that it runs")
    args = parser.parse_args()

    if args.quick:
        pixels = np.random.default_rng(0).integers(0, 256, (8, 28, 28))
    elif args.data:
        stored = gzip.decompress((args.data / "train-images-idx3-ubyte.gz").read_bytes())
        pixels = np.frombuffer(stored, np.uint8, offset=16).reshape(-1, 28, 28)
    else:
        parser.error("Give the folder that holds Fashion-MNIST.")
    images = pixels.astype("float32") / 127.5 - 1

    tahr.set_random_seed(1)
    gan = tahr.Gan(
        make_generator(),
        make_discriminator(),
        generator_optimizer=tahr.optimizers.Adam(5e-4, beta_1=0.5),
        discriminator_optimizer=tahr.optimizers.Adam(5e-4, beta_1=0.5),
    )
    callbacks = [
        tahr.callbacks.SampleGrid(args.out / "epoch_{epoch}.png", 1 if args.quick else 6, 16, log_dir=args.out),
        tahr.callbacks.TensorBoard(args.out, update_freq=50),
        tahr.callbacks.BackupAndRestore(args.out, save_seconds=60),
    ]
    gan.fit(images, epochs=1 if args.quick else args.epochs, batch_size=64, callbacks=callbacks)
    gan.save(args.out / "gan.keras")


if __name__ == "__main__":
    main()

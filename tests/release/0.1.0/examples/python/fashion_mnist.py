"""A model inside a model, built in a strategy's scope and trained on Fashion-MNIST.

python examples/python/fashion_mnist.py "$(examples/fetch_fashion_mnist.sh)" --device tpu
"""

import argparse
import gzip
import pathlib

import numpy as np

import tahr
from tahr import layers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=pathlib.Path, help="the folder with the four .gz files")
parser.add_argument("--device", help="such as tpu, gpu or xla-cpu:8")
parser.add_argument("--epochs", type=int, default=1)
parser.add_argument("--quick", action="store_true", help="a few random images in place of the data")
args = parser.parse_args()
if not args.folder and not args.quick:
    parser.error("give the folder that examples/fetch_fashion_mnist.sh prints, or --quick")


def load(part: str) -> tuple[np.ndarray, np.ndarray]:
    if args.quick:
        return np.random.randint(256, size=(16, 28, 28, 1)), np.random.randint(10, size=16)
    images = gzip.decompress((args.folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((args.folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28, 1), np.frombuffer(labels, np.uint8, offset=8)


tahr.utils.set_random_seed(0)
(x_train, y_train), (x_test, y_test) = load("train"), load("t10k")

strategy = tahr.Strategy(args.device)
with strategy.scope():
    trunk = tahr.Sequential(name="trunk")
    for filters in (32, 64):
        trunk.add(layers.Conv2D(filters, kernel_size=(3, 3), activation="relu"))
        trunk.add(layers.MaxPooling2D(pool_size=(2, 2)))
    trunk.add(layers.Flatten())

    image = tahr.Input(shape=(28, 28, 1))
    features = layers.Dropout(0.25)(trunk(image / 255))
    model = tahr.Model(image, layers.Dense(10, activation="softmax")(features))
    model.compile(optimizer=tahr.optimizers.Adam(2e-3), loss="sparse_categorical_crossentropy", metrics=["accuracy"])

model.summary()
model.fit(x_train, y_train, batch_size=128, epochs=args.epochs)
loss, accuracy = model.evaluate(x_test, y_test, batch_size=500, verbose=0)
print(f"Test accuracy on {strategy.name}: {accuracy:.4f}")

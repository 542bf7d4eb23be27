"""Multi-label classification: a ResNet50 under a new head, fed by an endless generator and validated on a Sequence.

The images are drawn here, so there is nothing to download. For files, use `tahr.utils.image_dataset_from_table`.
"""

import argparse
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

import tahr

LABELS = 28
Batch: TypeAlias = tuple[np.ndarray, np.ndarray]


def draw(random: np.random.Generator, batch_size: int, side: int) -> Batch:
    """Each label shows as a striped patch, with a colour and a stripe width of its own."""
    patch = side * 3 // 16
    images = np.zeros((batch_size, side, side, 3))
    labels = random.random((batch_size, LABELS)) < 0.1
    for row, label in np.argwhere(labels):
        top, left = random.integers(side - patch + 1, size=2)
        colour = (label % 7 + 1) >> np.arange(3) & 1
        stripes = np.arange(patch) // (2 << label // 7) % 2 == 0
        images[row, top : top + patch, left : left + patch] = stripes[:, None, None] * colour
    return images, labels.astype(np.float64)


def endless(batch_size: int, side: int) -> Iterator[Batch]:
    random = np.random.default_rng(0)
    while True:
        yield draw(random, batch_size, side)


class HeldOut(tahr.utils.Sequence):
    def __init__(self, batch_size: int, side: int) -> None:
        super().__init__()
        self.batch_size, self.side = batch_size, side

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int) -> Batch:
        return draw(np.random.default_rng(index + 1), self.batch_size, self.side)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--steps-per-epoch", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--side", type=int, default=256, help="the images' height and width")
    parser.add_argument("--weights", help="a Keras file, or a folder with model.safetensors")
    parser.add_argument("--quick", action="store_true", help="two steps on a few small images")
    given = parser.parse_args()
    if given.quick:
        given.epochs, given.steps_per_epoch, given.batch_size, given.side = 1, 2, 8, 32
    tahr.set_random_seed(0)

    shape = (given.side, given.side, 3)
    resnet = tahr.applications.ResNet50(include_top=False, weights=given.weights, input_shape=shape, pooling="max")
    images = tahr.Input(shape)
    model = tahr.Model(images, tahr.layers.Dense(LABELS, activation="sigmoid")(resnet(images)))
    model.compile(tahr.optimizers.Adam(1e-4), "binary_crossentropy", metrics=["binary_accuracy"])
    model.fit(
        endless(given.batch_size, given.side),
        epochs=given.epochs,
        steps_per_epoch=given.steps_per_epoch,
        validation_data=HeldOut(given.batch_size, given.side),
    )


if __name__ == "__main__":
    main()

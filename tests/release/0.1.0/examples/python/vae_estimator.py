"""An Estimator that learns to reconstruct pieces of a text file. If it is stopped, the same command resumes.

Usage: python vae_estimator.py TEXT_FILE [MODEL_DIR] [--steps N]
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import tahr
from tahr import layers, ops
from tahr.data import Dataset
from tahr.estimator import Estimator, EstimatorSpec, ModeKeys

LENGTH, MOST_SYMBOLS, SHOWN = 24, 96, 8


def sample(heads: list[tahr.Tensor]) -> Any:
    mean, log_var = heads
    return mean + ops.exp(log_var / 2) * tahr.random.normal(ops.shape(mean))


def model_fn(features: tahr.Tensor, mode: ModeKeys, params: dict[str, Any]) -> EstimatorSpec:
    width = params["width"]
    one_hot = ops.one_hot(features, params["symbols"])
    hidden = layers.Flatten()(layers.Conv1D(width, 3, padding="same", activation="relu", name="encoder")(one_hot))
    mean = layers.Dense(params["latent"], name="mean")(hidden)
    log_var = layers.Dense(params["latent"], name="log_var")(hidden)
    z = mean if mode == ModeKeys.PREDICT else layers.Lambda(sample)([mean, log_var])
    steps = layers.Reshape((LENGTH, width))(layers.Dense(LENGTH * width, activation="relu", name="decoder")(z))
    chances = layers.TimeDistributed(layers.Dense(params["symbols"], activation="softmax", name="symbols"))(steps)
    if mode == ModeKeys.PREDICT:
        return EstimatorSpec(predictions=ops.argmax(chances, axis=-1))

    cross_entropy = tahr.losses.CategoricalCrossentropy()(one_hot, chances) * LENGTH
    kl = ops.mean(-0.5 * ops.sum(1 + log_var - ops.square(mean) - ops.exp(log_var), axis=-1))
    return EstimatorSpec(
        loss=cross_entropy + params["kl_weight"] * kl,
        optimizer=tahr.optimizers.Adam(2e-3),
        metrics={"kl": kl, "accuracy": ("sparse_categorical_accuracy", features, chances)},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="?", default=Path(__file__))
    parser.add_argument("model_dir", type=Path, nargs="?", help="without one, no checkpoint is kept")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--quick", action="store_true", help="a few steps, to see that it runs")
    args = parser.parse_args()

    text = " ".join(args.text.read_text("utf-8-sig", errors="replace").split())
    # The last symbol stands for the rare ones.
    alphabet = [symbol for symbol, _ in Counter(text).most_common(MOST_SYMBOLS - 1)] + ["_"]
    numbers = {symbol: number for number, symbol in enumerate(alphabet[:-1])}
    ids = np.array([numbers.get(symbol, len(numbers)) for symbol in text], np.uint8)
    starts = [at for at in range(len(text) - LENGTH + 1) if at == 0 or text[at - 1] == " "]
    if len(starts) < 10 * SHOWN:
        parser.error("The text is too short. Give one of 100 words or more.")
    training, held_out = np.split(ids[np.add.outer(starts, range(LENGTH))], [len(starts) - len(starts) // 10])

    def training_input(params: dict[str, Any]) -> Dataset:
        return Dataset.from_tensor_slices(training).shuffle(100_000).repeat().batch(params["batch_size"]).prefetch()

    def held_out_input(params: dict[str, Any]) -> Dataset:
        return Dataset.from_tensor_slices(held_out).batch(params["batch_size"])

    tahr.set_random_seed(1)
    params = {"symbols": len(alphabet), "width": 32, "latent": 96, "kl_weight": 0.1}
    estimator = Estimator(
        model_fn, args.model_dir, params, train_batch_size=128, save_checkpoints_steps=200, log_step_count_steps=200
    )
    estimator.train(training_input, max_steps=3 if args.quick else args.steps)
    print(f"Held-out characters reconstructed: {estimator.evaluate(held_out_input)['accuracy']:.1%}")

    guesses = estimator.predict(held_out_input)
    for row in range(0, len(held_out), len(held_out) // SHOWN)[:SHOWN]:
        print("  ->  ".join("".join(alphabet[number] for number in piece[row]) for piece in (held_out, guesses)))


if __name__ == "__main__":
    main()

"""Each metric gives Keras's score for all the rows, however they come in, and whatever ran before."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tahr

keras = pytest.importorskip("keras")

ROWS, CLASSES = 12, 3
# Keras can't weigh rows of classes with the last three.
LEFT_OUT = ("Mean", "Sum", "BinaryIoU", "IoU", "MeanIoU")
NAMES = [name for name in tahr._core.registry.names("metric") if name not in LEFT_OUT]
ARGUMENTS = {"OneHotIoU": (CLASSES, [0, 2]), "OneHotMeanIoU": (CLASSES,)}


def scored_data(random):
    """A sparse metric is for the output "labels", and each other one for "rows"."""
    chances = random.dirichlet(np.ones(CLASSES), ROWS).astype("float32")
    labels = random.permutation(ROWS) % CLASSES
    targets = {"labels": labels, "rows": np.eye(CLASSES, dtype="float32")[labels]}
    return chances, targets, random.uniform(0.5, 2, ROWS).astype("float32")


def output_of(name):
    return "labels" if name.startswith("Sparse") else "rows"


def make(library, name):
    options = {"average": "macro"} if name in ("F1Score", "FBetaScore") else {"k": 2} if "TopK" in name else {}
    arguments = (0.5,) if "At" in name else ARGUMENTS.get(name, ())
    return getattr(library.metrics, name)(*arguments, name=name, dtype="float32", **options)


def pieces(data, cuts):
    x, y, weights = data
    for rows in itertools.starmap(slice, itertools.pairwise(cuts)):
        yield x[rows], {key: value[rows] for key, value in y.items()}, None if weights is None else weights[rows]


def keras_scores(data):
    x, y, weights = data
    return {name: np.array(make(keras, name)(y[output_of(name)], x, sample_weight=weights)) for name in NAMES}


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_every_way_and_order_gives_the_same_scores(seed):
    random = np.random.default_rng(seed)
    x, y, weights = scored_data(random)
    data = x, y, None if seed % 2 else weights
    other = next(pieces(scored_data(random), [0, 4]))[:2] + (None if seed % 2 else weights[:4],)
    start = tahr.Input((CLASSES,))
    model = tahr.Model(start, {key: tahr.layers.Dense(CLASSES, kernel_initializer="identity")(start) for key in y})
    metrics = {key: [make(tahr, name) for name in NAMES if output_of(name) == key] for key in y}
    model.compile(tahr.optimizers.SGD(0.0), {"rows": "mse"}, weighted_metrics=metrics)

    def last_epoch(history):
        return {name: values[-1] for name, values in history.history.items()}

    def by_hand():
        for name, metric in zip(NAMES, own := [make(tahr, name) for name in NAMES], strict=True):
            for part, targets, shares in pieces(data, [0, 4, ROWS]):
                metric.update_state(targets[output_of(name)], part, shares)
        return {f"{output_of(metric.name)}_{metric.name}": metric.result().numpy() for metric in own}

    ways = {
        "arrays": lambda: model.evaluate(x, y, 4, 0, data[2], return_dict=True),
        "generator": lambda: model.evaluate(pieces(data, [0, 4, 8, ROWS]), verbose=0, return_dict=True),
        "uneven generator": lambda: model.evaluate(pieces(data, [0, 8, ROWS]), verbose=0, return_dict=True),
        "one batch": lambda: model.test_on_batch(*data, return_dict=True),
        "fit": lambda: last_epoch(model.fit(x, y, 4, epochs=2, sample_weight=data[2], verbose=0)),
        "by hand": by_hand,
    }
    expected = keras_scores(data)
    for way in random.permutation(list(ways)):
        if random.random() < 0.5:
            model.test_on_batch(*other)
        scores = ways[way]()
        for name, value in expected.items():
            assert_allclose(scores[f"{output_of(name)}_{name}"], value, 1e-4, 1e-6, err_msg=f"{name} from {way}")

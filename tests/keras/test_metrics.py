"""Every metric against Keras, over several batches, with sample weights and masks."""

import keras
import numpy as np
import pytest
from branches import label
from command import Data, assert_close
from targets import KINDS

ROWS = 24

CASES = [
    ("MeanSquaredError", "real", {}),
    ("RootMeanSquaredError", "real", {}),
    ("MeanAbsoluteError", "real", {}),
    ("MeanAbsolutePercentageError", "positive", {}),
    ("MeanSquaredLogarithmicError", "positive", {}),
    ("LogCoshError", "real", {}),
    ("CosineSimilarity", "real", {}),
    ("Poisson", "positive", {}),
    ("Hinge", "binary_logits", {}),
    ("SquaredHinge", "binary_logits", {}),
    ("CategoricalHinge", "one_hot", {}),
    ("KLDivergence", "one_hot", {}),
    ("BinaryCrossentropy", "binary", {"label_smoothing": 0.1}),
    ("CategoricalCrossentropy", "one_hot", {}),
    ("SparseCategoricalCrossentropy", "labels", {}),
    ("Accuracy", "binary", {}),
    ("BinaryAccuracy", "binary", {"threshold": 0.4}),
    ("CategoricalAccuracy", "one_hot", {}),
    ("SparseCategoricalAccuracy", "labels", {}),
    ("TopKCategoricalAccuracy", "one_hot", {"k": 2}),
    ("SparseTopKCategoricalAccuracy", "labels", {"k": 2}),
    ("TruePositives", "binary", {"thresholds": 0.3}),
    ("FalsePositives", "binary", {}),
    ("TrueNegatives", "binary", {}),
    ("FalseNegatives", "binary", {}),
    ("Precision", "binary", {}),
    ("Precision", "one_hot", {"top_k": 2}),
    ("Recall", "binary", {}),
    ("AUC", "binary", {}),
    ("AUC", "binary_logits", {"curve": "PR", "from_logits": True, "num_thresholds": 20}),
    ("AUC", "binary", {"thresholds": [0.2, 0.5, 0.6], "summation_method": "majoring"}),
]
# Keras has these only for (rows, classes).
FLAT_CASES = [
    ("PearsonCorrelation", "real", {}),
    ("ConcordanceCorrelation", "real", {}),
    ("PrecisionAtRecall", "binary", {"recall": 0.6}),
    ("RecallAtPrecision", "binary", {"precision": 0.5, "num_thresholds": 20}),
    ("SensitivityAtSpecificity", "one_hot", {"specificity": 0.6, "class_id": 1}),
    ("SpecificityAtSensitivity", "binary", {"sensitivity": 0.4}),
    ("IoU", "labels", {"num_classes": 4, "target_class_ids": [0, 2], "sparse_y_pred": False}),
    ("MeanIoU", "labels", {"num_classes": 4, "sparse_y_pred": False, "ignore_class": 1}),
    ("OneHotIoU", "one_hot", {"num_classes": 4, "target_class_ids": [1, 3]}),
    ("OneHotMeanIoU", "one_hot", {"num_classes": 4}),
    ("Recall", "one_hot", {"class_id": 1, "thresholds": 0.2}),
    ("AUC", "binary", {"multi_label": True, "num_labels": 4, "label_weights": [1, 2, 3, 4]}),
    ("R2Score", "real", {}),
    ("R2Score", "real", {"class_aggregation": "variance_weighted_average"}),
    ("F1Score", "one_hot", {"average": "macro"}),
    ("F1Score", "binary", {"average": "micro", "threshold": 0.5}),
    ("FBetaScore", "one_hot", {"average": "weighted", "beta": 2.0}),
]
# Keras fails to give this one a weight for each row.
UNWEIGHTED_CASES = [("BinaryIoU", "binary", {"threshold": 0.4})]


def compare(cases, shape, weighted, tahr):
    """One output for each kind of prediction. A sequence has a mask."""
    random = np.random.default_rng(1)
    x = random.normal(size=(ROWS, *shape)).astype("float32")
    inputs = keras.Input(shape)
    front = inputs
    if len(shape) > 1:
        x[random.random(x.shape[:-1]) < 0.3] = 0
        front = keras.layers.Masking()(inputs)
    kinds = sorted({kind for _, kind, _ in cases})
    model = keras.Model(inputs, [keras.layers.Activation(KINDS[kind][0], name=kind)(front) for kind in kinds])
    metrics = {kind: [] for kind in kinds}
    titles = {}
    for index, (name, kind, options) in enumerate(cases):
        # By default, Keras's IoU cuts the fractions off the weights.
        metrics[kind].append(getattr(keras.metrics, name)(name=f"m{index}", dtype="float32", **options))
        titles[f"{kind}_m{index}"] = label(name, **options)
    losses = ["sparse_categorical_crossentropy" if kind == "labels" else "mse" for kind in kinds]
    model.compile("sgd", losses, **{"weighted_metrics" if weighted else "metrics": list(metrics.values())})
    targets = [KINDS[kind][1](random, x.shape) for kind in kinds]
    data = Data([x], targets, [random.uniform(0, 2, x.shape[:-1]).astype("float32") for _ in kinds])

    path = tahr.save(model)
    actual = tahr.evaluate(path, data)
    expected = model.evaluate(**data.for_keras(), return_dict=True)
    assert set(actual) == set(expected) >= set(titles)
    for name, value in expected.items():
        assert_close(actual[name], value, titles.get(name, name))

    tahr.run("convert", path, copy := tahr.path(".keras"))
    return model, keras.saving.load_model(copy), data


@pytest.mark.parametrize("weighted", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_metrics(weighted, tahr):
    compare(CASES + FLAT_CASES + ([] if weighted else UNWEIGHTED_CASES), (4,), weighted, tahr)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [True, False])
def test_metrics_of_masked_sequences(weighted, tahr):
    compare(CASES, (5, 4), weighted, tahr)


@pytest.mark.slow
def test_keras_reads_the_metrics_that_tahr_wrote(tahr):
    model, reopened, data = compare(CASES + FLAT_CASES, (4,), True, tahr)
    assert reopened.evaluate(**data.for_keras(), return_dict=True) == model.evaluate(
        **data.for_keras(), return_dict=True
    )


def test_every_metric_has_a_case(registered):
    take_no_targets = {"Mean", "Sum"}
    assert registered["metrics"] - take_no_targets == {name for name, _, _ in CASES + FLAT_CASES + UNWEIGHTED_CASES}

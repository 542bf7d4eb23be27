"""Every loss against Keras: its value and its gradient, with sample weights and masks."""

import keras
import pytest
from branches import STEPS, VECTOR, Branch, Suite, label
from targets import KINDS

PER_SAMPLE = [
    ("MeanSquaredError", "real", {}),
    ("MeanAbsoluteError", "real", {}),
    ("MeanAbsolutePercentageError", "positive", {}),
    ("MeanSquaredLogarithmicError", "positive", {}),
    ("CosineSimilarity", "real", {}),
    ("Huber", "real", {"delta": 0.5}),
    ("LogCosh", "real", {}),
    ("Poisson", "positive", {}),
    ("KLDivergence", "one_hot", {}),
    ("Hinge", "binary_logits", {}),
    ("SquaredHinge", "binary_logits", {}),
    ("CategoricalHinge", "one_hot_logits", {}),
    ("BinaryCrossentropy", "binary", {"label_smoothing": 0.1}),
    ("CategoricalCrossentropy", "one_hot", {"label_smoothing": 0.1}),
    ("SparseCategoricalCrossentropy", "labels", {"label_smoothing": 0.1}),
    ("SparseCategoricalCrossentropy", "labels", {}),
    ("BinaryFocalCrossentropy", "binary", {"apply_class_balancing": True}),
    ("CategoricalFocalCrossentropy", "one_hot", {}),
    ("SparseCategoricalFocalCrossentropy", "labels", {"gamma": 1.5}),
    ("CategoricalGeneralizedCrossEntropy", "labels", {"q": 0.7}),
]
OPTIONS = [
    ("BinaryCrossentropy", "binary_logits", {"from_logits": True}),
    ("CategoricalCrossentropy", "one_hot_logits", {"from_logits": True}),
    ("CategoricalCrossentropy", "one_hot_unscaled", {}),
    ("SparseCategoricalCrossentropy", "labels_logits", {"from_logits": True, "ignore_class": 1}),
    ("BinaryFocalCrossentropy", "binary_logits", {"from_logits": True, "gamma": 1.5, "label_smoothing": 0.2}),
    ("CategoricalFocalCrossentropy", "one_hot_logits", {"from_logits": True, "alpha": [0.1, 0.2, 0.3, 0.4]}),
    *(("MeanSquaredError", "real", {"reduction": kind}) for kind in ("sum", "mean", "mean_with_sample_weight")),
]


def case(name, kind, options, shape=VECTOR, masked=False):
    activation, targets = KINDS[kind]
    loss = getattr(keras.losses, name)(**options)
    if name == "Huber":
        # Keras leaves delta out of its files, but reads it.
        loss.get_config = lambda: {"name": loss.name, "reduction": loss.reduction, **options}
    title = label(name, kind, shape, **options)
    return Branch(title, lambda x: keras.layers.Activation(activation)(x), (shape,), masked, loss=loss, targets=targets)


suite = Suite()
suite.add(*(case(*row) for row in PER_SAMPLE + OPTIONS), weighted=True)
suite.add(
    case("Dice", "binary", {}),
    case("Dice", "binary", {"axis": (1, 2)}, STEPS),
    case("Tversky", "binary", {"alpha": 0.3, "beta": 0.7}),
    case("CTC", "transcripts", {}, STEPS),
    Branch(
        "Circle()",
        lambda x: keras.layers.UnitNormalization()(x),
        (VECTOR,),
        loss=keras.losses.Circle(gamma=4),
        targets=lambda random, shape: random.integers(2, size=shape[0]),
    ),
    *(case(*row, STEPS, masked=True) for row in PER_SAMPLE[:1] + OPTIONS[3:4]),
)
for weighted in (False, True):
    suite.add(*(case(*row, STEPS, masked=True) for row in PER_SAMPLE + OPTIONS), slow=True, weighted=weighted)


@pytest.mark.parametrize("case", suite.cases())
def test_loss(case, tahr):
    suite.check(case, tahr)


def test_every_loss_has_a_case(registered):
    assert registered["losses"] == {type(branch.loss).__name__ for branch in suite.branches()}

"""Every optimizer and schedule against Keras, with the optimizer's state going both ways through the file."""

import keras
import numpy as np
import pytest
from branches import label
from command import ROWS, Data, assert_close, assert_same_change, scatter_weights
from keras.optimizers import schedules

SCHEDULES = [
    schedules.ExponentialDecay(0.1, 2, 0.5, staircase=True),
    schedules.InverseTimeDecay(0.1, 2, 0.5),
    schedules.PiecewiseConstantDecay([1, 3], [0.1, 0.05, 0.01]),
    schedules.PolynomialDecay(0.1, 3, 0.01, power=2.0, cycle=True),
    schedules.CosineDecay(0.01, 4, alpha=0.1, warmup_target=0.1, warmup_steps=3),
    schedules.CosineDecayRestarts(0.1, 2, t_mul=1.5, m_mul=0.8, alpha=0.1),
]

QUICK = [
    ("SGD", {"learning_rate": SCHEDULES[4], "momentum": 0.9, "nesterov": True}),
    ("Adam", {"learning_rate": 0.02, "global_clipnorm": 0.5}),
    ("AdamW", {"learning_rate": 0.02, "weight_decay": 0.3, "amsgrad": True}),
    ("Adamax", {"learning_rate": 0.02, "clipvalue": 0.1}),
    ("Nadam", {"learning_rate": 0.02}),
    ("RMSprop", {"learning_rate": 0.02, "momentum": 0.5, "centered": True}),
    ("Adagrad", {"learning_rate": 0.1, "clipnorm": 0.2}),
    ("Adadelta", {"learning_rate": 5.0, "gradient_accumulation_steps": 3}),
]
SLOW = [
    ("Adafactor", {"learning_rate": 0.05}),
    ("Adafactor", {"learning_rate": 0.05, "relative_step": False, "clip_threshold": 0.5, "weight_decay": 0.1}),
    ("Ftrl", {"learning_rate": 0.1, "l1_regularization_strength": 0.01, "l2_shrinkage_regularization_strength": 0.1}),
    ("Lamb", {"learning_rate": 0.02, "weight_decay": 0.1}),
    ("Lion", {"learning_rate": 0.02}),
    ("Muon", {"learning_rate": 0.02}),
    ("Muon", {"learning_rate": 0.02, "nesterov": False, "ns_steps": 3}),
    ("ScheduleFreeAdamW", {"learning_rate": 0.02, "warmup_steps": 3, "weight_decay": 0.1}),
    ("LossScaleOptimizer", {"inner_optimizer": keras.optimizers.Adam(0.02), "dynamic_growth_steps": 3}),
    *((name, {}) for name in ("SGD", "Adam", "AdamW", "Adamax", "Nadam", "RMSprop", "Adagrad")),
    *(("SGD", {"learning_rate": schedule}) for schedule in SCHEDULES),
    ("SGD", {"learning_rate": 0.1, "momentum": 0.8, "weight_decay": 0.2}),
    ("Adam", {"learning_rate": SCHEDULES[0], "gradient_accumulation_steps": 2, "clipnorm": 0.3}),
    ("Adam", {"learning_rate": 0.02, "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-2}),
    ("SGD", {"learning_rate": 0.1, "use_ema": True, "ema_momentum": 0.5}),
    ("Adam", {"learning_rate": 0.02, "use_ema": True, "ema_momentum": 0.5, "ema_overwrite_frequency": 3}),
    ("Nadam", {"learning_rate": 0.02, "gradient_accumulation_steps": 3, "weight_decay": 0.1}),
    ("RMSprop", {"learning_rate": 0.02, "rho": 0.5, "momentum": 0.5}),
    ("Adagrad", {"learning_rate": 0.1, "initial_accumulator_value": 0.5}),
    ("Adadelta", {"learning_rate": 1.0, "rho": 0.5, "epsilon": 1e-3}),
]


def cases(rows, marks=()):
    return [pytest.param(name, options, id=label(name, **options), marks=marks) for name, options in rows]


@pytest.mark.parametrize(("name", "options"), cases(QUICK) + cases(SLOW, pytest.mark.slow))
def test_keras_then_tahr_then_keras_equals_keras_alone(name, options, tahr):
    keras.utils.set_random_seed(1)
    random = np.random.default_rng(1)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, "tanh"), keras.layers.Dense(2, use_bias=False)])
    scatter_weights(model, random)
    # Keras on JAX fails to compile a step that keeps moving averages.
    model.compile(getattr(keras.optimizers, name)(**options), "mse", run_eagerly="use_ema" in options)
    x, y, weights = (random.normal(size=shape).astype("float32") for shape in [(ROWS, 4), (ROWS, 2), ROWS])
    data = Data([x], [y], [np.abs(weights)])

    def fit(model):
        model.fit(**data.for_keras(), shuffle=False)

    def assert_same_state(start, actual, expected):
        for before, got, wanted in zip(start, actual.weights, expected.weights, strict=True):
            assert_same_change(before, got.numpy(), wanted.numpy(), wanted.path)
        for got, wanted in zip(actual.optimizer.variables, expected.optimizer.variables, strict=True):
            assert_close(got.numpy(), wanted.numpy(), wanted.path)

    fit(model)
    start = model.get_weights()
    reopened = keras.saving.load_model(tahr.fit(tahr.save(model), data)[0])
    fit(model)
    assert_same_state(start, reopened, model)
    fit(model)
    fit(reopened)
    assert_same_state(start, reopened, model)


def test_every_optimizer_and_schedule_has_a_case(registered):
    assert registered["optimizers"] | {"LossScaleOptimizer"} == {name for name, _ in QUICK + SLOW}
    assert registered["schedules"] == {type(schedule).__name__ for schedule in SCHEDULES}

"""One program for both libraries: which loss, weight and metric goes with which output, and what overrides do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tahr

keras = pytest.importorskip("keras")

RANDOM = np.random.default_rng(0)
X, PRICE, AGE, WEIGHTS = (RANDOM.uniform(0.5, 2, shape).astype("float32") for shape in [(6, 1)] * 3 + [6])
BOTH = {"price": PRICE, "age": AGE}


def scale(library, factor, name=None):
    return library.layers.Dense(1, use_bias=False, kernel_initializer=library.initializers.Constant(factor), name=name)


def two_heads(library, arrange=lambda price, age: {"price": price, "age": age}):
    class Net(library.Model):
        def __init__(self):
            super().__init__()
            self.price, self.age = scale(library, 2.0), scale(library, 3.0)

        def call(self, x):
            return arrange(self.price(x), self.age(x))

    return Net()


def functional(library, arrange=lambda price, age: [price, age]):
    start = library.Input((1,))
    return library.Model(start, arrange(scale(library, 2.0, "price")(start), scale(library, 3.0, "age")(start)))


def line(library, base=None):
    return (base or library.Sequential)([library.Input((1,)), scale(library, 2.0)])


def trained(model, y, **options):
    history = model.fit(X, y, epochs=2, batch_size=4, shuffle=False, verbose=0, **options).history
    return history | {"weights": sorted(weight.item() for weight in model.get_weights())}


def assert_alike(program):
    expected, actual = program(keras), program(tahr)
    assert set(actual) == set(expected)
    for name, value in expected.items():
        assert_allclose(actual[name], value, rtol=1e-4, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("make", [two_heads, functional])
def test_every_setting_goes_by_name(make):
    def program(library):
        model = make(library, lambda price, age: {"price": price, "age": age})
        model.compile(
            library.optimizers.SGD(0.01),
            loss={"price": "mse", "age": "mae"},
            loss_weights={"price": 0.5, "age": 2.0},
            metrics={"price": ["mae"]},
            weighted_metrics={"age": ["mse"]},
        )
        return trained(model, BOTH, sample_weight={"price": WEIGHTS, "age": 3 - WEIGHTS})

    assert_alike(program)


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
@pytest.mark.parametrize("make", [two_heads, functional])
def test_a_head_without_a_loss_needs_no_targets(make):
    def program(library):
        model = make(library, lambda price, age: {"price": price, "age": age})
        model.compile(library.optimizers.SGD(0.01), loss={"price": "mse"})
        return trained(model, {"price": PRICE})

    assert_alike(program)


def test_nested_outputs_are_named_by_their_paths():
    def arrange(price, age):
        return {"sale": {"price": price}, "house": {"age": age, "size": age + price}}

    def program(library):
        model = two_heads(library, arrange)
        loss = {"sale": {"price": "mse"}, "house": {"size": "mae", "age": "mse"}}
        model.compile(library.optimizers.SGD(0.01), loss)
        return trained(model, arrange(PRICE, AGE))

    assert_alike(program)


@pytest.mark.parametrize("metrics", [["mae", "mse"], [["mae", "mse"], ["mape"]]])
def test_lists_of_settings_follow_the_sorted_keys(metrics):
    def program(library):
        model = two_heads(library)
        model.compile(library.optimizers.SGD(0.01), ["mse", "mae"], [1.0, 3.0], metrics)
        return trained(model, BOTH)

    assert_alike(program)


def test_evaluate_gives_the_same_scores_by_name():
    def program(library):
        model = functional(library)
        model.compile("sgd", ["mse", "mae"], metrics={"price": ["mape"], "age": ["mse"]})
        scores = model.evaluate(X, [PRICE, AGE], verbose=0, return_dict=True)
        if library is tahr:
            assert model.evaluate(X, [PRICE, AGE], verbose=0) == [scores[name] for name in model.metrics_names]
        return scores

    assert_alike(program)


def test_a_loss_with_its_own_dunder_call():
    def program(library):
        class Heavy(library.losses.MeanSquaredError):
            def __call__(self, y_true, y_pred, sample_weight=None):
                return 10 * super().__call__(y_true, y_pred, sample_weight)

        model = line(library)
        model.compile(library.optimizers.SGD(0.001), Heavy())
        return trained(model, PRICE, sample_weight=WEIGHTS)

    assert_alike(program)


def test_a_reduction_and_a_name_that_are_set_later():
    def program(library):
        loss, metric = library.losses.MeanAbsoluteError(), library.metrics.MeanSquaredError()
        loss.reduction, metric.name = "sum", "error"
        model = line(library)
        model.compile(library.optimizers.SGD(0.01), loss, metrics=[metric])
        return trained(model, PRICE)

    assert_alike(program)


def test_a_metric_tracks_the_metrics_and_variables_that_it_holds():
    def program(library):
        class Holder(library.metrics.Metric):
            def __init__(self):
                super().__init__(name="held")
                self.parts = [library.metrics.MeanAbsoluteError()]
                self.rows = library.Variable(np.float32(0), trainable=False)

            def update_state(self, y_true, y_pred, sample_weight):
                self.parts[0].update_state(y_true, y_pred)
                self.rows.assign_add(library.ops.sum(library.ops.ones_like(y_true)))

            def result(self):
                return {"error": self.parts[0].result(), "rows": self.rows + 0}

        model = line(library)
        model.compile(library.optimizers.SGD(0.05), "mse", metrics=[Holder()])
        return trained(model, PRICE)

    assert_alike(program)


def test_a_wrapper_with_its_own_result():
    def program(library):
        class Percent(library.metrics.MeanMetricWrapper):
            def result(self):
                return 100 * super().result()

        model = line(library)
        model.compile("sgd", "mse", metrics=[Percent(lambda y_true, y_pred: y_pred - y_true, name="percent")])
        return trained(model, PRICE)

    assert_alike(program)


def test_the_parts_of_a_step_can_each_be_overridden():
    def program(library):
        class Own(library.Sequential):
            def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
                return super().compute_loss(x, y, y_pred, sample_weight) * (2 if training else 5)

            def compute_metrics(self, x, y, y_pred, sample_weight=None):
                return super().compute_metrics(x, y + 1, y_pred, sample_weight)

            def get_metrics_result(self):
                scores = super().get_metrics_result()
                return scores | {"twice": 2 * scores["mae"]}

        model = line(library, Own)
        model.compile(library.optimizers.SGD(0.01), "mse", metrics=["mae"])
        return trained(model, PRICE, validation_data=(X, AGE))

    assert_alike(program)


@pytest.mark.parametrize("validation", [{"validation_split": 0.5}, {"validation_data": (X, AGE)}])
def test_fit_validates_with_a_subclasses_evaluate(validation):
    def program(library):
        class Own(library.Sequential):
            def evaluate(self, x, y, **options):
                return super().evaluate(x, y, **options) | {"top": float(y.max())}

        model = line(library, Own)
        model.compile(library.optimizers.SGD(0.01), "mse")
        return trained(model, PRICE, **validation)

    assert_alike(program)


def test_class_weights_for_one_batch():
    def program(library):
        model = line(library)
        model.compile(library.optimizers.SGD(0.01), library.losses.BinaryCrossentropy(from_logits=True))
        return {"loss": model.train_on_batch(X, (PRICE > 1.2).astype("int32"), class_weight={0: 1.0, 1: 4.0})}

    assert_alike(program)

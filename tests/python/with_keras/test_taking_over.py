"""from_keras and to_keras obey what a model does, or refuse it by name."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tahr


def around(*layers):
    return keras.Sequential([keras.Input((4,)), *layers])


def functional(model_class):
    x = keras.Input((4,))
    return model_class(x, keras.layers.Dense(1)(x))


@pytest.mark.parametrize("way", [".keras", ".h5", "to_keras"])
def test_keras_opens_a_sequential_with_a_nested_one(way, data, tmp_path):
    model = tahr.Sequential([tahr.Input((4,)), tahr.Sequential([tahr.layers.Dense(3)]), tahr.layers.Dense(1)])
    if way != "to_keras":
        model.save(tmp_path / f"a{way}")
    back = model.to_keras() if way == "to_keras" else keras.saving.load_model(tmp_path / f"a{way}")
    assert_allclose(back(data[0]), model(data[0]), atol=1e-5)


@pytest.mark.parametrize(
    "method", ["train_step", "test_step", "predict_step", "compute_loss", "compute_metrics", "fit"]
)
def test_a_step_of_the_models_own_is_refused_unless_it_is_nested(method, data):
    original = functional(type("Own", (keras.Model,), {method: lambda *args, **kwargs: None}))
    with pytest.raises(ValueError, match=f"Own.*its own {method}"):
        tahr.from_keras(original)
    assert_allclose(tahr.from_keras(around(original))(data[0]), original(data[0]), atol=1e-5)


def test_a_subclass_that_only_adds_methods_comes_along(data):
    original = functional(type("Helpful", (keras.Model,), {"describe": lambda self: "a line"}))
    assert_allclose(tahr.from_keras(original)(data[0]), original(data[0]), atol=1e-5)


class Doubled(keras.layers.Layer):
    def call(self, x):
        return 2 * x


class Hiding(Doubled):
    def compute_mask(self, inputs, mask=None):
        return keras.ops.not_equal(inputs, 0)


class Shifted(Doubled):
    def __call__(self, x, **kwargs):
        return super().__call__(x + 1, **kwargs)


class Tally(keras.metrics.Sum):
    pass


def frozen_kernel():
    model = around(keras.layers.Dense(1))
    model.layers[0].kernel.trainable = False
    return model


def late_regularizer():
    model = around(keras.layers.Dense(1))
    model.layers[0].kernel_regularizer = keras.regularizers.L2()
    return model


def patched_call():
    model = around(keras.layers.Dense(1))
    model.layers[0].call = lambda x: x[:, :1]
    return model


def compiled(**settings):
    model = around(keras.layers.Dense(1))
    model.compile(**{"optimizer": "sgd", "loss": "mse"} | settings)
    return model


def power(exponent):
    def error(y_true, y_pred):
        return keras.ops.abs(y_true - y_pred) ** exponent

    return error


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: around(Hiding()), "compute_mask"),
        (lambda: around(Shifted()), "__call__"),
        (lambda: around(around(Doubled(name="twin")), around(Doubled(name="twin"))), "named 'twin'"),
        (frozen_kernel, "'trainable' for the weight 'kernel'"),
        (late_regularizer, "regularizer for the weight 'kernel'"),
        (patched_call, "its own call"),
        (lambda: compiled(metrics=[Tally()]), "Tally"),
        (lambda: compiled(loss=power(1), metrics=[power(3)]), "two functions named 'error'"),
    ],
)
def test_what_cannot_come_along_is_named(make, named):
    with pytest.raises(ValueError, match=named):
        tahr.from_keras(make())


class FixedNorm(keras.layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.norm = keras.layers.BatchNormalization()

    def build(self, shape):
        self.norm.build(shape)

    def call(self, x):
        return self.norm(x, training=False)


def test_attributes_have_their_effect_there_and_back(data):
    original = around(keras.layers.Dense(3, bias_initializer="ones"), FixedNorm(activity_regularizer="l2"))
    optimizer = keras.optimizers.SGD(0.1, weight_decay=0.5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    original.compile(optimizer, "mse")
    model = tahr.from_keras(original)
    x, y = data[0], data[0][:, :3]
    for each in (original, model):
        each.train_on_batch(x, y)
    back = model.to_keras()
    for each in (original, back):
        each.train_on_batch(x, y)
    for actual, expected in zip(back.get_weights(), original.get_weights(), strict=True):
        assert_allclose(actual, expected, atol=1e-5)


def test_an_optimizer_that_tahr_lacks_goes_back_with_its_state(data):
    original = compiled(optimizer=keras.optimizers.Lion(0.1))
    original.train_on_batch(*data)
    back = tahr.from_keras(original).to_keras()
    assert isinstance(back.optimizer, keras.optimizers.Lion)
    np.testing.assert_equal(*([v.numpy() for v in each.optimizer.variables] for each in (back, original)))


def test_to_keras_refuses_a_step_of_tahrs():
    x = tahr.Input((4,))
    model = type("Own", (tahr.Model,), {"train_step": lambda self, data: {}})(x, tahr.layers.Dense(1)(x))
    with pytest.raises(ValueError, match="its own train_step"):
        model.to_keras()


@pytest.mark.parametrize("role", ["loss", "metrics"])
def test_to_keras_refuses_to_leave_out_a_compile_setting(role, model, data):
    def cubed(y_true, y_pred):
        return tahr.ops.mean(tahr.ops.abs(y_true - y_pred) ** 3, axis=-1)

    model.compile("adam", **{"loss": cubed} if role == "loss" else {"loss": "mse", "metrics": [cubed]})
    model.train_on_batch(*data)
    with pytest.raises(ValueError, match="compile=False"):
        model.to_keras()
    assert_allclose(model.to_keras(compile=False)(data[0]), model(data[0]), atol=1e-5)
    back = model.to_keras({"cubed": power(3)})
    assert int(back.optimizer.iterations) == 1
    assert_allclose(back.evaluate(*data, verbose=0), model.evaluate(*data, verbose=0), rtol=1e-4)


@pytest.mark.parametrize("ending", [".keras", ".h5"])
def test_keras_opens_an_activation_without_a_name(ending, data, tmp_path):
    model = tahr.Sequential([tahr.Input((4,)), tahr.layers.Dense(3, lambda h: h * tahr.ops.tanh(h))])
    model.save(tmp_path / f"a{ending}")
    assert_allclose(keras.saving.load_model(tmp_path / f"a{ending}")(data[0]), model(data[0]), atol=1e-5)


@pytest.mark.parametrize("base", [keras.Model, keras.Sequential])
def test_a_call_around_a_described_model_is_refused_by_name(base):
    class Doubled(base):
        def call(self, x, training=None):
            return 2 * super().call(x)

    x, dense = keras.Input((4,)), keras.layers.Dense(1)
    with pytest.raises(ValueError, match="its own call"):
        tahr.from_keras(Doubled(x, dense(x)) if base is keras.Model else Doubled([x, dense]))

import copy
import gc
import inspect
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tahr
from tahr import layers, ops


class Linear(layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units

    def build(self, input_shape):
        self.w = self.add_weight(shape=(input_shape[-1], self.units), initializer="random_normal")
        self.b = self.add_weight(shape=(self.units,), initializer="zeros")

    def call(self, inputs):
        return ops.matmul(inputs, self.w) + self.b


class Residual(tahr.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.blocks = [layers.Dense(4, activation="relu"), Linear(4)]
        self.dropout = layers.Dropout(0.5)
        self.top = layers.Dense(1)

    def call(self, x, training=False):
        for block in self.blocks:
            x = x + block(x)
        return self.top(self.dropout(x, training=training))


def test_derived_classes_have_signatures_and_configs():
    assert list(inspect.signature(layers.Dense).parameters)[:3] == ["units", "activation", "use_bias"]
    assert "kernel_size" in layers.Conv2D.__doc__
    dense = layers.Dense(np.int64(3), tahr.activations.relu, kernel_regularizer=tahr.regularizers.l2(0.5))
    again = layers.Dense.from_config(dense.get_config())
    assert again.get_config() == dense.get_config()
    assert (again.units, again.activation) == (3, tahr.activations.relu)
    wrapper = layers.Bidirectional(layers.LSTM(2))
    assert layers.deserialize(layers.serialize(wrapper)).get_config() == wrapper.get_config()


@pytest.mark.parametrize(
    "make, named",
    [
        (lambda: layers.Dense(3, activaton="relu"), "activaton.*activation"),
        (lambda: layers.Dense("3"), "units"),
        (lambda: layers.Dense(), "units"),
        (lambda: layers.Dense(3, units=3), "units"),
        (lambda: layers.Dense(3, kernel_initializer=object()), "kernel_initializer"),
        (lambda: layers.Dense(3)(layers.Dense(2)), "output"),
        (lambda: layers.Dense(3)(np.ones((1, 2)), trainig=True), "trainig"),
        (lambda: Linear(2, nme="x"), "nme"),
        (lambda: tahr.Input(784), r"\(784,\)"),
        (lambda: tahr.Sequential([layers.Flatten]), r"Flatten\(\)"),
        (lambda: tahr.Model(tahr.Input((2,)), layers.Dense(2)), "outputs"),
        (lambda: tahr.optimizers.Adam(lr=0.1), "lr"),
        (lambda: tahr.Strategy("tpu9"), "tpu9"),
    ],
)
def test_mistakes_are_named(make, named):
    with pytest.raises((TypeError, ValueError), match=named):
        make()


def test_an_option_that_cannot_change_is_refused():
    with pytest.raises(AttributeError, match="rate"):
        layers.Dropout(0.5).rate = 0.1


def test_layers_keep_their_identity_and_input_shape_builds():
    dense = layers.Dense(2, input_shape=(3,))
    model = tahr.Sequential([dense, layers.Dense(1)])
    assert model.layers[0] is dense and model.weights[0] is dense.kernel
    assert isinstance(model.layers[1], layers.Dense)
    assert model.output_shape == (None, 1)


def test_subclasses_train_save_and_load(data, tmp_path):
    model = Residual()
    model.compile(tahr.optimizers.Adam(0.02), "mse")
    losses = model.fit(*data, epochs=20, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2 and len(model.weights) == 6
    model.save(tmp_path / "m.keras")
    for known in ({}, {"Residual": Residual}):
        loaded = tahr.load_model(tmp_path / "m.keras", custom_objects=known)
        assert isinstance(loaded, Residual) == bool(known)
        assert_allclose(loaded.predict(data[0], verbose=0), model(data[0]), atol=1e-5)
        assert int(loaded.optimizer.iterations) == 40


def test_build_runs_once_when_it_is_called_by_hand():
    layer = Linear(2)
    layer.build((None, 3))
    layer(np.ones((1, 3)))
    assert len(layer.weights) == 2


def test_call_gets_its_arguments_inside_a_model():
    class Mix(layers.Layer):
        def call(self, pair, other, scale=1.0):
            return {"sum": pair["a"] + other, "scaled": pair["b"] * scale}

    a, b, mix = tahr.Input((1,)), tahr.Input((1,)), Mix()
    model = tahr.Model({"a": a, "b": b}, mix({"b": b, "a": a}, b, scale=3.0))
    result = model.predict({"b": np.array([[2.0]]), "a": np.array([[1.0]])}, verbose=0)
    assert {key: value.item() for key, value in result.items()} == {"sum": 3, "scaled": 6}
    loaded = tahr.models.model_from_json(model.to_json(), {"Mix": Mix})
    assert loaded({"b": np.array([[2.0]]), "a": np.array([[1.0]])})["scaled"].item() == 6


def test_a_shared_layer_is_called_with_different_arguments(tmp_path):
    class Pick(layers.Layer):
        def call(self, parts, keys, scale=1.0, offset=None):
            return sum(parts[key] for key in keys) * scale + (0 if offset is None else offset)

    x, pick = tahr.Input((1,)), Pick()
    parts = {"b": x, "a": x * 10}
    calls = [pick(parts, ["a"]), pick(parts, ("a", "b"), 2.0), pick([x, x], [1], scale=-1, offset=x * 100)]
    model = tahr.Model(x, calls)
    model.save(tmp_path / "m.keras")
    for each in (model, tahr.load_model(tmp_path / "m.keras", {"Pick": Pick})):
        assert [y.item() for y in each.predict(np.ones((1, 1)), verbose=0)] == [10, 22, 99]


def test_a_subclass_that_takes_a_dictionary_survives_a_file(data, tmp_path):
    class Pair(tahr.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(1)

        def call(self, x):
            return self.dense(x["b"] - x["a"])

    model, x = Pair(), {"b": data[0], "a": data[0] ** 2}
    expected = model(x)
    model.save(tmp_path / "m.keras")
    assert_allclose(tahr.load_model(tmp_path / "m.keras", {"Pair": Pair}).predict(x, verbose=0), expected, atol=1e-5)


def test_masks_reach_a_subclass():
    class Count(layers.Layer):
        def call(self, inputs, mask=None):
            return ops.sum(ops.cast(mask, "float32"), axis=1)

    model = tahr.Sequential([layers.Embedding(5, 2, mask_zero=True), Count()])
    assert model(np.array([[1, 2, 0], [3, 0, 0]])).tolist() == [2, 1]


def test_subclass_of_a_built_in_layer_and_a_variable_as_attribute():
    class Scaled(layers.Dense):
        def __init__(self, units):
            super().__init__(units, kernel_initializer="ones")
            self.scale = tahr.Variable(2.0)

        def call(self, x):
            return super().call(x) * self.scale

    layer = Scaled(1)
    assert layer(np.ones((1, 3))).item() == 6
    assert len(layer.trainable_weights) == 3 and layer.kernel.shape == (3, 1)


def test_an_error_in_call_keeps_its_type_and_names_the_layer():
    class Broken(layers.Layer):
        def call(self, x):
            raise KeyError("missing")

    with pytest.raises(KeyError) as raised:
        Broken(name="mine")(tahr.Input((2,)))
    assert raised.value.__notes__ == ["In 'mine' (Broken), called on (None, 2)."]


def test_lambda_saves_as_ops_and_models_copy(data):
    x = tahr.Input((4,))
    model = tahr.Model(x, layers.Lambda(lambda pair: pair[0] * ops.tanh(pair[1][:, ::-1]))([x, layers.Dense(4)(x)]))
    assert_allclose(copy.deepcopy(model)(data[0]), model(data[0]), atol=1e-6)


def test_custom_functions_as_options(data, tmp_path):
    def cubed(x):
        return x**3

    def twos(shape, dtype=None):
        return ops.full(shape, 2, dtype)

    dense = layers.Dense(1, cubed, kernel_initializer=twos, kernel_regularizer=ops.sum)
    model = tahr.Sequential([tahr.Input((4,)), dense])
    assert model.predict(np.ones((1, 4)), verbose=0).item() == 512
    assert float(model.losses[0]) == 8
    model.save(tmp_path / "m.keras")
    loaded = tahr.load_model(tmp_path / "m.keras", {"cubed": cubed, "twos": twos, "sum": ops.sum})
    assert loaded(np.ones((1, 4))).item() == 512


def test_clone_has_fresh_weights():
    model = tahr.Sequential([tahr.Input((4,)), Linear(2), layers.Dense(1)])
    clone = tahr.models.clone_model(model)
    assert [w.shape for w in clone.weights] == [w.shape for w in model.weights]
    assert not np.array_equal(clone.get_weights()[0], model.get_weights()[0])


def test_subclassed_models_are_collected_and_held_layers_are_not(data):
    model = Residual()
    model.compile("sgd", "mse")
    model.fit(*data, verbose=0)
    reference, holder = weakref.ref(model), tahr.Sequential([Linear(2)])
    del model
    gc.collect()
    gc.collect()
    assert reference() is None
    assert holder(data[0]).shape == (64, 2)


def test_an_application_keeps_the_layers_before_its_input_tensor():
    images, crop = tahr.Input((40, 40, 3)), tahr.layers.CenterCrop(32, 32)
    model = tahr.applications.MobileNetV3Small(input_tensor=crop(images), weights=None)
    assert model.input_shape == (None, 40, 40, 3) and crop in model.layers

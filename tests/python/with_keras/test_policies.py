"""Dtype policies, against Keras."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tahr


@pytest.fixture
def policy(request):
    for library in (keras, tahr):
        library.mixed_precision.set_global_policy(request.param)
    yield request.param
    for library in (keras, tahr):
        library.mixed_precision.set_global_policy("float32")


def network(library):
    layers = library.layers
    ids = library.Input((6,), dtype="int32")
    chain = [layers.Embedding(9, 8), layers.Conv1D(8, 2, padding="same"), layers.BatchNormalization()]
    recurrent = layers.LSTM(4, recurrent_initializer="random_normal", return_sequences=True)
    chain += [layers.Bidirectional(recurrent), layers.LayerNormalization()]
    outputs = [ids]
    for layer in chain:
        outputs.append(layer(outputs[-1]))
    outputs.append(layers.MultiHeadAttention(2, 4)(outputs[-1], outputs[-1]))
    outputs.append(layers.GlobalAveragePooling1D()(outputs[-1]))
    outputs.append(layers.Dense(3, dtype="float32")(outputs[-1]))
    return library.Model(ids, outputs[1:])


IDS = np.random.default_rng(0).integers(9, size=(5, 6))


@pytest.mark.parametrize(
    ("policy", "rounding"),
    [
        ("mixed_bfloat16", 2**-8),
        pytest.param("mixed_float16", 2**-11, marks=pytest.mark.slow),
        pytest.param("float16", 2**-11, marks=pytest.mark.slow),
        pytest.param("bfloat16", 2**-8, marks=pytest.mark.slow),
    ],
    indirect=["policy"],
)
def test_layers_have_the_types_and_values_of_keras(policy, rounding, tmp_path):
    theirs, fresh = network(keras), network(tahr)
    theirs.save(tmp_path / "theirs.keras")
    for library in (keras, tahr):
        library.mixed_precision.set_global_policy("float32")
    ours = tahr.load_model(tmp_path / "theirs.keras")
    ours.save(tmp_path / "ours.keras")
    expected = theirs(IDS)
    for model in (fresh, ours, keras.saving.load_model(tmp_path / "ours.keras")):
        assert [str(y.dtype) for y in model(IDS)] == [str(y.dtype) for y in expected]
        assert [w.dtype for w in model.weights] == [w.dtype for w in theirs.weights]
    for actual, wanted in zip(ours(IDS), expected, strict=True):
        wanted = np.asarray(wanted, "float32")
        assert_allclose(np.asarray(actual, "float32"), wanted, atol=8 * rounding * np.abs(wanted).max())


@pytest.mark.parametrize("policy", ["mixed_float16"], indirect=True)
def test_float16_scales_its_loss(policy):
    model = tahr.Sequential([tahr.Input((1,)), tahr.layers.Dense(1, use_bias=False, kernel_initializer="zeros")])
    with pytest.raises(ValueError, match="auto_scale_loss"):
        model.compile("sgd", "mse", auto_scale_loss=False)
    model.compile(tahr.optimizers.SGD(1.0), lambda y_true, y_pred: y_true * y_pred)
    # A gradient of 1e-8 is zero in float16.
    model.train_on_batch(np.ones((1, 1)), np.full((1, 1), 1e-8))
    assert_allclose(model.get_weights()[0], [[-1e-8]], rtol=1e-3)
    # 2^15 and 2^14 times this one overflow, so two steps are left out.
    for _ in range(3):
        model.train_on_batch(np.ones((1, 1)), np.full((1, 1), 4.0))
    assert (model.get_weights()[0].item(), int(model.optimizer.iterations)) == (-4, 2)


@pytest.mark.parametrize("policy", ["float64"], indirect=True)
def test_float64_keeps_every_digit(policy, tmp_path):
    model = tahr.Sequential([tahr.Input((3,), dtype="float64"), tahr.layers.Dense(2, "tanh")])
    x = np.random.default_rng(0).normal(size=(4, 3))
    model.compile("sgd", "mse")
    model.fit(x, x[:, :2], verbose=0)
    model.save(tmp_path / "m.keras")
    kernel, bias = model.get_weights()
    assert_allclose(model(x), np.tanh(x @ kernel + bias), rtol=1e-14)
    assert_allclose(tahr.load_model(tmp_path / "m.keras").predict(x, verbose=0), np.tanh(x @ kernel + bias), rtol=1e-14)


@pytest.mark.parametrize("policy", ["mixed_bfloat16"], indirect=True)
def test_a_layer_of_ones_own_keeps_its_policy_whatever_the_global_one(policy, tmp_path):
    class Double(tahr.Layer):
        def __init__(self):
            super().__init__()

        def call(self, x):
            return x * 2

    for saved, loading in ((policy, "float32"), ("float32", policy)):
        tahr.mixed_precision.set_global_policy(saved)
        tahr.Sequential([tahr.Input((1,)), Double()]).save(tmp_path / "m.keras")
        tahr.mixed_precision.set_global_policy(loading)
        assert tahr.load_model(tmp_path / "m.keras", {"Double": Double}).layers[0].dtype_policy.name == saved


def test_an_optimizer_obeys_its_loss_scale_factor():
    weight = tahr.Variable(0.0)
    loss = tahr.ops.cast(tahr.ops.cast(weight, "float16"), "float32") * 1e-8
    tahr.optimizers.SGD(1.0, loss_scale_factor=2.0**15).minimize(loss, [weight])
    assert_allclose(float(weight), -1e-8, rtol=1e-3)


def test_a_float32_model_takes_any_arrays_as_before():
    class Centre(tahr.Model):
        def call(self, x):
            return x - 128

    for dtype in ("uint8", "int64", "float64", "float16"):
        centred = Centre().predict(np.array([[3, 200]], dtype), verbose=0)
        assert (centred.tolist(), centred.itemsize) == ([[-125, 72]], 4)


def test_numbers_keep_every_bit_and_python_types_have_32():
    assert int(tahr.ops.array(2**60 + 1, "int64") + (2**60 + 1)) == 2**61 + 2
    assert [tahr.ops.cast(1.5, kind).dtype for kind in (int, float)] == ["int32", "float32"]


def test_an_int64_input_keeps_every_bit():
    ids = tahr.Input((1,), dtype="int64")
    assert_array_equal(tahr.Model(ids, ids % 10).predict(np.array([[2**60 + 1]]), verbose=0), [[7]])

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tahr


class TwoHeads(tahr.Model):
    def __init__(self, keyed, **kwargs):
        super().__init__(**kwargs)
        self.keyed, self.a, self.b = keyed, tahr.layers.Dense(1), tahr.layers.Dense(1)

    def call(self, x):
        return {"price": self.a(x), "age": self.b(x)} if self.keyed else [self.a(x), self.b(x)]


@pytest.mark.parametrize("keyed", [False, True])
def test_a_subclass_keeps_the_settings_of_each_output(keyed, data, tmp_path):
    def per_output(price, age):
        return {"price": price, "age": age} if keyed else [price, age]

    x, y = data[0], per_output(data[1], 3 * data[1])
    model = TwoHeads(keyed)
    model.compile(
        "adam", per_output("mse", "mae"), per_output(1.0, 5.0), per_output(["mae"], ["mse"]), steps_per_execution=2
    )
    model.fit(x, y, verbose=0)
    model.save(tmp_path / "a.keras")
    loaded = tahr.load_model(tmp_path / "a.keras", {"TwoHeads": TwoHeads})
    assert loaded.evaluate(x, y, verbose=0, return_dict=True) == model.evaluate(x, y, verbose=0, return_dict=True)


def test_a_layer_named_as_a_built_in_one_is_not_taken_for_it(data, tmp_path):
    class Identity(tahr.layers.Layer):
        def call(self, x):
            return 2 * x

    for name in ("a.keras", "a.h5"):
        tahr.Sequential([tahr.Input((4,)), Identity()]).save(tmp_path / name)
        assert_allclose(tahr.load_model(tmp_path / name, {"Identity": Identity})(data[0]), 2 * data[0])
    assert_allclose(tahr.load_model(tmp_path / "a.keras")(data[0]), 2 * data[0])
    with pytest.raises(ValueError, match="author's own"):
        tahr.load_model(tmp_path / "a.h5")


def test_a_dtype_policy_is_kept(tmp_path):
    model = tahr.Sequential([tahr.Input((2, 4)), tahr.layers.Bidirectional(tahr.layers.GRU(2, dtype="mixed_float16"))])
    model.save(tmp_path / "a.h5")
    config = tahr.models.clone_model(tahr.load_model(tmp_path / "a.h5")).layers[0].get_config()
    assert [config[side]["config"]["dtype"] for side in ("layer", "backward_layer")] == ["mixed_float16"] * 2


def test_sparsemax_is_the_nearest_distribution(data):
    x = data[0]
    # The threshold at which what is above it sums to one, by bisection.
    low, high = x.min(-1, keepdims=True) - 1, x.max(-1, keepdims=True)
    for _ in range(40):
        middle = (low + high) / 2
        is_low = np.maximum(x - middle, 0).sum(-1, keepdims=True) > 1
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    assert_allclose(tahr.activations.sparsemax(x), np.maximum(x - low, 0), atol=1e-5)


@pytest.mark.parametrize("ending", [".keras", ".h5"])
def test_activations_and_initializers_without_a_name_need_no_code(ending, data, tmp_path):
    first = tahr.layers.Dense(3, lambda h: h * h, kernel_initializer=lambda shape, dtype=None: np.full(shape, 0.1))
    steps = [tahr.layers.RepeatVector(2), tahr.layers.GRU(2, activation=lambda h: tahr.ops.sin(h) / 2)]
    model = tahr.Sequential([tahr.Input((4,)), first, *steps, tahr.layers.Activation(lambda h: h - 1)])
    model.save(tmp_path / f"a{ending}")
    tahr.load_model(tmp_path / f"a{ending}").save(tmp_path / f"b{ending}")
    assert_allclose(tahr.load_model(tmp_path / f"b{ending}")(data[0]), model(data[0]), atol=1e-6)
    tahr.saving.save_checkpoint(model, tmp_path / "c.keras")
    tahr.saving.restore_checkpoint(tahr.load_model(tmp_path / "c.keras"), tmp_path / "c.keras")


@pytest.mark.parametrize("ending", [".keras", ".h5"])
def test_a_weight_that_was_added_to_the_model_itself(ending, model, tmp_path):
    model.add_weight(shape=(2,), name="totals", trainable=False).assign([3.0, 4.0])
    model.save(tmp_path / f"a{ending}")
    assert_allclose(tahr.load_model(tmp_path / f"a{ending}").non_trainable_weights[0].numpy(), [3, 4])


class Doubled(tahr.Model):
    def call(self, x):
        return 2 * super().call(x)


class DoubledStack(tahr.Sequential):
    def call(self, x):
        return 2 * super().call(x)


def doubled():
    x = tahr.Input((4,))
    return Doubled(x, tahr.layers.Dense(1)(x))


def doubled_stack():
    return DoubledStack([tahr.Input((4,)), tahr.layers.Dense(1)])


@pytest.mark.parametrize("ending", [".keras", ".h5"])
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("make", [doubled, doubled_stack])
def test_a_subclass_of_a_described_model_never_opens_as_a_plain_one_unasked(make, is_nested, ending, data, tmp_path):
    own = make()
    model, name, x = tahr.Sequential([tahr.Input((4,)), own]) if is_nested else own, type(own).__name__, data[0]
    model.save(path := tmp_path / f"m{ending}")
    wanted = model.predict(x, verbose=0)
    if ending == ".keras":
        np.testing.assert_array_equal(tahr.load_model(path).predict(x, verbose=0), wanted)
    else:
        with pytest.raises((ValueError, OSError), match=name):
            tahr.load_model(path)
    for twin in (tahr.load_model(path, {name: type(own)}), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(x, verbose=0), wanted)
    np.testing.assert_array_equal(tahr.load_model(path, replacements={name: None}).predict(x, verbose=0), wanted / 2)
    twin = tahr.models.clone_model(model)
    twin.set_weights(model.get_weights())
    np.testing.assert_array_equal(twin.predict(x, verbose=0), wanted)


def test_such_a_subclass_takes_the_weights_of_a_plain_model(tmp_path):
    plain = tahr.Sequential([tahr.Input((4,)), tahr.Sequential([tahr.layers.Dense(1)])])
    plain.save_weights(tmp_path / "m.weights.h5")
    model = tahr.Sequential([tahr.Input((4,)), doubled_stack()])
    model.load_weights(tmp_path / "m.weights.h5")
    np.testing.assert_equal(model.get_weights(), plain.get_weights())


class Tripled(tahr.Model):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return 3 * super().compute_loss(x, y, y_pred)


@pytest.mark.parametrize("ending", [".keras", ".h5"])
def test_without_its_own_steps_a_model_predicts_and_asks_for_them(ending, data, tmp_path):
    x = tahr.Input((4,))
    model = Tripled(x, tahr.layers.Dense(1)(x))
    model.compile("adam", "mse")
    model.train_on_batch(*data)
    model.save(path := tmp_path / f"m{ending}")
    tahr.load_model(path).save(path)
    plain = tahr.load_model(path)
    np.testing.assert_array_equal(plain.predict(data[0], verbose=0), model.predict(data[0], verbose=0))
    for run in (plain.train_on_batch, plain.test_on_batch):
        with pytest.raises(ValueError, match=r"Tripled.* in custom_objects"):
            run(*data)
    whole = tahr.load_model(path, {"Tripled": Tripled})
    assert [whole.train_on_batch(*data) for _ in "ab"] == [model.train_on_batch(*data) for _ in "ab"]
    plain.compile("adam", "mse")
    plain.save(path)
    assert tahr.load_model(path).test_on_batch(*data) == plain.test_on_batch(*data)

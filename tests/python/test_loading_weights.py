"""load_weights gives each layer its own weights, or changes nothing."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_equal

import tahr
from tahr import layers

ENDINGS = [".h5", ".keras", ".weights.h5"]


def save(model, folder, ending):
    path = folder / f"a{ending}"
    model.save_weights(path) if ending == ".weights.h5" else model.save(path)
    return path


def chain(*names, units=3):
    return tahr.Sequential([tahr.Input((3,)), *(layers.Dense(units, name=name) for name in names)])


def scrambled(model):
    random = np.random.default_rng(1)
    model.set_weights([random.uniform(1, 2, weight.shape) for weight in model.get_weights()])
    return model


def nested(frozen, named):
    kinds = [lambda name: layers.Dense(3, name=name), lambda name: layers.BatchNormalization(name=name)]
    parts = [kinds[i % 2](f"part{i}" if named else None) for i in range(4)]
    for part, is_frozen in zip(parts, frozen, strict=True):
        part.trainable = not is_frozen
    trunk = tahr.Sequential([tahr.Input((3,)), parts[0], tahr.Sequential(parts[1:3]), parts[3]])
    return tahr.Sequential([tahr.Input((3,)), trunk]), parts


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("ending", ENDINGS)
def test_whatever_was_frozen(ending, named, tmp_path):
    for frozen in itertools.product([False, True], repeat=4):
        saved, parts = nested(frozen, named)
        path = save(scrambled(saved), tmp_path, ending)
        for now in [4 * [False], frozen[::-1]]:
            twin, twin_parts = nested(now, named)
            twin.load_weights(path)
            assert_equal([part.get_weights() for part in twin_parts], [part.get_weights() for part in parts])
        if ending != ".weights.h5":
            assert_equal(tahr.load_model(path).get_weights(), saved.get_weights())


@pytest.mark.parametrize("ending", ENDINGS)
def test_chosen_names_decide_and_renamed_layers_go_in_order(ending, tmp_path):
    saved = chain("left", "right")
    path = save(saved, tmp_path, ending)
    swapped, renamed = chain("right", "left"), chain("one", "two")
    swapped.load_weights(path)
    renamed.load_weights(path)
    assert_equal(swapped.get_layer("left").get_weights(), saved.get_layer("left").get_weights())
    assert_equal(renamed.get_weights(), saved.get_weights())


@pytest.mark.parametrize("ending", ENDINGS)
def test_by_name_takes_the_layers_that_both_have(ending, tmp_path):
    saved, other = chain("old", "body"), chain("body", "new", "newer")
    expected = saved.get_weights()[2:] + other.get_weights()[2:]
    other.load_weights(save(saved, tmp_path, ending), by_name=True)
    assert_equal(other.get_weights(), expected)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_load_that_matches_no_layer_is_an_error(ending, tmp_path):
    path = save(chain("old"), tmp_path, ending)
    with pytest.raises(tahr.FileError, match="nothing would be loaded"):
        chain("new").load_weights(path, by_name=True)
    with pytest.raises(tahr.FileError, match="nothing would be loaded"):
        chain("old", units=5).load_weights(path, skip_mismatch=True)


@pytest.mark.parametrize("ending", [".keras", ".weights.h5"])
def test_layers_that_the_model_lacks_are_skipped_only_on_request(ending, tmp_path):
    saved, smaller = chain("body", "head"), chain("body")
    path, before = save(saved, tmp_path, ending), smaller.get_weights()
    with pytest.raises(tahr.FileError, match="'head'.*skip_mismatch"):
        smaller.load_weights(path)
    assert_equal(smaller.get_weights(), before)
    with pytest.warns(match="'head'"):
        smaller.load_weights(path, skip_mismatch=True)
    assert_equal(smaller.get_weights(), saved.get_weights()[:2])


def two_heads(order):
    x = tahr.Input((3,))
    model = tahr.Model(x, [layers.Dense(3, name=name)(x) for name in order])
    model.compile("adam", "mse")
    model.train_on_batch(np.ones((2, 3)), [np.full((2, 3), 5.0 * len(name)) for name in order])
    return model


def test_the_optimizers_state_follows_its_weights(tmp_path):
    saved, swapped = two_heads(["up", "down"]), two_heads(["down", "up"])
    swapped.load_weights(save(saved, tmp_path, ".weights.h5"))
    targets = [np.zeros((2, 3)), np.ones((2, 3))]
    saved.train_on_batch(np.ones((2, 3)), targets)
    swapped.train_on_batch(np.ones((2, 3)), targets[::-1])
    for name in ("up", "down"):
        assert_equal(swapped.get_layer(name).get_weights(), saved.get_layer(name).get_weights())


def test_a_checkpoint_with_the_layers_in_another_order_is_refused(tmp_path):
    tahr.saving.save_checkpoint(two_heads(["up", "down"]), tmp_path / "a.keras")
    with pytest.raises(tahr.FileError, match="another place"):
        tahr.saving.restore_checkpoint(two_heads(["down", "up"]), tmp_path / "a.keras")


class Gains(layers.Layer):
    def __init__(self, order=("low", "high"), **kwargs):
        super().__init__(**kwargs)
        for name in order:
            setattr(self, name, self.add_weight(shape=(3,), name=name))

    def call(self, x):
        return x * self.low + self.high


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_layers_own_weights_go_by_name(ending, tmp_path):
    saved, other = (tahr.Sequential([tahr.Input((3,)), Gains(order)]) for order in (["low", "high"], ["high", "low"]))
    other.load_weights(save(saved, tmp_path, ending))
    assert_equal(other.get_weights(), saved.get_weights()[::-1])

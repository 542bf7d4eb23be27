"""Files of weights that Keras wrote, and tahr's in Keras."""

import json

import keras
import numpy as np
import pytest
from numpy.testing import assert_equal

import tahr


def nested(library, frozen=()):
    layers = library.layers
    parts = [layers.Dense(3), layers.BatchNormalization(), layers.Dense(3), layers.BatchNormalization()]
    trunk = library.Sequential([library.Input((3,)), *parts])
    model = library.Sequential([library.Input((3,)), trunk, layers.Dense(3)])
    random = np.random.default_rng(len(library.__name__))
    model.set_weights([random.uniform(1, 2, weight.shape) for weight in model.get_weights()])
    for place in frozen:
        [*parts, trunk][place].trainable = False
    return model, parts


def weights_of(parts):
    return [part.get_weights() for part in parts]


@pytest.mark.parametrize("frozen", [(), (0,), (1,), (0, 3), (4,)], ids=str)
def test_an_h5_file_with_frozen_layers_goes_both_ways(frozen, tmp_path):
    original, parts = nested(keras, frozen)
    original.save(tmp_path / "a.h5")
    twin, twin_parts = nested(tahr)
    twin.load_weights(tmp_path / "a.h5")
    assert_equal(weights_of(twin_parts), weights_of(parts))
    tahr.load_model(tmp_path / "a.h5").save(tmp_path / "b.h5")
    assert_equal(weights_of(keras.saving.load_model(tmp_path / "b.h5").layers[0].layers), weights_of(parts))


@pytest.fixture
def shards(tmp_path):
    """The list of shards, and the weights in them. Some layers span two shards."""
    original, _ = nested(keras)
    (tmp_path / "model").mkdir()
    original.save_weights(tmp_path / "model/a.weights.json", max_shard_size=40 / 2**30)
    assert len(list(tmp_path.glob("model/*.h5"))) > 4
    return tmp_path / "model/a.weights.json", original.get_weights()


def test_shards(shards):
    twin, _ = nested(tahr)
    twin.load_weights(shards[0])
    assert_equal(twin.get_weights(), shards[1])


@pytest.mark.parametrize("way", ["relative", "absolute", "missing"])
def test_a_shard_outside_the_folder_is_not_read(way, shards, tmp_path):
    index, name = shards[0], "a_00001.weights.h5"
    moved = index.with_name(name).rename(tmp_path / name)
    listed = {"relative": f"../{name}", "absolute": str(moved), "missing": name}[way]
    index.write_text(index.read_text().replace(json.dumps(name), json.dumps(listed)))
    with pytest.raises(tahr.FileError, match="is missing" if way == "missing" else "outside its folder"):
        nested(tahr)[0].load_weights(index)


def two_layers(library):
    class Net(library.Model):
        def __init__(self):
            super().__init__()
            self.blocks = [library.layers.Dense(4), library.layers.Dense(4)]
            self.error = library.metrics.Mean(name="error")

        def call(self, x):
            return self.blocks[1](self.blocks[0](x))

    model = Net()
    model(np.ones((1, 4), "float32"))
    return model


def test_a_subclass_with_a_metric_and_a_trained_optimizer(data, tmp_path):
    original = two_layers(keras)
    original.compile("adam", "mse", metrics=[keras.metrics.AUC()])
    original.train_on_batch(data[0], data[0] > 0)
    original.save_weights(tmp_path / "a.weights.h5")
    twin = two_layers(tahr)
    twin.load_weights(tmp_path / "a.weights.h5")
    assert_equal(twin.get_weights(), original.get_weights())

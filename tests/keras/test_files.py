"""The files that tahr writes, beside those that Keras writes for the same model."""

import io
import json
import zipfile

import h5py
import keras
import numpy as np
import pytest
from command import Data, assert_close, assert_same_change
from keras import layers

# Later versions of Keras 3 brought these, and the earlier ones refuse them. At these values they do nothing.
NEWER_OPTIONS = {
    "ragged": False,
    "optional": False,
    "quantization_config": None,
    "use_gate": False,
    "sliding_window": None,
    "input_axes": None,
    "output_axes": None,
    "rms_scaling": False,
    "renorm": False,
    "renorm_clipping": None,
    "renorm_momentum": 0.99,
}

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(8, 3)).astype("float32")
Y = RANDOM.normal(size=(8, 2)).astype("float32")


def convert(tahr, path, *endings):
    for ending in endings:
        tahr.run("convert", path, path := tahr.path(ending))
    return path


def stored_json(path):
    if path.endswith(".h5"):
        with h5py.File(path) as file:
            return {key: json.loads(file.attrs[key]) for key in ("model_config", "training_config")}
    with zipfile.ZipFile(path) as archive:
        return {name: json.loads(archive.read(name)) for name in ("metadata.json", "config.json")}


def stored_arrays(path):
    arrays = {}
    with zipfile.ZipFile(path) as archive, h5py.File(io.BytesIO(archive.read("model.weights.h5"))) as file:
        file.visititems(lambda name, item: arrays.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None)
    return arrays


def differences(kerass, ours, path=""):
    """Where tahr's JSON lacks a key of Keras's, or has another value."""
    if isinstance(kerass, dict) and kerass.get("class_name") == "DTypePolicy":
        # Every Keras 3 takes a policy by its name.
        kerass = kerass["config"]["name"]
    if isinstance(kerass, dict) and kerass.get("class_name") == "__tuple__":
        kerass = kerass["config"]["value"]
    if isinstance(kerass, dict) and isinstance(ours, dict):
        for key, value in kerass.items():
            if key in ours and key not in ("date_saved", "keras_version"):
                yield from differences(value, ours[key], f"{path}/{key}")
            elif key not in ours and key != "shared_object_id" and NEWER_OPTIONS.get(key, ...) != value:
                yield f"{path}/{key} is missing"
    elif isinstance(kerass, list) and isinstance(ours, list) and len(kerass) == len(ours):
        for index, pair in enumerate(zip(kerass, ours, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif kerass != ours and kerass != pytest.approx(ours):
        yield f"{path} is {ours}, and not {kerass}"


def sequential():
    return keras.Sequential(
        [
            keras.Input((5,), dtype="int32"),
            layers.Embedding(7, 4),
            layers.Conv1D(3, 2),
            layers.BatchNormalization(),
            layers.Bidirectional(layers.GRU(2, return_sequences=True, dtype="mixed_bfloat16")),
            layers.TimeDistributed(layers.Dense(2)),
            layers.SpatialDropout1D(0.1),
            layers.LSTM(2),
        ]
    )


def functional():
    x = keras.Input((3, 2))
    h = layers.LayerNormalization()(layers.Add()([layers.MultiHeadAttention(1, 2)(x, x), x]))
    h = keras.Sequential([layers.DepthwiseConv1D(2), layers.Flatten()])(h * 2)
    inner = keras.Input((4,))
    return keras.Model(x, keras.Model(inner, layers.Dense(2)(layers.Dropout(0.1)(inner)))(h, training=False))


@pytest.mark.parametrize("ending", [".keras", ".h5"])
@pytest.mark.parametrize("make", [sequential, functional])
def test_a_file_has_every_key_that_keras_writes(make, ending, tahr):
    model = make()
    metrics = [keras.metrics.TopKCategoricalAccuracy(2)]
    model.compile(keras.optimizers.Adam(0.01), keras.losses.Huber(2.0), metrics=metrics, jit_compile=False)
    original = tahr.save(model, ending)
    written = convert(tahr, original, ending)
    found = list(differences(stored_json(original), stored_json(written)))
    assert found == []
    assert keras.saving.load_model(written).count_params() == model.count_params()


@keras.saving.register_keras_serializable()
class OwnIoU(keras.metrics.OneHotMeanIoU):
    pass


@keras.saving.register_keras_serializable()
class OwnLion(keras.optimizers.Lion):
    pass


@pytest.mark.parametrize("endings", [[".keras"], [".h5", ".keras"]], ids=" then ".join)
def test_what_tahr_lacks_is_kept(endings, tahr):
    critic = keras.Sequential([keras.Input((2,)), layers.Dense(2, "softmax", dtype="mixed_bfloat16")])
    critic.compile(keras.optimizers.SGD(momentum=0.5), "mse")
    critic.optimizer.build(critic.trainable_variables)
    model = keras.Sequential([keras.Input((3,)), layers.Dense(2), critic])
    metrics = ["mean_absolute_error", OwnIoU(2), "mean_squared_error"]
    optimizer = keras.optimizers.LossScaleOptimizer(OwnLion(0.123), initial_scale=4.0, name="loss_scale_optimizer")
    model.compile(optimizer, "mean_squared_error", metrics=metrics, steps_per_execution=2, jit_compile=False)
    model.optimizer.build(model.trainable_variables)
    # Keras never uses the first two, the wrapper's own step count and rate.
    for variable in [*model.optimizer.variables[2:], *critic.optimizer.variables]:
        variable.assign(RANDOM.integers(1, 9, variable.shape))
    original = tahr.save(model)
    with zipfile.ZipFile(original, "a") as archive:
        archive.writestr("assets/vocabulary.txt", "one\ntwo\n")

    written = convert(tahr, original, *endings)
    assert list(differences(stored_json(original), stored_json(written))) == []
    np.testing.assert_equal(stored_arrays(written), stored_arrays(original))
    assert zipfile.ZipFile(written).read("assets/vocabulary.txt") == b"one\ntwo\n"
    back = keras.saving.load_model(written)
    assert isinstance(back.optimizer.inner_optimizer, OwnLion)
    np.testing.assert_equal([v.numpy() for v in back.optimizer.variables], [v.numpy() for v in optimizer.variables])


def test_an_optimizer_inside_loss_scaling_trains_on_from_its_state(tahr):
    model = keras.Sequential([keras.Input((3,)), layers.Dense(2)])
    model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam(0.1)), "mse")
    data = Data([X], [Y])
    model.fit(**data.for_keras(), shuffle=False)
    start = model.get_weights()
    back = keras.saving.load_model(tahr.fit(tahr.save(model), data)[0])
    model.fit(**data.for_keras(), shuffle=False)
    for before, actual, expected in zip(start, back.get_weights(), model.get_weights(), strict=True):
        assert_same_change(before, actual, expected, "a weight")
    assert isinstance(back.optimizer, keras.optimizers.LossScaleOptimizer)
    assert int(back.optimizer.inner_optimizer.iterations) == 4


def test_a_wrapper_keeps_its_name_and_the_options_of_its_function(tahr):
    model = keras.Sequential([keras.Input((3,)), layers.Dense(2, "sigmoid")])
    wrap = keras.metrics.MeanMetricWrapper
    metrics = [
        wrap(keras.metrics.binary_accuracy, "strict", threshold=0.9),
        wrap(keras.losses.mean_absolute_error, "gap"),
    ]
    model.compile("sgd", "mse", metrics=metrics)
    data = Data([X], [(Y > 0).astype("float32")])
    scores = tahr.evaluate(tahr.save(model), data)
    for name, expected in model.evaluate(**data.for_keras(), return_dict=True).items():
        assert_close(scores[name], expected, name)


def test_an_explicit_training_argument_holds_in_both(tahr):
    x = keras.Input((3,))
    model = keras.Model(x, layers.Dense(2)(layers.BatchNormalization(name="norm")(x, training=False)))
    model.compile("sgd", "mse")
    data = Data([X], [Y])
    back = keras.saving.load_model(tahr.fit(tahr.save(model), data)[0])
    back.fit(**data.for_keras())
    assert not back.get_layer("norm").moving_mean.numpy().any()

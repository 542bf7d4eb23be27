"""Weights that are split among the devices, by Keras's ModelParallel or by a Strategy."""

import keras
import numpy as np
import pytest
from keras import distribution, layers

import tahr

WORDS = np.random.default_rng(0).integers(0, 64, (2, 13, 6), dtype="int32")
RULES = {
    "query/kernel": (None, "model", None),
    "key/kernel": (None, "model", None),
    "value/kernel": (None, "model", None),
    "attention_output/kernel": ("model", None, None),
    "widen*/kernel": (None, "model"),
    "narrow*/kernel": ("model", None),
    "embeddings": ("model", None),
}


def model_parallel(shape=(2, 4)):
    layouts = distribution.LayoutMap(
        distribution.DeviceMesh(shape, ("data", "model"), [f"xla-cpu:{index}" for index in range(8)])
    )
    for pattern, axes in RULES.items():
        layouts[f"*{pattern}".replace("*", ".*")] = axes
    return distribution.ModelParallel(layout_map=layouts).scope()


def by_rules(shape=(2, 4)):
    rules = {f"*{pattern}": axes for pattern, axes in RULES.items()}
    return tahr.Strategy("xla-cpu:8", mesh=dict(zip(("batch", "model"), shape, strict=True)), rules=rules).scope()


def transformer(optimizer=None, width=32, blocks=1):
    keras.utils.set_random_seed(3)
    x = layers.Embedding(64, width)(words := keras.Input((6,), dtype="int32"))
    for block in range(blocks):
        normal = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(8, width // 8)(normal, normal, use_causal_mask=True)
        x = x + layers.Dense(width, name=f"narrow{block}")(layers.Dense(4 * width, "gelu", name=f"widen{block}")(x))
    model = keras.Model(words, layers.Dense(64, "softmax")(x))
    model.compile(optimizer or keras.optimizers.SGD(0.1, momentum=0.9), "sparse_categorical_crossentropy")
    return model


def trained(model, epochs):
    model.fit(*WORDS, batch_size=13, epochs=epochs, shuffle=False, verbose=0)
    return model


def assert_same_weights(model, expected):
    for weight, other in zip(model.weights, expected.weights, strict=True):
        np.testing.assert_allclose(weight.numpy(), other.numpy(), atol=1e-4, err_msg=weight.path)


def test_model_parallel_ends_with_the_weights_of_one_device_and_its_file_goes_on_elsewhere(tmp_path):
    with model_parallel():
        split = trained(transformer(), 2)
        split.save(tmp_path / "half.keras")
    assert_same_weights(split, trained(transformer(), 2))
    expected = trained(transformer(), 4)
    for device in ("cpu", "xla-cpu:4"):
        with tahr.Strategy(device).scope():
            assert_same_weights(trained(keras.models.load_model(tmp_path / "half.keras"), 2), expected)


@pytest.mark.slow
@pytest.mark.parametrize("scope", [model_parallel, by_rules])
def test_each_device_needs_under_a_quarter_of_the_memory(scope):
    def planned():
        return tahr.check(transformer("adam", 512, 4), *WORDS[:, :8], batch_size=8, compile=True).compiled_bytes

    with tahr.Strategy("xla-cpu:8").scope():
        whole = planned()
    with scope((1, 8)):
        assert planned() < whole / 4

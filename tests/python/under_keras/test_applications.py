"""One member of each family of `keras.applications` predicts as on JAX, from the same weights, and trains a step."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest

FAMILIES = [
    "ConvNeXtTiny",
    "DenseNet121",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "InceptionResNetV2",
    "InceptionV3",
    "MobileNet",
    "MobileNetV2",
    "MobileNetV3Small",
    "NASNetMobile",
    "ResNet50",
    "ResNet50V2",
    "VGG16",
    "VGG19",
    "Xception",
]
IMAGES = np.random.default_rng(0).uniform(-1, 1, (4, 80, 80, 3)).astype("float32")


def made(name):
    return getattr(keras.applications, name)(
        weights=None, input_shape=IMAGES.shape[1:], classes=5, classifier_activation=None
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family(name, tmp_path):
    model = made(name)
    # With their first statistics, the signal dies out in most of them, and any backend would pass.
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            # Around zero, each relu magnifies rounding: in Inception, a last bit of the input moves the output by 0.7%.
            layer.beta.assign(keras.ops.ones_like(layer.beta))
    model.compile(keras.optimizers.SGD(1e-6), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    first = model.trainable_weights[0].numpy()
    assert np.isfinite(model.train_on_batch(IMAGES, np.arange(4)))
    assert not np.array_equal(model.trainable_weights[0].numpy(), first)
    model.save(path := tmp_path / "model.keras")
    subprocess.run([sys.executable, __file__, path], env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    own, expected = model.predict_on_batch(IMAGES), np.load(f"{path}.npy")
    assert np.abs(own - expected).max() < 2e-3 * expected.std(0).max()


if __name__ == "__main__":
    np.save(sys.argv[1], keras.models.load_model(sys.argv[1], compile=False).predict_on_batch(IMAGES))

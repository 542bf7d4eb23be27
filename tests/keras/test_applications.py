"""tahr's own applications against Keras's, through each kind of weight file."""

import importlib

import keras
import numpy as np
import pytest
from branches import label
from command import assert_close

pytestmark = pytest.mark.slow

SMALL = {"input_shape": (45, 64, 3), "classes": 7, "classifier_activation": None}
BARE = {"include_top": False, "input_shape": (45, 64, 3)}
FAMILIES = {
    "convnext": [f"ConvNeXt{size}" for size in ("Tiny", "Small", "Base", "Large", "XLarge")],
    "densenet": ["DenseNet121", "DenseNet169", "DenseNet201"],
    "efficientnet": [f"EfficientNetB{size}" for size in range(8)],
    "efficientnet_v2": [f"EfficientNetV2{size}" for size in "B0 B1 B2 B3 S M L".split()],
    "mobilenet_v2": ["MobileNetV2"],
    "mobilenet_v3": ["MobileNetV3Small", "MobileNetV3Large"],
    "resnet": ["ResNet50", "ResNet101", "ResNet152"],
    "resnet_v2": ["ResNet50V2", "ResNet101V2", "ResNet152V2"],
    "vgg16": ["VGG16"],
    "vgg19": ["VGG19"],
    "xception": ["Xception"],
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names}
CASES = [
    *(
        (name, SMALL | ({"input_shape": (75, 90, 3)} if name == "Xception" else {}), ".weights.h5")
        for name in FAMILY_OF
    ),
    # The published files have this older format, in which only the order of the layers counts.
    *((names[0], BARE | {"input_shape": (75, 90, 3), "pooling": "max"}, ".h5") for names in FAMILIES.values()),
    ("MobileNetV2", SMALL | {"alpha": 0.35}, ".weights.h5"),
    ("MobileNetV2", BARE | {"alpha": 1.3}, ".keras"),
    ("MobileNetV3Small", SMALL | {"alpha": 1.25, "minimalistic": True, "include_preprocessing": False}, ".h5"),
]


@pytest.fixture
def applications(pytestconfig, monkeypatch):
    monkeypatch.syspath_prepend(pytestconfig.getoption("bin").parent / "python")
    return importlib.import_module("tahr.applications")


def enliven(model, pixels, random):
    """With its initial statistics, a deep model's output hardly depends on its input, and so would show little."""
    for layer in model._flatten_layers():
        if type(layer).__name__ == "LayerScale":
            layer.gamma.assign(random.uniform(0.1, 0.3, layer.gamma.shape))
        elif isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(random.uniform(0.2, 0.4, layer.gamma.shape))
            layer.beta.assign(random.uniform(0.2, 0.6, layer.beta.shape))
    model(pixels, training=True)


@pytest.mark.parametrize(("name", "options", "ending"), CASES, ids=[label(*case[::2], **case[1]) for case in CASES])
def test_it_takes_the_weights_of_keras(name, options, ending, applications, tmp_path):
    random = np.random.default_rng(0)
    keras.utils.set_random_seed(0)
    pixels = random.uniform(0, 255, (8, *options["input_shape"])).astype("float32")
    prepared = getattr(keras.applications, FAMILY_OF[name]).preprocess_input(pixels.copy())
    theirs = getattr(keras.applications, name)(weights=None, **options)
    enliven(theirs, prepared, random)
    path = tmp_path / f"model{ending}"
    theirs.save_weights(path) if ending == ".weights.h5" else theirs.save(path)
    expected = np.asarray(theirs(prepared))

    ours = getattr(applications, name)(weights=path, **options)
    path.unlink()
    for own, other in zip(
        *([layer for layer in model.layers if layer.weights] for model in (ours, theirs)), strict=True
    ):
        is_automatic = other.name.replace("_", "").startswith(type(other).__name__.lower())
        assert own.name == other.name or is_automatic
    actual = ours.predict(getattr(applications, FAMILY_OF[name]).preprocess_input(pixels), verbose=0)
    assert_close(actual, expected, "prediction")
    assert_close(actual - actual.mean(0), expected - expected.mean(0), "what depends on the input", 1e-2)
    assert np.ptp(expected, axis=0).max() > 1e-4


def test_keras_opens_a_convnext(applications, tmp_path):
    ours = applications.ConvNeXtTiny(weights=None, **SMALL)
    ours.save(tmp_path / "model.keras")
    pixels = np.random.default_rng(0).uniform(0, 255, (2, *SMALL["input_shape"]))
    assert_close(
        ours.predict(pixels, verbose=0), keras.saving.load_model(tmp_path / "model.keras")(pixels), "prediction"
    )


def test_every_application_has_a_case(applications):
    assert {name for name in vars(applications) if name[0].isupper()} == set(FAMILY_OF)

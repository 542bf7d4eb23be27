"""What the random image layers do in training, against Keras, by their distributions."""

import keras
import numpy as np
import pytest

import tahr

SIDE, BATCH, CALLS = 12, 16, 40
RANDOM = np.random.default_rng(0)
# Brighter towards one corner, so that moving the pixels shows.
SLOPE = np.add.outer(np.linspace(0, 90, SIDE), np.linspace(0, 45, SIDE))[..., None] * [1, 0.6, 0.2]
IMAGES = (
    SLOPE + RANDOM.uniform(20, 50, (BATCH, SIDE, SIDE, 3)) + np.linspace(0, 60, BATCH)[:, None, None, None]
).astype("f4")

QUICK = [
    ("RandomFlip", {"mode": "horizontal"}),
    ("RandomRotation", {"factor": 0.2, "fill_mode": "constant"}),
    ("RandomBrightness", {"factor": (-0.1, 0.3)}),
]
SLOW = [
    ("RandomFlip", {"mode": "vertical"}),
    ("RandomCrop", {"height": 8, "width": 6}),
    ("RandomZoom", {"height_factor": (-0.5, 0.2), "fill_mode": "constant"}),
    ("RandomZoom", {"height_factor": 0.3, "width_factor": (0.1, 0.6), "fill_mode": "constant"}),
    ("RandomTranslation", {"height_factor": (0, 0.3), "width_factor": 0.2, "fill_mode": "constant"}),
    ("RandomShear", {"x_factor": 0.5, "y_factor": (0.1, 0.3), "fill_mode": "constant"}),
    ("RandomPerspective", {"scale": 0.5}),
    ("RandomElasticTransform", {"scale": 0.3, "fill_mode": "constant"}),
    ("RandomContrast", {"factor": (0.2, 0.5)}),
    ("RandomHue", {"factor": 0.6}),
    ("RandomSaturation", {"factor": (0.1, 0.5)}),
    ("RandomColorDegeneration", {"factor": (0, 0.8)}),
    ("RandomGrayscale", {"factor": 0.3}),
    ("RandomInvert", {"factor": 0.6}),
    ("RandomPosterization", {"factor": (1, 5)}),
    ("RandomSharpness", {"factor": (0.1, 0.9)}),
    ("RandomGaussianBlur", {"sigma": (0.5, 1.0)}),
    ("Solarization", {"addition_factor": 0.2, "threshold_factor": 0.6}),
    ("RandomErasing", {"factor": (0.7, 0.7), "fill_value": 0.0}),
    ("RandomErasing", {}),
    ("RandomColorJitter", {"brightness_factor": 0.2, "contrast_factor": (0.3, 0.3), "hue_factor": 0.3}),
    ("MixUp", {"alpha": 0.7}),
    ("CutMix", {}),
    ("Mosaic", {}),
    ("RandAugment", {}),
    ("AugMix", {"num_chains": 2, "chain_depth": 2}),
]


def traits(images):
    """Of one call: the mean and the spread over the batch of a few figures of each image."""
    x = np.asarray(images, float)
    rows, columns = x.shape[1] // 2, x.shape[2] // 2
    parts = [x[..., 0], x[..., 1], x[..., 2], x[:, :rows], x[:, :, :columns], x[:, :2, :2], x[:, -2:, -2:]]
    parts += [np.abs(np.diff(x, axis=1)), np.abs(np.diff(x, axis=2)), np.abs(x - IMAGES[:, : x.shape[1], : x.shape[2]])]
    figures = np.array([part.reshape(BATCH, -1).mean(1) for part in parts])
    return np.concatenate([figures.mean(1), figures.std(1)])


@pytest.mark.parametrize(
    ("name", "options"), QUICK + [pytest.param(*row, marks=pytest.mark.slow) for row in SLOW], ids=str
)
def test_training_follows_the_distribution_of_keras(name, options):
    keras.utils.set_random_seed(0)
    theirs, ours = (getattr(library.layers, name)(**options) for library in (keras, tahr))
    step = tahr.jit(lambda x: ours(x, training=True))
    expected = np.array([traits(theirs(IMAGES, training=True)) for _ in range(CALLS)])
    actual = np.array([traits(step(IMAGES)) for _ in range(CALLS)])
    assert actual.std(0).max() > 0.01, "Each call must draw anew."
    error = np.sqrt((expected.var(0) + actual.var(0)) / CALLS)
    np.testing.assert_array_less(np.abs(actual.mean(0) - expected.mean(0)), 4.5 * error + 1e-3)
    if name != "RandomCrop":
        np.testing.assert_array_equal(ours(IMAGES, training=False), IMAGES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Equalization", {}),
        ("Equalization", {"bins": 16}),
        ("ContrastLimitedAdaptiveHistogramEqualization", {"tile_grid_size": (2, 3)}),
    ],
)
def test_equalizing_gives_what_keras_gives_for_each_image_alone(name, options):
    theirs, ours = (getattr(library.layers, name)(**options) for library in (keras, tahr))
    expected = [theirs(image[None], training=True)[0] for image in IMAGES[:3]]
    np.testing.assert_allclose(ours(IMAGES[:3], training=True), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["MixUp", "CutMix", "Mosaic"])
def test_labels_are_mixed_as_the_pixels_are(name):
    labels = np.eye(BATCH, dtype="f4")
    images = np.broadcast_to(labels[:, None, None], (BATCH, SIDE, SIDE, BATCH))
    mixed = getattr(tahr.layers, name)()({"images": images, "labels": labels, "note": 7})
    np.testing.assert_allclose(np.asarray(mixed["images"]).mean((1, 2)), mixed["labels"], atol=1e-5)
    assert mixed["note"] == 7 and not np.array_equal(mixed["labels"], labels)


def test_masks_move_with_their_images():
    masks = RANDOM.integers(5, size=(BATCH, SIDE, SIDE, 1))
    moved = tahr.layers.RandomRotation(0.3, interpolation="nearest")(
        {"images": masks * 1.0, "segmentation_masks": masks}
    )
    np.testing.assert_array_equal(moved["images"], moved["segmentation_masks"])
    with pytest.raises(tahr.InputError, match="bounding boxes"):
        tahr.layers.RandomFlip()({"images": IMAGES, "bounding_boxes": {}})


def test_both_flips_have_a_coin_of_their_own():
    corner = np.zeros((2000, 2, 2, 1), "f4")
    corner[:, 0, 0] = 1
    np.testing.assert_allclose(np.asarray(tahr.layers.RandomFlip()(corner)).mean(0), 0.25, atol=0.04)

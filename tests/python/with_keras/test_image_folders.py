"""Folders of images, against Keras's listing and resizing and Pillow's decoding."""

import keras
import numpy as np
import pytest
from keras.src.utils import dataset_utils, image_dataset_utils
from PIL import Image

import tahr
from tahr.utils import image_dataset_from_directory

NAMES = ["z.png", "cat/10.png", "cat/2.BMP", "cat/a/1.gif", "cat/a b/1.jpg", "cat/a/b/0.jpeg", "cat/z.png"]
NAMES += ["cat/.hidden.png", "cat 2/é.png", "cat 2/B.png", "cat-3/.old/1.png", ".cache/1.png"]


@pytest.fixture
def folder(tmp_path):
    for shade, name in enumerate(NAMES):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), shade).save(tmp_path / name, "PNG")
    (tmp_path / "cat/notes.txt").write_text("no image")
    (tmp_path / "cat/linked").symlink_to(tmp_path / "cat 2")
    return str(tmp_path)


def listed_by_keras(folder, labels, **options):
    return dataset_utils.index_directory(folder, labels, image_dataset_utils.ALLOWLIST_FORMATS, **options)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("follow_links", [False, True])
@pytest.mark.parametrize("labels", ["inferred", None])
def test_files_are_those_of_keras_in_its_order(folder, labels, follow_links):
    paths, numbers, names = listed_by_keras(folder, labels, shuffle=False, follow_links=follow_links)
    images = image_dataset_from_directory(folder, labels, follow_links=follow_links)
    assert (images.file_paths, images.class_names) == (paths, names or [])
    np.testing.assert_array_equal(images.labels, numbers)


def test_a_seed_holds_out_the_images_that_keras_does(folder):
    paths, _, _ = listed_by_keras(folder, None, shuffle=True, seed=1337)
    held_out, _ = dataset_utils.get_training_or_validation_split(paths, None, 0.3, "validation")
    images = image_dataset_from_directory(folder, None, seed=1337, validation_split=0.3, subset="validation")
    assert sorted(images.file_paths) == sorted(held_out)


def test_predict_follows_file_paths_and_a_seed_decides_the_shuffle(folder):
    def shades(seed):
        return image_dataset_from_directory(folder, None, image_size=1, color_mode="grayscale", seed=seed)

    same = tahr.Sequential([tahr.Input((1, 1, 1)), tahr.layers.Flatten()])
    wanted = [NAMES.index(path[len(folder) + 1 :]) for path in shades(None).file_paths]
    assert same.predict(shades(None), verbose=0).ravel().tolist() == wanted
    first, again, other = (next(iter(shades(seed))).ravel().tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_given_labels_take_the_form_of_their_mode(folder):
    labels = np.arange(len(NAMES)) % 2
    assert image_dataset_from_directory(folder, labels, "binary").labels.tolist() == labels[:, None].tolist()
    for options, message in [({"label_mode": "binary"}, "0 or 1"), ({"batch_size": None}, "batch_size")]:
        with pytest.raises(ValueError, match=message):
            image_dataset_from_directory(folder, labels * 2, **options)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("BMP", mode, {}) for mode in ("L", "P", "RGB", "RGBA")),
        ("GIF", "L", {"interlace": False}),
        ("GIF", "P", {"transparency": 3}),
        ("GIF", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (17, 19))]}),
    ],
)
def test_pixels_are_those_of_pillow(kind, mode, options, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(19, 17, 3), dtype="uint8")
    Image.fromarray(pixels).convert(mode).save(path := tmp_path / "misnamed.png", kind, **options)
    with Image.open(path) as image:
        np.testing.assert_array_equal(tahr.utils.read_image(path, "rgba"), image.convert("RGBA"))


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"])
def test_files_and_the_layer_are_resized_as_in_keras(interpolation, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(13, 3, 3), dtype="uint8")
    Image.fromarray(pixels).save(tmp_path / "a.png")
    batch = pixels[None].astype("float32")
    (mixed,) = image_dataset_from_directory(tmp_path, None, image_size=(5, 8), interpolation=interpolation)
    np.testing.assert_allclose(mixed, keras.ops.image.resize(batch, (5, 8), interpolation), atol=1e-3)
    larger = tahr.layers.UpSampling2D((2, 3), interpolation=interpolation)(batch)
    np.testing.assert_allclose(larger, keras.ops.image.resize(batch, (26, 9), interpolation), atol=1e-3)

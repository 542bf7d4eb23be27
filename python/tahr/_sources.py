"""Images and bucketed sequences as sources of batches. C++ reads them, so Python's lock isn't held meanwhile."""

import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from tahr import _core
from tahr._bound import Array, as_array
from tahr._data import Batches
from tahr._tables import TableOptions, checked
from tahr._typing import Unpack

Path: TypeAlias = str | os.PathLike[str]
ImageList: TypeAlias = tuple[list[str], Array | None, list[str]]


class FiniteBatches(Batches):
    """For `fit`, `evaluate` and `predict`. Looping over it gives `x` or `(x, y)` for each batch."""

    def __init__(self, handle: _core.Handle) -> None:
        self._bind(handle)
        self._passes = itertools.count()

    def __len__(self) -> int:
        return int(_core.sources.count(self))

    def __iter__(self) -> Iterator[Any]:
        reader = _core.dataset.open(_core.sources.as_dataset(self), next(self._passes), _core.dataset.next_seed())
        while (batch := _core.dataset.read(reader)) is not None:
            x, y = batch[:2]
            yield (x[0], y[0]) if y else x[0]


class ImageOptions(TypedDict, total=False):
    batch_size: int
    image_size: int | Sequence[int]
    color_mode: str
    interpolation: str
    crop_to_aspect_ratio: bool
    crop_size: Sequence[int]
    random_crop: bool
    horizontal_flip: bool
    vertical_flip: bool
    shuffle: bool
    workers: int


class ImageBatches(FiniteBatches):
    """Image files as float32 batches, from 0 to 255, with their labels."""

    def __init__(self, images: ImageList, options: ImageOptions, seed: int | None) -> None:
        for unknown in options.keys() - ImageOptions.__annotations__.keys():
            raise TypeError(f"Unknown option '{unknown}'. Those for images are {list(ImageOptions.__annotations__)}.")
        if options.get("batch_size", 1) is None:
            raise ValueError("Images always come in batches. Give batch_size=1 in place of None.")
        size = options.get("image_size")
        square = {"image_size": (size, size)} if isinstance(size, int) else {}
        super().__init__(_core.sources.images(images, {**options, **square, "seed": seed}))
        self.file_paths, self.labels, self.class_names = images


def _split_as_keras(images: ImageList, share: float, seed: int) -> list[ImageList]:
    """So a model that Keras trained is validated on images that it hasn't seen."""
    paths, labels, names = images
    held_out = int(share * len(paths))
    if not 0 < held_out < len(paths):
        raise ValueError(f"A validation_split of {share} leaves none of the {len(paths)} images on one side.")
    parts = np.split(np.random.RandomState(seed).permutation(len(paths)), [-held_out])
    return [
        ([paths[row] for row in rows], None if labels is None else labels[rows], names) for rows in map(np.sort, parts)
    ]


def _subsets(
    images: ImageList, share: float | None, subset: str | None, seed: int | None, options: ImageOptions
) -> Any:
    if not share and not subset:
        return ImageBatches(images, options, seed)
    if not share or subset not in ("training", "validation", "both"):
        raise ValueError(
            "Expected both a validation_split and a subset ('training', 'validation' or 'both'), "
            f"and got {share} and {subset!r}."
        )
    training, validation = _core.sources.split(images, share) if seed is None else _split_as_keras(images, share, seed)
    plain = options | {"shuffle": False, "random_crop": False, "horizontal_flip": False, "vertical_flip": False}
    both = ImageBatches(training, options, seed), ImageBatches(validation, plain, seed)
    return both if subset == "both" else both[subset == "validation"]


def _given_labels(labels: Any, mode: str, count: int) -> tuple[Array, list[str]]:
    """In the form that `mode` asks for, with the names of their classes."""
    if mode not in ("int", "categorical", "binary"):
        raise ValueError(f"Expected 'int', 'categorical', 'binary' or None as label_mode, and got {mode!r}.")
    given = np.array(as_array(labels), ndmin=1)
    if len(given) != count:
        raise ValueError(f"Expected a label for each of the {count} images, and got {len(given)}.")
    if given.ndim > 1:
        return given, []
    names = [str(label) for label in np.unique(given)]
    if mode == "int":
        return given, names
    if (given % 1 != 0).any() or given.min() < 0 or (mode == "binary" and given.max() > 1):
        wanted = "0 or 1" if mode == "binary" else "whole numbers from 0"
        raise ValueError(f"Expected {wanted} as {mode} labels, and got {given.min()} to {given.max()}.")
    column = given[:, None]
    return (column if mode == "binary" else column == np.arange(given.max() + 1)).astype(np.float32), names


def image_dataset_from_directory(
    directory: Path,
    labels: Literal["inferred"] | Sequence[Any] | Array | None = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    *,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    pad_to_aspect_ratio: Literal[False] = False,
    data_format: Literal["channels_last"] | None = None,
    verbose: bool = True,
    **options: Unpack[ImageOptions],
) -> Any:
    """The images of a folder, with one subfolder for each class, or with `labels` in the order of `file_paths`.

    A `seed` gives the split that it gives in Keras, and decides the order, the crops and the flips. The validation
    subset is never shuffled, flipped or cropped at random.
    """
    if pad_to_aspect_ratio or data_format not in (None, "channels_last"):
        option = "pad_to_aspect_ratio" if pad_to_aspect_ratio else "data_format"
        raise ValueError(f"tahr's images fill their size, and have their channels last. Leave out '{option}'.")
    inferred = isinstance(labels, str)
    if inferred and labels != "inferred":
        raise ValueError(f"Expected 'inferred', None or a label for each image as labels, and got {labels!r}.")
    mode = label_mode if inferred else None
    paths, found, names = _core.sources.list_folder(os.fspath(directory), mode, class_names, follow_links)
    if labels is not None and label_mode and not inferred:
        found, given_names = _given_labels(labels, label_mode, len(paths))
        names = names or given_names
    if verbose and _core.job.rank() == 0:
        print(f"Found {len(paths)} images" + (f" in {len(names)} classes." if names else "."), file=sys.stderr)
    return _subsets((paths, found, names), validation_split, subset, seed, options)


def image_dataset_from_table(
    path: Path,
    path_column: str,
    label_column: str | None = None,
    *,
    folder: Path = "",
    suffix: str = "",
    label_separator: str = "",
    label_mode: str = "int",
    class_names: Sequence[str] | None = None,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    quotes: bool | None = None,
    verbose: int = 1,
    **options: Unpack[ImageOptions],
) -> Any:
    """The images that a CSV or TSV file lists. With a `label_separator`, a row's several labels become multi-hot."""
    labelling = dict(label_separator=label_separator, label_mode=label_mode, class_names=class_names)
    table = checked(TableOptions(header=header, separator=separator, decimal=decimal, quotes=quotes, verbose=verbose))
    keywords = dict(folder=os.fspath(folder), suffix=suffix, table=table, **labelling)
    images = _core.sources.list_table(os.fspath(path), path_column, label_column or "", keywords)
    return _subsets(images, validation_split, subset, seed, options)


def read_image(path: Path, color_mode: str = "rgb") -> Array:
    """A JPEG, PNG, BMP or GIF file as uint8 (height, width, channels)."""
    return np.asarray(_core.sources.read_image(os.fspath(path), color_mode))


def bucketed_batches(
    sequences: Sequence[Any],
    y: Any = None,
    *,
    batch_size: int = 32,
    lengths: Sequence[int] | None = None,
    shuffle: bool = True,
    padding: str = "post",
    value: float = 0.0,
) -> FiniteBatches:
    """Sequences of many lengths, as batches of few shapes. Each has a target in `y`, or one for each step."""
    if y is not None and len(y) != len(sequences):
        raise ValueError(f"Expected a target for each of the {len(sequences)} sequences, and got {len(y)}.")
    targets = [[]] * len(sequences) if y is None else [[target] for target in _of_one_type(y)]
    rows: list[Any] = [([x], target, []) for x, target in zip(_of_one_type(sequences), targets, strict=True)]
    options = dict(batch_size=batch_size, lengths=lengths, shuffle=shuffle, padding=padding, value=value)
    return FiniteBatches(_core.sources.buckets(rows, options))


def _of_one_type(items: Sequence[Any]) -> list[Array]:
    """NumPy gives an empty list, and a list of whole numbers among fractions, a type of its own."""
    arrays = [as_array(item) for item in items]
    dtype = np.result_type(*{array.dtype for array in arrays if array.size} or [np.float32])
    return [array.astype(dtype, copy=False) for array in arrays]

"""Makes the functions of `tahr.applications`, which all take the same kind of options."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, cast

import numpy as np

from tahr import _core
from tahr._tensor import Tensor
from tahr.models import Model

_OPTIONS = """Keras's {name}, with its layer names, so that its weight files fit.

`include_top` ends the model in a classifier of `classes`, with the `classifier_activation`. Without it, `pooling` may
be "avg" or "max". `weights` is None for random ones, "imagenet" for those that Keras has downloaded into its own
folder, or the path of a file. `input_shape` is (height, width, channels), unless an `input_tensor` is given.
MobileNets take `alpha`, a factor on their width. MobileNetV3 also takes `minimalistic` and `dropout_rate`. It,
EfficientNetV2 and ConvNeXt scale pixels from 0 to 255 themselves, unless `include_preprocessing` is False.
"""


class Application(Protocol):
    def __call__(self, *args: Any, **options: Any) -> Model: ...


class Preparation(Protocol):
    def __call__(self, x: Any) -> Any: ...


def application(class_name: str) -> Application:
    def make(
        include_top: bool = True,
        weights: str | os.PathLike[str] | None = "imagenet",
        *,
        input_tensor: Tensor | None = None,
        input_shape: Sequence[int | None] | None = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: str | None = "softmax",
        name: str | None = None,
        alpha: float | None = None,
        minimalistic: bool | None = None,
        dropout_rate: float | None = None,
        include_preprocessing: bool | None = None,
    ) -> Model:
        options = dict(locals())
        path = None if weights is None else os.fspath(weights)
        return cast(Model, _core.applications.make(class_name, path, classifier_activation or "linear", options))

    def make_mobile(
        input_shape: Sequence[int | None] | None = None, alpha: float | None = None, **options: Any
    ) -> Model:
        return make(input_shape=input_shape, alpha=alpha, **options)

    # In Keras, a MobileNet's first arguments are other ones.
    made: Any = make_mobile if class_name.startswith("MobileNet") else make
    made.__name__ = made.__qualname__ = class_name
    made.__module__, made.__doc__ = "tahr.applications", _OPTIONS.format(name=class_name)
    return cast(Application, made)


def preparation(mode: str | None) -> Preparation:
    def preprocess_input(x: Any) -> Any:
        """Brings `x`, RGB pixels from 0 to 255, into the form that the ImageNet weights expect."""
        if mode is None:
            return x
        prepared = _core.applications.preprocess_input(x, mode)
        return prepared if isinstance(x, Tensor) else np.array(prepared)

    return preprocess_input

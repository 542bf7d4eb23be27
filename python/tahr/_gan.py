"""Generative adversarial networks."""

import os
from collections.abc import Mapping
from typing import Any

from tahr import _core, saving
from tahr._bound import Array
from tahr._typing import Self
from tahr.models import Model
from tahr.optimizers import Optimizer


class Gan(Model):
    """A generator and a discriminator that `fit` trains against each other, both in one step. It comes compiled.

    The generator takes normal noise, and the discriminator gives a score that is higher for real samples. If each has a
    second input, that gets the labels: `fit(images, labels)`. `loss` is "non_saturating", "hinge" or "wasserstein",
    which has a `gradient_penalty` of 10 by default. Each optimizer is by default `Adam(2e-4, beta_1=0.5)`.
    """

    generator: Model
    discriminator: Model

    def __init__(
        self,
        generator: Model,
        discriminator: Model,
        generator_optimizer: Any = None,
        discriminator_optimizer: Any = None,
        loss: str = "non_saturating",
        gradient_penalty: float | None = None,
        discriminator_steps: int = 1,
        seed: int | None = None,
        name: str | None = None,
    ) -> None:
        if self._overrides("call", "train_step", "test_step"):
            raise TypeError("A Gan's steps can't be overridden. For a step of your own, subclass Model.")
        options = {
            "generator_optimizer": generator_optimizer,
            "discriminator_optimizer": discriminator_optimizer,
            "loss": loss,
            "gradient_penalty": gradient_penalty,
            "discriminator_steps": discriminator_steps,
            "seed": seed,
            "name": name,
        }
        self._bind(_core.gan.make(generator, discriminator, options))

    def _bind(self, handle: Any) -> None:
        super()._bind(handle)
        vars(self).update(_core.layer.sublayers(handle))

    @property
    def generator_optimizer(self) -> Optimizer:
        """The optimizer that trains the generator."""
        return _core.gan.optimizers(self)[0]

    @property
    def discriminator_optimizer(self) -> Optimizer:
        """The optimizer that trains the discriminator."""
        return _core.gan.optimizers(self)[1]

    def sample(self, count: int | None = None, labels: Any = None, seed: int | None = None) -> Array:
        """So many new samples, or one for each label. The same seed gives the same noise."""
        if (count is None) == (labels is None):
            raise ValueError("sample needs either a count or labels.")
        samples: Array = (
            _core.gan.sample(self, count, seed) if labels is None else _core.gan.sample_for(self, labels, seed)
        )
        return samples

    def save(self, filepath: str | os.PathLike[str], overwrite: bool = True, include_optimizer: bool = True) -> None:
        """Writes a ".keras" checkpoint: both networks, both optimizers and the random state."""
        if not include_optimizer:
            return super().save(filepath, overwrite, False)
        _core.gan.save(self, saving.writable(filepath, overwrite))

    @classmethod
    def load(cls, filepath: str | os.PathLike[str], custom_objects: Mapping[str, Any] | None = None) -> Self:
        """Opens what `save` wrote. Training on from there equals not having stopped."""
        gan = saving.load_model(filepath, custom_objects)
        _core.gan.restore(gan, os.fspath(filepath))
        return gan  # type: ignore[return-value]


Model._built_in_classes["layer", "Gan"] = Gan

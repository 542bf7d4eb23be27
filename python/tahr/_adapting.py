"""The layers that learn from data before training, with `adapt`."""

import math
import os
import pathlib
from typing import Any

import numpy as np

from tahr import _core, _data, _texts
from tahr._layer import Layer


def _all_rows(data: Any) -> Any:
    """An array is itself, and a source of batches gives its inputs, joined."""
    if not _data.is_source(data):
        return data
    batches = (data[index] for index in range(len(data))) if not hasattr(data, "__iter__") else data
    return np.concatenate([np.asarray(batch[0] if isinstance(batch, tuple) else batch) for batch in batches])


class _Adapting(Layer):
    def adapt(self, data: Any) -> None:
        """Learns from an array, or from all the batches of a source that ends."""
        self._adapt(_all_rows(data))
        self.finalize_state()

    def _adapt(self, rows: Any) -> None:
        _core.layer.adapt(self._body or self, rows)

    def finalize_state(self) -> None:
        """Runs after `adapt`, for a subclass."""


class Normalization(_Adapting, built_in="Normalization"):
    """`(x - mean) / sqrt(variance)`, with statistics that are given, or that `adapt` finds."""


class Discretization(_Adapting, built_in="Discretization"):
    """Gives each number its bin. The `bin_boundaries` are given, or `adapt` finds `num_bins` equally full bins."""


def _tokens(vocabulary: Any, is_text: bool) -> list[Any]:
    """From a list, or from the path of a file with one on each line."""
    if isinstance(vocabulary, str | os.PathLike):
        lines = pathlib.Path(vocabulary).read_text("utf-8-sig").removesuffix("\n").split("\n")
        return lines if is_text else [int(line) for line in lines if line.strip()]
    texts = _texts.as_texts(vocabulary)
    return list(np.asarray(vocabulary if texts is None else texts).ravel().tolist())


class _Lookup(_Adapting):
    @classmethod
    def _arguments(cls, options: Any) -> dict[str, Any]:
        if options.get("vocabulary") is not None:
            options = {**options, "vocabulary": _tokens(options["vocabulary"], cls._built_in == "StringLookup")}
        return super()._arguments(options)

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        """The value at each place, with or without the mask's and the unknown ones."""
        return list(_core.lookup.vocabulary(self._body or self, include_special_tokens))

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """From a list, or from the path of a file with a value on each line."""
        tokens = _tokens(vocabulary, self._built_in == "StringLookup")
        _core.lookup.set_vocabulary(self._body or self, tokens, idf_weights)

    def vocabulary_size(self) -> int:
        """The number of places, special ones included."""
        return len(self.get_vocabulary())


class IntegerLookup(_Lookup, built_in="IntegerLookup"):
    """Gives each whole number its place in a `vocabulary`, which is given or which `adapt` finds."""


class StringLookup(_Lookup, built_in="StringLookup"):
    """Gives each text its place in a `vocabulary`, which is given or which `adapt` finds. In a model, it follows an
    `Input` with the dtype "string". With `invert`, it turns arrays of places into text, outside a model."""

    def _adapt(self, rows: Any) -> None:
        texts = _texts.as_texts(rows)
        if texts is None:
            raise TypeError(f"'{self.name}' adapts to text, and got none. For numbers, use an IntegerLookup.")
        _core.lookup.adapt(self._body or self, list(texts.flat), math.prod(texts.shape[1:]))

    def _call_built_in(self, native: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.invert or not args or (hasattr(args[0], "_handle") and _core.tensor.is_symbolic(args[0])):
            return super()._call_built_in(native, args, kwargs)
        places, tokens = np.asarray(args[0]), np.array([*self.get_vocabulary(), self.oov_token])
        return tokens[np.where((places >= 0) & (places < len(tokens)), places, -1)]

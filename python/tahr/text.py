"""Text and labels as numbers. Both are made on the host, before a model, and can be saved with it."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from tahr import _core
from tahr._bound import Array, wrong_type
from tahr._core import Handle
from tahr._tables import TableOptions, checked
from tahr._typing import Self, Unpack

if TYPE_CHECKING:
    from tahr.models import Model


def _strings(given: Any, what: str, allow_numbers: bool = False) -> list[str]:
    """From a list, an array or a column of a data frame. Each row may be a list of one."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise wrong_type(f"a list of {what}s", given)
    rows = given.to_numpy() if hasattr(given, "to_numpy") else given
    found = []
    for index, row in enumerate(rows.tolist() if hasattr(rows, "tolist") else rows):
        item = row[0] if isinstance(row, list | tuple) and len(row) == 1 else row
        if isinstance(item, bytes):
            item = item.decode()
        if not isinstance(item, str) and not (allow_numbers and isinstance(item, numbers.Integral)):
            raise wrong_type(f"a string as {what} {index}", item)
        found.append(str(item))
    return found


class TextVectorization:
    """Turns text into token ids, or into a column for each token. On ASCII text it gives what Keras's layer gives, and
    case, punctuation and spaces are Unicode's. It is not a layer: call it on the texts, and give a model the result."""

    _handle: Handle

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for method in {"call", "build", "tokenize", "update_state", "finalize_state"} & vars(cls).keys():
            raise TypeError(f"{cls.__name__}.{method} would never be called. Change the texts before they are given.")

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: str | None = "lower_and_strip_punctuation",
        split: str | None = "whitespace",
        ngrams: int | Sequence[int] | None = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Sequence[str] | None = None,
        idf_weights: Sequence[float] | None = None,
        sparse: bool = False,
        ragged: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
    ) -> None:
        for option, is_unusual in (
            ("sparse", sparse),
            ("ragged", ragged),
            ("encoding", encoding.lower() not in ("utf-8", "utf8")),
        ):
            if is_unusual:
                raise ValueError(f"TextVectorization reads UTF-8 and gives dense arrays. Leave out '{option}'.")
        if callable(standardize) or callable(split):
            raise TypeError("A function can't be saved with a model. Apply it to the texts first, and pass None here.")
        self.name = name
        self._handle = _core.text.vectorizer(
            {
                "max_tokens": max_tokens,
                "standardize": standardize,
                "split": split,
                "ngrams": ngrams,
                "output_mode": {"binary": "multi_hot", "tf-idf": "tf_idf"}.get(output_mode, output_mode),
                "output_sequence_length": output_sequence_length,
                "pad_to_max_tokens": pad_to_max_tokens,
                "vocabulary": None if vocabulary is None else _strings(vocabulary, "token"),
                "idf_weights": idf_weights,
            }
        )

    def adapt(self, data: Iterable[str], batch_size: int | None = None, steps: int | None = None) -> None:
        """Learns the vocabulary: the commonest tokens first. With `steps`, from that many batches of the texts."""
        texts = _strings(data, "text")
        _core.text.adapt(self, texts if steps is None else texts[: steps * (batch_size or 32)])

    def set_vocabulary(self, vocabulary: Sequence[str], idf_weights: Sequence[float] | None = None) -> None:
        """Takes a list of words, in place of `adapt`."""
        given = {"vocabulary": _strings(vocabulary, "token"), "idf_weights": idf_weights}
        self._handle = _core.text.vectorizer(self.get_config() | given)

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[str]:
        """The word for each id."""
        return list(_core.text.vocabulary(self, include_special_tokens))

    def vocabulary_size(self) -> int:
        """The number of ids."""
        return int(_core.text.vocabulary_size(self))

    def tokenize(self, text: str) -> list[str]:
        """What is looked up for a text."""
        return list(_core.text.tokenize(self, text))

    def __call__(self, inputs: str | Iterable[str]) -> Array:
        """A row for each text. A single string gives its row alone."""
        if isinstance(inputs, str):
            return self([inputs])[0]
        return _core.text.vectorize(self, _strings(inputs, "text"))

    def get_config(self) -> dict[str, Any]:
        """The arguments that make another like this one."""
        return dict(_core.text.config(self))

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Makes one from what `get_config` gave."""
        return cls(**config)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_config, (self.get_config(),)


class LabelEncoder:
    """Numbers the distinct labels from 0, in sorted order."""

    _handle: Handle

    def __init__(self, labels: Iterable[str | int]) -> None:
        self._handle = _core.text.label_encoder(_strings(labels, "label", allow_numbers=True), None, False)

    @property
    def classes(self) -> list[str]:
        """The name for each label."""
        return list(_core.text.classes(self))

    def encode(self, labels: Iterable[str | int]) -> Array:
        """A label that isn't a class is an error."""
        return _core.text.encode(self, _strings(labels, "label", allow_numbers=True))

    def decode(self, ids_or_scores: Any) -> list[str]:
        """The names for ids, or for what `predict` gives. One from `attached_label_encoder` knows logits from
        probabilities, and joins a row's several labels by "|"."""
        return list(_core.text.decode(self, ids_or_scores))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.classes,), _core.text.score_kind(self)

    def __setstate__(self, score_kind: Sequence[Any]) -> None:
        self._handle = _core.text.label_encoder(self.classes, *score_kind)


def read_labelled_text(
    path: str | os.PathLike[str],
    text_column: str = "",
    label_column: str = "",
    shuffle_seed: int | None = None,
    *,
    exact_labels: bool = False,
    **table: Unpack[TableOptions],
) -> tuple[list[str], list[str]]:
    """The texts and the labels of a CSV or TSV file. "Spam" beside "spam" is an error without `exact_labels`."""
    texts, labels = _core.text.read(
        os.fspath(path), text_column, label_column, shuffle_seed, exact_labels, checked(table)
    )
    return texts, labels


def attach(model: "Model", *parts: TextVectorization | LabelEncoder) -> None:
    """Stores a copy of a vocabulary or of class names in the model, so that its file holds them."""
    for part in parts:
        if not isinstance(part, TextVectorization | LabelEncoder):
            raise wrong_type("a TextVectorization or a LabelEncoder", part)
        (_core.text.attach_labels if isinstance(part, LabelEncoder) else _core.text.attach_vectorizer)(model, part)


def attached_text_vectorization(model: "Model") -> TextVectorization | None:
    """The vectorizer that is saved with the model, or None."""
    return _holding(TextVectorization(), _core.text.attached_vectorizer(model))


def attached_label_encoder(model: "Model", output: str = "") -> LabelEncoder | None:
    """It decodes by the kind of scores that the model gives, or that its `output` of that name gives."""
    return _holding(object.__new__(LabelEncoder), _core.text.attached_labels(model, output))


_Held = TypeVar("_Held", TextVectorization, LabelEncoder)


def _holding(made: _Held, handle: Handle | None) -> _Held | None:
    if handle is None:
        return None
    made._handle = handle
    return made

"""Pictures of models."""

import os
import pathlib
import shutil
import subprocess
from typing import Any

from tahr import _core


def model_to_dot(
    model: Any,
    show_shapes: bool = False,
    show_dtype: bool = False,
    show_layer_names: bool = True,
    rankdir: str = "TB",
    expand_nested: bool = False,
    show_layer_activations: bool = False,
    show_trainable: bool = False,
) -> str:
    """A built model's layers and their connections, as text for Graphviz. `rankdir` is "TB" or "LR", and
    `expand_nested` opens up inner models. Each `show_` option adds a line to the boxes."""
    return str(_core.model.dot(model, dict(locals())))


class Picture:
    """What `plot_model` wrote. A notebook shows it."""

    def __init__(self, suffix: str, content: bytes) -> None:
        self._suffix, self._content = suffix, content

    def _repr_png_(self) -> bytes | None:
        return self._content if self._suffix == "png" else None

    def _repr_svg_(self) -> str | None:
        return self._content.decode() if self._suffix == "svg" else None


def plot_model(
    model: Any,
    to_file: str | os.PathLike[str] = "model.png",
    show_shapes: bool = False,
    show_dtype: bool = False,
    show_layer_names: bool = False,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 200,
    show_layer_activations: bool = False,
    show_trainable: bool = False,
) -> Picture:
    """Draws a built model into `to_file`, with the options of `model_to_dot`. A .png, .jpg, .svg or .pdf file needs
    Graphviz's program `dot`. A .dot or .gv file is the text for it."""
    suffix = pathlib.Path(to_file).suffix[1:].lower()
    if suffix not in ("png", "jpg", "jpeg", "svg", "pdf", "dot", "gv"):
        raise ValueError(f"Expected '{to_file}' to end in .png, .jpg, .svg, .pdf, .dot or .gv.")
    content = model_to_dot(
        model, show_shapes, show_dtype, show_layer_names, rankdir, expand_nested, show_layer_activations, show_trainable
    ).encode()
    if suffix not in ("dot", "gv"):
        program = shutil.which("dot")
        if program is None:
            raise FileNotFoundError(f"Drawing a .{suffix} file needs Graphviz. Install it, or write a .dot file.")
        size = [] if suffix in ("svg", "pdf") else [f"-Gdpi={int(dpi)}"]
        content = subprocess.run(
            [program, f"-T{suffix}", *size], input=content, stdout=subprocess.PIPE, check=True
        ).stdout
    _core.saving.write_file(os.fspath(to_file), content)
    return Picture(suffix, content)

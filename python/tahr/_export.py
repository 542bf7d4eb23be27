"""Writes a model for programs that don't have its code."""

import contextlib
import os
import pathlib
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from tahr import _core, _tree, saving
from tahr._adopting import Adopted, Adopter, runs_on_tahr
from tahr._bound import dtype_name, wrong_type
from tahr._calls import is_shape
from tahr._keras import from_keras, library_of
from tahr._keras_audit import compiled_objects
from tahr._tensor import Tensor, is_tensor_like
from tahr.errors import FileError, InputError
from tahr.layers import Input
from tahr.models import Model

Functions: TypeAlias = Mapping[str, tuple[Callable[..., Any], Sequence[Any]]]


def export(
    model: Any,
    filepath: saving.Path,
    *,
    inputs: Any = None,
    functions: Functions | None = None,
    batch_size: int | None = None,
    length: int | None = None,
) -> None:
    """Writes a tahr or a Keras model. The ending chooses the format: ".keras", ".onnx", or ".mlir" for StableHLO.

    A .keras file has the graphs of the model's own code, so that C++ opens it and trains on, and Keras opens it too.
    `functions` adds others to it: each name has a function of tensors, and a list with an `Input` for each argument.
    `inputs` is what a subclassed model takes, as `Input`s or as data. For the other formats it also gives the shapes.
    `batch_size` and `length` fix the sizes that the model leaves open, which StableHLO needs.
    """
    path = os.fspath(filepath)
    ending = pathlib.Path(path).suffix.lower()
    if ending not in (".keras", ".onnx", ".mlir"):
        raise FileError(f"Can't tell which format to export to '{path}'. End the name in .keras, .onnx or .mlir.")
    if ending == ".keras" and (batch_size, length) != (None, None):
        raise InputError("A .keras file keeps its sizes open. Leave out batch_size and length.")
    if ending != ".keras" and functions:
        raise InputError("Only a .keras file holds functions. Export a model that calls the function instead.")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        # Tracing tries sizes that Keras has advice on, and loading speaks of the metrics itself.
        warnings.filterwarnings("ignore", module=r"keras\b")
        warnings.filterwarnings("ignore", "The metric .* isn't computed")
        plain = pathlib.Path(folder, "model.keras")
        own = _adopted(model, plain, bool(functions)) if runs_on_tahr(model) else from_keras(model)
        _show_inputs(own, inputs)
        if ending != ".keras":
            shapes = [] if inputs is None else [tuple(each.shape) for each in _tensors(inputs)]
            _core.shipping.export(own, path, batch_size, length, shapes)
            return
        if functions and own is not model and not isinstance(own, Adopted):
            raise InputError("A function of Keras's tensors can be exported only with KERAS_BACKEND=tahr.")
        for name, described in (functions or {}).items():
            _add_function(own, name, described)
        if not plain.exists():
            saving.save_for_code(own, plain)
        _core.shipping.add_graphs(own, os.fspath(plain), path)


def _adopted(model: Any, path: pathlib.Path, is_whole: bool) -> Model:
    """Has Keras write its file, and opens that with Keras's own layers in the place of those that tahr lacks."""
    if not model.built:
        raise InputError(f"The Keras model '{model.name}' isn't built. Give it an Input, or call it on some data.")
    adopter = Adopter(library_of(model), {}, {})
    functions, makers = adopter.functions(model, compiled_objects(model)), adopter.replacements(model, is_whole)
    try:
        model.save(path)
    except (NotImplementedError, TypeError):
        # A layer has no config, so Keras couldn't open the model in any case.
        adopter.save(model, os.fspath(path))
    try:
        return _with_seeds_of(model, saving.load_model(path, functions, replacements=makers))
    except FileError:
        if is_whole:
            raise
    # Its graph has an op or a call that tahr can't read.
    return _adopted(model, path, True)


def _with_seeds_of(original: Any, copy: Any) -> Any:
    """Keras's file lacks the random state, with which training goes on as it would have."""
    if isinstance(copy, Adopted):
        return copy
    if isinstance(copy, Model):
        inside = {layer.name: layer for layer in getattr(original, "layers", ())}
        for layer in copy.layers:
            if layer.name in inside:
                _with_seeds_of(inside[layer.name], layer)
        return copy
    seeds = [[each for each in layer.variables if each.dtype == "uint32"] for layer in (original, copy)]
    if len(seeds[0]) == len(seeds[1]):
        for theirs, own in zip(*seeds, strict=True):
            own.assign(theirs.numpy())
    return copy


def _tensors(structure: Any) -> list[Any]:
    return list(_tree.split(structure, lambda node: hasattr(node, "shape"))[0])


def _dtype(described: Any) -> str:
    name = dtype_name(described.dtype)
    is_data = not isinstance(described.dtype, str)
    return name.replace("64", "32") if is_data else name


def _show_inputs(model: Model, inputs: Any) -> None:
    """A subclass knows of its inputs only what it has been called with."""
    if _core.model.has_graph(model):
        return
    original = model.original if isinstance(model, Adopted) else None
    described = getattr(original, "_functional", None) or original
    if declared := getattr(described, "_inputs", None):
        _core.shipping.name_ends(model, [each.name for each in declared], list(getattr(described, "output_names", [])))
        inputs = getattr(described, "_inputs_struct", declared) if inputs is None else inputs
    if inputs is None and (built := list((getattr(original, "_build_shapes_dict", None) or {}).values())):
        shapes, template = _tree.split(built[0], is_shape)
        inputs = _tree.join(template, [Input(tuple(shape[1:])) for shape in shapes])
    if inputs is not None:
        given, template = _tree.split(inputs, lambda node: hasattr(node, "shape"))
        model(_tree.join(template, [Input(tuple(each.shape[1:]), dtype=_dtype(each)) for each in given]))


@contextlib.contextmanager
def _own_weights(model: Model) -> Iterator[None]:
    """Inside, the code of an adopted Keras model reads the weights that the file will have."""
    with model._on_copies() if isinstance(model, Adopted) else contextlib.nullcontext():
        yield


def _add_function(model: Model, name: str, described: Any) -> None:
    if not (isinstance(described, tuple) and len(described) == 2 and callable(described[0])):
        raise wrong_type(f"a function and the list of its Inputs as '{name}'", described)
    function, arguments = described

    def body(tensors: list[Tensor]) -> dict[str, Any]:
        with _own_weights(model):
            results = function(*tensors)
        if isinstance(results, Mapping):
            return dict(results)
        return {str(index): each for index, each in enumerate(_tree.split(results, is_tensor_like)[0])}

    _core.shipping.add_function(model, name, body, list(map(_dtype, arguments)), [each.shape for each in arguments])

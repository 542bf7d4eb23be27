"""Carries the arguments of a Python layer's `call` through C++, as its tensors and a template of the rest."""

import contextlib
import inspect
import threading
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tahr import _core, _tree
from tahr._bound import takes_any_keyword, to_json, wrong_type
from tahr._declared import OPS
from tahr._input_spec import require_fit, require_tensors_fit
from tahr._tensor import Operand, Tensor, as_tensor, is_tensor_like
from tahr.errors import Error

if TYPE_CHECKING:
    from tahr._layer import Layer

# The key of a layer's config under which its templates are stored, and a tensor's place in those.
STORED_CALLS = "tahr_calls"
_MARK = "__tensor__"
# Among them, says that the model holds the ops which the layer's own `__call__` applied.
_APPLIED = "applied"


def is_shape(node: Any) -> bool:
    return isinstance(node, list | tuple) and not any(isinstance(size, list | tuple | Mapping) for size in node)


def shapes_of(tree: Any) -> list[Any]:
    return _tree.split(tree, is_shape)[0]


def _is_input(value: Any) -> bool:
    return isinstance(value, Operand) or (is_tensor_like(value) and getattr(value, "ndim", 1) > 0)


def template_of(positional: Any, keywords: Any) -> Any:
    """From a call's options. None if its caller gave only tensors."""
    return None if positional is None else (tuple(positional), keywords or {})


class _Direct(threading.local):
    # Whether C++ has begun the call, and the layer's own `__call__` is running inside it.
    is_inside = False
    is_running = False


class Calls:
    """What a layer's tensors stand for. A template is `(args, kwargs)` with a mark in place of each tensor."""

    def __init__(self, layer_class: type["Layer"]) -> None:
        self.parameters = dict(list(inspect.signature(layer_class.call).parameters.items())[1:])
        self.build_parameters = list(inspect.signature(layer_class.build).parameters)[1:]
        self.computes_mask = layer_class._overrides("compute_mask")
        # For a caller that gives only tensors, such as a step: how a subclassed model nests so many.
        self.recorded: dict[int, Any] = {}
        self.outputs: Any = _tree.LEAF
        self.has_own_entry = layer_class._overrides("__call__")
        self.has_own_call = layer_class.call.__qualname__ not in ("Layer.call", "Model.call")
        self.is_applied = False
        self.has_run = False
        takes_keywords = takes_any_keyword(self.parameters)
        self.collects_training = takes_keywords and "training" not in self.parameters and self.has_own_call
        self._direct = _Direct()

    def enter(self, layer: "Layer", args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        named = dict(zip(self.parameters, args[1:] and args, strict=False))
        if "training" in named:
            args, kwargs = args[:1], dict(list(named.items())[1:]) | kwargs
        options: dict[str, Any] = {"training": kwargs.pop("training", None)}
        if self.collects_training and options["training"] is not None:
            kwargs["training"] = options["training"]
        if "mask" not in self.parameters and (mask := kwargs.pop("mask", None)) is not None:
            options["mask"] = mask if isinstance(mask, list | tuple) else [mask]
        inputs, template = _tree.split((args, kwargs), _is_input)
        if not inputs:
            raise wrong_type(f"a tensor or an array as the input of '{layer.name}'", args[0] if args else None)
        options["positional"], options["keywords"] = template
        is_inside = self._direct.is_inside
        with self._setting(is_inside=False):
            if is_inside:
                for index, each in enumerate(options.get("mask", ())):
                    inputs[index] = _core.tensor.with_mask(inputs[index], each)
            outputs = (_core.layer.call_body if is_inside else _core.layer.call)(layer, inputs, options)
        if any(isinstance(x, Tensor) and _core.tensor.is_symbolic(x) for x in inputs):
            self.is_applied = True
        if _core.layer.is_model(layer) and len(args) == 1 and not kwargs:
            self.recorded.setdefault(len(inputs), template)
        return _tree.join(self.outputs, outputs)

    @contextlib.contextmanager
    def _setting(self, **values: Any) -> Iterator[None]:
        outer = {name: getattr(self._direct, name) for name in values}
        vars(self._direct).update(values)
        try:
            yield
        finally:
            vars(self._direct).update(outer)

    @property
    def is_running(self) -> bool:
        return self._direct.is_running

    def arguments(self, values: list[Any], template: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return _tree.join(template or self.recorded.get(len(values)) or self._usual(len(values)), values)

    def _usual(self, count: int) -> Any:
        """One tensor for each parameter, or else all in one list."""
        required = [p for p in self.parameters.values() if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
        leaves = [_tree.LEAF] * count
        return (tuple(leaves) if count in (1, len(required)) else (leaves,)), {}

    def stored(self) -> list[Any]:
        """The templates that a file must hold, because they aren't the usual ones."""
        marked = [_tree.join(each, [_MARK] * count) for count, each in self.recorded.items()]
        usual = [_tree.join(self._usual(count), [_MARK] * count) for count in self.recorded]
        unusual = [own for own, other in zip(marked, usual, strict=True) if to_json(own) != to_json(other)]
        return unusual + [_APPLIED] * (self.has_own_entry and self.is_applied)

    def restore(self, stored: list[Any]) -> None:
        self.is_applied = _APPLIED in stored
        for each in filter(lambda each: each != _APPLIED, stored):
            marks, (args, kwargs) = _tree.split(each, lambda node: node == _MARK)
            self.recorded[len(marks)] = tuple(args), kwargs

    def build_directly(self, layer: "Layer", shapes: Any) -> None:
        """Has C++ build the layer for shapes that may be nested."""
        flat, structure = _tree.split(shapes, is_shape)
        if isinstance(shapes, Mapping) and len(self._usual(0)[0]) == 1:
            self.recorded.setdefault(len(flat), ((structure,), {}))
        _core.layer.build(layer, flat)

    def build(self, layer: "Layer", shapes: list[Any], template: Any) -> None:
        args, kwargs = self.arguments(shapes, template)
        named = dict(zip(self.parameters, args, strict=False)) | kwargs
        first = next(iter(named.values()))
        if layer.input_spec:
            require_fit(layer.input_spec, [(shape, None) for shape in shapes_of(first)])
        if len(self.build_parameters) == 1:
            asked = self.build_parameters[0].removesuffix("_shape")
            layer.build(named.get(asked, first))
        else:
            layer.build(**{name: named.get(name.removesuffix("_shape")) for name in self.build_parameters})

    def run(self, layer: "Layer", inputs: list[Tensor], training: bool | None, template: Any) -> list[Any]:
        args, kwargs = self.arguments(inputs, template)
        if self.has_own_entry and not self.is_applied and template is None:
            # A Sequential, a wrapper or a step has called the layer from C++.
            with self._setting(is_inside=True):
                result = layer(*args, **kwargs | ({"training": training} if self._entry_takes_training(layer) else {}))
            outputs, self.outputs = _tree.split(result, is_tensor_like)
            return outputs
        first = args[0] if args else next(iter(kwargs.values()))
        if layer.input_spec:
            require_tensors_fit(layer.input_spec, _tree.split(first, _is_input)[0], inputs)
        mask = self._add_context(args, kwargs, first, training)
        try:
            with self._setting(is_running=True):
                result = _call(layer, args, kwargs, first)
                layer._follow_parts()
        except Exception as error:
            _locate(error, layer, inputs)
            raise
        self.has_run = True
        outputs, self.outputs = _tree.split(result, is_tensor_like)
        return self._masked(layer, [as_tensor(x) for x in outputs], first, mask) if layer.supports_masking else outputs

    def _entry_takes_training(self, layer: "Layer") -> bool:
        parameters = inspect.signature(type(layer).__call__).parameters
        has_keywords = takes_any_keyword(parameters)
        return "training" in parameters or (has_keywords and "training" in self.parameters)

    def _add_context(self, args: tuple[Any, ...], kwargs: dict[str, Any], first: Any, training: bool | None) -> Any:
        """Adds `training` and the masks that `call` takes to `kwargs`, and gives the mask of the first argument."""
        if "training" in self.parameters:
            default = self.parameters["training"].default
            unset_value = default is True if self.has_own_call else None
            kwargs["training"] = unset_value if training is None else training
        named = dict(zip(self.parameters, args, strict=False)) | kwargs
        unset = [name for name in list(self.parameters)[len(args) :] if kwargs.get(name) is None]
        for name in unset:
            if name.endswith("_mask") and name.removesuffix("_mask") in named:
                kwargs[name] = _masks_of(named[name.removesuffix("_mask")])
        mask = _masks_of(first) if named.get("mask") is None else named["mask"]
        if "mask" in unset and self.has_own_call:
            kwargs["mask"] = mask
        return mask

    def _masked(self, layer: "Layer", outputs: list[Tensor], first: Any, mask: Any) -> list[Any]:
        masks = _tree.split(layer.compute_mask(first, mask), lambda node: node is None or _is_input(node))[0]
        masks += [None] * (len(outputs) - len(masks))
        keeps = [not self.computes_mask and _core.tensor.mask(x) is not None for x in outputs]
        return [
            x if keep else _core.tensor.with_mask(x, each) for x, keep, each in zip(outputs, keeps, masks, strict=False)
        ]


def _masks_of(value: Any) -> Any:
    """The masks of the tensors in a tree, or None if none has one."""
    tensors, structure = _tree.split(value, _is_input)
    masks = [_core.tensor.mask(tensor) for tensor in tensors]
    return _tree.join(structure, masks) if any(each is not None for each in masks) else None


def _call(layer: "Layer", args: tuple[Any, ...], kwargs: dict[str, Any], first: Any) -> Any:
    try:
        return layer.call(*args, **kwargs)
    except Exception:
        if kwargs.get("mask", ...) is not None or not _core.layer.is_probing():
            raise
    # Shapes are inferred without masks, and this layer counts on one.
    tensors, structure = _tree.split(first, _is_input)
    masks = [OPS["broadcast_to"](True, tensor.shape[:2]) for tensor in tensors]
    return layer.call(*args, **kwargs | {"mask": _tree.join(structure, masks)})


def _locate(error: Exception, layer: "Layer", inputs: list[Tensor]) -> None:
    shapes = " and ".join(str(tensor.shape) for tensor in inputs)
    note = _core.layer.with_none_for_open(f"In '{layer.name}' ({type(layer).__name__}), called on {shapes}.")
    # What `add_note` does, which Python 3.10 lacks.
    vars(error).setdefault("__notes__", []).append(note)
    if isinstance(error, Error):
        error.args = (_core.layer.with_none_for_open(str(error)),)

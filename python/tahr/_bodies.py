"""A subclass of a built-in layer, whose `super().call` runs a built-in layer of its own: its body."""

from typing import TYPE_CHECKING, Any

from tahr import _core
from tahr._bound import from_json, to_json
from tahr._core import Handle
from tahr.errors import InputError

if TYPE_CHECKING:
    from tahr._layer import Layer

# What Keras's built-in layers call on themselves, and C++ doesn't.
INNER_HOOKS = (
    "kernel", "bias", "embeddings", "convolution_op", "inner_loop", "get_initial_state", "_merge_function",
    "_compute_attention", "_compute_attention_mask", "_compute_causal_mask", "_masked_softmax", "_build_attention",
    "_calculate_scores", "_calculate_score_mask", "_apply_scores", "_moments", "_compute_causal_padding",
)  # fmt: skip


def settings_of(native: Any) -> dict[str, Any]:
    """A built-in layer's options, weights and inner layers, by name."""
    weights = {weight.name: weight for weight in _core.layer.own_weights(native)}
    lists = {name: held for name, held in _core.layer.layer_options(native).items() if isinstance(held, list)}
    return dict(_core.layer.config(native) | weights | _core.layer.sublayers(native) | lists)


def is_setting(setting: Any, value: Any) -> bool:
    """Whether `value` is only another spelling of one of those."""
    if setting is value or hasattr(setting, "_handle"):
        return setting is value
    try:
        return _spelling(setting) == _spelling(from_json(to_json(value)))
    except (TypeError, ValueError):
        return False


def _spelling(value: Any) -> Any:
    if isinstance(value, dict) and "class_name" in value:
        return value["config"] if value["class_name"] == "function" else (value["class_name"], value["config"])
    return _spelling(value[0]) if isinstance(value, list) and value and value.count(value[0]) == len(value) else value


def require_not_shadowed(layer: "Layer", body: Handle) -> None:
    """Refuses a subclass that has replaced something which its body computes with."""
    settings = settings_of(body)
    own = vars(layer)
    for name in [*settings.keys() - {"name", "trainable", "dtype", "activity_regularizer"}, *INNER_HOOKS]:
        is_set = name in own and name in settings and name not in layer._body_options.changed
        if layer._overrides(name) or (is_set and not is_setting(settings[name], own[name])):
            raise InputError(
                f"{type(layer).__name__} has a '{name}' of its own, which {layer._built_in}'s call doesn't use in "
                "tahr. Give options to super().__init__, or write the whole call with tahr.ops."
            )


class BodyOptions:
    """What a body was made from."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given
        # The attributes that the body was made anew with.
        self.changed: set[str] = set()


def output_masks(layer: "Layer", body: Handle, inputs: list[Any]) -> list[Any] | None:
    """The masks that the body gives for these inputs. None if it can't take them."""
    # Building the body itself would give the layer weights that its own build left out.
    probed = body if _core.layer.built(body) else layer._create(layer._body_options.given | {"name": layer.name})
    try:
        return list(_core.layer.output_masks(probed, inputs))
    except InputError:
        return None

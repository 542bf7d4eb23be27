"""Classes that are derived from the C++ registries and their options' field tables."""

import functools
import inspect
import json
import pathlib
import re
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from tahr import _core
from tahr._bound import Bound, handle_of, is_own_module, takes_any_keyword, to_json
from tahr._core import Handle
from tahr._typing import Self

_FUNCTION_KINDS = re.compile("Activation|Initializer|Regularizer|Constraint|Schedule")
_DESCRIPTIONS = json.loads(pathlib.Path(__file__).with_name("descriptions.json").read_text())


class Field(NamedTuple):
    name: str
    type: str
    required: bool
    default: Any

    @property
    def shown_default(self) -> Any:
        """An initializer is shown by its name."""
        return self.default["class_name"] if isinstance(self.default, dict) else self.default


class _Signature:
    """Gives `help` and editors a built-in class's options."""

    def __get__(self, instance: object, owner: type["Configured"]) -> inspect.Signature | None:
        if instance is not None or "_built_in" not in vars(owner) or "__init__" in vars(owner):
            return None
        listed = fields(owner._kind, owner._built_in)
        return inspect.Signature(
            [
                inspect.Parameter(
                    field.name,
                    inspect.Parameter.POSITIONAL_OR_KEYWORD,
                    default=inspect.Parameter.empty if field.required else field.shown_default,
                    annotation=field.type,
                )
                for field in listed
            ],
            __validate_parameters__=False,
        )


class Configured(Bound):
    """Something that Keras describes by a class name and a config: a built-in one, or a subclass of yours."""

    # The registered class that this is, or derives from.
    _built_in: ClassVar[str] = ""
    _built_in_classes: ClassVar[dict[tuple[str, str], Any]] = {}
    _keras_module: ClassVar[str]
    # What each base from outside tahr defines.
    _users_definitions: ClassVar[list[Mapping[str, Any]]] = []
    _given: tuple[tuple[Any, ...], dict[str, Any]] = ((), {})
    __signature__ = _Signature()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        if not cls._is_built_in():
            vars(self)["_given"] = (args, kwargs)
        return self

    def __init_subclass__(cls, built_in: str = "", **keywords: Any) -> None:
        cls._users_definitions = [vars(base) for base in cls.__mro__[:-1] if not is_own_module(base.__module__)]
        super().__init_subclass__(**keywords)
        if built_in:
            cls._built_in = built_in
            cls._built_in_classes[cls._kind, built_in] = cls
            if _core.registry.contains(cls._kind, built_in):
                cls.__doc__ = _describe(cls)

    @classmethod
    def _is_built_in(cls) -> bool:
        return "_built_in" in vars(cls)

    @classmethod
    def _overrides(cls, *methods: str) -> bool:
        """Whether a class from outside tahr defines one of these."""
        return any(not names.keys().isdisjoint(methods) for names in cls._users_definitions)

    @classmethod
    def _takes(cls, keyword: str) -> bool:
        """Whether the constructor accepts a keyword."""
        parameters = inspect.signature(cls.__init__).parameters
        return keyword in parameters or takes_any_keyword(parameters)

    @classmethod
    def _options(cls, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """All of a built-in class's arguments, by name."""
        names = [field.name for field in fields(cls._kind, cls._built_in)]
        if len(args) > len(names):
            raise TypeError(f"{cls._built_in} takes up to {len(names)} arguments, and got {len(args)}.")
        options = dict(zip(names, args, strict=False))
        for name in options.keys() & kwargs.keys():
            raise TypeError(f"{cls._built_in} got '{name}' twice: by position and by name.")
        return options | dict(kwargs)

    @classmethod
    def _create(cls, options: Mapping[str, Any]) -> Handle:
        handle: Handle = _core.registry.create(cls._kind, cls._built_in, cls._arguments(options))
        return handle

    @classmethod
    def _arguments(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        types = {field.name: field.type for field in fields(cls._kind, cls._built_in)}
        arguments = {}
        for name, value in options.items():
            try:
                arguments[name] = _argument(types.get(name, ""), value)
            except TypeError as error:
                raise TypeError(f"{cls._built_in}'s option '{name}': {error}") from None
        return arguments

    def get_config(self) -> dict[str, Any]:
        """The arguments that make another like this one."""
        args, kwargs = self._given
        if self._built_in and not self._overrides("__init__"):
            return self._options(args, kwargs)
        parameters = list(inspect.signature(type(self).__init__).parameters.values())[1:]
        names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        return dict(zip(names, args, strict=False)) | kwargs

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Makes one from what `get_config` gave."""
        return cls(**config)

    def _serialize(self) -> dict[str, Any]:
        """Keras's stored form."""
        own = type(self)
        module, registered = (f"keras.{self._keras_module}", None) if self._is_built_in() else (None, own.__name__)
        return {
            "module": module,
            "class_name": self._built_in if self._is_built_in() else own.__name__,
            "config": self.get_config(),
            "registered_name": vars(own).get("_registered_name", registered),
        }


@functools.cache
def fields(kind: str, class_name: str) -> list[Field]:
    """The options of a built-in class."""
    return [Field(*field) for field in _core.registry.fields(kind, class_name)]


def _argument(field_type: str, value: Any) -> Any:
    """A value for JSON, or else a handle."""
    if field_type == "Sequence[Layer]":
        return _core.layer.as_list(value)
    if field_type.startswith("Layer") and value is not None:
        return handle_of("layer", value)
    kind = _FUNCTION_KINDS.search(field_type)
    if kind and callable(value):
        is_built_in_layer = isinstance(value, Bound._kinds["layer"]) and value._is_built_in()  # type: ignore[attr-defined]
        if not is_built_in_layer:
            return _core.function.as_option(handle_of(kind[0].lower(), value))
    to_json(value)
    return value


def derive(base: type[Configured], namespace: dict[str, Any], skip: tuple[str, ...] = ()) -> None:
    """Adds a class to a module for each registered one that the module doesn't define itself."""
    for name in _core.registry.names(base._kind):
        if name not in namespace and name not in skip:
            namespace[name] = type(name, (base,), {"__module__": namespace["__name__"]}, built_in=name)


def _describe(built_in: type[Configured]) -> str:
    """What it does and its arguments, mostly in the words of the C++ headers."""
    written = _DESCRIPTIONS[built_in._kind].get(built_in._built_in, {"summary": "", "options": {}})
    lines = [inspect.cleandoc(built_in.__doc__ or written["summary"]), "", "Arguments:", ""]
    for field in fields(built_in._kind, built_in._built_in):
        declared = f"{field.name}: {field.type}" + ("" if field.required else f" = {field.shown_default!r}")
        lines.append(f"- `{declared}` {written['options'].get(field.name, '')}".rstrip())
    return "\n".join(lines if len(lines) > 4 else lines[:1])


def built_in_class(kind: str, name: str) -> Any:
    """The class for any spelling of a name. An unknown one is an error that suggests the nearest."""
    return Configured._built_in_classes[kind, _core.registry.canonical(kind, name)]

"""`help` says what each public name does, and lists its arguments."""

import inspect
import pathlib
import types

import tahr


def public(module, seen):
    """The functions and classes that the package defines for users, with the classes' members."""
    for name, value in vars(module).items():
        home = getattr(value, "__name__" if inspect.ismodule(value) else "__module__", None) or ""
        if name.startswith("_") or not home.startswith("tahr") or id(value) in seen:
            continue
        seen.add(id(value))
        # A module's plain imports from a private one are for its own use.
        is_helper = inspect.isfunction(value) and "._" in home and f"{name} as {name}" not in inspect.getsource(module)
        if inspect.ismodule(value) and "._" not in home:
            yield from public(value, seen)
        elif callable(value) and not is_helper and name not in ("Calls", "Handle"):
            yield f"{module.__name__}.{name}", value
            for member in dir(value) if inspect.isclass(value) else ():
                held = inspect.getattr_static(value, member)
                if not member.startswith("_") and isinstance(held, types.FunctionType | property | classmethod):
                    yield f"{module.__name__}.{name}.{member}", getattr(value, member)


NAMES = dict(public(tahr, set()))


def test_every_name_says_what_it_does():
    assert len(NAMES) > 1000
    texts = {name: value.__doc__ if inspect.isclass(value) else inspect.getdoc(value) for name, value in NAMES.items()}
    assert [name for name, text in texts.items() if not text or not text.splitlines()[0]] == []


def test_every_function_has_a_signature_and_every_built_in_class_lists_its_options():
    for value in NAMES.values():
        if inspect.isroutine(value):
            inspect.signature(value)
    assert "- `dilation_rate: " in tahr.layers.Conv2D.__doc__
    assert "- `patience: int = 0`" in tahr.callbacks.EarlyStopping.__doc__


def test_the_package_is_typed():
    assert pathlib.Path(tahr.__file__).with_name("py.typed").exists()

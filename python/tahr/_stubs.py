"""Writes type stubs for the modules whose classes and functions are derived from C++. The build runs it.

A stub is the module's source without its bodies, followed by what was derived.
"""

import ast
import inspect
import pathlib
import re
import sys
from types import ModuleType
from typing import Any

from tahr._derived import Configured, fields

_OF_FUNCTIONS = {"tahr.ops", "tahr.ops.image", "tahr.ops.linalg", "tahr.random", "tahr.activations"}


def _annotation(field_type: str) -> str:
    if re.search("Activation|Initializer|Regularizer|Constraint|Schedule|Any", field_type):
        return "Any"
    return field_type.replace("Layer", "tahr.Layer")


def _constructor(derived: Any) -> str:
    parameters = ["self"]
    for field in fields(derived._kind, derived._built_in):
        annotation = _annotation(field.type)
        if field.name == "name" or (field.default is None and not field.required and not annotation.endswith("None")):
            annotation += " | None"
        is_optional = not field.required or "=" in parameters[-1]
        parameters.append(f"{field.name}: {annotation}" + (" = ..." if is_optional else ""))
    if derived._kind == "layer":
        parameters += ["input_shape: Sequence[int | None] = ..."]
    return f"def __init__({', '.join(parameters)}) -> None: ..."


def _declaration(name: str, value: Any) -> str:
    if isinstance(value, type):
        if value.__name__ != name:
            return f"{name} = {value.__name__}"
        return f"class {name}({value.__bases__[0].__name__}):\n    {value.__doc__!r}\n    {_constructor(value)}"
    parameters = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in inspect.signature(value).parameters.values()
    ]
    listed = ", ".join(re.sub(r"^(\**\w+)", r"\1: Any", str(each)).replace("Ellipsis", "...") for each in parameters)
    return f"def {name}({listed}) -> Any:\n    {value.__doc__!r}"


def _written_part(module: ModuleType) -> tuple[list[ast.stmt], set[str]]:
    kept: list[ast.stmt] = []
    names = set()
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            names.add(node.name)
            written = vars(module)[node.name]
            if isinstance(written, type) and "_built_in" in vars(written) and "__init__" not in vars(written):
                node.body += ast.parse(_constructor(written)).body
        elif isinstance(node, ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
            names.add(ast.unparse(node.target))
        elif not isinstance(node, ast.Import):
            continue
        kept.append(node)
    for function in (inner for node in kept for inner in ast.walk(node) if isinstance(inner, ast.FunctionDef)):
        function.body = function.body[:1] if ast.get_docstring(function) else [ast.Expr(ast.Constant(...))]
    return kept, names


def stub(module: ModuleType) -> str:
    kept, written = _written_part(module)
    lines = ["import tahr", "from collections.abc import Sequence", "from typing import Any", *map(ast.unparse, kept)]
    for name, value in vars(module).items():
        if name not in written and not name.startswith("_") and (inspect.isroutine(value) or isinstance(value, type)):
            lines.append(_declaration(name, value))
    return "\n".join(lines) + "\n"


def main() -> None:
    classes = Configured._built_in_classes.values()
    for name in {each.__module__ for each in classes} - {"tahr.models"} | _OF_FUNCTIONS:
        module = sys.modules[name]
        pathlib.Path(inspect.getfile(module)).with_suffix(".pyi").write_text(stub(module))


if __name__ == "__main__":
    main()

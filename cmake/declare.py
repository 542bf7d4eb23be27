"""Derives headers and tables from the ops and primitives that tahr's sources declare.

    python declare.py SOURCE_ROOT OUTPUT_ROOT

`tahr/graph/declare.h` describes the marks that it reads. For each source with ops it writes a header of the same name,
for each room `declared.cpp` with the public functions and their table, and for the primitives the enumeration `Op`.
A file whose text is unchanged is left alone, so that nothing is compiled again.
"""

import argparse
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

NOTICE = "// Written by cmake/declare.py from {}. Edit that instead.\n"
COMMENT = r"(?P<doc>(?:^///.*\n)*)"
PRIMITIVE = re.compile(COMMENT + r"^TAHR_PRIMITIVE\((?P<name>\w+)\)", re.MULTILINE)
OP = re.compile(
    r'^TAHR_KERAS_MODULE\("(?P<module>[\w.]+)"\)|'
    + COMMENT
    + r'^TAHR_OP\((?:"(?P<marks>[^"]*)")?\)\s+(?P<result>\w+)\s+(?P<name>\w+)\((?P<parameters>[^()]*)\)\s*{',
    re.MULTILINE,
)
# The rooms that declare ops, each with the header that converts their arguments.
ROOMS = {"graph": "tahr/graph/op_call.h", "ops": "tahr/ops/seed_argument.h"}
KINDS = {"Tensor": "Tensor", "Tensors": "Tensors"}


@dataclass
class Parameter:
    type: str
    name: str
    default: str | None

    @classmethod
    def parse(cls, text: str) -> "Parameter":
        declaration, _, default = text.partition("=")
        type, _, name = declaration.strip().rpartition(" ")
        return cls(type, name, default.strip() or None)

    @property
    def plain_type(self) -> str:
        return self.type.removeprefix("const ").removesuffix("&")

    @property
    def json_default(self) -> str | None:
        if self.default is None:
            return None
        if self.default.startswith("DType::"):
            return json.dumps(self.default.removeprefix("DType::").lower())
        return "null" if self.default == "{}" else self.default.replace("{", "[").replace("}", "]")


@dataclass
class Op:
    name: str
    result: str
    parameters: list[Parameter]
    doc: str
    module: str
    marks: dict[str, str]

    @property
    def namespace(self) -> str:
        return "tahr::ops::image" if self.module == "image" else "tahr::ops"

    @property
    def is_in_keras(self) -> bool:
        return self.module != "tahr" and self.marks.get("keras") != "none"

    def marked(self, mark: str) -> list[str]:
        return self.marks[mark].split(",") if mark in self.marks else []

    def signature(self, name: str, with_defaults: bool = False) -> str:
        listed = [f"{p.type} {p.name}" + f" = {p.default}" * bool(with_defaults and p.default) for p in self.parameters]
        return f"{self.result} {name}({', '.join(listed)})"

    def describe(self, parameter: Parameter) -> str:
        name = parameter.name.removesuffix("_")
        is_operand = parameter.plain_type in KINDS
        kind = "Pack" if name in self.marked("pack") else KINDS.get(parameter.plain_type, "Plain")
        kind = "Keywords" if name in self.marked("keywords") else kind
        default = "null" if name in self.marked("none") else parameter.json_default
        in_call = name in self.marked("call") or (is_operand and name not in self.marked("config"))
        texts = [quoted(name), quoted(parameter.plain_type), f"Kind::{kind}", quoted(default), json.dumps(in_call)]
        return "{" + ", ".join(texts) + "}"

    def declaration(self) -> str:
        class_name = self.marks.get("class") or "".join(word.capitalize() for word in self.name.split("_"))
        texts = [self.name, class_name, self.module, self.marks.get("alias", ""), self.marks.get("was", "")]
        texts += [self.result, re.sub(r"/// ?", "", self.doc).strip()]
        members = ", ".join([*map(quoted, texts), f"{self.name}_parameters", json.dumps(self.is_in_keras)])
        body = f"return call_with_trees({self.name}_op, definitions::{self.name}, in);"
        return (
            f"constexpr OpParameter {self.name}_parameters[]{{{', '.join(map(self.describe, self.parameters))}}};\n"
            f"constexpr OpDeclaration {self.name}_op{{{members},\n    [](const Tree::List& in) {{ {body} }}}};"
        )

    def public_functions(self) -> list[str]:
        arguments = ", ".join([f"{self.name}_op", f"definitions::{self.name}", *(p.name for p in self.parameters)])
        body = f"{{ return call_op({arguments}); }}"
        return [f"namespace {self.namespace} {{ {self.signature(name)} {body} }}" for name in self.names]

    @property
    def names(self) -> list[str]:
        return [self.name, *self.marked("alias")]


def quoted(text: str | None) -> str:
    return "nullptr" if text is None else json.dumps(text)


def ops_in(source: Path) -> list[Op]:
    text, module, ops = source.read_text(), "numpy", []
    for found in OP.finditer(text):
        if found["module"]:
            module = found["module"]
            continue
        marks = dict(mark.split("=") for mark in (found["marks"] or "").split())
        listed = re.split(r",\s*(?![^{}]*})", " ".join(found["parameters"].split()))
        parameters = [Parameter.parse(each) for each in listed]
        ops.append(Op(found["name"], found["result"], parameters, found["doc"], marks.get("module", module), marks))
    if len(ops) != len(re.findall(r"^TAHR_OP\(", text, re.MULTILINE)):
        sys.exit(f"{source}: a TAHR_OP isn't followed by a function whose defaults are plain literals.")
    return ops


def header(source: str, room: str, ops: list[Op]) -> str:
    parts = [NOTICE.format(source) + f'#pragma once\n\n#include "tahr/{room}/op_types.h"']
    for namespace in dict.fromkeys(op.namespace for op in ops):
        own = [op.doc + op.signature(name, True) + ";" for op in ops if op.namespace == namespace for name in op.names]
        parts.append("\n".join([f"namespace {namespace} {{\n", *own, f"\n}}  // namespace {namespace}"]))
    if linalg := [f"using ops::{op.name};" for op in ops if op.module == "linalg"]:
        parts.append("\n".join(["namespace tahr::ops::linalg {", *linalg, "}  // namespace tahr::ops::linalg"]))
    return "\n\n".join(parts) + "\n"


def table(room: str, headers: list[str], ops: list[Op]) -> str:
    lines = [NOTICE.format(f"tahr/{room}/"), *(f'#include "{each}"' for each in [*headers, ROOMS[room]])]
    lines += ["namespace tahr::ops::definitions {", *(op.signature(op.name) + ";" for op in ops), "}"]
    lines += ["namespace tahr::ops { namespace {", "using Kind = OpParameter::Kind;"]
    lines += [*(op.declaration() for op in ops), "} }", *(line for op in ops for line in op.public_functions())]
    listed = ", ".join(f"&{op.name}_op" for op in ops)
    lines.append(
        f"namespace tahr::ops {{ std::vector<const OpDeclaration*> declared_in_{room}() {{ return {{{listed}}}; }} }}"
    )
    return "\n".join(lines) + "\n"


def primitive_files(sources: list[Path]) -> dict[str, str]:
    found = [each for source in sources for each in PRIMITIVE.finditer(source.read_text())]
    names = [each["name"] for each in found]
    notice = NOTICE.format("each TAHR_PRIMITIVE in tahr/graph/")
    members = "".join(re.sub(r"^(?=.)", "  ", f"{each['doc']}{each['name']},\n", flags=re.MULTILINE) for each in found)
    rows = [f'{{"{re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()}", &k{name}Primitive}},' for name in names]
    return {
        "tahr/graph/op_list.h": f"{notice}#pragma once\n\n#include <cstdint>\n\nnamespace tahr {{\n\n"
        f"enum class Op : uint8_t {{\n{members}}};\n\ninline constexpr int kOpCount = {len(names)};\n\n}}\n",
        "tahr/graph/op_list.cpp": "\n".join(
            [notice, '#include "tahr/graph/primitive.h"', "namespace tahr {"]
            + [f"extern const Primitive k{name}Primitive;" for name in names]
            + ["const NamedPrimitive kPrimitives[kOpCount]{", *rows, "};", "}\n"]
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    files = primitive_files(sorted((args.sources / "tahr/graph").rglob("*.cpp")))
    for room in ROOMS:
        sources = sorted((args.sources / "tahr" / room).rglob("*.cpp"))
        declared = {source.relative_to(args.sources): ops for source in sources if (ops := ops_in(source))}
        headers = {str(path.with_suffix(".h")): header(str(path), room, ops) for path, ops in declared.items()}
        files |= headers
        files[f"tahr/{room}/declared.cpp"] = table(room, list(headers), [op for ops in declared.values() for op in ops])
    for stale in [path for path in args.output.rglob("*.h") if str(path.relative_to(args.output)) not in files]:
        stale.unlink()
    for name, text in files.items():
        path = args.output / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


if __name__ == "__main__":
    main()

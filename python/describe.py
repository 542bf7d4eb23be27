"""Collects what the C++ headers say of each built-in class and its options, for the Python classes' docstrings.

python describe.py SOURCE_ROOT OUTPUT.json
"""

import json
import pathlib
import re
import sys
from typing import Any

HEADERS = {
    "layer": "nn/layers/**/*.h",
    "optimizer": "nn/optimizers.h",
    "loss": "nn/losses.h",
    "metric": "nn/metrics.h",
    "activation": "nn/activations.h",
    "initializer": "nn/initializers.h",
    "regularizer": "nn/regularizers.h",
    "constraint": "nn/constraints.h",
    "schedule": "nn/schedules.h",
    "callback": "train/*callbacks.h",
}
COMMENT = r"(?P<comment>(?:^ *///.*\n)*)"
STRUCT = re.compile(COMMENT + r"^(?:struct|class) (?P<name>\w+)[^{;]*\{(?P<body>(?s:.*?))^\};", re.MULTILINE)
FUNCTION = re.compile(COMMENT + r"^\w+ (?P<name>\w+)\((?P<body>[^;]*)\);", re.MULTILINE)
MEMBER = re.compile(COMMENT + r"^  [\w:<>, ]+ (?P<name>\w+)(?: = .*)?;", re.MULTILINE)


def sentence(match: re.Match[str]) -> str:
    return " ".join(match["comment"].replace("///", "").split())


def describe(text: str) -> dict[str, Any]:
    structs = {found["name"]: found for found in STRUCT.finditer(text)}
    described: dict[str, Any] = {}
    for found in [*structs.values(), *FUNCTION.finditer(text)]:
        taken = re.search(r"\w+Options\b", found["body"])
        members = MEMBER.finditer(structs[taken[0]]["body"]) if taken and taken[0] in structs else ()
        if found["comment"] and not found["name"].endswith("Options"):
            options = {member["name"]: sentence(member) for member in members if member["comment"]}
            described.setdefault(found["name"], {"summary": sentence(found), "options": options})
    return described


def main() -> None:
    root, output = map(pathlib.Path, sys.argv[1:])
    texts = {
        kind: "".join(path.read_text() for path in sorted(root.glob(f"tahr/{pattern}")))
        for kind, pattern in HEADERS.items()
    }
    output.write_text(json.dumps({kind: describe(text) for kind, text in texts.items()}))


if __name__ == "__main__":
    main()

"""Finds which of the product's names the manual shows, in its tables and sentences as well as its programs."""

import inspect
import re
import subprocess
from pathlib import Path

from running import BUILD, COMPILER

import tahr


def words_in(pages):
    code = [span for page in pages for span in re.findall(r"```.*?```|`[^`\n]+`", page.read_text(), re.DOTALL)]
    return {word for span in code for word in re.findall(r"--[\w-]+|\w+", span)}


def arguments_of(function):
    """Also those that it takes as `**options`, which a TypedDict lists."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    named = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    bundles = [each.annotation for each in parameters if each.kind is each.VAR_KEYWORD]
    listed = [getattr(kind, "__annotations__", {}) for bundle in bundles for kind in getattr(bundle, "__args__", ())]
    return [name for name in [*named, *(name for names in listed for name in names)] if name != "self"]


def python_names(words):
    """Dotted names, each with the arguments of it that are shown. What is inherited or imported is listed once."""
    found, seen, owners = {}, set(), [("tahr", tahr)]
    for path, owner in owners:
        members = {name: inspect.getattr_static(owner, name, None) for name in sorted(words.intersection(dir(owner)))}
        for name, value in sorted(members.items(), key=lambda member: len(getattr(member[1], "__mro__", ()))):
            if name.startswith("_") or value is None or id(value) in seen:
                continue
            if inspect.ismodule(value):
                owners += [(value.__name__, value)] if value.__name__ == f"{path}.{name}" else []
            elif inspect.isclass(owner) or (callable(value) and is_offered_by(owner, value)):
                seen.add(id(value))
                found[f"{path}.{name}"] = [each for each in arguments_of(getattr(owner, name)) if each in words]
                owners += [(f"{path}.{name}", value)] if inspect.isclass(value) else []
    return found


def is_offered_by(module, value):
    """As opposed to imported for the module's own use."""
    home = str(getattr(value, "__module__", ""))
    return home == module.__name__ or (home.startswith("tahr") and (module is tahr or home.startswith("tahr._")))


def flags_of(command):
    usage = subprocess.run([BUILD / "bin/tahr", command, "--help"], capture_output=True, text=True, check=True)
    return sorted(set(re.findall(r"--[\w-]+", usage.stdout)))


def command_flags(words):
    usage = subprocess.run([BUILD / "bin/tahr", "--help"], capture_output=True, text=True, check=True).stdout
    commands = re.findall(r"^  (\w+) ", usage.partition("Commands:")[2], re.MULTILINE)
    return {command: [flag for flag in flags_of(command) if flag in words] for command in commands}


def cpp_names(words, root: Path):
    """Lines that compile only while the shown classes and functions, and their shown members and options, exist."""
    headers = re.findall(r'#include "(.+)"', (root / "tahr/tahr.h").read_text())
    listing = subprocess.run([*COMPILER, f"-I{root}", "-MM", *headers], cwd=root, capture_output=True, text=True)
    paths = {(root / path).resolve() for path in re.findall(r"\S+\.h\b", listing.stdout)}
    text = re.sub(r"//.*", "", "\n".join(path.read_text() for path in sorted(paths) if root in path.parents))
    spaces = ["tahr", *(f"tahr::{name}" for name in sorted(set(re.findall(r"namespace (?:tahr::)?(\w+) {", text))))]
    declared = sorted(words.intersection(re.findall(r"(?:\w|&|>) (\w+)(?:\(| [{:=]|;)", text)))
    lines = [f"using {space}::{name};" for space in spaces for name in declared]
    for name, body in re.findall(r"^(?:struct|class) (\w+)[^;{]*{(.*?)^};", text, re.MULTILINE | re.DOTALL):
        if name in words or name.endswith("Options"):
            members = sorted(words.intersection(re.findall(r"\w+", body.partition("private:")[0])) - {name})
            lines += [f"MEMBER({space}::{name}, {member})" for space in spaces for member in members]
    return compiling(sorted(set(lines)), root)


def cpp_check(lines):
    """One line of the program for each of these, counted from 1."""
    start = "#include <tahr/tahr.h>\n#define MEMBER(type, member) struct Shown : type { using type::member; };\n#line 1"
    return "\n".join([start, *(f"namespace name_{number} {{ {line} }}" for number, line in enumerate(lines)), ""])


def compiling(lines, root):
    command = [*COMPILER, f"-I{root}", "-fsyntax-only", "-ftrack-macro-expansion=0", "-fdiagnostics-plain-output"]
    said = subprocess.run([*command, "-xc++", "-"], input=cpp_check(lines), capture_output=True, text=True).stderr
    failed = {int(number) for number in re.findall(r"^<stdin>:(\d+):\d+: error", said, re.MULTILINE)}
    return [line for number, line in enumerate(lines, 1) if number not in failed]

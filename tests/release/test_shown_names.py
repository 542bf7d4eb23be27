"""The names, arguments, options and flags that each release's manual shows are still there."""

import json
import pkgutil

import pytest
import shown_names
from pages import RELEASES, ROOT

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@each_release
def test_python(release):
    shown = json.loads((release / "python_names.json").read_text())
    taken = {name: shown_names.arguments_of(pkgutil.resolve_name(name)) for name in shown}
    assert [(name, each) for name, arguments in shown.items() for each in arguments if each not in taken[name]] == []


@each_release
def test_command_line(release):
    for command, flags in json.loads((release / "command_flags.json").read_text()).items():
        assert set(flags) <= set(shown_names.flags_of(command)), command


@each_release
def test_cpp(release):
    lines = (release / "cpp_names.txt").read_text().splitlines()
    # The last line shows that the compiler's verdict is read.
    assert shown_names.compiling([*lines, "using tahr::no_such_name;"], ROOT) == lines

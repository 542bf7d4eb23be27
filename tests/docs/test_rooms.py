"""The rules of docs/architecture.md, which the linker can't enforce because all rooms end in one library."""

import ast
import graphlib
import re

from pages import ROOT

ROOMS = re.search(r"foreach\(room ([^)]+)\)", (ROOT / "tahr/CMakeLists.txt").read_text())[1].split()


def room_of(path):
    return next((room for room in ROOMS if path.startswith(f"tahr/{room}/")), None)


def includes():
    """Each file of a room, with each of the project's headers that it includes."""
    found = [
        (str(source.relative_to(ROOT)), header)
        for room in ROOMS
        for pattern in ("*.h", "*.cpp")
        for source in (ROOT / "tahr" / room).rglob(pattern)
        for header in re.findall(r'^#include ["<](.+)[">]', source.read_text(), re.MULTILINE)
        if (ROOT / header).is_file()
    ]
    assert found
    return found


def test_a_room_includes_only_rooms_before_it():
    def allowed(source):
        return ROOMS[: ROOMS.index(room_of(source)) + 1]

    assert [(source, header) for source, header in includes() if room_of(header) not in allowed(source)] == []


def test_only_the_top_room_knows_the_fast_backends():
    assert [
        (source, header)
        for source, header in includes()
        if room_of(header) in ("backends/cpu", "backends/pjrt") and room_of(source) not in (room_of(header), "top")
    ] == []


def python_imports():
    """For each module of the package, those of the package that it imports when it runs, at any depth."""
    package = ROOT / "python"
    sources = {
        ".".join(path.relative_to(package).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (package / "tahr").rglob("*.py")
    }

    def imported(node):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            return set()
        if isinstance(node, ast.Import):
            return {alias.name for alias in node.names}
        if isinstance(node, ast.ImportFrom):
            names = {f"{node.module}.{alias.name}" for alias in node.names}
            return {name if name in sources or name == "tahr._core" else node.module for name in names}
        return set().union(*map(imported, ast.iter_child_nodes(node)))

    return {name: imported(ast.parse(path.read_text())) & sources.keys() for name, path in sources.items()}


def test_no_python_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(python_imports()).static_order())) > 50


def test_a_python_module_imports_only_its_own_tier_and_those_below():
    table = (ROOT / "docs/architecture.md").read_text().partition("| Tier |")[2].partition("\n\n")[0]
    tiers = {name: tier for tier, row in enumerate(table.splitlines()) for name in re.findall(r"`(\w+)`", row)}

    def tier(module):
        """What the table doesn't name is in the top tier."""
        return tiers.get(module.split(".")[:2][-1], len(table.splitlines()))

    assert len(tiers) > 30
    assert [
        (name, other) for name, others in python_imports().items() for other in others if tier(other) > tier(name)
    ] == []

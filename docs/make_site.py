"""Builds the manual as a site: Sphinx for the pages and the Python reference, and Doxygen for the C++ reference.

    python make_site.py BUILD_FOLDER

The README is the first page, and its table of pages gives the navigation. A broken link is an error.
"""

import ast
import importlib
import inspect
import pathlib
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from types import ModuleType
from xml.etree import ElementTree

ROOT = pathlib.Path(__file__).resolve().parents[1]
CONFIGURATION = """
project = "tahr"
html_title = "tahr"
html_theme = "furo"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
html_show_copyright = False
"""
MODULES = (
    "layers ops ops.image ops.linalg random activations initializers regularizers constraints optimizers "
    "optimizers.schedules losses metrics callbacks applications data text tuner estimator models saving utils "
    "mixed_precision backend job"
).split()


def heading(text: str) -> str:
    return f"{text}\n{'=' * len(text)}\n\n"


def public_names(module: ModuleType) -> Iterator[tuple[str, object]]:
    """What a module defines or hands on, and not what it imports for its own use."""
    imports = [node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.ImportFrom)]
    for_itself = {each.name for node in imports for each in node.names if each.asname is None}
    for name, value in sorted(vars(module).items()):
        if callable(value) and not name.startswith("_") and name not in for_itself:
            yield name, value


def python_page(name: str, listed: dict[int, str]) -> str:
    """`listed` has the names under which earlier pages have described things."""
    module = importlib.import_module(name)
    page = heading(name) + f".. automodule:: {name}\n\n"
    names = dict(public_names(module))
    for member, value in names.items():
        if (first := listed.setdefault(id(value), f"{name}.{member}")) != f"{name}.{member}":
            page += f"\n`{member}` is :obj:`{first}`.\n\n"
            continue
        if not inspect.isclass(value):
            page += f".. autofunction:: {member}\n"
            continue
        # A public base has an entry of its own, and a private one's members are listed here.
        public = next((base for base in value.__mro__[1:] if base in names.values()), object)
        stops = ", ".join([*(base.__name__ for base in public.__mro__), "BaseException", "str", "dict"])
        page += f".. autoclass:: {member}\n   :members:\n   :inherited-members: {stops}\n"
    return page


def cpp_page(build: pathlib.Path, site: pathlib.Path) -> str:
    """Runs Doxygen on the headers that users include. The page lists their names, for the site's search."""
    folders = [ROOT, build / "declared"]
    headers = [
        "tahr/tahr.h",
        "tahr/nn/optimizer_impl.h",
        "tahr/inspect/check.h",
        "tahr/inspect/verify.h",
        "tahr/inspect/selftest.h",
        "tahr/data/table.h",
    ]
    paths: list[pathlib.Path] = []
    for header in headers:
        path = next(folder / header for folder in folders if (folder / header).exists())
        if path not in paths:
            paths.append(path)
            headers += re.findall(r'^#include "(tahr/.*\.h)"', path.read_text(), re.MULTILINE)
    settings = {
        "PROJECT_NAME": "tahr",
        "INPUT": " ".join(f'"{path}"' for path in paths),
        "STRIP_FROM_PATH": " ".join(f'"{folder}"' for folder in reversed(folders)),
        "STRIP_FROM_INC_PATH": " ".join(f'"{folder}"' for folder in reversed(folders)),
        "HTML_OUTPUT": f'"{site / "cpp"}"',
        "GENERATE_TAGFILE": f'"{build / "cpp.tag"}"',
        "EXCLUDE_SYMBOLS": "std fmt",
        **dict.fromkeys(["EXTRACT_ALL", "QUIET", "JAVADOC_AUTOBRIEF", "MACRO_EXPANSION"], "YES"),
        **dict.fromkeys(
            ["GENERATE_LATEX", "HAVE_DOT", "WARNINGS", "WARN_IF_DOC_ERROR", "SORT_MEMBER_DOCS", "SORT_BRIEF_DOCS"], "NO"
        ),
    }
    site.mkdir()
    text = "".join(f"{name} = {value}\n" for name, value in settings.items())
    subprocess.run(["doxygen", "-"], input=text, text=True, check=True)
    page = heading("C++") + "`Doxygen's pages <../cpp/index.html>`_ have a search of their own.\n\n"
    for compound in ElementTree.parse(build / "cpp.tag").iterfind("compound"):
        name, file = compound.findtext("name", ""), compound.findtext("filename", "")
        if (
            compound.get("kind") in ("class", "struct", "namespace")
            and "<" not in name
            and (site / "cpp" / file).exists()
        ):
            page += f"- `{name} <../cpp/{file}>`__\n"
    return page


def navigation(readme: str, reference: list[str]) -> str:
    rows = re.findall(r"^\| (\w+) \| (.*\.md\).*)", readme.partition("## Manual")[2], re.MULTILINE)
    groups = {topic: re.findall(r"\((\S+)\.md\)", pages) for topic, pages in rows} | {"Reference": reference}
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {topic}\n\n" + "\n".join(pages) + "\n```\n"
        for topic, pages in groups.items()
    )


def main() -> None:
    build = pathlib.Path(sys.argv[1]).resolve()
    source, site = build / "manual", build / "site"
    for folder in (source, site):
        shutil.rmtree(folder, ignore_errors=True)
    for name in ("docs", "examples"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("CONTRIBUTING.md", "CHANGELOG.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    (source / "conf.py").write_text(CONFIGURATION)

    listed: dict[int, str] = {}
    reference = {name: python_page(name, listed) for name in ["tahr", *(f"tahr.{module}" for module in MODULES)]}
    reference["cpp"] = cpp_page(build, site)
    (source / "reference").mkdir()
    for name, page in reference.items():
        (source / f"reference/{name}.rst").write_text(page)
    readme = (ROOT / "README.md").read_text()
    (source / "index.md").write_text(readme + navigation(readme, [f"reference/{name}" for name in reference]))
    sys.exit(subprocess.call(["sphinx-build", "-q", "-W", "--keep-going", "-d", source / "doctrees", source, site]))


if __name__ == "__main__":
    main()

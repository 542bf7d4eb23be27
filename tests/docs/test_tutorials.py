"""Follows each tutorial with this build, and keeps the manual within its limits."""

import re

import pytest
from pages import PAGES, ROOT, blocks_of
from running import BUILD, KERAS_PYTHON, require_success, run

LAST_WORDS = {"keras": "bars.onnx", "cpp": "Dense", "tpu": "No problems."}


@pytest.mark.slow
@pytest.mark.parametrize("name", LAST_WORDS)
def test_tutorial(name, tmp_path):
    script = ["set -euo pipefail"]
    if name == "keras":
        script.append(f'python() {{ "{KERAS_PYTHON}" "$@"; }}')
    if name == "cpp":
        script.append(f'cmake --install "{BUILD}" --prefix "$HOME/tahr-install" >/dev/null')
    for block in blocks_of(ROOT / f"docs/tutorial-{name}.md"):
        if block.file:
            (tmp_path / block.file).write_text(block.code)
        elif block.skip is None or block.skip.endswith("runs it"):
            script.append(block.code)
    result = run(["bash", "-c", "\n".join(script)], tmp_path, HOME=str(tmp_path), CMAKE_GENERATOR="Ninja")
    require_success(result)
    assert LAST_WORDS[name] in result.stdout
    assert float(re.findall(r"accuracy\W+([\d.]+)", result.stdout)[-1]) > 0.9


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 20_000


def test_one_page_has_every_variable():
    sources = [
        path
        for folder in ("tahr", "cli", "python")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".cpp", ".h", ".py")
    ]
    read = {name for path in sources for name in re.findall(r'"(TAHR_[A-Z_]+)"', path.read_text())}
    assert read == set(re.findall(r"TAHR_[A-Z_]+", (ROOT / "docs/environment.md").read_text()))

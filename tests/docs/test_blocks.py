"""Runs the code in the manual, and in each release's manual. CONTRIBUTING.md has the conventions."""

import functools
import json
import shutil
import sys

import programs
import pytest
from pages import PAGES, RELEASES, blocks_of
from running import BUILD, KERAS_PYTHON, build_program, require_success, run

ALL_PAGES = [*PAGES, *(page for release in RELEASES for page in sorted(release.glob("pages/*.md")))]
BLOCKS = [block for page in ALL_PAGES for block in blocks_of(page) if block.language != "text"]


def blocks_in(page, language):
    return [block for block in BLOCKS if (block.page, block.language) == (page, language)]


@pytest.fixture(scope="module")
def run_page(tmp_path_factory):
    @functools.cache
    def samples(givens):
        folder = tmp_path_factory.mktemp("samples")
        require_success(run([sys.executable, givens / "samples.py"], folder))
        (folder / "build").symlink_to(BUILD)
        return folder

    @functools.cache
    def cpp_executable(givens):
        pages = [blocks for page in ALL_PAGES if (blocks := blocks_in(page, "cpp")) and blocks[0].givens == givens]
        try:
            return build_program(programs.cpp_program(pages), tmp_path_factory.mktemp("cpp"))
        except pytest.fail.Exception as failure:
            # Kept, so that the other pages don't each compile it again.
            return failure

    @functools.cache
    def run_once(page, language):
        blocks = blocks_in(page, language)
        folder = tmp_path_factory.mktemp(f"{page.stem}-{language}")
        shutil.copytree(samples(blocks[0].givens), folder, symlinks=True, dirs_exist_ok=True)
        for block in blocks_of(page):
            if block.file:
                (folder / block.file).write_text(block.code)
        if language == "cpp":
            if isinstance(program := cpp_executable(blocks[0].givens), BaseException):
                raise program
            return run([program, page], folder)
        if language == "python":
            has_keras = any(block.code.startswith("import keras\n") and not block.skip for block in blocks)
            command = [KERAS_PYTHON if has_keras else sys.executable, "-c", programs.python_script(blocks)]
            return run(command, folder, KERAS_BACKEND="tahr", KERAS_ALLOW_UNOFFICIAL_BACKEND="1")
        return run(["bash", "-c", programs.shell_script(blocks)], folder)

    return run_once


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_block(block, run_page):
    if block.language in ("cpp", "python", "sh"):
        result = run_page(block.page, block.language)
        if programs.mark(block) not in result.stdout or block == blocks_in(block.page, block.language)[-1]:
            require_success(result)
        assert programs.mark(block) in result.stdout
    elif block.language == "json":
        json.loads(block.code)
    elif not block.skip and not block.file:
        pytest.fail("Expected cpp, python, sh, json or text after the fence, or a skip or file comment before it.")
    if gaps := [block.skip] if block.skip else programs.runnable(block)[1]:
        pytest.skip(f"{block}: {'; '.join(gaps)}")

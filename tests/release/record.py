"""Records a release in tests/release/VERSION, for the tests to hold every later one to. `make record-release` runs it.

python record.py [CHECKOUT]    # with TAHR_BUILD and PYTHONPATH naming that checkout's build
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import shown_names
from jobs import JOBS, perform
from pages import FENCE, ROOT

import tahr

FOR_CONTRIBUTORS = {"CONTRIBUTING.md", "CHANGELOG.md", "architecture.md", "cpu-backend.md", "own-code.md"}
# What makes the C++ examples end in a second or two. The Python ones have --quick.
CUTS = {
    "fashion_mnist.cpp": {"kEpochs = 6": "kEpochs = 1"},
    "finetune_bert.cpp": {"kEpochs = 2": "kEpochs = 1"},
    "gan.cpp": {"kEpochs = 3": "kEpochs = 1", "kCountedSamples = 5000": "kCountedSamples = 8"},
    "resnet_multilabel.cpp": {"kSide = 256": "kSide = 32", "kPatchSide = 48": "kPatchSide = 8"},
    "tune_text.cpp": {".max_epochs = 10": ".max_epochs = 1", ".hyperband_iterations = 2": ".hyperband_iterations = 1"},
}


def write_json(path: Path, entries: dict) -> None:
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_pages(pages: list[Path], checkout: Path, release: Path) -> None:
    (release / "pages").mkdir()
    for page in pages:
        blocks = [found[0] for found in FENCE.finditer(page.read_text()) if found["language"] != "text"]
        if blocks:
            (release / "pages" / page.name).write_text("\n\n".join(blocks) + "\n")
    for name in ("given.h", "given.py", "samples.py"):
        shutil.copy(checkout / "tests/docs" / name, release)


def record_examples(checkout: Path, release: Path) -> None:
    left_out = shutil.ignore_patterns("CMakeLists.txt", "*.sh", "__pycache__")
    shutil.copytree(checkout / "examples", release / "examples", ignore=left_out)
    for name, cuts in CUTS.items():
        path = release / "examples" / name
        for whole, cut in cuts.items():
            if whole not in path.read_text():
                sys.exit(f"examples/{name} doesn't have '{whole}'. Bring CUTS up to date.")
            path.write_text(path.read_text().replace(whole, cut))


def record_names(pages: list[Path], checkout: Path, release: Path) -> None:
    words = shown_names.words_in(pages)
    write_json(release / "python_names.json", shown_names.python_names(words))
    write_json(release / "command_flags.json", shown_names.command_flags(words))
    (release / "cpp_names.txt").write_text("\n".join(shown_names.cpp_names(words, checkout)) + "\n")


def record_files(release: Path) -> None:
    for name, job in JOBS.items():
        folder = release / "files" / name
        folder.mkdir(parents=True)
        perform(job.begin, folder, seed=1)
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copytree(folder, scratch, dirs_exist_ok=True)
            write_json(folder.with_suffix(".json"), perform(job.go_on, scratch, seed=2))


def record(checkout: Path) -> None:
    release = Path(__file__).parent / tahr.__version__
    if release.exists():
        sys.exit(f"{release} exists. Give the new release its own version, in CMakeLists.txt.")
    pages = sorted([*checkout.glob("*.md"), *checkout.glob("docs/**/*.md")])
    pages = [page for page in pages if page.name not in FOR_CONTRIBUTORS]
    with tempfile.TemporaryDirectory(dir=release.parent) as scratch:
        (draft := Path(scratch, "release")).mkdir()
        record_pages(pages, checkout, draft)
        record_examples(checkout, draft)
        record_names(pages, checkout, draft)
        record_files(draft)
        draft.rename(release)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT)

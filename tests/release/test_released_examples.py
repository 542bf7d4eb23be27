"""Each release's examples, on tiny data."""

import re
import shutil
import sys

import pytest
from pages import RELEASES
from running import KERAS_PYTHON, build_program, require_success, run

# For each C++ example, its arguments and what it prints last. They run in this order, in one folder.
CPP_RUNS = {
    "fashion_mnist": ([".", "fashion.keras"], "Test accuracy"),
    "gan": ([".", "samples", "fashion.keras"], "Ankle boot"),
    "finetune_bert": (["bert-base-uncased", "questions.csv", "questions.csv", "bert.keras"], "Test accuracy"),
    "resnet_multilabel": (["1", "1", "2"], "val_binary_accuracy"),
    "tune_text": (["questions.csv"], "Test accuracy"),
    "vae": (["book.txt", "vae", "2"], "  ->  "),
}
SCRIPTS = [script for release in RELEASES for script in sorted(release.glob("examples/python/*.py"))]


def joined(sources):
    """One program for all, since the headers are most of the work. Its first argument names the example."""
    includes = {line for path in sources for line in re.findall(r"^#include .*", path.read_text(), re.MULTILINE)}
    parts = [line.replace('"', f'"{sources[0].parent}/', 1) for line in sorted(includes)]
    calls = []
    for path in sources:
        # Only the real main may end without a return.
        code = re.sub(r"^#include .*", "", path.read_text(), flags=re.MULTILINE).replace(
            "\n} catch", "return 0;\n} catch"
        )
        parts.append(f'namespace example_{path.stem} {{\n#line 1 "{path}"\n{code}}}')
        calls.append(
            f'if (argv[1] == std::string("{path.stem}")) return example_{path.stem}::main(argc - 1, argv + 1);'
        )
    return "\n".join([*parts, "int main(int argc, char** argv) {", *calls, "}\n"])


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_cpp_examples(release, tmp_path):
    sources = sorted(release.glob("examples/*.cpp"))
    assert {path.stem for path in sources} <= set(CPP_RUNS)
    program = build_program(joined(sources), tmp_path)
    require_success(run([sys.executable, release / "samples.py"], tmp_path))
    for path in tmp_path.glob("train-*-ubyte.gz"):
        shutil.copy(path, tmp_path / path.name.replace("train", "t10k"))
    (tmp_path / "book.txt").write_text("a tahr climbs steep rocks " * 40)
    for name, (arguments, last_words) in CPP_RUNS.items():
        if release / "examples" / f"{name}.cpp" in sources:
            require_success(result := run([program, name, *arguments], tmp_path))
            assert last_words in result.stdout, result.stdout


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: f"{script.parents[2].name}/{script.stem}")
def test_python_example(script, tmp_path):
    needs_keras = re.search("^(import|from) keras", script.read_text(), re.MULTILINE)
    require_success(run([KERAS_PYTHON if needs_keras else sys.executable, script, "--quick"], tmp_path))

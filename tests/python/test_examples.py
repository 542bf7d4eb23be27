"""Runs every script in examples/python with --quick, and the examples that need more."""

import json
import os
import pathlib
import re
import subprocess
import sys

import numpy as np
import pytest

import tahr
from tahr import ops

ROOT = pathlib.Path(__file__).parents[2]
KERAS_PYTHON = ROOT / ".conda-keras/bin/python"
# These take more than a few seconds even so.
HEAVY = {"resnet_multilabel.py", "split_weights.py", "tune_text.py"}

SCRIPTS = [
    pytest.param(script, id=script.stem, marks=[pytest.mark.slow] if script.name in HEAVY else [])
    for script in sorted(ROOT.glob("examples/python/*.py"))
]


@pytest.mark.parametrize("device", ["cpu", "xla-cpu:8"])
@pytest.mark.parametrize("script", SCRIPTS)
def test_example_runs(script, device, tmp_path):
    python = sys.executable
    if re.search("^(import|from) keras", script.read_text(), re.MULTILINE):
        python = KERAS_PYTHON
        if not python.exists():
            pytest.skip("it needs Keras, in .conda-keras")
    environment = os.environ | {"TAHR_DEVICE": device, "KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    run = subprocess.run([python, script, "--quick"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_generate_text_keeps_a_cache(tmp_path):
    """With a model whose next token is the sum of all before it."""
    pieces = ["a", "b", "c", "\u0120", "ab", "\u0120c", "\u010a"]
    (tmp_path / "vocab.json").write_text(json.dumps({piece: number for number, piece in enumerate(pieces)}))

    def step(tokens, cache, position):
        cache = ops.slice_update(cache, [0, position], tokens)
        return {"logits": ops.one_hot(ops.sum(cache, 1) % len(pieces), len(pieces)), "cache": cache}

    ids = tahr.Input((None,), dtype="int32")
    arguments = [ids, ids, np.int32(0)]
    tahr.export(tahr.Model(ids, ids + 1), tmp_path / "m.keras", functions={"step": (step, arguments)})
    program = pathlib.Path(tahr.__file__).parents[2] / "bin/generate_text"
    text = subprocess.check_output([program, "m.keras", "vocab.json", "3", "ab cb"], cwd=tmp_path, text=True)
    # 4 + 5 + 1 leaves 3, and then the sums leave 6 and 5.
    assert text == "ab cb" + " " + "\n" + " c" + "\n"


@pytest.mark.slow
def test_the_notebook_runs_on_xla():
    cells = json.loads((ROOT / "examples/check_accelerator.ipynb").read_text())["cells"]
    _, installing, *others = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    assert installing.startswith("%pip")
    program = "\n".join(['DEVICE, WORKLOADS = "xla-cpu", ["vae"]', *others])
    run = subprocess.run([KERAS_PYTHON, "-c", program], cwd=ROOT / "bench/peers", capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert re.search(r"^vae .* \d\.\d\dx", run.stdout, re.MULTILINE), run.stdout

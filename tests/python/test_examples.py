"""Runs every script in examples/python with --quick."""

import json
import os
import pathlib
import re
import subprocess
import sys

import pytest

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


@pytest.mark.slow
def test_the_notebook_runs_on_xla():
    cells = json.loads((ROOT / "examples/check_accelerator.ipynb").read_text())["cells"]
    _, installing, *others = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    assert installing.startswith("%pip")
    program = "\n".join(['DEVICE, WORKLOADS = "xla-cpu", ["vae"]', *others])
    run = subprocess.run([KERAS_PYTHON, "-c", program], cwd=ROOT / "bench/peers", capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert re.search(r"^vae .* \d\.\d\dx", run.stdout, re.MULTILINE), run.stdout

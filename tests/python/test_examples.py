"""Runs every script in examples/python with --quick, and the examples that need more."""

import json
import os
import pathlib
import re
import struct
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


BIN = pathlib.Path(tahr.__file__).parents[2] / "bin"


def test_the_command_learns_from_a_table_with_text(tmp_path):
    path = os.pathsep.join([str(BIN), os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run([ROOT / "examples/train_on_table.sh"], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    rents = np.loadtxt(tmp_path / "flats.csv", delimiter=",", skiprows=1, usecols=3)
    assert np.abs(np.loadtxt(tmp_path / "rents.csv", skiprows=1) - rents).mean() < 0.1 * rents.std()


@pytest.mark.slow
def test_a_mobilenet_is_fine_tuned_on_a_folder(tmp_path):
    pixels = np.random.default_rng(0).uniform(0, 100, (2, 80, 32, 32, 3))
    pixels[0, ..., 0] += 150
    pixels[1, ..., 2] += 150
    for name, images in zip(("blue", "red"), pixels.astype("uint8"), strict=True):
        (tmp_path / "images" / name).mkdir(parents=True)
        for number, image in enumerate(images):
            # A BMP file lists blue first.
            header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + image.size, 54, 40, 32, 32, 1, 24)
            (tmp_path / "images" / name / f"{number}.bmp").write_bytes(header + image.tobytes())
    rgb = pixels.reshape(-1, 32, 32, 3)[..., ::-1]
    # In place of pretraining, batch normalization learns the images' statistics.
    base = tahr.applications.MobileNetV2((32, 32, 3), include_top=False, weights=None, pooling="avg")
    norms = [layer for layer in base.layers if isinstance(layer, tahr.layers.BatchNormalization)]
    for norm in norms:
        norm.set_weights([norm.gamma.numpy() * 0.3, norm.beta.numpy() + 0.5, *np.zeros((2, *norm.beta.shape))])
    base(rgb / 127.5 - 1, training=True)
    for norm in norms:
        norm.set_weights([*norm.get_weights()[:2], *(1000 * each for each in norm.get_weights()[2:])])
    base.save_weights(tmp_path / "base.weights.h5")

    subprocess.run([BIN / "finetune_mobilenet", "images", "base.weights.h5", "8", "32"], cwd=tmp_path, check=True)
    guesses = tahr.load_model(tmp_path / "mobilenet.keras").predict(rgb, verbose=0).argmax(1)
    assert (guesses == np.repeat([0, 1], 80)).mean() > 0.9

"""Files go both ways between tahr and the early Keras 3 of environment-keras-early.yml."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import Data, assert_close

PYTHON = Path(__file__).parents[2] / ".conda-keras-early/bin/python"


def run_early_keras(action, folder):
    script = Path(__file__).with_name("early_keras.py")
    done = subprocess.run([PYTHON, script, action, folder], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not PYTHON.exists(), reason="`make test-full` creates .conda-keras-early")
def test_tahr_trains_on_from_an_early_keras_which_opens_the_result(tahr, tmp_path):
    run_early_keras("write", tmp_path)
    arrays = np.load(tmp_path / "data.npz")
    names = [(model, ending) for model in ("sequential", "functional") for ending in (".keras", ".h5")]
    for model, ending in names:
        trained, _ = tahr.fit(tmp_path / f"{model}{ending}", Data([arrays["x"]], [arrays["y"]]), ending=ending)
        shutil.copy(trained, tmp_path / f"from_tahr_{model}{ending}")
    run_early_keras("reopen", tmp_path)
    for model, ending in names:
        reopened = np.load(tmp_path / f"reopened_from_tahr_{model}{ending}.npy")
        assert_close(reopened, np.load(tmp_path / f"{model}.npy"), model + ending)

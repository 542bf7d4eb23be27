"""These tests compare the `tahr` command with live Keras 3 on JAX."""

import json
import os
import subprocess
from pathlib import Path

import pytest

os.environ["KERAS_BACKEND"] = "jax"
os.environ["JAX_PLATFORMS"] = "cpu"
# Nearly all of the time goes to compiling programs that run once.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"

pytest.register_assert_rewrite("branches", "command")


def pytest_addoption(parser):
    parser.addoption("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin", help="where tahr is")
    parser.addoption("--device", default="cpu", help="what tahr runs on")


def pytest_configure():
    """Keras 3.16's recurrent layers drop their mask, so that padding counts afterwards. tahr is compared with layers
    that hand it on, as their `compute_mask` says and as earlier versions did."""
    from keras import layers

    for kind in (layers.RNN, layers.Bidirectional, layers.TimeDistributed):
        kind.supports_masking = property(lambda self: True, lambda self, value: None)


@pytest.fixture(scope="session")
def tahr(pytestconfig, tmp_path_factory):
    from command import Command

    return Command(
        pytestconfig.getoption("bin") / "tahr", pytestconfig.getoption("device"), tmp_path_factory.mktemp("t")
    )


@pytest.fixture(scope="session")
def registered(pytestconfig):
    """The names that tahr knows, by kind."""
    listing = subprocess.check_output([pytestconfig.getoption("bin") / "tests/keras_registered"])
    return {kind: set(names) for kind, names in json.loads(listing).items()}

"""The same Keras programs give the same numbers on tahr as on JAX."""

import os
import subprocess
import sys

import jobs
import numpy as np
import pytest

import tahr


@pytest.fixture(scope="module")
def on_jax(tmp_path_factory):
    path = tmp_path_factory.mktemp("jax") / "results.npz"
    subprocess.run([sys.executable, jobs.__file__, path], env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
    return dict(np.load(path))


@pytest.mark.parametrize("device", ["cpu", pytest.param("xla-cpu:8", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_job_gives_the_numbers_of_jax(name, device, on_jax):
    with tahr.Strategy(device).scope():
        results = jobs.results_of(name)
    assert len(results) == sum(key.startswith(f"{name}/") for key in on_jax)
    for at, result in enumerate(results):
        np.testing.assert_allclose(result, on_jax[f"{name}/{at}"], rtol=2e-4, atol=2e-5, err_msg=f"result {at}")

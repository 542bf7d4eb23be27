"""A pod as people start one: the same command on each host, and no launcher. A mock plugin stands for the TPU."""

import os
import subprocess
import sys
import sysconfig

import pytest
from test_ranks import PRELUDE, assert_same_weights

pytestmark = pytest.mark.skipif("POD_PLUGIN" not in os.environ, reason="ctest names the mock plugin in POD_PLUGIN")

TRAIN = """
model = make()
model.fit(x, y, epochs=2, batch_size=7, callbacks=[tahr.callbacks.CSVLogger("log.csv")])
model.save("model.keras")
print("ranks:", job.size(), "devices:", tahr.Strategy.current().device_count)
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(script, host=None):
        (tmp_path / "network").mkdir(exist_ok=True)
        (tmp_path / f"host {host}").mkdir()
        pod = {
            "TAHR_DEVICE": "cpu" if host is None else os.environ["POD_PLUGIN"],
            "POD_PLUGIN_REAL": sysconfig.get_path("purelib") + "/xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so",
            "POD_PLUGIN_FOLDER": str(tmp_path / "network"),
            "POD_PLUGIN_HOST": str(host),
            "POD_PLUGIN_HOSTS": "2",
            "PJRT_NPROC": "8",
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", PRELUDE + script]
        started.append(subprocess.Popen(command, cwd=tmp_path / f"host {host}", env=os.environ | pod, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def outputs(*processes, status=0):
    printed = [process.communicate(timeout=120) for process in processes]
    assert [process.returncode for process in processes] == [status] * len(processes), printed
    return printed


def test_two_hosts_train_one_model_and_the_first_writes(start, tmp_path):
    script = "tahr.set_random_seed(1)" + TRAIN
    first, second, _ = outputs(start(script, 0), start(script, 1), start(script))
    assert_same_weights(tmp_path / "host 0/model.keras", tmp_path / "host None/model.keras")
    assert "ranks: 2 devices: 4" in first[0] and "rank 0 of this pod's 2 hosts" in first[1]
    assert second[0] == "" and "rank 1 of" in second[1]
    assert sorted(path.name for path in (tmp_path / "host 0").iterdir()) == ["log.csv", "model.keras"]
    assert list((tmp_path / "host 1").iterdir()) == []


def test_each_host_feeds_its_own_rows_and_an_unseeded_model_is_the_same_on_both(start):
    script = """
model = make()
model.train_on_batch(x, y)
rows = tahr.jit(lambda rows: rows + 0)(np.full(6, job.rank(), "float32"))
print(rows.numpy().tolist(), job.highest(job.rank()))
"""
    first, _ = outputs(start(script, 0), start(script, 1))
    assert first[0].strip() == "[0.0, 0.0, 0.0, 0.0, 1.0, 1.0] 1"


def test_a_host_that_goes_another_way_ends_both(start):
    script = "model = make(); job.rank() or model.save('model.keras'); model.fit(x, y)"
    for _, errors in outputs(start(script, 0), start(script, 1), status=1):
        assert "Rank 0 is writing a model" in errors


@pytest.mark.slow
def test_a_host_says_that_it_waits_for_the_others(start):
    first = start("job.size()", 0)
    assert "waits for the other hosts" in first.stderr.readline()
    outputs(first, start("job.size()", 1))

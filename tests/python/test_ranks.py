"""Whole jobs under mpiexec: what they print and write, and how they end when a rank goes wrong."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import tahr

MPIEXEC = ["mpiexec", "-launcher", "fork", "-hosts", "localhost"]

PRELUDE = """
import os, signal, sys, time
import numpy as np
import tahr
from tahr import job, layers

random = np.random.default_rng(0)
x, y = random.normal(size=(21, 6)), random.integers(0, 3, 21)

def make(units=5, learning_rate=0.1, activation="relu"):
    model = tahr.Sequential([tahr.Input((6,)), layers.Dense(units, activation=activation),
                             layers.BatchNormalization(), layers.Dropout(0.3), layers.Dense(3, activation="softmax")])
    model.compile(tahr.optimizers.SGD(learning_rate), "sparse_categorical_crossentropy")
    return model

def at_step(step, action):
    return [tahr.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: batch == step and action())]
"""

TRAIN = """
tahr.set_random_seed(1)
model = make(units=2000)
model.fit(x, y, epochs=3, batch_size=8, verbose=0)
model.save(sys.argv[1])
"""


@pytest.fixture
def run(tmp_path):
    def run(script, *arguments, ranks=2, launcher=None, **environment):
        (tmp_path / "script.py").write_text(PRELUDE + script)
        if launcher is None:
            launcher = [*MPIEXEC, "-n", str(ranks)]
        return subprocess.run(
            [*launcher, sys.executable, "script.py", *arguments],
            cwd=tmp_path,
            env=os.environ | {"TAHR_DEVICE": "cpu"} | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


def succeeded(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def assert_same_weights(path, other):
    for actual, expected in zip(*(tahr.load_model(each).get_weights() for each in (path, other)), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_an_unseeded_program_prints_and_writes_once(run, tmp_path):
    script = """
model = make()
model.fit(x, y, epochs=2, batch_size=8, validation_split=0.2, callbacks=[
    tahr.callbacks.CSVLogger("log.csv"), tahr.callbacks.ModelCheckpoint("best/model.keras", save_seconds=0.001),
    tahr.callbacks.TensorBoard("best/logs")])
model.save("model.h5")
np.testing.assert_array_equal(tahr.load_model("model.h5").predict(x, verbose=0), model.predict(x, verbose=0))
job.on_first_rank(lambda: open("mine.txt", "a").write("once"))
print("ranks:", job.size(), job.highest(job.rank()))
"""
    done = succeeded(run(script, ranks=3))
    output = done.stdout + done.stderr
    assert [output.count(text) for text in ("ranks: 3 2", "on 3 ranks of cpu", "Epoch 2/2")] == [1, 1, 1]
    assert (tmp_path / "mine.txt").read_text() == "once"
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 3
    assert len(list(tmp_path.glob("best/logs/*/events*"))) == 2
    assert {path.name for path in tmp_path.iterdir()} == {"script.py", "log.csv", "best", "model.h5", "mine.txt"}


def test_without_a_launcher_mpi_is_not_loaded(run):
    succeeded(run('make().fit(x, y); assert "libmpi" not in open("/proc/self/maps").read()', launcher=[]))


def test_a_tuner_trains_each_trial_on_all_ranks(run):
    script = """
tuner = tahr.tuner.Hyperband(lambda hp: make(hp.Int("units", 2, 9)), objective="val_loss", max_epochs=3, seed=1,
                             directory=sys.argv[1])
tuner.search(x, y, batch_size=8, validation_split=0.3, verbose=0)
print(tuner.get_best_hyperparameters()[0]["units"], tuner.get_best_models()[0].evaluate(x, y, verbose=0))
"""
    alone = succeeded(run(script, "alone", launcher=[])).stdout.split()
    for _ in ("searching", "finding it done"):
        together = succeeded(run(script, "together")).stdout.split()
        assert np.array(together, float) == pytest.approx(np.array(alone, float), rel=1e-4)


@pytest.mark.parametrize("loss", ["non_saturating", "wasserstein"])
def test_a_gan_ends_with_the_weights_of_one_process(run, tmp_path, loss):
    script = f"""
tahr.set_random_seed(1)
generator = tahr.Sequential([tahr.Input((3,)), layers.Dense(8, activation="tanh"), layers.BatchNormalization(),
                             layers.Dense(6)])
discriminator = tahr.Sequential([layers.Dense(8, activation="tanh"), layers.Dropout(0.3), layers.Dense(1)])
tahr.Gan(generator, discriminator, "sgd", "sgd", loss="{loss}").fit(x, epochs=2, batch_size=8, verbose=0)
generator.save(sys.argv[1])
"""
    succeeded(run(script, "three.keras", ranks=3))
    succeeded(run(script, "one.keras", launcher=[]))
    assert_same_weights(tmp_path / "three.keras", tmp_path / "one.keras")


@pytest.mark.parametrize("receiver", ["os.getpid()", "launcher"])
def test_a_signal_backs_up_and_other_ranks_resume(run, tmp_path, receiver):
    script = f"""
launcher = int(open(f"/proc/{{os.getppid()}}/stat").read().split()[3])
def interrupt():
    if job.rank() == 1 and job.size() == 3:
        os.kill({receiver}, signal.SIGTERM)
        time.sleep(1)
tahr.set_random_seed(1)
model = make()
model.fit(x, y, epochs=3, batch_size=8, callbacks=[*at_step(1, interrupt), tahr.callbacks.BackupAndRestore("backup")])
model.save(sys.argv[1])
"""
    succeeded(run(script, "unbroken.keras", launcher=[]))
    stopped = run(script, "resumed.keras", ranks=3)
    assert stopped.stdout.count("Got SIGTERM") == 1, stopped.stdout + stopped.stderr
    assert not (tmp_path / "resumed.keras").exists()
    assert "Resuming" in succeeded(run(script, "resumed.keras")).stdout
    assert_same_weights(tmp_path / "resumed.keras", tmp_path / "unbroken.keras")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("make(units=5 + job.rank()).fit(x, y)", "gone different ways.*Rank 0.*values.*Rank 1.*values"),
        ("make(activation=['relu', 'tanh'][job.rank()]).fit(x, y)", "their models, .* differ"),
        (
            "tahr.Sequential([layers.Lambda(lambda v: v * np.arange(6.0) ** (1 + job.rank()))]).predict(x)",
            "their models, .* differ",
        ),
        ("tahr.set_random_seed(job.rank()); make().fit(x, y)", "same seeds"),
        ("make().fit(x[job.rank():], y[job.rank():], batch_size=4)", "Rank 0.*21 rows.*Rank 1.*20 rows"),
        ("model = make(); job.rank() or model.save('m.keras'); model.fit(x, y)", "Rank 0 is writing a model"),
        ("make().fit(x, y, batch_size=4, callbacks=at_step(2, lambda: 1 / (1 - job.rank())))", "ZeroDivisionError"),
        ("model = make(); job.rank() or model.fit(x, y)", "Rank 1 is at the end of the program"),
        ("make().save('missing/model.keras')", "folder doesn't exist"),
        (
            "make().fit(x, y, batch_size=4, callbacks=at_step(2, lambda: job.rank() and os.kill(os.getpid(), 9)))",
            "Killed|signal 9",
        ),
    ],
)
def test_a_rank_that_goes_wrong_ends_the_job_with_a_message(run, script, message):
    done = run(script)
    assert done.returncode != 0
    assert re.search(message, done.stdout + done.stderr, re.DOTALL), done.stdout + done.stderr


@pytest.mark.parametrize(
    "script", ["model = make(); time.sleep(100 * job.rank()); model.fit(x, y)", "job.rank() or make()"]
)
def test_no_rank_waits_for_ever(run, script):
    done = run(script, TAHR_MPI_TIMEOUT="3")
    assert done.returncode != 0
    assert "TAHR_MPI_TIMEOUT" in done.stderr


def test_data_that_differs_between_ranks_is_refused(run):
    done = run("make().fit(x + job.rank(), y)")
    assert done.returncode != 0
    assert "The data differs between ranks" in done.stderr


def test_a_launcher_that_gives_only_a_port_trains_one_model(run, tmp_path):
    done = succeeded(run(TRAIN + "print(job.size())", "two.keras", launcher=[*MPIEXEC, "-pmi-port", "-n", "2"]))
    assert done.stdout.split() == ["2"]
    succeeded(run(TRAIN, "one.keras", launcher=[]))
    assert_same_weights(tmp_path / "two.keras", tmp_path / "one.keras")


TWO_NETWORKS = """
mount -t tmpfs none /run && ip link set lo up && ip netns add a && ip netns add b &&
  ip link add wire netns a type veth peer name wire netns b || exit 77
for end in a:1 b:2; do
  ip -n ${end%:*} address add 10.0.0.${end#*:}/24 dev wire
  ip -n ${end%:*} link set wire up
  ip -n ${end%:*} link set lo up
done
until ip -n a link show wire | grep -q 'state UP' && ip -n b link show wire | grep -q 'state UP'; do sleep 0.1; done
MPIEXEC -n 1 ip netns exec a "$@" : -n 1 ip netns exec b "$@" &&
  ip netns exec a cat /sys/class/net/wire/statistics/tx_bytes
""".replace("MPIEXEC", " ".join(MPIEXEC))


def test_two_networks_end_with_the_weights_of_one_process(run, tmp_path):
    unshare = ["unshare", "--map-root-user", "--net", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this user may not make namespaces")
    over_tcp = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "wire", "FI_PROVIDER": "tcp"}
    done = run(TRAIN, "two.keras", launcher=[*unshare, "sh", "-c", TWO_NETWORKS, "sh"], **over_tcp)
    if done.returncode == 77:
        pytest.skip("`ip` can't make two networks here")
    succeeded(done)
    succeeded(run(TRAIN, "one.keras", launcher=[]))
    assert_same_weights(tmp_path / "two.keras", tmp_path / "one.keras")
    gradient_bytes = 4 * sum(
        weight.numpy().size for weight in tahr.load_model(tmp_path / "one.keras").trainable_weights
    )
    assert 1 < int(done.stdout) / (9 * gradient_bytes) < 2


SEARCH = """
trained = []
note = tahr.callbacks.LambdaCallback(on_train_begin=lambda logs: trained.append(1))
options = {"seed": 1, "directory": sys.argv[1], "side_by_side": True}
search = tahr.tuner.RandomSearch(lambda hp: make(hp.Int("units", 2, 40)), "loss", 5, **options)
search.search(x, y, epochs=2, batch_size=8, callbacks=[note], verbose=0)
scores = [round(trial.score, 4) for trial in search.trials.values()]
print(len(trained), scores, round(search.get_best_models()[0].evaluate(x, y, verbose=0), 4))
"""


def test_each_rank_trains_trials_of_its_own(run):
    alone, together = run(SEARCH, "alone", launcher=[]), run(SEARCH, "together")
    assert together.returncode == 0, together.stderr
    assert alone.stdout.startswith("5 ") and together.stdout == "3" + alone.stdout[1:]

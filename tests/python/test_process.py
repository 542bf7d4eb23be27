"""Threads, forks, Ctrl-C and the interpreter's exit. What could hang or crash runs in a process of its own."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tahr
from tahr import layers

PRELUDE = """
import itertools, multiprocessing, os, queue, signal, threading, time
import numpy as np
import tahr
from tahr.data import Dataset

signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.ones((4, 2), "float32")

def build(hp=None, width=2):
    model = tahr.Sequential([tahr.Input((2,)), tahr.layers.Dense(width), tahr.layers.Dense(2)])
    model.compile(tahr.optimizers.SGD(hp.Float("rate", 0.001, 0.01) if hp else 0.001), "mse")
    return model

def press():
    os.kill(os.getpid(), signal.SIGINT)

is_stuck = threading.Event()

class StopOnceStuck(tahr.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = batch == 2 and is_stuck.wait()

def stuck(batches=3):
    yield from [(x, x)] * batches
    is_stuck.set()
    threading.Timer(0.3, press).start()
    yield queue.Queue().get()

def endless():
    threading.Timer(0.5, press).start()
    return Dataset.from_tensor_slices((x, x)).repeat().batch(2)

def model_fn(features, labels):
    return tahr.estimator.EstimatorSpec(loss=tahr.layers.Dense(1)(features), optimizer=tahr.optimizers.SGD(0.0))

model = build()
"""


def output_of(program, folder):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    environment = os.environ | {"TAHR_DEVICE": "cpu", "TAHR_THREADS": "2"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Priced(tahr.Model):
    def __init__(self):
        super().__init__()
        self.price, self.age = layers.Dense(1), layers.Dense(1)

    def call(self, inputs):
        joined = inputs["near"] + 2 * inputs["far"] if "far" in inputs else inputs["near"]
        return {"price": self.price(joined), "age": self.age(joined)}


@pytest.fixture
def restless_interpreter():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def test_threads_share_a_subclassed_model(data, restless_interpreter):
    x, y = data
    model = Priced()
    model.compile("sgd", {"price": "mse", "age": "mae"})

    def ask(turn):
        rows = 1 + turn % 7
        inputs = {"near": x[:rows], "far": x[:rows]} if turn % 2 else {"near": x[:rows]}
        predicted = [model.predict_on_batch, model, lambda x: model.predict(x, verbose=0)][turn % 3](inputs)
        scores = model.evaluate(inputs, {"price": y[:rows] + turn, "age": y[:rows]}, 2, verbose=0, return_dict=True)
        return np.asarray(predicted["price"]), scores["price_loss"]

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, range(84)))
    kernel, bias = model.price.get_weights()
    for turn, (prices, loss) in enumerate(answers):
        rows = 1 + turn % 7
        wanted = x[:rows] * (3 if turn % 2 else 1) @ kernel + bias
        np.testing.assert_allclose(prices, wanted, atol=1e-5)
        np.testing.assert_allclose(loss, np.mean((wanted - y[:rows] - turn) ** 2), rtol=1e-4, atol=1e-6)


def test_threads_share_a_jit_function(restless_interpreter):
    scale = tahr.jit(lambda x, factor: {"scaled": x * factor} if x.shape[0] % 2 else [x * factor])
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda turn: scale(np.ones(1 + turn % 5), turn % 3), range(90)))
    for turn, answer in enumerate(answers):
        np.testing.assert_array_equal(answer[0 if turn % 5 % 2 else "scaled"], [turn % 3] * (1 + turn % 5))


def test_a_callback_may_wait_for_a_thread_that_evaluates(data):
    x, y = data
    model = tahr.Sequential([tahr.Input((4,)), layers.Dense(1)])
    model.compile(tahr.optimizers.SGD(0.0), "mae")
    wanted = np.abs(model.predict(x, verbose=0) - y).mean()
    with ThreadPoolExecutor(1) as pool:
        peek = tahr.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: pool.submit(model.evaluate, x, y + 50, verbose=0).result(30)
        )
        np.testing.assert_allclose(model.fit(x, y, 16, callbacks=[peek], verbose=0).history["loss"], wanted, rtol=1e-5)


@pytest.mark.parametrize(
    "run",
    [
        "model.fit(stuck(), steps_per_epoch=9, verbose=0)",
        "model.fit(x, x, validation_data=stuck(), validation_steps=9, verbose=0)",
        "model.predict(stuck(0), verbose=0)",
        "model.evaluate(Dataset.from_generator(stuck).prefetch(2), verbose=0)",
        "list(Dataset.from_generator(stuck).prefetch(2))",
        "model.fit(stuck(), steps_per_epoch=9, callbacks=[StopOnceStuck()], verbose=0); time.sleep(9)",
        "tahr.estimator.Estimator(model_fn, verbose=0).train(lambda: stuck(), max_steps=9)",
        "tahr.estimator.Estimator(model_fn, verbose=0).train(endless, max_steps=10**9)",
        "tahr.tuner.RandomSearch(build, 'loss', 2).search(endless(), steps_per_epoch=10**9, verbose=0)",
        "model.fit(endless(), steps_per_epoch=10**9, verbose=0)",
    ],
)
def test_ctrl_c_ends_a_run(run, tmp_path):
    program = f"""
        try:
            {run}
        except KeyboardInterrupt:
            print("interrupted", len(model.fit(x, x, verbose=0).epoch))
    """
    assert output_of(program, tmp_path) == "interrupted 1\n"


def test_ctrl_c_during_a_wait_saves_the_backup_first(tmp_path):
    program = """
        backup = tahr.callbacks.BackupAndRestore("backup")
        try:
            model.fit(stuck(), steps_per_epoch=9, callbacks=[backup], verbose=0)
        except KeyboardInterrupt:
            print("steps:", int(tahr.load_model("backup/latest.keras").optimizer.iterations))
    """
    assert "steps: 3" in output_of(program, tmp_path)


def test_a_generator_that_was_left_behind_may_wake_at_any_time(tmp_path):
    program = """
        def late(seconds):
            yield x, x
            press()
            end = time.time() + seconds
            while time.time() < end:
                time.sleep(0.001)
            yield x, x

        for seconds in (0.8, 60):
            try:
                model.fit(late(seconds), steps_per_epoch=9, verbose=0)
            except KeyboardInterrupt:
                time.sleep(0.5)
                print("interrupted")
    """
    assert output_of(program, tmp_path) == "interrupted\n" * 2


def test_the_interpreter_exits_while_daemon_threads_work(tmp_path):
    program = """
        wide, rows = build(width=512), np.ones((512, 2))
        batches = itertools.repeat((x, x))
        works = [lambda: wide.predict_on_batch(rows), lambda: model.fit(batches, steps_per_epoch=9, verbose=0)]
        for work in works * 2:
            threading.Thread(target=lambda work=work: [work() is None for _ in itertools.count()], daemon=True).start()
        time.sleep(0.5)
        print("leaving")
    """
    assert output_of(program, tmp_path) == "leaving\n"


def test_a_pool_forks_while_another_thread_trains(tmp_path):
    program = """
        wide, rows = build(width=1024), np.ones((512, 2))
        wanted = wide.predict_on_batch(rows)
        trainer = threading.Thread(target=lambda: model.fit(x, x, epochs=100, verbose=0))
        trainer.start()

        def ask(_):
            return np.array_equal(wide.predict_on_batch(rows), wanted) and len(model.fit(x, x, verbose=0).epoch)

        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            answers = pool.map(ask, range(4), 1)
        trainer.join()
        print(answers)
    """
    assert output_of(program, tmp_path) == "[1, 1, 1, 1]\n"


@pytest.mark.slow
def test_as_many_devices_as_cores_do_not_deadlock(tmp_path):
    program = """
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        layers, rows = tahr.layers, np.ones((32, 120, 35))
        with tahr.Strategy("xla-cpu:2").scope():
            encoder = [layers.Conv1D(64, 9), layers.Conv1D(64, 9, 2), layers.Flatten(), layers.Dense(64)]
            decoder = [layers.Dense(3840), layers.Reshape((120, 32)), layers.Dense(35, "softmax")]
            model = tahr.Sequential([tahr.Input((120, 35)), *encoder, *decoder])
            model.compile("adam", "binary_crossentropy")
            for _ in range(600):
                model.train_on_batch(rows, rows)
        print(int(model.optimizer.iterations))
    """
    assert output_of(program, tmp_path) == "600\n"

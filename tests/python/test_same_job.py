"""A backup resumes only its own job, and then gives all that an unbroken run gives."""

import itertools
import re

import numpy as np
import pytest

import tahr
from tahr import callbacks, layers

X = np.random.default_rng(0).normal(size=(24, 3)).astype("float32")
Y = (X[:, :1] > 0).astype("float32")


class Crash(callbacks.Callback):
    def __init__(self, step):
        self.step = step

    def on_train_batch_begin(self, batch, logs=None):
        if self.model.optimizer.iterations == self.step:
            raise ZeroDivisionError


def make(optimizer=None, loss="mse", units=4, frozen=False, **options):
    tahr.utils.set_random_seed(1)
    model = tahr.Sequential([tahr.Input((3,)), layers.Dense(units, trainable=not frozen), layers.Dense(1)])
    model.compile(optimizer or tahr.optimizers.Adam(0.01), loss, **options)
    return model


def fit(model, *listed, x=X, y=Y, **options):
    options = {"epochs": 4, "batch_size": 8, "validation_data": (X[:5], Y[:5]), "verbose": 0} | options
    return model.fit(x, y, callbacks=list(listed), **options)


def crash(model, *listed, step=7, **options):
    with pytest.raises(ZeroDivisionError):
        fit(model, *listed, Crash(step), **options)


def changed(array):
    array = array.copy()
    array[-1, 0] += 1
    return array


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    crash(make(), callbacks.BackupAndRestore(folder))
    return folder


@pytest.mark.parametrize(
    ("model", "options", "difference"),
    [
        ({"loss": "mae"}, {}, "loss is MeanSquaredError, and this one's is MeanAbsoluteError"),
        ({"loss": tahr.losses.MeanSquaredError(reduction="sum")}, {}, "loss's reduction"),
        ({"loss_weights": [2.0]}, {}, "loss weight is 1, and this one's is 2"),
        ({"metrics": ["mae"]}, {}, "metric is none"),
        ({"optimizer": tahr.optimizers.Adam(0.02)}, {}, "learning_rate is 0.01, and this one's is 0.02"),
        ({"optimizer": tahr.optimizers.Adam(0.01, beta_1=0.5)}, {}, "beta_1 is 0.9"),
        ({"optimizer": tahr.optimizers.Adam(0.01, clipnorm=1.0)}, {}, "clipnorm is none"),
        ({"units": 5}, {}, "different model"),
        ({"frozen": True}, {}, "freezes other weights"),
        ({}, {"batch_size": 9}, "batch size is 8, and this one's is 9"),
        ({}, {"x": changed(X)}, "training data has other inputs"),
        ({}, {"y": changed(Y)}, "training data has other inputs"),
        ({}, {"x": X[1:], "y": Y[1:]}, "number of rows is 24, and this one's is 23"),
        ({}, {"sample_weight": np.ones(24)}, "sample_weight is none"),
        ({}, {"class_weight": {1: 3.0}}, "class_weight is none"),
        ({}, {"shuffle": False}, "shuffle is true"),
        ({}, {"steps_per_epoch": 2}, "steps_per_epoch is none"),
        ({}, {"validation_data": None}, "validation data is 5 rows, and this one's is none"),
        ({}, {"validation_data": (X[1:6], Y[1:6])}, "validation data has other inputs"),
        ({}, {"epochs": 1}, "past the 1 epoch"),
    ],
)
def test_another_job_is_refused_and_changes_nothing(stopped, model, options, difference):
    before, other = (stopped / "latest.keras").read_bytes(), make(**model)
    weights = other.get_weights()
    with pytest.raises((ValueError, OSError), match=f"{difference}.*another folder"):
        fit(other, callbacks.BackupAndRestore(stopped), **options)
    assert (stopped / "latest.keras").read_bytes() == before
    np.testing.assert_equal(other.get_weights(), weights)


def test_another_spelling_and_more_epochs_are_the_same_job(tmp_path):
    crash(make(), callbacks.BackupAndRestore(tmp_path))
    resumed = fit(make(loss=tahr.losses.MeanSquaredError()), callbacks.BackupAndRestore(tmp_path), epochs=5)
    assert resumed.history == fit(make(), epochs=5).history


class Gatherer(callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.total, self.kernels = 0.0, []

    def on_epoch_end(self, epoch, logs=None):
        self.total += logs["loss"]
        self.kernels.append(self.model.get_weights()[0])
        logs.update(total=self.total, remark=f"after {len(self.kernels)}")

    def state(self):
        return {"total": self.total, "kernels": self.kernels}

    def restore(self, state):
        self.total, self.kernels = state["total"], state["kernels"]


@pytest.mark.parametrize("is_same_model", [False, True])
def test_a_run_that_stopped_twice_has_the_whole_history(tmp_path, is_same_model):
    def listed(name):
        return [
            Gatherer(),
            callbacks.LearningRateScheduler(lambda epoch: 0.01 / (epoch + 1)),
            callbacks.CSVLogger(tmp_path / f"{name}.csv"),
            callbacks.BackupAndRestore(tmp_path / name, save_freq=2),
        ]

    whole, parts = listed("whole"), listed("parts")
    expected = fit(make(), *whole)
    model = make()
    for step, epochs in [(3, [0]), (10, [0, 1, 2])]:
        model = model if is_same_model else make()
        crash(model, *listed("parts"), step=step)
        assert model.history.epoch == epochs
        assert model.history.history["loss"] == expected.history["loss"][: len(epochs)]
    own = callbacks.History()
    history = fit(model if is_same_model else make(), *parts, own)
    assert history.history == own.history == expected.history
    assert history.epoch == own.epoch == [0, 1, 2, 3]
    assert history.history["remark"] == ["after 1", "after 2", "after 3", "after 4"]
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()
    np.testing.assert_equal(parts[0].kernels, whole[0].kernels)


def test_a_log_that_begins_at_the_resume_has_the_earlier_epochs(tmp_path):
    fit(make(), callbacks.CSVLogger(tmp_path / "whole.csv"))
    crash(make(), callbacks.BackupAndRestore(tmp_path))
    fit(make(), callbacks.BackupAndRestore(tmp_path), callbacks.CSVLogger(tmp_path / "late.csv"))
    assert (tmp_path / "late.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_an_appending_log_keeps_the_rows_of_other_runs(tmp_path):
    def log():
        return callbacks.CSVLogger(tmp_path / "log.csv", append=True)

    crash(make(), log(), callbacks.BackupAndRestore(tmp_path))
    fit(make(loss="mae"), log(), epochs=1)
    fit(make(), log(), callbacks.BackupAndRestore(tmp_path))
    assert [line[0] for line in (tmp_path / "log.csv").read_text().split()[1:]] == list("01023")


def test_a_checkpoint_resumes_alike_wherever_it_is_listed(tmp_path):
    def later(name):
        reduce = callbacks.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=9)
        return [reduce, callbacks.EarlyStopping(patience=3, min_delta=9), callbacks.CSVLogger(tmp_path / name)]

    expected = fit(make(), callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"), *later("whole.csv"), epochs=9)
    assert expected.history["learning_rate"] == pytest.approx([0.01, 0.01, 0.005, 0.0025])
    for model in (make(), tahr.load_model(tmp_path / "3.keras")):
        resumed = fit(model, callbacks.ResumeFrom(tmp_path / "3.keras"), *later("rest.csv"), epochs=9)
        assert resumed.history == expected.history
        assert (tmp_path / "rest.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_state_goes_to_the_callback_that_follows_the_same_score(tmp_path):
    def savers(*scores):
        return [callbacks.ModelCheckpoint(tmp_path / f"{s}.keras", s, save_best_only=True) for s in scores]

    first, second = savers("loss", "val_loss"), savers("val_loss", "loss")
    crash(make(), *first, callbacks.BackupAndRestore(tmp_path))
    fit(make(), *second, callbacks.BackupAndRestore(tmp_path), epochs=2)
    assert [each.best for each in second] == [each.best for each in reversed(first)]


def test_resume_from_takes_a_new_rate_and_between_epochs_new_data(tmp_path):
    fit(make(), callbacks.ModelCheckpoint(tmp_path / "{epoch}-{batch}.keras", save_freq=1), epochs=1)
    fit(make(), callbacks.ModelCheckpoint(tmp_path / "end.keras"), epochs=1)
    model = make(tahr.optimizers.Adam(0.5))
    assert fit(model, callbacks.ResumeFrom(tmp_path / "end.keras"), x=changed(X), epochs=2).epoch == [0, 1]
    assert float(model.optimizer.learning_rate) == 0.5
    with pytest.raises((ValueError, OSError), match="partway through the data of another job"):
        fit(make(), callbacks.ResumeFrom(tmp_path / "1-2.keras"), x=changed(X))


def test_a_backup_outranks_the_checkpoint_that_its_run_began_from(tmp_path):
    fit(make(), callbacks.ModelCheckpoint(tmp_path / "1.keras"), epochs=1)
    listed = [callbacks.BackupAndRestore(tmp_path), callbacks.ResumeFrom(tmp_path / "1.keras")]
    crash(make(), *listed, step=10)
    begun = []
    fit(make(), *listed, callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: begun.append(epoch)))
    assert begun == [3]


def stream(sizes):
    for size in itertools.cycle(sizes):
        yield X[:size], Y[:size]


@pytest.mark.parametrize(
    ("first", "then", "is_refused"),
    [([8], [9], True), ([8], [7], True), ([8, 8, 8, 5], [8, 8, 8, 5], False), ([3, 8, 5, 9], [3, 8, 5, 9], False)],
)
def test_a_generator_is_known_by_the_size_of_its_batches(tmp_path, first, then, is_refused):
    options = {"y": None, "batch_size": None, "steps_per_epoch": 3}
    backup = callbacks.BackupAndRestore(tmp_path, save_freq=1)
    crash(make(), backup, x=stream(first), step=3, **options)
    before = (tmp_path / "latest.keras").read_bytes()
    if is_refused:
        with pytest.raises(ValueError, match=f"batch size is 8, and this one's is {then[0]}"):
            fit(make(), backup, x=stream(then), **options)
        assert (tmp_path / "latest.keras").read_bytes() == before
    else:
        assert fit(make(), backup, x=stream(then), **options).history == fit(make(), x=stream(then), **options).history


def test_a_run_that_stopped_early_goes_on_only_with_more_patience(tmp_path):
    def epochs(patience):
        backup = callbacks.BackupAndRestore(tmp_path, delete_checkpoint=False)
        return len(fit(make(), callbacks.EarlyStopping(patience=patience, min_delta=9), backup, epochs=9).epoch)

    assert [epochs(1), epochs(1), epochs(3)] == [2, 2, 4]


@pytest.mark.parametrize(
    ("first", "second", "difference"),
    [
        ({"class_weight": {"a": {1: 2.0}}}, {"class_weight": {"b": {1: 2.0}}}, "class_weight is {1 of a: 2}"),
        ({"sample_weight": {"a": Y[:, 0]}}, {"sample_weight": {"b": Y[:, 0]}}, "training data"),
    ],
)
def test_weights_for_another_output_are_another_job(first, second, difference, tmp_path):
    def two_heads():
        x = tahr.Input((3,))
        model = tahr.Model(x, {name: layers.Dense(1, "sigmoid", name=name)(x) for name in "ab"})
        model.compile("sgd", "binary_crossentropy")
        return model

    data = {"y": {"a": Y, "b": Y}, "validation_data": None}
    crash(two_heads(), callbacks.BackupAndRestore(tmp_path), **data, **first)
    with pytest.raises(ValueError, match=re.escape(difference)):
        fit(two_heads(), callbacks.BackupAndRestore(tmp_path), **data, **second)

"""What KerasTuner calls or reads on a hypermodel, a tuner or an objective has its effect, or is refused by name."""

import copy
import json
import math
import threading

import numpy as np
import pytest

import tahr
from tahr import layers, tuner


def build(hp):
    model = tahr.Sequential([tahr.Input((4,)), layers.Dense(hp.Int("units", 2, 16)), layers.Dense(1)])
    model.compile(tahr.optimizers.SGD(0.02), "mse")
    return model


def with_fit(fit):
    return type("Own", (tuner.HyperModel,), {"build": staticmethod(build), "fit": staticmethod(fit)})()


@pytest.fixture
def search(data, tmp_path):
    def search(hypermodel=build, objective="loss", kind=tuner.RandomSearch, count=3, **options):
        made = kind(hypermodel, objective, count, seed=1, directory=tmp_path)
        made.search(*data, verbose=0, **options)
        return made

    return search


@pytest.mark.parametrize(
    "form",
    [float, np.float32, lambda units: {"loss": units, "other": 0}, lambda units: [units - 1, {"loss": units + 1}]],
)
def test_what_fit_returns_is_the_score(search, form):
    def fit(hp, model, *args, **kwargs):
        model.fit(*args, **kwargs)
        return form(hp["units"])

    trials = search(with_fit(fit)).trials.values()
    assert [trial.score for trial in trials] == [trial.hyperparameters["units"] for trial in trials]


def test_a_returned_score_belongs_to_the_model_that_fit_left(search, data):
    ended = []

    def fit(hp, model, x, y, **kwargs):
        ended.append(len(model.fit(x, y, epochs=3, **kwargs).history["loss"]))
        return -np.abs(model.predict(x, verbose=0) - y).mean()

    done = search(with_fit(fit), tuner.Objective("closeness", "max"))
    # The rehearsal's untrained model never comes out of its fit.
    assert ended == [3, 3, 3]
    error = np.abs(done.get_best_models()[0].predict(data[0], verbose=0) - data[1]).mean()
    assert -error == pytest.approx(max(trial.score for trial in done.trials.values()))


@pytest.mark.parametrize("reports", [False, True])
def test_a_loop_of_ones_own_is_scored_and_promoted(search, data, reports):
    def fit(hp, model, x, y, callbacks, initial_epoch, epochs):
        losses = []
        for epoch in range(initial_epoch, epochs):
            model.train_on_batch(x, y)
            losses.append(model.test_on_batch(x, y))
            for callback in callbacks if reports else []:
                callback.set_model(model)
                callback.on_epoch_end(epoch, {"loss": losses[-1]})
        return min(losses)

    done = search(with_fit(fit), kind=tuner.Hyperband)
    promoted = [trial for trial in done.trials.values() if trial.parent_id]
    assert promoted and all(trial.score < done.trials[trial.parent_id].score for trial in promoted)
    assert done.get_best_models()[0].test_on_batch(*data) == pytest.approx(done.get_best_trials()[0].score)


def test_a_returned_nan_is_never_best(search):
    scores = iter([math.nan, 2, -math.inf])

    def fit(hp, model, *args, **kwargs):
        model.fit(*args, **kwargs)
        return next(scores)

    assert [trial.score for trial in search(with_fit(fit)).trials.values()] == [None, 2, None]


@pytest.mark.parametrize(
    ("result", "message"),
    [({"other": 1}, "'score' isn't among"), ("good", "HyperModel.fit to return"), (None, "never reported.*loss")],
)
def test_a_result_without_the_objective_ends_the_search(search, result, message):
    calls = []

    def fit(hp, model, *args, **kwargs):
        calls.append(model.fit(*args, **kwargs))
        return result

    with pytest.raises((TypeError, ValueError), match=message):
        search(with_fit(fit), tuner.Objective("score", "min"))
    assert len(calls) == 1


def test_declared_parameters_are_tuned_and_a_frozen_hypermodels_are_not(search):
    class Frozen(tuner.HyperModel):
        def build(self, hp):
            return build(hp)

    class Outer(tuner.HyperModel):
        def declare_hyperparameters(self, hp):
            hp.Float("rate", 0.01, 0.02)

        def build(self, hp):
            model = Frozen(tunable=False).build(hp)
            model.optimizer.learning_rate = hp["rate"]
            return model

    done = search(Outer())
    assert [list(trial.hyperparameters.values) for trial in done.trials.values()] == [["rate"]] * 3
    assert done.get_best_models()[0].layers[0].units == 2


def test_a_tuners_hooks_are_called(search):
    calls = []

    class Told(tuner.RandomSearch):
        def on_search_begin(self):
            calls.append("begin")

        def on_trial_begin(self, trial):
            calls.append((trial.trial_id, trial.status))

        def on_epoch_begin(self, trial, model, epoch, logs=None):
            calls.append(("epoch", epoch))

        def on_batch_begin(self, trial, model, batch, logs):
            calls.append(("batch", batch))

        def on_batch_end(self, trial, model, batch, logs=None):
            calls.append(list(logs))

        def on_epoch_end(self, trial, model, epoch, logs=None):
            logs["loss"] = model.layers[0].units

        def on_trial_end(self, trial):
            calls.append(trial.score - trial.hyperparameters["units"])

        def on_search_end(self):
            calls.append("end")

        def load_model(self, trial):
            return trial.trial_id, super().load_model(trial).built

    assert search(kind=Told, count=1, batch_size=64).get_best_models() == [("0000", True)]
    assert calls == ["begin", ("0000", "RUNNING"), ("epoch", 0), ("batch", 0), ["loss"], 0, "end"]


@pytest.mark.parametrize("method", ["run_trial", "save_model", "_build_and_fit_model", "get_state", "score_trial"])
def test_a_method_that_is_never_called_is_refused(search, method):
    with pytest.raises(TypeError, match=method):
        search(kind=type("Own", (tuner.RandomSearch,), {method: lambda *args: 0}))


def test_settings_that_would_have_no_effect_are_refused(data, tmp_path):
    made = tuner.RandomSearch(build, "loss", 1, directory=tmp_path)
    for name, value in {"max_trials": 5, "objective": "mae", "directory": "other", "executions_per_trial": 2}.items():
        with pytest.raises(AttributeError, match=name):
            setattr(made.oracle, name, value)
    made.max_model_size = 10
    with pytest.raises(TypeError, match="max_model_size"):
        made.search(*data)
    with pytest.raises(TypeError, match="better_than"):
        tuner.RandomSearch(build, type("Own", (tuner.Objective,), {"better_than": max})("loss"), directory=tmp_path)
    undeclared = tuner.HyperParameters()
    undeclared["units"] = 3
    with pytest.raises(ValueError, match="Fixed"):
        tuner.RandomSearch(build, hyperparameters=undeclared, directory=tmp_path)


def test_a_new_hypermodel_builds_the_trials(data, tmp_path):
    made = tuner.RandomSearch(build, "loss", 1, directory=tmp_path)
    made.hypermodel = lambda hp: hp.Fixed("units", 20) and build(hp)
    made.search(*data, verbose=0)
    assert made.get_best_models()[0].layers[0].units == 20


def test_two_definitions_of_one_name_are_refused(search):
    with pytest.raises(ValueError, match="'units' is declared twice"):
        search(lambda hp: hp.Int("units", 100, 200) and build(hp))


def test_a_change_to_the_values_reaches_the_model():
    hp = tuner.HyperParameters()
    hp.values["units"] = 7
    assert build(hp).layers[0].units == 7
    hp.values.update(units=9, other=1)
    hp.values.pop("other")
    copy.deepcopy(hp.values)["units"] = hp.values.copy()["units"] = 3
    assert json.dumps(hp.values) == '{"units": 9}'


def test_models_may_share_only_frozen_layers(search):
    base = layers.Dense(3)
    base(np.ones((1, 4), "float32"))

    def on_base(hp):
        model = tahr.Sequential([tahr.Input((4,)), base, layers.Dense(hp.Int("units", 1, 9)), layers.Dense(1)])
        model.compile("sgd", "mse")
        return model

    with pytest.raises(ValueError, match="share the trainable weight"):
        search(on_base)
    base.trainable = False
    assert len(search(on_base).trials) == 3


def test_callbacks_carry_nothing_from_trial_to_trial(search, tmp_path):
    class Tally:
        def __init__(self):
            self.lock, self.count = threading.Lock(), 0

    class Counter(tahr.callbacks.Callback):
        def __init__(self, file):
            self.log = {"file": file, "epochs": []}
            self.epochs, self.tally = self.log["epochs"], Tally()

        def on_epoch_end(self, epoch, logs):
            self.epochs.append(epoch)
            self.tally.count += 1
            print(len(self.log["epochs"]), self.tally.count, file=self.log["file"])

    class Reader(tahr.callbacks.Callback):
        def __init__(self, counter):
            self.counter = counter

        def on_epoch_end(self, epoch, logs):
            logs["seen"] = len(self.counter.epochs)

    with open(tmp_path / "log", "w") as file:
        counter = Counter(file)
        board = tahr.callbacks.TensorBoard(tmp_path / "board")
        done = search(epochs=2, callbacks=[counter, Reader(counter), board])
    assert (tmp_path / "log").read_text() == "1 1\n2 2\n" * 3
    assert [trial.history["seen"] for trial in done.trials.values()] == [[1, 2]] * 3
    assert sorted(path.name for path in (tmp_path / "board").iterdir()) == ["0000", "0001", "0002"]
    assert (counter.epochs, board.log_dir) == ([], str(tmp_path / "board"))


def test_a_callback_that_resumes_is_refused(search, tmp_path):
    with pytest.raises(ValueError, match="BackupAndRestore"):
        search(callbacks=[tahr.callbacks.BackupAndRestore(tmp_path / "backup")])

    def fit(hp, model, *args, callbacks, **kwargs):
        hp.Float("unused", 0, 1)
        backup = tahr.callbacks.BackupAndRestore(tmp_path / "backup", delete_checkpoint=False)
        return model.fit(*args, callbacks=[backup, *callbacks], **kwargs)

    same_model = with_fit(fit)
    same_model.build = lambda hp: hp.Fixed("units", 2) and build(hp)
    with pytest.raises(ValueError, match="BackupAndRestore"):
        search(same_model)

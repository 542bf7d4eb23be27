"""Grids, Bayesian optimization, repeated executions, and trials side by side."""

import itertools

import numpy as np
import pytest

import tahr
from tahr import layers, tuner


def small(hp):
    model = tahr.Sequential(
        [tahr.Input((4,)), layers.Dense(hp.Int("units", 2, 8, step=2)), layers.Dropout(0.2), layers.Dense(1)]
    )
    model.compile(tahr.optimizers.SGD(hp.Choice("rate", [0.01, 0.1])), "mse")
    return model


class Scored(tuner.HyperModel):
    """It trains nothing, and its score is a function of the values."""

    def __init__(self, score):
        super().__init__()
        self.score = score

    def build(self, hp):
        self.score(hp)
        model = tahr.Sequential([tahr.Input((1,)), layers.Dense(1)])
        model.compile("sgd", "mse")
        return model

    def fit(self, hp, model, **kwargs):
        return self.score(hp)


def values_of(search):
    return [trial.hyperparameters.values for trial in search.trials.values()]


def tree_of_choices(hp):
    depth = hp.Int("depth", 1, 2)
    return sum(hp.Choice(f"width_{i}", [3, 1]) for i in range(depth)) + hp.Boolean("extra")


@pytest.mark.parametrize("device", ["cpu", "xla-cpu:4"])
def test_a_grid_has_each_combination_once_and_resumes(device, tmp_path):
    options = {"directory": tmp_path, "side_by_side": True, "distribution_strategy": tahr.Strategy(device)}
    tuner.GridSearch(Scored(tree_of_choices), tuner.Objective("score", "min"), 5, **options).search(verbose=0)
    search = tuner.GridSearch(Scored(tree_of_choices), tuner.Objective("score", "min"), **options)
    search.search(verbose=0)
    expected = [
        (depth, *widths, extra)
        for depth in (1, 2)
        for widths in itertools.product([3, 1], repeat=depth)
        for extra in (False, True)
    ]
    assert [tuple(values.values()) for values in values_of(search)] == expected


def test_a_grid_follows_steps_and_samples_the_rest(tmp_path):
    def score(hp):
        return hp.Float("rate", 1e-3, 1e-1, step=10, sampling="log") + hp.Float("share", 0, 1)

    search = tuner.GridSearch(Scored(score), tuner.Objective("score", "max"), directory=tmp_path)
    search.search(verbose=0)
    expected = list(itertools.product([1e-3, 1e-2, 1e-1], np.arange(0.05, 1, 0.1)))
    np.testing.assert_allclose([list(values.values()) for values in values_of(search)], expected)


@pytest.mark.parametrize("direction", ["min", "max"])
def test_bayesian_optimization_beats_chance(direction, tmp_path):
    def bowl(hp):
        distance = (hp.Float("a", -1, 1) - 0.3) ** 2 + (np.log10(hp.Float("b", 1e-4, 1e-2, sampling="log")) + 3.4) ** 2
        return distance if direction == "min" else -distance

    def best(kind, seed):
        search = kind(
            Scored(bowl), tuner.Objective("score", direction), 20, seed=seed, directory=tmp_path, overwrite=True
        )
        search.search(verbose=0)
        return abs(search.get_best_trials()[0].score)

    guided, blind = (
        [best(kind, seed) for seed in range(3)] for kind in (tuner.BayesianOptimization, tuner.RandomSearch)
    )
    assert np.mean(guided) < np.mean(blind) / 5


def test_executions_give_their_mean_and_keep_the_best_model(data, tmp_path):
    runs = []
    note = tahr.callbacks.LambdaCallback(
        on_train_begin=lambda logs: runs.append([]), on_epoch_end=lambda epoch, logs: runs[-1].append(logs["val_loss"])
    )
    search = tuner.RandomSearch(small, max_trials=1, executions_per_trial=3, seed=1, directory=tmp_path)
    search.search(*data, validation_data=data, epochs=2, callbacks=[note], verbose=0)
    bests = [min(run) for run in runs]
    assert len(set(bests)) == 3
    assert search.get_best_trials()[0].score == pytest.approx(np.mean(bests))
    assert search.get_best_models()[0].evaluate(*data, verbose=0) == pytest.approx(min(bests))
    with pytest.raises(tahr.FileError, match="executions_per_trial"):
        tuner.RandomSearch(small, max_trials=2, seed=1, directory=tmp_path).search(
            *data, validation_data=data, epochs=2
        )


@pytest.mark.parametrize("kind", [tuner.RandomSearch, tuner.Hyperband])
def test_side_by_side_gives_the_trials_of_one_device(kind, data, tmp_path):
    def run(device, **options):
        search = kind(
            small,
            "val_loss",
            4,
            seed=2,
            directory=tmp_path / device,
            distribution_strategy=tahr.Strategy(device),
            **options,
        )
        search.search(
            *data, validation_split=0.25, batch_size=16, callbacks=[tahr.callbacks.EarlyStopping()], verbose=0
        )
        return search

    alone, together = run("cpu"), run("xla-cpu:3", side_by_side=True)
    assert values_of(together) == values_of(alone)
    scores = [[trial.score for trial in search.trials.values()] for search in (together, alone)]
    np.testing.assert_allclose(*scores, rtol=1e-4)
    assert {trial.device for trial in together.trials.values()} == {f"xla-cpu:3 #{i}" for i in range(3)}
    np.testing.assert_allclose(
        *(search.get_best_models()[0].predict(data[0], verbose=0) for search in (together, alone)), atol=1e-4
    )


def test_side_by_side_refuses_one_file_for_all_and_ends_on_ctrl_c(data, tmp_path):
    search = tuner.RandomSearch(
        small, "loss", directory=tmp_path, distribution_strategy=tahr.Strategy("xla-cpu:2"), side_by_side=True
    )
    with pytest.raises(tahr.InputError, match="ModelCheckpoint"):
        search.search(*data, callbacks=[tahr.callbacks.ModelCheckpoint(tmp_path / "best.keras")])

    def interrupt(batch, logs):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search.search(*data, callbacks=[tahr.callbacks.LambdaCallback(on_train_batch_end=interrupt)], verbose=0)
    assert not search.trials

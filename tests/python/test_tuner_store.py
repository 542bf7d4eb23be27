"""A search's folder: the user's files in it stay, and only the same search resumes from it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tahr
from tahr import layers, tuner


def hypermodel(loss="mse", momentum=0.0, activation=None):
    def build(hp):
        model = tahr.Sequential([tahr.Input((4,)), layers.Dense(1, activation=activation)])
        model.compile(tahr.optimizers.SGD(hp.Float("rate", 0.01, 0.1), momentum=momentum), loss)
        return model

    return build


@pytest.fixture
def make(tmp_path):
    def make(trials=2, build=None, objective="loss", **options):
        build = build or hypermodel()
        return tuner.RandomSearch(build, objective, trials, seed=1, directory=tmp_path, project_name="s", **options)

    return make


@pytest.fixture
def search(make, data):
    def search(*args, **options):
        made = make(*args, **options)
        made.search(*data, verbose=0)
        return made

    return search


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["search.json", "report.html", "trials/0001.json", "models/0000.best.keras"])
def test_a_file_under_a_name_that_the_search_needs_stops_it(search, model, tmp_path, name, overwrite):
    path = tmp_path / "s" / name
    path.parent.mkdir(parents=True)
    model.save(path) if name.endswith(".keras") else path.write_text('{"id": 1}')
    before = files_of(tmp_path)
    with pytest.raises((ValueError, OSError), match=f"{name}.*Move the file"):
        search(overwrite=overwrite)
    assert files_of(tmp_path) == before


def test_starting_over_deletes_only_what_the_search_wrote(search, model, tmp_path):
    search(4)
    folder = tmp_path / "s"
    own = files_of(folder)
    shutil.copy(folder / "trials/0001.json", folder / "trials/2024.json")
    shutil.copy(folder / "models/0001.best.keras", folder / "models/2024.best.keras")
    model.save(folder / "models/0009.checkpoint.keras")
    mine = {path: contents for path, contents in files_of(folder).items() if path not in own}
    assert len(search(5).trials) == 5
    assert len(search(1, overwrite=True).trials) == 1
    left = files_of(folder)
    assert {path: left.get(path) for path in mine} == mine
    assert {path.name for path in left.keys() - mine.keys()} == {
        "search.json", "search.lock", "report.html", "0000.json", "0000.best.keras"
    }  # fmt: skip


def test_a_file_that_comes_during_the_search_stays(make, data, tmp_path):
    mine = tmp_path / "s/models/0001.best.keras"
    plant = tahr.callbacks.LambdaCallback(on_train_end=lambda logs: mine.write_text("mine"))
    with pytest.raises((ValueError, OSError), match="0001.best.keras"):
        make().search(*data, callbacks=[plant], verbose=0)
    assert mine.read_text() == "mine"


def test_resuming_keeps_as_many_models_as_there_are(search):
    search(3, keep_best=3)
    assert len(search(4, keep_best=1).get_best_models(3)) == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [("search.json", "search.json is missing"), ("trials/0000.json", "0000.json.*missing"), ("models", "isn't there")],
)
def test_a_missing_file_never_gives_a_model(search, make, tmp_path, name, message):
    search()
    (tmp_path / "s" / name).rename(tmp_path / "moved")
    with pytest.raises((ValueError, OSError), match=message):
        make().get_best_models()


def test_a_tuner_never_gives_the_models_of_another_search(search, make):
    first = search()
    search(build=hypermodel("mae"), overwrite=True)
    with pytest.raises((ValueError, OSError), match="no longer holds"):
        first.get_best_models()
    with pytest.raises((ValueError, OSError), match="its objective is 'loss'"):
        make(objective="val_mae").get_best_hyperparameters()


def test_weights_that_are_not_finite_fail_their_trial(make, data):
    def build(hp):
        model = hypermodel()(hp)
        model.optimizer.learning_rate = hp.Choice("step", [3e38, 0.01])
        return model

    made = make(6, build)
    # The loss of an epoch's only step comes from the weights before it.
    made.search(data[0], 100 * data[1], batch_size=64, verbose=0)
    outcomes = {(trial.hyperparameters["step"], trial.status) for trial in made.trials.values()}
    assert outcomes == {(3e38, "FAILED"), (0.01, "COMPLETED")}


@pytest.mark.parametrize(
    ("model_options", "fit_options", "message"),
    [
        ({"loss": "mae"}, {}, "its loss is MeanSquaredError, and this one's is MeanAbsoluteError"),
        ({"momentum": 0.9}, {}, "momentum"),
        ({"activation": "tanh"}, {}, "activation"),
        ({}, {"batch_size": 8}, "batch size"),
        ({}, {"epochs": 2}, "epochs"),
        ({}, {"y": np.ones((64, 1), "float32")}, "training data"),
        ({}, {"sample_weight": np.arange(64.0)}, "sample_weight"),
        ({}, {"validation_data": (np.ones((4, 4)), np.zeros((4, 1)))}, "validation data"),
    ],
)
def test_another_job_does_not_resume(make, data, tmp_path, model_options, fit_options, message):
    options = {"x": data[0], "y": data[1], "validation_data": (np.ones((4, 4)), np.ones((4, 1))), "verbose": 0}
    make(1).search(**options)
    before = files_of(tmp_path)
    with pytest.raises((ValueError, OSError), match=f"another search: .*{message}.*overwrite"):
        make(2, hypermodel(**model_options)).search(**options | fit_options)
    assert files_of(tmp_path) == before


def test_a_fit_of_ones_own_resumes_only_with_the_same_arguments(make, data):
    class Scaled(tuner.HyperModel):
        build = staticmethod(hypermodel())

        def fit(self, hp, model, x, y, scale, **kwargs):
            return scale * model.fit(x, y, **kwargs).history["loss"][-1]

    for trials in (1, 2):
        make(trials, Scaled()).search(*data, scale=2, verbose=0)
    with pytest.raises((ValueError, OSError), match="argument 'scale'"):
        make(2, Scaled()).search(*data, scale=3, verbose=0)


def test_the_command_replaces_only_its_own_best_model(data, model, tmp_path):
    np.save(tmp_path / "x.npy", data[0])
    np.save(tmp_path / "y.npy", data[1])
    space = {
        "input": {"shape": [4]},
        "layers": [{"class_name": "Dense", "config": {"units": 1}}],
        "compile": {"optimizer": "sgd", "learning_rate": {"name": "rate", "float": [0.01, 0.1]}, "loss": "mse"},
        "fit": {"batch_size": {"name": "batch", "choice": [8, 16]}},
    }
    (tmp_path / "space.json").write_text(json.dumps(space))

    def tune(*flags):
        command = "tune space.json --x x.npy --y y.npy --directory s --max-epochs 1 --batch-size 4 --device cpu --json"
        return subprocess.run(
            [sys.executable, "-m", "tahr", *command.split(), *flags], cwd=tmp_path, capture_output=True, text=True
        )

    assert list(json.loads(tune("--max-trials=1").stdout)["best"]["values"]) == ["rate"]
    # As after a kill, or in a folder of 0.1.0.
    (tmp_path / "s/best.json").unlink()
    assert tune("--max-trials=2", "--overwrite").returncode == 0
    assert tune("--max-trials=3").returncode == 0
    model.save(tmp_path / "s/best.keras")
    before = files_of(tmp_path)
    done = tune("--max-trials=3", "--overwrite")
    assert done.returncode == 2 and "best.keras" in done.stdout + done.stderr
    assert files_of(tmp_path) == before

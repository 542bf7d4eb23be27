"""No callback and no Estimator gives up a good file for a bad one, or uses weights that nobody trained."""

import numpy as np
import pytest

import tahr
from tahr import callbacks, layers
from tahr.estimator import Estimator, EstimatorSpec

X, Y = np.ones((4, 2), "float32"), np.ones((4, 1), "float32")
REFUSED = (ValueError, OSError)

pytestmark = pytest.mark.filterwarnings("ignore:.*(turned|isn't finite|Training ends|may still add)")


@pytest.fixture
def line():
    model = tahr.Sequential([tahr.Input((2,)), layers.Dense(1, kernel_initializer="zeros")])
    model.compile(tahr.optimizers.SGD(0.1), "mse", metrics=["mae"])
    return model


def fit(model, *listed, **options):
    return model.fit(X, Y, callbacks=list(listed), **{"epochs": 3, "verbose": 0} | options)


class Ruin(callbacks.Callback):
    """Spoils the weights at the end of the second epoch, whose scores stay finite."""

    def on_epoch_end(self, epoch, logs=None):
        if epoch == 0:
            self.good = self.model.get_weights()
        if epoch == 1:
            self.model.set_weights([weight * np.nan for weight in self.good])


@pytest.mark.parametrize("name", ["a.keras", "a.h5", "a.weights.h5"])
@pytest.mark.parametrize("is_best_only", [False, True])
def test_a_checkpoint_keeps_the_last_finite_weights(line, tmp_path, name, is_best_only):
    ruin = Ruin()
    options = {"save_best_only": is_best_only, "save_weights_only": "weights" in name}
    fit(line, ruin, callbacks.ModelCheckpoint(tmp_path / name, "loss", **options))
    line.load_weights(tmp_path / name)
    np.testing.assert_equal(line.get_weights(), ruin.good)


def test_a_backup_keeps_them_past_the_end(line, tmp_path):
    ruin = Ruin()
    fit(line, ruin, callbacks.BackupAndRestore(tmp_path))
    with pytest.raises(REFUSED, match="left as it was"):
        tahr.saving.save_checkpoint(line, tmp_path / "latest.keras")
    np.testing.assert_equal(tahr.load_model(tmp_path / "latest.keras").get_weights(), ruin.good)


def test_early_stopping_restores_finite_weights(line):
    ruin = Ruin()
    fit(line, ruin, callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True))
    np.testing.assert_equal(line.get_weights(), ruin.good)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"monitor": "val_mea"}, "'loss', 'mae', 'val_loss', 'val_mae'"), ({"monitor": "los"}, "'los'")],
)
def test_a_score_that_does_not_exist_is_refused_before_the_first_step(line, tmp_path, options, message):
    saver = callbacks.ModelCheckpoint(tmp_path / "a.keras", save_best_only=True, **options)
    for callback in (saver, callbacks.EarlyStopping(**options), callbacks.ReduceLROnPlateau(**options)):
        with pytest.raises(ValueError, match=message):
            fit(line, callbacks.LearningRateScheduler(lambda epoch: 0.1), callback, validation_split=0.5)
    with pytest.raises(ValueError, match="no validation data"):
        fit(line, callbacks.EarlyStopping())
    with pytest.raises(ValueError, match="only at the end of an epoch"):
        fit(
            line,
            callbacks.ModelCheckpoint(tmp_path / "a.keras", save_best_only=True, save_freq=1),
            validation_split=0.5,
        )
    assert line.optimizer.iterations == 0
    assert not list(tmp_path.iterdir())


def test_a_score_that_only_some_epochs_have_saves_only_in_those(line, tmp_path):
    def add(epoch, logs):
        if epoch == 1:
            logs["own_loss"] = 1.0

    def saver(score):
        return callbacks.ModelCheckpoint(tmp_path / (score + "-{epoch}.keras"), score, save_best_only=True)

    adder = callbacks.LambdaCallback(on_epoch_end=add)
    fit(line, adder, saver("own_loss"), saver("val_loss"), validation_split=0.5, validation_freq=3)
    with pytest.raises(ValueError, match=r"'other_loss'.*No epoch had it"):
        fit(line, adder, saver("other_loss"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["own_loss-2.keras", "val_loss-3.keras"]


@pytest.mark.parametrize("score", ["neg_log_loss", "inaccuracy", "gloss"])
def test_no_direction_is_guessed_from_a_misleading_name(line, score):
    adder = callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: logs.update({score: epoch}))
    with pytest.raises(ValueError, match="Set its mode"):
        fit(line, adder, callbacks.EarlyStopping(score))


def test_a_backup_leaves_a_checkpoint_of_its_name_alone(line, tmp_path):
    saver = callbacks.ModelCheckpoint(tmp_path / "latest.keras")
    with pytest.raises(ValueError, match="would both write"):
        fit(line, saver, callbacks.BackupAndRestore(tmp_path))
    fit(line, saver)
    with pytest.raises(REFUSED, match="isn't a backup"):
        fit(line, callbacks.BackupAndRestore(tmp_path))
    assert (tmp_path / "latest.keras").exists()


def model_fn(features, labels, mode, params):
    guess = layers.Dense(1, kernel_initializer="zeros", name="line")(features)
    if labels is None:
        return EstimatorSpec(predictions=guess)
    loss = tahr.ops.mean(tahr.ops.square(guess - labels))
    return EstimatorSpec(loss=loss, optimizer=tahr.optimizers.SGD(params.get("rate", 0.1)))


def batches(x=X, y=Y):
    return lambda: tahr.data.Dataset.from_tensor_slices((x, y)).batch(1)


def test_an_estimator_uses_no_weights_that_nobody_trained(tmp_path):
    half = {"line/kernel": np.ones((2, 1), "float32")}
    for options in ({"model_dir": tmp_path / "misspelt"}, {}, {"warm_start": half}):
        estimator = Estimator(model_fn, verbose=0, **options)
        for method in (estimator.predict, estimator.evaluate):
            with pytest.raises(ValueError, match="never trained or loaded"):
                method(batches())
        with pytest.raises(ValueError, match="no variables to give"):
            estimator.variables()
    whole = Estimator(model_fn, warm_start=half | {"line/bias": np.ones(1, "float32")}, verbose=0)
    np.testing.assert_array_equal(whole.predict(batches()), 3 * Y)


def test_an_estimator_removes_and_replaces_only_its_own_files(line, tmp_path):
    estimator = Estimator(model_fn, tmp_path, save_checkpoints_steps=2, keep_checkpoint_max=1, verbose=0)
    estimator.train(batches(), steps=2)
    line.save(tmp_path / "checkpoint-1.keras")
    estimator.train(batches(), steps=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint-1.keras", "checkpoint-4.keras"]


def test_an_estimator_saves_no_weights_that_its_last_step_ruined(tmp_path):
    Estimator(model_fn, tmp_path, keep_checkpoint_max=1, verbose=0).train(batches(), steps=1)
    with pytest.raises(ValueError, match="isn't finite after step 2"):
        Estimator(model_fn, tmp_path, {"rate": 1e38}, keep_checkpoint_max=1, verbose=0).train(batches(X * 99), steps=1)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-1.keras"]


def test_an_estimator_keeps_its_weights_when_it_looks_at_a_checkpoint(tmp_path):
    Estimator(model_fn, tmp_path, verbose=0).train(batches(), steps=1)
    estimator = Estimator(model_fn, verbose=0)
    estimator.train(batches())
    before = estimator.predict(batches())
    assert (estimator.predict(batches(), checkpoint_path=tmp_path / "checkpoint-1.keras") != before).all()
    np.testing.assert_array_equal(estimator.predict(batches()), before)


def test_an_estimator_starts_other_data_from_its_beginning():
    estimator = Estimator(model_fn, verbose=0)
    estimator.train(batches(), steps=3)
    assert estimator.train(batches(X / 2))["global_step"] == 7

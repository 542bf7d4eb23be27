"""One program for both libraries: what callbacks see, and what their attributes and overrides do."""

import copy
import os

import numpy as np
import pytest

import tahr

keras = pytest.importorskip("keras")

X, Y = np.ones((4, 1), "float32"), np.full((4, 1), 100, "float32")
SCRIPT = [5.0, 4.0, 4.5, 3.0, 3.5, 3.6, 3.7, 3.8, 3.9]


def climber(library, base=None):
    """Its one weight climbs by the learning rate with each step."""
    dense = library.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
    model = (base or library.Sequential)([library.Input((1,)), dense])
    model.compile(library.optimizers.SGD(1.0), "mae")
    return model


def height(model):
    return model.get_weights()[0].item()


def climb(library, *listed, model=None, epochs=9, **options):
    scripted = library.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: logs.update(score=SCRIPT[epoch]))
    model = model or climber(library)
    return model, model.fit(X, Y, epochs=epochs, callbacks=[scripted, *listed], verbose=0, **options)


def attributes_that_are_set(library):
    stop = library.callbacks.EarlyStopping("loss", mode="min")
    stop.monitor, stop.patience, stop.restore_best_weights = "score", 3, True
    reduce = library.callbacks.ReduceLROnPlateau("score", mode="min", min_delta=0.25)
    reduce.factor, reduce.patience, reduce.cooldown = 0.5, 1, 2
    seen = []

    def look(epoch, logs):
        seen.append([stop.wait, stop.best, stop.best_epoch, stop.model.stop_training, reduce.wait, reduce.best])
        seen.append([reduce.cooldown_counter, reduce.in_cooldown(), reduce.min_delta, bool(reduce.monitor_op(1, 2))])

    model, history = climb(library, stop, reduce, library.callbacks.LambdaCallback(on_epoch_end=look))
    return seen, history.history, height(model), stop.best_weights, stop.stopped_epoch, stop.params


def a_best_score_and_a_path_that_are_set(library):
    saver = library.callbacks.ModelCheckpoint("unused.keras", "score", save_best_only=True, mode="min")
    saver.best, saver.filepath = 4.25, "{epoch}.keras"
    climb(library, saver)
    return sorted(os.listdir()), saver.best


def a_subclass_that_changes_what_its_base_gets(library):
    class Stop(library.callbacks.EarlyStopping):
        def get_monitor_value(self, logs):
            return -logs["score"]

        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch + 10, logs)
            if self.stopped_epoch == 11:
                self.model.stop_training, self.wait, self.patience = False, 0, 2

    stop = Stop(mode="min")
    return climb(library, stop)[1].epoch, stop.best, stop.stopped_epoch


def a_subclass_that_saves_from_another_hook(library):
    class Saver(library.callbacks.ModelCheckpoint):
        def on_train_batch_end(self, batch, logs=None):
            if batch == 1:
                super().on_epoch_end(40, logs)

        def on_epoch_end(self, epoch, logs=None):
            pass

    climb(library, Saver("{epoch}.keras"), epochs=1, batch_size=1)
    return os.listdir(), height(library.models.load_model("41.keras"))


def a_subclass_that_saves_another_model(library):
    other = climber(library)
    other.set_weights([np.full((1, 1), 7.0)])

    class Saver(library.callbacks.ModelCheckpoint):
        def set_model(self, model):
            super().set_model(other)

    climb(library, Saver("a.keras"), epochs=1)
    return height(library.models.load_model("a.keras"))


def a_model_that_saves_in_its_own_way(library):
    saved = []

    class Own(library.Sequential):
        def save_weights(self, filepath, overwrite=True):
            saved.append((filepath, height(self)))

    saver = library.callbacks.ModelCheckpoint("{epoch}.weights.h5", save_weights_only=True)
    climb(library, saver, model=climber(library, Own), epochs=2)
    return saved, os.listdir()


def a_schedule_that_is_replaced(library):
    scheduler = library.callbacks.LearningRateScheduler(lambda epoch: 1.0)
    swap = library.callbacks.LambdaCallback(on_epoch_end=lambda *_: setattr(scheduler, "schedule", lambda _, r: r / 2))
    return climb(library, scheduler, swap, epochs=3)[1].history["learning_rate"]


def hooks_that_are_called_by_hand(library):
    model = climber(library)
    stop = library.callbacks.EarlyStopping("score", mode="min", patience=2, restore_best_weights=True)
    saver = library.callbacks.ModelCheckpoint("{epoch}.keras", "score", save_best_only=True, mode="min")
    listed = [stop, saver, library.callbacks.ReduceLROnPlateau("score", 0.5, 1, mode="min")]
    model.stop_training = False
    for callback in listed:
        callback.set_model(model)
        callback.on_train_begin()
    for epoch, score in enumerate(SCRIPT):
        model.train_on_batch(X, Y)
        for callback in listed:
            callback.on_epoch_end(epoch, {"score": score})
        if model.stop_training:
            break
    stop.on_train_end()
    return epoch, height(model), sorted(os.listdir()), float(model.optimizer.learning_rate)


def logs_that_are_handed_on(library):
    def change(epoch, logs):
        logs.update(remark="fine", pair=[1, 2])
        del logs["loss"]

    seen = []
    first = library.callbacks.LambdaCallback(on_epoch_end=change, on_batch_end=lambda batch, logs: logs.update(x=batch))
    saver = library.callbacks.ModelCheckpoint("{x:.0f}.keras", save_freq=2)
    second = library.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: seen.append(dict(logs)),
        on_batch_end=lambda batch, logs: seen.append(logs["x"]),
    )
    history = climb(library, first, saver, library.callbacks.CSVLogger("log"), second, epochs=2, batch_size=2)[1]
    with open("log") as log:
        return seen, history.history, sorted(os.listdir()), log.read().count("fine")


def evaluating_and_predicting_that_are_stopped(library):
    seen = []

    class Stop(library.callbacks.Callback):
        def on_test_batch_end(self, batch, logs=None):
            seen.append(batch)
            self.model.stop_evaluating = batch == 1

        def on_predict_batch_end(self, batch, logs=None):
            seen.append(np.asarray(logs["outputs"]))
            self.model.stop_predicting = batch == 2

    model = climb(library, Stop(), epochs=2, validation_data=(X, Y), validation_batch_size=1)[0]
    rows = np.arange(4, dtype="float32")[:, None]
    options = {"batch_size": 1, "callbacks": [Stop()], "verbose": 0}
    return seen, model.evaluate(rows, Y, **options), model.predict(rows, **options)


def a_copy_that_is_changed(library):
    stop = library.callbacks.EarlyStopping(patience=2)
    other = copy.copy(stop)
    other.patience += 1
    return stop.patience, other.patience


@pytest.mark.parametrize(
    "program",
    [
        attributes_that_are_set,
        a_best_score_and_a_path_that_are_set,
        a_subclass_that_changes_what_its_base_gets,
        a_subclass_that_saves_from_another_hook,
        a_subclass_that_saves_another_model,
        a_model_that_saves_in_its_own_way,
        a_schedule_that_is_replaced,
        hooks_that_are_called_by_hand,
        logs_that_are_handed_on,
        evaluating_and_predicting_that_are_stopped,
        a_copy_that_is_changed,
    ],
)
def test_gives_what_keras_gives(program, tmp_path, monkeypatch):
    results = []
    for library in (tahr, keras):
        (tmp_path / library.__name__).mkdir()
        monkeypatch.chdir(tmp_path / library.__name__)
        results.append(program(library))
    np.testing.assert_equal(*results)

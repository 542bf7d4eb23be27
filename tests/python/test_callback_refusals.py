"""What Keras's callbacks would obey and tahr's can't is refused by name."""

import threading

import pytest

from tahr import callbacks


@pytest.mark.parametrize(
    ("base", "arguments", "method"),
    [
        (callbacks.EarlyStopping, (), "_is_improvement"),
        (callbacks.ReduceLROnPlateau, (), "in_cooldown"),
        (callbacks.ModelCheckpoint, ("a.keras",), "_save_model"),
        (callbacks.BackupAndRestore, ("backup",), "_load_model"),
        (callbacks.TensorBoard, (), "_log_weights"),
        (callbacks.LearningRateScheduler, (float,), "_update_optimizer_lr"),
    ],
)
def test_an_override_that_would_not_be_called(base, arguments, method):
    with pytest.raises(TypeError, match=method):
        type("Own", (base,), {method: lambda self, *_: None})(*arguments)


def test_a_value_that_would_not_be_obeyed():
    stop = callbacks.EarlyStopping(patience=2)
    for name, value in [("patience", -1), ("mode", "least"), ("monitor_op", max)]:
        with pytest.raises(ValueError, match=name):
            setattr(stop, name, value)
    assert (stop.patience, stop.mode) == (2, "auto")
    with pytest.raises(AttributeError, match="keys"):
        callbacks.CSVLogger("log.csv").keys = ["loss"]


def test_a_hook_that_cannot_work_by_hand(model, tmp_path):
    with pytest.raises(ValueError, match="set_model"):
        callbacks.EarlyStopping().on_train_begin()
    backup = callbacks.BackupAndRestore(tmp_path)
    backup.set_model(model)
    with pytest.raises(ValueError, match="only in the callbacks of fit"):
        backup.on_train_begin()


def test_another_thread_can_stop_an_epoch(model, data):
    timer = threading.Timer(0.05, setattr, (model, "stop_training", True))
    start = callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: timer.start())
    model.fit(*data, steps_per_epoch=10**6, callbacks=[start], verbose=0)
    assert model.optimizer.iterations < 10**6

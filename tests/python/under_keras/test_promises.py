"""Devices, errors, profiles, `check` and `verify`, for a Keras model."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
from jobs import data, small_model, tokens, with_fixed_weights
from keras import layers

import tahr


def loss_and_device(model):
    seen = []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(tahr.Strategy.current().name))
    with_fixed_weights(model).compile("sgd", "mse")
    return model.fit(data(7, 5), data(7, 2), 5, shuffle=False, verbose=0, callbacks=[watch]).history["loss"], *seen


def test_a_scope_or_a_distribution_chooses_the_devices_and_changes_no_number():
    loss, device = loss_and_device(small_model())
    assert device == "cpu"
    with tahr.Strategy("xla-cpu:4").scope():
        made_in_scope = small_model()
        assert keras.distribution.list_devices() == [f"xla-cpu:{index}" for index in range(4)]
    assert loss_and_device(made_in_scope) == (pytest.approx(loss), "xla-cpu:4")
    with keras.distribution.DataParallel(devices=["xla-cpu:0", "xla-cpu:1"]).scope():
        assert loss_and_device(small_model()) == (pytest.approx(loss), "xla-cpu:2")


def test_devices_and_layouts_that_cannot_be_obeyed_are_refused():
    with pytest.raises(tahr.DeviceError, match="first devices"):
        keras.device("xla-cpu:1")
    layouts = keras.distribution.LayoutMap(
        keras.distribution.DeviceMesh((1, 2), ("batch", "model"), ["xla-cpu:0", "xla-cpu:1"])
    )
    layouts[".*kernel"] = ("model", None)
    with keras.distribution.ModelParallel(layout_map=layouts).scope(), pytest.raises(tahr.InputError, match="divide 5"):
        small_model()


def tagger():
    stack = [layers.Embedding(12, 4, name="words"), layers.LSTM(3, name="reader"), layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input((None,), dtype="int32"), *stack], name="tagger")
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def test_bad_ids_and_labels_are_refused_by_name_before_the_step():
    model = tagger()
    with pytest.raises(ValueError, match=r"tagger/words.*0 to 11.*has 12"):
        model.train_on_batch(np.full((2, 3), 12), np.zeros(2))
    with pytest.raises(ValueError, match=r"label.*0 to 2.*row 1 has 3"):
        model.train_on_batch(np.ones((2, 3)), np.array([0, 3]))
    assert int(model.optimizer.iterations) == 0


def test_check_and_verify_take_the_model_and_leave_it_as_it_was():
    model = tagger()
    before = model.get_weights()
    report = tahr.check(model, device="tpu:8")
    assert (report.step, report.problems) == ("train", [])
    assert [(row["path"], row["flops"] > 0) for row in report.layers][1] == ("reader", True)
    assert "has 12" in tahr.check(model, np.full((2, 3), 12), np.zeros(2)).problems[0]
    verdict = tahr.verify(model, tokens())
    assert verdict.passed
    assert {"tagger/reader"} < {row["layer"] for row in verdict.comparisons if row["quantity"] == "gradient"}
    assert all(map(np.array_equal, before, model.get_weights()))


FAST_LAYERS = """
import keras, numpy as np
from keras import layers
ids = keras.Input((12,), dtype="int32")
x = layers.Embedding(9, 8, mask_zero=True)(ids)
x = layers.LSTM(8, return_sequences=True, dropout=0.1, recurrent_dropout=0.1, name="lstm")(x)
x = layers.GRU(8, return_sequences=True, recurrent_dropout=0.1, go_backwards=True, name="gru")(x)
x = layers.MultiHeadAttention(2, 4, dropout=0.1, name="dropping")(x, x)
x = layers.MultiHeadAttention(2, 4, name="causal")(x, x, use_causal_mask=True)
model = keras.Model(ids, x, name="model")
model.compile("sgd", "mse")
model.train_on_batch(np.ones((4, 12)), np.ones((4, 12, 8)))
"""


def test_the_profile_shows_fast_kernels_under_the_names_of_the_layers():
    done = subprocess.run(
        [sys.executable, "-c", FAST_LAYERS],
        env=os.environ | {"TAHR_PROFILE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    for layer, kernel in (
        ("lstm", "recurrence"),
        ("gru", "recurrence"),
        ("dropping", "attention"),
        ("causal", "attention"),
    ):
        assert f"model/{layer} (gradient): {kernel}_grad" in done.stdout + done.stderr

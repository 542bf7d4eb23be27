"""Event files, as TensorBoard's own reader sees them."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from tensorboard.backend.event_processing import event_accumulator as reader

import tahr
from tahr import callbacks, layers


def read(folder):
    return reader.EventAccumulator(str(folder), reader.STORE_EVERYTHING_SIZE_GUIDANCE).Reload()


def curve(run, tag):
    return {event.step: event.value for event in run.Scalars(tag)}


def pixels(event):
    return np.asarray(Image.open(io.BytesIO(event.encoded_image_string)))


def test_scalars(model, data, tmp_path):
    losses = []
    board = callbacks.TensorBoard(tmp_path, update_freq=2, write_steps_per_second=True)
    record = callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: losses.append(logs["loss"]))
    history = model.fit(*data, 16, epochs=3, validation_split=0.25, callbacks=[board, record], verbose=0).history
    train, validation = read(tmp_path / "train"), read(tmp_path / "validation")
    for name in ("loss", "mae"):
        assert curve(train, f"epoch_{name}") == pytest.approx(dict(enumerate(history[name])))
        assert curve(validation, f"epoch_{name}") == pytest.approx(dict(enumerate(history[f"val_{name}"])))
    assert curve(train, "batch_loss") == pytest.approx({step: losses[step - 1] for step in (2, 4, 6, 8)})
    by_step = dict(zip((3, 6, 9), history["val_loss"], strict=True))
    assert curve(validation, "evaluation_loss_vs_iterations") == pytest.approx(by_step)
    assert curve(train, "epoch_learning_rate")[2] == pytest.approx(0.05)
    assert min(curve(train, "epoch_steps_per_second").values()) > 0


def test_curves_go_on_after_a_resume(model, data, tmp_path):
    def crash(epoch, logs):
        if epoch == 2:
            raise LookupError

    both = [callbacks.TensorBoard(tmp_path, update_freq="batch"), callbacks.BackupAndRestore(tmp_path / "backup")]
    with pytest.raises(LookupError):
        model.fit(*data, epochs=4, callbacks=[*both, callbacks.LambdaCallback(on_epoch_begin=crash)], verbose=0)
    # As a kill in the middle of a record would leave it.
    with next((tmp_path / "train").iterdir()).open("r+b") as file:
        start = file.read(20)
        file.seek(0, io.SEEK_END)
        file.write(start)
    history = model.fit(*data, epochs=4, callbacks=both, verbose=0).history
    train = read(tmp_path / "train")
    assert [event.step for event in train.Scalars("batch_loss")] == list(range(1, 9))
    assert curve(train, "epoch_loss") == pytest.approx(dict(enumerate(history["loss"])))


def test_weights(tmp_path):
    conv = layers.Conv2D(4, (2, 3), name="conv")
    dense = layers.Dense(3)
    model = tahr.Sequential([tahr.Input((2, 3, 5)), conv, layers.Flatten(), dense])
    model.compile("sgd", "mse")
    board = callbacks.TensorBoard(tmp_path, histogram_freq=2, write_images=True)
    model.fit(np.ones((2, 2, 3, 5)), np.ones((2, 3)), epochs=3, callbacks=[board], verbose=0)
    train, kernel, path = read(tmp_path / "train"), conv.get_weights()[0], conv.weights[0].path
    histograms = train.Histograms(f"{path}/histogram")
    assert [event.step for event in histograms] == [0, 2]
    counts, edges = np.histogram(kernel.astype(float), 30)
    assert_array_equal(histograms[-1].histogram_value.bucket, counts)
    assert_allclose(histograms[-1].histogram_value.bucket_limit, edges[1:], atol=1e-9)
    for layer, drawn in [(conv, kernel.transpose(2, 0, 3, 1).reshape(10, 12)), (dense, dense.get_weights()[0].T)]:
        image = pixels(train.Images(f"{layer.weights[0].path}/image")[-1])
        assert_allclose(image, 127.5 * (1 + drawn / abs(drawn).max()), atol=0.501)


def test_the_graph_has_layers_shapes_and_placement(data, tmp_path):
    x = tahr.Input((4,))
    on_host = layers.Lambda(lambda h: tahr.host_op(np.sort, h), name="sorted")(x)
    trunk = tahr.Sequential([layers.Dense(8, name="hidden"), layers.Dropout(0.5)], name="trunk")
    with tahr.Strategy("xla-cpu:2").scope():
        model = tahr.Model(x, layers.Dense(1, name="head")(trunk(on_host)))
        model.compile("adam", "mse")
        model.fit(*data, callbacks=[callbacks.TensorBoard(tmp_path)], verbose=0)
    listed = read(tmp_path / "train").Graph().node
    nodes = {node.name: node for node in listed}
    assert len(nodes) == len(listed) and all(name.split(":")[0] in nodes for node in listed for name in node.input)
    assert nodes["trunk/hidden/dot"].input == ["sorted/host_call", "trunk/hidden/kernel"]
    assert nodes["sorted/host_call"].input == ["x"]
    assert [dim.size for dim in nodes["trunk/hidden/dot"].attr["_output_shapes"].list.shape[0].dim] == [32, 8]
    assert {node.name for node in listed if node.device != "/device:xla-cpu:2"} == {"sorted/host_call"}
    assert nodes["sorted/host_call"].device == "/host"


def test_values_of_your_own(tmp_path):
    writer = callbacks.EventWriter(tmp_path / "mine")
    colours = np.random.default_rng(0).integers(256, size=(3, 5, 3))
    writer.scalar("größe/x", np.float32(1.5), 2**40)
    writer.image("colours", colours, 0)
    writer.image("grey", [[-1.0, 0.2, 1.0, 7.0]], 0)
    writer.histogram("odd", [np.nan, 2.0, 2.0], 0)
    run = read(tmp_path / "mine")
    assert curve(run, "größe/x") == {2**40: 1.5}
    assert_array_equal(pixels(run.Images("colours")[0]), colours)
    assert_array_equal(pixels(run.Images("grey")[0]), [[0, 51, 255, 255]])
    assert sum(run.Histograms("odd")[0].histogram_value.bucket) == 2
    with pytest.raises(ValueError, match="4 channels"):
        writer.image("batch", np.zeros((2, 3, 3, 1)), 0)


def test_a_gans_samples(tmp_path):
    generator = tahr.Sequential([tahr.Input((2,)), layers.Dense(9), layers.Reshape((3, 3))])
    gan = tahr.Gan(generator, tahr.Sequential([tahr.Input((3, 3)), layers.Flatten(), layers.Dense(1)]))
    grid = callbacks.SampleGrid(tmp_path / "grid.png", log_dir=tmp_path)
    history = gan.fit(np.ones((4, 3, 3)), callbacks=[grid, callbacks.TensorBoard(tmp_path)], verbose=0).history
    assert_array_equal(pixels(read(tmp_path / "samples").Images("samples")[0]), Image.open(tmp_path / "grid.png"))
    assert curve(read(tmp_path / "train"), "epoch_g_loss")[0] == pytest.approx(history["g_loss"][0])


def test_options_are_checked():
    assert callbacks.TensorBoard().log_dir == "logs"
    for option, value in [("update_freq", "step"), ("update_freq", 0), ("histogram_freq", -1)]:
        with pytest.raises(ValueError, match=option):
            callbacks.TensorBoard(**{option: value})
    for option, value in [("profile_batch", (2, 5)), ("embeddings_freq", 1), ("embeddings_metadata", "words.tsv")]:
        with pytest.raises(ValueError, match=f"Leave out .*{option}"):
            callbacks.TensorBoard(**{option: value})


def test_the_command(model, data, tmp_path):
    model.save(tmp_path / "m.keras")
    np.savez(tmp_path / "d.npz", x=data[0], y=data[1])
    words = "fit m.keras --x d.npz:x --y d.npz:y --out m.keras --epochs 2 --device cpu --json"
    call = [sys.executable, "-m", "tahr", *f"{words} --log-dir logs --log-steps 3 --log-weights".split()]
    history = json.loads(subprocess.check_output(call, cwd=tmp_path))["history"]
    train = read(tmp_path / "logs/train")
    assert curve(train, "epoch_loss") == pytest.approx(dict(enumerate(history["loss"])))
    assert list(curve(train, "batch_loss")) == [3]
    assert len(train.Tags()["histograms"]) == len(train.Tags()["images"]) == 4 and train.Graph().node

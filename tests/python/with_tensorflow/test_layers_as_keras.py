"""The layers that need Keras on TensorFlow to compare with, with files going both ways."""

import os
import pathlib
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf

import tahr

ROOT = pathlib.Path(tahr.__file__).parents[3]
# The plugin lies in the main environment.
XLA = next(ROOT.glob(".conda/lib/python*/site-packages/**/xla_cpu_pjrt*.so"), "xla-cpu")
RANDOM = np.random.default_rng(0)
WORDS = ["oslo", "lima", "Z\u00fcrich", "a b", "", "x" * 70, "kyiv"]
TEXT = RANDOM.choice(WORDS, (16, 1), p=np.arange(7, 0, -1) / 28).astype(object)
TEXTS = RANDOM.choice(WORDS, (16, 3)).astype(object)
WHOLE = RANDOM.choice([-3, 0, 7, 12, 2**40 + 1, 2**40 + 2], (16, 1))
WHOLES = RANDOM.choice([0, 7, 12, 2**40 + 1], (16, 3))
REAL = RANDOM.normal(size=(16, 2)).astype("float32")
MODES = ("one_hot", "multi_hot", "count", "tf_idf")

# A layer without a vocabulary adapts to the first half of its data.
CASES = [
    ("StringLookup", {}, [TEXT]),
    ("StringLookup", {"vocabulary": WORDS[:3], "num_oov_indices": 3, "mask_token": ""}, [TEXTS]),
    ("StringLookup", {"max_tokens": 4, "oov_token": "?"}, [TEXTS]),
    ("StringLookup", {"vocabulary": WORDS, "num_oov_indices": 0}, [TEXT]),
    (
        "StringLookup",
        {"max_tokens": 12, "pad_to_max_tokens": True, "output_mode": "multi_hot", "mask_token": ""},
        [TEXTS],
    ),
    *(("StringLookup", {"output_mode": mode}, [TEXT if mode == "one_hot" else TEXTS]) for mode in MODES),
    ("IntegerLookup", {}, [WHOLE]),
    ("IntegerLookup", {"vocabulary": [12, 2**40 + 1], "num_oov_indices": 2, "mask_token": 0}, [WHOLE]),
    ("IntegerLookup", {"vocabulary": [12], "num_oov_indices": 3, "oov_method": "farmhash"}, [WHOLE]),
    *(("IntegerLookup", {"output_mode": mode}, [WHOLE if mode == "one_hot" else WHOLES]) for mode in MODES),
    ("Hashing", {"num_bins": 5}, [TEXTS]),
    ("Hashing", {"num_bins": 5, "mask_value": "", "output_mode": "count"}, [TEXTS]),
    ("Hashing", {"num_bins": 7, "output_mode": "one_hot"}, [WHOLE]),
    ("Hashing", {"num_bins": 7, "salt": [3, 4], "mask_value": 0}, [WHOLES]),
    ("HashedCrossing", {"num_bins": 11}, [TEXT, WHOLE]),
    ("HashedCrossing", {"num_bins": 5, "output_mode": "one_hot"}, [TEXT, TEXTS[:, :1]]),
    ("Discretization", {"bin_boundaries": [-0.5, 0.0, 1.0]}, [REAL]),
    ("Discretization", {"bin_boundaries": [0.0, 1.0], "output_mode": "count"}, [REAL]),
]


def build(library, name, options, columns):
    layer = getattr(library.layers, name)(**options)
    if "Lookup" in name and "vocabulary" not in options:
        layer.adapt(columns[0][:8])
    types = ["string" if x.dtype == object else x.dtype.name for x in columns]
    inputs = [
        library.Input(x.shape[1:], dtype=dtype, name=f"c{i}")
        for i, (x, dtype) in enumerate(zip(columns, types, strict=True))
    ]
    encoded = layer(inputs[0] if len(inputs) == 1 else inputs)
    features = library.layers.Embedding(12, 2)(encoded) if options.get("output_mode", "int") == "int" else encoded
    model = library.Model(inputs, library.layers.Dense(1)(library.layers.Flatten()(features)))
    model.compile(library.optimizers.SGD(0.05), "mse")
    return model, layer


@pytest.mark.parametrize("device", ["cpu", f"{XLA}:8"], ids=["cpu", "xla-cpu:8"])
@pytest.mark.parametrize(("name", "options", "columns"), CASES, ids=[f"{case[0]}{case[1]}"[:90] for case in CASES])
def test_from_keras_to_tahr_and_back(name, options, columns, device, tmp_path):
    theirs, layer = build(keras, name, options, columns)
    theirs.save(tmp_path / "theirs.keras")
    tensors, y = [tf.constant(x) for x in columns], REAL[:, :1]
    with tahr.Strategy(device).scope():
        ours = tahr.load_model(tmp_path / "theirs.keras")
        np.testing.assert_allclose(ours.predict(columns, verbose=0), theirs(tensors), atol=1e-5)
        ours.fit(columns, y, batch_size=8, shuffle=False, verbose=0)
        ours.save(tmp_path / "ours.keras")
    theirs.fit(tensors, y, batch_size=8, shuffle=False, verbose=0)
    for actual, expected in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "ours.keras")(tensors), theirs(tensors), atol=1e-5)
    if "Lookup" in name:
        assert build(tahr, name, options, columns)[1].get_vocabulary() == layer.get_vocabulary()


def test_fingerprints_are_tensorflows_at_every_length():
    texts = ["".join(map(chr, RANDOM.integers(33, 127, length))) for length in range(300)] + ["\u65e5\u672c"]
    expected = tf.strings.to_hash_bucket_fast(texts, 2**31 - 1)
    np.testing.assert_array_equal(tahr.layers.Hashing(2**31 - 1)(texts), expected)


def test_the_command_reads_a_raw_table_for_a_model_from_keras(tmp_path):
    theirs, _ = build(keras, "HashedCrossing", {"num_bins": 11}, [TEXT, WHOLE])
    theirs.save(tmp_path / "model.keras")
    rows = [f"{number},unused,{text}" for (text,), (number,) in zip(TEXT, WHOLE, strict=True)]
    (tmp_path / "rows.csv").write_text("\n".join(["c1,note,c0", *rows]), "utf-8")
    call = [ROOT / "build/bin/tahr", "predict", "model.keras", "--x", "rows.csv", "--out", "y.npy"]
    subprocess.run(call, cwd=tmp_path, check=True, env=os.environ | {"TAHR_DEVICE": "cpu"})
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), theirs([tf.constant(TEXT), tf.constant(WHOLE)]), atol=1e-5)


@pytest.mark.parametrize("device", ["cpu", f"{XLA}:8"], ids=["cpu", "xla-cpu:8"])
def test_spectral_normalization_trains_as_on_tensorflow(device, tmp_path):
    inner = keras.layers.Conv1D(3, 2)
    theirs = keras.Sequential(
        [keras.Input((2, 1)), keras.layers.SpectralNormalization(inner, 3), keras.layers.Flatten()]
    )
    theirs.compile(keras.optimizers.SGD(0.1), "mse")
    theirs.save(tmp_path / "theirs.keras")
    with tahr.Strategy(device).scope():
        ours = tahr.load_model(tmp_path / "theirs.keras")
    for model in (ours, theirs):
        model.fit(REAL[..., None], REAL[:, [0, 1, 0]], batch_size=8, shuffle=False, verbose=0)
    for actual, expected in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)

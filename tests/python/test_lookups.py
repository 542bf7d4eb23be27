"""Text and categories on their way into a model. with_tensorflow/ compares the layers with Keras's."""

import pathlib
import subprocess

import numpy as np
import pandas as pd
import pytest

import tahr
from tahr import layers

TAHR = pathlib.Path(tahr.__file__).parents[2] / "bin/tahr"
FRAME = pd.DataFrame(
    {"city": ["oslo", "lima", None, "Z\u00fcrich, CH"], "code": [7, 2**40 + 1, 2**40, 7], "size": [1.5, 2, 3, 4]}
)


@pytest.fixture
def table_model():
    inputs = [
        tahr.Input((1,), name=name, dtype=dtype)
        for name, dtype in (("city", "string"), ("code", "int64"), ("size", None))
    ]
    cities, codes = (
        layers.StringLookup(output_mode="one_hot"),
        layers.IntegerLookup(vocabulary=[2**40 + 1], output_mode="one_hot"),
    )
    cities.adapt(FRAME["city"])
    model = tahr.Model(inputs, layers.Dense(1)(layers.concatenate([cities(inputs[0]), codes(inputs[1]), inputs[2]])))
    model.compile("sgd", "mse")
    return model


def test_hashes_are_those_of_tensorflow():
    texts = ["a" * length for length in (0, 3, 7, 16, 32, 64, 65, 200)]
    assert np.asarray(layers.Hashing(2**31 - 1)(texts)).tolist() == [
        1699943623,
        630468216,
        1221669231,
        1819159216,
        1671362075,
        1630317847,
        2003208630,
        1913430788,
    ]


def test_a_lookup_goes_there_and_back(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbfb\r\na\r\n")
    forward, back = (layers.StringLookup(vocabulary=tmp_path / "words.txt", invert=invert) for invert in (False, True))
    assert np.asarray(forward([["a", "b", "c"]])).tolist() == [[2, 1, 0]]
    assert back([2, 1, 0, 9]).tolist() == ["a", "b", "[UNK]", "[UNK]"]
    assert forward.vocabulary_size() == 3


def test_discretization_adapts_to_equally_full_bins():
    values = np.random.default_rng(0).exponential(size=(400, 1))
    bins = layers.Discretization(num_bins=4)
    bins.adapt(tahr.data.Dataset.from_tensor_slices(values).batch(64))
    np.testing.assert_allclose(np.bincount(np.ravel(bins(values))), 100, atol=1)


@pytest.mark.parametrize(
    "text",
    [
        'size,city,note,code\n1.5,oslo,x,7\n2,lima,x,1099511627777\n3,,x,1099511627776\n4,"Z\u00fcrich, CH",x,7\n',
        "\ufeffCity;CODE;Size\r\noslo;7;1,5\r\nlima;1099511627777;2\r\n\r\n;1099511627776;3\r\nZ\u00fcrich, CH;7;4\r\n",
    ],
)
def test_the_command_predicts_from_a_raw_table_as_python_does_from_a_frame(text, table_model, tmp_path):
    table_model.save(tmp_path / "model.keras")
    (tmp_path / "rows.csv").write_bytes(text.encode())
    for sources in (["rows.csv"], ["rows.csv:size", "rows.csv:city", "rows.csv:code"]):
        subprocess.run([TAHR, "predict", "model.keras", "--x", *sources, "--out", "y.npy"], cwd=tmp_path, check=True)
        np.testing.assert_allclose(np.load(tmp_path / "y.npy"), table_model.predict(FRAME, verbose=0), rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("city,size\noslo,1\n", "no column for the input 'code'"), ("city,code,size\noslo,1.5,1\n", "1.5")],
)
def test_the_command_names_what_a_table_lacks(text, cause, table_model, tmp_path):
    table_model.save(tmp_path / "model.keras")
    (tmp_path / "rows.csv").write_text(text)
    run = subprocess.run(
        [TAHR, "predict", "model.keras", "--x", "rows.csv", "--out", "y.npy"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 2 and cause in run.stderr


def test_text_and_numbers_are_not_taken_for_each_other(table_model):
    with pytest.raises(tahr.InputError, match="Expected text"):
        table_model.predict(FRAME.assign(city=1))
    with pytest.raises(TypeError, match="numbers"):
        table_model.predict(FRAME.assign(size="big"))
    with pytest.raises(tahr.InputError, match="adapt"):
        layers.StringLookup()(["a"])


def test_a_diagram_keeps_names_as_text(tmp_path):
    model = tahr.Sequential([tahr.Input((2,)), tahr.Sequential([layers.Dense(3, "relu", name='a"b')])])
    tahr.utils.plot_model(
        model, tmp_path / "model.dot", True, show_layer_names=True, expand_nested=True, show_layer_activations=True
    )
    assert r'label="a\"b (Dense)\nActivation: relu\nOutput shape: (None, 3)"' in (tmp_path / "model.dot").read_text()


def test_a_subclass_takes_text_and_so_does_its_saved_graph(tmp_path):
    class Scorer(tahr.Model):
        def __init__(self):
            super().__init__()
            self.lookup, self.head = layers.StringLookup(vocabulary=["a"], output_mode="one_hot"), layers.Dense(1)

        def call(self, x):
            return self.head(self.lookup(x))

    model, texts = Scorer(), np.array([["a"], ["b"]])
    scores = model(texts)
    np.testing.assert_allclose(scores, model.head.kernel.numpy()[::-1])
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(tahr.load_model(tmp_path / "model.keras").predict(texts, verbose=0), scores)

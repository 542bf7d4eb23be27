"""Dataset, PyDataset and the helpers obey their options, and leave the caller's arrays alone."""

import pickle
import threading

import numpy as np
import pytest

import tahr
from tahr.data import Dataset


def line():
    model = tahr.Sequential([tahr.Input((1,)), tahr.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def halve(row):
    row /= 2
    return row


@pytest.mark.parametrize("is_mapped", [False, True])
def test_working_in_place_leaves_the_arrays_alone(is_mapped, tmp_path):
    np.save(tmp_path / "x.npy", np.full((4, 2), 8.0))
    x = np.load(tmp_path / "x.npy", mmap_mode="r" if is_mapped else None)
    rows = Dataset.from_tensor_slices(x)
    assert [batch.max() for batch in rows.map(halve).batch(4).repeat(2)] == [4, 4]
    assert [row.max() for row in rows.filter(lambda row: halve(row).any())] == [8] * 4
    for row in rows:
        halve(row)
    assert (x == 8).all()


def test_predict_follows_the_rows_of_a_shuffled_dataset():
    x = np.arange(20.0).reshape(20, 1)
    same = tahr.Sequential([tahr.Input((1,)), tahr.layers.Identity()])
    np.testing.assert_array_equal(same.predict(Dataset.from_tensor_slices(x).shuffle(20).batch(3), verbose=0), x)


def test_a_split_never_shares_rows():
    x = np.arange(10.0).reshape(10, 1)
    rows = Dataset.from_tensor_slices((x, x))
    with pytest.raises(tahr.InputError, match="reshuffle_each_iteration"):
        line().fit(rows.shuffle(10, seed=1).skip(2).batch(4), verbose=0)
    mixed = rows.shuffle(10, reshuffle_each_iteration=False)
    assert sorted(row.item() for part in (mixed.take(2), mixed.skip(2)) for row, _ in part) == list(range(10))


class Logged(tahr.utils.PyDataset):
    def __init__(self, count, **options):
        super().__init__(**options)
        self.count, self.log = count, ""

    @property
    def num_batches(self):
        return self.count

    def __getitem__(self, index):
        self.log += str(index)
        return np.full((1, 1), index), np.zeros((1, 1))

    def on_epoch_begin(self):
        self.log += "("

    def on_epoch_end(self):
        self.log += ")"


@pytest.mark.parametrize(
    ("count", "steps", "log"),
    [(3, None, "(012)(012)"), (3, 3, "(012)(012)"), (3, 2, "(01)(20)"), (2, 3, "(010)(101)"), (None, 2, "(01)(23)")],
)
def test_hooks_run_around_each_epoch(count, steps, log):
    data = Logged(count)
    line().fit(data, epochs=2, steps_per_epoch=steps, shuffle=False, verbose=0)
    assert data.log == log


def test_hooks_run_around_an_evaluation_that_stops_early():
    data = Logged(5)
    line().evaluate(data, steps=2, verbose=0)
    assert data.log == "(01)"


def test_a_py_dataset_is_iterable_and_may_be_endless():
    assert [x.item() for x, _ in Logged(3)] == [0, 1, 2]
    with pytest.raises(tahr.InputError, match="never ends"):
        line().fit(Logged(None), verbose=0)


def test_workers_read_at_once_and_keep_the_order():
    together = threading.Barrier(2, timeout=20)

    class Paired(Logged):
        def __getitem__(self, index):
            together.wait()
            return super().__getitem__(index)

    same = tahr.Sequential([tahr.Input((1,)), tahr.layers.Identity()])
    assert same.predict(Paired(6, workers=2), verbose=0).ravel().tolist() == list(range(6))
    with pytest.raises(ValueError, match="use_multiprocessing"):
        same.predict(Logged(2, workers=2, use_multiprocessing=True), verbose=0)


def test_helpers_cut_off_no_fraction():
    with pytest.raises(ValueError, match="whole numbers"):
        tahr.utils.to_categorical([0.5, 1])
    with pytest.raises(ValueError, match="float32"):
        tahr.utils.pad_sequences([[0.5, 1], [2]])
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        tahr.utils.pad_sequences([[[1, 2]], [3]])
    assert tahr.utils.pad_sequences([[0.5, 1], [2]], dtype="float32").tolist() == [[0.5, 1], [0, 2]]


def test_text_vectorization_obeys_or_refuses():
    vectorizer = tahr.layers.TextVectorization(sparse=False, ragged=False, encoding="utf-8")
    vectorizer.adapt(["a", "b", "c"], batch_size=1, steps=2)
    assert sorted(vectorizer.get_vocabulary(False)) == ["a", "b"]
    with pytest.raises(ValueError, match="'ragged'"):
        tahr.layers.TextVectorization(ragged=True)
    with pytest.raises(TypeError, match=r"Mine\.call"):
        type("Mine", (tahr.layers.TextVectorization,), {"call": lambda self, texts: texts})


def test_class_names_follow_each_output():
    x = tahr.Input((1,))
    heads = {"logit": tahr.layers.Dense(1)(x), "chance": tahr.layers.Dense(1, activation="sigmoid")(x)}
    model = tahr.Model(x, heads)
    tahr.text.attach(model, tahr.text.LabelEncoder(["no", "yes"]))
    for output, name in [("logit", "yes"), ("chance", "no")]:
        labels = pickle.loads(pickle.dumps(tahr.text.attached_label_encoder(model, output)))
        assert labels.decode([[0.3]]) == [name]

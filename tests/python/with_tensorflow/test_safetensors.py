"""Against the format's own library."""

import numpy as np
import safetensors.numpy

import tahr

ARRAYS = {
    "a.weight": np.arange(6, dtype="float32").reshape(2, 3),
    "half": np.array([0.5, -2], "float16"),
    "ids": np.array([[2**40]], "int64"),
    "flag": np.array([True, False, True]),
    "scalar": np.array(1.5),
    "none": np.zeros((0, 3), "uint8"),
}


def test_each_reads_what_the_other_wrote(tmp_path):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "theirs.safetensors", {"format": "np"})
    tahr.saving.save_safetensors(tmp_path / "ours.safetensors", ARRAYS)
    for read in (
        tahr.saving.load_safetensors(tmp_path / "theirs.safetensors"),
        safetensors.numpy.load_file(tmp_path / "ours.safetensors"),
    ):
        assert read.keys() == ARRAYS.keys()
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(read[name], array, strict=True)


def test_a_models_weights_go_by_their_layers_names(tmp_path):
    model = tahr.Sequential([tahr.Input((3,)), tahr.layers.Dense(2, name="head")])
    model.save_weights(tmp_path / "model.safetensors")
    stored = safetensors.numpy.load_file(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(stored["head/kernel"], model.get_weights()[0])
    safetensors.numpy.save_file(
        {"head.kernel": np.ones((3, 2), "f2"), "head.bias": np.ones(2, "f4")}, tmp_path / "other.safetensors"
    )
    model.load_weights(tmp_path / "other.safetensors")
    np.testing.assert_array_equal(model(np.ones((1, 3))), [[4, 4]])

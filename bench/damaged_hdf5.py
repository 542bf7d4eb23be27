"""Changes one byte of a file of weights, again and again, and counts how the HDF5 library and tahr each take it.

PYTHONPATH=build/python .conda-keras/bin/python bench/damaged_hdf5.py
"""

import argparse
import collections
import os
import pathlib
import signal
import tempfile
from collections.abc import Callable

import h5py
import numpy as np

import tahr

LAYERS = ["dense", "dense_1", "dense_2"]
SECONDS_ALLOWED = 3


def write_as_keras_does(path: pathlib.Path) -> None:
    with h5py.File(path, "w") as file:
        for name in LAYERS:
            group = file.create_group(f"layers/{name}/vars")
            group.attrs["name"] = name
            group["0"], group["1"] = np.zeros((4, 4), "float32"), np.zeros(4, "float32")


def read_with_library(path: pathlib.Path) -> None:
    with h5py.File(path) as file:
        for name in LAYERS:
            group = file[f"layers/{name}/vars"]
            dict(group.attrs)
            for dataset in group.values():
                if dataset.size <= 16:
                    dataset[()]


def outcome(read: Callable[[pathlib.Path], None], path: pathlib.Path) -> str:
    if (child := os.fork()) == 0:
        signal.alarm(SECONDS_ALLOWED)
        try:
            read(path)
        except Exception:
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "read", 1: "refused", -signal.SIGALRM: "hung"}.get(status, "crashed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials

    model = tahr.Sequential([tahr.Input((4,)), *(tahr.layers.Dense(4) for _ in LAYERS)])
    readers = {f"HDF5 {h5py.version.hdf5_version}": read_with_library, "tahr": model.load_weights}
    counts = {name: collections.Counter[str]() for name in readers}
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        write_as_keras_does(path := pathlib.Path(folder, "a.weights.h5"))
        good = np.fromfile(path, "uint8")
        for _ in range(trials):
            # Most of the file is padding.
            damaged = good.copy()
            damaged[random.choice(np.flatnonzero(good))] = random.integers(256)
            damaged.tofile(path)
            for name, read in readers.items():
                counts[name][outcome(read, path)] += 1
    for name, count in counts.items():
        print(f"{name}:", ", ".join(f"{count[word]} {word}" for word in ("read", "refused", "crashed", "hung")))


if __name__ == "__main__":
    main()

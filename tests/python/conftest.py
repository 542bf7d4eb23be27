import signal

import numpy as np
import pytest

import tahr

# A job that a shell starts in the background ignores Ctrl-C, and so would the tests of it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_state():
    tahr.utils.set_random_seed(0)
    tahr.utils.clear_session()
    with tahr.Strategy("cpu").scope():
        yield


@pytest.fixture
def data():
    """Rows of four numbers, and a linear function of them."""
    x = np.random.default_rng(0).normal(size=(64, 4)).astype("float32")
    return x, x @ np.array([[1.0], [-2.0], [0.5], [0.0]], "float32")


@pytest.fixture
def model():
    made = tahr.Sequential([tahr.Input((4,)), tahr.layers.Dense(8, activation="tanh"), tahr.layers.Dense(1)])
    made.compile(tahr.optimizers.Adam(0.05), "mse", metrics=["mae"])
    return made

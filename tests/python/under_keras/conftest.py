import keras
import pytest

import tahr


@pytest.fixture(autouse=True)
def fresh_state():
    """A default and no scope, which would override what these tests choose."""
    tahr.Strategy("cpu").set_default()
    keras.utils.clear_session(free_memory=False)
    keras.utils.set_random_seed(0)

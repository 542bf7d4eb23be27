"""What Keras takes from a backend. It adapts arguments, and leaves all arithmetic to tahr's engine."""

# KerasHub looks for these two among a backend's names.
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from keras_tahr.src import distribution_lib, ops, random, rnn
from keras_tahr.src.distribution_lib import device_scope
from keras_tahr.src.names import name_scope
from keras_tahr.src.shapes import compute_output_spec
from keras_tahr.src.variable import Variable

IS_THREAD_SAFE = True
SUPPORTS_COMPLEX_DTYPES = True
SUPPORTS_GRADIENT = True
SUPPORTS_RAGGED_TENSORS = False
SUPPORTS_SPARSE_TENSORS = False

__all__ = [
    "IS_THREAD_SAFE", "SUPPORTS_COMPLEX_DTYPES", "SUPPORTS_GRADIENT", "SUPPORTS_RAGGED_TENSORS",
    "SUPPORTS_SPARSE_TENSORS", "Variable", "compute_output_spec", "device_scope", "distribution_lib", "get_keras_mask",
    "name_scope", "ops", "random", "rnn", "set_keras_mask",
]  # fmt: skip

"""`keras.random`. Each op gets a key from Keras's own seed generators."""

from typing import Any

from keras.src.random.seed_generator import SeedGenerator as SeedGenerator
from keras.src.random.seed_generator import draw_seed
from keras.src.random.seed_generator import make_default_seed as make_default_seed

from keras_tahr.src import _declared
from keras_tahr.src.tensors import is_tensor
from tahr._declared import Function


def seed_dtype() -> str:
    return "uint32"


def _key(seed: Any) -> Any:
    return seed if is_tensor(seed) else draw_seed(seed)


def drawing(function: Function) -> Function:
    return _declared.adapted(function, "seed", _key)


globals().update({name: drawing(function) for name, function in _declared.functions_of("random").items()})

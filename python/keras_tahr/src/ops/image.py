"""`keras.ops.image`."""

from keras_tahr.src import _declared
from keras_tahr.src.random import drawing

elastic_transform = drawing(_declared.functions_of("image")["elastic_transform"])

_declared.export("image", globals())

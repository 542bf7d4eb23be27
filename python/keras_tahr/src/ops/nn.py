"""`keras.ops.nn`."""

from keras_tahr.src import _declared

_declared.export("ops", globals())

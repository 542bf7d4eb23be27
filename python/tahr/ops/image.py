"""`keras.ops.image`."""

from tahr import _declared

_declared.export("image", globals())

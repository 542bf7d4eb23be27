"""`keras.ops.linalg`. Its functions are in `tahr.ops` too."""

from tahr import _declared
from tahr._gradients import jvp as jvp

_declared.export("linalg", globals())

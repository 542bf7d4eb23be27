"""`keras.ops`. tahr keeps all but the image ops in one list, which each of these modules offers."""

from keras_tahr.src.ops import core as core
from keras_tahr.src.ops import image as image
from keras_tahr.src.ops import linalg as linalg
from keras_tahr.src.ops import nn as nn
from keras_tahr.src.ops import numpy as numpy
from keras_tahr.src.ops.core import *  # noqa: F403

math = numpy

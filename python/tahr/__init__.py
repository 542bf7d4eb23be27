"""Keras-style models that train on a CPU, a GPU or a TPU, with no conversion step."""

import itertools
import os
import sys
import traceback
import warnings

from tahr import _core
from tahr import activations as activations
from tahr import applications as applications
from tahr import backend as backend
from tahr import callbacks as callbacks
from tahr import constraints as constraints
from tahr import data as data
from tahr import estimator as estimator
from tahr import initializers as initializers
from tahr import job as job
from tahr import layers as layers
from tahr import losses as losses
from tahr import metrics as metrics
from tahr import mixed_precision as mixed_precision
from tahr import models as models
from tahr import ops as ops
from tahr import optimizers as optimizers
from tahr import random as random
from tahr import regularizers as regularizers
from tahr import saving as saving
from tahr import text as text
from tahr import tuner as tuner
from tahr import utils as utils
from tahr._export import export as export
from tahr._gan import Gan as Gan
from tahr._gradients import GradientTape as GradientTape
from tahr._gradients import grad as grad
from tahr._gradients import remat as remat
from tahr._inspect import check as check
from tahr._inspect import verify as verify
from tahr._keras import from_keras as from_keras
from tahr._policy import DTypePolicy as DTypePolicy
from tahr._runtime import Strategy as Strategy
from tahr._runtime import devices as devices
from tahr._runtime import host_op as host_op
from tahr._runtime import jit as jit
from tahr._tensor import Tensor as Tensor
from tahr._tensor import Variable as Variable
from tahr.bert import Bert as Bert
from tahr.bert import WordPiece as WordPiece
from tahr.bert import load_bert as load_bert
from tahr.errors import DeviceError as DeviceError
from tahr.errors import Error as Error
from tahr.errors import FileError as FileError
from tahr.errors import InputError as InputError
from tahr.layers import Input as Input
from tahr.layers import Layer as Layer
from tahr.losses import Loss as Loss
from tahr.metrics import Metric as Metric
from tahr.models import Model as Model
from tahr.models import Sequential as Sequential
from tahr.saving import load_model as load_model
from tahr.utils import set_random_seed as set_random_seed

__version__ = _core.version


def _warn(message: str) -> None:
    """As a warning from the user's own line."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
    own = list(itertools.takewhile(lambda file: file.startswith(os.path.dirname(__file__)), files))
    warnings.warn(message, stacklevel=len(own) + 1)


_core.step.set_warning_handler(_warn)
for _folder in sys.path:
    if os.path.basename(_folder) in ("site-packages", "dist-packages"):
        _core.strategy.add_plugin_folder(_folder)

"""Operations of `keras.ops` as layers of a functional model that the command line trains."""

import keras
import numpy as np
import pytest
from branches import STEPS, Branch, Suite, label
from keras import ops
from keras.src.activations.activations import Mish
from keras.src.ops import numpy as op_classes

suite = Suite()


def positive(x):
    return ops.abs(x) + 0.5


def whole(x):
    return ops.cast(ops.abs(x) * 2, "int32") % 4


def branch(name, function, shapes=(STEPS,)):
    def as_floats(*inputs):
        return [y if y.dtype == "float32" else ops.cast(y, "float32") for y in keras.tree.flatten(function(*inputs))]

    return Branch(name, as_floats, shapes)


def unary(name, *arguments, of=lambda x: x, **options):
    return branch(label(name, *arguments, **options), lambda x: getattr(ops, name)(of(x), *arguments, **options))


def binary(name, of=lambda x: x):
    return branch(name, lambda a, b: getattr(ops, name)(of(a), of(b)), (STEPS, (1, 4)))


suite.add(
    branch("arithmetic", lambda a, b: (a + 1) * b / 2 - a**2 + (-b), (STEPS, STEPS)),
    branch("constant", lambda x: x * np.arange(4, dtype="float32")),
    branch("subscripts", lambda x: [x[:, -1], x[:, 1:5:2, ::-1], x[..., None, 0]]),
    branch("where", lambda a, b: ops.where(a > b, a, 0.5), (STEPS, STEPS)),
    branch("concatenate", lambda a, b: ops.concatenate([a, b], 1), (STEPS, (2, 4))),
    branch("stack", lambda a, b: ops.stack([a, b], -1), (STEPS, STEPS)),
    branch("matmul", ops.matmul, (STEPS, (4, 3))),
    branch("einsum", lambda a, b: ops.einsum("bij,bkj->bik", a, b), (STEPS, (2, 4))),
    unary("reshape", (-1, 3, 8)),
    unary("transpose", (0, 2, 1)),
    unary("expand_dims", 1),
    unary("split", 2, -1),
    unary("mean", 1),
    unary("sum", (1, 2), keepdims=True),
    unary("clip", -0.5, 0.5),
    unary("softmax", 1),
)

PLAIN = """absolute ceil copy cos cosh erf exp exp2 expm1 floor isfinite isinf isnan nan_to_num negative sign sin sinh
square tanh trunc zeros_like ones_like stop_gradient relu relu6 sigmoid selu silu softplus softsign log_sigmoid
hard_sigmoid hard_silu hard_tanh tanh_shrink sparse_plus sparse_sigmoid leaky_relu elu celu hard_shrink soft_shrink
squareplus gelu glu log_softmax normalize fabs"""

suite.add(
    *map(unary, PLAIN.split()),
    *(unary(name, of=positive) for name in "log log10 log1p log2 reciprocal sqrt rsqrt".split()),
    unary("tan", of=ops.tanh),
    unary("logical_not", of=whole),
    unary("round", 1),
    unary("full_like", 0.5),
    unary("gelu", approximate=False),
    unary("leaky_relu", 0.4),
    unary("elu", 0.4),
    branch("Abs", lambda x: op_classes.Abs()(x)),
    branch("ConvertToTensor", lambda x: ops.convert_to_tensor(x, "int32")),
    branch("Mish", lambda x: Mish()(x)),
    branch("activations.relu", lambda x: keras.activations.relu(x, 0.1, 1.0, 0.2)),
    slow=True,
)

suite.add(
    *map(binary, "maximum minimum logaddexp less less_equal greater greater_equal".split()),
    *(binary(name, positive) for name in "divide true_divide divide_no_nan floor_divide mod power".split()),
    *(binary(name, whole) for name in "equal not_equal logical_and logical_or logical_xor".split()),
    *(binary(name, whole) for name in "bitwise_and bitwise_or bitwise_xor".split()),
    *(unary(name, 1) for name in "var std amax amin max min argmax argmin cumsum average logsumexp flip".split()),
    *(unary(name, 1, of=whole) for name in "any all count_nonzero".split()),
    unary("prod", -1, of=ops.tanh),
    # Keras fails on a norm with an axis in a functional model.
    branch("norm", lambda x: x / ops.norm(x)),
    unary("normalize", 1, 1),
    unary("moments", [1], keepdims=True),
    unary("one_hot", 4, of=whole),
    slow=True,
)

suite.add(
    unary("dot", np.ones((4, 2), "float32")),
    unary("tensordot", np.ones((6, 4, 2), "float32") / 4),
    branch("outer", lambda x: ops.outer(x[:, 0, 0], np.arange(3, dtype="float32"))),
    branch("ravel", lambda x: ops.reshape(ops.ravel(x), (-1, 24))),
    branch("broadcast_to", lambda x: ops.broadcast_to(x, (4, 3, 4)), ((1, 4),)),
    branch("squeeze", lambda x: ops.squeeze(x, 1), ((1, 4),)),
    branch("hstack", lambda a, b: ops.hstack([a, b]), (STEPS, (2, 4))),
    branch("vstack", lambda a, b: ops.reshape(ops.vstack([a, b]), (4, -1)), (STEPS, STEPS)),
    branch("take_along_axis", lambda a, b: ops.take_along_axis(a, whole(b), 1), (STEPS, (2, 4))),
    branch("depth_to_space", lambda x: ops.depth_to_space(x, 2), ((2, 3, 8),)),
    branch("space_to_depth", lambda x: ops.space_to_depth(x, 2), ((2, 4, 3),)),
    unary("take", np.array([3, 0, -1]), 1),
    unary("swapaxes", 1, 2),
    unary("moveaxis", -1, 1),
    unary("roll", 2, 1),
    unary("split", [1, 4], 1),
    unary("tile", (1, 2, 1)),
    unary("repeat", 2, 1),
    unary("pad", ((0, 0), (1, 2), (0, 1)), constant_values=0.5),
    unary("pad", ((0, 0), (1, 2), (0, 1)), "reflect"),
    unary("pad", ((0, 0), (1, 2), (0, 1)), "symmetric"),
    unary("tril", 1),
    unary("triu"),
    unary("diff", 2, 1),
    unary("slice", (0, 1, 1), (4, 3, 2)),
    unary("unstack", axis=2),
    slow=True,
)


@pytest.mark.parametrize("case", suite.cases())
def test_op(case, tahr):
    suite.check(case, tahr)

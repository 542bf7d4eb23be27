"""One table of calls, for every function of `keras.ops`, `keras.ops.image` and `keras.ops.linalg`."""

import zlib
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Case:
    name: str
    args: tuple
    kwargs: dict = field(default_factory=dict)
    # For results that are right in more than one form, such as eigenvectors: a form that is unique.
    canonical: object = None
    # Where the call lies on a kink, at which any slope between the two is right.
    smooth: bool = True
    tolerance: float = 2e-5


CASES = []


def add(names, *args, canonical=None, smooth=True, tolerance=2e-5, **kwargs):
    CASES.extend(Case(name, args, kwargs, canonical, smooth, tolerance) for name in names.split())


def draws(*key):
    return np.random.default_rng(zlib.crc32(repr((len(CASES), key)).encode()))


def normal(*shape, salt=0):
    return draws(shape, salt).standard_normal(shape).astype("float32")


def uniform(low, high, *shape):
    return draws(low, high, shape).uniform(low, high, shape).astype("float32")


def whole(low, high, *shape, dtype="int32"):
    return draws(low, high, shape).integers(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, "int32")


def floats(*values):
    return np.array(values, "float32")


X, Y, CUBE = normal(3, 4) * 2, normal(3, 4, salt=1), normal(2, 3, 4)
ROW, POSITIVE, UNIT = normal(4), uniform(0.2, 3, 3, 4), uniform(-0.9, 0.9, 3, 4)
INTS, COUNTS, FLAGS = whole(-9, 10, 3, 4), whole(1, 6, 3, 4), whole(0, 2, 3, 4, dtype="bool")
ODD = floats(0, -0.0, 1.5, -2.5, np.inf, -np.inf, np.nan, 1e-30)
GAPPY = np.where(whole(0, 4, 3, 5) == 0, np.nan, normal(3, 5)).astype("float32")
SQUARE = normal(2, 4, 4) + 3 * np.eye(4, dtype="float32")[::-1]
DEFINITE = SQUARE @ SQUARE.swapaxes(-1, -2) / 4 + np.diag(floats(1, 3, 5, 7))
IMAGES = uniform(0, 1, 2, 7, 6, 3)

# Element by element.
add("""abs absolute angle arcsinh arctan cbrt ceil conj conjugate copy cos cosh deg2rad erf erfc exp exp2 expm1
    fabs floor i0 imag isreal negative rad2deg real round sign signbit sin sinc sinh square stop_gradient tanh
    trunc celu elu gelu glu hard_shrink hard_sigmoid hard_silu hard_swish hard_tanh leaky_relu log_sigmoid
    log_softmax relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus sparse_sigmoid
    sparsemax squareplus swish tanh_shrink zeros_like ones_like convert_to_tensor
    array convert_to_numpy""", X)  # fmt: skip
add("arccos arcsin arctanh erfinv tan", UNIT)
add("log log10 log1p log2 reciprocal rsqrt sqrt lgamma", POSITIVE)
add("arccosh", POSITIVE + 1)
add(
    "isfinite isinf isnan isneginf isposinf nan_to_num signbit sign abs ceil floor trunc tanh sigmoid",
    ODD,
    smooth=False,
)
add("abs ceil exp negative round sign sqrt square tanh bitwise_invert bitwise_not logical_not", COUNTS)
add("nan_to_num", ODD, 1.0, 2.0, -3.0, smooth=False)
add("round", X * 10, 1)
add("round", INTS * 7, -1)
add("gelu", X, approximate=False)
add("celu elu leaky_relu hard_shrink soft_shrink", X, 0.4)
add("softmax log_softmax sparsemax glu", CUBE, axis=0)
add("threshold", X, 0.3, -1.0)
add("clip", X, -0.5, 1.0)
add("clip", INTS, -2, 3)
add("cast saturate_cast", X * 60, "int16")
add("saturate_cast", X * 200, "uint8")
add("cast", X, "float16")
add("view", X, "int32")
add("view", whole(0, 256, 3, 4, dtype="uint8"), "int16")
add("""add subtract multiply divide true_divide divide_no_nan maximum minimum fmax fmin arctan2 copysign heaviside hypot
    logaddexp logaddexp2 nextafter mod fmod floor_divide equal not_equal less less_equal greater greater_equal isclose
    allclose""", X, ROW)  # fmt: skip
add(
    "add subtract multiply divide maximum mod fmod floor_divide gcd lcm equal less bitwise_and bitwise_or bitwise_xor",
    INTS,
    -COUNTS,
)
add("left_shift right_shift bitwise_left_shift bitwise_right_shift power", INTS, COUNTS)
add("logical_and logical_or logical_xor add multiply maximum bitwise_xor", FLAGS, FLAGS[0])
add("power float_power gammainc", POSITIVE, POSITIVE[0] + 0.3)
add("ldexp power", X, COUNTS)
add("fmax fmin maximum minimum isclose", ODD, ODD[::-1].copy(), smooth=False)
add("divide_no_nan", X, floats(0, 1, 0, 2))
add("isclose", ODD, ODD + 1e-3, atol=1e-2, equal_nan=True)
add("where", FLAGS, X, ROW)
add("where nonzero", FLAGS, canonical=lambda ops, positions: list(positions))
add("select", [X > 1, Y > 0], [X, Y], 0.5)

# Keras's promotion.
TYPES = "bool int8 uint8 int16 uint16 int32 uint32 float16 float32".split()
for index, first in enumerate(TYPES):
    small = COUNTS.astype(first)
    for second in TYPES[index + 1 :]:
        add("multiply", small, COUNTS.astype(second), smooth=False)
    add("add", small, 2, smooth=False)
    add("multiply", small, 0.5, smooth=False)
    add("sum mean cumsum max sqrt", small, smooth=False, tolerance=1e-3)

# Reductions.
REDUCTIONS = "sum prod mean var std max min amax amin ptp median logsumexp average argmax argmin cumsum cumprod"
add(REDUCTIONS, CUBE, 1)
add(REDUCTIONS, X)
add("sum prod mean var std max min ptp median logsumexp", CUBE, axis=(0, 2), keepdims=True)
add("any all count_nonzero", FLAGS, 1)
add("max min", X, 1, initial=0.5)
NAN_REDUCTIONS = "nansum nanprod nanmean nanvar nanstd nanmax nanmin nanmedian nanargmax nanargmin nancumsum nancumprod"
add(NAN_REDUCTIONS, GAPPY, 1, smooth=False)
add(NAN_REDUCTIONS, X)
add("average", X, 1, POSITIVE)
add("moments", CUBE, [0, 1])
for method in ("linear", "lower", "higher", "midpoint", "nearest"):
    add("quantile", CUBE, [0.1, 0.45, 1.0], 2, method)
add("percentile", CUBE, 30, (0, 1), keepdims=True)
add("nanquantile", GAPPY, [0.3, 0.8], 1, smooth=False)
add("nanpercentile", GAPPY, 40, smooth=False)
add("cov corrcoef", X)
add("trapezoid", X, dx=0.5)
add("trapezoid", X, np.sort(Y), axis=0)
add("segment_sum segment_max segment_min", normal(6, 2), ints(0, 2, 2, 1, 0, 2), 4)
add("segment_prod", normal(6, 2), ints(0, 2, 2, 1, 0, 2), 3, smooth=False)

# Order and search.
add("sort argsort", CUBE)
add("sort argsort", INTS, 0)
add("top_k", CUBE, 2)
add(
    "argpartition",
    normal(3, 7),
    2,
    canonical=lambda ops, order: [ops.sort(order[:, :2]), order[:, 2], ops.sort(order[:, 3:])],
)
add("in_top_k", ints(0, 3, 1), X, 2)
add("searchsorted", np.sort(normal(9)), X)
add("searchsorted", ints(1, 2, 2, 5), COUNTS, "right")
add("digitize", X, floats(-1, 0, 2))
add("isin", INTS, ints(1, 2, -3))
add("bincount", COUNTS[0])
add("bincount", COUNTS, POSITIVE, 8)
add("histogram", X.ravel(), 5)
add("histogram", X.ravel(), 4, (-1, 2))
add("unique", INTS, return_index=True, return_inverse=True, return_counts=True)
add("unique", COUNTS % 2, axis=1)
add("unique", COUNTS, size=7, fill_value=-1)

# Making and moving.
add("zeros ones", (2, 3))
add("empty", (2, 3), canonical=lambda ops, made: ops.zeros_like(made))
add("empty_like", INTS, canonical=lambda ops, made: ops.zeros_like(made))
add("full", (2, 4), 1.5)
add("full_like", INTS, 3)
add("arange", 5)
add("arange", 1, -2, -0.5)
add("eye tri", 3, 4, 1)
add("identity bartlett hanning hamming blackman", 6)
add("kaiser", 7, 4.0)
add("linspace logspace geomspace", 1.0, 3.0, 5)
add("linspace", ROW, X, 3, False, axis=1)
add("meshgrid", ROW, X[:, 0])
add("meshgrid", ROW, X[:, 0], X[0, :2], indexing="ij")
add("vander", ROW, 3)
add("one_hot multi_hot", COUNTS, 6)
add("one_hot", INTS, 4, 1, "int32")
add("reshape", CUBE, (4, -1))
add("broadcast_to", ROW, (2, 3, 4))
add("ravel transpose flip fliplr flipud rot90 tril triu diff diagonal trace unstack", CUBE)
add("expand_dims flip diff tril triu diagonal trace rot90", CUBE, 1)
add("diag diagflat", ROW, -1)
add("diag", X, 1)
add("squeeze", CUBE[:1, :, :1])
add("transpose", CUBE, (1, 2, 0))
add("swapaxes moveaxis", CUBE, 0, 2)
add("roll", CUBE, (1, -2), (1, 2))
add("roll tile repeat", X, 2)
add("repeat", X, [1, 0, 3], 0)
add("tile", X, (2, 1, 2))
add("concatenate stack hstack vstack dstack column_stack", [X, Y])
add("concatenate stack", [X, INTS], -1)
add("append", X, Y, 0)
add("append", X, ROW)
add("split array_split", CUBE, 2, 2)
add("array_split", CUBE, 3, 2)
add("split hsplit vsplit dsplit", CUBE, [1, 2])
for mode in ("constant", "reflect", "symmetric"):
    add("pad", X, ((1, 2), (0, 3)), mode)
add("rearrange", CUBE, "a b (c d) -> (b d) a c", d=2)
add("unravel_index", COUNTS, (2, 3))
add("take", X, ints(3, -1, 0), 1)
add("take", X, COUNTS)
add("take_along_axis", X, COUNTS % 4, 1)
add("get_item", CUBE, (slice(None), None, -1, slice(None, None, -2)))
add("get_item", CUBE, (ints(1, 0), slice(1, None), ints(-1, 2)))
add("get_item", CUBE, (Ellipsis, ints(0, 2), 1))
add("slice", CUBE, ints(1, 0, 2), (1, 2, 2))
add("slice_update", CUBE, ints(1, 0, 2), normal(1, 2, 2))
add("scatter", ints([0, 1], [2, 2], [0, 1]), ROW[:3], (3, 4))
for reduction in (None, "add", "max", "min"):
    add("scatter_update", X, ints([0, 1], [2, 2]), ROW[:2], reduction)
add("scatter_update", X, ints([0], [0]), Y[:2], "mul", smooth=False)

# Products and linear algebra.
add("matmul dot", CUBE, Y.T.copy())
add("matmul dot inner kron outer", X, ROW)
add("matmul", INTS, COUNTS.T.copy())
add("vdot tensordot cdist kron", X, Y)
add("tensordot", CUBE, Y, ([2, 1], [1, 0]))
add("cross", X[:, :3], Y[:, :3])
add("einsum", "abc,dc,b->da", CUBE, Y, X[:, 0])
add("einsum", "...ii->...i", SQUARE)
add("correlate", normal(7), ROW, "same")
add("det slogdet inv lu_factor qr", SQUARE, tolerance=1e-4)
add("qr", normal(5, 3), "complete", smooth=False, tolerance=1e-4)
add("cholesky logdet", DEFINITE, tolerance=1e-4)
add("cholesky", DEFINITE, True, tolerance=1e-4)
add("cholesky_inverse", np.linalg.cholesky(DEFINITE[0]), tolerance=1e-4)
add("eigh", DEFINITE, canonical=lambda ops, parts: [parts[0], parts[1] ** 2], tolerance=1e-4)
add("svd", X, False, canonical=lambda ops, parts: [parts[0] ** 2, parts[1], parts[2] ** 2], tolerance=1e-4)
add("svd", CUBE, compute_uv=False, tolerance=1e-4)
add("solve solve_triangular", DEFINITE, normal(2, 4, 3), tolerance=1e-4)
add("solve_triangular", DEFINITE[0], ROW, True, tolerance=1e-4)
add("lstsq", normal(6, 3), normal(6, 2), tolerance=1e-4)
add("pinv", X, tolerance=1e-4)
add("matrix_rank", np.concatenate([X[:2], X[:1]]))
add("matrix_power", SQUARE / 3, 5, tolerance=1e-4)
add("matrix_power", SQUARE, -2, tolerance=1e-4)
for order in (None, 1, 2, -1, np.inf, "fro", "nuc"):
    add("norm", X, order, tolerance=1e-4)
for order in (0, 1, 3, -np.inf):
    add("norm", X, order, 1, True)

# Signals.
add("fft fft2 ifft2 irfft", (X, Y))
add("rfft", X, 7)
add("irfft", (X, Y), 9)
add("extract_sequences", normal(2, 11), 4, 3)
add("stft", normal(2, 20), 6, 2, 8)
add("stft", normal(20), 6, 3, 6, "hamming", False)
add("istft", (normal(2, 7, 5), normal(2, 7, 5, salt=1)), 6, 2, 8, tolerance=1e-4)

# Networks.
for rank in (1, 2, 3):
    volume, size = normal(2, *(7, 6, 5)[:rank], 4), (3, 2, 2)[:rank]
    add("conv", volume, normal(*size, 4, 3), 2, "same")
    add("conv", volume, normal(*size, 2, 6), dilation_rate=2)
    add("conv", np.moveaxis(volume, -1, 1).copy(), normal(*size, 4, 3), data_format="channels_first")
    add("conv_transpose", volume, normal(*size, 3, 4), 2, "same")
    add("conv_transpose", volume, normal(*size, 3, 4), 3, output_padding=1)
    add("max_pool average_pool", volume, size, 2, "same")
    add("max_pool average_pool", volume, size, size)
    add("adaptive_max_pool adaptive_average_pool", volume, size if rank > 1 else 3)
    add("depthwise_conv", volume, normal(*size, 4, 2), 2, "same")
    add("separable_conv", volume, normal(*size, 4, 2), normal(*(1,) * rank, 8, 3))
add("unfold", normal(2, 3, 5, 6), 2, 2, 1, 2)
add("fold", normal(2, 8, 12), (4, 5), 2)
add("space_to_depth depth_to_space", normal(2, 4, 6, 8), 2)
add("space_to_depth depth_to_space", normal(2, 4, 6, 8), 2, "channels_first")
add("normalize layer_normalization rms_normalization", CUBE)
add("normalize", CUBE, 1, 1)
add("layer_normalization", CUBE, ROW, Y[0])
add("rms_normalization", CUBE, ROW)
add("batch_normalization", CUBE, ROW, POSITIVE[0], -1, X[0], Y[0])
QUERY, KEY, VALUE = normal(2, 3, 4, 5), normal(2, 6, 4, 5), normal(2, 6, 4, 5, salt=1)
add("dot_product_attention", QUERY, KEY, VALUE)
add("dot_product_attention", QUERY, KEY[:, :, :2], VALUE[:, :, :2], normal(2, 4, 3, 6), scale=0.3, is_causal=True)
add("dot_product_attention", QUERY, KEY, VALUE, mask=whole(0, 4, 2, 1, 3, 6) > 0)
add("psnr", X, Y, 2.0)
for from_logits in (False, True):
    add("binary_crossentropy categorical_crossentropy", UNIT**2, POSITIVE / 4, from_logits)
    add("sparse_categorical_crossentropy", ints(0, 3, 1), POSITIVE / 4, from_logits)
add("ctc_loss", ints([1, 2, 2], [3, 1, 0]), normal(2, 7, 4), ints(3, 2), ints(7, 5), tolerance=1e-4)
add("ctc_decode", normal(2, 7, 4), ints(7, 5))
add("ctc_decode", normal(2, 6, 4), ints(6, 5), "beam_search", 8, 2, smooth=False)

# Images.
add("image.rgb_to_grayscale image.rgb_to_hsv image.hsv_to_rgb image.sobel_edges image.gaussian_blur", IMAGES)
add("image.rgb_to_grayscale image.rgb_to_hsv", np.moveaxis(IMAGES[0], -1, 0).copy(), "channels_first")
add("image.gaussian_blur", IMAGES, (5, 3), (1.5, 0.7))
for method in ("nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"):
    add("image.resize", IMAGES, (4, 9), method)
    add("image.resize", IMAGES[0], (3, 4), method, True)
add("image.resize", IMAGES, (4, 8), crop_to_aspect_ratio=True)
add("image.resize", IMAGES, (4, 8), pad_to_aspect_ratio=True, fill_value=0.5)
add("image.scale_and_translate", IMAGES[0], (5, 8, 3), floats(0.7, 1.3), floats(0.4, -1), (0, 1), "bilinear")
TRANSFORMS = floats([0.9, 0.2, 0.31, -0.1, 1.1, -0.63, 0, 0], [1.21, 0, -2.3, 0.33, 0.8, 1.27, 0, 0])
for fill in ("constant", "nearest", "wrap", "mirror", "reflect"):
    for order, method in enumerate(("nearest", "bilinear")):
        add("image.map_coordinates", X, uniform(-3, 6, 2, 9), order, fill)
        add(
            "image.affine_transform", IMAGES, transform=TRANSFORMS, interpolation=method, fill_mode=fill, tolerance=1e-4
        )
CORNERS = floats(*[[[0, 0], [0, 6], [5, 0], [5, 6]]] * 2)
add("image.perspective_transform", IMAGES, CORNERS, CORNERS + normal(2, 4, 2) / 2, tolerance=1e-3)
add("image.elastic_transform", IMAGES, 0.0, seed=1)
add("image.pad_images", IMAGES, 1, 2, target_height=9, target_width=8)
add("image.crop_images", IMAGES, 1, 2, 3, 1)
add("image.extract_patches", IMAGES, (3, 2))
add("image.extract_patches", IMAGES[0], 3, 2, padding="same")
add("image.extract_patches_3d", normal(2, 4, 5, 4, 2), 2)
add("image.reconstruct_patches", normal(2, 2, 3, 12), 2)
add("image.ssim", IMAGES, IMAGES**2, filter_size=3, tolerance=1e-4)

# Functions of functions. Their first argument takes the library's `ops`.
CALLS = {
    "cond": (lambda ops, x: ops.cond(ops.sum(x) > 0, lambda: {"a": ops.sin(x)}, lambda: {"a": x * x}), X),
    "switch": (lambda ops, x: ops.switch(ops.argmax(x[0]), [ops.sin, ops.cos, ops.tanh], x), X),
    "while_loop": (
        lambda ops, n: ops.while_loop(
            lambda i, total: total < 40, lambda i, total: (i + 1, total + i), (n[0], n[1]), 7
        ),
        ints(2, 3),
    ),
    "fori_loop": (lambda ops, x: ops.fori_loop(1, 4, lambda i, y: ops.tanh(y * i), x), X),
    "scan": (
        lambda ops, x: ops.scan(lambda carry, row: (ops.tanh(carry + row), {"y": carry * row}), x[0], x, reverse=True),
        X,
    ),
    "map": (lambda ops, x: ops.map(lambda pair: pair[0] * ops.sum(pair[1]), [x, x * x]), X),
    "vectorized_map": (lambda ops, x: ops.vectorized_map(lambda row: ops.sort(row) @ ops.transpose(x), x), X),
    "vectorize": (lambda ops, x: ops.vectorize(ops.matmul, signature="(m,n),(n)->(m)")(x[:, None], x[0]), SQUARE),
    "associative_scan": (lambda ops, x: ops.associative_scan(ops.matmul, x / 2, True), normal(5, 2, 2)),
    "custom_gradient": (
        lambda ops, x: ops.custom_gradient(lambda y: (ops.round(y), lambda upstream: upstream * y))(x),
        X,
    ),
    "jvp": (lambda ops, x: ops.jvp(lambda a, b: ops.tanh(a) @ b, (x, x), (x * x, -x)), SQUARE),
    "grad": (lambda ops, x: ops.grad(lambda a, b: ops.sin(a["x"]) * b, (0, 1))({"x": x}, x), X),
    # Keras on JAX doesn't divide by the last two numbers of a transform, so the slopes of those differ.
    "affine_transform": (
        lambda ops, x: ops.image.affine_transform(IMAGES, ops.pad(x, ((0, 0), (0, 2)))),
        TRANSFORMS[:, :6],
    ),
    "shape": (lambda ops, x: ops.zeros(ops.shape(x)), CUBE),
    "ndim": (lambda ops, x: x * ops.ndim(x), CUBE),
    "size": (lambda ops, x: x * ops.size(x), CUBE),
    "dtype": (lambda ops, x: ops.ones(2, ops.dtype(x)), INTS),
    "is_tensor": (lambda ops, x: x * ops.is_tensor(x), X),
}

# Each is compared by its quantiles, since the two libraries have different generators.
DRAWS = {
    "normal": ((20000,), 1.0, 2.0),
    "truncated_normal": ((20000,), 1.0, 2.0),
    "uniform": ((20000,), -1.0, 3.0),
    "randint": ((20000,), -3, 40),
    "gamma": ((20000,), floats(0.4, 3)[np.arange(20000) % 2]),
    "beta": ((20000,), 0.5, 2.0),
    "binomial": ((20000,), floats(7, 300)[np.arange(20000) % 2], 0.3),
    "categorical": (normal(2, 30), 10000),
    "dropout": (uniform(1, 2, 20000), 0.3),
    "shuffle": (np.arange(20000, dtype="float32"),),
}

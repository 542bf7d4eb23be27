"""Every layer, activation, initializer, regularizer and constraint against Keras."""

import itertools
from dataclasses import replace

import keras
import numpy as np
import pytest
from branches import IMAGE, STEPS, VECTOR, Branch, Suite, label, normal_targets
from keras import layers

suite = Suite()
FIRST = "channels_first"
VOLUME = (4, 5, 3, 2)
RGB = (8, 6, 3)
SOUND = (64, 2)
UNIT = {"value_range": (0, 1)}
SCORES = {"return_attention_scores": True}


def case(name, *arguments, on=None, masked=False, ids=0, random=False, call=None, **options):
    """A layer on inputs of the shapes `on`, with `call` as the options of its call."""
    shapes = on or [VOLUME if "3D" in name else IMAGE if "2D" in name else STEPS]

    def apply(*inputs):
        layer = getattr(layers, name)(*arguments, **options)
        together = len(inputs) > 1 and name not in ("MultiHeadAttention", "GroupQueryAttention")
        return layer(*([list(inputs)] if together else inputs), **(call or {}))

    title = label(name, *arguments, **options, **(call or {}), **({"on": on} if on else {}))
    return Branch(title + (label("masked", masked) if masked else ""), apply, tuple(shapes), masked, ids, random)


def wrapped(name, make_inner, title, masked=False, on=STEPS, **options):
    return Branch(
        label(name, title, **options), lambda x: getattr(layers, name)(make_inner(), **options)(x), (on,), masked
    )


suite.add(
    case("Conv1D", 6, 3, padding="causal", dilation_rate=2, groups=2),
    case("Conv2D", 3, (3, 2), strides=(2, 1), padding="same", activation="elu"),
    case("Conv2D", 4, 2, dilation_rate=2, groups=2, data_format=FIRST, use_bias=False),
    case("Conv1DTranspose", 3, 4, strides=2, padding="same", output_padding=1),
    case("Conv2DTranspose", 2, (4, 3), strides=2, padding="same"),
    case("DepthwiseConv1D", 3, depth_multiplier=2),
    case("DepthwiseConv2D", 3, strides=2, padding="same"),
    case("SeparableConv1D", 3, 2, dilation_rate=2),
    case("SeparableConv2D", 3, 3, padding="same", depth_multiplier=2),
    case("MaxPooling1D", 3, strides=2, padding="same"),
    case("MaxPooling2D"),
    case("AveragePooling1D", 2, data_format=FIRST),
    case("AveragePooling2D", (3, 2), strides=2, padding="same"),
    case("GlobalMaxPooling1D", masked=True),
    case("GlobalMaxPooling2D", keepdims=True),
    case("GlobalAveragePooling1D", masked=True),
    case("GlobalAveragePooling2D", data_format=FIRST),
    case("ZeroPadding1D", (2, 0)),
    case("ZeroPadding2D", ((1, 0), (2, 3))),
    case("Cropping1D", (1, 2)),
    case("Cropping2D", ((1, 2), (0, 1)), data_format=FIRST),
    case("UpSampling1D", 3),
    case("UpSampling2D", (2, 3), interpolation="bilinear"),
    case("Flatten", data_format=FIRST, on=[IMAGE]),
    case("Reshape", (-1, 2), masked=True),
    case("Permute", (3, 1, 2), on=[IMAGE]),
    case("RepeatVector", 3, on=[VECTOR]),
)

suite.add(
    case("Dense", 3, activation="tanh", kernel_regularizer="l2", activity_regularizer="l1", masked=True),
    case("EinsumDense", "abc,cde->abde", (6, 2, 3), bias_axes="de"),
    case("Embedding", 5, 3, mask_zero=True, on=[(6,)], ids=5),
    case("Masking", 0.5),
    case("Identity", masked=True),
    case("BatchNormalization", momentum=0.8, on=[IMAGE]),
    case("BatchNormalization", momentum=0.8, masked=True),
    case("BatchNormalization", trainable=False),
    case("LayerNormalization", masked=True),
    case("GroupNormalization", 2, on=[IMAGE]),
    case("UnitNormalization", masked=True),
    case("RMSNormalization", masked=True),
    case("Normalization", axis=(1, 2), masked=True),
    case("Normalization", mean=[1, 2, 3, 4], variance=[4, 3, 2, 1], invert=True),
    case("Rescaling", [1, 0.5, 0.3, 2], -1, masked=True),
    *(case(name, on=[STEPS, STEPS], masked=True) for name in "Add Subtract Multiply Average Maximum Minimum".split()),
    case("Concatenate", 1, on=[STEPS, (2, 4)], masked=(True, False)),
    case("Dot", (2, 1), normalize=True, on=[STEPS, (4, 3)]),
    case("Activation", "gelu", masked=True),
    case("ReLU", 1.0, 0.1, 0.2),
    case("LeakyReLU", 0.1),
    case("PReLU", shared_axes=[1]),
    case("ELU", 0.5),
    case("Softmax", (1, 2)),
    case("ActivityRegularization", 0.01, 0.02),
    case("Dropout", 0.5, (None, 1, 4), seed=7, random=True),
    case("AlphaDropout", 0.3, random=True),
    case("SpatialDropout1D", 0.3, random=True),
    case("SpatialDropout2D", 0.3, FIRST, random=True),
    case("SpatialDropout3D", 0.3, on=[(2, 2, 2, 3)], random=True),
    case("GaussianDropout", 0.3, random=True),
    case("GaussianNoise", 0.3, random=True),
    weighted=True,
)

suite.add(
    case("SimpleRNN", 3, return_sequences=True, masked=True),
    case("LSTM", 3, return_state=True, masked=True),
    case("GRU", 3, return_sequences=True, go_backwards=True, masked=True),
    wrapped("Bidirectional", lambda: layers.LSTM(2, return_sequences=True), "LSTM", masked=True),
    wrapped("TimeDistributed", lambda: keras.Sequential([layers.Dense(3), layers.LayerNormalization()]), "model"),
    case("MultiHeadAttention", 2, 3, on=[STEPS, (5, 2)], masked=True),
    case("Attention", use_scale=True, on=[STEPS, (5, 4)], masked=True),
    case("AdditiveAttention", on=[STEPS, (5, 4)], masked=True),
    weighted=True,
)

suite.add(
    *(
        case("Conv1DTranspose", 2, size, strides, padding, extra)
        for size, strides, padding, extra in itertools.product(
            (1, 2, 3, 4), (1, 2, 3), ("valid", "same"), (None, 0, 1, 2)
        )
        if (extra or 0) < strides
    ),
    slow=True,
)

suite.add(
    case("Conv1D", 2, 2, strides=2, padding="causal", data_format=FIRST, activation="softmax"),
    case("Conv1D", 2, 4, strides=3, padding="same", masked=True),
    case("Conv2D", 4, 1, strides=2, groups=4),
    case("Conv2D", 3, (2, 3), padding="same", dilation_rate=(3, 2)),
    case("Conv2DTranspose", 2, (2, 3), padding="same", dilation_rate=(3, 2)),
    case("Conv2DTranspose", 2, 3, strides=(3, 2), output_padding=(2, 0), data_format=FIRST),
    case(
        "DepthwiseConv2D", 2, depth_multiplier=3, dilation_rate=2, data_format=FIRST, depthwise_constraint="unit_norm"
    ),
    case("SeparableConv1D", 3, 3, strides=2, padding="same", depth_multiplier=2, data_format=FIRST),
    case("SeparableConv2D", 3, 2, strides=2, pointwise_regularizer="l1", depthwise_regularizer="l2"),
    case("MaxPooling2D", (2, 3), strides=(3, 1), padding="same", data_format=FIRST),
    case("AveragePooling1D", 4, strides=1, padding="same"),
    case("AveragePooling2D", 3, strides=1),
    case("GlobalAveragePooling1D", FIRST, keepdims=True),
    case("GlobalMaxPooling1D", FIRST),
    case("ZeroPadding1D", 2, FIRST),
    case("ZeroPadding2D", (1, 2), FIRST),
    case("Cropping2D", 1),
    case("UpSampling2D", (3, 2), FIRST),
    *(case("UpSampling2D", (3, 2), interpolation=kind) for kind in ("bicubic", "lanczos3", "lanczos5")),
    case("Flatten", on=[IMAGE]),
    slow=True,
)

suite.add(
    case("Dense", 3, activation=layers.LeakyReLU(0.1), use_bias=False),
    case("Embedding", 5, 3, embeddings_regularizer="l2", activity_regularizer="l1", on=[(2, 3)], ids=5),
    case("BatchNormalization", 1, center=False, scale=False, on=[IMAGE]),
    case("BatchNormalization", 1, momentum=0.5, masked=True),
    case("LayerNormalization", (1, 3), center=False, on=[IMAGE]),
    case("LayerNormalization", (-1, -2), scale=False),
    case("LayerNormalization", rms_scaling=True),
    case("GroupNormalization", -1, 1, on=[IMAGE]),
    case("GroupNormalization", 2, masked=True),
    case("UnitNormalization", (1, 2)),
    case("RMSNormalization", (1, 2)),
    case("Normalization", None),
    case("Normalization", None, mean=1.0, variance=3.0),
    case("Normalization", (1, 2), mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]),
    case("Rescaling", 1 / 255, np.arange(4.0)),
    *(case(name, on=[STEPS] * 3, masked=(True, False, True)) for name in "Add Multiply Maximum Minimum".split()),
    *(case(name, on=[STEPS, VECTOR]) for name in ("Add", "Multiply", "Maximum")),
    case("Average", on=[STEPS, (1, 4), (6, 1)]),
    case("Concatenate", on=[STEPS, (6, 2)], masked=True),
    case("Concatenate", on=[STEPS, (6, 2)], masked=(False, True)),
    case("Dot", -1, on=[VECTOR, VECTOR]),
    case("Dot", (1, 2), on=[VECTOR, STEPS]),
    case("Dot", (3, 1), on=[IMAGE, VECTOR]),
    case("Dot", 1, on=[IMAGE, (6, 2, 3)]),
    case("ReLU", 6.0),
    case("ReLU", 0.5, 0.3),
    case("ReLU", threshold=0.5),
    case("PReLU", alpha_constraint="non_neg", on=[IMAGE]),
    case("Softmax", 1),
    case("Dropout", 0.0, masked=True),
    slow=True,
    weighted=True,
)

suite.add(
    case("SimpleRNN", 3, "relu", use_bias=False, go_backwards=True),
    case("LSTM", 3, return_sequences=True, go_backwards=True, masked=True),
    case("LSTM", 3, recurrent_activation="hard_sigmoid", unit_forget_bias=False, unroll=True),
    case("LSTM", 3, dropout=0.2, recurrent_dropout=0.2, random=True),
    case("GRU", 3, reset_after=False, return_state=True, masked=True),
    case("GRU", 3, use_bias=False, recurrent_regularizer="l2", recurrent_constraint="unit_norm"),
    Branch("GRU(initial_state)", lambda x, state: layers.GRU(4)(x, initial_state=state), (STEPS, VECTOR)),
    *(
        wrapped("Bidirectional", lambda: layers.GRU(2, return_state=True), "GRU", masked=True, merge_mode=mode)
        for mode in ("sum", "mul", "ave", None)
    ),
    wrapped("TimeDistributed", lambda: layers.Dense(2), "Dense", masked=True),
    wrapped("TimeDistributed", lambda: layers.Conv1D(2, 2), "Conv1D", on=IMAGE),
    case("MultiHeadAttention", 2, 3, 2, output_shape=5, on=[STEPS, (6, 2), (6, 3)], use_bias=False, call=SCORES),
    case("MultiHeadAttention", 2, 2, on=[STEPS, STEPS], call={"use_causal_mask": True}),
    case("MultiHeadAttention", 1, 2, attention_axes=(1, 2), on=[IMAGE, IMAGE]),
    case("Attention", score_mode="concat", on=[STEPS, STEPS, STEPS], call={"use_causal_mask": True}),
    case("AdditiveAttention", use_scale=False, on=[STEPS, STEPS], call=SCORES),
    case("EinsumDense", "...x,xy->...y", 3, "relu", "y", masked=True),
    slow=True,
    weighted=True,
)


def picture(name, *arguments, on=RGB, **options):
    """An image layer, on pixels from 0 to 1."""
    branch = case(name, *arguments, on=[on], **options)
    return replace(branch, apply=lambda x: branch.apply(layers.Activation("sigmoid")(x)))


def stack():
    return [layers.LSTMCell(3), layers.GRUCell(2), layers.SimpleRNNCell(2)]


def in_rnn(name, **options):
    return Branch(label(name, **options), lambda x: layers.RNN(getattr(layers, name)(3), **options)(x), masked=True)


def there_and_back(**options):
    def apply(ids):
        layer = layers.ReversibleEmbedding(5, 3, **options)
        return layer(layer(ids), reverse=True)

    return Branch(label("ReversibleEmbedding", **options), apply, ((6,),), ids=5)


suite.add(
    case("Conv3D", 3, (2, 3, 2), strides=(1, 2, 1), padding="same", activation="elu"),
    case("MaxPooling3D", 2, padding="same"),
    case("AdaptiveAveragePooling2D", (4, 2)),
    case("GroupQueryAttention", 3, 4, 2, on=[STEPS, (5, 4)], masked=True),
    wrapped("RNN", stack, "stack", return_sequences=True, return_state=True, masked=True),
    # On JAX, Keras forgets the normalized kernel. tests/python/with_tensorflow compares training.
    replace(wrapped("SpectralNormalization", lambda: layers.Dense(3), "Dense"), random=True),
    picture("Resizing", 5, 9),
    picture("RandomFlip", random=True),
    picture("RandomRotation", (0.1, 0.1)),
)

suite.add(
    case("Conv3D", 4, 2, dilation_rate=2, groups=2, data_format=FIRST, on=[(4, 5, 3, 4)]),
    case("Conv3DTranspose", 2, (2, 3, 2), strides=(2, 1, 2), padding="same"),
    case("Conv3DTranspose", 2, 2, strides=2, output_padding=1, data_format=FIRST),
    case("MaxPooling3D", (2, 3, 1), strides=1, data_format=FIRST),
    case("AveragePooling3D", 2, padding="same"),
    case("GlobalMaxPooling3D", keepdims=True),
    case("GlobalAveragePooling3D", FIRST),
    case("AdaptiveAveragePooling1D", 4),
    case("AdaptiveAveragePooling3D", (3, 2, 2)),
    case("AdaptiveMaxPooling1D", 4),
    case("AdaptiveMaxPooling2D", (4, 2), FIRST, on=[(4, 6, 5)]),
    case("AdaptiveMaxPooling3D", 2),
    case("ZeroPadding3D", ((1, 0), (0, 2), (1, 1))),
    case("Cropping3D", ((1, 0), (0, 2), (1, 0)), FIRST),
    case("UpSampling3D", (2, 1, 3)),
    case("GroupQueryAttention", 2, 2, 1, use_bias=False, on=[STEPS, STEPS], call=SCORES),
    case("GroupQueryAttention", 2, 2, 2, on=[STEPS, STEPS], call={"use_causal_mask": True}),
    case("TernaryDense", 3, activation="tanh"),
    there_and_back(),
    there_and_back(tie_weights=False, logit_soft_cap=2.0),
    case("MelSpectrogram", 32, 8, num_mel_bins=4, on=[(64,)]),
    case("MelSpectrogram", 32, 8, 16, "hamming", num_mel_bins=4, power_to_db=False, mag_exp=1.0, on=[(64,)]),
    *(case("STFTSpectrogram", mode, 16, on=[SOUND]) for mode in ("log", "magnitude", "psd", "real", "imag", "stft")),
    case("STFTSpectrogram", "psd", 12, 4, 16, "hamming", True, "spectrum", "same", True, on=[SOUND]),
    slow=True,
)

suite.add(
    in_rnn("SimpleRNNCell", return_sequences=True),
    in_rnn("LSTMCell", go_backwards=True),
    in_rnn("GRUCell", return_state=True),
    Branch("StackedRNNCells()", lambda x: layers.RNN(layers.StackedRNNCells(stack()))(x)),
    wrapped("Bidirectional", lambda: layers.RNN(layers.GRUCell(2), return_sequences=True), "RNN", masked=True),
    case("ConvLSTM1D", 2, 3, on=[IMAGE], return_sequences=True),
    case("ConvLSTM2D", 2, 2, strides=2, padding="same", on=[VOLUME], return_state=True),
    case("ConvLSTM2D", 2, 2, data_format=FIRST, go_backwards=True, on=[VOLUME]),
    case("ConvLSTM3D", 2, 2, padding="same", on=[(2, *VOLUME)]),
    slow=True,
)

# With a range of one value, a random layer's training can be compared too.
suite.add(
    *(picture("Resizing", 5, 9, kind, antialias=True) for kind in ("nearest", "bicubic", "lanczos3")),
    picture("Resizing", 4, 6, crop_to_aspect_ratio=True),
    picture("Resizing", 6, 8, pad_to_aspect_ratio=True, fill_value=0.5),
    picture("CenterCrop", 5, 3),
    picture("CenterCrop", 10, 4),
    picture("AutoContrast", **UNIT),
    picture("RandomZoom", (0.2, 0.2), (-0.3, -0.3), "constant"),
    picture("RandomTranslation", (0.2, 0.2), (-0.1, -0.1), "wrap"),
    picture("RandomBrightness", (0.1, 0.1), **UNIT),
    picture("RandomGrayscale", 1.0),
    picture("RandomColorDegeneration", (0.4, 0.4), **UNIT),
    picture("RandomSharpness", (0.7, 0.7), **UNIT),
    picture("RandomInvert", (1.0, 1.0), **UNIT),
    Branch("Pipeline()", lambda x: layers.Pipeline([layers.CenterCrop(4, 4), layers.Rescaling(2.0)])(x), (RGB,)),
    slow=True,
)

# tests/python/with_keras/test_augmentations.py compares what these do in training.
suite.add(
    picture("RandomCrop", 8, 6, random=True),
    picture("RandomShear", 0.2, 0.1, random=True),
    picture("RandomPerspective", random=True),
    picture("Mosaic", random=True),
    picture("MixUp", random=True),
    picture("CutMix", random=True),
    picture("RandomContrast", (0.2, 0.3), random=True, **UNIT),
    picture("RandomHue", 0.3, random=True, **UNIT),
    picture("RandomSaturation", (0.2, 0.7), random=True, **UNIT),
    picture("RandomPosterization", (2, 5), random=True, **UNIT),
    picture("RandomColorJitter", brightness_factor=0.2, hue_factor=0.1, random=True, **UNIT),
    picture("Solarization", 0.1, 0.5, random=True, **UNIT),
    picture("ContrastLimitedAdaptiveHistogramEqualization", tile_grid_size=(2, 2), random=True, **UNIT),
    *(
        picture(name, random=True, **UNIT)
        for name in "AugMix RandAugment RandomElasticTransform RandomErasing RandomGaussianBlur".split()
    ),
    slow=True,
)

suite.add(
    *(case("CategoryEncoding", 5, mode, on=[(3,)], ids=5) for mode in ("one_hot", "multi_hot", "count")),
    case("Dense", 2),
    slow=True,
)

ACTIVATIONS = """celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu linear
log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus
sparse_sigmoid sparsemax squareplus tanh tanh_shrink""".split()
INITIALIZERS = """Constant GlorotNormal GlorotUniform HeNormal HeUniform Identity LecunNormal LecunUniform Ones
Orthogonal RandomNormal RandomUniform TruncatedNormal VarianceScaling Zeros""".split()
REGULARIZERS = [
    keras.regularizers.L1(0.1),
    keras.regularizers.L2(0.1),
    keras.regularizers.L1L2(0.1, 0.2),
    keras.regularizers.OrthogonalRegularizer(0.5, "columns"),
]
CONSTRAINTS = [
    keras.constraints.NonNeg(),
    keras.constraints.UnitNorm(1),
    keras.constraints.MaxNorm(0.5),
    keras.constraints.MinMaxNorm(0.2, 0.4, 0.5, [0, 1]),
]

suite.add(
    *(case("Dense", 4, name, on=[VECTOR]) for name in ACTIVATIONS if name not in ("glu", "exponential")),
    case("Dense", 4, "exponential", kernel_initializer="zeros", on=[VECTOR]),
    # Keras declares the wrong shape for it.
    replace(case("Dense", 4, "glu", on=[VECTOR]), targets=lambda random, shape: normal_targets(random, (shape[0], 2))),
    *(case("Dense", 4, kernel_regularizer=regularizer, on=[VECTOR]) for regularizer in REGULARIZERS),
    *(case("Dense", 4, kernel_constraint=constraint, on=[VECTOR]) for constraint in CONSTRAINTS),
)
suite.add(
    *(case("Dense", 4, kernel_initializer=getattr(keras.initializers, name)(), on=[VECTOR]) for name in INITIALIZERS),
    slow=True,
)

# Alone, because Keras 3.16 hands the argument on to the layers that it runs later.
suite.add(case("BatchNormalization", call={"training": False}), slow=True)


@pytest.mark.parametrize("case", suite.cases())
def test_layer(case, tahr):
    suite.check(case, tahr)


def test_every_name_has_a_case(registered):
    covered = {branch.name.partition("(")[0] for branch in suite.branches()}
    in_every_model = {"InputLayer", "Functional", "Sequential", "Model"}
    not_in_keras_3 = {"AddLoss", "AddMetric", "Gan", "ThresholdedReLU"}
    # Keras needs TensorFlow for the tables, which tests/python/with_tensorflow compares. ConvNeXt has LayerScale.
    elsewhere = {"Discretization", "HashedCrossing", "Hashing", "IntegerLookup", "StringLookup", "LayerScale"}
    # Keras can't put this one into a model. The tests of augmentations call it.
    elsewhere.add("Equalization")
    covered = {name.replace("GroupQuery", "GroupedQuery") for name in covered}
    assert registered["layers"] - in_every_model - not_in_keras_3 - elsewhere - {"GroupQueryAttention"} == covered
    assert registered["activations"] - {"hard_sigmoid_keras2"} == set(ACTIVATIONS)
    assert registered["initializers"] == set(INITIALIZERS)
    assert registered["regularizers"] == {type(regularizer).__name__ for regularizer in REGULARIZERS}
    assert registered["constraints"] == {type(constraint).__name__ for constraint in CONSTRAINTS}

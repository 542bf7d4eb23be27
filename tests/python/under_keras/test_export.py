"""What `tahr.export` writes gives Keras's numbers without the model's code: in tahr, in ONNX Runtime and in JAX."""

import zipfile

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
from keras import layers, ops

import tahr

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=shape).astype("float32")


def tokens(*shape):
    """With padding anywhere, and one row of nothing else."""
    ids = random.integers(0, 5, shape, dtype="int32")
    ids[2:3] = 0
    return ids


def assert_close(actual, expected, tolerance=1e-4):
    for got, wanted in zip(keras.tree.flatten(actual), keras.tree.flatten(expected), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * max(np.abs(wanted).max(), 1e-2))


@keras.saving.register_keras_serializable("tests")
def soft_abs(x):
    return ops.sqrt(x * x + 1) - 1


@keras.saving.register_keras_serializable("tests")
class Block(layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.supports_masking = True
        self.positions = layers.Embedding(20, 4, embeddings_regularizer="l2")
        self.attention = layers.MultiHeadAttention(2, 2)
        self.norms = [layers.BatchNormalization(), layers.LayerNormalization()]

    def build(self, shape):
        self.positions.build(shape[1:2])
        self.attention.build(shape, shape)
        for norm in self.norms:
            norm.build(shape)

    def call(self, x, mask=None):
        x = self.norms[0](x + self.positions(ops.arange(ops.shape(x)[1])), mask=mask)
        self.add_loss(0.1 * ops.mean(x**2))
        return self.norms[1](x + self.attention(x, x, use_causal_mask=True))


@keras.saving.register_keras_serializable("tests")
class Cell(layers.Layer):
    state_size = 3

    def build(self, shape):
        self.kernel = self.add_weight((shape[-1] + 3, 3), constraint="max_norm")

    def call(self, x, states):
        state = ops.sin(ops.concatenate([x, states[0]], -1) @ self.kernel)
        return state, [state]


@keras.saving.register_keras_serializable("tests")
class Pinball(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return ops.mean(ops.maximum(0.7 * (y_true - y_pred), 0.3 * (y_pred - y_true)), -1)


@keras.saving.register_keras_serializable("tests")
class Towers(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.words, self.head = layers.Embedding(5, 4), layers.Dense(2)

    def call(self, x):
        return {"score": self.head(ops.mean(self.words(x["ids"]), 1) + x["extra"])}


def transformer():
    ids = keras.Input((None,), dtype="int32")
    x = layers.GlobalAveragePooling1D()(Block(name="block")(layers.Embedding(6, 4, mask_zero=True)(ids)))
    return keras.Model(
        ids, layers.Dense(2, activation=soft_abs)(layers.Dropout(0.2)(x))
    ), lambda rows, n: tokens(rows, n) + (np.arange(n) == 0)


def own_cell():
    stack = [keras.Input((None, 2)), layers.RNN(Cell(), go_backwards=True), layers.Lambda(lambda x: x[:, 1:] ** 2)]
    return keras.Sequential(stack), lambda rows, n: floats(rows, n, 2)


def subclass():
    return Towers(), lambda rows, n: {"extra": floats(rows, 4), "ids": tokens(rows, n)}


def u_net():
    images = keras.Input((None, None, 1))
    fine = layers.Conv2D(2, 3, padding="same", activation="gelu")(images)
    x = layers.Conv2DTranspose(2, 3, strides=2, padding="same")(layers.MaxPooling2D()(fine))
    x = layers.UpSampling2D(interpolation="bilinear")(layers.SeparableConv2D(2, 3, strides=2, padding="same")(x))
    x = layers.GroupNormalization(2)(layers.AveragePooling2D(3, 2, "same")(layers.concatenate([x, fine])))
    return keras.Model(images, layers.Dense(2)(layers.GlobalMaxPooling2D()(x))), lambda rows, n: floats(
        rows, 2 * n, 6, 1
    )


MODELS = [transformer, own_cell, subclass, u_net]


def trained(make):
    model, data = make()
    model.compile("adam", Pinball())
    x = data(4, 5)
    model.train_on_batch(x, targets(model, x))
    return model, data


def targets(model, x):
    return keras.tree.map_structure(lambda y: floats(*y.shape), model.predict_on_batch(x))


def in_onnx_runtime(path, x):
    session = onnxruntime.InferenceSession(path)
    kinds = {"tensor(int32)": "int32", "tensor(float)": "float32"}
    pairs = zip(session.get_inputs(), keras.tree.flatten(x), strict=True)
    return session.run(None, {each.name: array.astype(kinds[each.type]) for each, array in pairs})


def checked(path):
    """Its operators, once it has passed ONNX's checker and holds nothing that the schema lacks."""
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    size = model.ByteSize()
    model.DiscardUnknownFields()
    assert model.ByteSize() == size
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("make", MODELS)
def test_a_keras_file_predicts_and_trains_on_without_the_code(make, tmp_path):
    model, data = trained(make)
    tahr.export(model, tmp_path / "model.keras")
    copy = tahr.load_model(tmp_path / "model.keras")
    for rows, length in [(6, 7), (1, 1), (3, 12)]:
        x = data(rows, length)
        y = targets(model, x)
        assert_close(copy.predict_on_batch(x), model.predict_on_batch(x))
        assert_close(copy.train_on_batch(x, y), model.train_on_batch(x, y))
    assert_close(copy.predict_on_batch(x), model.predict_on_batch(x), 1e-3)

    copy.save(tmp_path / "trained.keras")
    for name in ("model.keras", "trained.keras"):
        again = keras.saving.load_model(tmp_path / name, safe_mode=False)
    assert_close(again.predict_on_batch(x), copy.predict_on_batch(x))
    assert int(again.optimizer.iterations) == 4


def test_keras_finds_its_own_members_unchanged(tmp_path):
    model = trained(transformer)[0]
    model.save(tmp_path / "plain.keras")
    tahr.export(model, tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "plain.keras") as plain, zipfile.ZipFile(tmp_path / "model.keras") as exported:
        assert set(exported.namelist()) - set(plain.namelist()) == {"tahr/graphs.json", "tahr/graphs.bin"}
        assert exported.read("config.json") == plain.read("config.json")
    with pytest.raises(tahr.InputError, match=r"block.*1 to 20"):
        tahr.load_model(tmp_path / "model.keras").predict_on_batch(tokens(2, 21))


def test_random_layers_stay_random_and_steps_of_ones_own_are_not_guessed(tmp_path):
    class Stepping(keras.Sequential):
        def train_step(self, data):
            return super().train_step(data)

    model = Stepping([keras.Input((6, 6, 3)), layers.RandomRotation(0.2), layers.Dense(1)])
    model.compile("sgd", "mse")
    tahr.export(model, tmp_path / "model.keras")
    copy, x = tahr.load_model(tmp_path / "model.keras"), floats(3, 6, 6, 3)
    assert_close(copy(x), model(x, training=False))
    draws = [np.asarray(copy(x, training=True)) for _ in range(2)]
    assert_close(draws, [np.asarray(model(x, training=True)) for _ in range(2)])
    assert np.abs(draws[0] - draws[1]).max() > 0.1
    with pytest.raises(tahr.InputError, match="steps of the author's own"):
        copy.train_on_batch(x, x[..., :1])


def test_a_stateful_layer_goes_on_and_resets(tmp_path):
    model = keras.Sequential([keras.Input((3, 2), 2), layers.RNN(Cell(), stateful=True)])
    tahr.export(model, tmp_path / "model.keras")
    copy, x = tahr.load_model(tmp_path / "model.keras"), floats(2, 3, 2)
    wanted = [model.predict_on_batch(x) for _ in range(2)]
    for _ in range(2):
        assert_close([copy.predict_on_batch(x) for _ in range(2)], wanted)
        copy.reset_states()


def test_a_function_goes_along(tmp_path):
    model = keras.Sequential([keras.Input((None, 4)), layers.Dense(4)])

    def step(x, cache, position):
        cache = ops.slice_update(cache, [0, position, 0], model(x))
        return {"total": ops.sum(cache, 1), "cache": cache}

    arguments = [keras.Input((None, 4)), keras.Input((None, 4)), keras.KerasTensor((), "int32")]
    tahr.export(model, tmp_path / "model.keras", functions={"step": (step, arguments)})
    carried = tahr.load_model(tmp_path / "model.keras").functions["step"]
    for given in [(floats(1, 1, 4), floats(1, 9, 4), np.int32(3)), (floats(2, 5, 4), floats(2, 5, 4), np.int32(0))]:
        assert_close(carried(*given), step(*map(ops.convert_to_tensor, given)))


@pytest.mark.parametrize("make", MODELS)
def test_onnx_runtime_predicts_the_same_at_any_size(make, tmp_path):
    model, data = trained(make)
    tahr.export(model, path := tmp_path / "model.onnx")
    # Blending takes other steps for images of a few pixels.
    assert ("If" in checked(path)) == (make is u_net)
    for rows, length in [(6, 7), (1, 1), (3, 12)]:
        x = data(rows, length)
        assert_close(in_onnx_runtime(path, x), model.predict_on_batch(x))


@pytest.mark.parametrize("mask_zero", [False, True])
@pytest.mark.parametrize(
    ("operator", "make"),
    [
        ("LSTM", lambda **options: layers.LSTM(3, **options)),
        ("LSTM", lambda **options: layers.Bidirectional(layers.LSTM(3, recurrent_dropout=0.2, **options))),
        ("GRU", lambda **options: layers.GRU(3, go_backwards=True, **options)),
        ("GRU", lambda **options: layers.GRU(3, reset_after=False, **options)),
        ("RNN", lambda **options: layers.SimpleRNN(3, use_bias=False, **options)),
    ],
)
def test_recurrent_layers_become_onnxs_own(operator, make, mask_zero, tmp_path):
    ids = keras.Input((None,), dtype="int32")
    x = layers.Embedding(5, 4, mask_zero=mask_zero)(ids)
    model = keras.Model(ids, make(return_sequences=True, return_state=True)(x))
    model.set_weights([floats(*weight.shape) for weight in model.weights])
    tahr.export(model, path := tmp_path / "model.onnx")
    assert operator in checked(path)
    for x in (tokens(5, 7), tokens(1, 2)):
        assert_close(in_onnx_runtime(path, x), model.predict_on_batch(x))


def test_onnx_has_the_ops_that_index_and_branch(tmp_path):
    class Mixed(layers.Layer):
        def call(self, x):
            order = ops.argsort(x, -1)
            start = ops.argmax(x[0])
            rows = ops.arange(ops.shape(x)[0])
            counted = ops.while_loop(lambda n, y: n < start, lambda n, y: (n + 1, y * 1.5), (ops.array(0), x))[1]
            return [
                ops.take_along_axis(x, order, -1) + ops.cumsum(x, 0) + ops.flip(x, 1) + ops.arctan2(x, x[:, :1]),
                ops.slice_update(x, [0, start], ops.slice(x, [0, start - 1], [ops.shape(x)[0], 2]) * 2),
                ops.scatter_update(x, ops.stack([rows, order[:, 0]], -1), x[:, 3]),
                ops.segment_sum(ops.transpose(x), order[0] - 1, 2) / ops.shape(x)[0] ** 0.5,
                ops.cond(x[0, 0] > 0, lambda: counted, lambda: ops.pad(x[:, ::2], [(0, 0), (1, 1)], "reflect")),
                ops.cast(ops.right_shift(order - 2, 1) // 2 + order % 3, "float32") + ops.one_hot(order[:, 0], 4),
                -x if x.shape[0] == 1 else x,
            ]

    x = keras.Input((4,))
    model = keras.Model(x, Mixed()(x))
    tahr.export(model, path := tmp_path / "model.onnx")
    assert "If" in checked(path)
    for rows in (1, 2, 3, 5, 6, 9):
        x = floats(rows, 4)
        assert_close(in_onnx_runtime(path, x), model.predict_on_batch(x))


def test_onnx_draws_noise_anew_and_keeps_that_of_a_fixed_seed(tmp_path):
    class Noisy(layers.Layer):
        def __init__(self):
            super().__init__()
            self.generator, self.table = keras.random.SeedGenerator(1), keras.random.normal((4, 4), seed=2)

        def call(self, x):
            fixed = x @ self.table + keras.random.uniform(ops.shape(x), seed=3)
            return [fixed, keras.random.normal(ops.shape(x), seed=self.generator)]

    x = keras.Input((4,))
    model = keras.Model(x, Noisy()(x))
    tahr.export(model, path := tmp_path / "model.onnx")
    session, rows = onnxruntime.InferenceSession(path), floats(5000, 4)
    (fixed, first), (_, second) = (session.run(None, {"input_layer": rows}) for _ in range(2))
    assert_close(fixed, model.predict_on_batch(rows)[0])
    np.testing.assert_allclose([first.mean(), first.std(), np.mean(first * second)], [0, 1, 0], atol=0.05)


def test_onnx_refuses_what_it_cant_do(tmp_path):
    path = tmp_path / "model.onnx"
    gamma = keras.Sequential([keras.Input((4,)), layers.Lambda(lambda x: ops.cumprod(x, 1), name="running")])
    with pytest.raises(tahr.InputError, match=r"'cum_prod' of the layer 'running"):
        tahr.export(gamma, path)
    with pytest.raises(tahr.InputError, match="has no state"):
        tahr.export(keras.Sequential([keras.Input((3, 4), 2), layers.LSTM(2, stateful=True)]), path)
    assert not path.exists()

    tahr.export(transformer()[0], path)
    for x, cause in [(tokens(2, 21), "1 to 20"), (tokens(2, 3) + 6, "out of range")]:
        with pytest.raises(Exception, match=cause):
            in_onnx_runtime(path, x)


@pytest.mark.parametrize("make", MODELS[:2])
def test_jax_runs_the_stablehlo(make, tmp_path):
    import jax.extend

    model, data = trained(make)
    with pytest.raises(tahr.InputError, match="batch size and a length"):
        tahr.export(model, path := tmp_path / "model.mlir")
    tahr.export(model, path, batch_size=3, length=7)
    client = jax.extend.backend.get_backend("cpu")
    program = client.compile_and_load(path.read_text(), client.local_devices()[:1])
    x = data(3, 7)
    x = x.astype(model.inputs[0].dtype)
    assert_close(program.execute([jax.device_put(x)]), model.predict_on_batch(x))

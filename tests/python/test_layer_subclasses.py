"""What a subclass defines or sets has its effect, or is refused by name."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tahr
from tahr import layers, ops

ONES = np.ones((2, 4), "float32")
IDS = np.array([[1, 2, 0], [3, 0, 0]])


class Shift(layers.Layer):
    shift = 0.0

    def call(self, x):
        return x + self.shift


class CountsKept(layers.Layer):
    def call(self, x, mask=None):
        return ops.sum(ops.ones(x.shape[:2]) if mask is None else ops.cast(mask, "float32"), axis=1)


def around(*inner, shape=(4,)):
    model = tahr.Sequential([tahr.Input(shape), *inner])
    model.compile(tahr.optimizers.SGD(0.1), "mse")
    return model


def reopened(model, path, *classes):
    model.save(path / "m.keras")
    return tahr.load_model(path / "m.keras", {each.__name__: each for each in classes})


def test_own_variables_are_stored_and_loaded(tmp_path):
    class Stored(Shift):
        def build(self, shape):
            self.w = self.add_weight((2,), "random_normal")

        def save_own_variables(self, store):
            super().save_own_variables(store)
            store["shift"] = np.float32(self.shift)

        def load_own_variables(self, store):
            super().load_own_variables(store)
            self.shift = float(store["shift"][()])

    model, other = around(Stored()), around(Stored())
    model.layers[0].shift = 5.0
    loaded = reopened(model, tmp_path, Stored)
    assert loaded.layers[0].shift == 5
    assert_array_equal(loaded.layers[0].w, model.layers[0].w)
    assert_array_equal(other.predict_on_batch(ONES), ONES)
    model.save_weights(tmp_path / "m.weights.h5")
    other.load_weights(tmp_path / "m.weights.h5")
    assert_array_equal(other.predict_on_batch(ONES), ONES + 5)


def test_a_build_config_makes_the_weights(tmp_path):
    class Table(layers.Layer):
        def make(self, rows):
            self.table = self.add_weight((rows, 4), "random_normal")
            self.built = True

        def call(self, x):
            return x + ops.sum(self.table, axis=0)

        def get_build_config(self):
            return {"rows": self.table.shape[0]}

        def build_from_config(self, config):
            self.make(config["rows"])

    table = Table()
    table.make(7)
    model = around(table)
    assert_allclose(reopened(model, tmp_path, Table)(ONES), model(ONES))


def test_assets_are_refused(tmp_path):
    class Vocabulary(Shift):
        def save_assets(self, folder):
            raise AssertionError

    with pytest.raises(ValueError, match="save_assets"):
        around(Vocabulary()).save(tmp_path / "m.keras")
    assert not list(tmp_path.iterdir())


def test_build_gets_the_shapes_that_it_is_given():
    class Keyed(layers.Layer):
        def build(self, shapes):
            self.w = self.add_weight((shapes["b"][-1],), "ones")

        def call(self, x):
            return x["b"] * self.w

    layer = Keyed()
    layer.build({"b": (None, 3), "a": (None, 2)})
    assert layer.built and layer.w.shape == (3,)
    with pytest.raises(AttributeError, match="built again"):
        layer.built = False


def test_an_attribute_that_a_trace_read_is_read_again():
    class Counted(Shift):
        traces = 0

        def call(self, x):
            self.traces += 1
            return super().call(x)

    layer = Counted()
    model = around(layer)
    model.predict_on_batch(ONES)
    layer.shift = 2.0
    assert_array_equal(model.predict_on_batch(ONES), ONES + 2)
    traces, layer.shift, layer.unread = layer.traces, 2.0, 1
    model.predict_on_batch(ONES)
    assert layer.traces == traces


def test_a_callback_changes_a_regularizer_between_epochs():
    class Fixed(tahr.regularizers.Regularizer):
        cost = 1.0

        def __call__(self, w):
            return self.cost + 0 * ops.sum(w)

    penalty = Fixed()
    model = around(layers.Dense(4, kernel_initializer="identity", kernel_regularizer=penalty))
    raises = tahr.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: setattr(penalty, "cost", 3.0))
    assert model.fit(ONES, ONES, epochs=2, callbacks=[raises], verbose=0).history["loss"] == [1, 3]


def test_options_of_built_in_functions():
    class Stronger(tahr.regularizers.L2):
        def __init__(self):
            super().__init__()
            self.l2 = 2.0

    assert float(Stronger()(ONES)) == 16
    with pytest.raises(AttributeError, match="l2"):
        tahr.regularizers.L2().l2 = 2.0


def test_an_own_entry_runs_once_wherever_the_layer_is(tmp_path):
    class Doubled(Shift):
        shift = 1.0

        def __call__(self, x, **kwargs):
            return 2 * super().__call__(x, **kwargs)

    x = tahr.Input((4,))
    for model in (around(Doubled()), tahr.Model(x, Doubled()(x))):
        assert_array_equal(model.predict_on_batch(ONES), 4 * ONES)
        assert_array_equal(reopened(model, tmp_path, Doubled)(ONES), 4 * ONES)


def test_training_has_the_default_of_call_and_reaches_keywords():
    class Default(layers.Layer):
        def call(self, x, training=True):
            return x * float(training)

    class Keywords(layers.Layer):
        def call(self, x, **kwargs):
            return x * float(kwargs.get("training", False))

    assert Default()(ONES).numpy().all() and not around(Default()).predict_on_batch(ONES).any()
    assert Keywords()(ONES, training=True).numpy().all()


def test_masks_pass_as_in_keras():
    class Passes(layers.Layer):
        supports_masking = True

        def call(self, x):
            return x * 2

    class Ends(Passes):
        def compute_mask(self, inputs, mask=None):
            return None

    class Scaled(layers.Embedding):
        def call(self, x):
            return super().call(x) * 2

    class Twice(layers.Dense):
        def call(self, x):
            return super().call(x) * 2

    class Unmasks(layers.Dense):
        def compute_mask(self, inputs, mask=None):
            return None

    def kept(*inner):
        return tahr.Sequential([*inner, CountsKept()])(IDS).tolist()

    assert kept(layers.Embedding(5, 2, mask_zero=True), Passes(), Twice(2)) == [2, 1]
    assert kept(Scaled(5, 2, mask_zero=True)) == [2, 1]
    assert kept(Scaled(5, 2, mask_zero=True), Ends()) == kept(Scaled(5, 2, mask_zero=True), Unmasks(2)) == [3, 3]
    assert layers.Embedding(5, 2, mask_zero=True).compute_mask(IDS).tolist() == (IDS != 0).tolist()


def test_each_argument_has_its_mask():
    class Pair(layers.Layer):
        def call(self, a, b, a_mask=None, b_mask=None):
            return ops.sum(ops.cast(a_mask, "int32")) * 10 + ops.sum(ops.cast(b_mask, "int32"))

    embedding = layers.Embedding(5, 2, mask_zero=True)
    assert Pair()(embedding(IDS), embedding(IDS[:1])).item() == 32


def test_an_input_spec_refuses_other_inputs():
    class Strict(Shift):
        def __init__(self):
            super().__init__()
            self.input_spec = layers.InputSpec(ndim=3, axes={1: 5})

    assert Strict()(tahr.Input((None, 2))).shape == (None, None, 2)
    with pytest.raises(ValueError, match="3 axes"):
        Strict()(ONES)
    with pytest.raises(ValueError, match="size 5 on axis 1"):
        around(Strict(), shape=(None, 2)).predict_on_batch(np.ones((1, 4, 2)))


def test_an_activity_regularizer_is_on_the_output_and_is_saved(tmp_path):
    class Tripled(layers.Dense):
        def call(self, x):
            return 3 * super().call(x)

    late = Shift()
    model = around(Tripled(4, kernel_initializer="identity", activity_regularizer=tahr.regularizers.L1(1.0)), late)
    assert model.test_on_batch(ONES, 3 * ONES) == 12
    late.activity_regularizer = tahr.regularizers.L2(1.0)
    assert model.test_on_batch(ONES, 3 * ONES) == 12 + 36
    assert reopened(model, tmp_path, Tripled, Shift).test_on_batch(ONES, 3 * ONES) == 12 + 36


def test_parts_are_tracked_in_any_container_and_at_any_time(data):
    class Bag(layers.Layer):
        def __init__(self):
            super().__init__()
            self.scales, self.named, self.some = [], {}, {layers.Dense(4)}
            self.scales.append(tahr.Variable(1.0))
            self.named["a"] = (layers.Dense(1), [tahr.Variable(0.0)])
            self.spare = self.add_weight((3,))
            del self.spare

        def call(self, x):
            (first,), (second, (bias,)) = self.some, self.named["a"]
            return second(first(x) * self.scales[0]) + bias

    model = around(Bag())
    before = model.get_weights()
    model.train_on_batch(*data)
    assert len(before) == 6 and not any(map(np.array_equal, before, model.get_weights()))


def test_a_layer_that_is_appended_after_a_run_takes_part():
    class Chain(tahr.Model):
        def __init__(self):
            super().__init__()
            self.steps = [layers.Rescaling(2.0)]

        def call(self, x):
            for step in self.steps:
                x = step(x)
            return x

    model = Chain()
    model.predict(ONES, verbose=0)
    model.steps.append(layers.Rescaling(3.0))
    assert_array_equal(model.predict(ONES, verbose=0), 6 * ONES)


def test_trainable_variables_and_flags_choose_what_trains(data):
    class BiasOnly(layers.Dense):
        @property
        def trainable_weights(self):
            return [weight for weight in super().trainable_weights if weight.name == "bias"]

    model = around(BiasOnly(3), layers.Dense(1))
    model.train_on_batch(*data)
    model.layers[1].bias.trainable = False
    before = model.get_weights()
    model.train_on_batch(*data)
    assert list(map(np.array_equal, before, model.get_weights())) == [True, False, False, True]
    model.trainable = False
    with pytest.raises(ValueError, match="frozen"):
        model.layers[1].kernel.trainable = True


def test_a_trainable_setter_is_reached_from_outside():
    class KeepsBase(Shift):
        def __init__(self):
            super().__init__()
            self.base = layers.Dense(2, trainable=False)

        @layers.Layer.trainable.setter
        def trainable(self, value):
            layers.Layer.trainable.fset(self, value)
            self.base.trainable = False

    model = around(KeepsBase())
    model.trainable = True
    assert not model.layers[0].base.trainable


def test_a_constraint_that_is_set_later_holds(data):
    model = around(layers.Dense(1, kernel_initializer="zeros"))
    model.train_on_batch(*data)
    assert model.get_weights()[0].min() < 0
    model.layers[0].kernel.constraint = tahr.constraints.NonNeg()
    model.train_on_batch(*data)
    assert model.get_weights()[0].min() == 0


def test_a_weight_that_would_never_train_is_refused(data):
    class Inline(layers.Layer):
        def call(self, x):
            return layers.Dense(4)(x)

    scale, dense = tahr.Variable(1.0, name="scale"), layers.Dense(4, name="outside")
    for layer, named in [
        (layers.Lambda(lambda x: x * scale), "scale"),
        (layers.Lambda(lambda x: dense(x)), "outside"),
        (Inline(), "kernel"),
    ]:
        with pytest.raises(ValueError, match=f"{named}.*never be trained"):
            around(layer, layers.Dense(1)).fit(*data, verbose=0)
    scale.trainable = dense.trainable = False
    around(layers.Lambda(lambda x: dense(x) * scale), layers.Dense(1)).fit(*data, verbose=0)


def test_a_lambda_trains_a_weight_of_the_same_model(data):
    first = layers.Dense(4)
    model = around(first, layers.Lambda(lambda x: x @ first.kernel.T))
    losses = model.fit(data[0], data[0], epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0]


def test_an_option_that_a_subclass_sets_reaches_the_built_in_call():
    class Squashed(layers.Dense):
        def __init__(self):
            super().__init__(1, kernel_initializer="ones")
            self.units, self.activation = 3, tahr.activations.tanh

        def call(self, x):
            return super().call(x)

    assert_allclose(Squashed()(ONES), np.full((2, 3), np.tanh(4)), 1e-6)


class NewWeight(layers.Layer):
    def call(self, x):
        return x * self.add_weight((), "ones", name="gain")


class NewLayer(layers.Layer):
    def call(self, x):
        self.dense = layers.Dense(1)
        return self.dense(x)


class EarlyLoss(Shift):
    def build(self, shape):
        self.add_loss(ops.sum(self.add_weight((2,))))


class OwnLosses(tahr.Model):
    losses = property(lambda self: [1.0])


class Standardized(layers.Conv1D):
    def convolution_op(self, inputs, kernel):
        return inputs


class Tied(layers.Dense):
    def build(self, shape):
        self.kernel = self.add_weight((4, 2))


class OwnClipping(tahr.optimizers.SGD):
    def _clip_gradients(self, grads):
        return grads


@pytest.mark.parametrize(
    "make, named",
    [
        (lambda: around(NewWeight()), "gain"),
        (lambda: around(NewLayer()), "dense"),
        (lambda: around(EarlyLoss()), "add_loss"),
        (OwnLosses, "losses"),
        (lambda: Standardized(1, 1)(ONES[None]), "convolution_op"),
        (lambda: Tied(2)(ONES), "kernel"),
        (OwnClipping, "_clip_gradients"),
        (lambda: Shift(dtype="mixed_float64"), "mixed_float64"),
        (lambda: Shift(dtype="int8_from_float32"), "quantized"),
        (lambda: layers.Dense(1, dtype="int32"), "int32"),
        (lambda: tahr.Variable([1.0], shape=(3,)), "shape"),
        (lambda: setattr(around(Shift()).layers[0], "dtype_policy", "float16"), "is built"),
        (lambda: setattr(around(layers.Dense(1)).layers[0], "kernel", tahr.Variable(ONES)), "kernel"),
        (lambda: setattr(layers.Flatten(), "activity_regularizer", "l2"), "activity_regularizer"),
        (lambda: setattr(around(), "train_step", print), "train_step"),
        (lambda: setattr(tahr.Variable(1.0), "regularizer", "l2"), "regularizer"),
        (lambda: setattr(tahr.optimizers.SGD(), "update_step", print), "update_step"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(make, named):
    with pytest.raises((TypeError, ValueError, AttributeError), match=named):
        make()


def test_a_stored_policy_passes_through(tmp_path):
    layer = Shift.from_config({"dtype": {"class_name": "DTypePolicy", "config": {"name": "mixed_float16"}}})
    assert reopened(around(layer), tmp_path, Shift).layers[0].get_config()["dtype"] == "mixed_float16"


def test_an_optimizer_leaves_a_variable_without_a_gradient_alone():
    moved, left = tahr.Variable(1.0), tahr.Variable(1.0)
    optimizer = tahr.optimizers.SGD(lambda: 0.5, weight_decay=1.0, gradient_accumulation_steps=2)
    optimizer.build([moved, left])
    for _ in range(2):
        optimizer.apply([0.5, None])
    assert (float(moved), float(left), int(optimizer.iterations)) == (0.25, 1, 1)
    with pytest.raises(ValueError, match="no gradient"):
        optimizer.apply([None, None])


@pytest.mark.parametrize("size", [10176, 11328, 2 * 10176, 10177, 12480])
def test_no_size_is_taken_for_an_open_one(size):
    class Wide(layers.Layer):
        def __init__(self):
            super().__init__()
            self.inner = [Sized(), Sized(), Sized()]

        def call(self, x):
            wide = ops.zeros((x.shape[0], x.shape[1], size))
            return self.inner[0](wide), self.inner[1](ops.concatenate([x, x], axis=1)), self.inner[2](wide[0].T)

    class Sized(Shift):
        def build(self, shape):
            self.seen = shape

    model = around(layers.Dense(2), shape=(size,))
    assert model.layers[0].kernel.shape == (size, 2)
    wide = Wide()
    assert [x.shape for x in wide(tahr.Input((None, 3)))] == [(None, None, size), (None, None, 3), (size, None)]
    assert [layer.seen for layer in wide.inner] == [(None, None, size), (None, None, 3), (size, None)]

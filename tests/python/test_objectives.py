"""Outputs, targets, weights and scores go by name, and what a model's training side accepts has its effect."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tahr

ONES = np.ones((4, 1), "float32")


def scale(factor, name=None):
    return tahr.layers.Dense(1, use_bias=False, kernel_initializer=tahr.initializers.Constant(factor), name=name)


def line(base=tahr.Sequential, loss="mse", **options):
    model = base([tahr.Input((1,)), scale(2.0)])
    model.compile(tahr.optimizers.SGD(0.0), loss, **options)
    return model


class TwoHeads(tahr.Model):
    def __init__(self):
        super().__init__()
        self.price, self.age = scale(2.0), scale(3.0)

    def call(self, x):
        return {"price": self.price(x), "age": self.age(x)}


def functional_heads():
    start = tahr.Input((1,))
    return tahr.Model(start, [scale(2.0, "price")(start), scale(3.0, "age")(start)])


def test_a_subclasses_loss_trains_only_the_output_that_it_names():
    model = TwoHeads()
    model.compile(tahr.optimizers.SGD(0.1), loss={"price": "mse"}, metrics={"price": ["mae"]})
    assert model.fit(ONES, {"price": 0 * ONES}, verbose=0).history == {"loss": [4], "price_mae": [2]}
    assert {key: value.item() for key, value in model.predict_on_batch(ONES[:1]).items()} == pytest.approx(
        {"price": 2 - 0.1 * 4, "age": 3}
    )


@pytest.mark.parametrize("make", [TwoHeads, functional_heads])
def test_a_key_that_names_no_output_is_refused(make):
    model = make()
    model.compile("sgd", "mse")
    with pytest.raises(ValueError, match="prize"):
        model.evaluate(ONES, {"prize": ONES, "age": ONES})
    with pytest.raises(ValueError, match="prize"):
        model.evaluate(ONES, {"price": ONES, "age": ONES}, sample_weight={"prize": np.ones(4)})
    with pytest.raises(ValueError, match=r"'price'.*needs targets"):
        model.evaluate(ONES, {"age": ONES})
    with pytest.raises(ValueError, match="prize"):
        model.compile("sgd", {"prize": "mse"})
        model.evaluate(ONES, ONES)


@pytest.mark.parametrize("make", [TwoHeads, functional_heads])
def test_weights_go_by_this_calls_keys(make):
    model = make()
    model.compile(tahr.optimizers.SGD(0.0), "mse")
    y, tens = {"price": 0 * ONES, "age": 0 * ONES}, np.full(4, 10)
    for key, expected in [("price", 49), ("age", 94), ("price", 49)]:
        assert model.test_on_batch(ONES, y, {key: tens})[0] == expected
        assert model.evaluate(iter([(ONES, y, {key: tens})]), verbose=0)[0] == expected
        assert model.fit(ONES, y, class_weight={key: {0: 10}}, verbose=0).history["loss"] == [expected]
        history = model.fit(ONES, y, sample_weight={key: tens}, validation_split=0.5, verbose=0).history
        assert history["loss"] == history["val_loss"] == [expected]


def test_none_in_a_list_skips_an_output():
    model = functional_heads()
    model.compile("sgd", [None, "mse"])
    assert model.test_on_batch(ONES, [None, ONES], [None, np.full(4, 2)]) == 8


def test_a_weight_for_a_class_that_the_output_lacks_is_refused():
    model = tahr.Sequential([tahr.Input((1,)), tahr.layers.Dense(3, "softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    for train in (model.fit, model.train_on_batch):
        with pytest.raises(ValueError, match="class 7"):
            train(ONES, np.zeros(4), class_weight={0: 1, 7: 5})


def test_inputs_and_predictions_have_the_keys_of_their_own_call():
    class Echo(tahr.Model):
        def call(self, x):
            factor = {"a": 1, "b": 10}
            return {f"{key}_out": value * factor[key] for key, value in x.items()}

    model = Echo()
    for key, expected in [("a", 1), ("b", 10), ("a", 1)]:
        for predicted in (model.predict({key: ONES}, verbose=0), model.predict_on_batch({key: ONES})):
            assert list(predicted) == [f"{key}_out"]
            assert_array_equal(predicted[f"{key}_out"], expected * ONES)


def test_training_and_validation_data_may_have_different_keys():
    class Picky(tahr.Sequential):
        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
            return super().compute_loss(x, y["plain"] if "plain" in y else y["negated"] * -1, y_pred)

    history = line(Picky).fit(ONES, {"plain": ONES}, validation_data=(ONES, {"negated": ONES}), verbose=0).history
    assert history == {"loss": [1], "val_loss": [9]}


def test_predict_gives_what_predict_step_gives():
    class Own(TwoHeads):
        def predict_step(self, data):
            outputs = self(data)
            return outputs["price"], {"sum": outputs["price"] + outputs["age"]}

    price, rest = Own().predict(ONES, verbose=0)
    assert (price[0, 0], rest["sum"][0, 0]) == (2, 5)


def test_a_steps_loop_over_its_metrics_keeps_their_outputs_apart():
    class Own(TwoHeads):
        def test_step(self, data):
            x, y = data
            y_pred = self(x)
            self.metrics[1].update_state(y, y_pred)
            self._loss_tracker.update_state(self.compute_loss(x, y, y_pred))
            return {metric.name: metric.result() for metric in reversed(self.metrics)}

    model = Own()
    model.compile("sgd", "mse", metrics={"price": ["mae"], "age": ["mae"]})
    expected = {"loss": 5, "price_loss": 1, "age_loss": 4, "price_mae": 1, "age_mae": 2}
    y = {"price": ONES, "age": ONES}
    assert model.evaluate(ONES, y, verbose=0, return_dict=True) == expected
    assert model.evaluate(ONES, y, verbose=0) == [expected[name] for name in model.metrics_names]


def test_an_own_step_reports_the_loss_that_it_computed():
    class Penalized(tahr.Sequential):
        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
            return super().compute_loss(x, y, y_pred) + 10

        def test_step(self, data):
            y_pred = self(data[0])
            self.compute_loss(y=data[1], y_pred=y_pred)
            return self.compute_metrics(*data, y_pred)

        def train_step(self, data):
            y_pred = self(data[0])
            self._loss_tracker.update_state(self.compute_loss(y=data[1], y_pred=y_pred) + 100)
            return self.compute_metrics(*data, y_pred)

    model = line(Penalized)
    assert (model.test_on_batch(ONES, ONES), model.train_on_batch(ONES, ONES)) == (11, 111)


def test_a_metric_that_build_makes_is_reported_and_reset():
    class Counter(tahr.layers.Layer):
        def build(self, shape):
            self.seen = tahr.metrics.Sum(name="seen")

        def call(self, x):
            self.seen.update_state(x)
            return x

    model = tahr.Sequential([Counter(), scale(2.0)])
    model.compile("sgd", "mse")
    assert model.fit(ONES, ONES, epochs=2, verbose=0).history["seen"] == [4, 4]


def test_a_variable_in_loss_weights_is_read_at_each_step():
    weight = tahr.Variable(1.0, trainable=False)
    anneal = tahr.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: weight.assign(epoch + 1.0))
    history = line(loss_weights=[weight]).fit(ONES, ONES, epochs=3, callbacks=[anneal], verbose=0).history
    assert history["loss"] == [1, 2, 3]


def test_freezing_and_thawing_count_from_the_next_step(model, data):
    base = model.layers[0]
    for trainable in (False, True, False):
        base.trainable = trainable
        before = base.get_weights()[0]
        model.fit(*data, verbose=0)
        assert np.array_equal(before, base.get_weights()[0]) != trainable


def test_r2_is_the_same_from_a_generator_and_after_a_single_batch():
    y = np.sin(np.arange(80, dtype="float32") / 8)[:, None]
    x = (y + np.random.default_rng(0).normal(0, 0.3, y.shape)).astype("float32") / 2
    expected = 1 - ((y - 2 * x) ** 2).sum() / ((y - y.mean()) ** 2).sum()
    first, second = (line(metrics=[tahr.metrics.R2Score()]) for _ in range(2))
    second.test_on_batch(x[:8], y[:8])
    assert_allclose(first.evaluate(zip(np.split(x, 10), np.split(y, 10), strict=True), verbose=0)[1], expected, 1e-5)
    assert_allclose(second.evaluate(x, y, batch_size=8, verbose=0)[1], expected, 1e-5)


def test_a_function_that_wraps_a_built_in_loss_is_not_that_loss():
    @functools.wraps(tahr.losses.mse)
    def tripled(y_true, y_pred):
        return 3 * tahr.losses.mse(y_true, y_pred)

    assert line(loss=tripled, metrics=[tripled]).test_on_batch(ONES, ONES) == [3, 3]


def test_a_metric_says_which_way_is_better():
    class Height(tahr.metrics.MeanAbsoluteError):
        def result(self):
            return -super().result()

    height = Height(name="height")
    height._direction = "up"
    model = line(metrics=[height])
    model.optimizer.learning_rate = 0.05
    stopper = tahr.callbacks.EarlyStopping("height")
    assert len(model.fit(ONES, ONES, epochs=4, callbacks=[stopper], verbose=0).epoch) == 4


def test_settings_that_change_after_compile():
    class Scaled(tahr.Sequential):
        factor = 1

        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
            return self.factor * super().compute_loss(x, y, y_pred)

    model = line(Scaled)
    assert model.train_on_batch(ONES, ONES) == 1
    model.factor, model.train_function = 2, None
    assert model.train_on_batch(ONES, ONES) == 2
    model.optimizer, model.steps_per_execution = tahr.optimizers.SGD(0.1), 2
    model.train_on_batch(ONES, ONES)
    assert_allclose(model.get_weights()[0], 2 - 0.1 * 4)
    assert model.get_compile_config()["steps_per_execution"] == 2


def test_what_tahr_would_never_call_or_read_is_refused():
    class Looping(tahr.Sequential):
        def make_train_function(self, force=False):
            self.train_function = print

    with pytest.raises(TypeError, match="make_train_function"):
        line(Looping).fit(ONES, ONES)
    patched = line()
    with pytest.raises(AttributeError, match="train_step"):
        patched.train_step = lambda data: {}
    with pytest.raises(AttributeError, match="with compile"):
        patched.loss = "mae"
    with pytest.raises(ValueError, match="run_eagerly"):
        patched.run_eagerly = True
    with pytest.raises(AttributeError, match="thresholds"):
        tahr.metrics.Precision().thresholds = [0.3]
    with pytest.raises(AttributeError, match="from_logits"):
        tahr.losses.BinaryCrossentropy().from_logits = True


class Tempered(tahr.Sequential):
    heat = 1.0

    def compile(self, optimizer="adam", heat=1.0):
        super().compile(optimizer, "mse")
        self.heat = heat

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return self.heat * super().compute_loss(x, y, y_pred)


class Described(Tempered):
    def get_compile_config(self):
        return super().get_compile_config() | {"heat": self.heat}

    def compile_from_config(self, config):
        self.compile(config["optimizer"], config["heat"])


@pytest.mark.parametrize("base", [Tempered, Described])
def test_a_subclasses_own_compile_is_restored_or_asked_for(base, tmp_path):
    model = base([tahr.Input((1,)), scale(2.0)])
    model.compile(heat=5.0)
    model.train_on_batch(ONES, ONES)
    model.save(tmp_path / "own.keras")
    loaded = tahr.load_model(tmp_path / "own.keras", {base.__name__: base})
    if base is Tempered:
        with pytest.raises(ValueError, match="compile_from_config"):
            loaded.fit(ONES, ONES)
    else:
        assert loaded.train_on_batch(ONES, ONES) == model.train_on_batch(ONES, ONES)
        assert int(loaded.optimizer.iterations) == 2


def test_a_loaded_subclass_keeps_its_losses_by_name(tmp_path):
    model = TwoHeads()
    model.compile("sgd", {"price": "mse"}, metrics={"price": ["mae"]})
    scores = model.evaluate(ONES, {"price": 0 * ONES}, verbose=0, return_dict=True)
    model.save(tmp_path / "heads.keras")
    loaded = tahr.load_model(tmp_path / "heads.keras", {"TwoHeads": TwoHeads})
    assert loaded.evaluate(ONES, {"price": 0 * ONES}, verbose=0, return_dict=True) == scores
    loaded.compile("adam", loaded.loss)
    assert loaded.evaluate(ONES, {"price": 0 * ONES}, verbose=0) == 4


def test_a_frames_columns_go_by_name(model, data, tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(data[0], columns=["a", "b", "c", "d"])
    turned = frame[["d", "b", "a", "c"]]
    history = model.fit(frame, data[1], validation_data=(turned, data[1]), verbose=0).history
    assert history["val_loss"] == model.evaluate(*data, verbose=0)[:1]
    model.save(tmp_path / "table.keras")
    assert_array_equal(
        tahr.load_model(tmp_path / "table.keras").predict_on_batch(turned), model.predict_on_batch(data[0])
    )
    with pytest.raises(ValueError, match=r"lacks \['d'\]"):
        model.predict(frame.rename(columns={"d": "e"}))


def test_reset_metrics_can_spare_a_metric():
    class Counting(tahr.Model):
        def __init__(self):
            super().__init__()
            self.inner, self.seen = scale(2.0), tahr.metrics.Sum(name="seen")

        def call(self, x):
            self.seen.update_state(x)
            return self.inner(x)

        def reset_metrics(self):
            for metric in self.metrics:
                if metric is not self.seen:
                    metric.reset_state()

    model = Counting()
    model.compile(tahr.optimizers.SGD(0.0), "mse")
    assert model.fit(ONES, ONES, epochs=3, verbose=0).history == {"loss": [1, 1, 1], "seen": [4, 8, 12]}

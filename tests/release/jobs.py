"""Work that one release begins and stores, and that every later one must take up.

`begin` writes a job's files into the current folder, and `go_on` opens them and gives numbers. Recorded files depend on
these functions, so add jobs, and never change one.
"""

import contextlib

import numpy as np

import tahr
from tahr import callbacks, layers, ops, optimizers
from tahr.data import Dataset
from tahr.estimator import Estimator, EstimatorSpec, ModeKeys

ROWS = 24
X = np.sin(np.arange(ROWS * 4) * 1.7).reshape(ROWS, 4).astype("float32")
IDS = (np.arange(ROWS * 5) * 7 % 6).reshape(ROWS, 5).astype("int32")
PRICES = X @ np.array([[1], [-2], [0.5], [0]], "float32")
CLASSES = np.arange(ROWS) % 3
TEXTS, LABELS = ["Where is my card?", "Why the fee?", "A card came"], ["card", "fee", "card"]


class StopAfter(callbacks.Callback):
    """Presses Ctrl-C. The count is the class's, because a search copies its callbacks."""

    steps_left = 0

    def __init__(self, steps):
        super().__init__()
        StopAfter.steps_left = steps

    def on_train_batch_begin(self, batch, logs=None):
        StopAfter.steps_left -= 1
        if StopAfter.steps_left == -1:
            raise KeyboardInterrupt


def weights_of(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])


def two_headed():
    frozen = layers.Dense(4, name="frozen", trainable=False)
    inner = layers.Dense(4, "tanh", kernel_regularizer="l2", name="inner")
    trunk = tahr.Sequential([tahr.Input((4,)), frozen, inner, layers.BatchNormalization(momentum=0.8)], name="trunk")
    numbers, words = tahr.Input((4,), name="numbers"), tahr.Input((None,), dtype="int32", name="words")
    read = layers.Bidirectional(layers.LSTM(2))(layers.Embedding(6, 3, mask_zero=True)(words))
    joined = layers.Concatenate()([layers.Lambda(lambda x: ops.tanh(x) * 2)(trunk(numbers)), read + 1])
    price, kind = layers.Dense(1, name="price")(joined), layers.Dense(3, "softmax", name="kind")(joined)
    model = tahr.Model([numbers, words], [price, kind])
    model.compile(
        optimizers.Adam(optimizers.schedules.ExponentialDecay(0.05, 4, 0.5), clipnorm=1.0),
        {"price": tahr.losses.Huber(0.5), "kind": "sparse_categorical_crossentropy"},
        loss_weights={"price": 2.0, "kind": 0.5},
        metrics={"price": ["mae"], "kind": ["accuracy"]},
    )
    return model


def train_two_headed(model):
    return model.fit([X, IDS], [PRICES, CLASSES], batch_size=8, shuffle=False, verbose=0).history


class WholeModel:
    def __init__(self, path):
        self.path = path

    def begin(self):
        model = two_headed()
        train_two_headed(model)
        model.save(self.path)

    def go_on(self):
        model = tahr.load_model(self.path)
        predictions = np.hstack(model.predict([X[:4], IDS[:4]], verbose=0))
        return {"predictions": predictions, **train_two_headed(model), "weights": weights_of(model)}


class Weights:
    def begin(self):
        model = two_headed()
        train_two_headed(model)
        model.save_weights("model.weights.h5")

    def go_on(self):
        model = two_headed()
        model.load_weights("model.weights.h5")
        return {"predictions": np.hstack(model.predict([X[:4], IDS[:4]], verbose=0))}


class Scaled(layers.Layer):
    def __init__(self, factor, **options):
        super().__init__(**options)
        self.factor, self.dense = factor, layers.Dense(2)

    def build(self, shape):
        self.shift = self.add_weight(shape=(2,), initializer="random_normal", name="shift")

    def call(self, x):
        return self.dense(x) * self.factor + self.shift

    def get_config(self):
        return {**super().get_config(), "factor": self.factor}


class OwnLayerAndAddedLoss:
    def begin(self):
        start = tahr.Input((4,))
        hidden = Scaled(3.0)(start)
        model = tahr.Model(start, layers.Dense(1)(hidden))
        model.add_loss(ops.mean(ops.square(hidden)))
        model.add_metric(hidden, name="hidden")
        model.compile("rmsprop", "mse")
        model.fit(X, PRICES, verbose=0)
        model.save("model.keras")

    def go_on(self):
        model = tahr.load_model("model.keras", custom_objects={"Scaled": Scaled})
        return {**model.fit(X, PRICES, shuffle=False, verbose=0).history, "weights": weights_of(model)}


class Graphs(OwnLayerAndAddedLoss):
    def go_on(self):
        model = tahr.load_model("model.keras")
        return {**model.fit(X, PRICES, shuffle=False, verbose=0).history, "weights": weights_of(model)}


class TextClassifier:
    def begin(self):
        vectorizer = layers.TextVectorization(output_sequence_length=4)
        vectorizer.adapt(TEXTS)
        stack = [layers.Embedding(vectorizer.vocabulary_size(), 2), layers.Flatten(), layers.Dense(2, "softmax")]
        model = tahr.Sequential([tahr.Input((4,), dtype="int32"), *stack])
        tahr.text.attach(model, vectorizer, tahr.text.LabelEncoder(LABELS))
        for path in ("model.keras", "model.h5"):
            model.save(path)

    def go_on(self):
        found = {}
        for path in ("model.keras", "model.h5"):
            model = tahr.load_model(path)
            vectorizer, labels = tahr.text.attached_text_vectorization(model), tahr.text.attached_label_encoder(model)
            found[f"chances in {path}"] = model.predict(vectorizer(TEXTS), verbose=0)
            found[f"classes in {path}"] = labels.encode(LABELS)
        return found


class Adversaries:
    def begin(self):
        generator = tahr.Sequential([tahr.Input((2,)), layers.Dense(4)])
        gan = tahr.Gan(generator, tahr.Sequential([tahr.Input((4,)), layers.Dense(1)]))
        gan.fit(X, batch_size=8, verbose=0)
        gan.save("gan.keras")

    def go_on(self):
        gan = tahr.load_model("gan.keras")
        return {"weights": weights_of(gan), "samples": gan.generator.predict(X[:2, :2], verbose=0)}


def regressor(rate=0.05, units=4):
    stack = [layers.Dense(units), layers.BatchNormalization(), layers.Dropout(0.25), layers.Dense(1)]
    model = tahr.Sequential([tahr.Input((4,)), *stack])
    model.compile(optimizers.Adam(rate), "mse", metrics=["mae"])
    return model


class Backup:
    """It stops in the middle of the third epoch. No later epoch counts as better, so the callbacks' counts matter."""

    def fit(self, *more):
        stuck = {"monitor": "val_loss", "min_delta": 100.0}
        listed = [
            callbacks.ReduceLROnPlateau(**stuck, patience=2, factor=0.5),
            callbacks.EarlyStopping(**stuck, patience=4, restore_best_weights=True),
            callbacks.BackupAndRestore("backup", save_freq=1),
        ]
        model = regressor()
        options = {"batch_size": 4, "epochs": 9, "validation_split": 0.25, "verbose": 0}
        return model, model.fit(X, PRICES, callbacks=[*listed, *more], **options)

    def begin(self):
        with contextlib.suppress(KeyboardInterrupt):
            self.fit(StopAfter(12))

    def go_on(self):
        model, history = self.fit()
        return {**history.history, "epoch": history.epoch, "weights": weights_of(model)}


class Checkpoint:
    def begin(self):
        saver = callbacks.ModelCheckpoint("checkpoint.keras")
        regressor().fit(X, PRICES, batch_size=8, epochs=2, callbacks=[saver], verbose=0)

    def go_on(self):
        model, resume = regressor(), callbacks.ResumeFrom("checkpoint.keras")
        history = model.fit(X, PRICES, batch_size=8, epochs=3, callbacks=[resume], verbose=0)
        return {**history.history, "weights": weights_of(model)}


class EstimatorFolder:
    @staticmethod
    def model_fn(features, labels, mode):
        hidden = layers.Dropout(0.25)(layers.BatchNormalization()(layers.Dense(4)(features)))
        price = layers.Dense(1)(hidden)
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(predictions=price)
        return EstimatorSpec(loss=ops.square(price - labels), optimizer=optimizers.Adam(0.05))

    def train(self, max_steps):
        estimator = Estimator(self.model_fn, "run", train_batch_size=8, verbose=0)
        rows = Dataset.from_tensor_slices((X, PRICES)).shuffle(ROWS).repeat()
        estimator.train(lambda params: rows.batch(params["batch_size"]), max_steps=max_steps)
        return estimator

    def begin(self):
        self.train(4)

    def go_on(self):
        estimator = self.train(9)
        predictions = estimator.predict(lambda: Dataset.from_tensor_slices(X[:4]).batch(4))
        return {"step": estimator.global_step, "predictions": predictions}


class Search:
    """It stops in the last trial of the first round, so that later ones go on from stored checkpoints."""

    def search(self, *more):
        def build(hp):
            return regressor(hp.Float("rate", 0.01, 0.3, sampling="log"), hp.Int("units", 2, 5))

        tuner = tahr.tuner.Hyperband(build, "val_loss", max_epochs=3, directory=".", project_name="search", seed=3)
        tuner.search(X, PRICES, validation_split=0.25, callbacks=list(more), verbose=0)
        return tuner

    def begin(self):
        with contextlib.suppress(KeyboardInterrupt):
            self.search(StopAfter(2))

    def go_on(self):
        tuner = self.search()
        trials = tuner.get_best_trials(100)
        return {
            "scores": [trial.score for trial in trials],
            "rates": [trial.hyperparameters.values["rate"] for trial in trials],
            "weights": weights_of(tuner.get_best_models()[0]),
        }


JOBS = {
    "keras": WholeModel("model.keras"),
    "h5": WholeModel("model.h5"),
    "weights": Weights(),
    "own_layer": OwnLayerAndAddedLoss(),
    "text": TextClassifier(),
    "gan": Adversaries(),
    "backup": Backup(),
    "graphs": Graphs(),
    "checkpoint": Checkpoint(),
    "estimator": EstimatorFolder(),
    "search": Search(),
}


def perform(action, folder, seed):
    """Another seed for `go_on` shows that its numbers come from the files."""
    tahr.utils.clear_session()
    tahr.utils.set_random_seed(seed)
    with contextlib.chdir(folder), tahr.Strategy("cpu").scope():
        return {name: np.asarray(value).tolist() for name, value in (action() or {}).items()}

"""Tunes an LSTM text classifier with Hyperband, inside a strategy's scope. Run it again after a kill, and it resumes.

python examples/python/tune_text.py train.csv test.csv --device tpu
"""

import argparse
import pathlib

import numpy as np

import tahr
from tahr import layers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", nargs="?", help="a table with a column of text and a column of labels")
parser.add_argument("test", nargs="?", help="another; without it, a tenth of the rows is held out")
parser.add_argument("--columns", nargs=2, default=(), metavar=("TEXT", "LABEL"), help="if their names are unusual")
parser.add_argument("--directory", default="text search")
parser.add_argument("--device", help="such as tpu, gpu or xla-cpu:8")
parser.add_argument("--max-epochs", type=int, default=10)
parser.add_argument("--iterations", type=int, default=2)
parser.add_argument("--quick", action="store_true", help="one trial, on a few made-up sentences if there is no table")
args = parser.parse_args()

if args.train:
    # Files are often sorted by label, and validation_split takes the last rows.
    texts, names = tahr.text.read_labelled_text(args.train, *args.columns, shuffle_seed=1)
elif args.quick:
    texts, names = ["Where is my card?", "Why the fee?"] * 40, ["card", "fee"] * 40
else:
    parser.error("give a table, or --quick")
labels = tahr.text.LabelEncoder(names)
if args.test:
    test_texts, test_names = tahr.text.read_labelled_text(args.test, *args.columns)
else:
    kept = len(texts) * 9 // 10
    texts, names, test_texts, test_names = texts[:kept], names[:kept], texts[kept:], names[kept:]
test_y = labels.encode(test_names)

length = int(np.clip(np.percentile([len(text.split()) for text in texts], 95), 1, 200))
vectorizer = layers.TextVectorization(max_tokens=10000, output_sequence_length=length)
vectorizer.adapt(texts)


def build_model(hp: tahr.tuner.HyperParameters) -> tahr.Model:
    model = tahr.Sequential(
        [
            tahr.Input((None,), dtype="int32"),
            layers.Embedding(vectorizer.vocabulary_size(), hp.Int("embedding", 32, 128, step=32), mask_zero=True),
            layers.LSTM(
                hp.Int("lstm_units", 32, 96, step=32),
                dropout=hp.Float("dropout", 0, 0.5, step=0.1),
                recurrent_dropout=hp.Float("recurrent_dropout", 0, 0.5, step=0.1),
            ),
            layers.Dense(128, activation=hp.Choice("activation", ["relu", "tanh", "sigmoid", "elu", "selu"])),
            layers.Dense(len(labels.classes), activation="softmax"),
        ]
    )
    optimizer = tahr.optimizers.get(hp.Choice("optimizer", ["adam", "rmsprop", "SGD"]))
    optimizer.learning_rate = hp.Float("learning_rate", 1e-3, 2e-2, sampling="log")
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


with tahr.Strategy(args.device).scope():
    tuner = tahr.tuner.Hyperband(
        build_model,
        objective="val_accuracy",
        max_epochs=1 if args.quick else args.max_epochs,
        hyperband_iterations=1 if args.quick else args.iterations,
        directory=args.directory,
        project_name="lstm",
        seed=1,
    )
    stop = tahr.callbacks.EarlyStopping(patience=2)
    tuner.search(vectorizer(texts), labels.encode(names), batch_size=64, validation_split=0.1, callbacks=[stop])
    tuner.results_summary(5)

    path = pathlib.Path(args.directory) / "best model.h5"
    best = tuner.get_best_models()[0]
    tahr.text.attach(best, vectorizer, labels)
    best.save(path)
    _, accuracy = tahr.load_model(path).evaluate(vectorizer(test_texts), test_y, batch_size=256, verbose=0)
    print(f"Test accuracy of '{path}': {accuracy:.2%}")

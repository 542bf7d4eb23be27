"""Fine-tunes a pretrained BERT to classify texts, which a Sequence tokenizes batch by batch.

python examples/python/finetune_bert.py BERT_FOLDER train.csv test.csv --device tpu
"""

import argparse
import csv
import pathlib
import tempfile

import numpy as np

import tahr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="a BERT in Google's layout or Hugging Face's")
parser.add_argument("train", nargs="?", help="a CSV with a header, then a text and a class on each line")
parser.add_argument("test", nargs="?", help="the same, to evaluate on")
parser.add_argument("--device", help="such as tpu, gpu or xla-cpu:8")
parser.add_argument("--epochs", type=int, default=2)
parser.add_argument("--quick", action="store_true", help="a tiny random BERT and a few made-up texts")
args = parser.parse_args()
if not args.test and not args.quick:
    parser.error("give a BERT folder and two CSV files, or --quick")

BATCH_SIZE = 32
MAX_LENGTH = 8 if args.quick else 48


def read(path: str) -> list[list[str]]:
    if args.quick:
        return [["good", "yes"], ["not good", "no"]] * 8
    with open(path, newline="", encoding="utf-8-sig") as file:
        return [row for row in csv.reader(file) if row][1:]


def open_tokenizer() -> tahr.WordPiece:
    if not args.quick:
        return tahr.WordPiece(args.folder)
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\ngood\nnot\n")
        return tahr.WordPiece(folder)


class Texts(tahr.utils.Sequence):
    def __init__(self, rows: list[list[str]]) -> None:
        super().__init__()
        # Files are often sorted by class, and fit shuffles only whole batches.
        self.rows = [rows[i] for i in np.random.default_rng(1).permutation(len(rows))]

    def __len__(self) -> int:
        return -(-len(self.rows) // BATCH_SIZE)

    def __getitem__(self, index: int) -> tuple[list[np.ndarray], np.ndarray]:
        rows = self.rows[index * BATCH_SIZE : (index + 1) * BATCH_SIZE]
        # One length means one compiled program.
        inputs = tokenizer.encode([row[0] for row in rows], max_length=MAX_LENGTH, pad_to_max_length=True)
        return inputs, np.array([classes.index(row[1]) for row in rows])


tokenizer = open_tokenizer()
train, test = Texts(read(args.train)), Texts(read(args.test))
classes = sorted({row[1] for row in train.rows + test.rows})

with tahr.Strategy(args.device).scope():
    if args.quick:
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
        model = tahr.Bert(head="classification", classes=len(classes), vocab_size=6, **sizes)
    else:
        model = tahr.load_bert(args.folder, head="classification", classes=len(classes))
    steps = args.epochs * len(train)
    rate = tahr.optimizers.schedules.CosineDecay(0.0, 0.9 * steps, warmup_target=3e-4, warmup_steps=0.1 * steps)
    model.compile(optimizer=tahr.optimizers.Adam(rate), loss="sparse_categorical_crossentropy", metrics=["accuracy"])

model.fit(train, epochs=args.epochs)
print(f"Test accuracy: {model.evaluate(test, return_dict=True)['accuracy']:.2%}")

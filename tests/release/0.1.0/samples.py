"""Writes a tiny version of each file that the manual's blocks read, into the current folder."""

import gzip
import json
import struct
import zlib
from pathlib import Path

import numpy as np

import tahr
from tahr import layers

ROWS = 40
CLASSES = np.arange(ROWS) % 10
QUESTIONS = {"where is my card": "card", "a good day": "chat"}
random = np.random.default_rng(0)


def classifier(shape, hidden, classes=10):
    model = tahr.Sequential([tahr.Input(shape), *hidden, layers.Dense(classes, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def write_table(path, header, rows):
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))


def write_vectors():
    np.save("x.npy", random.normal(size=(ROWS, 8)).astype("float32"))
    np.save("y.npy", CLASSES)
    model = classifier((8,), [layers.Dense(4, name="trunk")])
    for path in ("model.keras", "model.h5"):
        model.save(path)
    write_table("houses.csv", ["id", "rooms", "area", "price"], random.integers(1, 99, (ROWS, 4)))


def write_digits():
    pixels = random.integers(0, 256, (ROWS, 784))
    np.savez("digits.npz", x=pixels.astype("float32"), y=CLASSES)
    for path in ("old.h5", "digits.keras"):
        classifier((784,), [layers.Rescaling(1 / 255)]).save(path)
    for path in ("train.csv", "test.csv"):
        write_table(path, ["label", *(f"pixel{i}" for i in range(784))], np.column_stack([CLASSES, pixels]))
    for name, array in (("images-idx3", pixels.reshape(-1, 28, 28)), ("labels-idx1", CLASSES)):
        header = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
        Path(f"train-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.astype("uint8").tobytes()))


def write_images():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    chunks = [b"IHDR" + struct.pack(">IIB4x", 1, 1, 8), b"IDAT" + zlib.compress(b"\0\x80"), b"IEND"]
    for folder in map(Path, ["flowers/daisy", "flowers/rose", "photos"]):
        folder.mkdir(parents=True)
        for number in range(3):
            (folder / f"{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    classifier((224, 224, 3), [layers.GlobalAveragePooling2D()], classes=2).save("cnn.keras")


def write_text():
    write_table("questions.csv", ["text", "category"], [*QUESTIONS.items()] * 10)
    write_table("new.csv", ["text"], [[question] for question in QUESTIONS])
    vectorizer = layers.TextVectorization(output_sequence_length=4)
    vectorizer.adapt(list(QUESTIONS))
    model = classifier((4,), [layers.Embedding(vectorizer.vocabulary_size(), 2), layers.Flatten()], classes=2)
    tahr.text.attach(model, vectorizer, tahr.text.LabelEncoder(list(QUESTIONS.values())))
    model.save("classifier.keras")


def write_bert():
    folder, width = Path("bert-base-uncased"), 4
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *" ".join(QUESTIONS).split()]
    sizes = {"word": len(words), "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": [size, width] for name, size in sizes.items()}
    inner = "attention.self.query attention.self.key attention.self.value attention.output.dense intermediate.dense"
    inner += " output.dense attention.output.LayerNorm output.LayerNorm"
    for name in ["embeddings.LayerNorm", "pooler.dense", *(f"encoder.layer.0.{name}" for name in inner.split())]:
        shapes |= {f"{name}.weight": [width] * (1 if "Norm" in name else 2), f"{name}.bias": [width]}

    tensors, data = {}, b""
    for name, shape in shapes.items():
        start, data = len(data), data + random.normal(size=shape).astype("float32").tobytes()
        tensors[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, len(data)]}
    header = json.dumps(tensors).encode()
    config = {"hidden_size": width, "intermediate_size": width, "num_hidden_layers": 1, "num_attention_heads": 2}

    folder.mkdir()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": len(words)}))
    (folder / "vocab.txt").write_text("\n".join(words))
    for name, array in zip(["ids", "segments", "mask"], tahr.WordPiece(folder).encode(list(QUESTIONS)), strict=True):
        np.save(name, array)
    np.save("labels.npy", [0, 2])


if __name__ == "__main__":
    tahr.utils.set_random_seed(0)
    for write in (write_vectors, write_digits, write_images, write_text, write_bert):
        write()

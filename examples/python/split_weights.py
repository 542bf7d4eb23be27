"""Trains a transformer whose weights are split among the devices, and shows what that saves.

Set TAHR_DEVICE=xla-cpu:8 to rehearse it on a machine with no accelerator.
"""

import argparse

import numpy as np

import tahr
from tahr import layers

TOKENS, LENGTH = 64, 8


def transformer(width: int, blocks: int) -> tahr.Model:
    ids = tahr.Input((LENGTH,), dtype="int32")
    x = layers.Embedding(TOKENS, width)(ids)
    for block in range(blocks):
        normal = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(8, width // 8)(normal, normal, use_causal_mask=True)
        x = x + layers.Dense(width, name=f"narrow_{block}")(layers.Dense(4 * width, "gelu", name=f"widen_{block}")(x))
    model = tahr.Model(ids, layers.Dense(TOKENS, "softmax")(x))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use a tiny model")
    size = (32, 1) if parser.parse_args().quick else (512, 4)

    # Each device takes some of the heads, and some of the wide layer's units.
    by_heads = {f"*/{name}/kernel": (None, "model", None) for name in ("query", "key", "value")}
    by_heads |= {"*/attention_output/kernel": ("model", None, None)}
    by_units = {"*widen_*/kernel": (None, "model"), "*narrow_*/kernel": ("model", None)}
    strategies = {
        "whole": tahr.Strategy(),
        "by rules": tahr.Strategy(mesh={"model": tahr.Strategy().device_count}, rules=by_heads | by_units),
        "evenly": tahr.Strategy(split_weights=True),
    }
    for name, strategy in strategies.items():
        with strategy.scope():
            model = transformer(*size)
            report = tahr.check(model, batch_size=8, compile=True)
        print(f"{name}: {(report.compiled_bytes or report.total_bytes) / 2**20:.1f} MiB on each device")

    # The last model keeps its strategy, and learns to count.
    counts = (np.arange(TOKENS)[:, None] + np.arange(LENGTH + 1)) % TOKENS
    model.fit(counts[:, :-1], counts[:, 1:], batch_size=8, verbose=2)


if __name__ == "__main__":
    main()

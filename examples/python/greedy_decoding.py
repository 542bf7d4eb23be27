"""Trains a small attention model to continue a pattern, and then generates with a key-value cache.

The whole generation is one compiled program: the loop runs on the device, and writes each row of the cache in place.
"""

import argparse

import numpy as np

import tahr
from tahr import layers, ops

TOKENS, WIDTH, LENGTH = 12, 32, 24


class Decoder(tahr.Model):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.places = layers.Embedding(TOKENS, WIDTH), layers.Embedding(LENGTH, WIDTH)
        self.project, self.scores = layers.Dense(3 * WIDTH), layers.Dense(TOKENS)

    def queries_keys_values(self, ids: tahr.Tensor, places: tahr.Tensor) -> list[tahr.Tensor]:
        return ops.split(self.project(self.tokens(ids) + self.places(places))[:, :, None], 3, axis=-1)

    def call(self, ids: tahr.Tensor) -> tahr.Tensor:
        query, key, value = self.queries_keys_values(ids, ops.arange(ids.shape[1]))
        return self.scores(ops.dot_product_attention(query, key, value, is_causal=True)[:, :, 0])

    @tahr.jit
    def generate(self, ids: tahr.Tensor, known: tahr.Tensor) -> tahr.Tensor:
        """Fills in `ids` after its first `known` tokens."""

        def step(at: tahr.Tensor, ids: tahr.Tensor, keys: tahr.Tensor, values: tahr.Tensor) -> tuple[tahr.Tensor, ...]:
            query, key, value = self.queries_keys_values(ops.slice(ids, [0, at], [len(ids), 1]), at[None])
            keys, values = ops.slice_update(keys, [0, at, 0, 0], key), ops.slice_update(values, [0, at, 0, 0], value)
            seen = ops.dot_product_attention(query, keys, values, mask=ops.arange(LENGTH) <= at)
            guess = ops.argmax(self.scores(seen[:, :, 0]), axis=-1)
            ids = ops.cond(at + 1 < known, lambda: ids, lambda: ops.slice_update(ids, [0, at + 1], guess))
            return at + 1, ids, keys, values

        cache = ops.zeros((len(ids), LENGTH, 1, WIDTH))
        return ops.while_loop(lambda at, *_: at < LENGTH - 1, step, (0, ids, cache, cache))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="train for a moment only")
    quick = parser.parse_args().quick

    # Each row repeats its first three tokens.
    rows = np.tile(np.random.default_rng(0).integers(TOKENS, size=(256 if quick else 4096, 3)), LENGTH // 3)
    model = Decoder()
    model.compile(tahr.optimizers.Adam(0.01), tahr.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(rows[:, :-1], rows[:, 1:], epochs=1 if quick else 5, verbose=2)

    prompt = np.pad([[3, 1, 4], [9, 2, 6]], ((0, 0), (0, LENGTH - 3)))
    print(model.generate(prompt, np.array(3)).numpy())


if __name__ == "__main__":
    main()

"""Times greedy generation with GPT-2: examples/generate_text.cpp beside KerasHub's `generate` on other backends.

    generation.py FOLDER --peer jax=PYTHON --peer torch=PYTHON --peer tensorflow=PYTHON

FOLDER is what examples/export_gpt2.py wrote. Each PYTHON has KerasHub and that backend. The memory's limit is
how often a second all cores can read as many bytes as the weights have.
"""

import argparse
import os
import pathlib
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

PROMPT, PROMPT_TOKENS = "The capital of France", [464, 3139, 286, 4881]
ROUNDS = 3


def time_keras(repository: str, count: int) -> None:
    from keras.src import backend
    from keras.src.backend.common import masking

    # KerasHub 0.32 looks for these where Keras 3.15 had them.
    backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask
    import keras_hub

    model = keras_hub.models.GPT2CausalLM.from_preset(f"hf://{repository}", preprocessor=None)
    model.compile(sampler="greedy")
    tokens = np.array([PROMPT_TOKENS + [0] * count], "int32")
    rates = []
    for _ in range(1 + ROUNDS):
        start = time.perf_counter()
        np.asarray(model.generate({"token_ids": tokens, "padding_mask": tokens > 0}, stop_token_ids=None)["token_ids"])
        rates.append(count / (time.perf_counter() - start))
    # The first call compiles.
    print(statistics.median(rates[1:]))


def reads_a_second(byte_count: int) -> float:
    cores = len(os.sched_getaffinity(0))
    parts = np.array_split(np.ones(byte_count // 4, "int32"), cores)
    times = []
    with ThreadPoolExecutor(cores) as pool:
        for _ in range(20):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            times.append(time.perf_counter() - start)
    return 1 / statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--peer", action="append", required=True)
    parser.add_argument("--program", default="build/bin/generate_text")
    parser.add_argument("--repository", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=100)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_peer:
        time_keras(args.repository, args.tokens)
        return

    model = args.folder / "gpt2.keras"
    command = [args.program, model, args.folder / "vocab.json", str(args.tokens), *[PROMPT] * (1 + ROUNDS)]
    print(f"{'tokens a second':16}{'peer':>7}{'tahr':>7}{'ratio':>7}{'memory':>8}{'GB/s':>6}")
    # Other programs take their share of the memory's speed, so tahr and the limit are measured anew beside each peer.
    for backend, python in (peer.split("=", 1) for peer in args.peer):
        variables = os.environ | {"KERAS_BACKEND": backend}
        output = subprocess.check_output([python, __file__, *sys.argv[1:], "--as-peer"], env=variables, text=True)
        rate = float(output.splitlines()[-1])
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
        own = statistics.median(float(line.split()[0]) for line in lines[-ROUNDS:])
        limit = reads_a_second(size := model.stat().st_size)
        print(f"{backend:16}{rate:7.1f}{own:7.1f}{own / rate:7.2f}{limit:8.1f}{limit * size / 1e9:6.1f}", flush=True)


if __name__ == "__main__":
    main()

"""Exports KerasHub's GPT-2 with one step of generation, for examples/generate_text.cpp. It downloads the model.

KERAS_BACKEND=tahr KERAS_ALLOW_UNOFFICIAL_BACKEND=1 python export_gpt2.py FOLDER [REPOSITORY]
"""

import pathlib
import shutil
import sys

import huggingface_hub
import keras
from keras.src import backend
from keras.src.backend.common import masking

import tahr

# KerasHub 0.32 looks for these where Keras 3.15 had them.
backend.get_keras_mask, backend.set_keras_mask = masking.get_keras_mask, masking.set_keras_mask

import keras_hub  # noqa: E402

folder = pathlib.Path(sys.argv[1])
repository = sys.argv[2] if len(sys.argv) > 2 else "distilbert/distilgpt2"
model = keras_hub.models.GPT2CausalLM.from_preset(f"hf://{repository}", preprocessor=None)


def step(tokens, cache, position):
    logits, _, cache = model.call_with_cache(tokens, cache, position)
    return {"logits": logits[:, -1], "cache": cache}


size = model.backbone
arguments = [
    keras.Input((None,), dtype="int32"),
    keras.Input((size.num_layers, 2, None, size.num_heads, size.hidden_dim // size.num_heads)),
    keras.KerasTensor((), "int32"),
]
folder.mkdir(parents=True, exist_ok=True)
tahr.export(model, folder / "gpt2.keras", functions={"step": (step, arguments)})
shutil.copyfile(huggingface_hub.hf_hub_download(repository, "vocab.json"), folder / "vocab.json")

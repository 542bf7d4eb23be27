"""BERT and WordPiece beside transformers and tokenizers, on downloaded models. It runs in `make test-full`."""

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from huggingface_hub import snapshot_download

import tahr

TEXTS = [
    "Héllo, naïve İstanbul ΟΔΟΣ Straße ﬁn!",
    "中文和日本語のテキスト、한국어",
    "emoji 🙂👨\u200d👩\u200d👧 and\x00 con\x07trol\ufffd\u00a0\u2028\x85 [MASK] [mask]",
    "x" * 101 + " unaffable $5.00^2",
    "",
]


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google-bert/bert-base-cased"])
def test_ids_equal_those_of_tokenizers(name):
    folder = snapshot_download(name, allow_patterns=["vocab.txt", "tokenizer*.json"])
    theirs = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    theirs.enable_padding()
    theirs.enable_truncation(16)
    expected = theirs.encode_batch(list(zip(TEXTS, TEXTS[::-1], strict=True)))
    ours = tahr.WordPiece(folder).encode(TEXTS, TEXTS[::-1], max_length=16)
    for array, field in zip(ours, ["ids", "type_ids", "attention_mask"], strict=True):
        np.testing.assert_array_equal(array, [getattr(row, field) for row in expected])


@pytest.mark.filterwarnings("ignore:The model doesn't use")
def test_bert_base_matches_transformers():
    folder = snapshot_download(
        "google-bert/bert-base-uncased", allow_patterns=["config.json", "model.safetensors", "vocab.txt"]
    )
    ids, segments, mask = inputs = tahr.WordPiece(folder).encode(TEXTS, TEXTS[::-1], max_length=32)
    with torch.no_grad():
        expected = transformers.BertModel.from_pretrained(folder)(
            *(torch.tensor(x).long() for x in (ids, mask, segments))
        )
    sequence, pooled = tahr.load_bert(folder).predict(inputs, verbose=0)
    np.testing.assert_allclose(sequence, expected.last_hidden_state, atol=1e-4)
    np.testing.assert_allclose(pooled, expected.pooler_output, atol=1e-4)

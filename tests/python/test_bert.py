"""BERT and WordPiece from Python."""

import numpy as np
import pytest

import tahr


def test_a_tokenizer_feeds_a_model(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\ngood\n##ness\n")
    tokenizer = tahr.WordPiece(tmp_path)
    assert [tokenizer.vocabulary[i] for i in tokenizer.tokenize("Goodness me")] == ["good", "##ness", "[UNK]"]
    inputs = tokenizer.encode(["good", "goodness"], ["good", ""])
    np.testing.assert_array_equal(inputs[1], [[0, 0, 0, 1, 1], [0, 0, 0, 0, 1]])
    model = tahr.Bert(vocab_size=6, hidden_size=4, num_hidden_layers=1, num_attention_heads=2, intermediate_size=4)
    assert [output.shape for output in model.predict(inputs, verbose=0)] == [(2, 5, 4), (2, 4)]
    with pytest.raises(tahr.FileError, match="bert_config"):
        tahr.load_bert(tmp_path)

# What tests/python/test_bert_oracles.py compares tahr's BERT and WordPiece with. `make test-full` creates it in
# .conda-bert/.
channels:
  - conda-forge
dependencies:
  - python >=3.12,<3.14
  - pytorch-cpu
  - nomkl
  - transformers
  - tokenizers
  - huggingface_hub
  - pytest

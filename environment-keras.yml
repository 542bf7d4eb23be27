# Real Keras, which the tests in tests/keras/ compare tahr with. `make test` creates it in .conda-keras/.
channels:
  - conda-forge
dependencies:
  - python >=3.12,<3.14
  - jax
  - jaxlib =*=cpu*
  - h5py
  - pillow
  - tensorboard
  - pytest
  - onnx
  - onnxruntime =*=*cpu
  - pip
  - pip:
      # No upper bound: users have the newest, and it reaches PyPI first.
      - keras >=3.16

# Keras needs TensorFlow for its lookup and hashing layers. `make test-full` creates this in .conda-tensorflow/.
channels:
  - conda-forge
dependencies:
  - python =3.12
  - pytest
  - pip
  - pip:
      - tensorflow-cpu
      - keras >=3.16
      - safetensors

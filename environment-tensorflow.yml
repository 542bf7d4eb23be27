# Keras needs TensorFlow for its lookup and hashing layers. `make test-full` creates this in .conda-tensorflow/.
channels:
  - conda-forge
dependencies:
  - python =3.12
  - pytest
  - pip
  - pip:
      - tensorflow-cpu
      # TensorFlow 2.22 can't be imported beside NumPy 2.6.
      - numpy <2.6
      - keras >=3.16
      - safetensors

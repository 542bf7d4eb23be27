# An early Keras 3, with the JAX of its day, for tests/keras/test_early_keras.py. `make test-full` creates it in
# .conda-keras-early/.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - jax =0.4.25
  - jaxlib =0.4.23=cpu*
  - numpy <2
  - scipy <1.13
  - h5py
  - pip
  - pip:
      - keras ==3.4.1

# XLA's CUDA plugin and NVIDIA's compiler, for tests/h100/. It needs no GPU. `make test-full` creates it in .conda-cuda/.
channels:
  - conda-forge
dependencies:
  - python =3.12
  - pip
  - pip:
      - jax-cuda13-pjrt
      - nvidia-cuda-nvcc >=13,<14

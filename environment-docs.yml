# What builds the manual. `make docs` creates it in .conda-docs/.
channels:
  - conda-forge
dependencies:
  - python =3.12
  - numpy
  - sphinx
  - myst-parser
  - doxygen
  - furo

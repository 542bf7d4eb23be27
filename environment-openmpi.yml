# The other MPI, for the test cluster_open_mpi. `make test-full` creates it in .conda-openmpi/.
channels:
  - conda-forge
dependencies:
  - openmpi >=5

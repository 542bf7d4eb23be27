#pragma once

#include <string>
#include <vector>

namespace tahr::mpi {

/// The names of the libraries that could join the launcher's job.
std::vector<std::string> library_names();

/// The path of the MPI library that suits the launcher, or else a bare name for the loader. The loader isn't asked
/// first, because it would follow the run path to the MPICH that came with tahr, and pass over the site's.
std::string find_library();

}  // namespace tahr::mpi

#pragma once

#include <array>
#include <string>

namespace tahr::mpi {

/// The second is Debian's and Ubuntu's.
inline constexpr std::array kLibraryNames{"libmpi.so.12", "libmpich.so.12"};

/// The path of the MPI library that suits the launcher, or else a bare name for the loader. The loader isn't asked
/// first, because it would follow the run path to the MPICH that came with tahr, and pass over the site's.
std::string find_library();

}  // namespace tahr::mpi

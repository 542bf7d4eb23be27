#include "tahr/core/mpi/library.h"

#include <dlfcn.h>

#include "tahr/core/log.h"
#include "tahr/core/mpi/library_search.h"
#include "tahr/core/text.h"

namespace tahr::mpi {
namespace {

void* open_mpi_library() {
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
  if (const std::string named = environment("TAHR_MPI_LIBRARY"); !named.empty()) return dlopen(named.c_str(), kMode);
  // A process can join its job only once, so it shares the MPI of a library such as mpi4py.
  for (const char* name : kLibraryNames) {
    if (void* handle = dlopen(name, kMode | RTLD_NOLOAD)) return handle;
  }
  return dlopen(find_library().c_str(), kMode);
}

}  // namespace

void* Library::load() {
  void* handle = open_mpi_library();
  if (!handle) {
    fail<DeviceError>(
        "A launcher started this process, and its MPI can't be loaded: {}. Install MPICH, or set TAHR_MPI_LIBRARY to "
        "the path of {}. For separate runs, set TAHR_MPI=off.",
        dlerror(), kLibraryNames[0]);
  }
  if (dlsym(handle, "ompi_mpi_comm_world")) {
    fail<DeviceError>(
        "The MPI library is Open MPI's, which has another binary interface than tahr's. Set TAHR_MPI_LIBRARY to the "
        "{} of MPICH, Intel MPI or MVAPICH.",
        kLibraryNames[0]);
  }
  return handle;
}

// Intel MPI loads the client that this variable names, and the others are linked to theirs.
bool Library::has_pmix() const { return dlsym(handle_, "PMIx_Init") || !environment("I_MPI_PMI_LIBRARY").empty(); }

Library::Symbol Library::find(const char* name) const {
  void* address = dlsym(handle_, name);
  if (!address)
    fail<DeviceError>("The MPI library has no {}. Set TAHR_MPI_LIBRARY to MPICH's {}.", name, kLibraryNames[0]);
  return {address};
}

}  // namespace tahr::mpi

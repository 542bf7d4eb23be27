#pragma once

#define MPICH_SKIP_MPICXX
#include <mpi.h>

#ifndef MPICH
#error "tahr is built with MPICH's mpi.h, whose constants need no library at link time."
#endif

namespace tahr::mpi {

/// The functions of an MPI with MPICH's binary interface. It is loaded only under a launcher, so nothing else needs it.
class Library {
  /// Converts to whichever function pointer it initializes.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  static void* load();
  Symbol find(const char* name) const;

  void* handle_ = load();

 public:
  /// Whether it can join a job through PMIx.
  bool has_pmix() const;

  decltype(&MPI_Abort) abort = find("MPI_Abort");
  decltype(&MPI_Comm_dup) comm_dup = find("MPI_Comm_dup");
  decltype(&MPI_Comm_rank) comm_rank = find("MPI_Comm_rank");
  decltype(&MPI_Comm_size) comm_size = find("MPI_Comm_size");
  decltype(&MPI_Finalize) finalize = find("MPI_Finalize");
  decltype(&MPI_Finalized) finalized = find("MPI_Finalized");
  decltype(&MPI_Get_count) get_count = find("MPI_Get_count");
  decltype(&MPI_Iallgather) iallgather = find("MPI_Iallgather");
  decltype(&MPI_Iallreduce) iallreduce = find("MPI_Iallreduce");
  decltype(&MPI_Init_thread) init_thread = find("MPI_Init_thread");
  decltype(&MPI_Initialized) initialized = find("MPI_Initialized");
  decltype(&MPI_Iprobe) iprobe = find("MPI_Iprobe");
  decltype(&MPI_Isend) isend = find("MPI_Isend");
  decltype(&MPI_Recv) recv = find("MPI_Recv");
  decltype(&MPI_Test) test = find("MPI_Test");
};

}  // namespace tahr::mpi

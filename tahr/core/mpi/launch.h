#pragma once

#include <optional>
#include <string>

namespace tahr::mpi {

/// What a launcher has told this process through its environment.
struct Launch {
  enum class Protocol { None, Pmi, Pmix, OpenMpi };

  int rank = 0;
  /// None if the launcher tells it only to MPI.
  std::optional<int> size = 1;
  /// The variable that shows the launcher.
  std::string variable;
  /// How the launcher lets the ranks find each other, as far as its variables say.
  Protocol protocol = Protocol::None;
  /// How many ranks an mpiexec has started on this machine; 0 under another launcher, such as srun.
  int started_here_by_mpiexec = 0;

  /// Read once, when the library is loaded.
  static const Launch& get();
};

/// For every rank but the first. Standard error stays, for a rank's own failures.
void drop_standard_output();

}  // namespace tahr::mpi

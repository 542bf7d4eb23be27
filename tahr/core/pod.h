#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tahr::job {

/// The hosts of a TPU pod that no launcher has joined. Their messages travel through the devices.
class Pod {
 public:
  Pod(int rank, int size) : rank(rank), size(size) {}
  virtual ~Pod() = default;

  /// As `mpi::gather`.
  virtual std::optional<std::string> gather(std::string_view own, double patience) = 0;

  const int rank;
  const int size;
};

/// Makes the pod's hosts the job's ranks, for the rest of the process. Every host calls it.
void join(std::unique_ptr<Pod> pod);

bool is_pod();

}  // namespace tahr::job

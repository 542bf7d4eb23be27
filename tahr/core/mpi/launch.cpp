#include "tahr/core/mpi/launch.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>

#include "tahr/core/log.h"

namespace tahr::mpi {
namespace {

int number_in(const char* variable) {
  const std::string text = environment(variable);
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

bool is_set(const char* variable) { return !environment(variable).empty(); }

/// `srun --pty bash` gives a terminal to the first task of a step, and what is typed there runs on that task alone. An
/// interactive shell starts each command in a process group of its own, which a script or the task itself doesn't.
bool is_typed_in_slurm_shell() {
  if (!is_set("SLURM_PTY_PORT") || number_in("SLURM_PROCID") != 0) return false;
  const pid_t task = number_in("SLURM_TASK_PID");
  return task <= 0 || getpgid(task) != getpgrp();
}

Launch read_launch() {
  using enum Launch::Protocol;
  if (environment("TAHR_MPI") == "off") return {};
  const int here = number_in(is_set("OMPI_COMM_WORLD_LOCAL_SIZE") ? "OMPI_COMM_WORLD_LOCAL_SIZE" : "MPI_LOCALNRANKS");
  const auto sized = [&](const char* size, const char* rank, Launch::Protocol protocol) {
    return number_in(size) == 1 ? Launch() : Launch{number_in(rank), number_in(size), size, protocol, here};
  };
  const auto unsized = [&](const char* variable, Launch::Protocol protocol) {
    const char* rank = is_set("PMI_ID") ? "PMI_ID" : is_set("PMI_RANK") ? "PMI_RANK" : "PMIX_RANK";
    return Launch{number_in(rank), std::nullopt, variable, protocol, here};
  };
  if (number_in("OMPI_COMM_WORLD_SIZE") > 0) return sized("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", OpenMpi);

  // Slurm's own variables count last, because an mpiexec may run inside a step, and starts its helpers with srun.
  const int tasks = number_in("SLURM_STEP_NUM_TASKS");
  const bool is_in_shell = is_typed_in_slurm_shell();
  const bool is_pmi_of_shell = is_in_shell && here == 0 && number_in("PMI_SIZE") == tasks;
  if (!is_pmi_of_shell && number_in("PMI_SIZE") > 0) return sized("PMI_SIZE", "PMI_RANK", Pmi);
  if (is_set("PMI_PORT")) return unsized("PMI_PORT", Pmi);
  if (!is_pmi_of_shell && tasks == 0 && is_set("PMI_FD")) return unsized("PMI_FD", Pmi);
  const bool is_pmix = is_set("PMIX_RANK");
  const bool is_pmix_of_slurm = tasks > 0 && environment("PMIX_NAMESPACE").starts_with("slurm.");
  if (is_pmix && !is_pmix_of_slurm) return unsized("PMIX_RANK", Pmix);
  if (is_in_shell) return {};
  if (tasks > 0) return sized("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", is_pmix ? Pmix : None);
  return is_set("PMI_RANK") ? unsized("PMI_RANK", Pmi) : Launch();
}

/// Before `main`, so that all of a program's output comes once.
[[gnu::constructor]] void silence_later_ranks() {
  if (Launch::get().rank > 0) drop_standard_output();
}

}  // namespace

void drop_standard_output() {
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (nowhere < 0) return;
  dup2(nowhere, STDOUT_FILENO);
  close(nowhere);
}

const Launch& Launch::get() {
  static const Launch& launch = *new Launch(read_launch());
  return launch;
}

}  // namespace tahr::mpi

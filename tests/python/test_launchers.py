"""Which processes count as a job, and which MPI library they load. Variables stand in for other launchers."""

import os
import platform
import re
import shutil
import subprocess
import sys

import pytest

MPIEXEC = [shutil.which("mpiexec"), "-launcher", "fork", "-hosts", "localhost"]
SIZE = [sys.executable, "-c", "from tahr import job; print(job.size(), job.highest(job.rank()))"]

STEP = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0"}
PMI = {"PMI_SIZE": "2", "PMI_RANK": "0"}
SLURM_PMIX = {"PMIX_NAMESPACE": "slurm.pmix.7.0", "PMIX_RANK": "0"}
TERMINAL = STEP | {"SLURM_PTY_PORT": "40000", "SLURM_TASK_PID": str(os.getpid())}

# It knows no launcher, as an MPI that was built for another doesn't, and says which file it was loaded from.
STAND_IN = r"""
#include <dlfcn.h>
#include <stdio.h>
extern "C" {
int MPI_Initialized(int* flag) {
  Dl_info self;
  dladdr((void*)&MPI_Initialized, &self);
  fprintf(stderr, "loaded %s\n", self.dli_fname);
  return *flag = 0;
}
int MPI_Comm_rank(int, int* rank) { return *rank = 0; }
int MPI_Comm_size(int, int* size) { return *size = 1, 0; }
"""
UNUSED = ("Abort", "Comm_dup", "Finalize", "Finalized", "Get_count", "Iallgather", "Iallreduce", "Init_thread",
          "Iprobe", "Isend", "Recv", "Test")  # fmt: skip


def run(environment, launcher=(), **options):
    return subprocess.run(
        [*launcher, *SIZE],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


def printed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def refusal(done):
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    compiler = shutil.which(os.environ.get("CXX", "c++")) or shutil.which("g++")
    if not compiler:
        pytest.skip("a stand-in MPI needs a compiler")
    folder = tmp_path_factory.mktemp("mpi")

    def make(path, extra=""):
        built = folder / f"{extra}.so"
        if not built.exists():
            names = [*(f"MPI_{name}" for name in UNUSED), *extra.split()]
            source = STAND_IN + "".join(f"int {name}() {{ return 0; }}\n" for name in names) + "}"
            command = [compiler, "-shared", "-fPIC", "-x", "c++", "-", "-o", built, "-ldl"]
            subprocess.run(command, input=source, text=True, check=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(built, path)

    return make


def with_mpiexec(prefix):
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin/mpiexec").touch()
    return prefix / "bin"


@pytest.mark.parametrize(("ranks", "expected"), [("1", "1 0"), ("3", "3 2")])
def test_a_launcher_with_only_a_port_makes_a_job(ranks, expected):
    # Under Slurm, mpiexec's helper is a step of one task for each machine.
    assert printed(run(STEP | {"SLURM_STEP_NUM_TASKS": 1}, [*MPIEXEC, "-pmi-port", "-n", ranks])) == expected


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_RANK": 0, "TAHR_MPI_LIBRARY": "/missing"}, "Install Open MPI"),
        ({"PMIX_NAMESPACE": "prterun-1", "PMIX_RANK": 0}, "PMIx.*another MPI.*TAHR_MPI=off"),
        ({"PMIX_NAMESPACE": "prterun-1", "PMIX_RANK": 1, "SLURM_STEP_NUM_TASKS": 1}, "PMIx.*another MPI"),
        (STEP | SLURM_PMIX, "PMIx.*another MPI.*2 processes.*--mpi=pmi2"),
        (STEP | {"SLURM_PROCID": 1}, "another MPI"),
        (PMI | {"TAHR_MPI_LIBRARY": "/missing/libmpi.so.12"}, "Install MPICH"),
        (PMI | {"TAHR_MPI": "0"}, "TAHR_MPI must be 'on' or 'off'"),
    ],
)
def test_a_launcher_that_cannot_be_used_is_named(environment, message):
    assert re.search(message, refusal(run(environment)))


def test_separate_runs_can_be_asked_for():
    assert printed(run({"PMIX_NAMESPACE": "prterun-1", "PMIX_RANK": 1, "TAHR_MPI": "off"})) == "1 0"


def test_an_mpi_that_takes_each_rank_for_a_job_is_refused(stand_in, tmp_path):
    library = {"TAHR_MPI_LIBRARY": stand_in(tmp_path / "libmpi.so.12", "PMIx_Init")}
    assert "train alone" in refusal(run(library | {"PMIX_NAMESPACE": "prterun-1", "PMIX_RANK": 0}))
    done = run(library, [*MPIEXEC, "-pmi-port", "-n", "2"])
    assert done.returncode != 0 and "train alone" in done.stderr and "1 0" not in done.stdout


OPEN_MPI = {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_RANK": 0}
OPEN_MPI_HANDLES = "ompi_mpi_comm_world ompi_mpi_byte ompi_mpi_float ompi_mpi_uint32_t ompi_mpi_op_sum"


def test_each_launcher_gets_the_library_of_its_own_kind(stand_in, tmp_path):
    open_mpi, mpich = stand_in(tmp_path / "libmpi.so.40", OPEN_MPI_HANDLES), stand_in(tmp_path / "libmpi.so.12")
    for launcher, own, other in [(OPEN_MPI, open_mpi, mpich), (PMI, mpich, open_mpi)]:
        assert f"loaded {own}" in refusal(run(launcher | {"LD_LIBRARY_PATH": tmp_path}))
        assert "another MPI" in refusal(run(launcher | {"TAHR_MPI_LIBRARY": other}))


@pytest.mark.parametrize("name", ["libmpi.so.12", "libmpich.so.12"])
def test_the_library_path_comes_before_the_run_path(stand_in, tmp_path, name):
    library = stand_in(tmp_path / name)
    assert f"loaded {library}" in refusal(run(PMI | {"LD_LIBRARY_PATH": tmp_path}))


@pytest.mark.parametrize("place", ["lib64/libmpi.so.12", f"lib/{platform.machine()}-linux-gnu/libmpich.so.12"])
def test_the_library_of_an_mpiexec_is_found(stand_in, tmp_path, place):
    stand_in(tmp_path / place)
    assert f"loaded {tmp_path}/bin/../{place}" in refusal(run(PMI | {"PATH": with_mpiexec(tmp_path)}))


def test_the_active_environment_serves_only_its_own_mpiexec(stand_in, tmp_path):
    for name in ("own", "site"):
        stand_in(tmp_path / name / "lib/libmpi.so.12")
    path = f"{with_mpiexec(tmp_path / 'own')}:{with_mpiexec(tmp_path / 'site')}"
    active = PMI | {"PATH": path, "CONDA_PREFIX": tmp_path / "own"}
    assert f"loaded {tmp_path}/site" in refusal(run(active | STEP))
    assert f"loaded {tmp_path}/own" in refusal(run(active | {"MPI_LOCALNRANKS": 2}))


@pytest.mark.parametrize("plugin", [{}, PMI, SLURM_PMIX], ids=["none", "pmi2", "pmix"])
def test_a_command_typed_under_srun_runs_alone(plugin):
    assert printed(run(TERMINAL | plugin, process_group=0)) == "1 0"


def test_a_launcher_typed_under_srun_makes_a_job():
    assert printed(run(TERMINAL | PMI, [*MPIEXEC, "-n", "2"], process_group=0)) == "2 1"


def test_a_script_under_srun_with_a_terminal_is_a_job():
    assert "train alone" in refusal(run(TERMINAL))

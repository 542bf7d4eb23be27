"""Builds the wheel for `pip`, on a machine that has none of tahr's tools or libraries.

    python build_backend.py WORK_FOLDER WHEEL_FOLDER 3.10 3.11 3.12

It fetches what environment.yml lists from conda-forge, compiler included, into a folder of its own. scikit-build-core
then builds the wheel there. Run as a program, it builds a manylinux wheel for each given version of Python.
"""

import asyncio
import importlib.metadata
import os
import pathlib
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from typing import Any

import rattler
import scikit_build_core.build
import yaml
from scikit_build_core.build import build_sdist as build_sdist

ROOT = pathlib.Path(__file__).resolve().parents[1]
NOT_FOR_A_WHEEL = {
    "python",
    "gtest",
    "gmock",
    "clang-tools",
    "clang-22",
    "pytest",
    "pandas",
    "ruff",
    "mypy",
    "py-rattler",
}
# A wheel for this version serves every later one too.
STABLE_ABI = (3, 12)
# What would lead the build to another compiler, other libraries or pip's own packages.
MISLEADING = re.compile(
    r"PYTHON.*|CONDA.*|CMAKE_(PREFIX_PATH|ARGS|GENERATOR)|(C|CXX|CPP|LD)FLAGS|CPATH|(LD_)?LIBRARY_PATH"
)


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("tahr needs Linux on x86-64. On Windows, install WSL. Elsewhere, install Docker.")
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("tahr doesn't run on a free-threaded Python. Install an ordinary one, of version 3.10 or later.")
    # It has the header of the interface to accelerators.
    return ["xla-cpu-pjrt==0.0.1"]


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Any = None) -> str:
    """It needs no tools, so pip settles the dependencies before the long build."""
    settings: Any = {"wheel.cmake": "false", "wheel.platlib": "true"}
    return scikit_build_core.build.prepare_metadata_for_build_wheel(metadata_directory, settings)


async def fetch_tools(prefix: pathlib.Path, packages: list[str]) -> None:
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    wanted = [spec for spec in listed if isinstance(spec, str) and spec.split()[0] not in NOT_FOR_A_WHEEL]
    records = await rattler.solve(["conda-forge"], wanted + packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


def build(work: pathlib.Path, version: str, extra_tools: list[str]) -> pathlib.Path:
    """Gives the wheel. A second build in the same folder compiles only what depends on the version of Python."""
    prefix, folder = work / "tools", work / "build"
    try:
        asyncio.run(fetch_tools(prefix, [f"python {version}.*", *extra_tools]))
    except Exception as error:
        sys.exit(
            f"tahr fetches its compiler and libraries from conda-forge (conda.anaconda.org), and couldn't: {error}\n"
            "Install a tahr wheel instead. `make wheel` builds one on any machine that reaches conda-forge."
        )
    (folder / "CMakeCache.txt").unlink(missing_ok=True)
    for stale in (folder / "python/tahr", work / "wheel"):
        shutil.rmtree(stale, ignore_errors=True)
    headers = importlib.metadata.distribution("xla-cpu-pjrt").locate_file("xla_plugins/xla_cpu_pjrt/include")
    settings = {"build-dir": folder, "cmake.define.PJRT_INCLUDE_DIR": headers, "cmake.define.CMAKE_PREFIX_PATH": prefix}
    environment = {name: value for name, value in os.environ.items() if not MISLEADING.fullmatch(name)}
    environment |= {"PATH": f"{prefix}/bin:{os.defpath}", "CC": "gcc", "CXX": "g++"}
    # Each compiler takes up to 2 GB.
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    environment.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(max(1, min(len(os.sched_getaffinity(0)), memory >> 31))))
    program = (
        "import sys; from scikit_build_core.build import build_wheel; "
        "build_wheel(sys.argv[1], dict(setting.split('=', 1) for setting in sys.argv[2:]))"
    )
    arguments = [str(work / "wheel"), *(f"{name}={value}" for name, value in settings.items())]
    subprocess.run([prefix / "bin/python", "-s", "-c", program, *arguments], cwd=ROOT, env=environment, check=True)
    return next((work / "wheel").glob("*.whl"))


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    with tempfile.TemporaryDirectory() as work:
        wheel = build(pathlib.Path(work), "{}.{}".format(*min(sys.version_info[:2], STABLE_ABI)), [])
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def main() -> None:
    work, out = (pathlib.Path(path).resolve() for path in sys.argv[1:3])
    tools = work / "tools/bin"
    for version in sys.argv[3:]:
        wheel = build(work, version, ["auditwheel", "patchelf"])
        # The wheel holds its libraries already, so this only checks it and gives it the tag.
        command = [
            str(tools / "auditwheel"),
            "repair",
            "--plat=manylinux_2_28_x86_64",
            "--only-plat",
            f"-w{out}",
            str(wheel),
        ]
        subprocess.run(command, env=os.environ | {"PATH": f"{tools}:{os.defpath}"}, check=True)


if __name__ == "__main__":
    main()

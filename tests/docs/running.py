"""Runs programs against the build."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from pages import ROOT

BUILD = Path(os.environ.get("TAHR_BUILD", ROOT / "build"))
KERAS_PYTHON = ROOT / ".conda-keras/bin/python"
ENVIRONMENT = os.environ | {
    "PATH": f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
    "PYTHONPATH": str(BUILD / "python"),
    "TAHR_DEVICE": "cpu",
    "TAHR_COMPILE_CACHE": "off",
    "KERAS_BACKEND": "jax",
    "JAX_PLATFORMS": "cpu",
}
COMPILER = [os.environ.get("CXX", "g++"), "-std=c++20", "-O0", "-Wall", "-Werror", "-Wno-unused"]
COMPILER.append(f"-I{BUILD / 'declared'}")


def run(command, folder, **variables):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT | variables, text=True, timeout=600, **streams)


def require_success(result):
    if result.returncode != 0:
        pytest.fail(f"{result.stdout[-4000:]}\nExit status {result.returncode}", pytrace=False)


def build_program(source, folder):
    (folder / "program.cpp").write_text(source)
    libraries = [f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}", "-ltahr", "-lfmt"]
    command = [*COMPILER, "-fmax-errors=8", f"-I{ROOT}", "program.cpp", "-o", "program", *libraries]
    require_success(run(command, folder))
    return folder / "program"

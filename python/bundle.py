"""Copies the compiled module into the package, with every library that it needs and a Linux system may lack.

    python bundle.py MODULE PACKAGE

The copies are private. They get other names, so that they can be in one process with another build of themselves, such
as the oneDNN, the OpenMP runtime or the libstdc++ that JAX or PyTorch has loaded.

The HDF5 library can fetch files from S3, and links curl for that. tahr opens no network connection, so the copy is cut
loose from curl, which with all that it needs would add 18 MB.

A process must have only one unwinder, so the system's libgcc_s is used. A library that also needs newer functions than
old systems have, for float16, gets a private copy too. The loader finds the system's first, and so takes only those.
"""

import pathlib
import re
import struct
import subprocess
import sys
from collections.abc import Iterator

SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|util)\.so")
UNWINDER, NEWER_THAN_MANYLINUX = "libgcc_s.so.1", re.compile(rb"\0GCC_[1-9]\d\.")
LEFT_OUT, LEFT_OUT_SYMBOLS = "libcurl.so", b"curl_"
# The symbol versions that the private C++ runtime defines, and that a system's own might be taken for.
RUNTIME_VERSIONS = re.compile(rb"\0(GLIBCXX_|CXXABI_|GCC_(?=[1-9]\d))")
SHT_DYNAMIC, SHT_DYNSYM = 6, 11
STB_WEAK, STB_GNU_UNIQUE = 2, 10
DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH = 1, 14, 15, 29


def needed_libraries(module: pathlib.Path) -> dict[str, pathlib.Path]:
    listing = subprocess.run(["ldd", module], capture_output=True, text=True, check=True).stdout
    found = re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE)
    paths = {name: pathlib.Path(path) for name, path in found if name.startswith("lib") and not SYSTEM.match(name)}
    libraries: dict[str, pathlib.Path] = {}
    pending = [module]
    while pending:
        for name in direct_needs(bytearray(pending.pop().read_bytes())):
            if name in paths and name not in libraries and not name.startswith(LEFT_OUT):
                libraries[name] = paths[name]
                pending.append(paths[name])
    return libraries


def private_name(name: str) -> str:
    """It is as long as the original, so it can be written over it."""
    return "thr" + name.removeprefix("lib")


def entries(elf: bytearray, section_type: int) -> Iterator[tuple[int, int]]:
    """Where each entry of such a section is in a 64-bit file, and where its strings start."""
    (start,), (size, count) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3A)
    headers = [struct.unpack_from("<4xI16xQQI12xQ", elf, start + size * index) for index in range(count)]
    for kind, offset, length, link, step in headers:
        if kind == section_type:
            yield from ((entry, headers[link][1]) for entry in range(offset, offset + length, step))


def text_at(elf: bytearray, start: int) -> str:
    return elf[start : elf.index(0, start)].decode()


def direct_needs(elf: bytearray) -> Iterator[str]:
    for entry, strings in entries(elf, SHT_DYNAMIC):
        tag, offset = struct.unpack_from("<qQ", elf, entry)
        if tag == DT_NEEDED:
            yield text_at(elf, strings + offset)


def make_private(elf: bytearray, names: set[str]) -> None:
    for entry, strings in entries(elf, SHT_DYNAMIC):
        tag, offset = struct.unpack_from("<qQ", elf, entry)
        if tag in (DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH):
            start = strings + offset
            old = text_at(elf, start)
            new = "$ORIGIN" if tag in (DT_RPATH, DT_RUNPATH) else private_name(old) if old in names else old
            if old.startswith(LEFT_OUT):
                new = "libc.so.6"  # An entry must name some library.
            assert len(new) <= len(old)
            elf[start : start + len(new) + 1] = new.encode() + b"\0"
    # Their hashes stay as they are, which is the same on both sides of a match.
    for found in list(RUNTIME_VERSIONS.finditer(elf)):
        elf[found.start(1) : found.start(1) + 3] = b"THR"
    # The loader shares "unique" symbols across a whole process, which would entangle two copies of libstdc++.
    # A weak symbol may be missing.
    for entry, strings in entries(elf, SHT_DYNSYM):
        is_left_out = elf.startswith(LEFT_OUT_SYMBOLS, strings + struct.unpack_from("<I", elf, entry)[0])
        if is_left_out or elf[entry + 4] >> 4 == STB_GNU_UNIQUE:
            elf[entry + 4] = STB_WEAK << 4 | elf[entry + 4] & 0xF


def bundle(module: pathlib.Path, package: pathlib.Path) -> None:
    libraries = needed_libraries(module)
    for name, source in [(module.name, module), *((private_name(name), path) for name, path in libraries.items())]:
        copy, partial = package / name, package / "partial"
        if (
            source != module
            and copy.exists()
            and copy.stat().st_mtime > max(source.stat().st_ctime, pathlib.Path(__file__).stat().st_mtime)
        ):
            continue
        subprocess.run(["strip", "--strip-unneeded", source, "-o", partial], check=True)
        elf = bytearray(partial.read_bytes())
        make_private(elf, set(libraries) - (set() if NEWER_THAN_MANYLINUX.search(elf) else {UNWINDER}))
        partial.write_bytes(elf)
        partial.replace(copy)


if __name__ == "__main__":
    bundle(*map(pathlib.Path, sys.argv[1:]))

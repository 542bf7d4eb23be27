"""Copies the licences of the libraries that the package holds into its folder `licences`.

    python licences.py MODULE PACKAGE [--strict]

Conda keeps most of them only in its package cache. With --strict, as for a wheel, one that isn't found is an error.
"""

import argparse
import json
import os
import pathlib
import shutil
import sys
from typing import Any

from bundle import needed_libraries

Record = dict[str, Any]

# These have no shared library: their code is compiled into tahr's own.
COMPILED_IN = {"cli11", "eigen", "nanobind", "nlohmann_json", "xbyak"}


def cached_texts(record: Record) -> pathlib.Path:
    return pathlib.Path(record.get("extracted_package_dir", os.devnull), "info/licenses")


def texts_of(record: Record, prefix: pathlib.Path, records: list[Record]) -> dict[pathlib.Path, pathlib.Path]:
    """By the names of their copies. Empty if they can't all be found."""
    if "GCC-exception" not in record.get("license", ""):
        folder = cached_texts(record)
        return {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    # GCC's libraries come with their exception to the GPL alone. The linker's package has the GPL itself.
    exception = prefix / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"
    gpl = [cached_texts(other) / "COPYING3" for other in records if other["name"].startswith("ld_impl_")]
    paths = [exception, *gpl]
    return {pathlib.Path(path.name): path for path in paths} if gpl and all(p.exists() for p in paths) else {}


def copy_licences(libraries: list[pathlib.Path], prefix: pathlib.Path, folder: pathlib.Path) -> list[str]:
    """Gives the names of the libraries that are left without one."""
    records = [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    unclaimed = {str(library.resolve()) for library in libraries}
    missing = sorted(COMPILED_IN - {record["name"] for record in records})
    index = "tahr includes these libraries, as conda-forge builds them. Its recipes name their sources.\n\n"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for record in records:
        owned = unclaimed.intersection(f"{prefix}/{file}" for file in record.get("files", []))
        if not owned and record["name"] not in COMPILED_IN:
            continue
        unclaimed -= owned
        index += f"{record['name']} {record['version']}: {record.get('license', 'see its folder')}\n"
        texts = texts_of(record, prefix, records)
        missing += [] if texts else [record["name"]]
        for name, source in texts.items():
            copy = folder / record["name"] / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    (folder / "README.txt").write_text(index)
    return missing + sorted(unclaimed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=pathlib.Path)
    parser.add_argument("package", type=pathlib.Path)
    parser.add_argument("--strict", action="store_true")
    args = parser.parse_args()

    libraries = [path for name, path in needed_libraries(args.module).items() if not name.startswith("libtahr")]
    if missing := copy_licences(libraries, pathlib.Path(sys.base_prefix).resolve(), args.package / "licences"):
        print(
            f"No licence was found for {', '.join(missing)}, so this package can't be passed on. "
            "If conda's cache was cleaned, delete .conda and run make again.",
            file=sys.stderr,
        )
        sys.exit(1 if args.strict else 0)


if __name__ == "__main__":
    main()

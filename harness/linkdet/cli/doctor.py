"""`linkdet doctor`: what this machine can test, and how to get the rest. It always exits with 0."""

import argparse
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

_LINKER_NAME = re.compile(
    r"(ld\.(bfd|gold|lld)|mold|wild|qld|lld-link|ld64\.lld|wasm-ld)(-[\d.]+)?"
)
# usual name: how to get it
_LINKERS = {
    "ld.bfd": "apt install binutils",
    "ld.lld": "apt install lld",
    "mold": "apt install mold",
}
# program: what needs it, its Debian package
_TOOLS = {
    "cc": ("C cases and most conditions", "gcc"),
    "c++": ("C++ and CUDA cases", "g++"),
    "clang": ("LTO, COFF, Mach-O, wasm and other processors", "clang llvm"),
    "readelf": ("`expect.readelf`", "binutils"),
    "aarch64-linux-gnu-gcc": ("cases with `targets`", "gcc-aarch64-linux-gnu"),
    "qemu-aarch64": ("running cases with `targets`", "qemu-user"),
}


class Row(NamedTuple):
    name: str
    found: bool
    text: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Package names are Debian's. The image has all of it but a GPU."


def main(args: argparse.Namespace) -> int:
    sections = {
        "Linkers": _linkers,
        "Compilers and tools": _tools,
        "OpenCL": _opencl,
        "CUDA": _cuda,
        "Conditions": _conditions,
    }
    for title, survey in sections.items():
        print(title)
        for row in survey():
            mark = "ok" if row.found else "missing"
            print(f"  {mark:<8}{row.name:<22} {one_line(row.text, 400)}".rstrip(), flush=True)
    return 0


def _linkers() -> Iterator[Row]:
    from linkdet.linkers.identify import identify

    programs = (path.name for folder in os.get_exec_path() for path in Path(folder).glob("*"))
    installed = {name for name in programs if _LINKER_NAME.fullmatch(name) and shutil.which(name)}
    for name in sorted(installed):
        try:
            yield Row(name, True, identify(name).version)
        except LinkdetError as error:
            yield Row(name, False, str(error))
    for name, advice in _LINKERS.items():
        if name not in installed:
            yield Row(name, False, f"only needed to test it, or as a baseline: {advice}")


def _tools() -> Iterator[Row]:
    from linkdet.linkers.environment import clean_environment
    from linkdet.system import process

    for name, (purpose, package) in _TOOLS.items():
        outcome = process.run([name, "--version"], env=clean_environment(), cwd="/", timeout=30)
        version = outcome.stdout.decode(errors="replace").partition("\n")[0]
        advice = f"needed for {purpose}: apt install {package}"
        yield Row(name, outcome.ok, version if outcome.ok else advice)


def _opencl() -> Iterator[Row]:
    from linkdet.verify.opencl import drivers

    libraries = drivers.installed_drivers()
    if pocl := next(filter(drivers.is_pocl, libraries), None):
        outcome = drivers.start_pocl(pocl)
        version = " ".join(outcome.stdout.decode(errors="replace").split()).partition(",")[0]
        problem = f"{pocl} does not start: it {outcome.describe()}; {drivers.ADVICE}"
        yield Row("pocl", outcome.ok, version if outcome.ok else problem)
    else:
        yield Row("pocl", False, f"opencl-* cases are skipped; {drivers.ADVICE}")


def _cuda() -> Iterator[Row]:
    from linkdet.verify.cuda import device, toolkit

    found, gpu = toolkit.find_toolkit(), device.find_gpu()
    if isinstance(found, str):
        yield Row("nvcc", False, f"{found}, so cuda-* cases are skipped; {toolkit.ADVICE}")
    else:
        yield Row("nvcc", True, str(found))
        sanitizer = found.sanitizer()
        advice = f"needed for --sanitize; {toolkit.ADVICE}"
        yield Row("compute-sanitizer", bool(sanitizer), str(sanitizer or advice))
    if isinstance(gpu, str):
        yield Row("GPU", False, f"{gpu}, so CUDA programs are linked but not run; {device.ADVICE}")
    else:
        too_old = None if isinstance(found, str) else device.too_old(gpu, found)
        yield Row("GPU", not too_old, f"{too_old}; update it" if too_old else str(gpu))


def _conditions() -> Iterator[Row]:
    from linkdet.conditions.usable import usable_conditions

    for name, obstacle in usable_conditions().items():
        yield Row(name, not obstacle, obstacle or "")

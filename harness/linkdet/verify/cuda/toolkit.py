"""Finding a CUDA toolkit, installed or from NVIDIA's wheels, and putting a shim in nvcc's way."""

import functools
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from linkdet.system import process
from linkdet.system.text import one_line

ADVICE = "install a CUDA toolkit and put nvcc on PATH, or `pip install 'linkdet[cuda]'`"


@dataclass(frozen=True)
class Toolkit:
    # Where nvcc says that it lives; the nvcc on PATH may be only a wrapper.
    bin: Path
    version: tuple[int, int]

    def __str__(self) -> str:
        major, minor = self.version
        return f"CUDA {major}.{minor} in {self.bin.parent}"

    def nvlink(self) -> Path | None:
        return _first_program("nvlink", [str(self.bin), *_search_path()])

    def sanitizer(self) -> Path | None:
        return _first_program("compute-sanitizer", _search_path(str(self.bin)))

    def mirror(self, top: Path, nvlink: Path) -> None:
        """Make `top` a toolkit of symbolic links to this one, with another `nvlink`.

        nvcc takes nvlink from its own folder, whatever PATH says. The mirror also supplies the
        names that nvcc expects and the wheels lack, since they may be installed read-only.
        """
        real = self.bin.parent
        links = {top / "bin" / "nvlink": nvlink}
        folders = {top / "bin": self.bin}
        if not (real / "lib64").exists() and (real / "lib" / "libcudart_static.a").exists():
            folders |= {top / "lib64": real / "lib", top / "nvvm": real / "nvvm"}
            for library in (real / "lib").glob("libcudart.so.*"):
                links[top / "lib64" / "libcudart.so"] = library
            for library in (real / "lib").glob("libnvvm.so.*"):
                links[top / "nvvm" / "lib64" / "libnvvm.so"] = library
        for folder, source in (folders | {top: real}).items():
            links = {folder / entry.name: entry for entry in source.iterdir()} | links
        for link, target in links.items():
            if link not in folders:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)


def _search_path(*likely: str) -> list[str]:
    """What the user named comes first, then the wheels, then the installer's default."""
    named = [f"{os.environ[n]}/bin" for n in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(n)]
    wheels = [str(bin_) for entry in sys.path for bin_ in Path(entry).glob("nvidia/cu[0-9]*/bin")]
    return [*named, *os.get_exec_path(), *likely, *wheels, "/usr/local/cuda/bin"]


def _first_program(name: str, folders: list[str]) -> Path | None:
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found).resolve() if found else None


@functools.cache
def find_toolkit() -> Toolkit | str:
    """The toolkit, or why there is none."""
    nvcc = _first_program("nvcc", _search_path())
    if nvcc is None:
        return "nvcc is not installed"
    dry_run = [str(nvcc), "--dryrun", "-x", "cu", "-E", os.devnull]
    outcome = process.run(dry_run, env=os.environ, cwd="/", timeout=60)
    plan = os.fsdecode(outcome.stderr)
    here = re.search(r"^#\$ _HERE_=(.+)", plan, re.MULTILINE)
    version = re.search(r"__CUDACC_VER_MAJOR__=(\d+) -D__CUDACC_VER_MINOR__=(\d+)", plan)
    if not here or not version:
        complaint = " ".join(line for line in plan.splitlines() if not line.startswith("#$"))
        return f"{nvcc} does not work: {one_line(complaint)}"
    return Toolkit(Path(here[1]).resolve(), (int(version[1]), int(version[2])))

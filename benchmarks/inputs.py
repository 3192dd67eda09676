"""The cases that several benchmarks link."""

import glob
import shlex
import shutil
import sys
from pathlib import Path

import tomli
import tomli_w

from benchmarks.known_bugs import AFFECTED_BUILDS
from benchmarks.measure import measure
from linkdet.cases.spec import listed
from linkdet.cases.spec_file import read_spec

KNOWN_BUGS = Path(__file__).resolve().parents[1] / "tests" / "known-bugs"


def write_case(folder: Path, args: list[str]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "test.toml").write_text(tomli_w.dumps({"link": shlex.join(args)}))
    return folder


def link_of(case: Path) -> list[str]:
    return shlex.split(tomli.loads((case / "test.toml").read_text())["link"])


def known_bug(folder: Path, name: str) -> Path:
    """Compiled here, once, so that the runs spend their time on links."""
    case = folder / name
    if name == "libpython":
        return write_case(case, libpython_link())
    if (KNOWN_BUGS / name / "build.sh").exists():
        build = shutil.copytree(KNOWN_BUGS / name, folder / f"{name}-build", dirs_exist_ok=True)
        if not case.exists():
            capture = sys.executable, "-m", "linkdet", "capture", "--out", case.absolute()
            measure(*capture, "--", "bash", "build.sh", cwd=build)
    elif name in AFFECTED_BUILDS:
        return KNOWN_BUGS / name
    elif not case.exists():
        shutil.copytree(KNOWN_BUGS / name, case)
        measure("bash", "inputs.sh", cwd=case)
        *libraries, link = listed(read_spec(case)[0].link)
        for library in libraries:
            measure("ld", *shlex.split(library), cwd=case)
        write_case(case, shlex.split(link))
    return case


def libpython_link() -> list[str]:
    archive = glob.glob("/usr/lib/python3*/config-*/libpython3*-pic.a")[0]
    return shlex.split(
        f"-z nocombreloc -shared --build-id=sha1 --whole-archive {archive} -o out.so"
    )


def llvm_archives() -> list[str]:
    return sorted(glob.glob("/usr/lib/llvm-14/lib/libLLVM*.a"))


def llvm_link(archives: list[str], output: object = "out.so") -> list[str]:
    return ["-shared", "--whole-archive", *archives, "-o", str(output)]

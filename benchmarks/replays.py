"""Whether each known race replays on the first link, on a busy machine, in and out of Docker."""

import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.inputs import known_bug
from benchmarks.known_bugs import AFFECTED, RACES
from benchmarks.measure import check, measure, say
from linkdet.bundle.opened import open_bundle, read_bundle
from linkdet.bundle.replay import replay
from linkdet.system import process

ROOT = Path(__file__).resolve().parents[1]
REPLAYS = 20
JOBS_A_CORE = 2
_OF_GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")


def run(folder: Path) -> None:
    measure(ROOT / "scripts" / "build-image", "slim")
    jobs: dict[str, tuple[object, ...]] = {}
    for name in RACES:
        case, linker = known_bug(folder, name), AFFECTED[name][0]
        jobs[f"{name}, outside"] = (sys.executable, "-m", __name__, linker, case)
        jobs[f"{name}, in the container"] = (
            *("docker", "run", "--rm", "--network=none", "--cap-drop=ALL"),
            *("--security-opt=no-new-privileges", f"--user={os.getuid()}:{os.getgid()}"),
            *(f"--volume={folder}:{folder}:ro", f"--volume={ROOT}/benchmarks:/work/benchmarks:ro"),
            *("--entrypoint=/opt/linkdet/venv/bin/python", "linkdet:slim", "-m", __name__),
            *(with_its_libraries(linker, folder / f"{name}.linker"), case),
        )
    with ThreadPoolExecutor(JOBS_A_CORE * len(os.sched_getaffinity(0))) as pool:
        started = {label: pool.submit(measure, *job) for label, job in jobs.items()}
        for label, job_done in started.items():
            say(label, job_done.result().output.strip())


def with_its_libraries(name: str, folder: Path) -> Path:
    """Copy a linker of this machine, so that it runs in the image."""
    (folder / "own").mkdir(parents=True)
    program = os.path.realpath(str(shutil.which(name)))
    shutil.copy(program, folder / "own" / name)
    for library, path in re.findall(r"(\S+) => (/\S+)", measure("ldd", program).output):
        if not _OF_GLIBC.match(library):
            shutil.copy(path, folder / "own" / library)
    script = folder / name
    script.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={folder}/own exec {folder}/own/{name} "$@"\n')
    script.chmod(0o755)
    return script


def shows_at_once(bundle: Path) -> bool:
    with open_bundle(*read_bundle(bundle)) as opened:
        finding = replay(opened).finding
    return bool(finding and finding.exact)


def find_and_replay(linker: str, case: str) -> str:
    with tempfile.TemporaryDirectory() as out:
        report = check(linker, "--fixtures", case, out=Path(out))[1]
        finding = next((finding for _, finding in report.findings()), None)
        if not finding:
            return "not found"
        process.contain()
        first = sum(shows_at_once(Path(out, str(finding.bundle))) for _ in range(REPLAYS))
    return f"exact: {finding.exact}; {first} of {REPLAYS} replays on the first link"


if __name__ == "__main__":
    print(find_and_replay(*sys.argv[1:]))

"""What a job without CUDA pulls, and how long the Action takes to reach its first link."""

import json
import os
import subprocess
import time
from pathlib import Path
from urllib.request import Request, urlopen

from benchmarks.measure import measure, say
from benchmarks.registry import registry
from linkdet.github.inputs import variable
from linkdet.github.sandbox.image import released_name

ROOT = Path(__file__).resolve().parents[1]
TIMES = 3
INPUTS = {
    "linker": "./my-ld",
    "only": "c-pie",
    "relinks": "2",
    "mode": "run",
    "container": "true",
    "image-target": "slim",
    "max-processes": "4096",
}


def run(folder: Path) -> None:
    measure(ROOT / "scripts" / "build-image", "slim")
    with registry(folder) as address:
        name = released_name(f"{address}/linkdet", "slim")
        measure("docker", "tag", "linkdet:slim", name)
        try:
            measure("docker", "push", name)
            say("a job without CUDA pulls", f"{_pulled_bytes(address, name) / 1e6:.0f} MB")
            runs = [_start(folder / str(number), f"{address}/linkdet") for number in range(TIMES)]
        finally:
            measure("docker", "rmi", name)
    for install, start in sorted(runs, key=sum):
        parts = f"{install:.1f} s to install, {start:.1f} s to start"
        say("before the first link", f"{install + start:.1f} s: {parts}")
    say("the machine's load", f"{os.getloadavg()[0]:.1f}")


def _pulled_bytes(address: str, name: str) -> int:
    url = f"http://{address}/v2/linkdet/manifests/{name.rpartition(':')[2]}"
    kinds = "application/vnd.docker.distribution.manifest.v2+json"
    with urlopen(Request(url, headers={"Accept": kinds})) as answer:
        return sum(layer["size"] for layer in json.load(answer)["layers"])


def _start(job: Path, repository: str) -> tuple[float, float]:
    """Both steps, as on a new runner that has the image: pip's cache is empty."""
    (workspace := job / "work").mkdir(parents=True)
    outputs, first = job / "outputs", job / "out" / "first-link"
    (linker := workspace / "my-ld").write_text(
        f'#!/bin/sh\ncase "$*" in *main.o*) [ -e {first} ] || : > {first};; esac\n'
        'exec ld.lld-22 "$@"\n'
    )
    linker.chmod(0o755)
    inputs = INPUTS | {"image-repository": repository, "out": str(first.parent)}
    env = os.environ | {variable(name): value for name, value in inputs.items()}
    env |= {"RUNNER_TEMP": str(job), "GITHUB_OUTPUT": str(outputs), "PIP_NO_CACHE_DIR": "1"}
    env |= {"GITHUB_ACTION_PATH": str(ROOT), "LINKDET_LINKS_HERE": "false"}

    began = time.time()
    subprocess.run(["bash", ROOT / "scripts" / "action-setup"], env=env, check=True)
    installed = time.time()
    step = [outputs.read_text().strip().partition("=")[2], "-I", "-m", "linkdet.github.action"]
    done = subprocess.run([*step, "run"], cwd=workspace, env=env, capture_output=True, text=True)
    if done.returncode or "Using " not in done.stdout:
        raise SystemExit(done.stdout + done.stderr)
    return installed - began, first.stat().st_mtime - installed

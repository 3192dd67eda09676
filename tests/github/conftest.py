import fcntl
import os
import shutil
import subprocess

import pytest

from support import ROOT, missing

from .job import Job
from .stand_in import StandIn


@pytest.fixture
def api():
    with StandIn() as server:
        yield server


@pytest.fixture(scope="session")
def engine():
    if (
        not shutil.which("docker")
        or subprocess.run(["docker", "info"], stdout=subprocess.DEVNULL).returncode
    ):
        missing("a Docker engine")


@pytest.fixture(scope="session")
def image(engine, tmp_path_factory):
    if given := os.environ.get("LINKDET_TEST_IMAGE"):
        return given
    # Parallel workers take turns, so that all but the first find the layers built.
    with open(tmp_path_factory.getbasetemp().parent / "linkdet-image.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # This base is made from Debian's packages, so that no registry is asked.
        environment = {"LINKDET_BASE": "linkdet-base:trixie", **os.environ}
        subprocess.run([ROOT / "scripts" / "build-image", "slim"], env=environment, check=True)
    return "linkdet:slim"


@pytest.fixture
def job(image, tmp_path):
    return Job(tmp_path, image=image, mode="run")

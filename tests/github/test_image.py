"""Which image a job gets. The registry is real; the images in it are empty, to keep this quick."""

import io
import shutil
import tarfile
import uuid
from contextlib import closing

import pytest
from benchmarks.registry import registry

from linkdet.github.sandbox.engine import connect
from linkdet.github.sandbox.image import image_target, obtain_image
from linkdet.github.sandbox.sources import LABEL, source_digest
from linkdet.system.version import VERSION
from support import ROOT, need, write_files

from .job import TINY_CASE, docker, inputs_with


class Releases:
    def __init__(self, client, address, source):
        self.client, self.repository, self.source = client, f"{address}/org/linkdet", source

    def push(self, tag, digest):
        """Move a tag in the registry, and leave the engine's own as it was."""
        name, archive = f"{self.repository}:{tag}", io.BytesIO()
        before = docker("images", "--quiet", name).stdout.strip()
        with tarfile.open(fileobj=archive, mode="w") as files:
            files.addfile(tarfile.TarInfo(uuid.uuid4().hex))
        changes = [f"LABEL {LABEL}={digest}"]
        self.client.api.import_image_from_data(archive.getvalue(), self.repository, tag, changes)
        image = self.client.images.get(name).id
        assert docker("push", name).returncode == 0
        docker("rmi", name)
        if before:
            docker("tag", before, name)
        return image

    def obtain(self, **given):
        return obtain_image(
            self.client, inputs_with(**{"image-repository": self.repository, **given})
        )


@pytest.fixture
def releases(engine, tmp_path, monkeypatch):
    need("docker-registry")
    dockerfile = f"FROM scratch AS slim\nLABEL test={uuid.uuid4()}\n"
    source = write_files(tmp_path / "action", {"Dockerfile": dockerfile})
    shutil.copy(ROOT / ".dockerignore", source)
    monkeypatch.setenv("GITHUB_ACTION_PATH", str(source))
    with registry(tmp_path) as address, closing(connect()) as client:
        yield (made := Releases(client, address, source))
    pulled = docker("images", "--quiet", made.repository).stdout.split()
    docker("rmi", "--force", *pulled, f"linkdet-action:slim-{source_digest(source, '')}")


@pytest.mark.docker
def test_the_released_image_is_used_only_if_it_has_these_sources(releases, capsys):
    tag, digest = f"v{VERSION}-slim", source_digest(releases.source, "")
    built = releases.obtain()
    assert built == f"linkdet-action:slim-{digest}" and "Building" in capsys.readouterr().out
    releases.push(tag, "other-sources")
    assert releases.obtain() == built and "other sources" in capsys.readouterr().out
    released = releases.push(tag, digest)
    assert releases.obtain() == released
    full = releases.push(f"v{VERSION}", digest)
    assert (releases.obtain(gpus="all"), releases.obtain()) == (full, released)


@pytest.mark.docker
def test_a_named_image_is_pulled_again_when_its_tag_has_moved(releases, tmp_path):
    name = f"{releases.repository}:v1"
    first = releases.push("v1", "a")
    assert releases.obtain(image=name) == first
    second = releases.push("v1", "b")
    assert releases.client.images.get(name).id == first
    assert releases.obtain(image=name) == second
    shutil.rmtree(tmp_path / "registry")
    assert releases.obtain(image=name) == second


@pytest.mark.parametrize(
    ("given", "target"),
    [
        ({}, "slim"),
        ({"only": "c-*"}, "slim"),
        ({"fixtures": "tiny"}, "slim"),
        ({"fixtures": "absent"}, "slim"),
        ({"fixtures": "arm"}, "cross"),
        ({"fixtures": "arm", "image-target": "slim"}, "cross"),
        ({"fixtures": "device"}, "full"),
        ({"only": "cuda-*"}, "full"),
        ({"only": "cuda-*", "image-target": "slim"}, "slim"),
        ({"sanitize": "all"}, "full"),
        ({"gpus": "1"}, "full"),
        ({"image-target": "full"}, "full"),
    ],
)
def test_a_job_gets_the_smallest_image_that_it_can(tmp_path, monkeypatch, given, target):
    cases = {
        "arm/test.toml": 'link = "a.o -o out"\ntargets = ["aarch64-linux-gnu"]\n',
        "device/test.toml": 'compile = "nvcc -c a.cu"\nlink = "a.o -o out"\n',
    }
    monkeypatch.chdir(write_files(tmp_path, TINY_CASE | cases))
    assert image_target(inputs_with(**given)) == target


def test_the_digest_follows_what_goes_into_the_image(tmp_path):
    shutil.copy(ROOT / ".dockerignore", tmp_path)
    before = source_digest(write_files(tmp_path, {"harness/a.py": "1"}), "")
    ignored = {"README.md": "x", "harness/__pycache__/a.pyc": "x"}
    assert source_digest(write_files(tmp_path, ignored), "") == before
    assert source_digest(tmp_path, "other-base") != before
    assert source_digest(write_files(tmp_path, {"harness/a.py": "2"}), "") != before

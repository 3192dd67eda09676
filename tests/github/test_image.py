"""Which image a job gets. The registry is real; the images in it are empty, to keep this quick."""

import io
import shutil
import subprocess
import tarfile
import uuid
from contextlib import closing
from unittest.mock import Mock

import pytest
import yaml
from benchmarks.registry import registry
from docker.errors import APIError, ImageNotFound

from linkdet.github.sandbox.engine import connect
from linkdet.github.sandbox.image import image_target, obtain_image, own_repository, released_name
from linkdet.github.sandbox.sources import LABEL, source_digest
from linkdet.system.errors import LinkdetError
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


@pytest.mark.docker
def test_with_no_setting_the_image_is_the_one_under_the_actions_name(releases, monkeypatch):
    monkeypatch.setenv("LINKDET_REGISTRY", releases.repository.partition("/")[0])
    monkeypatch.setenv("LINKDET_ACTION_REPOSITORY", "Org/Linkdet")
    released = releases.push(f"v{VERSION}-slim", source_digest(releases.source, ""))
    assert releases.obtain(**{"image-repository": ""}) == released


@pytest.mark.docker
def test_an_image_of_another_architecture_is_never_taken(releases, monkeypatch, capsys):
    releases.push(f"v{VERSION}-slim", source_digest(releases.source, ""))
    monkeypatch.setattr(releases.client, "version", lambda: {"Arch": "riscv64"})
    assert releases.obtain().startswith("linkdet-action:slim-")
    assert "this runner is riscv64" in capsys.readouterr().out
    with pytest.raises(LinkdetError, match="this runner is riscv64"):
        releases.obtain(image=f"{releases.repository}:v{VERSION}-slim")


def engine_that_answers(attrs, events):
    """Docker 29 with the containerd image store."""
    client = Mock(**{"version.return_value": {"Arch": "amd64"}})
    client.info.return_value = {"DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}
    client.images.get.return_value.attrs = {"Architecture": "amd64", **(attrs or {})}
    client.images.get.side_effect = None if attrs else ImageNotFound("")
    client.api.pull.return_value = client.api.build.return_value = events
    return client


@pytest.mark.parametrize(("origin", "pulls"), [("Build", 0), ("Pull", 1)])
def test_a_local_build_is_not_replaced_though_it_has_a_digest(origin, pulls):
    attrs = {"RepoDigests": ["mine@sha256:0"], "Identity": {origin: [{}]}}
    obtain_image(client := engine_that_answers(attrs, []), inputs_with(image="mine:dev"))
    assert client.api.pull.call_count == pulls


@pytest.mark.parametrize("event", [{"error": "full"}, {"errorDetail": {"message": "full"}}])
@pytest.mark.parametrize("given", [{"image": "absent"}, {"base-image": "absent"}])
def test_a_pull_or_a_build_that_breaks_off_says_why(monkeypatch, event, given):
    monkeypatch.setenv("GITHUB_ACTION_PATH", str(ROOT))
    with pytest.raises((APIError, LinkdetError), match="full"):
        obtain_image(engine_that_answers(None, [event]), inputs_with(**given))


@pytest.mark.parametrize(
    ("server", "action"), [("https://github.com", ""), ("https://git.example.invalid", "a/b")]
)
def test_a_local_action_or_another_server_has_no_release(monkeypatch, server, action):
    monkeypatch.setenv("GITHUB_SERVER_URL", server)
    monkeypatch.setenv("LINKDET_ACTION_REPOSITORY", action)
    assert own_repository() == ""


def test_the_release_pushes_both_architectures_to_where_jobs_look(tmp_path, monkeypatch):
    release = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())
    images, publish = release["jobs"].values()
    env = release["env"] | {"GITHUB_REPOSITORY": "Org/Name", "GITHUB_REF_NAME": f"v{VERSION}"}

    def calls(step, **more):
        script = f'docker() {{ echo "$@"; }}\n{step["run"]}'
        return subprocess.check_output(["bash", "-ec", script], env=env | more, text=True)

    legs = images["strategy"]["matrix"]["include"]
    pushed = "".join(calls(images["steps"][-1], ARCH=leg["arch"]) for leg in legs)
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("LINKDET_ACTION_REPOSITORY", "Org/Name")
    for target in ("slim", "cross", "full"):
        name = released_name(own_repository(), target)
        (joined,) = (x for x in calls(publish["steps"][0]).splitlines() if f"--tag {name} " in x)
        for part in (f"{name}-amd64", f"{name}-arm64"):
            assert part in joined.split() and f"push {part}\n" in pushed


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

import os
import pwd
import shutil
import time

import pytest

from linkdet.capture.record import programs
from linkdet.native import helpers
from linkdet.native.building import RECIPES, TRACER
from linkdet.system import cache, owned
from linkdet.system.errors import LinkdetError
from support import write_files

DAMAGE = {
    "truncated": lambda path: os.truncate(path, 1000),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "missing": lambda path: path.unlink(),
    "not executable": lambda path: path.chmod(0o644),
}


def stored(key, days=0, size=600_000):
    entry = cache.store(key, lambda draft: write_files(draft, {"a": bytes(size)}))
    os.utime(entry, (time.time() - days * 86400,) * 2)
    return entry


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return helpers.load(cache.cache_folder(tmp_path_factory.mktemp("spare"))).folder


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", RECIPES)
def test_a_damaged_helper_is_built_again(built, tmp_path, monkeypatch, name, damage):
    def build(draft):
        builds.append([shutil.copy(built / each, draft) for each in RECIPES])

    builds = []
    monkeypatch.setattr(helpers, "build", build)
    folder = shutil.copytree(built, tmp_path / built.name)
    DAMAGE[damage](folder / name)
    for _ in range(2):
        loaded = helpers.load(tmp_path)
        assert (loaded.folder, loaded.why_no_tracing(), len(builds)) == (folder, None, 1)
    assert owned.manifest_of(folder) == owned.manifest_of(built)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [programs.HOOK, programs.RELAY])
def test_a_damaged_recorder_is_built_again(tmp_path, monkeypatch, name, damage):
    intact = programs.built(name, tmp_path)
    shutil.copytree(intact.parent, tmp_path / intact.parent.name)
    monkeypatch.setenv("LINKDET_CACHE", str(tmp_path))
    DAMAGE[damage](program := tmp_path / intact.parent.name / name)
    assert programs.built(name, tmp_path / "spare") == program
    assert owned.fingerprint(program) == owned.fingerprint(intact)


def test_an_entry_with_a_damaged_manifest_gives_way_to_another(tmp_path):
    (stored(tmp_path / "key") / owned.MANIFEST_NAME).write_bytes(bytes(9))
    assert cache.find(tmp_path / "key") is None
    assert stored(tmp_path / "key") == cache.find(tmp_path / "key")


@pytest.mark.parametrize(("status", "words"), [(125, "ptrace is not allowed"), (3, "status 3")])
def test_ptrace_is_blamed_only_if_the_tracer_says_so(built, tmp_path, status, words):
    folder = shutil.copytree(built, tmp_path / "helpers")
    (folder / TRACER).write_text(f"#!/bin/sh\nexit {status}\n")
    assert words in helpers.Helpers(folder).why_no_tracing()


def test_what_was_used_least_lately_goes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKDET_CACHE_MIB", "2")
    inputs = [stored(tmp_path / f"inputs/{days}", days) for days in range(1, 6)]
    tools = [stored(tmp_path / f"native-{days:016}", days, size=9) for days in (29, 31)]
    cache.find(inputs[-1])
    cache.trim(tmp_path)
    assert [entry.exists() for entry in inputs] == [True, True, False, False, True]
    assert [entry.exists() for entry in tools] == [True, False]


def test_old_helpers_without_a_manifest_are_known_by_their_content(built, tmp_path):
    ours, theirs = (tmp_path / f"native-{number:016}" for number in range(2))
    for folder, program in ((ours, built / TRACER), (theirs, shutil.which("true"))):
        folder.mkdir()
        shutil.copy(program, folder / TRACER)
        os.utime(folder, (0, 0))
    cache.trim(tmp_path)
    assert list(tmp_path.iterdir()) == [theirs]


@pytest.mark.parametrize("variables", [{}, {"XDG_CACHE_HOME": "x"}, {"LINKDET_CACHE": "~/x"}])
def test_with_no_home_nothing_appears_in_the_current_folder(tmp_path, monkeypatch, variables):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert cache.cache_folder(tmp_path / "spare") == tmp_path / "spare"
    assert not any(tmp_path.iterdir())


def test_a_limit_that_is_no_number_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKDET_CACHE_MIB", "1G")
    with pytest.raises(LinkdetError, match="whole number"):
        cache.cache_folder(tmp_path)

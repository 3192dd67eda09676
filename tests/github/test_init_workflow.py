"""The workflow that `init` writes. test_workflows.py runs it."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from linkdet.init.builds import find_build
from linkdet.init.workflow import DEFAULT_ACTION, default_branches, workflow_text
from support import write_files

from .repository import Server, git
from .test_agreement import lint_with_action


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(*linker, **inputs):
    return workflow_text(DEFAULT_ACTION, linker, find_build(Path(linker[0])), inputs)


def steps_of(text):
    steps = yaml.safe_load(text)["jobs"]["determinism"]["steps"]
    return {step.get("name") or step.get("uses"): step for step in steps}


@pytest.mark.parametrize(
    "lines", [["*-pie"], ["no"], ["12"], ["a: b # c"], ["é'\"x"], ["a", "*b"], [" a", "b"]]
)
def test_any_text_reaches_the_action_as_it_is(lines):
    assert steps_of(written("ld", only=lines))["Check"]["with"]["only"].splitlines() == lines


@pytest.mark.parametrize(
    ("marker", "linker", "parts"),
    [
        ("Cargo.toml", "target/debug/ld", ["cargo build\n", "DEV_DEBUG: line-tables-only"]),
        ("Cargo.toml", "target/x86_64-linux-musl/dist/ld", ["target add", "DIST_STRIP: none"]),
        ("build/CMakeCache.txt", "build/bin/ld", ["cmake -S . -B build", "CXX_FLAGS=-g1"]),
        ("a b/meson-info/x", "a b/ld", ["pipx install meson ninja", "setup 'a b' -Ddebug=true"]),
        ("build.zig", "zig-out/bin/ld", ["setup-zig", "zig build"]),
        ("Makefile", "./ld", ['CC="cc -g1"', "submodules: recursive"]),
        ("Makefile", "/usr/bin/ld", ["# Add the steps"]),
    ],
)
def test_each_build_system_gets_its_tools_and_line_tables(tmp_path, marker, linker, parts):
    write_files(tmp_path, {marker: "", ".gitmodules": ""})
    text = written(linker)
    assert all(part in text for part in parts), text
    assert ("baseline" in steps_of(text)["Check"]["with"]) != linker.startswith("/")
    assert lint_with_action(tmp_path / "linted", {"linkdet": text}) == (0, "")


def test_a_pull_request_gets_one_run_and_the_night_a_hunt():
    workflow = yaml.safe_load(text := written("ld"))
    # To YAML 1.1, `on` is true.
    assert set(workflow[True]) == {"pull_request", "merge_group", "push", "schedule"}
    assert workflow[True]["push"] == {"branches": ["main"]}
    assert steps_of(text)["actions/checkout@v6"]["with"]["fetch-depth"] == 0
    assert steps_of(text)["Hunt with random cases"]["with"]["mode"] == "hunt"


def test_no_word_of_the_baseline_names_the_new_build(tmp_path):
    write_files(tmp_path, {"Makefile": "", "out/ld": ""})
    baseline = steps_of(written("./wrap", "out/ld", "-x"))["Check"]["with"]["baseline"]
    assert "{0}/base/wrap {0}/base/out/ld -x, runner.temp)" in baseline.replace("'", "")


def test_the_base_is_what_the_change_was_made_against(tmp_path):
    write_files(tmp_path, {"Makefile": ""})
    script, server = steps_of(written("./ld"))["Find the base"]["run"], Server(tmp_path)
    start, main = server.commit({"a": ""}), server.commit({"b": ""})
    server.merge(main, server.commit({"c": ""}, on=start))

    def base(event, named):
        env = {"GITHUB_EVENT_NAME": event, "BASE": named, "GITHUB_OUTPUT": "/dev/stdout"}
        options = {"cwd": server.folder, "env": os.environ | env, "text": True}
        return subprocess.check_output(["bash", "-ec", script], **options).strip()

    assert base("pull_request", start) == f"commit={main}"
    assert base("push", start) == f"commit={start}"
    assert base("push", "0" * 40) == base("schedule", "") == "commit="


def test_pushes_are_checked_on_the_default_branch(tmp_path, monkeypatch):
    server = Server(tmp_path)
    git(server.folder, "switch", "--quiet", "--create", "trunk")
    server.commit({})
    git(tmp_path, "clone", "--quiet", server.folder, "clone")
    monkeypatch.chdir(tmp_path / "clone")
    git(".", "switch", "--quiet", "--create", "topic")
    assert default_branches() == ["trunk"]

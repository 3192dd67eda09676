"""Whole workflows that use the Action, run by act with the real image."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from linkdet.github.sandbox.sources import source_digest
from linkdet.init.workflow import WORKFLOW_PATH
from planting import SOURCE
from support import KNOWN_BUGS, ROOT, TOOL_PATH, linkdet, missing, need, read_report, write_files

from .job import STEPS, TINY_CASE, docker
from .offline_act import run_offline
from .repository import Server, git, pull_request
from .samples import HEAD
from .stand_in import FORK

pytestmark = [pytest.mark.docker, pytest.mark.slow]

USES = "org/linkdet-action@v1"
SMALL_LINKER = Path(__file__).with_name("small_linker")
BUG = "lld-nocombreloc-order"
EVENTS = {
    "pull_request": {"pull_request": {"number": 1, "head": {"sha": HEAD}}},
    "workflow_run": {"workflow_run": {"head_sha": HEAD, "path": "first.yml"}},
}
# GitHub's artifact store is a folder here.
UPLOAD = """
inputs: {name: {}, path: {}, include-hidden-files: {}, overwrite: {}}
runs:
  using: composite
  steps:
    - {shell: bash, run: 'cp -rLT "${{ inputs.path }}" "$ARTIFACTS/${{ inputs.name }}"'}
"""
# And so is its cache.
CACHE = """
inputs: {path: {}, key: {}}
outputs: {cache-hit: {value: "${{ steps.copy.outputs.hit }}"}}
runs:
  using: composite
  steps:
    - id: copy
      shell: bash
      env: {PLACE: "${{ inputs.path }}", KEY: "${{ inputs.key }}"}
      run: |
        entry=$ARTIFACTS/$KEY
"""
RESTORE = """[ -e "$entry" ] || exit 0
        mkdir -p "${PLACE%/*}"; cp -aT "$entry" "$PLACE"; echo hit=true >> "$GITHUB_OUTPUT\""""
STAND_INS = {
    "upload/action.yml": UPLOAD,
    "cache/restore/action.yml": f"{CACHE}        {RESTORE}\n",
    "cache/save/action.yml": f'{CACHE}        cp -aT "$PLACE" "$entry"\n',
}


@pytest.fixture(scope="session")
def offline(tmp_path_factory):
    """What act would otherwise download: the actions and the Action's packages."""
    folder = write_files(tmp_path_factory.mktemp("offline"), STAND_INS)
    skipped = shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache", "__pycache__", "tests")
    shutil.copytree(ROOT, folder / "action", ignore=skipped)
    # As in the Action, nothing is resolved: an old pip takes the newest release for a name[extra].
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    locked = ROOT / "requirements" / "runtime.txt"
    subprocess.run([*download, "--dest", folder / "wheels", "-r", locked], check=True)
    return folder


@pytest.fixture
def act(image, act_in, tmp_path):
    repository = write_files(tmp_path / "linker", TINY_CASE)
    shutil.copytree(KNOWN_BUGS / BUG, repository / BUG)
    git(repository, "init", "--quiet")
    git(repository, "commit", "--quiet", "--allow-empty", "--message=first")

    def run(*steps, event="pull_request", payload=None, fault=None, attempt=1, **job):
        checkout = {"uses": "actions/checkout@v6"}
        job = {"runs-on": "ubuntu-24.04", "steps": [checkout, *steps], **job}
        write_files(repository, {"ci.yml": yaml.safe_dump({"on": event, "jobs": {"linkdet": job}})})
        return act_in(repository, "ci.yml", event, payload or EVENTS[event], fault, attempt)

    return run


@pytest.fixture
def act_in(offline, tmp_path):
    (tmp_path / "artifacts").mkdir()

    def run(repository, workflow, event, payload, fault=None, attempt=1):
        (tmp_path / "event.json").write_text(json.dumps(payload))
        command = [
            *(need("act"), event, f"--workflows={workflow}", f"--eventpath={tmp_path}/event.json"),
            *("--platform=ubuntu-24.04=-self-hosted", "--action-offline-mode"),
            *("--no-cache-server", "--cache-server-addr=127.0.0.1"),
            *("--artifact-server-addr=127.0.0.1", f"--env=GITHUB_RUN_ATTEMPT={attempt}"),
            f"--local-repository={USES}={offline / 'action'}",
            f"--local-repository={STEPS['upload']['uses']}={offline / 'upload'}",
            f"--local-repository=actions/cache@v5={offline / 'cache'}",
        ]
        own = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "RUNNER_"))}
        environment = own | {
            "ACT_DISABLE_VERSION_CHECK": "1",
            "ARTIFACTS": str(tmp_path / "artifacts"),
            "PATH": TOOL_PATH,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(offline / "wheels"),
            **{f"XDG_{kind}_HOME": str(tmp_path / "act") for kind in ("CACHE", "CONFIG", "STATE")},
        }
        try:
            result = run_offline(command, fault, cwd=repository, env=environment)
        except PermissionError:
            missing("permission to make a network namespace")
        print(result.log)
        return result

    return run


def use(**inputs):
    named = {name.replace("_", "-"): value for name, value in inputs.items()}
    return {"uses": USES, "id": named.get("check-name", "linkdet"), "with": named}


def test_a_fork_gets_annotations_and_a_later_workflow_posts_its_check(act, image, tmp_path):
    show = "echo verdict=${{ steps.linkdet.outputs.verdict }}"
    steps = (
        use(image=image, linker="/usr/bin/ld.lld", fixtures=BUG),
        {"if": "always()", "run": show},
    )
    fork = act(*steps, fault=FORK)
    assert (fork.status, fork.runs) == (1, [])
    assert "checks: write" in fork.log and "| verdict=divergent" in fork.log
    assert re.search(f"::error file={BUG}/test.toml,line=3,.*out.so differs at 0x", fork.log)
    artifact = tmp_path / "artifacts" / "linkdet"
    finding = read_report(artifact)["cases"][0]["findings"][0]
    assert (artifact / finding["bundle"]).is_dir() and (artifact / "junit.xml").is_file()

    later = act(use(mode="publish", reports=str(tmp_path / "artifacts")), event="workflow_run")
    (run,) = later.runs
    assert (later.status, run["conclusion"], run["head_sha"]) == (1, "failure", HEAD)
    annotation = run["annotations"][0]
    assert f"out.so differs at {finding['offset']:#x} " in annotation["message"]
    assert (annotation["path"], annotation["start_line"]) == (f"{BUG}/test.toml", 3)


def test_a_re_run_of_a_matrix_of_shards_becomes_one_check_run(act, tmp_path):
    inputs = {"linker": "${{ matrix.ld }}", "fixtures": f"tiny\n{BUG}", "container": False}
    shards = act(
        use(**inputs, relinks=2, mode="run", shard="${{ matrix.shard }}/2"),
        strategy={"matrix": {"shard": [1, 2], "ld": ["ld.bfd"]}},
        attempt=2,
    )
    assert (shards.status, shards.runs) == (0, [])
    assert len(re.findall("Success - Main Upload the withdrawal", shards.log)) == 2
    names = sorted(path.name for path in (tmp_path / "artifacts").iterdir())
    assert names == [f"linkdet-ld.bfd-{index}-of-2-attempt-2" for index in (1, 2)]
    merged = act(
        use(mode="publish", reports=str(tmp_path / "artifacts")),
        strategy={"matrix": {"ld": ["ld.bfd"]}},
    )
    (run,) = merged.runs
    assert (merged.status, run["name"]) == (0, "linkdet (ld.bfd)")
    assert run["output"]["title"] == "Deterministic: 2 cases"


def test_a_new_feature_is_not_reached_until_it_has_a_test_and_then_is_red_on_its_line(
    act, image, tmp_path
):
    lines = Path(__file__).with_name("stamping.c").read_text().splitlines(keepends=True)
    new = [number for number, line in enumerate(lines, 1) if "/* NEW */" in line]
    test = "as a.s -o a.o && ../build/my-ld {} a.o -o out\n"
    server = Server(tmp_path)
    old = "".join(line for number, line in enumerate(lines, 1) if number not in new)
    base = server.commit({"src/ld.c": old, "test/a.s": SOURCE, "test/plain.sh": test.format("")})
    untested = server.commit({"src/ld.c": "".join(lines)})
    tested = server.commit({"test/stamp.sh": test.format("--stamp")})

    def check(head):
        merge = server.merge(base, head)
        build = f"""
            git init -q head && cd head && git remote add origin {server.folder.as_uri()}
            git fetch -q --depth=1 origin {merge} && git checkout -q {merge}
            mkdir build && cc -g -pthread src/ld.c -o build/my-ld
        """
        tests = 'cd head/test\nfor test in *.sh; do\n  sh "$test"\ndone'
        steps = {"run": build}, use(image=image, linker="head/build/my-ld", tests=tests)
        result = act(*steps, payload=pull_request(base, head))
        (run,) = result.runs
        assert run["head_sha"] == head
        return result.status, run["annotations"]

    status, notices = check(untested)
    assert status == 0 and {each["annotation_level"] for each in notices} == {"notice"}
    assert [(each["title"], each["path"], each["start_line"]) for each in notices] == [
        ("stamp: changed, but not reached", "src/ld.c", new[0]),
        ("write_stamps: changed, but not reached", "src/ld.c", new[6]),
    ]
    status, (failure,) = check(tested)
    assert (status, failure["annotation_level"], failure["path"]) == (1, "failure", "src/ld.c")
    assert failure["start_line"] in new and "out differs at 0x" in failure["message"]


TWO_OBJECTS = {
    "cases/two/a.s": ".globl a\na: .long 1\n",
    "cases/two/b.s": ".globl b\nb: .long 2\n",
    "cases/two/test.toml": 'compile = "as a.s -o a.o; as b.s -o b.o"\nlink = "-r a.o b.o -o out"\n',
    ".gitignore": "build\ntarget\nlinkdet-out\n",
}


@pytest.fixture
def adopt(image, offline, act_in, tmp_path):
    """Runs `init` in a new repository. The image is there, as on a runner that has built it."""
    tag = f"linkdet-action:slim-{source_digest(offline / 'action', '')}"
    docker("tag", image, tag)
    server = Server(tmp_path)

    def start(files, build, linker):
        server.commit(files | TWO_OBJECTS)
        subprocess.run(build, shell=True, cwd=server.folder, check=True)
        options = ["--linker", linker, "--fixtures", "cases", "--relinks", 12]
        done = linkdet("init", *options, cwd=server.folder)
        assert done.returncode == 0, done.stdout + done.stderr
        server.commit({})
        git(server.folder, "clean", "-dxfq")
        return server, functools.partial(act_in, server.folder, WORKFLOW_PATH)

    yield start
    docker("rmi", tag)


def test_the_workflow_of_init_is_red_on_the_line_of_a_race_and_green_for_its_fix(adopt):
    files = {path.name: path.read_text() for path in SMALL_LINKER.iterdir()}
    server, run_workflow = adopt(files, "cmake -B build && cmake --build build", "build/my-ld")
    base, source = git(server.folder, "rev-parse", "HEAD"), files["ld.c"]

    def check(text):
        head = server.commit({"ld.c": text}, on=base)
        server.merge(base, head)
        return run_workflow("pull_request", pull_request(base, head))

    race = "static _Atomic long next; long slot = next++;"
    line = source[: source.index("long slot = index;")].count("\n") + 1
    red = check(source.replace("long slot = index;", race))
    (run,) = red.runs
    failure = run["annotations"][0]
    assert (red.status, failure["annotation_level"], failure["path"]) == (1, "failure", "ld.c")
    assert failure["start_line"] == line and "Success - Main Build the base" in red.log

    # The container's copy of the loader is no part of the linker.
    assert "stripped" not in red.log

    green = check(source.replace("long slot = index;", "const long slot = index;"))
    assert (green.status, green.runs[0]["conclusion"]) == (0, "success")
    assert "Main Build the base" not in green.log and "Success - Main Use the base" in green.log

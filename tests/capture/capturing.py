"""Capturing a shell script's links, and replaying them with nothing but the linker."""

import hashlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import tomli

from support import linkdet, need, write_files

SOURCES = {
    "main.c": "int answer(void);\nint main(void) { return answer() - 42; }\n",
    "answer.c": "int answer(void) { return 42; }\n",
    "start.c": "int answer(void);\nint start(void) { return answer(); }\n",
}


def project(tmp_path, files=None, name="tree"):
    return write_files(tmp_path / name, SOURCES | (files or {}))


def shell(script, cwd, env=None):
    done = subprocess.run(
        ["sh", "-ec", script], cwd=cwd, env=os.environ | (env or {}), capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode()


def capture(tree, script, *options, env=None):
    out = tree.parent / "cases"
    return linkdet("capture", "--out", out, *options, "--", "sh", "-ec", script, cwd=tree, env=env)


def captured(tree, script, *options, env=None):
    """Return the cases by name. The tree is deleted, so they must stand alone."""
    done = capture(tree, script, *options, env=env)
    assert done.returncode == 0, done.stderr
    assert "linkdet: warning" not in done.stderr
    shutil.rmtree(tree)
    return cases_in(tree.parent / "cases")


def cases_in(folder):
    return {case.name: case for case in folder.iterdir()}


def spec_of(case):
    return tomli.loads((case / "test.toml").read_text())


def replay(case, linker, *more):
    """Link in a copy of the case, and return the copy."""
    copy = case.parents[1] / "replays" / f"{case.name}-{Path(linker).name}"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(case, copy, symlinks=True)
    spec = spec_of(case)
    done = subprocess.run(
        [need(linker), *shlex.split(spec["link"]), *more],
        cwd=copy / spec["cwd"],
        env={"PATH": os.environ["PATH"], **spec.get("env", {})},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return copy


def replays_exactly(case, linker):
    digest, name = os.fsdecode((case / "built.sha256").read_bytes()).rstrip("\n").split("  ", 1)
    return hashlib.sha256((replay(case, linker) / name).read_bytes()).hexdigest() == digest


def files_read(case, linker):
    """Return every file that the linker says it read, and the copy that it ran in."""
    copy = replay(case, linker, "--dependency-file=read.d")
    cwd = copy / spec_of(case)["cwd"]
    names = (cwd / "read.d").read_text().partition(":")[2].partition("\n\n")[0].split()
    return [(cwd / name).resolve() for name in names if name != "\\"], copy


def through_zip(folder, target):
    """Return a copy as an artifact gives it back: plain files only, without their run bits."""
    for file in folder.rglob("*"):
        if file.is_file() and not file.is_symlink() and not file.name.startswith("."):
            write_files(target, {file.relative_to(folder): file.read_bytes()})
    return target


def folder_with_ld(tmp_path, linker):
    """Return the option that makes a compiler use `linker`."""
    folder = tmp_path / f"use-{linker}"
    folder.mkdir()
    (folder / "ld").symlink_to(need(linker))
    return f"-B{folder}"

"""`--linker 'zig ld.lld'`: a linker that is a command of several words."""

import shlex
import subprocess

import pytest

from capture.capturing import cases_in, shell
from planting import SOURCE, SPEC, check, findings, planted
from support import linkdet, write_files

DRIVEN = 'compile = "as a.s -o a.o"\ndriver = "cc"\nlink = "-nostdlib a.o -o out"\n'


@pytest.fixture
def command(tmp_path):
    """Like zig, the program links only if its first word says so."""
    faulty = planted(tmp_path, "threads > 1")
    script = f"""#!/bin/sh
tool=$1; shift
case $tool in "it's ld") exec {faulty} "$@";; other) exec ld.bfd "$@";; esac
exit 9
"""
    program = write_files(tmp_path, {"my tools/multi": script}) / "my tools/multi"
    program.chmod(0o755)
    return shlex.join(["my tools/multi", "it's ld"])


@pytest.mark.parametrize("spec", [SPEC, DRIVEN], ids=["direct", "driver"])
def test_run_replay_and_repro_script(tmp_path, command, spec):
    done, report = check(tmp_path, command, "--relinks", 4, spec=spec)
    assert done.returncode == 1
    bundle = tmp_path / "linkdet-out" / findings(report)[0]["bundle"]
    assert linkdet("replay", bundle, "--relinks", 3).returncode == 1

    def script(*args):
        return subprocess.run(["sh", bundle / "repro.sh", *args], cwd=tmp_path).returncode

    assert (script(), script(command), script("no-such tool")) == (1, 1, 125)


def test_baseline_and_reduce(tmp_path, command):
    done, report = check(tmp_path, command, "--relinks", 4, "--baseline", command)
    assert (done.returncode, len(findings(report))) == (0, 1)
    _, report = check(tmp_path, command, "--relinks", 4)
    bundle = tmp_path / "linkdet-out" / findings(report)[0]["bundle"]
    assert linkdet("reduce", bundle, "--linker", command, cwd=tmp_path).returncode == 0


def test_capture_takes_only_the_calls_with_those_words(tmp_path, command):
    shell("as a.s -o a.o", write_files(tmp_path, {"a.s": SOURCE}))
    script = f"{command} a.o -o mine; 'my tools/multi' other a.o -o theirs"
    words = ("--linker", command, "--out", "cases", "--", "sh", "-ec", script)
    assert linkdet("capture", *words, cwd=tmp_path).returncode == 0
    ((name, case),) = cases_in(tmp_path / "cases").items()
    assert name == "mine" and 'link = "a.o -o mine"' in (case / "test.toml").read_text()


def test_a_path_with_a_space_is_one_word(tmp_path):
    linker = planted(tmp_path, "threads > 1", name="my ld")
    done, report = check(tmp_path, linker, "--relinks", 4)
    assert (done.returncode, report["linker"]["path"]) == (1, str(linker))
    bundle = tmp_path / "linkdet-out" / findings(report)[0]["bundle"]
    for args in ([], [linker]):
        assert subprocess.run(["sh", bundle / "repro.sh", *args]).returncode == 1
    assert linkdet("replay", bundle, "--relinks", 3).returncode == 1

"""What is published holds only what a finding needs. Every made-up secret starts with `hush`."""

import os
import subprocess

import pytest

from capture.capturing import shell, spec_of
from planting import PROFILE, SOURCE, check, findings, planted, scripted
from support import linkdet, read_report, write_files

SPEC = """
# hush-comment
description = "hush-description"
compile = [
  "test -n \\"$DSN\\" && echo hush-command > /dev/null",
  "$CC $CFLAGS -DPASS=$DB_PASS -D KEY=$KEY -c -Iinclude src/slot.c && ar rcs libslot.a slot.o",
  "cc -c other.c",
]
link = "-L. --whole-archive -lslot -o out"
[env]
DB_PASS = "hush-1"
DSN = "postgres://me:hush-2@db/x"
KEY = "hush-3"
WHERE = "{case}/hush-4"
CFLAGS = "-DLAST=84"
LEAK = "always"
"""
FILES = {
    "src/slot.c": '#include "slot.h"\n#if 0\n#include "key.h"\n#endif\nchar slot[4] = TEXT;\n',
    "include/slot.h": "#define TEXT {'S', 'L', 'O', LAST}\n",
    "include/key.h": "hush-header",
    "other.c": 'char other[] = "hush-other";\n',
    "deploy.pem": "hush-file",
}


def leaks(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if b"hush" in path.read_bytes() + os.fsencode(path.name)]


def test_a_written_cases_secrets_stay_behind_and_its_bundle_reduces_to_sources(tmp_path):
    write_files(tmp_path / "small", FILES)
    linker = planted(tmp_path, 'mapped && getenv("LEAK")')
    done, report = check(tmp_path, linker, "--relinks", 30, spec=SPEC)
    assert done.returncode == 1, done.stdout
    out, reduced = tmp_path / "linkdet-out", tmp_path / "reduced"
    bundle = out / findings(report)[0]["bundle"]
    assert spec_of(bundle / "case")["env"] == {"LEAK": "always"}
    assert linkdet("replay", bundle).returncode == 1
    assert subprocess.run(["sh", bundle / "repro.sh"], capture_output=True).returncode == 1
    assert linkdet("reduce", bundle, "--out", reduced).returncode == 0
    assert {"slot.c", "slot.h", "test.sh"} <= set(os.listdir(reduced))
    assert not leaks(out, reduced)


def test_a_linker_that_follows_every_variable_uses_none_in_particular(tmp_path):
    linker = scripted(tmp_path, "link && env | sort | cksum >> out")
    spec = 'compile = "as a.s -o a.o"\nlink = "a.o -o out"\nenv = { DB_PASS = "hush" }\n'
    _, report = check(tmp_path, linker, "--relinks", 6, spec=spec)
    assert findings(report)[0]["bundle"] and not leaks(tmp_path / "linkdet-out")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "DB_PASS=hush DSN=hush ./planted-ld a.o -o out; false hush"], 1),
        (["sh", "-c", "false hush"], 2),
        (["./suite --pass hush"], 2),
    ],
)
def test_a_failed_test_command_is_not_quoted(tmp_path, command, status):
    write_files(tmp_path, {"a.s": SOURCE, "linkdet.toml": PROFILE, "key.pem": "hush"})
    shell("as a.s -o a.o", tmp_path)
    linker = planted(tmp_path, "mapped")
    env = {"OUTER_PASS": "hush"}
    done = linkdet(
        "run", "--linker", linker, "--relinks", 30, "--", *command, cwd=tmp_path, env=env
    )
    out = tmp_path / "linkdet-out"
    assert done.returncode == status and "test command" in str(read_report(out))
    assert not leaks(out)

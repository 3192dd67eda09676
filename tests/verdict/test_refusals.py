"""That a linker does not take a flag is proven, and never guessed from what it says."""

import subprocess

import pytest

from planting import SPEC, findings, planted, scripted, small_case
from support import ROOT, linkdet, need, write_files


def failing(condition, message, status):
    return f'{condition} && (fputs("{message}\\n", stderr), exit({status}), 0)'


@pytest.mark.parametrize(
    "fault",
    [
        failing("threads > 2", "WARNING: ThreadSanitizer: data race\\n #0 pthread_create", 66),
        failing("threads > 1", "error: cannot open a scratch file; try --threads=1", 1),
        failing("threads > 2", "error: Resource temporarily unavailable", 1),
        failing("mapped && slot", "error: unknown option --mapped", 1),
        failing("mapped && call() % 2", "error: unknown option --mapped", 1),
    ],
)
def test_a_failure_that_only_sounds_like_a_refusal(tmp_path, check, fault):
    done, report = check(planted(tmp_path, fault), "--relinks", 24)
    assert (done.returncode, findings(report)[0]["kind"]) == (1, "crash")


@pytest.mark.parametrize(
    ("condition", "name"), [("mapped", "backing=--mapped"), ("threads == 16", "threads=16")]
)
def test_a_flag_that_a_trivial_link_refuses_too(tmp_path, check, condition, name):
    message = "no " + name.replace("backing=", "").replace("threads", "--threads")
    done, report = check(planted(tmp_path, failing(condition, message, 1)), "--relinks", 24)
    assert (done.returncode, findings(report)) == (0, [])
    assert report["cases"][0]["coverage"]["not_applied"][name] == message


def test_each_flavour_proves_its_own_refusals(tmp_path, check):
    linker = scripted(
        tmp_path,
        """case $* in --other*--mapped*) echo 'no --mapped' >&2; exit 1;; esac
        arguments=$(echo " $*" | sed 's/ --other//; s/ --mapped//')
        link""",
    )
    ways = 'backings = ["--mapped"]\n'
    config = (
        f'[[linker]]\nkind = "two"\nversion = "^GNU ld"\n{ways}'
        f'[[linker.flavors]]\nkind = "two"\nversion = ""\nprefix = "--other"\n{ways}'
    )
    spec = SPEC.replace('"a.o -o out"', '["a.o -o out", "--other a.o -o second"]')
    done, report = check(linker, "--relinks", 12, spec=spec, config=config)
    assert (done.returncode, findings(report)) == (0, [])
    assert report["cases"][0]["coverage"]["not_applied"]["backing=--mapped"] == "no --mapped"


def test_a_linker_that_takes_no_thread_flag_at_all(tmp_path, check):
    linker = tmp_path / "unknown-ld"
    linker.write_text(
        '#!/bin/sh\ncase "$*" in --version) exit;; *--threads*) echo nein >&2; exit 3;; esac\n'
        f'exec {need("ld.bfd")} "$@"\n'
    )
    linker.chmod(0o755)
    done, report = check(linker, "--relinks", 6)
    assert (done.returncode, report["cases"][0]["coverage"]["not_applied"]["threads"]) == (
        0,
        "nein",
    )


def test_a_baseline_that_needs_a_newer_library(tmp_path, check):
    sources = {"new.c": "int f() { return 0; }", "ld.c": "int f(); int main() { return f(); }"}
    write_files(tmp_path, {**sources, "new": "GLIBC_2.43 { f; };", "old": "GLIBC_2.1 { f; };"})
    library = "-shared -fPIC new.c -o libnew.so -Wl,--version-script="
    for line in (library + "new", f"ld.c -L. -lnew -Wl,-rpath={tmp_path} -o ld", library + "old"):
        subprocess.run([need("cc"), *line.split()], cwd=tmp_path, check=True)
    done, _ = check(need("ld.bfd"), "--baseline", "./ld")
    assert done.returncode == 2
    assert "GLIBC_2.43" in done.stderr


def test_a_baseline_that_links_nothing(check):
    done, _ = check(need("ld.bfd"), "--baseline", "false")
    assert done.returncode == 2
    assert "cannot link anything" in done.stderr


@pytest.mark.parametrize(("new", "status"), [("exit 1", "skipped"), ("kill -SEGV $$", "failed")])
def test_a_baseline_excuses_only_the_same_failure(tmp_path, check, new, status):
    old = scripted(tmp_path, "exit 1", name="old-ld")
    assert check(scripted(tmp_path, new), "--baseline", old)[1]["cases"][0]["status"] == status


def test_a_refused_thread_flag_is_dropped_in_a_workers_later_cases_too(tmp_path):
    source, linker = ROOT / "tests/github/stamping.c", tmp_path / "my-ld"
    subprocess.run([need("cc"), "-pthread", source, "-o", linker], check=True)
    for name in ("first", "second"):
        small_case(tmp_path / "cases" / name)
    options = ("--fixtures", "cases", "--jobs", 1, "--relinks", 4)
    done = linkdet("run", "--linker", linker, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stdout

"""A broken linker or machine gets a clear message, leaves nothing behind, and loses no finding."""

import os
import signal
import subprocess
import sys
import time

import pytest

from planting import PROFILE, SPEC, check, findings, planted, scripted, small_case
from support import linkdet, missing, need, read_report, write_files


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert processes_in(folder) == []
    assert list(folder.iterdir()) == []


def processes_in(folder):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            found += [pid] * os.readlink(f"/proc/{pid}/cwd").startswith(str(folder))
        except OSError:
            continue
    return found


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("sleep 600", 1, "the linker hangs"),
        ("yes >&2", 1, "printed more than 512 MiB"),
        ("exit 0", 2, "wrote no output"),
        ("echo map > out.map", 2, "wrote no output"),
        (": > out", 2, "wrote no output"),
        ("link; echo >> a.o", 1, "changed its input a.o"),
        ("link; rm a.o", 1, "deleted its input a.o"),
        ("ln -sf /etc/passwd out", 1, "a symbolic link"),
        ("rm -f out; mkfifo out", 1, "a FIFO"),
        ("kill -SEGV $$", 1, "SIGSEGV"),
        ("echo 'Assertion x failed.' >&2", 1, "crashed, though it exited with status 0"),
        # Sparse, so that the limit is reached without filling the disk.
        ("exec dd if=/dev/zero of=out bs=1M seek=4000 conv=notrunc", 1, "past the size limit"),
    ],
)
def test_a_broken_linker(tmp_path, body, status, words):
    spec = SPEC + f"timeout = {1 if 'sleep' in body else 60}\n"
    done, report = check(tmp_path, scripted(tmp_path, body), spec=spec)
    assert done.returncode == status
    assert words in report["cases"][0]["reason"]
    assert words in done.stdout


def test_a_linker_that_forks_and_lingers_is_tested_and_cleaned_up(tmp_path):
    linker = scripted(tmp_path, "link; setsid sleep 600 &")
    assert check(tmp_path, linker, "--relinks", 3)[0].returncode == 0


def test_a_linker_that_lacks_a_library(tmp_path):
    write_files(
        tmp_path, {"gone.c": "int gone;", "ld.c": "extern int gone; int main() { return gone; }"}
    )
    for line in ("-shared -fPIC gone.c -o libgone.so", "ld.c -L. -lgone -o ld"):
        subprocess.run([need("cc"), *line.split()], cwd=tmp_path, check=True)
    done, report = check(tmp_path, "./ld")
    assert (done.returncode, report["verdict"]) == (2, "error")
    assert "libgone.so" in done.stderr


def test_a_full_disk_is_no_finding(tmp_path, scratch):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        missing("the right to mount a small disk")
    small_case(tmp_path / "small", SPEC.replace('"as a.s', '"echo .zero 3000000 >> a.s; as a.s'))
    script = 'mount -t tmpfs -o size=8m tmpfs "$TMPDIR" && "$@"; echo "left: $(ls "$TMPDIR")"'
    command = [sys.executable, "-m", "linkdet", "run", "--linker=ld.bfd", "--fixtures=small"]
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "sh", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    report = read_report(tmp_path / "linkdet-out")
    assert (report["verdict"], findings(report)) == ("error", [])
    assert "no space left" in done.stderr.lower()
    assert done.stdout.endswith("left: \n")


def stuck_run(folder):
    """Start a run whose first case has a finding, and whose second never ends."""
    small_case(folder / "cases/a")
    small_case(folder / "cases/b", SPEC + 'timeout = 600\nenv.STUCK = "1"\n')
    stuck = f'fopen("{folder}/stuck", "w") && sleep(600)'
    linker = planted(folder, f'getenv("STUCK") ? {stuck} : mapped')
    (folder / "linkdet.toml").write_text(PROFILE)
    args = ["run", "--linker", linker, "--fixtures", "cases", "--jobs", "1"]
    run = subprocess.Popen(
        [sys.executable, "-m", "linkdet", *args],
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    wait_for((folder / "stuck").exists)
    return run, args


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM)],
)
def test_an_interrupted_run_keeps_its_findings(tmp_path, send, number):
    run, _ = stuck_run(tmp_path)
    send(run.pid, number)
    assert f"interrupted by {number.name}" in run.communicate(timeout=60)[1]
    report = read_report(tmp_path / "linkdet-out")
    assert (run.returncode, report["verdict"]) == (2, "error")
    assert [finding["triggers"] for finding in findings(report)] == [["backing"]]
    assert findings(report)[0]["bundle"] and "memory" not in report["cases"][1]["reason"]


def test_after_sigkill_the_report_is_no_pass_and_the_next_run_works(tmp_path, scratch):
    run, args = stuck_run(tmp_path)
    run.kill()
    run.communicate(timeout=60)
    report = read_report(tmp_path / "linkdet-out")
    assert (report["verdict"], len(findings(report))) == ("error", 1)
    wait_for(lambda: not (processes_in(scratch) or any(scratch.iterdir())))
    assert linkdet(*args, "--only", "a", cwd=tmp_path).returncode == 1


def test_an_out_folder_that_another_run_holds_is_refused(tmp_path):
    run, args = stuck_run(tmp_path)
    done = linkdet(*args, cwd=tmp_path)
    run.terminate()
    run.communicate(timeout=60)
    assert done.returncode == 2
    assert "another run is writing" in done.stderr


@pytest.mark.parametrize(
    ("out", "words"),
    [("mine", "not linkdet's"), ("mine/report.json", "is a file"), ("/proc/sys", "read-only")],
)
def test_an_out_folder_that_cannot_be_used(tmp_path, out, words):
    write_files(tmp_path, {"mine/report.json": "my own"})
    done = linkdet("run", "--linker", "ld.bfd", "--out", out, cwd=tmp_path)
    assert done.returncode == 2
    assert words in done.stderr
    assert (tmp_path / "mine/report.json").read_text() == "my own"


def test_a_later_run_removes_only_what_linkdet_wrote(tmp_path):
    bundle = findings(check(tmp_path, planted(tmp_path, "mapped"))[1])[0]["bundle"]
    mine = {"notes.txt": "mine", f"{bundle}/case/notes.txt": "mine", "findings/own/a": "mine"}
    out = write_files(tmp_path / "linkdet-out", mine)
    assert check(tmp_path, need("ld.bfd"))[0].returncode == 0
    left = {str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()}
    assert left == {*mine, "report.json", "report.html", "junit.xml"}


def test_a_run_that_tests_nothing_keeps_the_earlier_bundles(tmp_path):
    bundle = f"linkdet-out/{findings(check(tmp_path, planted(tmp_path, 'mapped'))[1])[0]['bundle']}"
    write_files(tmp_path, {"broken/test.toml": "link = ["})
    for args, words in (
        (["--linker=no-such-ld"], "no such linker"),
        (["--linker=ld.bfd", "--only=c-pi"], "did you mean `c-pie`"),
        (["--linker=ld.bfd", "--fixtures=broken"], "test.toml"),
        (["--linker=ld.bfd", f"--fixtures={bundle}/case"], "would replace"),
    ):
        done = linkdet("run", *args, cwd=tmp_path)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
        assert read_report(tmp_path / "linkdet-out")["verdict"] == "error"
        assert (tmp_path / bundle / "finding.json").exists()
    check(tmp_path, need("ld.bfd"), "--relinks", 1)
    assert "no such bundle" in linkdet("replay", bundle, cwd=tmp_path).stderr


def test_two_runs_share_a_new_cache(tmp_path):
    command = [sys.executable, "-m", "linkdet", "run", "--linker=ld.bfd", "--only=c-pie"]
    env = {**os.environ, "LINKDET_CACHE": str(tmp_path / "cache")}
    runs = [subprocess.Popen([*command, f"--out={n}"], cwd=tmp_path, env=env) for n in "ab"]
    assert [run.wait(timeout=200) for run in runs] == [0, 0]
    keys = {entry.name.partition("-")[0] for entry in (tmp_path / "cache/inputs").iterdir()}
    assert len(keys) == 1


def test_the_linker_sees_no_token_and_cannot_command_a_ci_runner(tmp_path):
    body = 'env >&2; echo "::error::forged" >&2; printf "\\033[2J##[error]\\n" >&2; exit 1'
    done, report = check(tmp_path, scripted(tmp_path, body), env={"GITHUB_TOKEN": "hunter2"})
    assert "forged" in done.stdout
    assert "hunter2" not in done.stdout + str(report)
    assert not any(line.lstrip().startswith("::") for line in done.stdout.splitlines())
    assert "##[" not in done.stdout
    assert "\033" not in done.stdout

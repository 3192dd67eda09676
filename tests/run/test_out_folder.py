"""A run replaces what an earlier one wrote, and nothing else."""

import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from linkdet.report.load import load_report
from linkdet.report.merge import save
from linkdet.run.out_folder import open_out
from linkdet.system.errors import LinkdetError
from planting import SPEC, small_case
from support import ROOT, linkdet, missing, write_files

STORED = sorted((ROOT / "tests/stored").glob("out-*"))
REPORT = load_report(STORED[-1])
REPORTS = {"report.json", "report.html", "junit.xml"}
RANDOM_ID = SPEC.replace("-o out", "--build-id=uuid -o out")


def run_into(path, *bundles):
    with open_out(path) as out:
        for name in bundles:
            draft = write_files(path.with_name("draft"), {"case/a": "1", "repro.sh": "2"})
            out.add_bundle(draft, name, 2)
            shutil.rmtree(draft)
        out.write(REPORT)
    return path


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", sorted(REPORTS))
@pytest.mark.parametrize("edit", [lambda _: b"mine", lambda old: old + b"<!-- mine -->"])
@pytest.mark.parametrize("stored", [None, *STORED])
def test_a_foreign_or_edited_report_stays(tmp_path, stored, edit, name):
    out = shutil.copytree(stored, tmp_path / "out") if stored else run_into(tmp_path / "out")
    (out / name).write_bytes(mine := edit((out / name).read_bytes()))
    with pytest.raises(LinkdetError, match=f"{name} is not linkdet's"):
        run_into(out)
    assert (out / name).read_bytes() == mine and files_in(out) >= REPORTS


@pytest.mark.parametrize("name", ["report.json", "junit.xml"])
def test_a_merged_report_replaces_only_its_like(tmp_path, name):
    save(REPORT, run_into(tmp_path / "out"))
    write_files(tmp_path, {name: "mine"})
    with pytest.raises(LinkdetError, match="not linkdet's"):
        save(REPORT, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_an_edited_file_and_a_copy_of_a_bundle_stay(tmp_path):
    out = run_into(tmp_path / "out", "a")
    copy = files_in(shutil.copytree(out / "findings/a-1", out / "findings/kept-1"))
    (out / "findings/a-1/repro.sh").write_text("3")
    left = files_in(run_into(out)) - REPORTS
    assert left == {"findings/a-1/repro.sh", *(f"findings/kept-1/{name}" for name in copy)}


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_the_folder_of_an_earlier_release_needs_no_cleaning(tmp_path, stored):
    out = shutil.copytree(stored, tmp_path / "out")
    for path in out.rglob("*"):
        os.utime(path, (0, 0))
    (out / (edited := "findings/random-id-1/repro.sh")).write_text("mine")
    assert files_in(run_into(out)) == {*REPORTS, edited}


def test_sigkill_at_any_step_does_not_block_the_next_run(tmp_path):
    out = run_into(tmp_path / "out", "a")

    def die_at(step):
        changes = ("os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir")
        left = itertools.count(step, -1)
        sys.addaudithook(
            lambda event, _: event not in changes or next(left) or os.kill(os.getpid(), 9)
        )

    for step in itertools.count():
        if not (child := os.fork()):
            try:
                die_at(step)
                run_into(out, "a")
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        assert [path.name for path in run_into(out, "a").glob("findings/*/case")] == ["case"]
        if status != signal.SIGKILL:
            break
    assert step > 20


@pytest.mark.parametrize("out", ["linkdet-out", "."])
def test_a_case_does_not_take_in_the_out_folder_or_the_cache(tmp_path, out):
    only_the_case = "test $(find . -type f | wc -l) = 2 && as a.s"
    small_case(tmp_path, RANDOM_ID.replace("as a.s", only_the_case))
    words = ("run", "--linker", "ld.bfd", "--fixtures", ".", "--relinks", 1, "--out", out)
    listings = []
    for _ in range(2):
        assert linkdet(*words, cwd=tmp_path).returncode == 1
        listings.append(files_in(tmp_path))
        for entry in os.scandir(os.environ["LINKDET_CACHE"]):
            if entry.name.startswith("native-"):
                shutil.copytree(entry, tmp_path / "cache" / entry.name, dirs_exist_ok=True)
    assert {name for name in listings[1] if not name.startswith("cache/")} == listings[0]


def test_a_full_disk_is_named(tmp_path):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        missing("the right to mount a small disk")
    small_case(tmp_path / "small")
    script = 'mkdir out && mount -t tmpfs -o size=12k tmpfs out && exec "$@" --out out'
    command = [sys.executable, "-m", "linkdet", "run", "--linker=ld.bfd", "--fixtures=small"]
    words = ["unshare", "--mount", "sh", "-c", script, "sh", *command, "--relinks=1"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert f"no space left on the disk that holds {tmp_path}/out" in done.stderr

"""A saved link changes nothing outside its folder, whatever it is told to do."""

import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from linkdet.system import landlock
from planting import PROFILE, SOURCE, findings, scripted
from support import linkdet, missing, need, read_report, write_files

PROGRAMS = Path(__file__).with_name("programs")
CALLS = {"Landlock": 444, "ptrace": 101 if platform.machine() == "x86_64" else 117}
FILES = "written appended mode time open cut removed moved replaced shared"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    meddler = [PROGRAMS / "meddler.c", f"-DLINKER={json.dumps(need('ld.bfd'))}"]
    builds = {"dynamic": meddler, "static": [*meddler, "-static"]}
    for name, words in {**builds, "without": [PROGRAMS / "without.c"]}.items():
        subprocess.run([need("cc"), *words, "-o", folder / name], check=True)
    return folder


def state_of(folder):
    found = {path: path.lstat() for path in [folder, *folder.rglob("*")]}
    return {path: (each.st_mode, each.st_size, each.st_ctime_ns) for path, each in found.items()}


@pytest.fixture
def dist(tmp_path):
    """The old build's folder. Every test that uses it must leave it as it was."""
    folder = write_files(tmp_path / "dist", dict.fromkeys(FILES.split(), "MINE\n"))
    (folder / "empty").mkdir()
    before = state_of(folder)
    yield folder
    assert state_of(folder) == before


@pytest.fixture
def run(tmp_path, programs):
    def run(linker, options, *more, lacking=()):
        if "Landlock" not in lacking and not landlock.is_available():
            missing("Landlock")
        spec = f'captured_from = "planted"\ncwd = "root"\nlink = "a.o -o out {options}"\n'
        case = write_files(tmp_path / "saved", {"test.toml": spec, "root/a.s": SOURCE})
        subprocess.run([need("as"), "a.s", "-o", "a.o"], cwd=case / "root", check=True)
        (tmp_path / "linkdet.toml").write_text(PROFILE.replace("backings", "# backings"))
        command = [word for name in lacking for word in (programs / "without", str(CALLS[name]))]
        command += [sys.executable, "-m", "linkdet", "run", "--linker", linker, "--fixtures", case]
        # The meddler takes no old files in its way.
        command += ["--relinks=6", "--vary=-stale-output"]
        done = subprocess.run([*command, *more], cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done, read_report(tmp_path / "linkdet-out")

    return run


def status_of(report):
    return report["cases"][0]["status"]


@pytest.mark.parametrize("lacking", [(), ("Landlock",)], ids=["Landlock", "no Landlock"])
@pytest.mark.parametrize("kind", ["dynamic", "static"])
def test_every_kind_of_change_goes_to_a_stand_in(run, programs, dist, kind, lacking):
    done, report = run(programs / kind, f"--meddle=always,{dist}", lacking=lacking)
    assert (done.returncode, status_of(report)) == (0, "deterministic"), done.stdout


@pytest.mark.parametrize(
    ("kind", "lacking"), [("dynamic", []), ("dynamic", ["Landlock"]), ("static", ["Landlock"])]
)
def test_a_file_that_only_later_links_write_is_a_finding(run, programs, dist, kind, lacking):
    done, report = run(programs / kind, f"--meddle=threads,{dist}", lacking=lacking)
    assert done.returncode == 1, done.stdout
    assert f"{dist}/new/file" in {each["output"] for each in findings(report)}
    assert "crash" not in {each["kind"] for each in findings(report)}


@pytest.mark.parametrize("option", ["--meddle=differs,{}", "-Map={}/written"])
def test_a_stand_in_is_compared_and_its_bundle_shows_it(run, programs, dist, tmp_path, option):
    done, report = run(programs / "dynamic", option.format(dist))
    (finding,) = findings(report)
    assert (done.returncode, finding["output"]) == (1, f"{dist}/written"), done.stdout
    bundle = tmp_path / "linkdet-out" / finding["bundle"]
    copies = [path.read_text() for path in bundle.rglob("written")]
    assert copies
    assert "MINE" not in "".join(copies)
    assert linkdet("replay", bundle).returncode == 1
    assert subprocess.run(["sh", bundle / "repro.sh"]).returncode == 1
    if "Map" not in option:
        assert linkdet("reduce", bundle, "--out", tmp_path / "small").returncode == 0


def test_an_imported_link_leaves_its_old_indexes_alone(tmp_path):
    write_files(tmp_path, {"f.c": "int start(void) { return 1; }", "dist/kept": ""})
    subprocess.run([need("clang"), "-flto=thin", "-c", "f.c"], cwd=tmp_path, check=True)
    options = ["--thinlto-index-only", f"--thinlto-prefix-replace=;{tmp_path}/dist/"]
    link = [need("ld.lld-22"), "f.o", "-e", "start", "-o", "f", *options, "--reproduce=f.tar"]
    subprocess.run(link, cwd=tmp_path, check=True)
    assert linkdet("import", "f.tar", "--out", "cases", cwd=tmp_path).returncode == 0
    before = state_of(tmp_path / "dist")
    done = linkdet("run", "--linker", link[0], "--fixtures", "cases", "--relinks=4", cwd=tmp_path)
    assert (done.returncode, state_of(tmp_path / "dist")) == (0, before), done.stdout


def test_a_reduced_link_does_not_climb_out_of_its_flat_folder(tmp_path):
    old = write_files(tmp_path / "old", {"written": "MINE"})
    climb = "../" * 12 + str(old)[1:]
    build = "root" + "/deep" * 12
    spec = f'cwd = "{build}"\nlink = "a.o -o out --side={climb}/written"\n'
    files = {"test.toml": spec, f"{build}/a.s": SOURCE, f"root{old}/kept": ""}
    case = write_files(tmp_path / "saved", files)
    subprocess.run([need("as"), "a.s", "-o", "a.o"], cwd=case / build, check=True)
    body = """$ld ${arguments%%--side*} || exit
        for word; do case $word in --side=*) echo > "${word#*=}"; pwd -P >> out;; esac; done"""
    linker = scripted(tmp_path, body)
    linkdet("run", "--linker", linker, "--fixtures", case, "--relinks=6", cwd=tmp_path)
    (finding,) = findings(read_report(tmp_path / "linkdet-out"))
    done = linkdet("reduce", f"linkdet-out/{finding['bundle']}", "--out", "small", cwd=tmp_path)
    assert (done.returncode, (old / "written").read_text()) == (0, "MINE"), done.stderr


def test_the_baseline_is_confined_too(run, programs, dist):
    baseline = f"--baseline={programs / 'static'}"
    done, report = run(programs / "dynamic", f"--meddle=differs,{dist}", baseline)
    assert done.returncode == 0, done.stdout
    assert [each["output"] for each in findings(report)] == [f"{dist}/written"]


def test_the_linkers_own_counters_go_on_counting(run, tmp_path):
    body = f"""
        echo "$$" >> {tmp_path}/logs/all
        other=$(($(cat {tmp_path}/count 2> /dev/null || echo 0) + 1))
        echo $other > {tmp_path}/count
        case $* in *a.o*) [ $other -gt 4 ] && arguments="$arguments -s";; esac; link"""
    (tmp_path / "logs").mkdir()
    linker = scripted(tmp_path, body)
    done, report = run(linker, "", "--relinks=8")
    assert {each["output"] for each in findings(report)} == {"out"}, done.stdout
    assert len(Path(f"{linker}.calls").read_text()) >= report["cases"][0]["links"]


@pytest.mark.parametrize(
    ("lacking", "option", "reason"),
    [
        (["ptrace"], "", None),
        (["ptrace"], "--meddle=always,{}", "it changes files outside its folder"),
        (["ptrace", "Landlock"], "--meddle=always,{}", "this kernel has no Landlock"),
    ],
)
def test_without_ptrace_the_case_says_why(run, programs, dist, lacking, option, reason):
    _, report = run(programs / "dynamic", option.format(dist), "--relinks=2", lacking=lacking)
    assert status_of(report) == ("skipped" if reason else "deterministic")
    assert not reason or reason in report["cases"][0]["reason"]


def test_a_linker_that_uses_ptrace_itself_is_tested_all_the_same(run, programs):
    done, report = run(programs / "dynamic", "--meddle=traces,nowhere")
    assert (done.returncode, status_of(report)) == (0, "deterministic"), done.stdout


def test_landlock_alone_stops_a_static_linker(run, programs, dist):
    _, report = run(programs / "static", f"--meddle=differs,{dist}", lacking=["ptrace"])
    assert status_of(report) == "skipped"


def test_a_case_that_was_written_by_hand_is_not_confined(check, tmp_path):
    spec = f'compile = "as a.s -o a.o"\nlink = "a.o -o out -Map={tmp_path}/map"\n'
    check(need("ld.bfd"), "--relinks=2", spec=spec)
    assert "Linker script" in (tmp_path / "map").read_text()


def test_the_bundle_of_ones_own_case_is_not_confined(check, tmp_path):
    linker = scripted(tmp_path, f"link; printf %08d $$ >> out; : > {tmp_path}/called")
    (finding,) = findings(check(linker, "--relinks=2")[1])
    (tmp_path / "called").unlink()
    assert linkdet("replay", tmp_path / "linkdet-out" / finding["bundle"]).returncode == 1
    assert (tmp_path / "called").exists()

"""Finding a planted race with the scheduler, naming its line, and showing it again."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from linkdet.conditions.catalogue import BUILT_IN
from linkdet.native.schedules import SUPPORTED
from linkdet.report.faults import RACE_CONDITIONS
from planting import check, findings
from support import ROOT, linkdet, need, read_report, write_files

SOURCE = Path(__file__).with_name("racing_linker.c")
ONLY_RACES = "--vary=" + ",".join(f"-{c.name}" for c in BUILT_IN if c.name not in RACE_CONDITIONS)
pytestmark = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


def racing(folder, work, *flags, name="planted-ld"):
    macros = [f"-DWORK={work}", f"-DLINKER={json.dumps(need('ld.bfd'))}"]
    command = [need("cc"), "-O1", "-g", "-pthread", *flags, *macros, SOURCE, "-o", folder / name]
    subprocess.run(command, check=True)
    return folder / name


def run(folder, linker, *args):
    done, report = check(folder, linker, "--relinks", 24, ONLY_RACES, *args)
    return done, report, findings(report)


def line_of(comment):
    return next(n for n, line in enumerate(SOURCE.read_text().split("\n"), 1) if comment in line)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The folder of a run that found the race in `append`, its finding and its bundle."""
    folder = tmp_path_factory.mktemp("race")
    finding = run(folder, racing(folder, "append"))[2][0]
    return folder, finding, folder / "linkdet-out" / finding["bundle"]


def test_a_race_on_order_is_named_at_its_lock(found):
    _, finding, _ = found
    first, second, *_ = finding["source"]["raced"]
    assert (first["function"], first["line"]) == ("append", line_of("append races"))
    assert (Path(first["file"]).name, second["function"]) == (SOURCE.name, "take_items")
    assert (finding["exact"], finding["triggers"]) == (True, ["threads"])


def test_a_race_between_two_instructions_is_named_at_its_store(tmp_path):
    done, _, (finding,) = run(tmp_path, racing(tmp_path, "elect", "-static"), "--relinks", 60)
    first = finding["source"]["raced"][0]
    assert (done.returncode, finding["exact"]) == (1, True)
    assert (first["function"], first["line"]) == ("elect", line_of("elect races"))


def test_threads_that_do_not_race_raise_nothing(tmp_path):
    done, report, seen = run(tmp_path, racing(tmp_path, "place"))
    assert (done.returncode, seen) == (0, [])
    assert report["cases"][0]["coverage"]["race_links"]["the scheduler"] >= 7


def test_a_linker_that_no_schedule_can_run_is_red_only_if_that_is_new(tmp_path):
    linker = racing(tmp_path, "fail_under_scheduler")
    assert (
        run(tmp_path, linker, "--baseline", racing(tmp_path, "place", name="old"))[0].returncode
        == 1
    )
    done, report, seen = run(tmp_path, linker)
    assert (done.returncode, seen) == (0, [])
    assert "SIGABRT" in report["cases"][0]["coverage"]["not_applied"]["schedule=the scheduler"]


def test_a_fault_that_comes_by_chance_names_no_line_and_is_not_exact(tmp_path):
    done, _, seen = run(tmp_path, racing(tmp_path, "by_chance"), "--relinks", 40)
    assert done.returncode == 1
    assert not any(each["exact"] or (each["source"] or {}).get("raced") for each in seen)


@pytest.mark.parametrize(
    ("work", "key"),
    [("crash", "crash:SIGABRT"), ("fail", "crash:exit-1"), ("deadlock", "crash:hang")],
)
def test_a_failure_that_only_some_schedules_show_is_a_finding(tmp_path, seed, work, key):
    done, _, (crash,) = run(tmp_path, racing(tmp_path, f"{work}_on_order"), "--seed", seed)
    assert crash["key"] == key
    assert (done.returncode, crash["exact"]) == (1, True)
    bundle = tmp_path / "linkdet-out" / crash["bundle"]
    assert "1 of 1 with" in linkdet("replay", bundle).stdout
    script = subprocess.run(["sh", bundle / "repro.sh"], capture_output=True, text=True)
    assert (script.returncode, script.stdout) == (1, "the link under the schedule fails\n")


def test_switching_the_condition_off_leaves_the_scheduler_out(tmp_path):
    _, report, seen = run(tmp_path, racing(tmp_path, "append"), "--vary=-schedule")
    assert "the scheduler" not in report["cases"][0]["coverage"]["race_links"]
    assert not any(finding["exact"] for finding in seen)


def test_replay_shows_it_on_the_first_link_and_on_every_link(found):
    assert "1 of 1 with" in linkdet("replay", found[2]).stdout
    done = linkdet("replay", found[2], "--relinks", 20)
    assert (done.returncode, "20 of 20 with" in done.stdout) == (1, True)


def test_the_script_links_under_the_schedule(found):
    done = subprocess.run(["sh", found[2] / "repro.sh"], capture_output=True, text=True)
    assert (done.returncode, "under the schedule differs" in done.stdout) == (1, True)


def test_a_rebuilt_linker_is_paused_in_the_same_function(found, tmp_path):
    done = linkdet("replay", found[2], "--linker", racing(tmp_path, "append", "-DREBUILT", "-O0"))
    assert (done.returncode, "1 of 1 with" in done.stdout) == (1, True)


def test_gone_is_said_only_after_many_links(found, tmp_path):
    done = linkdet("replay", found[2], "--linker", racing(tmp_path, "place"))
    assert done.returncode == 0
    assert max(map(int, re.findall(r"0 of (\d+)", done.stdout))) >= 60


def test_debug_leaves_the_linker_where_gdb_finds_the_race(found):
    command = [sys.executable, "-m", "linkdet", "replay", "--debug", found[2]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as replay:
        try:
            said = next(line for line in replay.stdout if "is stopped" in line)
            process, thread = re.findall(r"\d+", said)
            gdb = [need("gdb"), "-batch", "-nx", "-p", process, "-ex", "thread apply all bt"]
            shown = subprocess.run(gdb, capture_output=True, text=True)
        finally:
            replay.send_signal(signal.SIGINT)
    if "Operation not permitted" not in shown.stderr:  # Yama lets only root attach
        stack = shown.stdout.rpartition(f"LWP {thread})")[2].partition("\n\n")[0]
        assert f"racing_linker.c:{line_of('append races')}" in stack
    assert not Path(f"/proc/{process}/exe").exists()


def test_the_baseline_excuses_only_a_race_that_it_has(tmp_path):
    new, fixed = racing(tmp_path, "elect"), racing(tmp_path, "place", name="fixed-ld")
    old = racing(tmp_path, "elect", "-DREBUILT", name="old-ld")
    assert run(tmp_path, new, "--baseline", old)[0].returncode == 0
    assert run(tmp_path, new, "--baseline", fixed)[0].returncode == 1


def test_reduce_keeps_a_race_that_only_the_scheduler_shows(found, tmp_path):
    done = linkdet("reduce", found[2], "--out", tmp_path / "reduced")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "reduced" / "test.toml").is_file()


# With seed 0 no early schedule shows the race. With seed 1 the first that does also has a pause.
@pytest.mark.parametrize("seed", [0, 1])
def test_a_race_that_needs_a_seed_is_exact_in_a_linker_that_forks(tmp_path, seed):
    linker = racing(tmp_path, "on_start_order", "-DRELAYED")
    (finding,) = run(tmp_path, linker, "--seed", seed)[2]
    assert (finding["exact"], finding["source"]["raced"][0]["function"]) == (True, "starts_at_once")


def test_a_race_is_traced_in_a_linker_that_no_flag_holds_to_one_thread(tmp_path):
    source = (ROOT / "tests/github/small_linker/ld.c").read_text()
    race = "static _Atomic long next; long slot = next++;"
    spec = 'compile = "as a.s -o a.o; as b.s -o b.o"\nlink = "-r a.o b.o -o out"\n'
    files = {"c/a.s": "a: .long 1\n", "c/b.s": "b: .long 2\n", "c/test.toml": spec}
    write_files(tmp_path, {"ld.c": source.replace("long slot = index;", race), **files})
    subprocess.run([need("cc"), "-g1", "-pthread", "ld.c", "-o", "ld"], cwd=tmp_path, check=True)
    linkdet("run", "--linker", "./ld", "--fixtures", "c", "--relinks", 24, cwd=tmp_path)
    (finding,) = read_report(tmp_path / "linkdet-out")["cases"][0]["findings"]
    assert finding["exact"] and finding["source"]["raced"][0]["function"] == "check_object"

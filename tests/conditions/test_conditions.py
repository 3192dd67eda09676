"""Each condition reveals the fault that was planted for it, and takes the blame alone."""

import os
import time

import pytest

from planting import SPEC, check, findings, planted, scripted
from support import need

FAULTS = {
    "threads": "threads > 1",
    "cpus": f"cpus() > {os.cpu_count()}",
    "schedule": "loses_race()",
    "backing": "mapped",
    "stale-output": "had_output",
    "heap": "unset_memory()",
    "clock": f"time(0) > {int(time.time()) + 365 * 86400}L",
    "machine": 'getenv("TZ") != 0',
    "directory": '!strstr(getcwd(0, 0), "/stage/")',
    "mtime": "input_time() < 1500000000",
}


def only_finding(done, report):
    assert done.returncode == 1, done.stdout + done.stderr
    assert report["verdict"] == "divergent"
    (finding,) = findings(report)
    return finding


@pytest.mark.parametrize("condition", FAULTS)
def test_a_planted_fault_is_blamed_on_its_condition(tmp_path, condition):
    finding = only_finding(*check(tmp_path, planted(tmp_path, FAULTS[condition])))
    assert finding["triggers"] == [condition]
    assert (finding["cause"]["section"], finding["cause"]["symbol"]) == (".data", "slot")
    bundle = tmp_path / "linkdet-out" / finding["bundle"]
    assert (bundle / "reference/out").read_bytes().index(b"SLOT") + 3 == finding["offset"]
    control, varied = finding["evidence"][:2]
    assert control["hits"] == 0 < varied["hits"]


@pytest.mark.parametrize("condition", ["schedule", "cpus", "clock"])
def test_a_static_linker_is_reached_from_outside(tmp_path, condition):
    done, report = check(tmp_path, planted(tmp_path, FAULTS[condition], "-static"))
    assert only_finding(done, report)["triggers"] == [condition]
    assert "statically" in report["cases"][0]["coverage"]["not_applied"]["heap"]


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_a_healthy_linker_passes_and_the_pass_says_what_it_is_worth(tmp_path, flags):
    done, report = check(tmp_path, planted(tmp_path, "0", *flags), "--relinks", 30, "--verbose")
    assert (done.returncode, findings(report)) == (0, [])
    coverage = report["cases"][0]["coverage"]
    assert coverage["relinks"] == 30
    assert FAULTS.keys() - {"heap"} <= coverage["conditions"].keys()
    assert "30 relinks under" in done.stdout
    assert "ran beside another thread" in done.stdout


def test_a_condition_can_be_switched_off(tmp_path):
    done, report = check(
        tmp_path, planted(tmp_path, "mapped"), "--vary", "-backing", "--relinks", 24
    )
    assert done.returncode == 0
    assert "backing" not in report["cases"][0]["coverage"]["conditions"]


def test_a_difference_with_nothing_varied_is_blamed_on_repeat(tmp_path):
    assert only_finding(*check(tmp_path, planted(tmp_path, "every(2)")))["triggers"] == ["repeat"]


@pytest.mark.parametrize("seed", range(3))
def test_a_fault_in_one_link_of_four_blames_no_bystander(tmp_path, seed):
    linker = planted(tmp_path, "threads > 1 && every(4)")
    assert only_finding(*check(tmp_path, linker, "--seed", seed))["triggers"] == ["threads"]


def test_a_fault_that_needs_two_conditions_names_both(tmp_path):
    finding = only_finding(*check(tmp_path, planted(tmp_path, "threads > 1 && had_output")))
    assert finding["triggers"] == ["threads", "stale-output"]


def test_a_condition_of_the_users_own(tmp_path):
    config = '[[condition]]\nname = "prefetch"\nvalues = ["PREFETCH=1"]\n'
    linker = planted(tmp_path, 'getenv("PREFETCH") != 0')
    assert only_finding(*check(tmp_path, linker, config=config))["triggers"] == ["prefetch"]


def test_a_link_that_crashes_only_sometimes_is_a_finding(tmp_path):
    finding = only_finding(*check(tmp_path, planted(tmp_path, "mapped && (abort(), 0)")))
    assert (finding["kind"], finding["triggers"]) == ("crash", ["backing"])
    assert "SIGABRT" in finding["message"]


def test_a_link_that_hangs_only_sometimes_is_a_finding(tmp_path):
    linker = planted(tmp_path, "mapped && sleep(600)")
    spec = SPEC + "timeout = 3\n"
    finding = only_finding(*check(tmp_path, linker, "--vary", "-schedule", spec=spec))
    assert (finding["key"], finding["triggers"]) == ("crash:hang", ["backing"])


def test_differing_messages_are_a_warning_unless_configured(tmp_path):
    linker = planted(tmp_path, 'threads > 1 && puts("busy") < 0')
    done, report = check(tmp_path, linker, "--relinks", 24)
    assert done.returncode == 0
    assert [(f["kind"], f["level"]) for f in findings(report)] == [("messages", "warning")]
    assert check(tmp_path, linker, config='messages = "failure"\n')[0].returncode == 1


def test_every_differing_output_is_listed_even_one_that_no_flag_names(tmp_path):
    linker = scripted(tmp_path, 'link; echo "$TZ" > notes.txt; echo "$TZ" >> out')
    listed = {(f["output"], *f["triggers"]) for f in findings(check(tmp_path, linker)[1])}
    assert listed == {("out", "machine"), ("notes.txt", "machine")}


def test_a_linker_that_records_its_command_line_raises_nothing(tmp_path):
    done, report = check(tmp_path, scripted(tmp_path, 'link; echo "$@" >> out'))
    assert (done.returncode, findings(report)) == (0, [])


def test_a_random_build_id_gets_advice(tmp_path):
    spec = SPEC.replace("-o out", "--build-id=uuid -o out")
    assert "--build-id=sha1" in only_finding(*check(tmp_path, need("ld.bfd"), spec=spec))["advice"]


def test_a_fault_in_the_build_id_family_is_found(tmp_path):
    body = "link; case $arguments in *--no-keep-memory*--build-id*) echo >> out;; esac"
    finding = only_finding(*check(tmp_path, scripted(tmp_path, body)))
    assert finding["triggers"] == ["backing"]
    assert "only with --build-id=sha1 added" in finding["notes"]


def test_a_warning_that_mentions_threads_is_no_refusal_of_the_flag(tmp_path):
    linker = planted(
        tmp_path, 'fputs("no such symbol init_threads in threads.o", stderr), threads > 1'
    )
    done, report = check(tmp_path, linker)
    assert only_finding(done, report)["triggers"] == ["threads"]


def test_a_wrapper_that_clears_the_environment_hides_nothing(tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec env -i {planted(tmp_path, FAULTS["clock"])} "$@"\n')
    wrapper.chmod(0o755)
    assert only_finding(*check(tmp_path, wrapper))["triggers"] == ["clock"]

"""What differs from one machine to the next: each leak is found, and shown by repro.sh."""

import subprocess

import pytest

from linkdet.report.faults import MACHINE_PARTS, whole_conditions
from planting import SPEC, check, findings, planted, scripted
from support import linkdet, need, read_report

# what leaks: the fault, its condition or its part of `machine`, and the words of its evidence
LEAKS = {
    "host name": ('stamp("SLOT", hash(host_name()))', "host", "another host name"),
    "scandir": ('stamp("SLOT", scanned_order(0))', "inodes", "folders listed backwards"),
    "open files": ('stamp("SLOT", soft_limit(RLIMIT_NOFILE))', "limits", "limit on open files"),
    "stack": ('stamp("SLOT", soft_limit(RLIMIT_STACK))', "limits", "a larger stack"),
    "temporary": ('strcmp(basename(getenv("TMPDIR") ?: "tmp"), "tmp")', "environment", "TMPDIR"),
    "PWD": ('getenv("PWD") != 0', "variables", "PWD="),
    "terminal": ("isatty(2)", "system", "a terminal"),
    "hard links": ("input_status().st_nlink > 1", "metadata", "hard links"),
    "by ftw": ('status_by_ftw("a.o").st_nlink > 1', "metadata", "hard links"),
    "language": ('getenv("LANGUAGE") != 0', "language", "LANGUAGE=fr"),
    "path": ('stamp("SLOT", strlen(words[0]))', "linker-path", "the linker"),
    "own path": ('stamp("SLOT", own_path_length())', "linker-path", "the linker"),
    "resolved path": ('stamp("SLOT", resolved_path_length())', "linker-path", "the linker"),
    "name": ('strcmp(basename(words[0]), "planted-ld")', "linker-path", "another name"),
    "directory": ('stamp("SLOT", hash(getcwd(0, 0)))', "directory", "directory"),
    "its length": ('stamp("SLOT", strlen(getcwd(0, 0)))', "directory", "a longer name"),
    "its depth": ('stamp("SLOT", depth(getcwd(0, 0)))', "directory", "a deeper directory"),
    "order of times": ('is_newer("a.o", "b.o")', "mtime", "written in reverse"),
    "same size": (
        "old_size == size && *old_output == 127 && !had_slot()",
        "stale-output",
        "same size",
    ),
    "earlier output": ("had_slot()", "stale-output", "a real earlier output"),
    "stack garbage": ("unset_stack()", "heap", "a heap of"),
    "process id": ('stamp("SLOT", getpid())', "repeat", "nothing varied"),
}
THROUGH_THE_TRACER = ["host name", "own path"]
TWO_INPUTS = 'compile = ["as a.s -o a.o", "as /dev/null -o b.o"]\nlink = "a.o b.o -o out"\n'


@pytest.mark.parametrize(
    ("leak", "flags"),
    [*((leak, []) for leak in LEAKS), *((leak, ["-static"]) for leak in THROUGH_THE_TRACER)],
    ids=str,
)
def test_a_leak_is_blamed_on_its_condition(tmp_path, leak, flags):
    fault, condition, words = LEAKS[leak]
    linker = planted(tmp_path, fault, *flags)
    done, report = check(tmp_path, linker, "--relinks", 24, spec=TWO_INPUTS)
    (finding,) = findings(report)
    if condition in MACHINE_PARTS:
        assert words in finding["questions"][condition]
        assert f"trigger  machine ({condition}): " in done.stdout
    assert (done.returncode, finding["triggers"]) == (1, whole_conditions([condition]))
    assert any(words in tally["mix"] and tally["hits"] for tally in finding["evidence"])
    script = tmp_path / "linkdet-out" / finding["bundle"] / "repro.sh"
    assert subprocess.run(["sh", script], capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("leak", "config", "level"),
    [
        ("host name", '[[allow]]\ntrigger = "host"\nreason = "known"', "notice"),
        ("terminal", '[[allow]]\ntrigger = "host"\nreason = "known"', "failure"),
        ("terminal", '[[allow]]\ntrigger = "machine"\nreason = "known"', "notice"),
        ("earlier output", "suite = 1", "notice"),
    ],
)
def test_an_older_linkdet_toml_means_what_it_meant(tmp_path, leak, config, level):
    _, report = check(tmp_path, planted(tmp_path, LEAKS[leak][0]), "--relinks", 18, config=config)
    assert [each["level"] for each in findings(report)] == [level]


@pytest.mark.parametrize("way", ["status_by_ftw", "status_by_kernel"])
def test_a_file_has_one_status_however_the_linker_asks(tmp_path, way):
    fault = " || ".join(f'has_two_answers("{name}", {way}("{name}"))' for name in ("a.o", "out"))
    done, report = check(tmp_path, planted(tmp_path, fault), "--relinks", 12)
    assert (done.returncode, findings(report)) == (0, [])
    assert {"inodes", "clock", "heap"} <= report["cases"][0]["coverage"]["conditions"].keys()


def test_a_terminal_comes_with_a_wish_for_colours(tmp_path):
    fault = 'isatty(2) && getenv("TERM") && !getenv("NO_COLOR") && !getenv("CI")'
    _, report = check(tmp_path, planted(tmp_path, fault), "--relinks", 2)
    (finding,) = findings(report)
    assert finding["question_names"] == ["system:terminal", "variables:TERM"]


def test_a_linker_still_finds_each_entry(tmp_path):
    done, report = check(tmp_path, planted(tmp_path, "!lists_input()"), "--relinks", 24)
    assert (done.returncode, findings(report)) == (0, [])
    applied = report["cases"][0]["coverage"]["conditions"]
    assert {"machine", *MACHINE_PARTS, "linker-path"} <= applied.keys()


@pytest.mark.parametrize(("linker", "level"), [("ld.bfd", "notice"), ("ld.lld-22", "failure")])
def test_only_a_linker_that_has_translations_may_change_its_map(tmp_path, linker, level):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(
        f'#!/bin/sh\n{need(linker)} "$@" || exit\n[ ! -e map ] || echo "$LANGUAGE" >> map\n'
    )
    wrapper.chmod(0o755)
    spec = SPEC.replace("-o out", "-o out -Map=map")
    _, report = check(tmp_path, wrapper, "--relinks", 16, "--vary=-schedule", spec=spec)
    found = [(each["level"], each["output"], *each["questions"]) for each in findings(report)]
    assert found == [(level, "map", "language")]


def test_a_linker_that_refuses_another_name_passes_and_says_so(tmp_path):
    refusal = 'strcmp(basename(words[0]), "planted-ld") && (puts("unknown flavour"), exit(1), 0)'
    done, report = check(tmp_path, planted(tmp_path, refusal), "--relinks", 24)
    assert (done.returncode, findings(report)) == (0, [])
    not_applied = report["cases"][0]["coverage"]["not_applied"]
    assert not_applied["linker-path=another name for the linker"] == "unknown flavour"


def test_a_sorted_listing_stays_sorted(tmp_path):
    linker = planted(tmp_path, 'stamp("SLOT", scanned_order(alphasort))')
    done, report = check(tmp_path, linker, "--relinks", 24)
    assert (done.returncode, findings(report)) == (0, [])


def test_a_linker_that_becomes_the_user_it_was_shown_passes_and_says_so(tmp_path):
    refusal = '(setuid(getuid()) || access("out", W_OK)) && (puts("no access"), exit(1), 0)'
    done, report = check(tmp_path, planted(tmp_path, refusal), "--relinks", 24)
    assert (done.returncode, findings(report)) == (0, [])
    assert "host" in str(report["cases"][0]["coverage"]["not_applied"])


def test_a_script_keeps_its_path(tmp_path):
    done, report = check(tmp_path, scripted(tmp_path, "link"), "--relinks", 24)
    assert done.returncode == 0
    assert "is a script" in str(report["cases"][0]["coverage"]["not_applied"])


def test_a_message_may_start_with_the_linkers_path(tmp_path):
    spec = SPEC.replace("-o out", "-o out -e missing")
    done, report = check(tmp_path, need("ld.bfd"), "--relinks", 24, spec=spec)
    assert (done.returncode, findings(report)) == (0, [])
    assert "names the linker by the path" in str(report["cases"][0]["coverage"]["masks"])


@pytest.mark.parametrize(("output", "triggers"), [("map", []), ("out", [["linker-path"]])])
def test_only_a_list_of_files_may_show_where_the_linker_is_installed(tmp_path, output, triggers):
    linker = planted(tmp_path, f'lists_own_library("{output}")')
    spec = SPEC.replace("-o out", "-o out -Map=map")
    _, report = check(tmp_path, linker, "--relinks", 12, spec=spec)
    assert [each["triggers"] for each in findings(report)] == triggers
    assert ("lie beside it" in str(report["cases"][0]["coverage"]["masks"])) == (not triggers)


@pytest.mark.parametrize(("output", "status"), [("out.d", 0), ("out.map", 0), ("out.dylib", 1)])
def test_only_a_list_of_files_may_name_the_directory(tmp_path, output, status):
    linker = tmp_path / "ld64.lld"
    linker.write_text(
        f'#!/bin/sh\n{need("ld64.lld-22")} "$@" || exit\n'
        f'[ ! -e out.dylib ] || printf %s "$(pwd -P)/a.o" >> {output}\n'
    )
    linker.chmod(0o755)
    only = ["--only", "macho-weak-definitions", "--vary=-schedule", "--relinks", 18]
    done = linkdet("run", "--linker", linker, *only, cwd=tmp_path)
    (case,) = read_report(tmp_path / "linkdet-out")["cases"]
    assert done.returncode == status, done.stdout
    assert ("absolute paths" in str(case["coverage"]["masks"])) == (status == 0)


def test_garbage_reaches_a_jemalloc_that_is_built_in(tmp_path):
    whole = "-Wl,--whole-archive,-l:libjemalloc_pic.a,--no-whole-archive"
    linker = planted(tmp_path, "unset_memory()", f"{whole},--no-as-needed,-lm,-lstdc++")
    done, report = check(tmp_path, linker, "--relinks", 24)
    assert (done.returncode, [each["triggers"] for each in findings(report)]) == (1, [["heap"]])

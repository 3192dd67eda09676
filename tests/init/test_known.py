"""The entries that `init` derives from its rounds, and the workflow's text."""

from pathlib import Path

import pytest
import yaml

from linkdet.config import Config
from linkdet.init.known import Known
from linkdet.init.workflow import build_steps, workflow_text
from linkdet.report.model import Tally
from reports import case, finding
from support import write_files

DATA, LAYOUT = "elf:.data:content", "elf:layout:reordered"


def allowances(*rounds):
    known = Known(Config())
    for key, trigger in rounds:
        known.add(case("a", finding(key=key, triggers=[trigger])))
    return known.allowances()


def covers(entry, key, trigger):
    return entry.names("a", finding().output, key) and entry.has_trigger([trigger])


def test_a_fault_of_several_cases_has_one_entry_with_a_short_key_and_a_rate():
    known = Known(Config())
    for name, hits in (("a", 2), ("b", 30)):
        key = " + ".join(f"{DATA}@{name}{number}" for number in range(9))
        frequency = Tally(mix="", hits=hits, links=100)
        known.add(case(name, finding(key=key, triggers=["threads"], frequency=frequency)))
    [entry] = known.allowances()
    assert (entry.case, entry.key, entry.rate) == (["a", "b"], DATA, 0.38)


def test_a_symbol_is_named_until_the_fault_moves_to_another():
    assert allowances((f"{DATA}@a + {DATA}@b", "threads"))[0].key == f"{DATA}@a + {DATA}@b"
    assert allowances((f"{DATA}@a", "threads"), (f"{DATA}@b", "cpus"))[0].key == DATA


def test_reordered_sections_are_listed_while_they_are_few():
    [entry] = allowances((f"{LAYOUT}@.data", "threads"), (f"{LAYOUT}@.text", "schedule"))
    assert entry.key == f"{LAYOUT}@.data + {LAYOUT}@.text"
    assert covers(entry, f"{LAYOUT}@.text", "cpus")
    assert not covers(entry, f"{LAYOUT}@.bss", "cpus")
    assert not covers(entry, f"{LAYOUT}@.text", "clock")


def test_each_trigger_has_its_own_entry():
    entries = allowances((f"{DATA}@a", "clock"), (f"{DATA}@b", "heap"))
    assert [(each.trigger, each.key) for each in entries] == [
        ("clock", f"{DATA}@a"),
        ("heap", f"{DATA}@b"),
    ]


def test_a_name_with_wildcards_covers_only_itself():
    [entry] = allowances(("pe:.data:content@?x@@3HA", "heap"))
    assert covers(entry, "pe:.data:content@?x@@3HA", "heap")
    assert not covers(entry, "pe:.data:content@ax@@3HA", "heap")


@pytest.mark.parametrize(
    "lines", [["*-pie"], ["no"], ["12"], ["a: b # c"], ["é'\"x"], ["a", "*b"], [" a", "b"]]
)
def test_any_text_reaches_the_action_as_it_is(lines):
    workflow = yaml.safe_load(workflow_text("a/b@v1", [], {"only": lines}))
    given = workflow["jobs"]["determinism"]["steps"][-1]["with"]["only"]
    assert given.splitlines() == lines


@pytest.mark.parametrize(
    ("marker", "linker", "step"),
    [
        ("Cargo.toml", "target/debug/ld", "cargo build"),
        ("build/CMakeCache.txt", "build/bin/ld", "cmake -S . -B build"),
        ("out/meson-info/x", "out/ld", "meson setup out"),
        ("Makefile", "./ld", 'make -j "$(nproc)"'),
    ],
)
def test_the_build_steps_follow_the_build_system(tmp_path, monkeypatch, marker, linker, step):
    monkeypatch.chdir(write_files(tmp_path, {marker: ""}))
    assert step in build_steps(Path(linker))
    assert build_steps(Path("/usr/bin/ld")) == []

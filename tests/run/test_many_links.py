"""The plan for the many links of a linker's own tests."""

from types import SimpleNamespace

import pytest

from capture.capturing import shell
from linkdet.cases.case import Case
from linkdet.cases.spec import Recorded, Spec
from linkdet.run import many_links
from linkdet.run.many_links import MANY, Hurry, ManyLinks
from planting import PROFILE, SOURCE, planted
from support import linkdet, read_report, write_files


def test_time_goes_to_what_is_new_and_only_while_the_run_is_ahead(tmp_path, monkeypatch):
    def case(line):
        return Case("case", tmp_path, Spec(link=line, recorded=Recorded()))

    monkeypatch.setattr(many_links.time, "monotonic", lambda: now)
    now, plan = 1, ManyLinks([case("")] * 2000, 2, None)
    lines = ["a.o -o a", "b.o -o b", "a.o -z now -o a", "a.o -z lazy -o a", "c.o -z now"]
    hurries = [plan.hurry(case(line)) for line in lines]
    assert [each.seconds > 1 for each in hurries] == [True, False, True, True, False]
    assert all(each.seconds_if_new > 1 for each in hurries)
    now += 100
    assert plan.hurry(case("a.o --icf=all")) == (0, 0)


def test_the_first_link_to_run_a_changed_line_gets_time_in_a_late_run(monkeypatch):
    def seconds(*addresses):
        changed = frozenset(("ld", address) for address in addresses)
        return Hurry(0, 0).seconds_for(SimpleNamespace(is_new=False, changed=changed))

    monkeypatch.setattr(many_links, "_first_in_changes", [])
    assert [seconds(), seconds(1), seconds(1), seconds(1, 2), seconds(2)] == [0, 10, 0, 10, 0]


@pytest.mark.slow
def test_two_relinks_find_a_fault_and_every_cut_is_reported(tmp_path):
    linker = planted(tmp_path, 'threads > 1 && !access("rare.o", F_OK)')
    shell("as a.s -o a.o", write_files(tmp_path, {"a.s": SOURCE, "linkdet.toml": PROFILE}))
    script = f"""for n in $(seq {MANY}); do {linker} a.o --defsym=n=$n -o out$n; done
        cp a.o b.o; {linker} b.o --defsym=n=1 -o twin; cp a.o rare.o; {linker} rare.o -o rare"""
    done = linkdet(
        "run", "--linker", linker, "--budget", "1s", "--", "sh", "-c", script, cwd=tmp_path
    )
    cases = {case["name"]: case for case in read_report(tmp_path / "linkdet-out")["cases"]}
    assert (done.returncode, len(cases)) == (1, MANY + 2)
    assert [name for name, case in cases.items() if case["status"] != "deterministic"] == ["rare"]
    assert cases["twin"]["notes"] == ["checked as out1, which is the same link"]
    coverage = cases["out9"]["coverage"]
    assert coverage["relinks"] < 10 and "fewer relinks" in " ".join(coverage["caps"])
    assert {"threads", "clock", "stale-output", "environment"} <= coverage["conditions"].keys()

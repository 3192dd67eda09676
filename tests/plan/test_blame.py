"""A pull request fails only for what it brought."""

import pytest

from planting import SPEC, check, findings, planted, scripted
from support import linkdet, read_report


@pytest.mark.parametrize(
    ("old_fault", "level"),
    [
        ("threads > 1", "notice"),
        ("threads > 1 && !every(3)", "notice"),
        ("threads > 1 && every(25)", "failure"),
        ("0", "failure"),
        # The same bytes, but not under this trigger.
        ("had_output", "failure"),
    ],
)
def test_a_finding_that_the_baseline_shows_too_is_a_notice(tmp_path, old_fault, level):
    old = planted(tmp_path, old_fault, name="old-ld")
    done, report = check(tmp_path, planted(tmp_path, "threads > 1"), "--baseline", old)
    assert [finding["level"] for finding in findings(report)] == [level]
    assert done.returncode == (level == "failure")


@pytest.mark.parametrize(("status", "result"), [(1, "skipped"), (255, "skipped"), (139, "failed")])
def test_a_bundled_case_may_be_rejected_but_not_by_a_crash(tmp_path, status, result):
    linker = scripted(tmp_path, f"echo unsupported >&2; exit {status}")
    linkdet("run", "--linker", linker, "--only", "c-pie", "--only", "hash-*", cwd=tmp_path)
    assert {case["status"] for case in read_report(tmp_path / "linkdet-out")["cases"]} == {result}


def test_a_case_that_only_the_new_linker_rejects_fails(tmp_path):
    new = scripted(tmp_path, "echo unsupported >&2; exit 1")
    done = linkdet("run", "--linker", new, "--baseline", "ld.bfd", "--only", "c-pie", cwd=tmp_path)
    assert done.returncode == 1
    assert "works with the baseline" in read_report(tmp_path / "linkdet-out")["cases"][0]["reason"]


@pytest.mark.parametrize(
    ("entry", "allowed"),
    [
        ('key = "elf:.data:content"', True),
        ('case = "sm*"\ntrigger = "backing"', True),
        ('key = "elf:.text:*"', False),
        ('case = "small"\ntrigger = "threads"', False),
    ],
)
def test_an_allowance_covers_what_it_names_and_an_idle_one_is_reported(tmp_path, entry, allowed):
    config = f'[[allow]]\nreason = "tracked upstream"\n{entry}\n'
    done, report = check(tmp_path, planted(tmp_path, "mapped"), "--relinks", 24, config=config)
    assert done.returncode == (not allowed)
    assert ("tracked upstream" in done.stdout) == allowed
    assert bool(report["unused_allowances"]) == (not allowed and "threads" not in entry)


@pytest.mark.parametrize(("new_fault", "status"), [("mapped", 0), ("mapped || had_output", 1)])
def test_an_old_fault_does_not_excuse_its_key_under_another_trigger(tmp_path, new_fault, status):
    old = planted(tmp_path, "mapped", name="old-ld")
    assert check(tmp_path, planted(tmp_path, new_fault), "--baseline", old)[0].returncode == status


@pytest.mark.parametrize(("old_fault", "level"), [("0", "failure"), ("threads > 1", "notice")])
def test_an_old_fault_in_every_link_does_not_hide_a_new_one(tmp_path, old_fault, level):
    old, new = planted(tmp_path, old_fault, name="old-ld"), planted(tmp_path, "threads > 1")
    spec = SPEC.replace("-o out", "--build-id=uuid -o out")
    found = findings(check(tmp_path, new, "--baseline", old, spec=spec)[1])
    assert [(f["level"], *f["triggers"]) for f in found] == [
        ("notice", "repeat"),
        (level, "threads"),
    ]
    assert found[1]["cause"]["symbol"] == "slot"

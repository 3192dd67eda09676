"""Short rounds are only for a run whose bundled cases are behind their schedule."""

import pytest

from linkdet.cases.discover import discover
from linkdet.report.model import CaseResult
from linkdet.run import pace
from linkdet.run.pace import SUITE_SECONDS, is_behind
from linkdet.run.session import Options, open_session
from linkdet.run.whole_run import new_report, run_cases
from planting import scripted
from reports import finding

# With the fixed part of each case, the first has three quarters of the time.
EFFORTS = {"large": 5, "small": 1}


@pytest.mark.parametrize(
    ("name", "findings", "share", "jobs", "expected"),
    [
        ("large", [], 0.7, 1, False),
        ("large", [], 0.8, 1, True),
        ("large", [], 0.8, 2, False),
        ("small", [], 0.3, 1, True),
        ("small", [finding()], 9, 1, False),
        ("not bundled", [], 9, 1, False),
    ],
)
def test_what_puts_a_run_behind(name, findings, share, jobs, expected):
    result = CaseResult(
        name=name, status="deterministic", findings=findings, seconds=share * SUITE_SECONDS
    )
    assert is_behind(EFFORTS, [result], jobs) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "short_rounds"), [(0.001, 1), (10_000, 0)])
def test_only_the_cases_after_a_delay_get_a_short_round(
    tmp_path, monkeypatch, seconds, short_rounds
):
    monkeypatch.setattr(pace, "SUITE_SECONDS", seconds)
    monkeypatch.setattr("linkdet.run.whole_run.SPARE_SECONDS", 0)
    cases = discover([], ["merge-constants", "common-symbols"])[0]
    linker = scripted(tmp_path, "sleep 0.03; link")
    with open_session(Options(linker=str(linker), jobs=1)) as session:
        run_cases(session, cases, report := new_report(session))
    assert [case.status for case in report.cases] == ["deterministic"] * 2
    caps = [cap for case in report.cases for cap in case.coverage.caps]
    assert sum("short first round" in cap for cap in caps) == short_rounds

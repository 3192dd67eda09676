"""A slow link of a bundled case gets fewer relinks, which still show a fault and are reported."""

import pytest

from linkdet.cases.discover import discover
from linkdet.run.case import check_case
from linkdet.run.session import Options, open_session
from planting import scripted, small_case
from support import need

SLOW = "sleep 0.03; link"


def result_of(linker, folders=(), seconds=0.0, name="merge-constants", **options):
    case = discover(list(folders), [] if folders else [name])[0][0]
    with open_session(Options(linker=str(linker), **options)) as session:
        return check_case(session, case, seconds)


def is_short(result):
    return any("short first round" in cap for cap in result.coverage.caps)


def test_a_short_round_applies_the_same_conditions_with_fewer_links(tmp_path):
    linker = scripted(tmp_path, SLOW)
    short, whole = result_of(linker), result_of(linker, seconds=600)
    assert (short.status, is_short(short), is_short(whole)) == ("deterministic", True, False)
    assert short.coverage.relinks < whole.coverage.relinks / 2
    assert short.coverage.conditions.keys() == whole.coverage.conditions.keys()


@pytest.mark.slow
def test_a_short_round_shows_a_fault_of_a_rare_condition(tmp_path):
    result = result_of(scripted(tmp_path, f"{SLOW} && hostname >> out"))
    assert is_short(result)
    assert {tuple(finding.triggers) for finding in result.findings} == {("host",)}


@pytest.mark.slow
@pytest.mark.parametrize(("case", "is_passed"), [("merge-constants", False), ("lto-thin", True)])
def test_a_short_round_steers_lto_only_where_there_is_bitcode(tmp_path, case, is_passed):
    linker, log = tmp_path / "ld.lld", tmp_path / "log"
    linker.write_text(f'#!/bin/sh\nsleep 0.03; echo "$@" >> {log}; exec {need("ld.lld")} "$@"\n')
    linker.chmod(0o755)
    assert is_short(result_of(linker, name=case))
    assert ("--thinlto-jobs=3" in log.read_text()) == is_passed


def test_a_budget_or_a_case_of_the_user_keeps_the_whole_round(tmp_path):
    linker = scripted(tmp_path, SLOW)
    assert not is_short(result_of(linker, budget=0.001))
    assert not is_short(result_of(linker, [small_case(tmp_path / "small")]))

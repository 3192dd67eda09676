"""A pass claims what its counts support, and names what it left out."""

import re

import pytest

from linkdet.report.coverage_text import coverage_rows, worth
from linkdet.report.model import Coverage
from reports import case, finding, report


def clean(name, **fields):
    return case(name, coverage=Coverage(relinks=100, concurrent=100, **fields))


@pytest.mark.parametrize("links", [5, 6, 20, 174, 10_000])
def test_the_claimed_race_is_the_rarest_that_the_links_rule_out(links):
    one_in = int(
        re.search(r"1 link in ([\d,]+)", worth(Coverage(race_links={"x": links})))[1].replace(
            ",", ""
        )
    )
    assert (1 - 1 / one_in) ** links <= 0.05 < (1 - 1 / (one_in + 1)) ** links


def test_mixes_are_not_pooled(render):
    text = render(report(clean("a", race_links={"many threads": 30, "delays": 10, "one CPU": 2})))
    assert "rarer than 1 link in 10 with many threads, or 1 link in 3 with delays" in text
    assert "any race could hide with one CPU" in text


def test_a_run_claims_no_more_than_its_weakest_case():
    cases = [clean(str(n), race_links={"delays": n}) for n in (30, 10, 2)]
    cases.append(case("red", finding(), coverage=Coverage(race_links={"delays": 5})))
    ((_, claim),) = coverage_rows(cases)
    assert claim.endswith("1 link in 3 with delays (in 2 cases)")


def test_a_report_without_counts_claims_nothing(render):
    assert "1 link in" not in render(report(clean("a")))


def test_a_pass_names_what_was_off_masked_and_cut_short(render):
    off = ["directory", "mtime"]
    masked = clean("lto", off=off, masks=["temporary LTO names"], caps=["the time ran out"])
    text = render(report(clean("a", off=off), masked))
    text = text.replace("directory, mtime (switched off)", "")
    assert text.count("directory, mtime") == 1 and "mtime (in" not in text
    assert "temporary LTO names (in lto)" in text and "the time ran out (in lto)" in text

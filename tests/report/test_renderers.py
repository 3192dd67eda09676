"""Markdown and JUnit, read back with real parsers."""

from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from linkdet.report.junit import render_junit
from linkdet.report.markdown import render_markdown
from linkdet.report.model import Coverage
from reports import case, finding, noisy_report, report, shard


def outside_code(markdown):
    """All that GitHub would interpret: the text, less code spans and fences."""
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
    tokens = [token for block in blocks for token in block.children or [block]]
    return [(token.type, token.content) for token in tokens if token.type not in CODE]


CODE = ("fence", "code_inline")


def test_foreign_text_stays_inside_code():
    markdown = render_markdown(noisy_report(), 65_535)
    assert "@someone" in markdown
    assert not [text for _, text in outside_code(markdown) if "someone" in text or "<b>" in text]


@settings(deadline=None, derandomize=True, database=None)
@given(st.text("`~\n\r <>@*[]()\\|#-x\u2028", min_size=1))
@example("`" * 300)
def test_no_text_changes_the_shape_of_the_summary(text):
    def shape(name):
        made = report(case(name, finding(output=name)), case(status="skipped", reason=name))
        return outside_code(render_markdown(made, 65_535))

    assert shape(text) == shape("plain")


def test_a_cut_summary_keeps_failures_and_closes_its_fences():
    notices = [case(f"old-{n}", finding(level="notice")) for n in range(100)]
    markdown = render_markdown(report(*notices, case("new", finding())), 1000)
    assert len(markdown.encode()) <= 1000 and "new: out.so" in markdown
    assert any("does not fit" in text for _, text in outside_code(markdown))


def test_a_pass_says_what_it_covered_and_what_is_stale():
    coverage = Coverage(relinks=24, conditions={"threads": 24}, not_applied={"heap": "static"})
    markdown = render_markdown(report(case(coverage=coverage), unused_allowances=["elf:*"]), 9999)
    for expected in ("Deterministic", "24 relinks under threads", "heap: static", "elf:*"):
        assert expected in markdown
    assert "does not fit" not in markdown


def suite_of(made):
    return ElementTree.fromstring(render_junit(made).encode()).find("testsuite")


def test_junit_has_an_outcome_for_each_status():
    suite = suite_of(
        report(
            case("clean"),
            case("divergent", finding()),
            case("known", finding(level="notice")),
            *(case(name, status=name, reason="why") for name in ("failed", "error", "skipped")),
        )
    )
    assert {each.get("name"): [part.tag for part in each] for each in suite.iter("testcase")} == {
        "clean": [],
        "divergent": ["failure"],
        "known": ["system-out"],
        "failed": ["failure"],
        "error": ["error"],
        "skipped": ["skipped"],
    }
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("6211")
    assert "0x2f4" in suite.find("testcase/failure").get("message")


@pytest.mark.parametrize(
    ("made", "errors"),
    [(report(), "1"), (report(case(), error="interrupted"), "1"), (shard(2, 2), "0")],
)
def test_junit_is_red_when_the_run_could_not_test(made, errors):
    assert suite_of(made).get("errors") == errors


def test_junit_keeps_foreign_text_as_text():
    suite = suite_of(noisy_report())
    assert "<b>x</b>" in suite.find("testcase/failure").text
    assert suite.find(".//b") is None

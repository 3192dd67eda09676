"""Reports that earlier releases wrote still open whole."""

import json
from pathlib import Path

import msgspec
import pytest

from linkdet.report.html import render_html
from linkdet.report.junit import render_junit
from linkdet.report.load import load_report
from linkdet.report.run_lines import RunLines
from support import is_within, linkdet, read_report

STORED = Path(__file__).with_name("reports-5b2345f")
SHARDS = sorted(STORED.iterdir())
CASES = [case for folder in SHARDS for case in read_report(folder)["cases"]]


@pytest.mark.parametrize(
    "folder", [*SHARDS, *sorted(STORED.parent.glob("out-*"))], ids=lambda folder: folder.name
)
def test_a_stored_report_loads_and_renders(folder):
    report = load_report(folder)
    assert is_within(read_report(folder), json.loads(msgspec.json.encode(report)))
    terminal = str([RunLines(verbose=True).of_case(case) for case in report.cases])
    for text in (terminal, render_html(report), render_junit(report)):
        assert "1 link in" not in text
        for _, finding in report.findings():
            assert f"differs at {finding.offset:#x}" in text and finding.cause.summary in text


def test_stored_shards_merge_and_publish(tmp_path):
    summary = tmp_path / "summary"
    env = {"GITHUB_TOKEN": "", "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_OUTPUT": ""}
    done = linkdet("publish", "--out", tmp_path / "out", *SHARDS, env=env)
    merged = read_report(tmp_path / "out")
    assert (done.returncode, merged["verdict"]) == (1, "divergent")
    assert is_within(sorted(CASES, key=lambda case: case["name"]), merged["cases"])
    assert merged["unused_allowances"] == ['key = "elf:.got:*"']
    assert "::error " in done.stdout and "::notice " in done.stdout
    for expected in ("elf:section-order:reordered", "tracked upstream", "coff-map", "c-pie"):
        assert expected in summary.read_text()

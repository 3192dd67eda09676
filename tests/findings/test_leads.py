"""A finding points into the change, and says whether it follows a hash seed or addresses."""

import difflib
import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from linkdet.conditions.catalogue import BUILT_IN
from linkdet.findings.leads.clues import share_leads
from linkdet.native.schedules import SUPPORTED
from linkdet.report.load import load_report
from linkdet.report.model import Source
from linkdet.report.plain import problems
from planting import check, findings
from support import linkdet, need

SOURCE = Path(__file__).with_name("changed_linker.cc")
NEW = SOURCE.read_text().splitlines(keepends=True)
FILE = f"findings/{SOURCE.name}"
NEEDED = ("threads", "schedule", "heap")
FEW = "--vary=" + ",".join(f"-{each.name}" for each in BUILT_IN if each.name not in NEEDED)
pytestmark = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


def line_of(fault):
    return next(n for n, line in enumerate(NEW, 1) if re.search(rf"// [+-] .*\b{fault}$", line))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Gives the first finding of a fault, and the out folder."""
    top, runs = tmp_path_factory.mktemp("leads"), {}
    subprocess.run([need("c++"), "-O1", "-g", "-pthread", SOURCE, "-o", top / "ld"], check=True)
    old = [line.replace("// - ", "") for line in NEW if "// +" not in line]
    diff = difflib.unified_diff(old, NEW, f"a/{FILE}", f"b/{FILE}", n=1)
    (top / "change.diff").write_text("".join(diff))

    def run(fault):
        if fault not in runs:
            spec = f'compile = "as a.s -o a.o"\nlink = "a.o --fault={fault} -o out"\n'
            options = ["--diff", top / "change.diff", "--relinks", 24, "--jobs", 1, FEW]
            finding, *_ = findings(check(top / fault, top / "ld", *options, spec=spec)[1])
            runs[fault] = finding, top / fault / "linkdet-out"
        return runs[fault]

    return run


@pytest.mark.parametrize(
    ("fault", "follows", "lead"),
    [
        ("table", "hash-seed", "parted"),
        ("unsorted", "hash-seed", "construct"),
        ("mappings", "addresses", "construct"),
        ("blocks", "addresses", "construct"),
        ("padding", None, "wrote"),
        ("owner", None, "raced"),
    ],
)
def test_the_guilty_line_comes_first(run, fault, follows, lead):
    finding, out = run(fault)
    source = finding["source"]
    assert (source["follows"], finding["exact"]) == (follows, fault != "padding")
    first, *others = source["changed"]
    assert (first["file"], first["line"], source["lead"]) == (FILE, line_of(fault), lead)
    assert "number_items" in {frame["function"] for frame in others}
    assert line_of("unreached") not in {frame["line"] for frame in others}
    problem = problems(load_report(out))[0]
    assert problem.locations[0].line == first["line"]
    assert ("not a proof" in problem.text) == (lead != "raced")


def test_a_last_store_is_named_however_far_it_is_from_the_pause(run):
    assert run("owner")[0]["source"]["raced"][0]["line"] == line_of("owner")


def test_a_fault_has_the_same_lead_where_it_is_not_traced(run):
    report = load_report(run("table")[1])
    traced = report.cases[0].findings[0]
    source = Source(changed=traced.source.changed[::-1], lead="ran")
    other = replace(traced, bundle=None, source=source)
    report.cases.append(replace(report.cases[0], name="other", findings=[other]))
    share_leads(report)
    assert (source.changed, source.lead) == (traced.source.changed, "parted")


def test_a_fault_that_follows_neither_is_not_exact(run):
    finding, _ = run("pid")
    assert (finding["source"]["follows"], finding["exact"]) == (None, False)


@pytest.mark.parametrize("fault", ["table", "blocks"])
def test_order_replays_on_every_link(run, fault):
    finding, out = run(fault)
    done = linkdet("replay", out / finding["bundle"], "--relinks", 4)
    assert done.returncode == 1 and re.search(r"([45]) of \1 with .*fixed schedule", done.stdout)
    done = subprocess.run(["sh", out / finding["bundle"] / "repro.sh"], capture_output=True)
    assert (done.returncode, b"under the schedule differs" in done.stdout) == (1, True)


def test_the_page_shows_the_hunks_as_text(run):
    page = (run("table")[1] / "report.html").read_text()
    assert re.search(r'class="added lead">.*\*next\+\+ = \*slot - 1;', page)
    assert "&lt;script&gt;alert(1)" in page and "<script>" not in page

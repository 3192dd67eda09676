"""A program that drives the first release's relinker by hand still works."""

import subprocess
import sys

from planting import check, findings, planted

PROGRAM = """
import sys
from pathlib import Path
from linkdet import process
from linkdet.check.attribution import Attributor
from linkdet.check.findings import make_finding
from linkdet.check.link_check import LinkCheck
from linkdet.check.restage import read_bundle, restage
from linkdet.check.samples import explain_sample
from linkdet.check.still_shows import StillShows
from linkdet.check.trials import Trials
from linkdet.report.model import CaseResult

process.contain()
with restage(*read_bundle(Path(sys.argv[1]))) as bundle:
    with bundle.relinker(bundle.args) as relinker:
        relinker.start()
        trials, symptom, mix = Trials(relinker), bundle.symptom, {"backing": "--mapped"}
        assert (trials.run({}), trials.run(mix)) == (set(), {symptom})
        assert (trials.hits(symptom, mix), relinker.coverage.relinks) == (1, 2)
        blamed = Attributor(trials, symptom, []).attribute({**mix, "threads": "2"})
        finding = make_finding(relinker, symptom, blamed, explain_sample(relinker, symptom))
        result = CaseResult(name="again", status="deterministic")
        LinkCheck(relinker, result, ["backing"]).run(0)
    print(*finding.triggers, finding.cause.symbol, *result.findings[0].triggers)
    print(StillShows(bundle)(bundle.args, patience=2))
"""


def test_the_released_relinker_finds_and_blames_a_fault(tmp_path):
    (finding,) = findings(check(tmp_path, planted(tmp_path, "mapped"), "--relinks", 12)[1])
    command = [sys.executable, "-c", PROGRAM, tmp_path / "linkdet-out" / finding["bundle"]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["backing", "slot", "backing", "True"], done.stderr

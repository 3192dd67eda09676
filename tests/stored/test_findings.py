"""Bundles, and a linkdet.toml from `init`, as earlier releases wrote them."""

import json
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

from linkdet.bundle.record import read_record
from linkdet.cases.spec_file import read_spec
from planting import check, findings, scripted
from support import is_within, linkdet, need, read_report

STORED = Path(__file__).parent
BUNDLES = sorted(STORED.glob("out-*/findings/*"))


@pytest.mark.parametrize("stored", BUNDLES, ids=lambda bundle: bundle.parts[-3])
def test_a_bundle_opens_whole_replays_and_reduces(tmp_path, stored):
    bundle, linker = shutil.copytree(stored, tmp_path / "bundle"), need("ld.bfd")
    record = json.loads(msgspec.json.encode(read_record(bundle)))
    assert is_within(json.loads((bundle / "finding.json").read_text()), record)
    assert read_spec(bundle / "case")[1] == []
    assert linkdet("replay", bundle, "--linker", linker).returncode == 1
    assert linkdet("reduce", bundle, "--linker", linker).returncode == 0
    assert subprocess.run(["sh", bundle / "reduced/test.sh", linker]).returncode == 1


def test_the_file_from_init_still_covers_what_it_did(tmp_path):
    project = shutil.copytree(STORED / "init-92ec7a0", tmp_path / "project")
    done = linkdet("run", "--linker", "ld.bfd", "--fixtures", "cases", "--relinks", 2, cwd=project)
    report = read_report(project / "linkdet-out")
    assert (done.returncode, report["warnings"], report["unused_allowances"]) == (0, [], [])
    levels = [finding["level"] for case in report["cases"] for finding in case["findings"]]
    assert levels == ["notice"]


def test_a_condition_keeps_working_when_a_later_release_takes_its_name(tmp_path):
    linker = scripted(tmp_path, 'link; [ -z "$MINE" ] || echo >> out')
    own = '[[condition]]\nname = "cache"\nvalues = ["MINE=1"]\n'
    [finding] = findings(check(tmp_path, linker, "--relinks", 8, config=own)[1])
    assert finding["triggers"] == ["own-cache"]
    record = tmp_path / "linkdet-out" / finding["bundle"] / "finding.json"
    record.write_text(record.read_text().replace("own-cache", "cache"))
    assert linkdet("replay", record.parent).returncode == 1
    allowed = own + '[[allow]]\nreason = "known"\ntrigger = "cache"\n'
    for config, levels in ((allowed, ["notice"]), ('vary = "-mtime,-cache"\n' + own, [])):
        done, report = check(tmp_path, linker, "--relinks", 8, config=config)
        assert (done.returncode, [each["level"] for each in findings(report)]) == (0, levels)

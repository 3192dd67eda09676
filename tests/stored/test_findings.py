"""Bundles, and a linkdet.toml from `init`, as earlier releases wrote them."""

import json
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

from linkdet.bundle.record import read_record
from linkdet.cases.spec_file import read_spec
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

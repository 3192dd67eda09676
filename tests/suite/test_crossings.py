"""The bundled cases cover the table, and a linker with one processor loses no feature."""

import shutil

import msgspec
import pytest
from scripts.crossings import add_missing, missing_pairs

from linkdet.cases.discover import bundled_folder, discover
from linkdet.cases.target import target_for
from linkdet.hunt.compose import compose
from linkdet.hunt.table import dialects
from linkdet.linkers.identify import identify
from linkdet.system.errors import Unsupported
from support import linkdet, need, read_report


def test_the_bundled_cases_cover_the_table():
    assert not missing_pairs(discover([])[0]), "run `python -m scripts.crossings`"


def test_a_table_that_grows_adds_cases_and_changes_none(tmp_path, monkeypatch):
    folder = shutil.copytree(bundled_folder(), tmp_path / "fixtures")
    before = {path: path.read_bytes() for path in folder.glob("*/test.toml")}
    features = dialects()["elf"].features
    monkeypatch.setitem(
        features, "crowds", msgspec.structs.replace(features["crowds"], bundled={"count": 9})
    )
    assert ("elf", ("feature", "crowds"), ("input", "bitcode")) in missing_pairs(
        discover([folder])[0]
    )
    added = add_missing(folder)
    assert added
    assert not missing_pairs(discover([folder])[0])
    assert all(path.read_bytes() == text for path, text in before.items())
    assert not {case / "test.toml" for case in added} & before.keys()


def test_the_hunter_draws_every_kind_of_input():
    cases = (compose(1, number, "elf", ["x86_64"], lambda *_: True) for number in range(100))
    drawn = {table.get("arrives") for case in cases for table in case["generate"]}
    assert drawn == {None, "archive", "library", "bitcode", "archived-bitcode"}


def test_a_case_for_one_kind_of_linker_applies_to_no_other():
    (case,), _ = discover([], ["options-gold"])
    assert target_for(case, identify(need("ld.gold"))).format == "elf"
    with pytest.raises(Unsupported, match="for gold alone"):
        target_for(case, identify(need("ld.bfd")))


def test_a_linker_without_the_host_gets_every_kind_of_input(tmp_path):
    linker = need("aarch64-linux-gnu-ld")
    args = ("--linker", linker, "--only", "crossing-shared", "--relinks", 2)
    assert linkdet("run", *args, cwd=tmp_path).returncode == 0
    (case,) = read_report(tmp_path / "linkdet-out")["cases"]
    assert case["status"] == "deterministic"
    assert case["coverage"]["left_out"] == ["--icf=all"]

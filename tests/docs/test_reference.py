"""The generated tables and the JSON Schemas are up to date, and the schemas fit real files."""

import json

import msgspec
import pytest
import tomli
from scripts.reference import current_files, pages
from scripts.reference.schemas import all_schemas
from scripts.reference.tables import UNDESCRIBED

from docs.manual import schema, text_of
from linkdet.cli import COMMANDS
from linkdet.conditions.catalogue import Catalogue
from reports import noisy_report
from support import ROOT


def test_nothing_is_stale_or_undescribed():
    files = current_files()
    stale = [path.name for path, text in files.items() if text != text_of(path)]
    assert stale == [], "run `make docs`"
    assert [path.name for path, text in files.items() if UNDESCRIBED in text] == []


def test_a_table_follows_the_code_and_keeps_its_meanings():
    marker = "<!-- table: keys linkdet.report.model:Location -->\n"
    old = "| Key | Meaning |\n|---|---|\n| `line` | From 1 |\n| `gone` | Removed |\n"
    assert pages.refreshed(f"{marker}{old}\nText\n") == (
        f"{marker}| Key | Type (default) | Meaning |\n|---|---|---|\n"
        "| `line` | integer (`1`) | From 1 |\n\nText\n"
    )


def test_a_new_field_must_be_described():
    report = json.loads(all_schemas({"Location": {"line": "From 1"}})["report.schema.json"])
    assert report["$defs"]["Location"]["properties"]["path"]["description"] == UNDESCRIBED


def test_the_manual_can_be_read_in_an_evening():
    assert sum(len(text_of(page).split()) for page in ROOT.glob("docs/*.md")) <= 20_000


def test_every_command_and_condition_is_described():
    assert all(f"\n## `linkdet {name}`\n" in text_of("docs/cli.md") for name in COMMANDS)
    assert all(
        f"\n| `{name}` |" in text_of("docs/conditions.md") for name in Catalogue().conditions
    )


def test_reports_of_this_release_and_the_last_fit_the_schema():
    released = ROOT.glob("tests/stored/reports-*/*/report.json")
    for text in [msgspec.json.encode(noisy_report()), *map(text_of, released)]:
        schema("report").validate(json.loads(text))


def test_every_bundled_case_fits_the_schema():
    validator = schema("test")
    for path in ROOT.glob("fixtures/*/test.toml"):
        validator.validate(tomli.loads(text_of(path)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report", {"verdict": "green", "linker": {"kind": "", "version": "", "sha256": ""}}),
        ("linkdet", {"allow": [{"reason": "misspelt", "kye": "elf:*"}]}),
        ("test", {"link": "a.o", "timeout": 0}),
        ("test", {"link": "a.o", "generate": [{"kind": "twins", "dead": 0.5}]}),
    ],
)
def test_a_wrong_file_does_not_fit(name, content):
    assert not schema(name).is_valid(content)

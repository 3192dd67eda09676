"""Every link, anchor and path in the manual leads somewhere."""

import re

import pytest

from docs.manual import PAGES, prose, spans, text_of
from support import ROOT, write_files

PACKAGE = ROOT / "harness" / "linkdet"


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def targets(page):
    without_code = re.sub(r"`[^`]+`", "code", prose(text_of(page)))
    return re.findall(r"\]\((?!https://)([^)]+)\)", without_code)


def broken_links(page):
    for target in targets(page):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            yield target


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    text = "## `[[a]]` b\n[`x`](#a-b) [y](#c) [z](gone.md) [w](page.md#a-b)"
    page = write_files(tmp_path, {"page.md": text}) / "page.md"
    assert list(broken_links(page)) == ["#c", "gone.md"]


def test_the_readme_or_the_page_for_contributors_lists_every_page():
    linked = (*targets(ROOT / "README.md"), *targets(ROOT / "CONTRIBUTING.md"))
    listed = {ROOT / target.partition("#")[0] for target in linked}
    assert set(PAGES) - listed == {ROOT / "README.md"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_source_file_that_is_named_exists(page):
    pattern = r"[\w/]+\.py|(?:harness|tests|scripts|benchmarks|fixtures)/[\w/.-]*"
    named = [span for span in spans(text_of(page)) if re.fullmatch(pattern, span)]
    assert [
        name for name in named if not ((ROOT / name).exists() or any(PACKAGE.rglob(name)))
    ] == []

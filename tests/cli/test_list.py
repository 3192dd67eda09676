"""`linkdet list`"""

from planting import SPEC, small_case
from support import linkdet, need


def test_it_names_what_only_can_match_and_what_each_case_is_for():
    done = linkdet("list", "--only", "archive-*")
    rows = [line.split(maxsplit=1) for line in done.stdout.splitlines()]
    assert done.returncode == 0 and len(rows) > 1
    assert all(name.startswith("archive-") and purpose for name, purpose in rows)
    assert linkdet("list", "--only", "no-such-case").returncode == 2


def test_with_a_linker_it_says_which_cases_do_not_apply(tmp_path):
    small_case(tmp_path / "mine", SPEC + 'description = "one\\n::error::two"')
    small_case(tmp_path / "web", SPEC + 'format = "wasm"')
    done = linkdet("list", "--linker", need("ld.bfd"), "--fixtures", tmp_path)
    mine, web = done.stdout.splitlines()
    assert mine.startswith("✓ mine  one")
    assert web == "- web   does not apply: the linker does not link wasm for wasm32"

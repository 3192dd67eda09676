"""Keys, and the rule for "the same fault"."""

import pytest

from linkdet.report.faults import joined_key, key_matches, kind_of, place_keys, same_fault

SLOT, OTHER, DATA = "elf:.data:content@slot", "elf:.data:content@other", "elf:.data:content"
ORDER = "elf:layout:reordered@.text"


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        (SLOT, DATA),
        (DATA, DATA),
        (f"{DATA}@memcpy@GLIBC_2.14", DATA),
        (f"{DATA}@page::content", DATA),
        ("elf:.odd@name:content", "elf:.odd@name:content"),
        ("elf:.odd@name:padding@slot", "elf:.odd@name:padding"),
        ("crash:SIGSEGV@main", "crash:SIGSEGV"),
    ],
)
def test_a_kind_is_the_key_without_its_detail(key, kind):
    assert kind_of(key) == kind


def test_joined_keys_come_apart_again():
    assert place_keys(joined_key([SLOT, ORDER, SLOT])) == [SLOT, ORDER]
    assert place_keys(joined_key([])) == []


def test_a_name_cannot_pass_for_a_second_place():
    assert len(place_keys(joined_key([f"{DATA}@a + {ORDER}"]))) == 1


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (SLOT, True),
        (DATA, True),
        ("elf:*:content", True),
        (f"{ORDER} + {SLOT}", True),
        (OTHER, False),
        ("elf:.data", False),
        ("", False),
    ],
)
def test_a_pattern_matches_a_place_or_its_kind(pattern, expected):
    assert key_matches(SLOT, pattern) is expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (SLOT, SLOT, True),
        (SLOT, DATA, True),
        (f"{ORDER} + {SLOT}", f"{SLOT} + {OTHER}", True),
        (SLOT, OTHER, False),
        (DATA, ORDER, False),
        ("", "", False),
    ],
)
def test_faults_are_the_same_if_they_share_a_place(first, second, expected):
    assert same_fault(first, second) is same_fault(second, first) is expected

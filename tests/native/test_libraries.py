"""Each part of `libraries` changes its own answers alone, and keeps what the standards promise."""

import subprocess

import pytest

from linkdet.conditions.base import Launch
from linkdet.conditions.libraries import PARTS, Libraries


@pytest.mark.parametrize("part", ["", *PARTS])
def test_a_part_changes_only_its_own_answers(compiled, under, part):
    program, launch = compiled("libraries.cc"), Launch()
    Libraries().apply(part, launch, None)
    usual = subprocess.check_output([program]).splitlines()
    varied = under("preload", launch.request, program)[0].stdout.splitlines()
    changed = [
        now.split()[0].decode() for now, was in zip(varied, usual, strict=True) if now != was
    ]
    assert changed == ["comparisons" if part in ("signs", "wide") else part] * bool(part)

"""A damaged entry of the input cache is made again, and never blamed on the linker."""

import os
from pathlib import Path

import pytest

from planting import small_case
from support import linkdet


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[18] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "none": lambda path: None,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "changed": flip_a_byte,
    "missing": lambda path: path.unlink(),
    "added": lambda path: path.with_name("out").mkdir(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage(tmp_path, damage):
    log = tmp_path / "compiled"
    spec = f'cache = true\ncompile = "as a.s -o a.o; echo >> {log}"\nlink = "a.o -o out"\n'
    small_case(tmp_path / "small", spec)

    def run():
        words = ("run", "--linker", "ld.bfd", "--fixtures", "small", "--relinks", 1)
        assert linkdet(*words, cwd=tmp_path).returncode == 0
        return len(log.read_text())

    def entries():
        return set(Path(os.environ["LINKDET_CACHE"]).glob("inputs/*/a.o"))

    before = entries()
    assert run() == 1
    (cached,) = entries() - before
    intact = cached.read_bytes()
    DAMAGE[damage](cached)
    assert run() == (1 if damage in ("none", "added") else 2)
    assert cached.read_bytes() == intact


def test_with_no_home_a_compiler_gets_the_cases_own(tmp_path):
    spec = 'compile = "mkdir $HOME/.rustup && as a.s -o a.o"\nlink = "a.o -o out"\n'
    small_case(tmp_path / "small", spec)
    words = ("run", "--linker", "ld.bfd", "--fixtures", "small", "--relinks", 1)
    assert linkdet(*words, cwd=tmp_path, env={"HOME": str(tmp_path / "none")}).returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {"small", "linkdet-out"}

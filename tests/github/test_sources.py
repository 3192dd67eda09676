"""Paths of debug information are matched to the repository's files, and others' files are not."""

from pathlib import Path

import pytest

from linkdet.github.repository.sources import match_sources

FILES = ["src/lib.rs", "libwild/src/lib.rs", "src/icf.cc", "elf/util.h", "coff/util.h"]


@pytest.mark.parametrize(
    "expected",
    [
        {"/w/head/src/icf.cc": "src/icf.cc", "/w/head/build/../elf/util.h": "elf/util.h"},
        {"/w/head/libwild/src/lib.rs": "libwild/src/lib.rs"},
        {"/built/there/libwild/src/lib.rs": "libwild/src/lib.rs"},
        {"./src/icf.cc": "src/icf.cc", "../src/lib.rs": "src/lib.rs", "icf.cc": "src/icf.cc"},
        {"mold/src/icf.cc": "src/icf.cc"},
        {"util.h": None, "other.cc": None, "": None},
        {"/w/head/build/generated/src/icf.cc": None},
        {"/home/r/.cargo/registry/src/index/rayon-1.10.0/src/lib.rs": None},
        {"/rustc/abc/library/std/src/lib.rs": None},
        {"/w/head/src/icf.cc": "src/icf.cc", "/w/dependency/src/lib.rs": None},
        {"/b/src/icf.cc": "src/icf.cc", "/b/elf/util.h": "elf/util.h", "/dep/src/lib.rs": None},
    ],
)
def test_paths_are_matched_by_their_ends(expected):
    found = match_sources(expected, FILES, Path("/w/head"))
    assert found == {path: file for path, file in expected.items() if file}

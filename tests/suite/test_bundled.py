"""Bundled cases that once raised a false alarm on a healthy linker."""

import pytest

from support import linkdet, need


@pytest.mark.slow
@pytest.mark.parametrize(
    ("linker", "case", "relinks"),
    [
        # gcc hands all arguments over in a response file, and deletes it.
        ("ld.bfd", "lto-gcc-side-files", 3),
        # lld has no --mmap-output-file for MinGW.
        ("ld.lld-22", "mingw-program", 12),
        # Its PDB records the thread count.
        ("ld.lld-22", "mingw-arm64", 5),
    ],
)
def test_a_healthy_linker_passes(tmp_path, linker, case, relinks):
    args = ("--linker", need(linker), "--only", case, "--relinks", relinks)
    done = linkdet("run", *args, cwd=tmp_path)
    assert done.returncode == 0, done.stdout

"""Reading what `git diff` prints, however it was saved."""

import subprocess
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdet.reach import diff
from linkdet.reach.diff import ChangedFile, parse_diff, read_diff
from linkdet.reach.paths import match_paths
from linkdet.system.errors import LinkdetError
from support import need, write_files

LINES = "".join(f"int line{number};\n" for number in range(1, 31))
ONE = b"--- a/x.c\n+++ b/x.c\n@@ -1,3 +1,4 @@\n a;\n\n+b;\n c;\n"


@pytest.mark.parametrize("options", ["", "-U0", "--no-prefix", "--binary"])
def test_what_git_prints(tmp_path, options):
    def git(*args):
        command = [need("git"), "-c", "user.name=t", "-c", "user.email=t@example.com", *args]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout

    git("init")
    old = {"gone.c": "int gone;\n", "old.c": LINES, "cut.c": LINES * 2, "image.c": b"\0\1"}
    write_files(tmp_path, old)
    git("add", ".")
    git("commit", "-m", "old")
    (tmp_path / "gone.c").unlink()
    (tmp_path / "old.c").unlink()
    new = {
        "src/new name.c": LINES.replace("line7;", "seven;"),
        'src/é"\t.c': "// why\n++ i;\n-- j;",
        "cut.c": (LINES * 2).replace("int line20;\n", "", 1),
        "image.c": b"\0\2",
        "README.md": "text\n",
    }
    write_files(tmp_path, new)
    git("add", "--all")
    assert parse_diff(git("diff", "--cached", "-M", *options.split())) == {
        "src/new name.c": ChangedFile({7}, {7}),
        'src/é"\t.c': ChangedFile({1, 2, 3}, {2, 3}),
        "cut.c": ChangedFile(after_removal={20}),
    }


@pytest.mark.parametrize(
    "saved", [ONE, ONE.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + ONE, ONE[:-1]]
)
def test_line_ends_and_a_byte_order_mark_change_nothing(saved):
    assert parse_diff(saved) == {"x.c": ChangedFile({3}, {3})}


def test_the_names_of_two_trees_are_no_part_of_a_path():
    trees = ONE.replace(b"a/x", b"ld-1.0/src/x").replace(b"b/x", b"ld-1.1/src/x")
    assert list(parse_diff(trees)) == ["src/x.c"]
    assert list(parse_diff(b"diff --git moved\n" + trees)) == ["ld-1.1/src/x.c"]


@pytest.mark.parametrize(
    "empty", [b"", b"\r\n", b"diff --git a/x b/y\nrename from x\nrename to y\n"]
)
def test_a_diff_may_change_no_line(empty):
    assert parse_diff(empty) == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"int main() {}\n", "names no changed file"),
        (b"\x1b[1m--- a/x.c\x1b[m\n", "colours"),
        (ONE.decode().encode("utf-16"), "UTF-16"),
        (ONE[:-4], "cut off"),
        (ONE.replace(b" c;", b"diff --git"), "ends early at line 7"),
        (ONE.replace(b"@@ -1,3", b"@@@ -1,3 -1,3"), "line 3 starts no hunk"),
        (ONE + ONE, "x.c twice"),
        (ONE * 100, "larger than"),
        (None, "cannot read"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(diff, "MOST_BYTES", 1000)
    if content:
        (tmp_path / "diff").write_bytes(content)
    with pytest.raises(LinkdetError, match=cause):
        read_diff(tmp_path / "diff")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, len(ONE)), st.binary(max_size=6) | st.just(b'"\\u12\\'))
def test_a_damaged_diff_is_read_or_refused(at, junk):
    try:
        changed = parse_diff(ONE[:at] + junk + ONE[at + 1 :])
    except ValueError as error:
        assert str(error)
    else:
        assert all(file.added >= file.added_code for file in changed.values())


def test_paths_match_by_whole_names_at_their_ends():
    compiled = [
        "/build/qld/src/lib.rs",
        "/build/qld/tools/dump/src/lib.rs",
        "/build/qld/mysrc/main.rs",
        "/cargo/registry/src/index/memmap2-0.9.1/src/unix.rs",
        "/rustc/0123/library/core/src/fmt.rs",
        "../gold/layout.cc",
    ]
    changed = ["src/lib.rs", "src/main.rs", "src/unix.rs", "src/fmt.rs", "gold/layout.cc"]
    assert match_paths(changed, compiled, "/bin/qld") == {
        "/build/qld/src/lib.rs": "src/lib.rs",
        "../gold/layout.cc": "gold/layout.cc",
    }


def test_a_long_diff_takes_a_few_bytes_a_line():
    count = 50_000
    data = b"--- a/x.c\n+++ b/x.c\n@@ -0,0 +1,%d @@\n" % count + b"+x();\n" * count
    tracemalloc.start()
    try:
        (file,) = parse_diff(data).values()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert file.added == file.added_code == set(range(1, count + 1))
    assert peak < 16 * count

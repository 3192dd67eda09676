"""Reading a diff, however it was saved. `test_diff_forms.py` holds it against a linker."""

import subprocess
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linkdet.reach import diff
from linkdet.reach.diff import ChangedFile, may_be_code, parse_diff, read_diff
from linkdet.system.errors import LinkdetError
from support import need, write_files

LINES = "".join(f"int line{number};\n" for number in range(1, 31))
ONE = b"--- a/x.c\n+++ b/x.c\n@@ -1,3 +1,4 @@\n a;\n\n+b;\n c;\n"
RENAME = b"diff --git a/x.c b/y.c\nsimilarity index 100%\nrename from x.c\nrename to y.c\n"
MAIL = b"From: A <a@example.com>\nSubject: [PATCH] x\n\n@@ -1 +1 @@ was\ndiff -u says\n---\n"


@pytest.mark.parametrize(
    "options", ["", "-U0", "--no-prefix", "--binary", "--src-prefix=o/ld/ --dst-prefix=n/"]
)
def test_what_git_prints(tmp_path, options):
    def git(*args):
        command = [need("git"), "-c", "user.name=t", "-c", "user.email=t@example.com", *args]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout

    git("init")
    old = {"gone.c": "int gone;\n", "old.c": LINES, "cut.c": LINES * 2, "a b é.c": b"\0\1"}
    write_files(tmp_path, old | {"run and go.sh": "true\n"})
    git("add", ".")
    git("commit", "-m", "old")
    (tmp_path / "gone.c").unlink()
    (tmp_path / "old.c").unlink()
    (tmp_path / "run and go.sh").chmod(0o755)
    new = {
        "src/new name.c": LINES.replace("line7;", "seven;"),
        'src/é"\t.c': "// why\n++ i;\n-- j;",
        "cut.c": (LINES * 2).replace("int line20;\n", "", 1),
        "a b é.c": b"\0\2",
        "empty.c": "",
    }
    write_files(tmp_path, new)
    git("add", "--all")
    changed = parse_diff(git("diff", "--cached", "-M", *options.split()))
    assert changed.pop("a b é.c").unread
    assert changed.pop("gone.c").is_gone and changed.pop("old.c").is_gone
    assert changed == {
        "src/new name.c": ChangedFile({7}, {7}),
        'src/é"\t.c': ChangedFile({1, 2, 3}, {2, 3}),
        "cut.c": ChangedFile(after_removal={20}),
    }


@pytest.mark.parametrize(
    "saved",
    [
        ONE,
        ONE.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + ONE,
        ONE.decode().encode("utf-16"),
        ONE[:-1],
        MAIL + ONE + b"-- \n2.47\n",
        b"Index: x.c\n" + b"=" * 67 + b"\n" + ONE,
        b"# HG changeset patch\nWhy\n\ndiff -r 12ab -r 34cd x.c\n" + ONE,
    ],
)
def test_how_it_is_saved_or_sent_changes_nothing(saved):
    assert parse_diff(saved) == {"x.c": ChangedFile({3}, {3})}


def test_the_names_of_two_trees_are_no_part_of_a_path():
    trees = ONE.replace(b"a/x", b"ld-1.0/src/x").replace(b"b/x", b"/tmp/ld-1.1/src/x")
    assert list(parse_diff(trees + b"Only in /tmp/ld-1.1/src: y.c\n")) == ["src/x.c", "src/y.c"]


@pytest.mark.parametrize("empty", [b"", b"\r\n", RENAME])
def test_a_diff_may_change_no_line(empty):
    assert parse_diff(empty) == {}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (ONE + ONE, "x.c"),
        (ONE + RENAME, "y.c"),
        (RENAME + ONE, "y.c"),
        (RENAME.replace(b"rename", b"copy"), "y.c"),
        (ONE.partition(b"@@")[0], "x.c"),
        (b"diff --git a/x.c b/x.c\n", "x.c"),
        (b"Binary files old/x and y.c and new/x and y.c differ\n", "x and y.c"),
    ],
)
def test_a_file_whose_lines_are_not_known_is_kept(content, name):
    assert parse_diff(content)[name].unread


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"int main() {}\n", "names no changed file"),
        (ONE[:-4], "cut off"),
        (ONE.replace(b" c;", b"diff --git"), "ends early at line 7"),
        (ONE + b"+d;\n", "line 8 is part of no hunk"),
        (ONE + b"Why\n@@ -8 +9 @@\n-d;\n+e;\n", "line 9 is part of no hunk"),
        (ONE.replace(b"@@ -1,3", b"@@@ -1,3 -1,3"), "line 3 is part of no hunk"),
        (b"diff -ru a/x.c b/x.c\n" + ONE + b"Nur in b: y.c\n", "line 9 is part of no hunk"),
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


def test_without_debug_information_a_name_tells_what_may_be_code():
    text, binary = ChangedFile({1}), ChangedFile(unread="binary")
    assert all(may_be_code(name, text) for name in ("LICENSE.c", ".x.rs", "ld/ldgram.y"))
    assert not any(may_be_code(name, text) for name in ("LICENSE-MIT", "docs/x.md", ".gitignore"))
    assert may_be_code("x.cc", binary) and not may_be_code("logo.png", binary)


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

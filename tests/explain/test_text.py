"""Maps, dependency files and messages."""

import pytest

from explain.linking import assemble, keys, link
from linkdet.explain import explain
from linkdet.explain.diagnose import strings
from support import write_files

ORDER, CONTENT = "text:reordered", "text:content"
LINES = [f"removing unused section unit{n}.o:(.text.function{n})\n" for n in range(9000)]


def pair(folder, a, b):
    write_files(folder, {"a": "".join(a), "b": "".join(b)})
    return folder / "a", folder / "b"


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("one\ntwo\nthree\n", "two\none\nthree\n", {ORDER}),
        ("one\ntwo\nthree\n", "one\ntoo\nthree\n", {CONTENT}),
        ("one\ntwo\nthree\n", "one\nmore\ntwo\nthree\n", {CONTENT}),
        ("one\ntwo\nthree\n", "two\none\nthrice\n", {ORDER, CONTENT}),
        ("one\ntwo\nsize 3\n", "two\none\nsize 4\n", {ORDER, CONTENT}),
        ("out: x.o y.o \\\n z.o\n", "out: z.o \\\n x.o y.o\n", {ORDER}),
        ("out: x.o y.o z.o\n", "out: y.o x.o w.o\n", {ORDER, CONTENT}),
        ("one\ntwo\n", "one\r\ntwo\r\n", {CONTENT}),
        ("made 2024-01-31 10:00:00\n", "made 2025-02-01 11:30:00\n", {"text:timestamp"}),
        (LINES[:2], [LINES[0][:9], LINES[1][:20], LINES[0][9:], LINES[1][20:]], {ORDER}),
    ],
)
def test_order_and_content_are_two_places(tmp_path, a, b, expected):
    assert keys(*pair(tmp_path, a, b)) == expected


@pytest.mark.parametrize("held", [1 << 22, 300_000, 1000])
def test_long_text_gives_the_same_answers(tmp_path, monkeypatch, held):
    monkeypatch.setattr(strings, "_MOST_HELD", held)
    moved = [LINES[0], *LINES[2:-1], LINES[1], LINES[-1]]
    found = explain(*pair(tmp_path, LINES, moved))
    assert [place.key for place in found.places] == [ORDER]
    assert "the same 9,000 lines" in found.cause.summary
    assert "from line 2" in found.cause.summary
    found = explain(*pair(tmp_path, LINES, [*moved[:-1], "something new\n"]))
    assert found.key == CONTENT
    assert ORDER in [place.key for place in found.places] or found.unchecked == ["text"]


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.lld"])
def test_a_map_follows_a_new_order_and_names_the_inputs(tmp_path, linker):
    source = ".p2align 4\n.globl {0}\n{0}: .fill {1}, 1, {1}\n.size {0}, {1}\n.data\n.byte 1\n"
    objects = [assemble(tmp_path, f"{n}.o", source.format(n, s)) for n, s in (("x", 20), ("y", 70))]
    a = link(tmp_path, "out", linker, "-shared", "-Map=a.map", *objects).rename(tmp_path / "a")
    b = link(tmp_path, "out", linker, "-shared", "-Map=b.map", *objects[::-1])
    # GNU ld lists its own sections as the first input's.
    expected = {ORDER, CONTENT} if linker == "ld.bfd" else {ORDER}
    assert keys(tmp_path / "a.map", tmp_path / "b.map") == expected
    assert explain(a, b, link_map=tmp_path / "a.map").cause.inputs == ["x.o", "y.o"]


@pytest.mark.parametrize("garbage", ["\0", "\0\0\0\0", "\n", "?"])
def test_garbage_in_a_text_has_one_key_whatever_its_value(tmp_path, garbage):
    found = explain(*pair(tmp_path, "one\nname: ....\n", f"one\nname: {garbage:.<4}\n"))
    assert (found.key, found.offset) == (CONTENT, 10)
    assert "\0" not in "".join([found.cause.summary, *found.cause.details])

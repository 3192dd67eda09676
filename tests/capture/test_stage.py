"""What the recorder takes a case's own link to have written."""

import pytest

from planting import check, scripted

LINKED_BEFORE = """
compile = ["as a.s -o a.o", "ld.bfd a.o -o out", "touch -d @1000 out", "echo a.o -o out > rsp"]
link = "{}"
"""


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("link && touch -d @1000 out", "a.o -o out"),
        ("$ld $arguments -o new && { cmp -s new out || cp new out; } && rm new", "@rsp"),
    ],
    ids=["sets its time", "writes only a change"],
)
def test_an_old_output_that_looks_untouched_counts_as_written(tmp_path, body, line):
    linker = scripted(tmp_path, body)
    done, report = check(tmp_path, linker, "--relinks", "4", spec=LINKED_BEFORE.format(line))
    assert (done.returncode, report["cases"][0]["status"]) == (0, "deterministic"), done.stdout


def test_an_old_output_does_not_hide_a_linker_that_writes_nothing(tmp_path):
    spec = LINKED_BEFORE.format("a.o -o out")
    done, report = check(tmp_path, scripted(tmp_path, "true"), "--relinks", "4", spec=spec)
    assert (done.returncode, report["cases"][0]["status"]) == (1, "divergent")

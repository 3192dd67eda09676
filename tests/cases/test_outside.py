import shlex

import pytest

from linkdet.cases.outside import names_outside


@pytest.mark.parametrize(
    ("line", "format", "leaves"),
    [
        ("a.o -o ../out", "elf", True),
        ("a.o -L..", "elf", True),
        ("a.o --unknown=x,/var/log/ld", "elf", True),
        ("a.obj /pdb:/var/out.pdb", "coff", True),
        (
            "a..b.o -rpath ../lib -dynamic-linker /lib/ld.so -Map=/dev/stdout",
            "elf",
            False,
        ),
        ("a.obj /Brepro /out:out.exe", "coff", False),
    ],
)
def test_only_a_path_that_may_be_opened_leaves_the_folder(line, format, leaves):
    assert names_outside(shlex.split(line), format, {}) == leaves

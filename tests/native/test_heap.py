import pytest

from linkdet.conditions.heap import Heap
from support import need

PROGRAM = "heap.cc"
# The tracer has only glibc's own switch, which fills neither slack nor what grows in place.
PRELOAD_ONLY = {
    *("slack", "realloc_by_little", "realloc_mapped"),
    *("realloc_after_calloc", "realloc_shrunk_and_grown"),
}


def test_a_byte_that_was_never_set_follows_the_request(under, compiled, case):
    programs = {"preload": compiled(PROGRAM), "tracer": compiled(PROGRAM, "-static")}
    for route in ["preload"] if case in PRELOAD_ONLY else programs:
        for byte in (0xA5, 0x5A):
            told = int(under(route, {"heap": byte}, programs[route], case)[0].stdout)
            assert told == (byte ^ 0xFF if case == "freed" else byte), route


def test_the_allocator_keeps_its_promises(under, route, program):
    assert under(route, {"heap": 0xA5}, program, "promises")[0].ok


def test_a_linker_that_allocates_only_once_has_no_allocator_of_its_own(under, compiled):
    effects = under("preload", {"heap": 0xA5}, compiled("typical.c"))[1]
    assert Heap().ineffective("0xa5", effects) is None


@pytest.mark.parametrize("wrapper", [[], ["bash", "-c", '"$@"; true', "-"]], ids=["", "wrapped"])
def test_an_allocator_of_its_own_is_noticed(under, compiled, wrapper):
    own = compiled("files.c")
    effects = under("preload", {"heap": 0xA5}, *wrapper, own, "fopen")[1]
    assert "own allocator" in Heap().ineffective("0xa5", effects)


def test_gnu_ld_uses_malloc(under, tmp_path):
    (tmp_path / "data").write_text("data")
    effects = under("preload", {"heap": 0xA5}, need("ld.bfd"), "-r", "-b", "binary", "data")[1]
    assert Heap().ineffective("0xa5", effects) is None


def test_the_loaders_errors_survive_any_shuffle(under, compiled):
    for seed in range(30):
        assert under("preload", {"heap": 0x5A, "seed": seed}, compiled("loader_errors.c"))[0].ok

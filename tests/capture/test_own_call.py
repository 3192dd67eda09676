"""A recorded case keeps what the test's own call wrote, or says why that cannot be compared."""

import pytest

from capture.capturing import cases_in, shell
from linkdet.cases.case import load_cases
from linkdet.cases.saved.own_call import own_call
from linkdet.linkers.identify import identify
from planting import SOURCE, scripted
from support import linkdet, need, write_files


def record(tree, linker, script):
    """Return the cases by name, and a function that gives a case's own call."""
    write_files(tree, {"a.s": SOURCE})
    shell("as a.s -o a.o", tree)
    done = linkdet(
        "capture", "--linker", linker, "--out", "cases", "--", "sh", "-c", script, cwd=tree
    )
    assert done.returncode == 0, done.stderr
    cases = {name: load_cases(each)[0][0] for name, each in cases_in(tree / "cases").items()}
    sha256 = identify(str(linker)).sha256
    return cases, lambda name: own_call(cases[name], sha256)


def test_the_outputs_are_kept_as_the_call_left_them(tmp_path):
    script = """mkdir d; ld.bfd a.o -o $PWD/d/out -Map=map; cp d/out first; cp map first-map
        echo later > d/out; ! ld.bfd missing.o -o bad"""
    cases, own = record(tmp_path, "ld.bfd", script)
    call, top = own("out"), f"root{tmp_path}"
    assert (call.status, call.obstacle) == (0, None)
    assert {name: file.read_bytes() for name, file in call.outputs.items()} == {
        f"{top}/d/out": (tmp_path / "first").read_bytes(),
        f"{top}/map": (tmp_path / "first-map").read_bytes(),
    }
    assert (own("bad").status, own("bad").obstacle, own("bad").outputs) == (1, None, {})
    assert own_call(cases["out"], "another linker") is None
    call.outputs[f"{top}/map"].write_text("damaged")
    assert "lacks" in own("out").obstacle


def test_calls_that_gave_different_results_are_not_twins(tmp_path):
    body = "link; case $* in *-o?c) echo >> c;; *-o?d) rm d;; *-o?e) kill -SEGV $$;; esac"
    linker = scripted(tmp_path, body)
    cases, own = record(tmp_path, linker, f"for n in a b c d e; do {linker} a.o -o $n; done; true")
    twins = {name: case.spec.recorded.same_as for name, case in cases.items()}
    assert twins == {"a": None, "b": "a", "c": None, "d": None, "e": None}
    (first,), (second,) = own("a").outputs.values(), own("b").outputs.values()
    assert first.samefile(second)
    assert own("d").absent == {f"root{tmp_path}/d"}
    assert (own("e").status, own("e").obstacle) == (-11, None)


def test_a_link_that_runs_gcc_is_not_compared(tmp_path):
    write_files(tmp_path, {"m.c": "int main(void) { return 0; }"})
    _, own = record(tmp_path, "ld.bfd", "gcc -fuse-ld=bfd -g -flto m.c -o out")
    assert "GCC" in own("out").obstacle


@pytest.fixture(scope="module")
def obstacles(tmp_path_factory):
    script = """ld.lld-22 a.o --build-id=uuid -o random
        ld.lld-22 a.o --reproduce=r.tar -o dropped
        ld.lld-22 a.o -o no/folder; (ulimit -n 20; ld.lld-22 a.o -o limited)
        FORCE_LLD_DIAGNOSTICS_CRASH=1 ld.lld-22 a.o -o crash 2> /dev/null
        ld.lld-22 a.o -o plain"""
    return record(tmp_path_factory.mktemp("tree"), need("ld.lld-22"), script)[1]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("random", "--build-id=uuid"),
        ("dropped", "reproduce was left out"),
        ("folder", "can be written"),
        ("limited", "limits"),
        ("crash", "FORCE_LLD_DIAGNOSTICS_CRASH"),
    ],
)
def test_a_call_that_the_copy_does_not_repeat_says_why(obstacles, name, why):
    assert why in obstacles(name).obstacle and not obstacles(name).outputs
    assert obstacles("plain").obstacle is None

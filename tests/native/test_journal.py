import os

import pytest

PROGRAM = "files.c"


@pytest.fixture
def script(under, route, tmp_path):
    """Run shell commands beside the file "old". Return the names in each set of the effects."""
    (tmp_path / "old").write_text("1\n")

    def run(commands, **env):
        effects = under(route, {}, "sh", "-c", commands, env=env)[1]
        assert not effects.journal_full
        assert all(path.startswith(f"{tmp_path}/") for path in effects.written | effects.state)
        return {
            field: names
            for field in ("written", "state", "read")
            if (names := sorted(inside(getattr(effects, field))))
        }

    def inside(paths):
        return (os.path.relpath(path, tmp_path) for path in paths if str(tmp_path) in path)

    return run


def test_a_new_file_is_noted(under, route, program, case, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "old").touch()
    effects = under(route, {}, program, case)[1]
    assert effects.written == set(map(str, tmp_path.glob("made*"))) != set()
    assert not effects.state


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ("echo >> log", {"written": ["log"], "state": ["log"]}),
        ("read n < old; echo 2 > old", {"written": ["old"], "state": ["old"]}),
        ("cat old > new; mv new old", {"written": ["new", "old"], "state": ["old"]}),
        ("echo 2 1<> old", {"state": ["old"]}),
        ("echo > new; echo >> new; cat new", {"written": ["new"]}),
        ("cat old absent; echo > /dev/null; echo > absent/new; true", {"read": ["old"]}),
        ("echo > 'ä b\nc'", {"written": ["ä b\nc"]}),
    ],
)
def test_state_is_told_from_output(script, commands, expected):
    assert script(commands) == expected


def test_the_stage_is_left_out_but_not_the_ways_out_of_it(script, tmp_path):
    (tmp_path / "stage").mkdir()
    (tmp_path / "stage" / "up").symlink_to(tmp_path)
    commands = "cd stage; echo > in; echo > up/one; echo > ../stage-two"
    assert script(commands, LINKDET_STAGE=f"{tmp_path}/stage") == {"written": ["one", "stage-two"]}


def test_the_lto_compiler_is_left_out(script, tmp_path):
    (tmp_path / "lto-wrapper").symlink_to("/bin/sh")
    assert script("./lto-wrapper -c 'echo > temporary'; echo > out") == {"written": ["out"]}


def test_an_overflow_is_told_and_forgotten_by_the_next_link(under, route):
    many = f"i=0; while [ $i -lt 1200 ]; do : > {'x' * 250}; i=$((i + 1)); done"
    assert under(route, {}, "sh", "-c", many)[1].journal_full
    effects = under(route, {}, "true")[1]
    assert not effects.journal_full and not effects.written

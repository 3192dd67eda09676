"""No call of the linker, and nothing that it writes, is left out of the verdict."""

import pytest

from planting import SPEC, findings, planted, scripted, small_case
from support import linkdet

FEW = ("--relinks", 20)


@pytest.mark.parametrize("call", [1, 2, 3, 5])
def test_an_output_that_is_odd_in_one_early_call(tmp_path, check, call):
    done, report = check(planted(tmp_path, f"call() == {call}"), *FEW)
    (finding,) = findings(report)
    # The fifth call has threads, and one hit cannot show that they had no part in it.
    assert (done.returncode, finding["triggers"]) == (1, ["threads" if call == 5 else "repeat"])
    assert f"only once, in call {call} " in finding["notes"][0]


def test_a_first_call_that_a_driver_makes_counts_too(tmp_path, check):
    spec = SPEC.replace('link = "', 'driver = "cc"\nlink = "-nostdlib -static ')
    assert check(planted(tmp_path, "call() == 1"), *FEW, spec=spec)[0].returncode == 1


def test_a_warm_cache_is_tested_too(tmp_path, check):
    body = "link; cd $HOME; [ ! -e .cache/warm ] || echo >> $OLDPWD/out; mkdir -p .cache/warm"
    assert check(scripted(tmp_path, body), "--relinks", 4)[0].returncode == 1


def test_a_first_call_that_crashes_once(tmp_path, check):
    done, report = check(planted(tmp_path, "call() == 1 && (abort(), 0)"), *FEW)
    assert (done.returncode, findings(report)[0]["key"]) == (1, "crash:SIGABRT")


@pytest.mark.parametrize(
    ("value", "trigger"),
    [
        ("time(0)", "clock"),
        ("nanoseconds(CLOCK_REALTIME)", "clock"),
        ("nanoseconds(CLOCK_MONOTONIC)", "repeat"),
    ],
)
def test_a_stamp(tmp_path, check, value, trigger):
    done, report = check(planted(tmp_path, f'stamp("SLOT", {value})'), *FEW)
    assert (done.returncode, [f["triggers"] for f in findings(report)]) == (1, [[trigger]])


def test_a_stamp_of_the_time_is_a_notice_where_the_clock_is_switched_off(tmp_path, check):
    linker = planted(tmp_path, 'stamp("SLOT", nanoseconds(CLOCK_REALTIME))')
    done, report = check(linker, *FEW, "--vary=-clock")
    assert done.returncode == 0
    assert "switched off" in findings(report)[0]["excused"]
    assert "clock" in report["cases"][0]["coverage"]["off"]


SOMETIMES = 'link; [ -z "$TZ" ] || '
MANY_FILES = SPEC.replace('a.o"', 'a.o; mkdir -p deep/er; seq 99 | xargs touch"')


@pytest.mark.parametrize(
    ("body", "spec", "output", "key"),
    [
        ("link; echo > out.$$.tmp", SPEC, "out.*.tmp", "file:name"),
        (SOMETIMES + "echo > side.$$", SPEC, "side.*", "file:extra"),
        (SOMETIMES + "{ mkdir -p new; echo > new/side; }", SPEC, "new/side", "file:extra"),
        (SOMETIMES + "echo > deep/er/side", MANY_FILES, "deep/er/side", "file:extra"),
        (SOMETIMES + "echo > ../side", SPEC, "../side", "file:extra"),
        (SOMETIMES + "echo > $TMPDIR/side", SPEC, "$TMPDIR/side", "file:extra"),
        (SOMETIMES + "echo > $HOME/side", SPEC, "$HOME/side", "file:extra"),
        (SOMETIMES + 'echo > "$0.side"', SPEC, "{linker}.side", "file:extra"),
        ("link; (sleep 0.5; echo >> out) &", SPEC, "out", "file:late"),
    ],
)
def test_everything_written_is_compared(tmp_path, check, body, spec, output, key):
    linker = scripted(tmp_path, body)
    done, report = check(linker, "--relinks", 2 if "sleep" in body else 12, spec=spec)
    assert done.returncode == 1
    found = {(finding["output"], finding["key"]) for finding in findings(report)}
    assert found == {(output.format(linker=linker), key)}
    if "$" in output or "{" in output:
        bundle = tmp_path / "linkdet-out" / findings(report)[0]["bundle"]
        assert linkdet("replay", bundle, "--relinks", 3).returncode == 1


def test_an_old_file_that_only_some_links_change(tmp_path, check):
    done, _ = check(scripted(tmp_path, SOMETIMES + "echo >> 17"), *FEW, spec=MANY_FILES)
    assert done.returncode == 1
    assert "only some links change 17" in done.stdout or "writes 17 only some" in done.stdout


@pytest.mark.parametrize(
    ("body", "mask"),
    [
        ("link; echo same > side; mkdir -p sub; echo same > sub/side; echo same > $HOME/side", ""),
        ("link; echo $$ > scratch; rm scratch", ""),
        ("link; (echo same > side) & wait", ""),
        ("link; echo $$ > $TMPDIR/left.$$", "left behind"),
        ("link; mkdir -p $HOME/.cache; echo $$ > $HOME/.cache/$$", "$HOME/.cache"),
        ("link; echo > $(mktemp -d)/scratch", "left behind"),
        ("[ ! -e out ] || mv out out.delete; link", "an old output"),
        ('link; echo $$ >> "$0.log"', ".log is kept"),
    ],
)
def test_a_tidy_linker_passes_and_what_was_left_out_is_named(tmp_path, check, body, mask):
    done, report = check(scripted(tmp_path, body), *FEW)
    assert (done.returncode, findings(report)) == (0, [])
    assert mask in " ".join(report["cases"][0]["coverage"]["masks"])


def test_the_first_call_may_move_an_old_output_aside_too(tmp_path, check):
    linker = scripted(tmp_path, "[ ! -e out ] || mv out out.delete; link")
    done, report = check(linker, *FEW, spec=SPEC.replace("as a.s", "touch out; as a.s"))
    assert (done.returncode, findings(report)) == (0, [])


def test_a_pass_names_the_conditions_that_too_few_relinks_left_out(tmp_path, check):
    linker = planted(tmp_path, "0")
    done, report = check(linker, "--relinks", 1)
    assert "build-id" in report["cases"][0]["coverage"]["not_tried"]
    assert "(too few relinks)" in done.stdout
    done, report = check(linker)
    assert not report["cases"][0]["coverage"]["not_tried"]
    assert "too few relinks" not in done.stdout


@pytest.mark.parametrize(
    ("body", "spec", "output"),
    [
        (SOMETIMES + "chmod -x out", SPEC, "out"),
        (SOMETIMES + "echo more", SPEC.replace("-o out", "-M -o out"), "stdout"),
        (SOMETIMES + "echo more", SPEC.replace("-o out", "-Map=- -o out"), "stdout"),
        (
            'arguments="a.o -o out"; link; echo $TZ > "${1#--notes=}"',
            SPEC.replace('"a.o -o', '"--notes={folder}/notes a.o -o'),
            "{folder}/notes",
        ),
    ],
    ids=["run bit", "-M", "-Map=-", "unknown option"],
)
def test_what_the_command_line_asks_for_is_a_failure_if_it_differs(
    tmp_path, check, body, spec, output
):
    spec = spec.replace("{folder}", str(tmp_path))
    done, report = check(scripted(tmp_path, body), "--relinks", 6, spec=spec)
    assert done.returncode == 1
    assert [finding["output"] for finding in findings(report)] == [output.format(folder=tmp_path)]


def test_a_linker_that_writes_in_place_keeps_the_run_bit_of_an_old_output(tmp_path, check):
    body = 'arguments="a.o -o new"; link; [ -e out ] && cat new > out && rm new || mv new out'
    assert check(scripted(tmp_path, body), "--relinks", 6)[0].returncode == 0


def test_a_warm_cache_hides_no_race(tmp_path, check):
    fill = '[ -z "$LINKDET_PADDING$TZ" -a $call -gt 8 ] && echo $call; true'
    body = (
        f"link; mkdir -p $HOME/.cache; c=$HOME/.cache/c; [ -e $c ] || ({fill}) > $c; cat $c >> out"
    )
    assert check(scripted(tmp_path, body), *FEW)[0].returncode == 1


@pytest.mark.parametrize(
    "body",
    [
        "link; date +%N >> $HOME/ld.log",
        "link; mkdir $HOME/$(hostname); echo > $HOME/$(hostname)/log",
        "echo $$ > $TMPDIR/ld.lock; link",
    ],
    ids=["log", "log for each host", "lock"],
)
def test_a_linkers_own_files_are_no_finding(tmp_path, check, body):
    done, report = check(scripted(tmp_path, body), *FEW)
    assert (done.returncode, findings(report)) == (0, [])
    assert "linker's own use" in " ".join(report["cases"][0]["coverage"]["masks"])


def test_a_cached_copy_of_the_output_is_no_old_output(tmp_path, check):
    body = 'link; mkdir -p $HOME/.ld; cp out $HOME/.ld/$(echo "$* $TZ" | cksum | cut -c1-8)'
    done, report = check(scripted(tmp_path, body), "--vary=-build-id")
    assert (done.returncode, findings(report)) == (0, [])


@pytest.mark.parametrize(
    ("fault", "flags", "status"),
    [
        ("call() == 1", "", 1),
        ("call() == 1 && (abort(), 0)", "", 1),
        ("0", "-Map=$PWD/map", 0),
    ],
)
def test_the_call_that_a_test_made_is_compared(tmp_path, seed, fault, flags, status):
    linker = planted(small_case(tmp_path), fault)
    script = f"as a.s -o a.o; umask 177; {linker} $PWD/a.o {flags} -o out; true"
    args = ("--linker", linker, "--seed", seed, "--relinks", 4, "--", "sh", "-c", script)
    done = linkdet("run", "--verbose", *args, cwd=tmp_path)
    assert done.returncode == status, done.stdout
    assert ("follows the paths" in done.stdout) == bool(flags)


def test_a_map_outside_the_case_replays(tmp_path, check):
    body = 'link; for word; do case $word in *.map) echo $TZ >> "${word#-Map=}";; esac; done'
    spec = SPEC.replace("-o out", f"-Map={tmp_path}/out.map -o out")
    (finding,) = findings(check(scripted(tmp_path, body), "--relinks", 4, spec=spec)[1])
    assert linkdet("replay", tmp_path / "linkdet-out" / finding["bundle"]).returncode == 1

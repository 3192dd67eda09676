"""An excuse covers one fault, and nothing else."""

import pytest

from planting import SPEC, findings, planted, scripted
from support import KNOWN_BUGS, linkdet, need, read_report, write_files

OLD_FAULTS = ["threads > 1", "call() % 2", 'stamp("SLOT", time(0))']
RARER = '(threads > 1 && call() % 9 == 0 && stamp("SPAR", 0))'


def levels(report):
    return {(f["cause"]["symbol"], f["level"]) for f in findings(report)}


def allowance(key, trigger="*"):
    return f'[[allow]]\nreason = "known"\nkey = "{key}"\ntrigger = "{trigger}"\n'


@pytest.mark.parametrize("old_fault", OLD_FAULTS)
@pytest.mark.parametrize("excuse", ["allow", "baseline"])
def test_a_rarer_fault_behind_an_excused_one(tmp_path, check, excuse, old_fault):
    old = planted(tmp_path, old_fault, name="old-ld")
    args = ["--relinks", 24, *(["--baseline", old] if excuse == "baseline" else [])]
    config = "" if excuse == "baseline" else allowance("elf:.data:*@slot")
    done, report = check(planted(tmp_path, f"{RARER} || {old_fault}"), *args, config=config)
    assert (done.returncode, levels(report)) == (1, {("slot", "notice"), ("spare", "failure")})


@pytest.mark.parametrize(
    ("old_fault", "new_fault", "status"),
    [
        ("call() % 50 == 0", "call() % 5", 1),
        ("call() % 50 == 0", "threads > 1 && call() % 5", 1),
        ("threads > 1 && call() % 50 == 0", "threads > 1 && call() % 5", 1),
        ("threads > 1 && call() % 7 == 0", "threads > 1 && call() % 5 == 0", 0),
        ("call() == 1", "call() == 1", 0),
        ("call() % 7 == 0", "call() % 7 == 0 || mapped", 1),
    ],
)
def test_an_old_fault_that_became_frequent_is_new(tmp_path, check, old_fault, new_fault, status):
    old, new = planted(tmp_path, old_fault, name="old-ld"), planted(tmp_path, new_fault)
    assert check(new, "--baseline", old, "--relinks", 24)[0].returncode == status


@pytest.mark.parametrize(
    ("excuse", "failures"),
    [("baseline", ["system:memory"]), ("system:kernel", ["system:memory"]), ("system", [])],
)
def test_a_known_question_excuses_no_other_of_its_part(tmp_path, check, excuse, failures):
    old = 'stamp("SLOT", kernel_version())'
    new = planted(tmp_path, 'stamp("SLOT", kernel_version() ^ sysconf(_SC_PHYS_PAGES))')
    args = ["--baseline", planted(tmp_path, old, name="old-ld")] if excuse == "baseline" else []
    config = "" if args else allowance("elf:.data:*@slot", excuse)
    _, report = check(new, *args, "--relinks", 4, config=config)
    red = [each for each in findings(report) if each["level"] == "failure"]
    assert [name for each in red for name in each["question_names"]] == failures


@pytest.mark.parametrize("trigger", ["threads", "cpus", "schedule"])
def test_a_race_is_allowed_under_any_name_that_a_release_gave_it(tmp_path, check, trigger):
    linker = planted(tmp_path, "threads > 1 && call() % 3 == 0")
    done, report = check(linker, "--relinks", 24, config=allowance("elf:.data:content", trigger))
    assert (done.returncode, report["unused_allowances"]) == (0, [])
    assert [(f["key"], f["triggers"]) for f in findings(report)] == [
        ("elf:.data:content@slot", ["threads"])
    ]


def test_a_race_that_needs_cpus_as_well_is_named_after_threads(tmp_path, check):
    linker = planted(tmp_path, "threads > 1 && cpus() > 8 && call() % 2")
    assert [f["triggers"] for f in findings(check(linker, "--relinks", 24)[1])] == [["threads"]]


def test_an_allowed_crash_does_not_switch_threads_off(tmp_path, check):
    linker = planted(tmp_path, "threads >= 8 ? (abort(), 0) : threads == 4 && had_output")
    assert check(linker, "--relinks", 40, config=allowance("crash:*"))[0].returncode == 1


def test_an_allowance_is_called_fixed_only_after_enough_links_of_its_own_cases(check):
    def fixed(entries, *args):
        config = "".join(f'[[allow]]\nreason = "gone"\n{entry}\n' for entry in entries)
        return check(need("ld.bfd"), *args, config=config)[1]["unused_allowances"]

    own, others = (
        'case = "small"',
        ['key = "elf:*"', 'case = "other"', 'case = "small"\nrate = 0.01'],
    )
    assert fixed([own, *others], "--only", "small", "--relinks", 20) == [own]
    assert fixed([own], "--relinks", 2) == []


TWO_SECTIONS = """
compile = "for name in a 1 2; do as $name.s -o $name.o; done"
link = "a.o 1.o 2.o -o out"
"""


def test_allowing_one_reordering_does_not_hide_another(tmp_path, check):
    rule = ".{0} : {{ {1}.o(.{0}) *(.{0}) }}".format
    data = '.section .{0}, "a"\n{0}{1}: .fill 64, 1, {1}\n.size {0}{1}, 64\n'.format
    for name, (one, two) in {"usual": (1, 1), "one": (2, 1), "both": (2, 2)}.items():
        write_files(tmp_path, {name: f"SECTIONS {{ {rule('one', one)} {rule('two', two)} }}"})
    write_files(tmp_path, {f"small/{n}.s": data("one", n) + data("two", n) for n in (1, 2)})

    def run(order, key="none"):
        body = f'[ -z "$TZ" ] && order=usual || order={order}; $ld $arguments -T "${{0%/*}}/$order"'
        options = {"spec": TWO_SECTIONS, "config": allowance(key)}
        return check(scripted(tmp_path, body), "--relinks", 12, **options)

    (known,) = findings(run("one")[1])
    assert run("both", known["key"])[0].returncode == 1
    assert run("both", "elf:layout:reordered")[0].returncode == 0


RECORDERS = {
    "appended": 'echo "$@" >> out',
    "hashed": 'echo "$@" | sha1sum >> out',
    "in a section": 'echo "$@" > line; objcopy --add-section .line=line out; rm line',
    "in a text file": 'echo "$@" > out.txt; od -c out >> out.txt',
}


@pytest.mark.parametrize("recorder", RECORDERS)
@pytest.mark.parametrize("fault", ["0", "threads > 1"])
def test_a_fault_beside_a_recorded_command_line(tmp_path, check, recorder, fault):
    wrapper = tmp_path / "wrapper"
    ask = "case $1 in --version|--help) exit;; esac"
    wrapper.write_text(
        f'#!/bin/sh\n{planted(tmp_path, fault)} "$@" || exit\n{ask}\n{RECORDERS[recorder]}\n'
    )
    wrapper.chmod(0o755)
    done, report = check(wrapper, "--relinks", 24)
    assert done.returncode == (fault != "0")
    assert all(finding["triggers"] == ["threads"] for finding in findings(report))
    assert "records the command line" in " ".join(report["cases"][0]["coverage"]["masks"])


def test_temporary_names_get_a_notice_and_the_rest_is_compared(tmp_path):
    def run(linker):
        case = KNOWN_BUGS / "lto-temporary-names"
        # GNU ld's map has a fault of its own under `libraries`.
        options = "--relinks", 4, "--vary=-libraries"
        done = linkdet("run", "--linker", linker, "--fixtures", case, *options, cwd=tmp_path)
        found = findings(read_report(tmp_path / "linkdet-out"))
        return done.returncode, {(finding["output"], finding["level"]) for finding in found}

    notices = {("out.d", "notice"), ("out.map", "notice")}
    assert run("ld.bfd") == (0, notices)
    spoilt = scripted(tmp_path, "link; [ $((call % 2)) = 0 ] || echo more >> out.map")
    assert run(spoilt) == (1, {*notices, ("out.map", "failure")})


def test_a_finding_shows_its_command_line(tmp_path, check):
    (finding,) = findings(check(planted(tmp_path, "mapped"), "--relinks", 24, spec=SPEC)[1])
    assert finding["command"] == ["a.o", "-o", "out", "--threads=1", "--mapped"]
    assert finding["inputs"] == ["a.o"]


MACHO = """
format = "macho"
compile = "echo 'int answer;' | clang -g --target=x86_64-apple-macos11 -xc -c - -o a.o"
link = "-arch x86_64 -platform_version macos 11.0 11.0 -dylib a.o -o out"
"""
COFF = """
format = "coff"
compile = "echo 'int answer;' | clang -g --target=x86_64-windows-msvc -xc -c - -o a.obj"
link = "/Brepro /dll /noentry /nodefaultlib /debug a.obj /out:out.dll"
"""


@pytest.mark.parametrize(
    ("linker", "spec", "flag", "remedy"),
    [
        ("ld64.lld-22", MACHO, "-oso_prefix", "-oso_prefix . -dylib"),
        ("lld-link-22", COFF, "/pdbaltpath", "/pdbaltpath:%_PDB% /pdbsourcepath:/src /dll"),
    ],
    ids=["debug map", "pdb"],
)
def test_a_directory_that_is_recorded_by_design_is_a_notice(check, linker, spec, flag, remedy):
    done, report = check(need(linker), "--relinks", 12, spec=spec)
    assert (done.returncode, {f["level"] for f in findings(report)}) == (0, {"notice"})
    assert any(flag in (finding["advice"] or "") for finding in findings(report))
    spec = spec.replace(remedy.split()[-1], remedy)
    done, report = check(need(linker), "--relinks", 12, spec=spec)
    # No flag keeps the linker's own path out of a PDB.
    others = [finding for finding in findings(report) if finding["triggers"] != ["linker-path"]]
    assert (done.returncode, others) == (0, [])


@pytest.mark.parametrize(("name", "level"), [("out.map", "notice"), ("notes.txt", "failure")])
def test_only_a_file_that_an_option_names_may_hold_the_directory(tmp_path, check, name, level):
    linker = scripted(tmp_path, f"link; pwd -P > {name}")
    report = check(linker, "--relinks", 12, spec=SPEC.replace("-o out", "-Map=out.map -o out"))[1]
    assert [(f["level"], *f["triggers"]) for f in findings(report)] == [(level, "directory")]


# Two marks in one section, and no symbol to tell them apart.
UNNAMED = '''
compile = """echo '.globl _start; _start: ret; .data; .ascii "LEAK--------RACE"' | as -o a.o"""
link = "a.o -o out"
'''
LEAK = 'stamp("LEAK", nanoseconds(CLOCK_MONOTONIC))'
RACE = '(threads > 1 && call() % 3 == 0 && stamp("RACE", 0))'


@pytest.mark.parametrize("excuse", ["allow", "baseline"])
@pytest.mark.parametrize(("fault", "levels"), [(LEAK, []), (f"{RACE} || {LEAK}", ["failure"])])
def test_a_new_race_beside_an_old_leak_in_one_section(tmp_path, check, excuse, fault, levels):
    args = ["--baseline", planted(tmp_path, LEAK, name="old-ld")] if excuse == "baseline" else []
    config = "" if args else allowance("elf:.data:content", "repeat")
    done, report = check(
        planted(tmp_path, fault), "--relinks", 24, *args, spec=UNNAMED, config=config
    )
    leak, *others = sorted(findings(report), key=lambda finding: finding["offset"])
    assert (done.returncode, leak["level"]) == (len(levels), "notice")
    assert [(f["level"], f["offset"] - leak["offset"]) for f in others] == [(x, 12) for x in levels]


@pytest.mark.parametrize("excuse", ["allow", "baseline"])
@pytest.mark.parametrize(("fault", "status"), [("0", 0), ("threads > 1 && call() % 2", 1)])
def test_a_new_race_that_touches_random_bytes(tmp_path, check, excuse, fault, status):
    race = f'({fault} && stamp("----", 0) + stamp("----", 0)) || {LEAK}'
    args = ["--baseline", planted(tmp_path, LEAK, name="old-ld")] if excuse == "baseline" else []
    config = "" if args else allowance("elf:.data:content", "repeat")
    done, report = check(
        planted(tmp_path, race), "--relinks", 24, *args, spec=UNNAMED, config=config
    )
    failures = [each["triggers"] for each in findings(report) if each["level"] == "failure"]
    assert (done.returncode, failures) == (status, [["threads"]] * status)


def test_a_fault_in_very_many_places_is_old_in_each(tmp_path, check):
    linker = scripted(tmp_path, 'link; for n in $(seq 45); do echo "$TZ" > side-$n.txt; done')
    done, report = check(linker, "--baseline", linker, "--relinks", 6)
    assert (done.returncode, [f["level"] for f in findings(report)]) == (0, ["notice"] * 45)


def test_our_own_flags_are_not_held_against_mold(tmp_path, seed):
    args = ("--fixtures", KNOWN_BUGS / "mold-recorded-command", "--seed", seed, "--relinks", 24)
    done = linkdet("run", "--linker", need("mold-2.40.4"), "--verbose", *args, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "records the command line" in done.stdout


WIDE = UNNAMED.replace("LEAK--------RACE", "-" * 400)
PUT = "put() { printf $2 | dd of=out bs=1 seek=$((8192 + $1)) conv=notrunc status=none; }; link; "
HOST, ZONE, JUNK = "put {} $(hostname | cut -c1)", "put {} ${{TZ:-U}}", "put {} $((call % 7 + 100))"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ([(HOST, 32), (ZONE, 64)], [(HOST, 64), (ZONE, 96)], 0),
        ([(ZONE, 0)], [(ZONE, 40), (ZONE, 300)], 1),
        ([(JUNK, 16 * n) for n in range(8)], [*((JUNK, 16 * n) for n in range(8)), (ZONE, 300)], 1),
    ],
    ids=["both moved", "one moved and one more", "one beside many"],
)
def test_one_old_stretch_excuses_one_new_one(tmp_path, check, old, new, status):
    def linker(name, leaks):
        return scripted(tmp_path, PUT + "; ".join(leak.format(at) for leak, at in leaks), name)

    args = ("--baseline", linker("old-ld", old), "--relinks", 12)
    assert check(linker("new-ld", new), *args, spec=WIDE)[0].returncode == status


def test_a_date_beside_another_fault_is_blamed_on_the_clock(check, tmp_path):
    rows = 'case $TZ in EAST*) rows="b a";; *) rows="a b";; esac'
    text = 'printf "%s\\n" "Linked $(date +%s)" "" symbols "" $rows > out.map'
    linker = scripted(tmp_path, f"$ld a.o -o out || exit; {rows}; {text}")
    done, report = check(linker, "--baseline", linker, "--vary=-build-id")
    dates = [each["triggers"] for each in findings(report) if each["key"] == "text:timestamp"]
    assert (done.returncode, {"clock" in triggers for triggers in dates}) == (0, {True})

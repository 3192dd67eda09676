"""A bundled case loses only the parts that its linker does not take, and the report says which."""

from dataclasses import replace

import pytest

from linkdet.cases.case import Case
from linkdet.cases.fit.parts import Part, respelled
from linkdet.cases.spec import Spec
from linkdet.cases.target import target_for
from linkdet.linkers.identify import identify
from linkdet.linkers.profile import built_in_profiles
from linkdet.run.case import check_case
from linkdet.run.session import Options, open_session
from linkdet.system.errors import CaseSkipped
from support import need

LINK = "-m {emulation} --gc-sections --entry=_start -z now @left.rsp @right.rsp -o out"
TABLES = [{"kind": "calls", "name": name, "objects": 2, "count": 5} for name in ("left", "right")]


def picky(folder, pattern, action='echo "error: $word is not for me" >&2; exit 1', name="ld"):
    """GNU ld, but for the arguments that match a shell pattern."""
    path = folder / name
    path.write_text(
        f'#!/bin/sh\nfor word; do case "$word" in {pattern}) {action};; esac; done\n'
        f'exec {need("ld.bfd")} "$@"\n'
    )
    path.chmod(0o755)
    return str(path)


def check(folder, linker, link=LINK, bundled=True, baseline=None):
    (folder / "case").mkdir(exist_ok=True)
    (folder / "case" / "test.toml").touch()
    spec = Spec(machine="any", link=link, generate=TABLES)
    case = Case("case", folder / "case", spec, bundled=bundled, generated=True)
    with open_session(Options(linker=linker, baseline=baseline, relinks=2)) as session:
        return check_case(session, case).result


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("nothing", []),
        ("--gc-sections", ["--gc-sections"]),
        ("now|--gc-sections", ["--gc-sections", "-z now"]),
        ("--entry=*", []),
        ("@*", ["@FILE"]),
        ("@right.rsp|right-*", ["@right.rsp"]),
    ],
)
def test_only_the_refused_part_is_left_out(tmp_path, pattern, left_out):
    result = check(tmp_path, picky(tmp_path, pattern))
    assert (result.status, result.coverage.left_out) == ("deterministic", left_out)


def test_long_links_that_start_alike_are_told_apart(tmp_path):
    result = check(tmp_path, picky(tmp_path, "now"), "--defsym=long=1 " * 20 + LINK)
    assert (result.status, result.coverage.left_out) == ("deterministic", ["-z now"])


def test_a_refusal_that_names_nothing_is_searched_for(tmp_path):
    linker = picky(tmp_path, "now|--gc-sections", "echo no >&2; exit 1")
    assert check(tmp_path, linker).coverage.left_out == ["--gc-sections", "-z now"]


def test_a_linker_may_refuse_response_files_without_naming_one(tmp_path):
    linker = picky(tmp_path, "@*", "echo no >&2; exit 1")
    assert check(tmp_path, linker).coverage.left_out == ["@FILE"]


def test_one_link_of_several_may_be_lost_but_not_all(tmp_path):
    linker, partial = picky(tmp_path, "-r"), "-r @left.rsp -o out.o"
    assert check(tmp_path, linker, [partial, LINK]).coverage.left_out == ["link 1 of case"]
    assert check(tmp_path, linker, partial).status == "skipped"


def test_a_crash_is_never_a_refusal(tmp_path):
    script = 'echo "error: $word" >&2; exit 1;; now) kill -SEGV $$'
    result = check(tmp_path, picky(tmp_path, "--gc-sections", script))
    assert (result.status, "SIGSEGV" in result.reason) == ("failed", True)


def test_a_users_case_is_never_changed(tmp_path):
    assert check(tmp_path, picky(tmp_path, "now"), bundled=False).status == "failed"


def test_refusing_what_the_baseline_takes_is_a_failure(tmp_path):
    old, new = picky(tmp_path, "now", name="old"), picky(tmp_path, "now|--gc-sections")
    result = check(tmp_path, new, baseline=old)
    assert result.status == "failed"
    assert result.reason.startswith("the baseline takes --gc-sections, but now")
    assert check(tmp_path, old, baseline=new).status == "deterministic"


@pytest.mark.parametrize(
    ("words", "message", "named"),
    [
        (["--icf=all"], "unknown option: -icf", True),
        (["--icf=all"], "cannot use --print-icf", False),
        (["--trace"], "unknown option --trace-symbol", False),
        (["-Wl,-z,now"], "unknown -z value: now", True),
    ],
)
def test_a_message_names_an_option(words, message, named):
    assert Part(tuple(words)).is_named_in(message) == named


def test_a_driver_gets_the_linkers_options_passed_through(tmp_path):
    zig = next(profile for profile in built_in_profiles() if profile.kind == "zig")
    spec = Spec(format="macho", link="-arch arm64 -dylib -e _start @a.rsp -o out")
    (line,) = respelled(Case("case", tmp_path, spec, bundled=True), zig).spec.link
    assert line == "-nostdlib -target aarch64-macos -shared -Wl,-e,_start @a.rsp -o out"


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ("echo GNU ld compatible linker - eld 24.0", "eld"),
        ('[ $1 = -v ] && echo PROJECT:ld64-956.6 || ! echo "ld: unknown option: $1" >&2', "ld64"),
        ("echo clang version 16.0.6; echo USAGE: zig", "zig"),
        ("echo clang version 16.0.6; echo USAGE: clang", "unknown"),
    ],
)
def test_a_linker_is_known_by_its_own_words(tmp_path, script, kind):
    assert identify(picky(tmp_path, "*", f"{script}; exit")).kind == kind


def test_a_saved_link_of_a_driver_is_not_skipped_for_its_format(tmp_path):
    zig = identify(picky(tmp_path, "*", "echo clang version 16.0.6; echo USAGE: zig; exit"))
    saved = Case("saved", tmp_path, Spec(link="a.o -o out", format="elf"))
    assert target_for(saved, zig).format == "elf"
    with pytest.raises(CaseSkipped):
        target_for(replace(saved, bundled=True), zig)

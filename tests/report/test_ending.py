"""What a terminal shows of a run, with and without --quiet."""

from linkdet.report.losses import Loss, LossKind
from linkdet.report.markdown import render_markdown
from linkdet.report.model import Coverage, LinkerInfo, Reach
from linkdet.report.run_lines import RunLines
from reports import case, finding, report

TESTED = Coverage(relinks=24, conditions={"threads": 9}, off=["heap"], masks=["a masked name"])


def printed(run, **detail):
    lines = RunLines("out", **detail)
    of_cases = [line for each in run.cases for line in lines.of_case(each)]
    return [text for text, _ in (*of_cases, *lines.of_ending(run))]


def skipped(name, kind, why):
    return case(name, status="skipped", reason=why, losses=[Loss(kind, why=why)])


def busy_pass():
    known = finding(level="notice", key="elf:.data:content", excused="it is allowed")
    return report(
        *(case(f"clean-{n}", coverage=TESTED, notes=["a note"]) for n in range(30)),
        *(case(f"known-{n}", known, coverage=TESTED) for n in range(30)),
        case("noisy", finding(level="warning", output="stderr"), status="deterministic"),
        *(skipped(f"lto-{n}", LossKind.MISSING_TOOL, "clang is not installed") for n in range(43)),
        *(skipped(f"arm-{n}", LossKind.UNSUPPORTED, f"no arm {n}") for n in range(7)),
        reach=Reach(functions=9, reached=3, notes=["one", "two"]),
        warnings=["no case matches"],
        unused_allowances=["key = old"],
    )


def test_a_quiet_pass_has_at_most_six_lines_and_names_the_losses_that_matter():
    verdict, *rows = printed(busy_pass(), quiet=True)
    assert verdict.startswith("nothing new: 111 cases") and len(rows) < 6
    text = "\n".join(rows)
    assert "43 cases, as clang is not installed; 7 cases that the linker does not take" in text
    assert "heap (switched off)" in text and "take 1 fixed fault out" in text
    assert rows[-1].endswith("the report is out/report.html")


def test_a_known_fault_or_a_warning_takes_one_line_unless_it_is_verbose():
    usual, verbose = printed(busy_pass()), printed(busy_pass(), verbose=True)
    [known] = (line for line in usual if line.startswith("•"))
    assert known.startswith("• known-0  out.so differs at 0x2f4") and known.endswith("is allowed")
    assert sum(line.startswith("! noisy") for line in usual) == 1
    for rest in ("known-29", "key      elf:.data:content", "a masked name", "no arm 6"):
        assert rest in "\n".join(verbose) and rest not in "\n".join(usual)


def test_a_failure_is_printed_in_full_once_even_when_quiet():
    first = finding(key="elf:.text:content", bundle="findings/a")
    run = report(case("a", first), case("b", finding(key=first.key, offset=0x30)))
    lines = printed(run, quiet=True)
    assert lines.count("  key      elf:.text:content") == 1
    assert any(line.startswith("✗ b  out.so differs at 0x30") for line in lines)
    assert "`linkdet replay out/findings/a`" in lines[-1]


def test_the_check_run_says_the_same_before_any_finding():
    text = render_markdown(busy_pass(), 65_535)
    places = [text.index(each) for each in ("Nothing new", "varied", "untested", "next", "out.so")]
    assert places == sorted(places)


def test_a_question_is_named_only_if_no_case_varied_it():
    whole, short = (Coverage(asked={"getcwd": by, "getsid": None}) for by in ("directory", None))
    lines = printed(report(case("a", coverage=whole), case("b", coverage=short)), quiet=True)
    assert "asked    and not varied: getsid" in lines


def test_a_threaded_linker_without_a_profile_is_told_to_get_one():
    unknown = LinkerInfo(kind="unknown", version="my-ld", sha256="")
    for conditions, is_told in (({"cpus": 3}, True), ({"threads": 3}, False)):
        run = report(case(coverage=Coverage(concurrent=3, conditions=conditions)), linker=unknown)
        assert ("[[linker]]" in printed(run)[-1]) == is_told

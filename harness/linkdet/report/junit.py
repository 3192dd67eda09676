"""The report as JUnit XML, for the test dashboards that teams already have."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from linkdet.report.conclusion import NOTHING_TESTED
from linkdet.report.coverage_text import coverage_rows, is_clean, relinks_text
from linkdet.report.ending import ending_rows
from linkdet.report.groups import grouped
from linkdet.report.model import CaseResult, Report
from linkdet.report.plain import group_text, rows_text, unreached_problems
from linkdet.report.wording import headline, member_text
from linkdet.system.text import one_line, printable

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_TEXT_LIMIT = 100_000


def render_junit(report: Report) -> str:
    cases = list(report.cases)
    # A dashboard shows an empty suite as green, so a run that tested nothing gets a case.
    untested = not report.shard and all(case.status == "skipped" for case in cases)
    if report.error or untested:
        cases.append(
            CaseResult(name="(run)", status="error", reason=report.error or NOTHING_TESTED)
        )
    unreached = [*unreached_problems(report)]
    if reason := "\n\n".join(each.text for each in unreached if each.level == "failure"):
        cases.append(CaseResult(name="(reach)", status="failed", reason=reason))
    texts = _finding_texts(report)

    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="linkdet", time=f"{report.seconds:.3f}")
    properties = SubElement(suite, "properties")
    for name, value in (("linker", report.linker.version), ("seed", str(report.seed))):
        SubElement(properties, "property", name=name, value=one_line(value))
    suite.extend([_testcase(case, texts) for case in cases])
    covered = rows_text(ending_rows(report) + coverage_rows(report.cases))
    if covered:
        notices = (problem.text for problem in unreached)
        SubElement(suite, "system-out").text = _joined(["\n".join(covered), *notices])
    suite.set("tests", str(len(cases)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _finding_texts(report: Report) -> dict[int, str]:
    """Each finding's text, by its id(). Of one fault's findings, only the best is told in full."""
    texts = {}
    for group in grouped(report):
        best = group.best
        for member in group.members:
            texts[id(member.finding)] = (
                f"{member_text(member, best)}\nthe same fault as in {best.case.name}"
            )
        texts[id(best.finding)] = group_text(group)
    return texts


def _testcase(case: CaseResult, texts: dict[int, str]) -> Element:
    element = Element(
        "testcase", classname="linkdet", name=one_line(case.name), time=f"{case.seconds:.3f}"
    )
    failures = [finding for finding in case.findings if finding.level == "failure"]
    reason = [case.reason] if case.reason else []
    if failures:
        outcome = SubElement(element, "failure", message=one_line(headline(failures[0])))
        outcome.text = _joined([*(texts[id(finding)] for finding in failures), *reason])
    elif case.status in _TAGS:
        first_line = (case.reason or case.status).partition("\n")[0]
        SubElement(element, _TAGS[case.status], message=one_line(first_line)).text = _joined(reason)
    if others := [finding for finding in case.findings if finding.level != "failure"]:
        SubElement(element, "system-out").text = _joined(
            [f"{finding.level}: {texts[id(finding)]}" for finding in others]
        )
    elif case.coverage and is_clean(case):
        SubElement(element, "system-out").text = _joined([relinks_text(case.coverage)])
    return element


def _joined(paragraphs: list[str]) -> str:
    return printable("\n\n".join(paragraphs), _TEXT_LIMIT)

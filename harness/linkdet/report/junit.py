"""The report as JUnit XML, for the test dashboards that teams already have."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from linkdet.report.model import CaseResult, Report
from linkdet.report.plain import NOTHING_TESTED, finding_text
from linkdet.report.wording import headline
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

    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="linkdet", time=f"{report.seconds:.3f}")
    properties = SubElement(suite, "properties")
    for name, value in (("linker", report.linker.version), ("seed", str(report.seed))):
        SubElement(properties, "property", name=name, value=one_line(value))
    suite.extend([_testcase(case) for case in cases])
    suite.set("tests", str(len(cases)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _testcase(case: CaseResult) -> Element:
    element = Element(
        "testcase", classname="linkdet", name=one_line(case.name), time=f"{case.seconds:.3f}"
    )
    failures = [finding for finding in case.findings if finding.level == "failure"]
    reason = [case.reason] if case.reason else []
    if failures:
        outcome = SubElement(element, "failure", message=one_line(headline(failures[0])))
        outcome.text = _joined([*map(finding_text, failures), *reason])
    elif case.status in _TAGS:
        first_line = (case.reason or case.status).partition("\n")[0]
        SubElement(element, _TAGS[case.status], message=one_line(first_line)).text = _joined(reason)
    if others := [finding for finding in case.findings if finding.level != "failure"]:
        SubElement(element, "system-out").text = _joined(
            [f"{finding.level}: {finding_text(finding)}" for finding in others]
        )
    return element


def _joined(paragraphs: list[str]) -> str:
    return printable("\n\n".join(paragraphs), _TEXT_LIMIT)

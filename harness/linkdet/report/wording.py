"""The sentences that every renderer uses. They hold untrusted text: escape them on output."""

import shlex
from collections import Counter

from linkdet.report.coverage_text import some_names
from linkdet.report.explanation_text import explanation_rows, labelled, sizes_text
from linkdet.report.faults import MACHINE, key_of_kinds
from linkdet.report.groups import Group, Member, grouped
from linkdet.report.model import (
    CaseResult,
    Drawn,
    Finding,
    Frame,
    Kind,
    Lead,
    Report,
    Source,
    Tally,
)
from linkdet.system.text import plural

_STANDINGS = (
    *("deterministic", "divergent", "with warnings", "with known findings"),
    *("failed", "error", "not relinked", "skipped"),
)
_FOLLOWS: dict[Drawn, str] = {
    "hash-seed": "a hash seed, or other random bytes: changing only those changes the output",
    "addresses": "addresses: moving only the linker's memory changes the output",
}
_LEADS: dict[Lead, str] = {
    "raced": "it is the nearest to the race",
    "wrote": "it is the nearest to the code that wrote the bytes",
    "parted": "two links with other outputs run it in different ways",
    "construct": "its hunk adds or removes what such a fault often comes from",
    "ran": "the link ran it, and nothing more points to it",
}
_COMMAND_WIDTH = 240
_MOST_FRAMES = 3
_MOST_INPUTS = 6
_MOST_MEMBERS = 40


def headline(finding: Finding) -> str:
    """One line: which output differs, where, and both sizes."""
    tool = f"{finding.tool}: " if finding.tool else ""
    if finding.sizes is None or finding.offset is None:
        return tool + (finding.message or f"{finding.output} differs").partition("\n")[0]
    return f"{tool}{finding.output} differs at {finding.offset:#x} ({sizes_text(finding.sizes)})"


def tallies(evidence: list[Tally], kind: Kind) -> str:
    verb = "fail" if kind == "crash" else "differ"
    parts = [f"{tally.hits} of {tally.links} with {tally.mix}" for tally in evidence]
    return ", ".join(parts).replace(" with ", f" links {verb} with ", 1)


def finding_rows(finding: Finding, out: str = "") -> list[tuple[str, str]]:
    """The (label, text) rows below a finding's headline; an empty label continues a row."""
    message = (finding.message or "").splitlines()
    # Without an offset, the headline has the message's first line.
    rows = labelled("", message[1:] if finding.offset is None else message)
    if finding.triggers:
        counts = tallies(finding.evidence, finding.kind)
        parts = f" ({', '.join(finding.questions)})" if finding.questions else ""
        names = " + ".join(name + parts if name == MACHINE else name for name in finding.triggers)
        rows.append(("trigger", names + (f": {counts}" if counts else "")))
    rows += explanation_rows(finding.cause, finding.echoes, finding.notes)
    rows += _source_rows(finding.source) if finding.source else []
    optional = {
        "inputs": some_names(finding.inputs, _MOST_INPUTS),
        "link": command_text(finding.command),
        "advice": finding.advice,
        "known": finding.excused,
        "key": finding.key,
    }
    rows += [(label, text) for label, text in optional.items() if text]
    if finding.bundle:
        exact = "     (exact)" if finding.exact else ""
        rows.append(("replay", replay_command(finding, out) + exact))
    return rows


def replay_command(finding: Finding, out: str) -> str:
    return "linkdet replay " + shlex.quote(f"{out + '/' if out else ''}{finding.bundle}")


def _source_rows(source: Source) -> list[tuple[str, str]]:
    rows = _stack_rows("raced", source.raced)
    if source.raced:
        rows.append(("", "pausing one thread here is enough to change the output"))
    if source.follows:
        rows.append(("follows", _FOLLOWS[source.follows]))
    if lead := lead_of(source):
        why = f"a lead into the change, not a proof: {_LEADS[source.lead or 'ran']}"
        rows += [("lead", _frame_text(lead)), ("", why)]
    if not source.unwritten:
        return rows + _stack_rows("wrote", source.wrote)
    before = "; the bytes before them come from" if source.wrote else ""
    return [*rows, ("wrote", f"nobody wrote these bytes{before}"), *_stack_rows("", source.wrote)]


def lead_of(source: Source) -> Frame | None:
    """The likeliest changed line, unless the line that raced says as much or more."""
    if not source.changed:
        return None
    lead = source.changed[0]
    if source.raced:
        raced = source.raced[0]
        is_same = raced.line == lead.line and (raced.file or "").endswith(lead.file or "")
        if is_same or source.lead == "ran":
            return None
    return lead


def _stack_rows(label: str, stack: list[Frame]) -> list[tuple[str, str]]:
    return [
        ("", f"called from {_frame_text(frame)}") if depth else (label, _frame_text(frame))
        for depth, frame in enumerate(stack[:_MOST_FRAMES])
    ]


def _frame_text(frame: Frame) -> str:
    line = f":{frame.line}" if frame.line else ""
    return frame.function + (f"  {frame.file}{line}" if frame.file else "")


def command_text(words: list[str]) -> str:
    """The command, quoted for a shell. A long one keeps its two ends, which have most options."""
    quoted = list(map(shlex.quote, words))
    if len(whole := " ".join(quoted)) <= _COMMAND_WIDTH:
        return whole
    start = _fitting(quoted, _COMMAND_WIDTH * 2 // 3)
    end = _fitting(quoted[len(start) :][::-1], _COMMAND_WIDTH // 3)[::-1]
    left_out = plural(len(quoted) - len(start) - len(end), "more argument")
    return " ".join([*start, f"[{left_out}]", *end])


def _fitting(words: list[str], width: int) -> list[str]:
    for count, word in enumerate(words):
        width -= len(word) + 1
        if width < 0:
            return words[:count]
    return words


def group_name(group: Group) -> str:
    others = len({case.name for case, _ in group.members}) - 1
    return group.best.case.name + (f" and {plural(others, 'more case')}" if others else "")


def group_rows(group: Group) -> list[tuple[str, str]]:
    """The rows of the finding that tells the most, then each other place where the fault shows."""
    best = group.best
    others = [member for member in group.members if member is not best]
    lines = [f"{each.case.name}: {member_text(each, best)}" for each in others[:_MOST_MEMBERS]]
    if rest := others[_MOST_MEMBERS:]:
        lines.append(f"{len(rest):,} more are in report.json")
    return finding_rows(best.finding) + labelled("also in", lines)


def member_text(member: Member, shown: Member) -> str:
    """The headline, and the key if an allowance for the `shown` finding's kinds would miss it."""
    key = member.finding.key
    same = key_of_kinds(key) == key_of_kinds(shown.finding.key)
    return headline(member.finding) + ("" if same else f", key {key}")


def standing(case: CaseResult) -> str:
    """The status, but "deterministic" needs a relink, and "divergent" a finding that fails."""
    if case.status == "deterministic" and case.coverage and not case.coverage.relinks:
        return "not relinked"
    levels = {finding.level for finding in case.findings}
    if case.status != "divergent" or not levels or "failure" in levels:
        return case.status
    return "with warnings" if "warning" in levels else "with known findings"


def verdict_text(report: Report) -> str:
    """The verdict, except that a pass with known findings is not called deterministic."""
    known = any(finding.level == "notice" for _, finding in report.findings())
    return "nothing new" if report.verdict == "deterministic" and known else report.verdict


def finding_counts(report: Report) -> list[str]:
    """How many faults there are of each level. One that shows in many cases counts once."""
    levels = Counter(group.level for group in grouped(report))
    return [plural(count, level) for level, count in levels.items()]


def totals(report: Report) -> str:
    counts = Counter(map(standing, report.cases))
    parts = [f"{counts[name]} {name}" for name in _STANDINGS if counts[name]]
    links = plural(sum(case.links for case in report.cases), "link")
    breakdown = f" ({', '.join(parts)})" if parts else ""
    return f"{plural(len(report.cases), 'case')}{breakdown}, {links}"

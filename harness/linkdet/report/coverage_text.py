"""What a pass proves and what it leaves out, in words. Escape them on output."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from linkdet.report.faults import shortest_names, whole_conditions
from linkdet.report.model import CaseResult, Coverage
from linkdet.report.not_varied import not_varied
from linkdet.system.text import plural

_NAMED = 3


def some_names(names: list[str], most: int = _NAMED) -> str:
    rest = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + rest


def is_clean(case: CaseResult) -> bool:
    """Whether the case passed with no finding. Only then do its relinks vouch for the linker."""
    return case.status == "deterministic" and not case.findings


def relinks_text(coverage: Coverage) -> str:
    if coverage.caps and not coverage.relinks:
        return "; ".join(coverage.caps)
    names = whole_conditions(coverage.conditions)
    under = plural(len(names), "condition") if names[_NAMED:] else ", ".join(names)
    return plural(coverage.relinks, "relink") + (f" under {under}" if under else "")


def coverage_rows(cases: list[CaseResult]) -> list[tuple[str, str]]:
    """The details behind the ending. What holds for many cases is said once."""
    tested = {case.name: case.coverage for case in cases if case.coverage}
    is_serial = tested and not any(coverage.concurrent for coverage in tested.values())
    left_out = _with_cases(tested, lambda coverage: coverage.left_out, together=True)
    asked = not_varied(tested.values())[0]
    rows = {
        "off": _with_cases(tested, lambda coverage: shortest_names(coverage.off), together=True),
        "untried": _with_cases(
            tested, lambda coverage: shortest_names(coverage.not_tried), together=True
        ),
        "unvaried": [", ".join(asked)] if asked else [],
        "left out": [f"not for this linker: {parts}" for parts in left_out],
        "masked": _with_cases(tested, lambda coverage: coverage.masks),
        "limited": _with_cases(tested, lambda coverage: coverage.caps),
        "races": ["no second thread was seen"] if is_serial else [],
    }
    return [(label, text) for label, texts in rows.items() for text in texts]


def not_applied(cases: list[CaseResult]) -> list[str]:
    """Each condition that could not take effect, with its reason and the number of cases."""
    counts = Counter(
        entry for case in cases if case.coverage for entry in case.coverage.not_applied.items()
    )
    return [f"{name}: {why} ({plural(n, 'case')})" for (name, why), n in counts.items()]


def _with_cases(
    tested: dict[str, Coverage],
    entries: Callable[[Coverage], Iterable[str]],
    together: bool = False,
) -> list[str]:
    """A line for each entry, which names its cases unless all have it.

    With `together`, entries that have the same cases share a line.
    """
    cases: defaultdict[str, list[str]] = defaultdict(list)
    for name, coverage in tested.items():
        for entry in dict.fromkeys(entries(coverage)):
            cases[entry].append(name)
    lines: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for entry, names in cases.items():
        where = "" if len(names) == len(tested) else f" (in {some_names(names)})"
        lines[where, "" if together else entry].append(entry)
    return [", ".join(joined) + where for (where, _), joined in lines.items()]

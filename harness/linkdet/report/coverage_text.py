"""What a pass proves and what it leaves out, in words. Escape them on output."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from linkdet.report.model import CaseResult, Coverage
from linkdet.system.text import plural

# A race counts as ruled out if it had this chance, or less, of hiding in all the clean links.
_MISS = 0.05
_NAMED = 3


def some_names(names: list[str], most: int = _NAMED) -> str:
    rest = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + rest


def is_clean(case: CaseResult) -> bool:
    """Only such a case says anything about races that did not show."""
    return case.status == "deterministic" and not case.findings


def relinks_text(coverage: Coverage) -> str:
    names = list(coverage.conditions)
    under = plural(len(names), "condition") if names[_NAMED:] else ", ".join(names)
    return plural(coverage.relinks, "relink") + (f" under {under}" if under else "")


def worth(coverage: Coverage) -> str:
    """What one case's pass proves."""
    return "; ".join([relinks_text(coverage), *_race_claims([coverage])])


def coverage_rows(cases: list[CaseResult]) -> list[tuple[str, str]]:
    """(label, text) rows for a whole run. What holds for many cases is said once."""
    tested = {case.name: case.coverage for case in cases if case.coverage}
    passes = [case.coverage for case in cases if case.coverage and is_clean(case)]
    varied = dict.fromkeys(name for coverage in tested.values() for name in coverage.conditions)
    left_out = list(dict.fromkeys(part for each in tested.values() for part in each.left_out))
    rows = {
        "varied": [", ".join(varied)] if varied else [],
        "off": _with_cases(tested, lambda coverage: coverage.off, together=True),
        "untried": _with_cases(tested, lambda coverage: coverage.not_tried, together=True),
        "left out": [f"not for this linker: {some_names(left_out, 8)}"] if left_out else [],
        "masked": _with_cases(tested, lambda coverage: coverage.masks),
        "limited": _with_cases(tested, lambda coverage: coverage.caps),
        "races": _race_claims(passes),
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
    """Each entry once, with its cases unless it has all. `together` joins those with the same."""
    cases: defaultdict[str, list[str]] = defaultdict(list)
    for name, coverage in tested.items():
        for entry in dict.fromkeys(entries(coverage)):
            cases[entry].append(name)
    lines: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for entry, names in cases.items():
        where = "" if len(names) == len(tested) else f" (in {some_names(names)})"
        lines[where, "" if together else entry].append(entry)
    return [", ".join(joined) + where for (where, _), joined in lines.items()]


def _race_claims(passes: list[Coverage]) -> list[str]:
    """Each kind of mix shows other races, so each has its own claim, from its fewest links."""
    counts: defaultdict[str, list[int]] = defaultdict(list)
    for coverage in passes:
        for mix, links in coverage.race_links.items():
            counts[mix].append(links)
    if not counts:
        if not passes:
            return []
        if any(coverage.concurrent for coverage in passes):
            return ["a race could hide: no count says how rare it would be"]
        return ["no second thread was seen"]
    claims, too_few = [], []
    for mix, per_case in counts.items():
        enough = [count for count in per_case if _one_in(count) >= 2]
        if not enough:
            too_few.append(mix)
            continue
        where = "" if len(enough) == len(passes) else f" (in {plural(len(enough), 'case')})"
        claims.append(f"1 link in {_one_in(min(enough)):,} with {mix}{where}")
    said = [f"a race could hide if it is rarer than {', or '.join(claims)}"] if claims else []
    if too_few:
        said.append(f"any race could hide with {', or with '.join(too_few)}: too few relinks")
    return said


def _one_in(clean_links: int) -> int:
    """The rarest race, as 1 link in so many, that these links rule out. Rounded down."""
    return math.floor(-1 / math.expm1(math.log(_MISS) / clean_links)) if clean_links > 0 else 0

"""A generated case at a much larger size."""

import dataclasses
from typing import Any

from msgspec.structs import replace

from linkdet.cases.case import Case
from linkdet.cases.spec import Expect
from linkdet.linkers.machines import HOST

# More in one object than 16 bits can number, and more than 100,000 in all.
_COUNT, _OBJECTS = 70_000, 2
# The most items that one generator may make, and that all of a case may.
_MOST_ITEMS, _MOST_IN_ALL = 280_000, 420_000
# More files than a process may usually have open.
_MANY_OBJECTS, _COUNT_OF_MANY = 1100, 20
# These do not grow: a program would take minutes to compile, and a branch's reach sizes the rest.
_FIXED_KINDS = ("program", "branches", "errata")
# The items of a `bulk` generator are KiB.
_COUNT_OF_BULK = 20_000
# The suite in which larger cases came.
_SINCE = 2


def growing_kinds(case: Case) -> tuple[str, ...]:
    if case.uses_gpu:
        return ()
    return tuple(each["kind"] for each in case.spec.generate if _grows(each))


def _grows(table: dict[str, Any]) -> bool:
    """Whether a generator can be enlarged. Bitcode cannot: every link would compile it."""
    return table["kind"] not in _FIXED_KINDS and "bitcode" not in table.get("arrives", "")


def with_large_objects(case: Case) -> Case:
    from linkdet.cases.generators import parse

    def grown(table: dict[str, Any]) -> dict[str, Any]:
        usual = parse(table)
        objects = min(usual.objects, _OBJECTS)
        items = min(_MOST_ITEMS, _MOST_IN_ALL // len(growing_kinds(case)))
        count = items // replace(usual, objects=objects, count=1).items()
        return {
            **table,
            "objects": objects,
            "count": max(min(count, _full_count(table)), usual.count),
        }

    tables = [grown(each) if _grows(each) else each for each in case.spec.generate]
    return _larger(case, "large", tables)


def growth(case: Case) -> float:
    """The share of the full size that the case gets. A link that must fail counts for half."""
    tables = with_large_objects(case).spec.generate
    shares = (t["count"] / _full_count(t) for t in filter(_grows, tables))
    return min(1, *shares) / (2 if case.spec.link_fails else 1)


def _full_count(table: dict[str, Any]) -> int:
    return _COUNT_OF_BULK if table["kind"] == "bulk" else _COUNT


def is_quick_to_assemble(case: Case) -> bool:
    """Objects for other targets need clang, which takes ten times as long to start."""
    return case.spec.format in (None, "elf") and case.spec.machine in (None, "any", HOST)


def with_many_objects(case: Case) -> Case:
    tables = [dict(each) for each in case.spec.generate]
    first = next(filter(_grows, tables))
    first.update(objects=_MANY_OBJECTS, count=min(first.get("count", _COUNT), _COUNT_OF_MANY))
    return _larger(case, "many", tables)


def _larger(case: Case, label: str, tables: list[dict[str, Any]]) -> Case:
    """The case with other generators, and without `expect`, which holds only at its own size."""
    since = max(case.spec.since, _SINCE)
    spec = replace(case.spec, generate=tables, run=None, expect=Expect(), since=since)
    return dataclasses.replace(case, name=f"{case.name}[{label}]", spec=spec, grown_from=case.name)

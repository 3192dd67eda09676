"""Add the bundled cases that `hunt/table.toml` asks for and no case provides.

Together the cases are a covering array. It grows greedily, and a case that exists is never changed,
so names and inputs stay what allowances know them as.
"""

import itertools
import json
import random
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from linkdet.cases.case import Case
from linkdet.cases.discover import bundled_folder, discover
from linkdet.cases.spec import listed
from linkdet.hunt.table import Crossing, case_keys, choices, dialects
from linkdet.system.version import SUITE

# A format, and two dimensions with their values.
Pair = tuple[str, tuple[str, str], tuple[str, str]]

_COVERS, _CANDIDATES = 24, 20
_KEYS = {"objects": 3, "ties": 0.2}
_OUTPUT_BY_FLAG = {"-r": "partial", "-shared": "shared", "-pie": "pie"}


def pairs_of(crossing: Crossing) -> set[Pair]:
    format, machine, output, inputs = crossing
    # Only on any processor, or a linker that lacks one would lose more than that processor.
    wanted = [p for p in dialects()[format].bundled.pairs if "machine" in p or machine == "any"]
    rows = (
        {"feature": feature, "input": arrival, "output": output, "machine": machine}
        for feature, arrival in inputs.items()
    )
    return {(format, (a, row[a]), (b, row[b])) for row in rows for a, b in wanted}


def _links(format: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each machine and output, with the inputs that each of the suite's features may have."""
    dialect = dialects()[format]
    for machine, output in itertools.product(dialect.bundled.machines, dialect.outputs):
        possible = choices(format, machine, output).items()
        yield machine, output, {k: v for k, v in possible if dialect.features[k].bundled}


def _crossings_in(case: Case) -> Iterator[Crossing]:
    spec = case.spec
    if spec.driver or spec.link_fails or spec.linkers or not spec.machine:
        return
    for line in listed(spec.link):
        words = line.split()
        output = next((name for flag, name in _OUTPUT_BY_FLAG.items() if flag in words), "fixed")
        for table in spec.generate:
            if f"@{table.get('name', table['kind'])}.rsp" in words:
                inputs = {table["kind"]: table.get("arrives", "object")}
                yield Crossing(spec.format or "elf", spec.machine, output, inputs)


def missing_pairs(cases: Iterable[Case]) -> set[Pair]:
    possible = (
        Crossing(format, machine, output, {feature: arrival})
        for format in dialects()
        for machine, output, features in _links(format)
        for feature, arrivals in features.items()
        for arrival in arrivals
    )
    present = (crossing for case in cases for crossing in _crossings_in(case))
    return set().union(*map(pairs_of, possible)).difference(*map(pairs_of, present))


def _candidate(draw: random.Random, format: str, missing: set[Pair]) -> Crossing:
    """Each feature in turn takes the input that adds most, and the cheapest of those."""
    machine, output, features = draw.choice([*_links(format)])
    crossing = Crossing(format, machine, output, {})
    for feature in draw.sample(list(features), len(features)):
        left = missing - pairs_of(crossing)

        def worth(arrival: Any, feature: str = feature, left: set[Pair] = left) -> tuple[int, bool]:
            gain = len(left & pairs_of(crossing._replace(inputs={feature: arrival})))
            is_free = arrival == "archive" or arrival == "library" in crossing.inputs.values()
            return gain, is_free

        best = max(draw.sample(features[feature], len(features[feature])), key=worth)
        # Other processors need clang, which is too slow to start for what adds no pair.
        if machine == "any" or worth(best)[0]:
            crossing.inputs[feature] = best
    return crossing._replace(inputs=dict(sorted(crossing.inputs.items())))


def _greedy_cover(missing: set[Pair], draw: random.Random) -> Iterator[Crossing]:
    while missing:
        candidates = [_candidate(draw, min(missing)[0], missing) for _ in range(_CANDIDATES)]
        # Most linkers can write an executable.
        best = max(candidates, key=lambda c: (len(pairs_of(c) & missing), c.output == "fixed"))
        missing = missing - pairs_of(best)
        yield best


def cover(missing: set[Pair]) -> list[Crossing]:
    covers = ([*_greedy_cover(missing, random.Random(seed))] for seed in range(_COVERS))
    return min(covers, key=lambda crossings: sum(map(_cost, crossings)))


def _cost(crossing: Crossing) -> int:
    """Roughly, in plain links. A library takes one more, and each kind of LTO as much again."""
    return 1 + len({*crossing.inputs.values()} - {"object", "archive"})


def _text(crossing: Crossing) -> str:
    dialect, inputs = dialects()[crossing.format], crossing.inputs
    keys = {kind: {**_KEYS, **(dialect.features[kind].bundled or {})} for kind in inputs}
    for kind in (kind for kind, arrival in inputs.items() if "bitcode" in arrival):
        # Every relink compiles it anew.
        keys[kind]["count"] //= 2
    options = [
        option.choices[0]
        for option in dialect.options
        if option.bundled and option.is_for(crossing.output) and inputs.keys() & option.suits
    ]
    spec = case_keys(crossing, keys, options)
    links, tables = spec.pop("link"), spec.pop("generate")
    kinds = ", ".join(sorted(set(inputs.values())))
    head = {"description": f"Many features in one {crossing.output} link, from: {kinds}", **spec}
    lines = [
        "# Written by scripts/crossings.py.",
        *_assignments(head | {"since": SUITE}),
        "link = [",
    ]
    for link in links:
        wrapped = textwrap.wrap(link, 98, break_on_hyphens=False, break_long_words=False)
        lines += (f"  {each}" for each in ('"""', *wrapped, '""",'))
    lines += ["]", "generate = ["]
    lines += (f"  {{ {', '.join(_assignments(table))} }}," for table in tables)
    return "\n".join([*lines, "]", ""])


def _assignments(table: dict[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in table.items()]


def add_missing(folder: Path) -> list[Path]:
    added = []
    for crossing in cover(missing_pairs(discover([folder])[0])):
        target = crossing.machine if crossing.format == "elf" else crossing.format
        stem = f"crossing-{target}-{crossing.output}".replace("-any", "")
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        case = next(folder / name for name in names if not (folder / name).exists())
        case.mkdir()
        (case / "test.toml").write_text(_text(crossing))
        added.append(case)
    return added


if __name__ == "__main__":
    for each in add_missing(bundled_folder()):
        print(each.name)

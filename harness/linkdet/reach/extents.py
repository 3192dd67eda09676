"""Which of a file's functions each line lies in, from the frames that were seen on its lines.

With line tables only, rustc does not say where a function starts, an inlined one has lost its
scope, and a closure may be named after whoever calls it. So the order of the lines has to tell.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Seen(NamedTuple):
    """A function or a closure, as one frame gives it."""

    # The line on which it starts, or 0.
    start: int
    name: str
    closure: bool

    @property
    def own_name(self) -> str:
        return self.name.rpartition("::")[2]


@dataclass(eq=False)
class Function:
    """A function with its closures. They count as its branches: many only word an error."""

    start: int
    own_name: str
    # The names of its copies. An inlined one may lack the scope.
    names: set[str] = field(default_factory=set)
    # The lines with code outside its closures, in order.
    lines: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return max(self.names, key=lambda name: (len(name), name))

    def may_be(self, seen: Seen) -> bool:
        scoped = {name for name in (*self.names, seen.name) if "::" in name}
        return seen.own_name == self.own_name and len(scoped) < 2


def functions_by_line(seen: Mapping[int, Collection[Seen]]) -> dict[int, list[Function]]:
    found: dict[int, list[Function]] = {}
    known: dict[tuple[int, str], Function] = {}
    last: list[Function] = []
    for line in sorted(seen):
        here: dict[Function, None] = {}
        for each in sorted(each for each in seen[line] if not each.closure):
            going_on = (one for one in (*here, *last) if not each.start and one.may_be(each))
            start = each.start or line
            function = next(going_on, None) or known.setdefault(
                (start, each.own_name), Function(start, each.own_name)
            )
            function.names.add(each.name)
            here[function] = None
        for function in here:
            function.lines.append(line)
        if here:
            found[line] = last = [*here]
    # A line that only closures have goes to the nearest function around it.
    outer = sorted(found)
    for line in sorted(seen.keys() - found.keys()):
        closure, at = min(seen[line]), bisect_left(outer, line)
        near = sorted(outer[max(at - 1, 0) : at + 1], key=lambda other: abs(other - line))
        around = [function for other in near for function in found[other]]
        owners = [function for function in around if function.own_name == closure.own_name]
        if owners:
            owners[0].names.add(closure.name)
        alone = Function(closure.start or line, closure.own_name, {closure.name}, [line])
        found[line] = (owners or around or [known.setdefault((0, closure.name), alone)])[:1]
    return found

"""Choosing the generated cases to try at a much larger size.

Linkers go wrong on their paths for large inputs, and a small case only comes near those.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

# A changed function: its file, and its first changed line.
Function = tuple[str, int]


class Contact(NamedTuple):
    """How near a link or a case comes to the change."""

    functions: frozenset[Function] = frozenset()
    # For each changed file, how many of the functions with its code ran.
    files: Counter[str] = Counter()  # noqa: RUF012

    def joined(self, other: "Contact") -> "Contact":
        return Contact(self.functions | other.functions, self.files | other.files)


class Candidate(NamedTuple):
    case: str
    # The kinds of its generators.
    kinds: tuple[str, ...]
    contact: Contact
    # The share of the full size that it would get.
    growth: float = 1.0


def to_enlarge(
    unreached: Mapping[Function, int], candidates: Collection[Candidate], most: int
) -> list[str]:
    """Choose at most `most` cases. `unreached` has the lines that are left in each function.

    First every such function gets a case, and then other kinds of input get their turn, since
    nothing tells what has to be large. A function that never ran may be called from any other.
    """
    near = [each for each in candidates if each.contact.functions]
    ran = frozenset().union(*(each.contact.functions for each in near))
    chosen: list[Candidate] = []

    def leads_to(candidate: Candidate) -> set[Function]:
        return {
            each for each in unreached if each in candidate.contact.functions or each not in ran
        }

    def worth(candidate: Candidate) -> tuple[float, ...]:
        kinds, functions = candidate.kinds, leads_to(candidate)
        untried = functions.difference(*map(leads_to, chosen))
        new_kinds = set(kinds).difference(*(each.kinds for each in chosen))
        # Each of its generators costs as much as another case.
        value = candidate.growth / len(kinds)
        return (
            value * sum(unreached[each] for each in untried),
            value * len(new_kinds) / len(kinds),
            sum(candidate.contact.files[file] for file, _ in functions),
        )

    left = sorted(filter(leads_to, near), key=lambda each: each.case)
    while left and len(chosen) < most:
        chosen.append(best := max(left, key=worth))
        left.remove(best)
    return [each.case for each in chosen]

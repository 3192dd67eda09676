"""Telling causes from echoes."""

from itertools import islice
from typing import NamedTuple

from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.pair.bytediff import runs
from linkdet.explain.structure.layout import Part, Purpose


class Reason(NamedTuple):
    """Why a part differs as an echo."""

    why: str
    inferred: bool = True


_SHIFTED = Reason("addresses, offsets and order follow the cause")


def causes_and_echoes(
    diagnoses: list[Diagnosis], matched: dict[Part, Part]
) -> tuple[list[Diagnosis], dict[Part, Reason]]:
    """What differs in its own right, the cause first; and why each other part differs."""
    own: list[Diagnosis] = []
    structural: list[Diagnosis] = []
    reasons: dict[Part, Reason] = {}
    reindexed: set[str] = set()
    for found in sorted(diagnoses, key=_rank):
        reason = _reason(found, own, structural, reindexed, matched)
        if reason:
            reasons[found.part] = reason
        else:
            own.append(found)
        # An echo that grows still shifts what comes after it.
        shifts = found.pair.growth if reason else found.moves or found.reindexes
        if shifts and len(structural) < 32:
            structural.append(found)
        if found.reindexes:
            reindexed.add(found.part.name)
    # A volatile part ranks early, to explain what it shifts, but it is the last thing to report.
    own.sort(key=lambda found: found.part.purpose is Purpose.VOLATILE)
    return own, reasons


def _rank(found: Diagnosis) -> tuple[int, ...]:
    """What can explain others comes before what others can explain."""
    purpose: int = found.part.purpose
    if found.parts:
        tier = 0
    elif purpose is Purpose.DIGEST:
        tier = 9
    elif purpose is Purpose.VOLATILE and found.moves:
        tier = 2
    elif purpose <= Purpose.DATA and found.change == "reordered":
        tier = 3 if found.echo_of else 1
    elif purpose <= Purpose.TABLE and (found.change == "resized" or found.inner):
        tier = 2
    elif purpose <= Purpose.TABLE and (found.moves or found.reindexes):
        tier = 4
    elif found.moves or found.reindexes:
        tier = 5
    else:
        tier = 7 if found.echo_of and found.change != "padding" and purpose > Purpose.DATA else 6
    part = found.part
    purpose, unloaded, synthetic, offset = part.precedence
    return tier, purpose, bool(part.follows), unloaded, bool(found.echo_of), synthetic, offset


def _reason(
    found: Diagnosis,
    own: list[Diagnosis],
    structural: list[Diagnosis],
    reindexed: set[str],
    matched: dict[Part, Part],
) -> Reason | None:
    part = found.part
    if not own or found.parts or found.change == "timestamp":
        return None
    if part.purpose is Purpose.DIGEST:
        return Reason("computed from the other bytes", inferred=False)
    movers = [other for other in structural if other.moves and other.reaches(part)]
    if found.change == "padding":
        # Between shifted sections, code's trap bytes take the place of zeros.
        return _SHIFTED if movers and not found.unwritten else None
    source = next((name for name in part.follows if name in reindexed), None)
    if source and (part.purpose is Purpose.INDEX or found.echo_of or found.change != "content"):
        return Reason(f"built from {source}")
    # A string table that is ordered by hashes gives other offsets when one name changes.
    renamed = any(other.part.separator and part.name in other.part.follows for other in own)
    if found.echo_of == "indexes" and (structural or renamed):
        return Reason("the same references, renumbered", inferred=False)
    derived = part.purpose is Purpose.INDEX and part.holds_addresses
    derived = derived or (part.purpose is Purpose.HEADER and found.change != "content")
    if movers and (derived or (found.echo_of == "addresses" and _fits(found, movers, matched))):
        return _SHIFTED
    return None


def _fits(found: Diagnosis, movers: list[Diagnosis], matched: dict[Part, Part]) -> bool:
    """Where the shifts are known, whether each changed word of data changed by one of them."""
    part, a, b = found.part, found.pair.a.data, found.pair.b.data
    if part.purpose is not Purpose.DATA or part.address is None or found.pair.growth:
        return True
    shifts = {0}
    for mover in movers:
        if mover.shifts is None:
            if mover.part.address is not None or mover.parts:
                return True
        else:
            shifts |= mover.shifts
    moved = {0} | {
        theirs.address - ours.address
        for ours, theirs in matched.items()
        if ours.address is not None and theirs.address is not None
    }
    if len(shifts) * len(moved) > 200:
        return True
    targets = {base + shift for base in moved for shift in shifts}
    # A word holds an address, or the distance between two.
    allowed = {(x - y) % (1 << 32) for x in targets for y in targets}
    return all(
        any(
            (b.number(at, 4, order) - a.number(at, 4, order)) % (1 << 32) in allowed
            for at in range(max(start - 3, 0), min(start, a.size - 4) + 1)
            for order in "<>"
        )
        for start, _ in islice(runs(a, b, found.pair.first), 64)
    )

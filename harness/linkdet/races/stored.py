"""A race's schedule in a form that outlives the run, and finding its places in another build."""

import itertools
from pathlib import PurePath
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from linkdet.binary.functions import function_entries
from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import Scheduling, unfixed
from linkdet.native.schedules import Point, Schedule
from linkdet.races.history import RealHistory
from linkdet.races.race import Race
from linkdet.races.sites import race_sites
from linkdet.source.frames import Address
from linkdet.source.relocate import CodeName, addresses_of, name_of
from linkdet.system.digests import file_digest
from linkdet.verdict.baseline import REPLAYS
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import CONTROLS, family_of
from linkdet.verdict.reading import Fault
from linkdet.verdict.triggers import needs_of

_MOST_NAMESAKES = 8
_SCHEDULES_TO_REPLAY, _SCHEDULES_NEARBY = 2, 12


class StoredPoint(Struct, kw_only=True):
    name: CodeName
    hit: int = 1
    rank: int = 0
    # The SHA-256 of its module. The address holds only in that file.
    digest: str
    in_program: bool = True


class StoredSchedule(Struct, kw_only=True):
    # The link's conditions, apart from the schedule.
    mix: Mix
    # Its points are kept in `points`, where they have names.
    schedule: Schedule
    points: list[StoredPoint] = []
    # The decisive pause, as its index and its steps; or else the decisive decision.
    decisive_point: tuple[int, int] | None = None
    decisive_decision: int | None = None
    # A second schedule, which shows the fault if `schedule` gives the reference's bytes.
    twin: Schedule | None = None


class Restored(NamedTuple):
    mix: Mix
    schedule: Schedule
    decisive: Point | int | None


def store(history: RealHistory, race: Race) -> StoredSchedule:
    program, points = history.explorer.survey().modules()[:1], race.schedule.points
    digests = {module: file_digest(module) for module in {point.module for point in points}}
    stored = StoredSchedule(
        mix=without(race.mix, Scheduling.name, *CONTROLS),
        schedule=replace(race.schedule, points=()),
        twin=race.twin,
        points=[
            StoredPoint(
                name=name_of(point.module, point.address),
                hit=point.hit,
                rank=point.rank,
                digest=digests[point.module],
                in_program=point.module in program,
            )
            for point in points
        ],
    )
    if isinstance(race.decisive, Point):
        stored.decisive_point = points.index(replace(race.decisive, steps=0)), race.decisive.steps
    else:
        stored.decisive_decision = race.decisive
    return stored


def restore(history: RealHistory, stored: StoredSchedule) -> Restored | None:
    """Find the schedule's places in the history's linker, and make its explorer favour them.

    None without the scheduler.
    """
    if not history.can_schedule():
        return None
    modules = history.explorer.survey().modules() if stored.points else []
    points: list[Point] = []
    favoured: set[Address] = set()
    decisive: Point | int | None = stored.decisive_decision
    for index, point in enumerate(stored.points):
        named = [path for path in modules if PurePath(path).name == point.name.module]
        module = next(iter(modules[:1] if point.in_program else named), "")
        if is_same := bool(module) and file_digest(module) == point.digest:
            addresses = nearby = [point.name.address]
        else:
            addresses, nearby = _in_another_build(point.name, module)
        points += [Point(module, address, point.hit, point.rank) for address in addresses]
        if addresses and stored.decisive_point and stored.decisive_point[0] == index:
            steps = stored.decisive_point[1] if is_same else 0
            decisive = replace(points[-len(addresses)], steps=steps)
        favoured |= {(module, address) for address in nearby}
    history.explorer.favoured = favoured
    schedule = replace(stored.schedule, points=tuple(points))
    return Restored(history.usable(stored.mix), schedule, decisive)


def replay_in(old: RealHistory, new: RealHistory, fault: Fault) -> None:
    """Give another build the schedules of a fault's first hits, for as long as they show it."""
    links = (hit.observation for hit in fault.hits)
    scheduled = (
        each for each in links if each.schedule and needs_of(each.mix) <= fault.trigger.needs
    )
    for seen in itertools.islice(scheduled, _SCHEDULES_TO_REPLAY):
        assert seen.schedule
        mix = _carried_over(Race(seen.mix, seen.schedule), new, old)
        if mix and all(old.shows(fault.site.place, old.relink(mix)) for _ in range(REPLAYS)):
            return


def try_same_pauses(new: RealHistory, old: RealHistory, site: Site, race: Race) -> None:
    """Give another build the pauses that show a race, and then others in the same functions."""
    if fixed := _carried_over(race, new, old):
        for mix in [fixed, *[unfixed(fixed)] * _SCHEDULES_NEARBY]:
            if old.shows(site.place, old.relink(mix)):
                break


def _carried_over(race: Race, new: RealHistory, old: RealHistory) -> Mix | None:
    """The mix that gives the old build the schedule of the new build's race."""
    restored = restore(old, store(new, race))
    if not restored:
        return None
    return old.relinker.fixed({**family_of(race.mix), **restored.mix}, restored.schedule)


def _in_another_build(name: CodeName, module: str) -> tuple[list[int], list[int]]:
    """Return the likeliest addresses of a place, and all the places in its function."""
    if not module:
        return [], []
    entries = addresses_of(name, module)[:_MOST_NAMESAKES]
    # Without symbols, a build that has changed little may still have the function where it was.
    start = name.address - name.offset
    if not name.symbol and start in function_entries(module).addresses:
        entries = [start]
    likeliest, places = [], []
    for entry in entries:
        inside = sorted({entry, *race_sites(module, [entry])})
        likeliest.append(min(inside, key=lambda address: abs(address - entry - name.offset)))
        places += inside
    return likeliest, places

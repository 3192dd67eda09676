"""From a fault that needs threads to a schedule that shows it, and to the code that races."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from linkdet.conditions.base import Mix, cores, without
from linkdet.conditions.schedule import EXPLORED, TEAM, Scheduling
from linkdet.conditions.threads import Threads
from linkdet.native.schedules import Point, Schedule
from linkdet.plan.allocator import tracing_links
from linkdet.plan.blame import is_racing
from linkdet.races.access import racing_access
from linkdet.races.explore import TO_BLAME, TO_BLAME_BY_SEED, TO_DETECT
from linkdet.races.history import RealHistory
from linkdet.races.leap import leap
from linkdet.races.shrink import decisive, smallest_schedule
from linkdet.races.trials import Trials
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.report.model import Drawn, Frame
from linkdet.source.frames import frames
from linkdet.verdict.baseline import as_relink
from linkdet.verdict.observation import Observation
from linkdet.verdict.reading import Fault

_OUT_OF_LINKS = "a race was not traced to its code, as that would take too many links"
# The kinds of schedule in which each further link looks for the fault.
_SEARCH = (TO_BLAME,) * 16 + (TO_BLAME_BY_SEED,) * 44
_ENOUGH_WITH_A_SEEDED_HIT = 8
_MOST_SHRUNK = 3
_LINKS_TO_LEAP = 150


@dataclass(frozen=True)
class Race:
    """A schedule under which every link shows a fault."""

    # The link's conditions, with a value that stands for `schedule`.
    mix: Mix
    schedule: Schedule
    # The pause, or the number of the decision, without which the output is the reference's.
    decisive: Point | int | None = None
    frames: list[Frame] = field(default_factory=list)
    # If no thread is to blame, `twin` is a schedule that differs only in what `follows` names.
    # The two schedules never give the same bytes, but either may give the reference's.
    follows: Drawn | None = None
    twin: Schedule | None = None


def trace_race(history: RealHistory, fault: Fault) -> Race | None:
    is_on = Scheduling.name in history.log.facts.on
    # A linker that no flag holds to one thread races with nothing varied.
    is_unvaried = not as_relink(fault.trigger.mix)
    if not (is_on and history.threaded and (is_unvaried or is_racing(fault.trigger.mix))):
        return None
    try:
        race = _best_race(history, fault)
        # Random bytes differ under any schedule, so there only a decisive pause proves a race.
        return None if is_unvaried and race and race.decisive is None else race
    finally:
        history.explorer.kinds = TO_DETECT


def _best_race(history: RealHistory, fault: Fault) -> Race | None:
    calls = history.log.observations
    until = len(calls) + tracing_links(history.log.facts.cost)
    best = None
    for mix in _mixes(history, fault):
        trials = Trials(history, fault.site, mix, until)
        for race in _races(trials, fault):
            if race.frames:
                return race
            best = best or race
    if len(calls) >= until:
        history.limit(_OUT_OF_LINKS)
    return best


def _mixes(history: RealHistory, fault: Fault) -> Iterator[Mix]:
    """Some linkers write other bytes when they see more CPUs, so the real ones are tried too."""
    rest = without(as_relink(fault.trigger.mix), *RACE_CONDITIONS)
    for team in (TEAM, {Threads.name: str(min(max(cores(), 2), 8))}):
        varied = without(team, *history.log.facts.off)
        mix = history.usable({**rest, **varied, Scheduling.name: EXPLORED})
        if Scheduling.name in mix:
            yield mix


def _races(trials: Trials, fault: Fault) -> Iterator[Race]:
    plain = trials.history.relinker.plain
    if trials.history.shows(fault.site, trials.link(plain)):
        # The mere number of threads is enough, so there is no decision to name.
        if trials.is_exact(plain):
            yield Race(trials.mix_with(plain), plain)
        return
    for seen in islice(_hits(trials, fault), _MOST_SHRUNK):
        assert seen.schedule and seen.trace
        schedule = smallest_schedule(trials, seen.schedule, seen.trace.decisions)
        if trials.is_exact(schedule):
            yield _named(trials, schedule)
        if not trials.has_links:
            return


def _hits(trials: Trials, fault: Fault) -> Iterator[Observation]:
    """Scheduled links that show the fault: known ones, and those that a search finds.

    Those with a seed come last, as its decisions are often made far from the code that races.
    """
    known = [hit.observation for hit in fault.hits if hit.observation.mix == trials.mix]
    known = [seen for seen in known if seen.schedule and seen.trace and not seen.trace.inexact]
    seeded = [seen for seen in known if seen.schedule and seen.schedule.seed]
    yield from (seen for seen in known if seen not in seeded)
    for done, kinds in enumerate(_SEARCH):
        if not trials.has_links or (seeded and done >= _ENOUGH_WITH_A_SEEDED_HIT):
            break
        trials.history.explorer.kinds = kinds
        seen = trials.history.relink(trials.mix)
        if seen and seen.schedule and trials.history.shows(fault.site, seen):
            if seen.schedule.seed:
                seeded.append(seen)
            else:
                yield seen
    yield from seeded


def _named(trials: Trials, schedule: Schedule) -> Race:
    """The race of an exact schedule, with the frames of the racing code if they can be found."""
    focus = decisive(trials, schedule)
    stack = [] if focus is None else frames(trials.stack_at(schedule, focus))
    if isinstance(focus, Point):
        if access := racing_access(trials, schedule, focus):
            focus, stack = access
        elif further := _far_access(trials, schedule, focus):
            return further
    return Race(trials.mix_with(schedule), schedule, focus, stack)


def _far_access(trials: Trials, schedule: Schedule, point: Point) -> Race | None:
    trials.until = max(trials.until, len(trials.history.log.observations) + _LINKS_TO_LEAP)
    for is_far in (True, False, False):
        schedule, point = leap(trials, schedule, point, is_far)
        if (access := racing_access(trials, schedule, point)) and trials.is_exact(schedule):
            return Race(trials.mix_with(schedule), schedule, *access)
    return None

"""What the log of one link comes to, before any excuse: its faults, its masks and its losses.

Each call is either compared with its family or put down to a loss. If two calls of a family
differ, there is a fault or a mask for that difference.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from linkdet.conditions.base import Mix
from linkdet.linkers.failures import TRIES_FOR_PROOF
from linkdet.report.losses import UNUSABLE, Loss, LossKind
from linkdet.verdict import own_call
from linkdet.verdict.failures import Failures, gave_up, traits_of
from linkdet.verdict.hits import COMMAND_LINE, LATE, Hit, Site
from linkdet.verdict.log import LinkLog
from linkdet.verdict.observation import (
    AS_WRITTEN,
    CRASH,
    HOME,
    OK,
    OWN_CALL,
    TEMPORARY,
    MixKey,
    Observation,
    is_question,
    mix_key,
)
from linkdet.verdict.recorded import area_of, recorded_areas
from linkdet.verdict.sites import Sites
from linkdet.verdict.statistics import Count
from linkdet.verdict.triggers import Trigger, by_trigger

# A family's reference is chosen among at least this many of its links with nothing varied.
CONTROLS_TO_CHOOSE_FROM = 5
_IN_THE_BACKGROUND = "is written after the linker has exited, as its option asks"
_HOUSEKEEPING = (
    "is left behind for the linker's own use: only whether there is any such file is compared"
)


@dataclass(frozen=True)
class Fault:
    site: Site
    trigger: Trigger
    hits: Sequence[Hit]


class Reading:
    """A function of the log alone. After `catch_up` it equals a new one, for less work."""

    def __init__(self, log: LinkLog) -> None:
        self.log = log
        self._start_over()

    def catch_up(self) -> None:
        new = self.log.observations[self._read :]
        if self._losses_read != len(self.log.losses) or any(map(self._changes_the_past, new)):
            self._start_over()
        elif new:
            self._add(new)

    def _changes_the_past(self, seen: Observation) -> bool:
        """Whether this call may change what earlier ones mean, so that all must be read again."""
        if gave_up(seen) or is_question(seen.mix) or seen.is_odd_fork:
            return True
        if seen.ending != self.ending:
            # No proof needs more failures of one mix than these.
            alike = [each for each in self.by_mix[seen.key] if each.ending == seen.ending]
            is_doubtful = bool(seen.trace or seen.effects.interrupted or seen.ending == OK)
            return is_doubtful or len(alike) < TRIES_FOR_PROOF
        twin = self.same_flags.get((seen.family, seen.flags))
        if self.recorded and not (twin and len(twin.mix) <= len(seen.mix)):
            return True
        if self.lost and not traits_of(seen) <= self._failures.passed:
            return True
        controls = (
            sum(each.ending == self.ending for each in self.by_mix[seen.family])
            if seen.varies_nothing
            else 0
        )
        may_be_reference = seen.varies_nothing and _to_choose_from(controls + 1) > controls
        return may_be_reference or seen.family not in self.references

    def _start_over(self) -> None:
        observations = self.log.observations
        links = [each for each in observations if not (is_question(each.mix) or gave_up(each))]
        # How the link usually ends.
        self.ending = _usual_ending(links, self.log.facts.ending)
        self._failures = failures = Failures(self.log, self.ending)
        # The calls that are put down to a loss, and by their mixes those that are compared.
        self.lost = {each: loss for each in observations if (loss := failures.loss_of(each))}
        self.by_mix: defaultdict[MixKey, list[Observation]] = defaultdict(list)
        compared = [each for each in observations if each not in self.lost]
        self.references = self._references(compared)
        self.recorded = recorded_areas(compared, self.log.between)
        # In a recorded area, a link is held against the plainest one with the same flags.
        alike = (each for each in compared if self.recorded and each.ending == self.ending)
        plainest_last = sorted(alike, key=lambda each: len(each.mix))[::-1]
        self.same_flags = {(each.family, each.flags): each for each in plainest_last}
        self.masked: list[Hit] = []
        self.has_crashed = False
        self.sites = Sites()
        self._of_own_call: list[Hit] = []
        # The conditions and values that cannot be used here.
        losses = (*self.log.losses, *failures.refusals())
        self.unusable = {loss.subject for loss in losses if loss.kind in UNUSABLE}
        self._read, self._losses_read = 0, len(self.log.losses)
        self._faults: list[Fault] | None = None
        self._add(observations)

    def _references(self, compared: Sequence[Observation]) -> dict[MixKey, Observation]:
        """For each family, the link that the others are described against.

        Any would give the same verdict. The most typical one gives the truest counts and triggers.
        """
        families: defaultdict[MixKey, list[Observation]] = defaultdict(list)
        for each in compared:
            families[each.family].append(each)
        found = {}
        for family, members in families.items():
            ending = _usual_ending(members, OK) if is_question(members[0].mix) else self.ending
            usual = [each for each in members if each.ending == ending]
            controls = [each for each in usual if each.varies_nothing]
            if rivals := controls[: _to_choose_from(len(controls))] or usual[:1]:
                found[family] = self._most_typical(rivals)
        return found

    def _most_typical(self, rivals: list[Observation]) -> Observation:
        if len(rivals) < 3:
            return rivals[0]
        alike: defaultdict[object, list[Observation]] = defaultdict(list)
        for each in rivals:
            products = (item for item in each.outputs.items() if not self._is_housekeeping(item[0]))
            alike[frozenset(products)].append(each)
        if len(most := max(alike.values(), key=len)) > 1:
            return most[0]
        distances = dict.fromkeys(rivals[:CONTROLS_TO_CHOOSE_FROM], 0)
        for pair in itertools.combinations(distances, 2):
            for each in pair:
                distances[each] += len(self.log.between(*pair))
        return min(distances, key=distances.__getitem__)

    def _add(self, observations: Sequence[Observation]) -> None:
        for seen in (each for each in observations if each not in self.lost):
            self.by_mix[seen.key].append(seen)
            for hit in self._hits_of(seen):
                if mask := hit.mask or self._mask_of(hit):
                    self.masked.append(replace(hit, mask=mask))
                elif OWN_CALL in seen.mix:
                    self._of_own_call.append(hit)
                else:
                    self.sites.add(hit)
            self._faults = None
        self._read += len(observations)

    def _hits_of(self, seen: Observation) -> Iterator[Hit]:
        between, reference = self.log.between, self.references.get(seen.family)
        if not reference or seen.ending != reference.ending:
            self.has_crashed = True
            yield Hit(Site(CRASH, seen.ending), seen, seen, CRASH)
        elif self.recorded and seen.flags != reference.flags:
            for hit in between(reference, seen):
                yield replace(hit, mask=COMMAND_LINE) if area_of(hit) in self.recorded else hit
            twin = self.same_flags.get((seen.family, seen.flags), seen)
            yield from (hit for hit in between(twin, seen) if area_of(hit) in self.recorded)
        else:
            yield from between(reference, seen)

    def _mask_of(self, hit: Hit) -> str | None:
        if hit.site.key == LATE and hit.name in self.log.facts.background:
            return _IN_THE_BACKGROUND
        if not self._is_housekeeping(hit.name):
            return None
        # A log or a cache may have its name, and its folders, from the host or from our flags.
        # A cached copy of the output looks like an old output that was moved aside.
        sides = ((*each.outputs, *each.moved_aside) for each in (hit.reference, hit.observation))
        is_on_both = all(any(map(self._is_housekeeping, names)) for names in sides)
        return _HOUSEKEEPING if is_on_both else None

    def _is_housekeeping(self, name: str) -> bool:
        return name.startswith((HOME, TEMPORARY)) and not self.log.facts.is_named(name)

    @property
    def faults(self) -> list[Fault]:
        """In the order in which they first showed."""
        if self._faults is None:
            links = {key: len(same) for key, same in self.by_mix.items()}
            own = [(hit.site, [hit]) for hit, mask in self._own_call() if not mask]
            self._faults = [
                Fault(site, trigger, share)
                for site, hits in (*self._sites_and_hits(), *own)
                for trigger, share in by_trigger(hits, links)
            ]
            if self._faults[1:]:
                number = {each: at for at, each in enumerate(self.log.observations)}
                self._faults.sort(key=lambda one: min(number[hit.observation] for hit in one.hits))
        return self._faults

    def _sites_and_hits(self) -> Iterator[tuple[Site, list[Hit]]]:
        return self.sites.all(sum(not is_question(each.mix) for each in self.compared()))

    def _own_call(self) -> Iterator[tuple[Hit, str | None]]:
        for hit in self._of_own_call:
            faulty = (site for site, _ in self._sites_and_hits())
            yield hit, own_call.mask_of(hit, self.log.observations, faulty)

    def links(self, mix: Mix) -> Sequence[Observation]:
        return self.by_mix.get(mix_key(mix), ())

    def count(self, site: Site, mix: Mix) -> Count:
        links = self.links(mix)
        return Count(sum(self.sites.shows(site, each) for each in links), len(links))

    def frequency(self, fault: Fault) -> Count:
        """How often it shows in the stream's mixes that have its trigger."""
        planned = (each for each in self.compared() if each.purpose == "planned")
        links = [each for each in planned if fault.trigger.covers(each.mix)]
        return Count(sum(self.sites.shows(fault.site, each) for each in links), len(links))

    def compared(self) -> Iterator[Observation]:
        return (each for each in self.log.observations if each not in self.lost)

    def _name_of(self, masked: Hit) -> str:
        if masked.mask == _HOUSEKEEPING:
            return f"a file in {self.log.facts.shown(masked.name.partition('/')[0] + '/')}"
        return self.log.facts.shown(masked.site.output)

    def losses(self) -> list[Loss]:
        """The losses in the log, and those that follow from its observations."""
        found = [*self.log.losses, *self._failures.refusals(), *self.lost.values()]
        shown, observations = self.log.facts.shown, self.log.observations
        masks = [(self._name_of(hit), hit.mask or "") for hit in self.masked]
        masks += [(shown(hit.name), mask) for hit, mask in self._own_call() if mask]
        kept = frozenset().union(*(each.state for each in observations))
        masks += [(shown(name), "is kept from one link to the next") for name in sorted(kept)]
        masks += [("", why) for each in observations for why in _unseen_in(each)]
        return [*dict.fromkeys([*found, *(Loss(LossKind.MASK, *mask) for mask in masks)])]


def _to_choose_from(controls: int) -> int:
    """How many controls compete to be the reference. It doubles, as the first may be faulty."""
    return min(controls, max(CONTROLS_TO_CHOOSE_FROM, 1 << controls.bit_length() >> 1))


def _usual_ending(observations: Sequence[Observation], meant: str) -> str:
    endings = Counter(each.ending for each in observations)
    best = (ending for ending in (OK, meant) if ending in endings or not endings)
    return next(best, None) or endings.most_common(1)[0][0]


def _unseen_in(seen: Observation) -> Iterator[str]:
    if seen.moved_aside:
        yield "the linker leaves an old output behind under another name"
    if AS_WRITTEN in seen.mix:
        yield "the first link was not compared, as the relinks leave out an option of it"
    if seen.outcome.lingered:
        yield "the linker leaves a process running, which was killed"
    if seen.effects.journal_full:
        yield "the linker writes too many files outside the case's folder to follow them"

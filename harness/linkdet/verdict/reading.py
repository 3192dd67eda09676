"""What the log of one link comes to, before any excuse: its faults, its masks and its losses.

Each call is either compared with its family or put down to a loss. If two calls of a family
differ, there is a fault or a mask for that difference.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from linkdet.conditions.base import Mix
from linkdet.linkers.failures import TRIES_FOR_PROOF
from linkdet.report.losses import Loss, LossKind
from linkdet.verdict import own_call
from linkdet.verdict.failures import Failures, gave_up, traits_of
from linkdet.verdict.hits import COMMAND_LINE, EXTRA, LATE, MISSING, Hit, Site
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
from linkdet.verdict.recorded import recorded_sites
from linkdet.verdict.sites import Sites
from linkdet.verdict.statistics import Count
from linkdet.verdict.triggers import Trigger, by_trigger

# A family's reference is chosen among this many of its first links with nothing varied.
CONTROLS_TO_CHOOSE_FROM = 5
_IN_THE_BACKGROUND = "is written after the linker has exited, as its option asks"
_HOUSEKEEPING = "is left behind for the linker's own use: only its presence is compared"
_UNUSABLE = (LossKind.REFUSED, LossKind.NOT_APPLIED, LossKind.MACHINE)


@dataclass(frozen=True)
class Fault:
    site: Site
    trigger: Trigger
    hits: Sequence[Hit]


class Reading:
    """It depends on the log alone. `catch_up` gives what a new reading would, for less work."""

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
        controls = (each for each in self.by_mix[seen.family] if each.ending == self.ending)
        may_be_reference = seen.varies_nothing and len([*controls]) < CONTROLS_TO_CHOOSE_FROM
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
        self.recorded = recorded_sites(compared, self.log.between)
        # At a recorded site, a link is held against the plainest one with the same flags.
        alike = (each for each in compared if self.recorded and each.ending == self.ending)
        plainest_last = sorted(alike, key=lambda each: len(each.mix))[::-1]
        self.same_flags = {(each.family, each.flags): each for each in plainest_last}
        self.masked: list[Hit] = []
        self.has_crashed = False
        self.sites = Sites()
        self._of_own_call: list[Hit] = []
        # The conditions and values that cannot be used here.
        losses = (*self.log.losses, *failures.refusals())
        self.unusable = {loss.subject for loss in losses if loss.kind in _UNUSABLE}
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
            controls = [each for each in usual if each.varies_nothing][:CONTROLS_TO_CHOOSE_FROM]
            if rivals := controls or usual[:1]:
                found[family] = self._most_typical(rivals)
        return found

    def _most_typical(self, rivals: list[Observation]) -> Observation:
        if len(rivals) < 3:
            return rivals[0]
        between = self.log.between
        return min(rivals, key=lambda one: sum(len(between(one, other)) for other in rivals))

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
                yield replace(hit, mask=COMMAND_LINE) if hit.site in self.recorded else hit
            twin = self.same_flags.get((seen.family, seen.flags), seen)
            yield from (hit for hit in between(twin, seen) if hit.site in self.recorded)
        else:
            yield from between(reference, seen)

    def _mask_of(self, hit: Hit) -> str | None:
        facts, key = self.log.facts, hit.site.key
        if key == LATE and hit.name in facts.background:
            return _IN_THE_BACKGROUND
        is_aside = hit.name.startswith((HOME, TEMPORARY)) and not facts.is_named(hit.name)
        return _HOUSEKEEPING if is_aside and key not in (MISSING, EXTRA) else None

    @property
    def faults(self) -> list[Fault]:
        """In the order in which they first showed."""
        if self._faults is None:
            links = {key: len(same) for key, same in self.by_mix.items()}
            own = [(hit.site, [hit]) for hit, mask in self._own_call() if not mask]
            self._faults = [
                Fault(site, trigger, share)
                for site, hits in (*self.sites.all(), *own)
                for trigger, share in by_trigger(hits, links)
            ]
            if self._faults[1:]:
                number = {each: at for at, each in enumerate(self.log.observations)}
                self._faults.sort(key=lambda one: min(number[hit.observation] for hit in one.hits))
        return self._faults

    def _own_call(self) -> Iterator[tuple[Hit, str | None]]:
        for hit in self._of_own_call:
            faulty = (site for site, _ in self.sites.all())
            yield hit, own_call.mask_of(hit, self.log.observations, faulty)

    def links(self, mix: Mix) -> Sequence[Observation]:
        return self.by_mix.get(mix_key(mix), ())

    def count(self, site: Site, mix: Mix) -> Count:
        links = self.links(mix)
        return Count(sum(self.sites.shows(site, each) for each in links), len(links))

    def compared(self) -> Iterator[Observation]:
        return (each for each in self.log.observations if each not in self.lost)

    def losses(self) -> list[Loss]:
        """Those in the log, and those that its observations come to."""
        found = [*self.log.losses, *self._failures.refusals(), *self.lost.values()]
        shown, observations = self.log.facts.shown, self.log.observations
        masks = [(shown(hit.site.output), hit.mask or "") for hit in self.masked]
        masks += [(shown(hit.name), mask) for hit, mask in self._own_call() if mask]
        kept = frozenset().union(*(each.state for each in observations))
        masks += [(shown(name), "is kept from one link to the next") for name in sorted(kept)]
        masks += [("", why) for each in observations for why in _unseen_in(each)]
        return [*dict.fromkeys([*found, *(Loss(LossKind.MASK, *mask) for mask in masks)])]


def _usual_ending(observations: Sequence[Observation], meant: str) -> str:
    endings = Counter(each.ending for each in observations)
    best = (ending for ending in (OK, meant) if ending in endings or not endings)
    return next(best, None) or endings.most_common(1)[0][0]


def _unseen_in(seen: Observation) -> Iterator[str]:
    if seen.moved_aside:
        yield "the linker leaves an old output behind under another name"
    if AS_WRITTEN in seen.mix:
        yield "the first link has a cache or trace option that relinks leave out"
    if seen.outcome.lingered:
        yield "the linker leaves a process running, which was killed"
    if seen.effects.journal_full:
        yield "the linker writes too many files outside the case's folder to follow them"

"""The verdict on one link: a pure function of its observations and of the excuses.

If two observations of one family differ, the result holds a fault or a mask for that difference.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from linkdet.verdict.excuses import Excuses
from linkdet.verdict.hits import LATE, Between, Hit, Site, find_hits
from linkdet.verdict.observation import Observation
from linkdet.verdict.triggers import Trigger, by_trigger

_IN_THE_BACKGROUND = "is written after the linker has exited, as its option asks"


@dataclass(frozen=True)
class Fault:
    site: Site
    trigger: Trigger
    hits: Sequence[Hit]
    excuse: str | None = None


@dataclass(frozen=True)
class Verdict:
    # In the order in which they first showed.
    faults: list[Fault]
    # The differences that are there by design.
    masked: list[Hit]

    @property
    def unexcused(self) -> list[Fault]:
        return [fault for fault in self.faults if not fault.excuse]


def judge(observations: Sequence[Observation], between: Between, excuses: Excuses) -> Verdict:
    by_site: defaultdict[Site, list[Hit]] = defaultdict(list)
    masked: list[Hit] = []
    for hit in find_hits(observations, between, excuses.recorded):
        if hit.site.key == LATE and hit.name in excuses.background:
            hit = replace(hit, mask=_IN_THE_BACKGROUND)
        (masked if hit.mask else by_site[hit.site]).append(hit)
    links = Counter(each.key for each in observations if not each.void)
    faults = [
        Fault(site, trigger, share, excuses.of(site, trigger, share[0].name))
        for site, hits in by_site.items()
        for trigger, share in by_trigger(hits, links)
    ]
    faults.sort(key=lambda fault: min(hit.observation.number for hit in fault.hits))
    return Verdict(faults, masked)

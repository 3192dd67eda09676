"""The counts that a finding gives for its trigger."""

from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import is_fixed, unfixed
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import BuildId
from linkdet.plan.history import History
from linkdet.report.model import Tally
from linkdet.verdict.hits import Site
from linkdet.verdict.judge import Fault
from linkdet.verdict.observation import family_of
from linkdet.verdict.triggers import needs_of

_MUCH_MORE_OFTEN = 1.5
_MOST_CONTROLS = 3


def strongest_mix(history: History, fault: Fault) -> Mix:
    """The mix that shows the fault most often, with no more than its trigger needs."""
    smallest = unfixed(fault.trigger.mix)
    mixes = {hit.observation.key: hit.observation.mix for hit in fault.hits}.values()
    alike = [
        mix
        for mix in mixes
        if needs_of(mix) == needs_of(smallest) and family_of(mix) == family_of(smallest)
        if not is_fixed(mix)
    ]

    def rate(mix: Mix) -> float:
        return history.count(fault.site, mix).rate

    best = max([smallest, *alike], key=rate)
    return best if rate(best) > _MUCH_MORE_OFTEN * rate(smallest) else smallest


def evidence(history: History, fault: Fault) -> list[Tally]:
    site, mix = fault.site, fault.trigger.mix
    varied = history.relinker.harness.catalogue.ordered(mix)
    names = [name for name in varied if name != BuildId.name] or list(varied)
    if len(names) > _MOST_CONTROLS or not fault.trigger.narrowed:
        tallies = [tally(history, site, without(mix, *names))] if names else []
    else:
        tallies = [tally(history, site, without(mix, name), name) for name in reversed(names)]
    tallies.append(tally(history, site, mix))
    if (strongest := strongest_mix(history, fault)) != mix:
        tallies.append(tally(history, site, strongest))
    return [each for each in tallies if each.links]


def tally(history: History, site: Site, mix: Mix, held: str = "") -> Tally:
    shown = {**mix, held: "1"} if held == Threads.name else mix
    hits, links = history.count(site, mix)
    return Tally(mix=history.relinker.harness.catalogue.describe(shown), hits=hits, links=links)

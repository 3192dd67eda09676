"""The counts that a finding gives for its trigger."""

from linkdet.conditions.base import Mix, without
from linkdet.conditions.catalogue import Catalogue
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import BuildId
from linkdet.plan.blame import strongest_mix
from linkdet.report.model import Tally
from linkdet.verdict.reading import Fault, Reading

_MOST_CONTROLS = 3


def evidence(reading: Reading, catalogue: Catalogue, fault: Fault, *more: Mix) -> list[Tally]:
    """First the controls, which lack a condition of the trigger; then the mixes that show it."""

    def tally(mix: Mix, held: str = "") -> Tally:
        # Without the condition `threads`, a link has one thread.
        shown = {**mix, held: "1"} if held == Threads.name else mix
        hits, links = reading.count(fault.site, mix)
        return Tally(mix=catalogue.describe(shown), hits=hits, links=links)

    mix = fault.trigger.mix
    varied = catalogue.ordered(mix)
    names = [name for name in varied if name != BuildId.name] or list(varied)
    if len(names) > _MOST_CONTROLS or not fault.trigger.narrowed:
        tallies = [tally(without(mix, *names))] if names else []
    else:
        tallies = [tally(without(mix, name), name) for name in reversed(names)]
    tallies.append(tally(mix))
    if (strongest := strongest_mix(reading, fault)) != mix:
        tallies.append(tally(strongest))
    return [each for each in (*tallies, *map(tally, more)) if each.links]

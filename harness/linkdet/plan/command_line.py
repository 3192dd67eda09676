"""Proving that a site follows the command line: saying a flag again changes nothing else."""

from linkdet.conditions.base import Mix
from linkdet.plan.history import History
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import (
    AS_WRITTEN,
    OK,
    REPEATED_FLAGS,
    STOPPED_CLOCK,
    Observation,
    family_of,
)

# Enough to move the end of the text to another page or block.
_MANY_TIMES = 400


class CommandLine:
    def __init__(self, history: History) -> None:
        self._history = history
        self._asked = False
        self._matched = 0

    def explains_more(self) -> bool:
        """Ask once, when a link with other flags has differed. Tell whether this call asked."""
        faults = [] if self._asked else self._history.verdict.faults
        hits = (hit for fault in faults for hit in fault.hits)
        if hit := next((h for h in hits if h.observation.flags != h.reference.flags), None):
            self._asked = True
            self._find_recorded_sites(self._flags_alone(hit.observation.mix))
        if self._history.excuses.recorded:
            self._match_flags()
        return hit is not None

    def _match_flags(self) -> None:
        """At recorded sites a link is compared with one that has its flags and nothing else."""
        history, observations = self._history, self._history.relinker.observations
        for seen in observations[self._matched :]:
            plain = {**self._flags_alone(seen.mix), **family_of(seen.mix)}
            if not (seen.void or AS_WRITTEN in plain or history.links(plain)):
                history.relink(plain)
        self._matched = len(observations)

    def _flags_alone(self, mix: Mix) -> Mix:
        launch = self._history.relinker.launch
        return {name: v for name, v in mix.items() if launch({name: v}).flags != launch({}).flags}

    def _find_recorded_sites(self, with_flags: Mix) -> None:
        history, relinker = self._history, self._history.relinker
        base = {} if relinker.launch({}).flags else with_flags
        if relinker.launcher.route != "none":
            base = {**base, STOPPED_CLOCK: history.stopped_at}

        def link(times: int) -> Observation | None:
            seen = history.relink({**base, REPEATED_FLAGS: str(times)} if times > 1 else base)
            return seen if seen and seen.ending == OK else None

        def differing(one: Observation | None, other: Observation | None) -> set[Site]:
            hits = history.between(one, other) if one and other else []
            return {hit.site for hit in hits if not hit.mask}

        once, twice = link(1), link(2)
        if not (sites := differing(once, twice)):
            return
        thrice, unsteady = link(3), differing(twice, link(2))
        # A race would not give three results that each follow the number of times.
        outputs = {site.output for site in (sites & differing(twice, thrice)) - unsteady}
        if outputs:
            long = link(_MANY_TIMES)
            sites |= differing(once, thrice) | differing(once, long)
            unsteady |= differing(long, link(_MANY_TIMES))
            history.excuse(recorded=frozenset(s for s in sites - unsteady if s.output in outputs))

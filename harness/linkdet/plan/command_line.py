"""The links that can prove that a site follows the command line. See `verdict.recorded`."""

from linkdet.conditions.base import Mix, without
from linkdet.plan.history import History
from linkdet.verdict.observation import (
    AS_WRITTEN,
    CONTROLS,
    OK,
    REPEATED_FLAGS,
    STILL,
    Observation,
    family_of,
    is_question,
)

# Enough to move the end of the text to another page or block.
_MANY_TIMES = 400
_TRIES = 8


class CommandLine:
    def __init__(self, history: History) -> None:
        self._history = history
        self._asked = False
        self._matched = 0

    def ask(self) -> None:
        """Ask once, when a link with other flags has differed."""
        hits = (hit for fault in self._history.faults for hit in fault.hits if not self._asked)
        if hit := next((h for h in hits if h.observation.flags != h.reference.flags), None):
            self._asked = True
            self._repeat_flags(self._flags_alone(hit.observation.mix))
        if self._history.reading.recorded:
            self._match_flags()

    def _match_flags(self) -> None:
        """At recorded sites a link is compared with one that has its flags and nothing else."""
        history, observations = self._history, self._history.log.observations
        for seen in observations[self._matched :]:
            plain = {**self._flags_alone(seen.mix), **family_of(seen.mix)}
            if not (is_question(plain) or AS_WRITTEN in plain or history.links(plain)):
                history.relink(plain, "control")
        self._matched = len(observations)

    def _flags_alone(self, mix: Mix) -> Mix:
        flags = self._history.link.flags
        return {n: v for n, v in without(mix, *CONTROLS).items() if flags({n: v}) != flags({})}

    def _repeat_flags(self, with_flags: Mix) -> None:
        history = self._history
        base = history.usable({**({} if history.link.flags({}) else with_flags), **STILL})

        def link(times: int) -> Observation | None:
            # Another fault may make a link fail now and then.
            tries = (
                history.relink({**base, REPEATED_FLAGS: str(times)}, "control")
                for _ in range(_TRIES)
            )
            return next((seen for seen in tries if seen and seen.ending == OK), None)

        once, twice = link(1), link(2)
        if once and twice and history.log.between(once, twice):
            link(2)
            if (thrice := link(3)) and history.log.between(twice, thrice):
                link(_MANY_TIMES), link(_MANY_TIMES)

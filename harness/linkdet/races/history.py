"""The history of a real link: it explores schedules, and keeps only the outputs that matter."""

from linkdet.conditions.base import Mix
from linkdet.conditions.schedule import EXPLORED, Scheduling
from linkdet.plan.history import History
from linkdet.races.explore import Explorer
from linkdet.relink.relinker import Relinker
from linkdet.verdict.hits import Hit
from linkdet.verdict.observation import CallPurpose, Observation
from linkdet.verdict.reading import CONTROLS_TO_CHOOSE_FROM

_STORED_BYTES = 512 << 20


class RealHistory(History):
    def __init__(self, relinker: Relinker) -> None:
        super().__init__(relinker)
        self.relinker, self.explorer = relinker, Explorer(relinker, self.usable)
        self._room = _STORED_BYTES

    def _link(self, mix: Mix, purpose: CallPurpose) -> Observation:
        if self.relinker.contents.size > self._room:
            self.make_room()
        if mix.get(Scheduling.name) == EXPLORED:
            return self.explorer.relink(mix, purpose)
        return self.relinker.relink(mix, purpose)

    def make_room(self) -> None:
        """Keep the outputs that later links are compared with, and a few that show each fault."""
        reading, contents = self.reading, self.relinker.contents
        kept = [*reading.references.values(), *reading.same_flags.values()]
        for family in reading.references:
            kept += reading.by_mix[family][:CONTROLS_TO_CHOOSE_FROM]
        for hits in (*(fault.hits for fault in reading.faults), reading.masked):
            stored = [hit.observation for hit in hits if self.is_stored(hit)]
            kept += sorted(stored, key=lambda each: len(each.mix))[:2]
        contents.keep_only({side.digest for each in kept for side in each.outputs.values()})
        self._room = contents.size + _STORED_BYTES

    def is_stored(self, hit: Hit) -> bool:
        sides = (side.outputs.get(hit.name) for side in (hit.reference, hit.observation))
        return all(not side or side.instead or side in self.relinker.contents for side in sides)

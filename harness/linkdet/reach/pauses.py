"""Seeing to it that a thread is paused in the code that runs beside another thread.

Each link must pause at every such line that is changed. For other code, one pause in each function
is enough for the whole run.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from linkdet.conditions.base import Mix
from linkdet.conditions.schedule import EXPLORED, TEAM, Scheduling
from linkdet.native.schedules import Trace, Visit
from linkdet.races.history import RealHistory
from linkdet.reach.measure import LinkReach
from linkdet.reach.record import Mark, Module, ReachRecord
from linkdet.source.frames import Address

# A changed line, by its index.
_Line = tuple[Module, int]


class Pauses:
    def __init__(self, record: ReachRecord, history: RealHistory, reach: LinkReach) -> None:
        """From now on, the link's schedules favour the changed code."""
        self._record, self._history, self._explorer = record, history, history.explorer
        plain = reach.surveys[0][1] if reach.surveys else Trace()
        self._beside = [*record.in_modules(visit for visit in plain.visits if visit.beside)]
        # Where each line first ran beside another thread, and under which conditions.
        self._lines: dict[_Line, tuple[Mix, Address]] = {}
        for mix, trace in reach.surveys:
            for module, visit in record.in_modules(each for each in trace.visits if each.beside):
                for index in module.lines_at.get(visit.address, ()):
                    self._lines.setdefault((module, index), (mix, visit[:2]))
        changed = {
            visit[:2] for module, visit in self._beside if visit.address in module.changed_at
        }
        self._explorer.favoured = changed
        self._explorer.owed = [*dict.fromkeys(at for mix, at in self._lines.values() if not mix)]
        self._explorer.unusual = sorted(set(self._lines_in_parallel_functions()) - changed)

    def _lines_in_parallel_functions(self) -> Iterator[Address]:
        """Changed lines in functions that ran beside a thread. Some run only after a lost race."""
        ran = {(module, module.functions.index_at(v.address)) for module, v in self._beside}
        for module in self._record.modules():
            for address in module.lines_at:
                if (module, module.functions.index_at(address)) in ran:
                    yield module.path, address

    def end_floor(self, most_links: int) -> None:
        """Pause at the changed lines that the floor has left, in links of their own."""
        history, tries = self._history, 0
        is_on = EXPLORED in history.link.values.get(Scheduling.name, ())
        while (left := [*self._unpaused().values()]) and is_on and tries < most_links:
            # A line that cannot be paused at must not keep the others from their turn.
            rest, _ = left[tries % len(left)]
            mix = history.usable({**TEAM, **rest, Scheduling.name: EXPLORED})
            with self._explorer.pausing_only_at([at for each, at in left if each == rest]):
                if Scheduling.name not in mix or not history.relink(mix):
                    break
            tries += 1
        self._record.add_visits(self._made(), Mark.PAUSED_IN_FLOOR)
        for module, index in self._unpaused():
            module.mark(Mark.UNPAUSED, [index])

    @contextmanager
    def aiming_at_the_rest(self) -> Iterator[None]:
        """Aim at the functions in which no floor of the run has paused a thread."""
        paused = {each: each.marked(Mark.PAUSED_IN_FLOOR) for each in dict(self._beside)}
        owed = {
            (module, index): visit[:2]
            for module, visit in self._beside
            if (index := module.functions.index_at(visit.address)) not in paused[module]
        }
        self._explorer.owed = [*owed.values()]
        yield
        self.count_later()

    def count_later(self) -> None:
        self._record.add_visits(self._made(), Mark.PAUSED_LATER)

    def _made(self) -> Iterator[Visit]:
        """The pauses made so far. One counts only if its link was compared."""
        traces = (seen.trace for seen in self._history.reading.compared() if seen.trace)
        return (pause for trace in traces for pause in trace.pauses)

    def _unpaused(self) -> dict[_Line, tuple[Mix, Address]]:
        paused = {
            (module, index)
            for module, pause in self._record.in_modules(self._made())
            for index in module.lines_at.get(pause.address, ())
        }
        return {line: where for line, where in self._lines.items() if line not in paused}

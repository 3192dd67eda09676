"""Finding out which of the linker's code a link runs, and where in it a thread could be paused."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from linkdet.binary.functions import function_entries
from linkdet.conditions.base import Mix
from linkdet.conditions.schedule import EXPLORED, TEAM, Scheduling
from linkdet.native.schedules import MOST_MODULES, Probe, Trace
from linkdet.races.sites import race_sites
from linkdet.relink.relinker import Relinker
from linkdet.source.frames import Address
from linkdet.source.libraries import is_library_function, is_library_module, is_linker_library
from linkdet.verdict.observation import OK

_FUNCTIONS_OF_A_STUB = 100


@dataclass
class Places:
    """Where threads can be paused, within the functions that ran beside another thread."""

    # The places that a link reaches without any pause, in that order.
    usual: list[Address] = field(default_factory=list)
    # The rest. They cost nothing until an unusual order of threads leads there.
    unusual: list[Address] = field(default_factory=list)


def own_modules(loaded: Sequence[str]) -> list[str]:
    """The program, and the libraries that hold the linker's own code."""
    # A program of a few functions is a stub, and then the linker may be in a library of any name.
    is_stub = bool(loaded) and len(function_entries(loaded[0])) < _FUNCTIONS_OF_A_STUB
    own = list(filter(is_linker_library, loaded[1:]))
    if is_stub and not own:
        own = [path for path in loaded[1:] if not is_library_module(path)]
    return [*loaded[:1], *own][:MOST_MODULES]


class Survey:
    def __init__(self, relinker: Relinker, rest: Mix, usable: Callable[[Mix], Mix]) -> None:
        """`rest` has the conditions of the links, but for the schedule. Threads default to TEAM."""
        self._relinker, self._rest, self._usable = relinker, rest, usable
        # The trace of a link that watched the entries of functions. Measuring reach gives one.
        self.functions: Trace | None = None
        self._places: Places | None = None

    def modules(self) -> list[str]:
        facts = self._relinker.facts
        if not facts.modules:
            facts.modules = own_modules((self.functions or self.watch({})).modules)
        return facts.modules

    def places(self) -> Places:
        if self._places is None:
            entries = [visit for visit in self._visit_functions().visits if visit.beside]
            watched: dict[str, list[int]] = {}
            for module in dict.fromkeys(visit.module for visit in entries):
                ran = [visit.address for visit in entries if visit.module == module]
                symbol_at = function_entries(module).symbol_at
                # A static linker holds the C library too. A pause in its caller does as much.
                ran = [at for at in ran if not is_library_function(symbol_at(at).decode("latin-1"))]
                watched[module] = sorted({*ran, *race_sites(module, ran)})
            visits = self.watch(watched).visits if watched else ()
            usual = [(visit.module, visit.address) for visit in visits if visit.beside]
            every = {(module, address) for module in watched for address in watched[module]}
            self._places = Places(usual, sorted(every.difference(usual)))
        return self._places

    def _visit_functions(self) -> Trace:
        modules = self.modules()
        if self.functions and {*modules} <= {visit.module for visit in self.functions.visits}:
            return self.functions
        return self.watch({module: function_entries(module).addresses for module in modules})

    def watch(self, watched: Mapping[str, Sequence[int]]) -> Trace:
        mix = self._usable({**TEAM, **self._rest, Scheduling.name: EXPLORED})
        if Scheduling.name not in mix:
            return Trace(failed="the scheduler cannot run this link")
        seen = self._relinker.probe(mix, self._relinker.plain, Probe(watched))
        trace = seen.trace or Trace()
        if trace.failed or seen.ending in (OK, self._relinker.log.facts.ending):
            return trace
        return trace._replace(failed=f"it {seen.outcome.ending()}")

"""The report's account of what a run reached."""

from collections import Counter
from pathlib import PurePath

from linkdet.reach.record import Module, ReachRecord
from linkdet.report.model import ChangedFunction, Reach
from linkdet.report.reach import packed
from linkdet.system.text import one_line, plural

BUILD_FLAGS = (
    "build the linker with -g1, which keeps its optimisation (CMake:"
    " -DCMAKE_BUILD_TYPE=RelWithDebInfo; cargo: CARGO_PROFILE_RELEASE_DEBUG=line-tables-only),"
    " and do not strip it"
)


def summarise(record: ReachRecord) -> Reach:
    reach, modules = Reach(required=record.required), record.modules()
    linker = list(filter(record.is_counted, modules))
    _count(reach, linker)
    reach.changed = _changed(modules)
    for why, links in Counter(record.problems()).most_common(3):
        reach.notes.append(f"what {plural(links, 'link')} ran is not known: {why}")
    if record.diff:
        reach.unknown = _why_unknown(linker, modules)
    if reach.unknown:
        reach.notes.append(f"which changed functions ran could not be told: {reach.unknown}")
    elif record.diff is not None and not reach.changed:
        reach.notes.append("the diff changes no code that is in this linker")
    return reach


def _count(reach: Reach, modules: list[Module]) -> None:
    reached: list[int] = []
    concurrent: list[int] = []
    for module in modules:
        size = len(module.functions)
        reached += (reach.functions + n for n in module.reached() if n < size)
        concurrent += (reach.functions + n for n in module.reached(beside=True) if n < size)
        reach.functions += size
    if not all(module.functions.complete for module in modules):
        reach.notes.append("the linker is stripped, so the number of its functions is an estimate")
    reach.reached, reach.reached_set = len(reached), packed(reached)
    reach.concurrent, reach.concurrent_set = len(concurrent), packed(concurrent)


def _changed(modules: list[Module]) -> list[ChangedFunction]:
    """A header's function may be in several modules."""
    ran: dict[tuple[str, int, str], bool] = {}
    for module in (module for module in modules if module.changed_at):
        reached = module.reached()
        for index, code in enumerate(module.changes.functions, len(module.functions)):
            identity = code.file, code.line, code.function
            ran[identity] = ran.get(identity, False) or index in reached
    return [
        ChangedFunction(file=file, line=line, function=function, reached=reached)
        for (file, line, function), reached in sorted(ran.items())
    ]


def _why_unknown(linker: list[Module], modules: list[Module]) -> str | None:
    if not linker:
        return "no link could be followed"
    for module in modules:
        if module.changes.trouble:
            return f"{one_line(PurePath(module.path).name)}: {module.changes.trouble}"
    bare = [each for each in linker if not each.changes.has_lines]
    if not bare or any(each.changes.has_files for each in linker):
        return None
    return f"{one_line(PurePath(bare[0].path).name)} has no debug information; {BUILD_FLAGS}"

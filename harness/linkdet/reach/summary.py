"""The report's account of what a run reached."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from linkdet.reach.diff import Diff, may_be_code
from linkdet.reach.record import Mark, Module, ReachRecord
from linkdet.reach.source_text import numbered_lines
from linkdet.reach.waivers import marked_lines, waived_lines
from linkdet.report.model import ChangedFunction, Reach
from linkdet.report.reach import merged_functions, packed
from linkdet.system.text import one_line, plural

BUILD_FLAGS = (
    "build the linker with -g1, which keeps its optimisation (CMake:"
    " -DCMAKE_BUILD_TYPE=RelWithDebInfo; cargo: CARGO_PROFILE_RELEASE_DEBUG=line-tables-only),"
    " and do not strip it"
)


def summarise(record: ReachRecord) -> Reach:
    reach, modules = Reach(required=record.required, enlarged=record.enlarged), record.modules()
    linker = list(filter(record.is_counted, modules))
    _count(reach, linker)
    reach.changed = changed_functions(record)
    for why, links in Counter(record.problems()).most_common(3):
        reach.notes.append(f"what {plural(links, 'link')} ran is not known: {why}")
    if record.diff:
        reach.unknown = _why_unknown(record.diff, linker, modules)
    if reach.unknown:
        reach.notes.append(f"which changed functions ran could not be told: {reach.unknown}")
    elif record.diff is not None and not reach.changed:
        reach.notes.append("the diff changes no code that is in this linker")
    return reach


def _count(reach: Reach, modules: list[Module]) -> None:
    marked: dict[Mark, set[int]] = defaultdict(set)
    for module in modules:
        size = len(module.functions)
        for mark in Mark:
            marked[mark].update(reach.functions + n for n in module.marked(mark) if n < size)
        reach.functions += size
    paused = marked[Mark.PAUSED_IN_FLOOR] | marked[Mark.PAUSED_LATER]
    reach.reached, reach.reached_set = len(marked[Mark.RAN]), packed(marked[Mark.RAN])
    reach.concurrent, reach.concurrent_set = len(marked[Mark.BESIDE]), packed(marked[Mark.BESIDE])
    reach.paused, reach.paused_set = len(paused), packed(paused)


def changed_functions(record: ReachRecord) -> list[ChangedFunction]:
    """Each changed function once, although one from a header may be in several modules."""
    modules = (module for module in record.modules() if module.changed_at)
    return merged_functions(each for module in modules for each in _changed_in(record, module))


def _changed_in(record: ReachRecord, module: Module) -> Iterator[ChangedFunction]:
    marked = {mark: module.marked(mark) for mark in Mark}
    places = {
        mark: {(at.file, at.line) for index, at in module.lines.items() if index in marked[mark]}
        for mark in Mark
    }
    markers = {
        name: marked_lines(numbered_lines(module.path, file.path, name, record.diff[name]))
        for name, file in module.changes.files.items()
        if record.diff
    }
    for index, code in enumerate(module.changes.functions, len(module.functions)):
        lines, reached = sorted(code.lines), index in marked[Mark.RAN]
        having = {mark: [n for n in lines if (code.file, n) in places[mark]] for mark in Mark}
        waived = waived_lines(code, markers[code.file], record.waivers)
        unreached = sorted({*lines} - {*having[Mark.RAN]})
        groups: list[list[int]] = []
        for line in lines:
            if not groups or line in code.after_gap:
                groups.append([])
            groups[-1].append(line)
        is_whole = code.start in waived or {*(lines or [code.line])} <= waived.keys()
        used = [n for n in waived if n in unreached or (is_whole and not reached)]
        yield ChangedFunction(
            file=code.file,
            line=code.line,
            function=code.function,
            reached=reached,
            code_lines=groups,
            unreached_lines=[line for line in unreached if line not in waived],
            waived_lines=[line for line in unreached if line in waived],
            waiver=", ".join(sorted({waived[line] for line in used})) or None,
            waived=is_whole and not reached,
            concurrent_lines=having[Mark.BESIDE],
            unpaused_lines=having[Mark.UNPAUSED],
        )


def _why_unknown(diff: Diff, linker: list[Module], modules: list[Module]) -> str | None:
    if doubts := list(dict.fromkeys(why for each in modules for why in each.changes.doubts)):
        first, *rest = doubts
        return f"{first} (and {plural(len(rest), 'other file')})" if rest else first
    if not any(may_be_code(name, file) for name, file in diff.items()):
        return None
    if not linker:
        return "no link could be followed"
    for module in modules:
        if module.changes.trouble:
            return f"{one_line(PurePath(module.path).name)}: {module.changes.trouble}"
    bare = [each for each in linker if not each.changes.has_lines]
    if not bare or any(each.changes.files for each in linker):
        return None
    return f"{one_line(PurePath(bare[0].path).name)} has no debug information; {BUILD_FLAGS}"

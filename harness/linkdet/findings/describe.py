"""Putting the faults of a verdict into the words of the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from linkdet.conditions.base import Mix
from linkdet.conditions.build import Build
from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.directory import Directory
from linkdet.conditions.input_names import InputNames
from linkdet.conditions.machine import LANGUAGE
from linkdet.conditions.schedule import is_fixed
from linkdet.conditions.variations import BuildId
from linkdet.explain import first_difference
from linkdet.findings.evidence import evidence
from linkdet.races.history import RealHistory
from linkdet.races.race import Race
from linkdet.relink.masks import COMPRESSION, INPUT_NAMES, PATHS, TEMPORARY_NAMES, TRANSLATED
from linkdet.report.faults import MACHINE_PARTS, joined_key, kind_of, same_fault, whole_conditions
from linkdet.report.model import Finding, Source, Tally
from linkdet.system.text import one_line
from linkdet.verdict.faults import Ruling
from linkdet.verdict.hits import EXTRA, LATE, MISSING, RENAMED, RUN_BIT, Hit, Site, Stretch, touches
from linkdet.verdict.observation import CRASH, STREAMS, MixKey
from linkdet.verdict.reading import Fault

_LONGEST_COMMAND = 200
# For the keys of faults that have no bytes to explain. Each takes the output's name.
_MESSAGES = {
    RUN_BIT: "the linker gives {} its run bit only sometimes",
    LATE: "a child of the linker still writes {} after the linker has exited",
    RENAMED: "the linker writes {} under another name each time",
    EXTRA: "the linker writes {} only sometimes",
}
# mask: the key, the trigger and the excuse of its notice
_MASK_NOTICES = {
    TEMPORARY_NAMES: ("file:temporary-names", REPEAT, "the compiler chose these names"),
    INPUT_NAMES: (
        "file:input-names",
        InputNames.name,
        "it holds a temporary name, which the compiler driver draws anew in each build",
    ),
    COMPRESSION: (
        "file:compression",
        Build.name,
        "the compression library chose these bytes; only the same library writes the same ones",
    ),
    TRANSLATED: (
        "file:translated",
        LANGUAGE,
        "the linker translates its map into the user's language; LC_ALL=C avoids it",
    ),
    PATHS: (
        "file:absolute-paths",
        Directory.name,
        "maps and dependency files record paths by design; only a fixed directory avoids it",
    ),
}


@dataclass
class Explained:
    """A finding, with the faults and the pair of outputs that it was made from."""

    finding: Finding
    faults: Sequence[Fault]
    example: Hit
    # Each is None where that side has no such file.
    reference: Path | None = None
    divergent: Path | None = None
    race: Race | None = None


# The schedule that shows a fault, by the fault's place and what its trigger needs.
Races = Mapping[tuple[Site, MixKey], Race | None]


def identity(fault: Fault) -> tuple[Site, MixKey]:
    return fault.site.place, fault.trigger.needs


def together(rulings: Sequence[Ruling]) -> list[list[Ruling]]:
    """Group the faults that make one finding. Each has been excused, or not, by itself."""
    outlines: dict[tuple[object, ...], list[list[Ruling]]] = {}
    groups: list[list[Ruling]] = []
    for ruling in rulings:
        fault = ruling.fault
        alike = outlines.setdefault((fault.site.output, *fault.trigger.names, ruling.level), [])
        if home := next((group for group in alike if _are_alike(group[0].fault, fault)), None):
            home.append(ruling)
        else:
            alike.append([ruling])
            groups.append(alike[-1])
    return groups


def _are_alike(a: Fault, b: Fault) -> bool:
    kind = kind_of(a.site.key)
    same_reordering = kind == kind_of(b.site.key) and kind.endswith(":reordered")
    same_links = {hit.observation for hit in a.hits} == {hit.observation for hit in b.hits}
    return a.site.place == b.site.place or same_reordering or same_links


def describe(history: RealHistory, rulings: Sequence[Ruling], races: Races) -> Explained:
    """Make the finding for one of the groups of `together`. This links nothing."""
    ruling, faults = rulings[0], [each.fault for each in rulings]
    fault, relinker = ruling.fault, history.relinker
    site, example = fault.site, _clearest_hit(history, fault)
    names = {hit.name for hit in fault.hits}
    name = example.name if len(names) == 1 and site.key != RENAMED else site.output
    is_messages = relinker.comparer.is_messages(name)
    race = next(filter(None, (races.get(identity(each)) for each in faults)), None)
    catalogue = relinker.harness.catalogue
    hits, links = max(map(history.reading.frequency, faults))
    finding = Finding(
        kind="crash" if name == CRASH else "messages" if is_messages else "output",
        level=ruling.level,
        excused=ruling.excuse,
        output=history.log.facts.shown(name),
        triggers=whole_conditions(fault.trigger.names),
        questions=_questions(history, fault.trigger.names, *(each.trigger.mix for each in faults)),
        question_names=_question_names(faults),
        evidence=evidence(history.reading, catalogue, fault, *([race.mix] if race else [])),
        key=joined_key(sorted(each.site.key for each in faults)),
        tool=relinker.stage.link.tool,
        command=[one_line(word) for word in _command(history, example)],
        exact=bool(race),
        frequency=Tally(mix="its trigger", hits=hits, links=links),
    )
    if race and (race.frames or race.follows):
        finding.source = Source(raced=race.frames, follows=race.follows)
    reference, divergent = _sides_of(history, example)
    result = Explained(finding, faults, example, reference, divergent, race)
    _describe_difference(history, result)
    if finding.level == "warning" and not is_messages:
        finding.notes.append("it lies outside the case's folder, and no option names it")
    finding.notes += _notes_on_trigger(history, fault)
    if build_id := fault.trigger.narrowed and fault.trigger.mix.get(BuildId.name):
        finding.notes.append(f"only with {build_id} added")
        if finding.kind == "crash" and finding.triggers == [REPEAT]:
            finding.triggers = [BuildId.name]
    if ruling.remark:
        finding.notes.append(ruling.remark)
    return result


def _questions(history: RealHistory, names: Sequence[str], *mixes: Mix) -> dict[str, str]:
    conditions = history.relinker.harness.catalogue.conditions
    return {
        name: " or ".join(dict.fromkeys(conditions[name].describe(mix[name]) for mix in mixes))
        for name in names
        if name in MACHINE_PARTS
    }


def _question_names(faults: Sequence[Fault]) -> list[str]:
    names = {name for each in faults for name in each.trigger.narrowest_names}
    return sorted(name for name in names if name.partition(":")[0] in MACHINE_PARTS)


def _clearest_hit(history: RealHistory, fault: Fault) -> Hit:
    """Prefer a link that shows no other fault of this output, and that varied little."""
    rivals = (each for each in history.faults if each.site.output == fault.site.output)
    faults_shown = Counter(hit.observation for each in rivals for hit in each.hits)
    return min(
        fault.hits,
        key=lambda hit: (
            not history.is_stored(hit),
            faults_shown[hit.observation],
            hit.observation.mix != fault.trigger.mix,
            len(hit.observation.mix),
        ),
    )


def _command(history: RealHistory, hit: Hit) -> list[str]:
    args = history.relinker.stage.args
    if len(args) > _LONGEST_COMMAND:
        args = [*args[: _LONGEST_COMMAND // 2], "…", *args[-_LONGEST_COMMAND // 2 :]]
    return [*args, *hit.observation.flags[:_LONGEST_COMMAND]]


def _sides_of(history: RealHistory, hit: Hit) -> list[Path | None]:
    contents = history.relinker.contents
    sides = [each.outputs.get(hit.name) for each in (hit.reference, hit.observation)]
    return [contents.path(side) if side and side in contents else None for side in sides]


def _describe_difference(history: RealHistory, result: Explained) -> None:
    finding, hit, name = result.finding, result.example, result.finding.output
    if finding.kind == "crash":
        trace = hit.observation.trace
        ending = "deadlocks" if trace and trace.deadlocked else hit.observation.outcome.describe()
        finding.message = f"the link {ending}"
    elif hit.site.key in _MESSAGES:
        finding.message = _MESSAGES[hit.site.key].format(name)
    elif hit.site.key == MISSING:
        seen, usual = (each.outputs.get(hit.name) for each in (hit.observation, hit.reference))
        instead = (seen.instead or "a file") if seen else "nothing"
        finding.sizes, finding.offset = (usual.size if usual else 0, 0), 0
        finding.message = f"the linker sometimes leaves {instead} in place of {name}"
        if seen and usual and seen.instead == usual.instead:
            targets = f"{one_line(usual.digest)} or to {one_line(seen.digest)}"
            finding.sizes, finding.message = None, f"{name} is {instead} to {targets}"
    elif result.reference and result.divergent:
        _describe_bytes(history, result)


def _describe_bytes(history: RealHistory, result: Explained) -> None:
    finding, hit = result.finding, result.example
    seen = history.relinker.comparer.explained(hit.name, hit.reference, hit.observation)
    keys = [history.relinker.comparer.key(hit.name, place) for place in seen.places]
    own = next((at for at, key in enumerate(keys) if same_fault(key, finding.key)), 0)
    finding.sizes, finding.notes = seen.sizes, [*seen.notes]
    if own > 0:
        # The file's first difference is another fault's, or is there by design.
        finding.cause = seen.places[own].cause
        finding.offset = finding.cause.offset
    else:
        finding.cause, finding.offset = seen.cause, seen.offset
        finding.echoes, finding.picture = seen.echoes, seen.picture
    if (stretch := result.faults[0].site.stretch) and hit.stretches:
        _point_at(finding, hit, stretch)
    finding.inputs = finding.cause.inputs if finding.cause else []
    if finding.excused and seen.unchecked:
        finding.notes.append(f"a second fault could hide in {', '.join(seen.unchecked)}")


def _point_at(finding: Finding, hit: Hit, stretch: Stretch) -> None:
    """Move the offset to this fault's own bytes, if another fault comes first in the same place."""
    start = next(each[0] for each in hit.stretches if touches(each, stretch))
    skipped = max(start, stretch[0]) - hit.stretches[0][0]
    if skipped and (cause := finding.cause) and cause.offset is not None:
        finding.offset, finding.echoes, finding.picture = cause.offset + skipped, [], None
        summary = f"bytes differ at +{stretch[0]:#x}, apart from an earlier difference"
        address = cause.address and cause.address + skipped
        finding.cause = replace(
            cause, offset=finding.offset, address=address, summary=summary, details=[]
        )


def _notes_on_trigger(history: RealHistory, fault: Fault) -> list[str]:
    if fault.trigger.narrowed or all(is_fixed(hit.observation.mix) for hit in fault.hits):
        return []
    if len(fault.hits) > 1:
        return [f"it showed {len(fault.hits)} times, but never twice under one mix"]
    number = history.log.observations.index(fault.hits[0].observation) + 1
    return [f"it showed only once, in call {number} of the linker"]


def mask_notices(history: RealHistory) -> list[Finding]:
    """Notices for masked differences: no fault of the linker, but the file does vary."""
    hits = {
        (hit.name, hit.mask): hit
        for hit in history.reading.masked
        if hit.mask in _MASK_NOTICES and hit.name not in STREAMS and history.is_stored(hit)
    }
    notices = []
    for (name, mask), hit in hits.items():
        reference, divergent = _sides_of(history, hit)
        assert reference and divergent and mask
        key, trigger, excuse = _MASK_NOTICES[mask]
        notices.append(
            Finding(
                kind="output",
                level="notice",
                output=history.log.facts.shown(name),
                sizes=(reference.stat().st_size, divergent.stat().st_size),
                offset=first_difference(reference, divergent),
                triggers=whole_conditions([trigger]),
                questions=_questions(history, [trigger], hit.observation.mix),
                key=key,
                message=f"it {mask}; the rest of it was compared",
                excused=excuse,
            )
        )
    return notices

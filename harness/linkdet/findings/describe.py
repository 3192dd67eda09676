"""Putting the faults of a verdict into the words of the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.directory import Directory
from linkdet.conditions.variations import BuildId
from linkdet.config import Config
from linkdet.explain import explain, first_difference
from linkdet.findings.advice import advice
from linkdet.findings.evidence import evidence, tally
from linkdet.plan.history import History
from linkdet.races.race import Race
from linkdet.relink.masks import PATHS, TEMPORARY_NAMES
from linkdet.relink.stage import OUTSIDE, Stage
from linkdet.report.faults import joined_key, kind_of, same_fault
from linkdet.report.model import Finding, Level, Source
from linkdet.system.text import one_line
from linkdet.verdict.hits import EXTRA, LATE, MISSING, RENAMED, Hit, Site
from linkdet.verdict.judge import Fault
from linkdet.verdict.observation import CRASH, STREAMS

_LONGEST_COMMAND = 200
_PRESENCE = (MISSING, EXTRA)
# mask: the key, the trigger and the excuse of its notice
_MASK_NOTICES = {
    TEMPORARY_NAMES: (
        "file:temporary-names",
        REPEAT,
        "the compiler chose these names; its -save-temps makes them the same each time",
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
    race: Race | None = field(default=None, kw_only=True)


def allow(config: Config, case_name: str, finding: Finding) -> bool:
    """Make a notice of a finding that linkdet.toml allows, where no relink has made it."""
    if entry := next((each for each in config.allow if each.covers(case_name, finding)), None):
        finding.level, finding.excused = "notice", entry.excuse
    return entry is not None


def output_name(stage: Stage, name: str) -> str:
    if name in STREAMS:
        return STREAMS[name]
    if name == CRASH:
        return output_name(stage, stage.main_output)
    if name == stage.main_output and stage.link.label:
        return stage.link.label
    return one_line(stage.shown(name))


def together(faults: Sequence[Fault]) -> list[list[Fault]]:
    """Group the faults that read as one. Each has been excused, or not, by itself."""
    groups: list[list[Fault]] = []
    for fault in faults:
        if home := next((group for group in groups if _read_as_one(group[0], fault)), None):
            home.append(fault)
        else:
            groups.append([fault])
    return groups


def _read_as_one(a: Fault, b: Fault) -> bool:
    def outline(fault: Fault) -> tuple[object, ...]:
        return fault.site.output, fault.trigger.names, not fault.excuse

    kind = kind_of(a.site.key)
    same_reordering = kind == kind_of(b.site.key) and kind.endswith(":reordered")
    same_links = {hit.observation for hit in a.hits} == {hit.observation for hit in b.hits}
    return outline(a) == outline(b) and (a.site == b.site or same_reordering or same_links)


def level_of(history: History, site: Site, messages: Level) -> Level:
    if history.comparer.is_messages(site.output):
        return messages
    unnamed = site.output not in history.relinker.stage.named_outputs
    # Links that run side by side share a path outside the stage.
    shared = site.output.startswith(OUTSIDE) and unnamed and site.key not in _PRESENCE
    return "warning" if shared else "failure"


def explain_faults(history: History, faults: Sequence[Fault], messages: Level) -> Explained:
    """`messages` is the level of a difference in stdout or stderr."""
    fault, stage = faults[0], history.relinker.stage
    site, example = fault.site, _clearest_hit(history, fault)
    names = {hit.name for hit in fault.hits}
    name = example.name if len(names) == 1 and site.key != RENAMED else site.output
    is_messages = history.comparer.is_messages(name)
    finding = Finding(
        kind="crash" if name == CRASH else "messages" if is_messages else "output",
        level=level_of(history, site, messages),
        output=output_name(stage, name),
        triggers=fault.trigger.names,
        evidence=evidence(history, fault),
        key=joined_key(sorted(each.site.key for each in faults)),
        tool=stage.link.tool,
        command=[one_line(word) for word in _command(history, example)],
    )
    result = Explained(finding, faults, example, *sides_of(history, example))
    _describe(history, result)
    if finding.level == "warning" and not is_messages:
        finding.notes.append("it lies outside the case's folder, and no option names it")
    finding.notes += _notes_on_trigger(fault)
    if build_id := fault.trigger.narrowed and fault.trigger.mix.get(BuildId.name):
        finding.notes.append(f"only with {build_id} added")
        if finding.kind == "crash" and finding.triggers == [REPEAT]:
            finding.triggers = [BuildId.name]
    if fault.excuse:
        finding.level, finding.excused = "notice", fault.excuse
    return result


def add_race(history: History, explained: Explained, race: Race) -> None:
    finding, counted = explained.finding, tally(history, explained.faults[0].site, race.mix)
    explained.race, finding.exact = race, True
    finding.evidence.append(counted)
    finding.source = Source(raced=race.frames) if race.frames else None


def _clearest_hit(history: History, fault: Fault) -> Hit:
    """Prefer a link that shows no other fault of this output, and that varied little."""
    rivals = (each for each in history.verdict.faults if each.site.output == fault.site.output)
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


def _command(history: History, hit: Hit) -> list[str]:
    args = history.relinker.stage.args
    if len(args) > _LONGEST_COMMAND:
        args = [*args[: _LONGEST_COMMAND // 2], "…", *args[-_LONGEST_COMMAND // 2 :]]
    return [*args, *hit.observation.flags[:_LONGEST_COMMAND]]


def sides_of(history: History, hit: Hit) -> list[Path | None]:
    contents = history.relinker.contents
    sides = [each.outputs.get(hit.name) for each in (hit.reference, hit.observation)]
    return [contents.path(side) if side and side in contents else None for side in sides]


def _describe(history: History, result: Explained) -> None:
    finding, hit, name = result.finding, result.example, result.finding.output
    if finding.kind == "crash":
        finding.message = f"the link {hit.observation.outcome.describe()}"
    elif hit.site.key == LATE:
        finding.message = f"a child of the linker still writes {name} after the linker has exited"
    elif hit.site.key == RENAMED:
        finding.message = f"the linker writes {name} under another name each time"
    elif hit.site.key == EXTRA:
        finding.message = f"the linker writes {name} only sometimes"
    elif hit.site.key == MISSING:
        seen, usual = (each.outputs.get(hit.name) for each in (hit.observation, hit.reference))
        instead = (seen.instead or "a file") if seen else "nothing"
        finding.sizes, finding.offset = (usual.size if usual else 0, 0), 0
        finding.message = f"the linker sometimes leaves {instead} in place of {name}"
    elif result.reference and result.divergent:
        _describe_bytes(history, result)


def _describe_bytes(history: History, result: Explained) -> None:
    finding, hit, stage = result.finding, result.example, history.relinker.stage
    contents = history.relinker.contents
    pair = history.comparer.pair(hit.name, hit.reference, hit.observation)
    link_map = hit.reference.outputs.get(stage.map) if stage.map and stage.map != hit.name else None
    seen = explain(
        *map(contents.path, pair[:2]),
        link_map=contents.path(link_map) if link_map and link_map in contents else None,
        inputs=[Path(stage.full(name)) for name in stage.read],
    )
    keys = [history.comparer.key(hit.name, place) for place in seen.places]
    own = [at for at, key in enumerate(keys) if same_fault(key, finding.key)] or [0]
    finding.sizes, finding.notes = seen.sizes, [*seen.notes]
    if own[0]:
        # The file's first difference is another fault's, or is there by design.
        finding.cause = seen.places[own[0]].cause
        finding.offset = finding.cause.offset
    else:
        finding.cause, finding.offset = seen.cause, seen.offset
        finding.echoes, finding.picture = seen.echoes, seen.picture
    finding.inputs = finding.cause.inputs if finding.cause else []
    if result.faults[0].excuse and seen.unchecked:
        finding.notes.append(f"a second fault could hide in {', '.join(seen.unchecked)}")
    finding.advice = advice(stage, finding)


def _notes_on_trigger(fault: Fault) -> list[str]:
    if fault.trigger.narrowed:
        return []
    if len(fault.hits) > 1:
        return [f"it showed {len(fault.hits)} times, but never twice under one mix"]
    return [f"it showed only once, in call {fault.hits[0].observation.number} of the linker"]


def mask_notices(history: History) -> list[Finding]:
    """These are no fault of the linker, but the file differs from build to build all the same."""
    hits = {
        (hit.name, hit.mask): hit
        for hit in history.verdict.masked
        if hit.mask in _MASK_NOTICES and hit.name not in STREAMS and history.is_stored(hit)
    }
    notices = []
    for (name, mask), hit in hits.items():
        reference, divergent = sides_of(history, hit)
        assert reference and divergent and mask
        key, trigger, excuse = _MASK_NOTICES[mask]
        notices.append(
            Finding(
                kind="output",
                level="notice",
                output=output_name(history.relinker.stage, name),
                sizes=(reference.stat().st_size, divergent.stat().st_size),
                offset=first_difference(reference, divergent),
                triggers=[trigger],
                key=key,
                message=f"it {mask}; the rest of it was compared",
                excused=excuse,
            )
        )
    return notices

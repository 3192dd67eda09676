"""Finding the code that wrote a finding's cause: which link to watch, and at which byte."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import Scheduling
from linkdet.findings.describe import Explained
from linkdet.native.watching import Provenance, Watch, read_provenance
from linkdet.relink.facts import why_no_scheduler
from linkdet.relink.relinker import Relinker
from linkdet.report.model import Source
from linkdet.source.writer import find_writer
from linkdet.system.mapping import mapped
from linkdet.verdict.baseline import as_relink
from linkdet.verdict.observation import STDERR, STDOUT

_DESCRIPTORS = {STDOUT: 1, STDERR: 2}
_TRIES_TO_SHOW = 3
# How far after the start of a cause its first differing byte may be.
_LOOK_AHEAD = 1 << 16


def writer_of(relinker: Relinker, explained: Explained) -> Source | None:
    if why_no_scheduler(relinker.harness.helpers):
        return None
    cause, hit, sizes = explained.finding.cause, explained.example, explained.finding.sizes
    if not (cause and sizes and explained.reference and explained.divergent):
        return None
    if cause.offset is None or cause.offset >= sizes[0]:
        return None
    moved = cause.change in ("reordered", "resized") or sizes[0] != sizes[1]
    offset = _first_differing(explained.reference, explained.divergent, cause.offset, moved)
    with mapped(explained.reference) as reference:
        usual = reference[offset]

    def link(mix: Mix, tries: int, shows: Callable[[int], bool], watch: Watch) -> Provenance | None:
        log = relinker.folder / "writer"
        output = _DESCRIPTORS.get(hit.name) or Path(relinker.stage.full(hit.name))
        for _ in range(tries):
            log.write_bytes(b"")
            seen = relinker.watched(
                without(as_relink(mix), Scheduling.name), watch.variables(output, log)
            )
            content, provenance = seen.outputs.get(hit.name), read_provenance(log.read_bytes())
            is_alike = content and content.size == sizes[0] and seen.ending == hit.reference.ending
            if is_alike and provenance and (watch.offset != offset or shows(provenance.last_value)):
                return provenance
        return None

    # A faulty link may run code that the reference does not, and that code is of most interest.
    if not moved:
        faulty = partial(link, hit.observation.mix, _TRIES_TO_SHOW, lambda byte: byte != usual)
        if found := find_writer(faulty, offset):
            return found
    return find_writer(partial(link, hit.reference.mix, 1, lambda _: True), offset, moved=moved)


def _first_differing(reference: Path, divergent: Path, start: int, moved: bool) -> int:
    """The first byte that differs. A cause may start earlier, with the field that holds it."""
    with mapped(reference) as ours, mapped(divergent) as theirs:
        end = start + (0 if moved else _LOOK_AHEAD)
        pairs = enumerate(zip(ours[start:end], theirs[start:end], strict=False), start)
        return next((at for at, (one, other) in pairs if one != other), start)

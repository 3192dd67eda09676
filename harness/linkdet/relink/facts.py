"""What the judge and the plan are told about a link, from its command line and its inputs."""

import contextlib
import functools
import mmap
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from linkdet.capture.freeze import input_files
from linkdet.conditions.catalogue import Catalogue
from linkdet.conditions.directory import RENAMED, Directory
from linkdet.conditions.linker_path import LinkerPath
from linkdet.conditions.schedule import EXPLORED, Scheduling
from linkdet.linkers.identify import Linker
from linkdet.native.helpers import Helpers
from linkdet.native.schedules import SUPPORTED
from linkdet.relink.bitcode import has_bitcode
from linkdet.relink.by_design import recorded_by_design
from linkdet.relink.stage import Stage
from linkdet.report.losses import Loss, LossKind
from linkdet.system.errors import LinkdetError
from linkdet.system.mapping import mapped
from linkdet.system.outcome import Outcome
from linkdet.system.text import one_line
from linkdet.verdict.failures import subject_of
from linkdet.verdict.log import LinkFacts
from linkdet.verdict.observation import CRASH, STREAMS, ending_of

# Reading or writing this many bytes costs as much as a tiny link. LTO costs several of those.
BYTES_OF_A_LINK, _COST_OF_LTO = 8 << 20, 8


def inputs_of(stage: Stage) -> list[Path]:
    """The files that the link reads. The stage must have been restored."""
    # Inputs that cannot be followed prove nothing.
    with contextlib.suppress(LinkdetError, OSError):
        return input_files(stage.words, stage.link.cwd, stage.link.env)
    return []


def facts_of(
    stage: Stage, inputs: Sequence[Path], catalogue: Catalogue, on: Sequence[str]
) -> LinkFacts:
    has_lto = has_bitcode(stage.words, inputs)
    return LinkFacts(
        on=on,
        off=[name for name in catalogue.conditions if name not in on],
        ending=ending_of(Outcome(stage.link.status)),
        shown=functools.partial(output_name, stage),
        is_named=stage.is_named,
        messages=frozenset(STREAMS.keys() - stage.streams_with_outputs),
        background=stage.background_outputs,
        by_design=[*recorded_by_design(stage, has_lto, catalogue.builds.values())],
        tool=stage.link.tool,
        cost=1 + sum(map(os.path.getsize, inputs)) / BYTES_OF_A_LINK + _COST_OF_LTO * has_lto,
    )


def output_name(stage: Stage, name: str) -> str:
    if name in STREAMS:
        return STREAMS[name]
    if name == CRASH:
        return output_name(stage, stage.main_output)
    if name == stage.main_output and stage.link.label:
        return stage.link.label
    return one_line(stage.shown(name))


def why_no_scheduler(helpers: Helpers) -> str | None:
    return helpers.why_no_tracing() if SUPPORTED else "the scheduler needs x86-64"


def not_applicable(linker: Linker, helpers: Helpers, stage: Stage) -> Iterator[Loss]:
    """What cannot be varied for this link, whatever its calls show."""
    if why := why_no_scheduler(helpers):
        yield Loss(LossKind.NOT_APPLIED, subject_of(Scheduling.name, EXPLORED), why)
    if why := _why_no_alias(linker, bool(stage.link.status)):
        yield Loss(LossKind.NOT_APPLIED, LinkerPath.name, why)


def not_renamable(stage: Stage) -> Iterator[Loss]:
    """No longer name if an output records the directory. One of equal length shows that."""
    for path in stage.earlier.values():
        with mapped(path) as data:
            is_text = b"\0" not in data[: mmap.PAGESIZE]
            if not is_text and data.find(os.fsencode(os.path.realpath(stage.link.cwd))) >= 0:
                why = "an output records the directory, so all that follows that would move"
                yield Loss(LossKind.NOT_APPLIED, subject_of(Directory.name, RENAMED), why)
                return


def _why_no_alias(linker: Linker, is_meant_to_fail: bool) -> str | None:
    if is_meant_to_fail:
        return "the link is meant to fail, so a name that the linker refuses would not show"
    if linker.profile.records_own_name:
        return f"{linker.kind} records its own name by design"
    with open(linker.path, "rb") as program:
        is_script = program.read(2) == b"#!"
    return "the linker is a script, which may find files by its own path" if is_script else None

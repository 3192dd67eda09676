"""The case's own calls of the linker, as observations, and what a link must write to be one."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from linkdet.cases.saved.own_call import OwnCall
from linkdet.command.arguments import parse, words_of
from linkdet.command.options import Role
from linkdet.conditions.base import without
from linkdet.conditions.cache import EMPTY, SHARED, Cache
from linkdet.conditions.stale_output import StaleOutput
from linkdet.conditions.threads import OWN_CHOICE, Threads
from linkdet.linkers.failures import is_crash
from linkdet.relink.collector import Collector
from linkdet.relink.contents import Contents
from linkdet.relink.stage import Stage
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.system.outcome import Outcome
from linkdet.system.text import one_line
from linkdet.verdict.observation import (
    AS_WRITTEN,
    OK,
    OUTSIDE,
    OWN_CALL,
    STREAMS,
    Content,
    Observation,
)

AS_USERS_LINK = {Threads.name: OWN_CHOICE}
# The case's folder within the stage.
_CASE = "work/"
_PATHS = {*Role} - {Role.LIBRARY, Role.TEXT, Role.OTHER}


def first_calls(stage: Stage, collector: Collector) -> Iterator[Observation]:
    link, mix = stage.link, dict(AS_USERS_LINK)
    if stage.old_outputs:
        mix[StaleOutput.name] = "longer"
    if not stage.is_as_written:
        mix[AS_WRITTEN] = "yes"
    if stage.cache.words:
        mix[Cache.name] = SHARED if stage.cache.was_filled else EMPTY
    first = Observation(mix=mix, purpose="first", flags=stage.cache.words)
    yield from (replace(first, outcome=failure) for failure in link.failed_before)
    yield replace(first, outcome=Outcome(link.status), **collector.first_call().fields())


def as_test_made_it(first: Observation, own: OwnCall, contents: Contents) -> Observation | None:
    """`first` is the copy's own call. A test may well be meant to make the linker refuse a link."""
    mix, outcome = {**without(first.mix, StaleOutput.name), OWN_CALL: "yes"}, Outcome(own.status)
    if own.status != first.outcome.status:
        return Observation(mix=mix, purpose="first", outcome=outcome) if is_crash(outcome) else None
    outputs = {
        name: content
        for name, content in first.outputs.items()
        if name.removeprefix(_CASE) not in own.absent
    }
    for name, file in own.outputs.items():
        if _CASE + name in outputs:
            content = contents.add_file(_CASE + name, str(file), may_move=False)
            # The run bit followed the test's umask.
            outputs[_CASE + name] = content._replace(runs=outputs[_CASE + name].runs)
    return replace(first, mix=mix, outputs=outputs) if outputs != first.outputs else None


def with_other_paths(stage: Stage) -> list[str]:
    """The link's arguments, with every path made absolute."""
    return words_of(
        each.with_value(os.path.join(stage.link.cwd, each.value))
        if each.role in _PATHS and each.value not in ("", "-")
        else each
        for each in parse(stage.args, stage.format)
    )


def require_output(stage: Stage, observations: Sequence[Observation]) -> None:
    linked = [each for each in observations if each.ending == OK]
    names = [stage.main_output] if stage.expects_main_output else []
    for name in stage.named_outputs:
        found = [each.outputs[name] for each in linked if name in each.outputs]
        if found and all(content.instead for content in found):
            shown = one_line(stage.shown(name))
            raise CaseFailed(f"the linker left {found[-1].instead} as its output {shown}")
    if stage.main_output not in stage.named_outputs and not stage.link.status:
        names = [name for each in linked for name in each.outputs if name not in STREAMS] or [""]
    sizes = (each.outputs[name].size for each in linked for name in names if name in each.outputs)
    if names and not any(sizes):
        shown = one_line(stage.shown(stage.main_output))
        raise LinkdetError(f"the linker exited with status 0 but wrote no output {shown}")


def lasting_outputs(
    stage: Stage, control: Observation, observations: Sequence[Observation]
) -> dict[str, Content]:
    """A name that only one link used is a temporary file's, which no old output can have."""
    linked = [each for each in observations if each.outputs]
    calls = Counter(name for each in linked for name in each.outputs)
    return {
        name: content
        for name, content in control.outputs.items()
        if (calls[name] > 1 or name in stage.named_outputs or len(linked) == 1)
        and not (name in STREAMS or name.startswith(OUTSIDE) or content.instead)
    }

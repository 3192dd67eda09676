"""Links that name a plugin. A build for another processor or word size cannot load this machine's.

Compiler drivers name their LTO plugin in every link, though few links have any use for it.
"""

from collections.abc import Callable

from linkdet.command.arguments import parse, words_of
from linkdet.conditions.base import Mix
from linkdet.conditions.build import Build
from linkdet.linkers.failures import is_crash
from linkdet.relink.stage import Stage
from linkdet.report.losses import LossKind
from linkdet.verdict.failures import subject_of
from linkdet.verdict.log import LinkLog
from linkdet.verdict.observation import QUESTION, Observation

WITH_PLUGIN, WITHOUT_PLUGIN = "whether it loads the plugin", "whether the plugin is idle"
_OPTIONS = ("plugin", "plugin-opt", "load-pass-plugin")


def without_plugins(args: list[str], format: str) -> list[str]:
    return words_of(each for each in parse(args, format) if each.name not in _OPTIONS)


def builds_without_plugins(
    stage: Stage,
    log: LinkLog,
    builds: list[str],
    usual: Observation,
    ask: Callable[[Mix], Observation],
) -> set[str]:
    """Return the builds that cannot load a plugin which this link does not need.

    Where the link needs it, they are logged as not applied.
    """

    def cannot_load(build: str) -> bool:
        seen = ask({Build.name: build, QUESTION: WITH_PLUGIN})
        is_refusal = seen.ending != usual.ending and not is_crash(seen.outcome)
        return is_refusal and b"plugin" in seen.outcome.stderr.lower()

    if not builds or without_plugins(stage.words, stage.format) == stage.words:
        return set()
    if not (unable := [*filter(cannot_load, builds)]):
        return set()
    if without_plugins(stage.args, stage.format) != stage.args:
        seen = ask({QUESTION: WITHOUT_PLUGIN})
        if (seen.ending, seen.outputs) == (usual.ending, usual.outputs):
            return set(unable)
    for build in unable:
        why = "the link needs a plugin that this build cannot load"
        log.lose(LossKind.NOT_APPLIED, subject_of(Build.name, build), why)
    return set()

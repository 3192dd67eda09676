"""The variables of a case that its bundle keeps: only those that the linker uses."""

from dataclasses import replace
from pathlib import Path

from linkdet.capture.freeze import Frozen
from linkdet.capture.record.variables import Trial, is_spelt_in
from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import Scheduling
from linkdet.linkers.environment import OF_THE_MACHINE
from linkdet.relink.relinker import Relinker
from linkdet.system.folders import scratch_folder


def used_variables(
    own: dict[str, str], relinker: Relinker, frozen: Frozen, folder: Path, trigger: Mix
) -> dict[str, str]:
    """Return those of the case's `own` variables that are used. `folder` holds `frozen`."""
    linker, env = relinker.linker.command, relinker.stage.link.env
    helpers = relinker.harness.helpers if relinker.stage.link.confinement else None
    unused = {
        name
        for name, value in own.items()
        if not (OF_THE_MACHINE.fullmatch(name) or is_spelt_in(linker, name, value))
    } - frozen.env.keys()
    # The linker may look at a variable only on its way to the fault.
    for mix in ({}, without(trigger, Scheduling.name)):
        if unused:
            launch = relinker.launch(mix)
            link = replace(frozen, args=[*frozen.args, *launch.flags])
            varied_env = {**env, **launch.env}
            with scratch_folder() as scratch:
                trial = Trial(linker, link, folder, varied_env, relinker.timeout, helpers, scratch)
                unused -= trial.used(unused)
    return {name: value for name, value in own.items() if name not in unused}

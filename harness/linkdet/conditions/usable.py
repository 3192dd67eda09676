"""Which conditions this machine can apply, for `linkdet doctor`."""

from linkdet.conditions.catalogue import BUILT_IN, REPEAT
from linkdet.native.helpers import load
from linkdet.report.faults import MACHINE, MACHINE_PARTS
from linkdet.system.cache import cache_folder
from linkdet.system.folders import scratch_folder


def usable_conditions() -> dict[str, str | None]:
    """Map each name to None, or to the reason why it cannot be used in full."""
    with scratch_folder() as scratch:
        helpers = load(cache_folder(scratch))
        usable = {each.name: helpers.missing if each.native else None for each in BUILT_IN}
        static = helpers.why_no_tracing()
    usable = {name: why for name, why in usable.items() if name not in MACHINE_PARTS}
    usable[MACHINE] = helpers.missing
    return {REPEAT: None, **usable, "cpus": helpers.missing, "static linkers": static}

"""What a project has not adopted yet. An upgrade of linkdet must turn no pull request red."""

from linkdet.conditions.catalogue import BUILT_IN
from linkdet.verdict.hits import RUN_BIT
from linkdet.verdict.observation import CRASH, OWN_CALL, STREAMS
from linkdet.verdict.reading import Fault

HOW_TO_ADOPT = "newer than the `suite` in linkdet.toml; `linkdet init --update` adopts it"
# The suite from which on a refused condition is a loss that must be listed.
REFUSALS_SINCE = 2
_CONDITIONS = {condition.name: condition.since for condition in BUILT_IN}
_NEWER_VALUES = {(each.name, value) for each in BUILT_IN for value in each.newer_values}


def suite_of(fault: Fault, is_messages: bool) -> int:
    """The first suite that could fail a run for this fault."""
    output, key, _ = fault.site
    links = [hit.observation for hit in fault.hits]
    names = fault.trigger.names
    came_in_2 = (
        key == RUN_BIT
        or all(any(item[0] in names for item in each.key & _NEWER_VALUES) for each in links)
        or (output in STREAMS and not is_messages)
        or all(OWN_CALL in each.mix or (each.trace and output == CRASH) for each in links)
    )
    return max([2 * came_in_2, *(_CONDITIONS.get(name, 0) for name in names)])

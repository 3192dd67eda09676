"""When the call that a test made may rightly differ from the links of its copy."""

from collections.abc import Iterable, Sequence

from linkdet.verdict.hits import Hit, Site
from linkdet.verdict.observation import CRASH, OTHER_PATHS, QUESTION, Observation

_FOLLOWS_PATHS = "follows the paths of its inputs, so the test's own call was not compared"
_AT_A_FAULT = "differs in the test's own call too, where a fault of other links lies"


def mask_of(hit: Hit, observations: Sequence[Observation], faulty: Iterable[Site]) -> str | None:
    """Why the hit does not count: the copy has other paths, or another fault explains it."""
    if any(site.is_same(hit.site) for site in faulty):
        return _AT_A_FAULT
    usual = hit.reference.outputs.get(hit.name)
    asked = (each for each in observations if each.mix.get(QUESTION) == OTHER_PATHS)
    follows = hit.name != CRASH and any(each.outputs.get(hit.name) != usual for each in asked)
    return _FOLLOWS_PATHS if follows else None

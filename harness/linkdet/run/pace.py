"""Whether the bundled cases are on course to end within two minutes."""

from collections.abc import Iterable, Mapping

from linkdet.report.model import CaseResult

# Less than two minutes, since findings take time too, and some late cases are slow.
SUITE_SECONDS = 85


def is_behind(efforts: Mapping[str, float], results: Iterable[CaseResult], jobs: int) -> bool:
    """`efforts` has each bundled case that applies, by its name.

    A case with a finding does not count, or tracing one bug would make the run miss another.
    """
    counted = [each for each in results if each.name in efforts and not each.findings]
    # A case has to be compiled and to get its first round, whatever its effort.
    done = sum(1 + efforts[each.name] for each in counted)
    total = len(efforts) + sum(efforts.values())
    return sum(each.seconds for each in counted) * total > SUITE_SECONDS * jobs * done

"""The faults of released linkers, from their profiles, as allowances."""

from linkdet.config import Allowance
from linkdet.linkers.identify import Linker


class _Released(Allowance, kw_only=True):
    @property
    def excuse(self) -> str:
        return f"a known fault of this release: {self.reason}"


def released_faults(linker: Linker) -> list[Allowance]:
    return [
        _Released(case=case, output=one.output, key=one.key, trigger=one.trigger, reason=one.reason)
        for one in linker.released_faults
        for case in one.cases
    ]

"""What a run is held against: linkdet.toml, the linker's profile, and any baseline."""

from collections import defaultdict
from collections.abc import Sequence

from linkdet.config import Allowance, Config
from linkdet.linkers.profile import ReleasedFault
from linkdet.system.text import is_pattern


class _Released(Allowance, kw_only=True):
    @property
    def excuse(self) -> str:
        return f"a known fault of this release: {self.reason}"


class Expectations:
    def __init__(
        self, config: Config, released: Sequence[ReleasedFault] = (), has_baseline: bool = False
    ) -> None:
        self.config, self.has_baseline = config, has_baseline
        known = (
            _Released(case=case, output=f.output, key=f.key, trigger=f.trigger, reason=f.reason)
            for f in released
            for case in f.cases
        )
        # By the one case that they name, or None. A file may hold very many.
        self._by_case: defaultdict[str | None, list[Allowance]] = defaultdict(list)
        for entry in (*config.allow, *known):
            for case in {None} if any(map(is_pattern, entry.cases)) else {*entry.cases}:
                self._by_case[case].append(entry)
        self._found: dict[tuple[str, str, str], list[Allowance]] = {}

    def has_adopted(self, suite: int) -> bool:
        """Against a baseline, what is new is a failure whatever found it."""
        return self.has_baseline or suite <= self.config.adopted

    def allowances(self, case: str, output: str, place_key: str) -> list[Allowance]:
        """The allowances that name the place, whatever their triggers."""
        if (question := (case, output, place_key)) not in self._found:
            self._found[question] = [
                entry
                for entry in (*self._by_case.get(case, ()), *self._by_case[None])
                if entry.names(case, output, place_key)
            ]
        return self._found[question]

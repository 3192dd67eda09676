"""Why a fault may not count. Each excuse names certain sites, and switches nothing off."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from linkdet.conditions.linker_path import LinkerPath
from linkdet.config import Allowance
from linkdet.report.faults import RACE_CONDITIONS, key_matches
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import CONTROLS, MixKey
from linkdet.verdict.triggers import Trigger


@dataclass(frozen=True)
class ByDesign:
    """The places with these keys record the value of a condition on purpose."""

    condition: str
    keys: str
    why: str


@dataclass(frozen=True, kw_only=True)
class Excuses:
    allowances: Sequence[Allowance] = ()
    # The names by which an allowance knows the case and its outputs.
    case: str = ""
    shown: Callable[[str], str] = str
    # The conditions that are off. Time passes all the same.
    off: frozenset[str] = frozenset()
    # Sites that are proven to follow the command line.
    recorded: frozenset[Site] = frozenset()
    by_design: Sequence[ByDesign] = ()
    # Outputs that the linker was asked to write in the background.
    background: frozenset[str] = frozenset()
    # (site, what its trigger needs): what the baseline showed
    old_faults: Mapping[tuple[Site, MixKey], str] = field(default_factory=dict)

    def of(self, site: Site, trigger: Trigger, name: str) -> str | None:
        """`name` is the output's own, where the site has a pattern for it."""
        names = {*trigger.names, *(RACE_CONDITIONS if trigger.is_race else ())}
        names.update(trigger.mix.keys() - {*CONTROLS} if trigger.narrowed else ())
        for entry, output in itertools.product(self.allowances, (site.output, name)):
            if entry.names(self.case, self.shown(output), site.key, names):
                return entry.excuse
        for rule in self.by_design:
            if (rule.condition, "") in trigger.needs and key_matches(site.key, rule.keys):
                return rule.why
        if site in self.recorded and (LinkerPath.name, "") in trigger.needs:
            return "this place records the command line, which starts with the linker's path"
        if off := sorted(self.off.intersection(trigger.names)):
            return f"it needs `{off[0]}`, which is switched off"
        return self.old_faults.get((site, trigger.needs))

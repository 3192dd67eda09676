"""Which sorts and walks of wild, qld and mold get a tie from a bundled case, and the rest.

LINKERS names the linkers, and MOLD_SOURCE is mold's source. TIES is a folder that keeps the builds
and each case's log. BREAK is the number of sites to break afterwards, drawn with SEED.
"""

import contextlib
import functools
import os
import random
from dataclasses import dataclass
from pathlib import Path

import tomli

from benchmarks.measure import say
from benchmarks.ties.builds import BUILDERS, Build
from benchmarks.ties.rewrite import Site
from benchmarks.ties.survey import Input, survey
from linkdet.cases.discover import discover
from linkdet.run.case import CaseCheck, Floor
from linkdet.run.session import Options, Session, open_session
from linkdet.system.version import FIRST_SUITE, SUITE

_REASONS = tomli.loads(Path(__file__).with_name("reasons.toml").read_text())
# The sizes from which rayon and TBB sort in parallel.
_PARALLEL_FROM = {"wild": 2001, "qld": 2001, "mold": 500}
# To save time, a broken site's cases run one by one until it shows, each with a few relinks.
_ENOUGH_TIES, _RELINKS = 8, 6


@dataclass
class Measured:
    build: Build
    site: Site
    cases: dict[str, Input]

    def tying(self) -> list[str]:
        """The cases that give it a tie at a size that counts: first small ones with many ties."""
        least = _PARALLEL_FROM[self.build.name] if self.site.kind == "parallel sort" else 2
        ranks = {
            name: (-min(given.ties, _ENOUGH_TIES), given.largest)
            for name, given in self.cases.items()
            if given.largest_tied >= least
        }
        return sorted(ranks, key=ranks.__getitem__)

    def reason(self, table: str) -> str | None:
        reasons = _REASONS[self.build.name].get(table, {}).items()
        return next((why for why, sites in reasons if self.site.name in sites.split()), None)

    def counts(self) -> bool:
        """A measured tie overrules a claim that there can be none."""
        return not self.reason("harmless") and bool(self.tying() or not self.reason("cannot_tie"))

    def best(self) -> str:
        inputs = self.cases.values()
        largest = max((each.largest for each in inputs), default=0)
        tied = max((each.largest_tied for each in inputs), default=0)
        return f"{largest:,} items, {tied:,} with a tie" if inputs else "not reached"


def measured(build: Build, suite: int, folder: Path) -> list[Measured]:
    cases = [case.as_of(suite) for case in discover([])[0] if case.spec.since <= suite]
    found = survey(build, (case for case in cases if not case.uses_gpu), folder)
    sites = [Measured(build, site, found.get(site.name, {})) for site in build.sites]
    return [each for each in sites if not any(given.is_ordered for given in each.cases.values())]


def run(folder: Path) -> None:
    folder = Path(os.environ.get("TIES", folder)).absolute()
    counted: list[Measured] = []
    for name in os.environ.get("LINKERS", " ".join(BUILDERS)).split():
        build = BUILDERS[name](folder)
        sites = measured(build, SUITE, folder)
        own = [each for each in sites if each.counts()]
        old = {each.site for each in measured(build, FIRST_SUITE, folder) if each.tying()}
        before, now = sum(each.site in old for each in own), sum(bool(e.tying()) for e in own)
        say(
            f"{name}: {len(own)} of {len(sites)} sites can affect an output",
            f"suite {FIRST_SUITE} ties {before} ({before / len(own):.0%}),"
            f" suite {SUITE} ties {now} ({now / len(own):.0%})",
        )
        for each in sites:
            if not each.counts():
                print(f"  {each.site.name}: {each.reason('harmless') or each.reason('cannot_tie')}")
            elif not each.tying():
                why = each.reason("gaps") or "no reason is known"
                print(f"  {each.site.name}: A GAP in a {each.site.kind} ({each.best()}): {why}")
        counted += own
    if number := int(os.environ.get("BREAK", "30")):
        drawn = random.Random(int(os.environ.get("SEED", "0"))).sample(counted, number)
        found = sum(is_found(each, folder) for each in drawn)
        say("broken sites that a run finds", f"{found} of {number}")


def is_found(broken: Measured, folder: Path) -> bool:
    """A default run has these cases among its own, and gives each more relinks."""
    build, label = broken.build, f"  {broken.build.name} {broken.site.name}"
    with _session(build.with_setting(f"break {broken.site.name}", folder / "broken")) as session:
        for case in broken.tying():
            # The linker's own faults do not count.
            if (found := _failures(session, case)) and (new := found - _own(build.program, case)):
                say(label, f"{case}: {', '.join(sorted(new)):.100}")
                return True
    say(label, f"MISSED in {len(broken.tying())} cases with a tie")
    return False


def _session(linker: Path) -> contextlib.AbstractContextManager[Session]:
    """A shuffle needs no schedule, and those are slow in a build that is not optimised."""
    return open_session(Options(linker=str(linker), vary=["-schedule"], gpu="off"))


def _failures(session: Session, name: str) -> set[str]:
    """Only the verdict counts here, so no fault is explained."""
    (case,) = discover([], [name])[0]
    with contextlib.closing(CaseCheck(session, case)) as check:
        result = check.begin(Floor(relinks=_RELINKS)).result
    failed = {"it fails"} if result.status == "failed" else set()
    return failed | {finding.key for finding in result.findings if finding.level == "failure"}


@functools.cache
def _own(linker: Path, name: str) -> set[str]:
    with _session(linker) as session:
        return _failures(session, name)

"""What all relinks of one worker share, and what it has learnt about each linker."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.cases.case import Case
from linkdet.cases.workspace import Workspace
from linkdet.conditions.catalogue import Catalogue
from linkdet.config import Config
from linkdet.linkers.environment import clean_environment
from linkdet.linkers.identify import Linker, identify
from linkdet.linkers.other_builds import identify_other_build
from linkdet.linkers.trivial_link import TrivialLink
from linkdet.native.helpers import Helpers, Route, load
from linkdet.report.model import CaseResult
from linkdet.system.cache import cache_folder
from linkdet.system.folders import scratch_folder
from linkdet.verdict.observation import Observation

# How requests get to each linker, by its command.
Routes = dict[tuple[str, ...], Route]


@dataclass
class LinkerFacts:
    trivial_link: TrivialLink
    # For each set of flags, the trivial links that asked whether it takes them.
    answers: dict[tuple[str, ...], list[Observation]] = field(default_factory=dict)
    # Whether it leaves an idle process behind, which is then not waited for again.
    lingers: bool = False
    # The files with its own code, once a scheduled link has told.
    modules: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Harness:
    # The linker under test.
    linker: Linker
    config: Config
    catalogue: Catalogue
    helpers: Helpers
    env: dict[str, str]
    scratch: Path
    cache: Path
    seed: int = 0
    routes: Routes = field(default_factory=dict)
    _facts: dict[tuple[str, ...], LinkerFacts] = field(default_factory=dict)

    def facts(self, linker: Linker, format: str = "") -> LinkerFacts:
        """One program may take other flags for each format or flavour, as lld and wild do."""
        formats = [each for each in linker.profile.formats[1:] if each == format]
        key = (*linker.command, linker.profile.prefix, *formats)
        if key not in self._facts:
            folder = Path(tempfile.mkdtemp(dir=self.scratch))
            self._facts[key] = LinkerFacts(TrivialLink(linker, self.env, folder, formats))
        return self._facts[key]

    def workspace(
        self,
        case: Case,
        scratch: Path,
        linker: Linker | None = None,
        result: CaseResult | None = None,
    ) -> Workspace:
        """By default for the linker under test, and with a result that no report holds."""
        result = result or CaseResult(name=case.name, status="deterministic")
        return Workspace(
            case,
            linker or self.linker,
            result,
            scratch=scratch,
            cache=self.cache,
            env=self.env,
            helpers=self.helpers,
        )


@contextlib.contextmanager
def open_harness(
    linker: str, config: Config, seed: int = 0, other_builds: Mapping[str, str] = {}
) -> Iterator[Harness]:
    """`other_builds` has the command for each value of the condition `build`."""
    env = clean_environment(config.pass_env)
    identified = identify(linker, config.linker, env)
    builds = {
        value: identify_other_build(name, identified, config.linker, env)
        for value, name in other_builds.items()
    }
    catalogue = Catalogue(config.condition, builds)
    with scratch_folder() as scratch:
        cache = cache_folder(scratch / "cache")
        yield Harness(
            linker=identified,
            config=config,
            catalogue=catalogue,
            helpers=load(cache),
            env=env,
            scratch=scratch,
            cache=cache,
            seed=seed,
        )

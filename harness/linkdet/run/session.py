"""What all cases of one run share: the options, the linkers, the conditions and the folders."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.cases.case import Case
from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.conditions.catalogue import Catalogue
from linkdet.config import Config
from linkdet.linkers.environment import clean_environment
from linkdet.linkers.identify import Linker, identify
from linkdet.native.helpers import Helpers, Route, load
from linkdet.report.model import CaseResult
from linkdet.run.out_folder import OutFolder
from linkdet.system.folders import cache_folder, scratch_folder
from linkdet.verify.gpu import GpuSettings, gpu_settings


@dataclass(kw_only=True)
class Options:
    linker: str
    baseline: str | None = None
    seed: int = 0
    # The relinks of each link; None leaves it to the schedule.
    relinks: int | None = None
    # Seconds to soak for.
    budget: float | None = None
    jobs: int = 1
    vary: list[str] = field(default_factory=list)
    config: Config = field(default_factory=Config)
    gpu: str = "auto"
    sanitize: str | None = None
    suppressions: Path | None = None


@dataclass(kw_only=True)
class Session:
    options: Options
    linker: Linker
    baseline: Linker | None
    catalogue: Catalogue
    helpers: Helpers
    gpu: GpuSettings
    env: dict[str, str]
    scratch: Path
    cache: Path
    # Where bundles go; without it, findings get none.
    out: OutFolder | None = None
    # What each worker has learnt about how to reach a linker, by its command.
    routes: dict[tuple[str, ...], Route] = field(default_factory=dict)

    def identify(self, name: str) -> Linker:
        return identify(name, self.options.config.linker, self.env)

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
            case, linker or self.linker, result, scratch=scratch, cache=self.cache, env=self.env
        )


@contextlib.contextmanager
def open_session(options: Options, out: OutFolder | None = None) -> Iterator[Session]:
    config = options.config
    env = clean_environment(config.pass_env)
    catalogue = Catalogue(config.condition)
    catalogue.enabled([*listed(config.vary), *options.vary])
    gpu = gpu_settings(options.gpu, options.sanitize, options.suppressions, config.sanitizer_skip)
    linker = identify(options.linker, config.linker, env)
    baseline = identify(options.baseline, config.linker, env) if options.baseline else None
    with scratch_folder() as scratch:
        cache = cache_folder(scratch / "cache")
        yield Session(
            options=options,
            linker=linker,
            baseline=baseline,
            catalogue=catalogue,
            helpers=load(cache),
            gpu=gpu,
            env=env,
            scratch=scratch,
            cache=cache,
            out=out,
        )

"""What all cases of one run share: the options, the linkers, the conditions and the folders."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from linkdet.cases.case import Case
from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.conditions.catalogue import Catalogue
from linkdet.config import Config
from linkdet.linkers.environment import clean_environment
from linkdet.linkers.identify import Linker, identify
from linkdet.native.helpers import Helpers, Route, load
from linkdet.relink.harness import Harness
from linkdet.report.model import CaseResult, Report
from linkdet.system.cache import cache_folder
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import scratch_folder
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
    # The patterns that chose the cases; empty if all of them run.
    only: list[str] = field(default_factory=list)
    vary: list[str] = field(default_factory=list)
    config: Config = field(default_factory=Config)
    gpu: str = "auto"
    sanitize: str | None = None
    suppressions: Path | None = None
    # Whether to find out which of the linker's functions the links run.
    reach: bool = False
    diff: Path | None = None
    require_reach: bool = False


class Out(Protocol):
    """Where bundles and the report go."""

    bundle_limit: int

    def room(self) -> int: ...

    def add_bundle(self, draft: Path, case_name: str, size: int) -> str | None: ...

    def write_json(self, report: Report) -> None: ...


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
    out: Out | None = None
    # The route to each linker, by its command, where it need not be found out.
    routes: dict[tuple[str, ...], Route] = field(default_factory=dict)
    # For each kind of fault, the time that this worker has spent on finding who wrote the bytes.
    writer_seconds: dict[str, float] = field(default_factory=dict)

    @cached_property
    def harness(self) -> Harness:
        seed = self.options.seed
        return Harness(self.catalogue, self.helpers, self.env, self.scratch, seed, self.routes)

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
            case,
            linker or self.linker,
            result,
            scratch=scratch,
            cache=self.cache,
            env=self.env,
            helpers=self.helpers,
        )


@contextlib.contextmanager
def open_session(options: Options, out: Out | None = None) -> Iterator[Session]:
    config = options.config
    env = clean_environment(config.pass_env)
    catalogue = Catalogue(config.condition)
    catalogue.enabled([*listed(config.vary), *options.vary])
    gpu = gpu_settings(options.gpu, options.sanitize, options.suppressions, config.sanitizer_skip)
    linker = identify(options.linker, config.linker, env)
    baseline = identify(options.baseline, config.linker, env) if options.baseline else None
    with scratch_folder() as scratch:
        cache = cache_folder(scratch / "cache")
        session = Session(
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
        if baseline:
            _require_start(session, baseline)
        yield session


def _require_start(session: Session, baseline: Linker) -> None:
    """A baseline that links nothing would make every failure look like an old one."""
    if baseline.kind == "unknown" and session.linker.kind != "unknown":
        trivial = session.harness.facts(baseline).trivial_link
        if not trivial.works:
            said = trivial.link(["--version"]).describe()
            raise LinkdetError(f"the baseline {baseline.path} cannot link anything: it {said}")

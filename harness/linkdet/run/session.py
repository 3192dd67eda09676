"""What all cases of one run share: the options, the linkers, the conditions and the folders."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from linkdet.bundle.write import Out
from linkdet.cases.spec import listed
from linkdet.config import Config
from linkdet.linkers.identify import Linker, identify
from linkdet.reach.diff import read_diff
from linkdet.reach.record import ReachRecord
from linkdet.relink.harness import Harness, open_harness
from linkdet.run.deadline import Deadline
from linkdet.system.errors import LinkdetError
from linkdet.verdict.expectations import Expectations
from linkdet.verify.gpu_settings import GpuSettings, gpu_settings


@dataclass(kw_only=True)
class Options:
    linker: str
    baseline: str | None = None
    other_builds: list[str] = field(default_factory=list)
    seed: int = 0
    # The relinks of each link; None leaves it to the allocator.
    relinks: int | None = None
    # Seconds to soak for.
    budget: float | None = None
    deadline: Deadline | None = None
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
    # Whether every case tries every value and narrows every trigger, as linkdet.toml needs.
    is_for_init: bool = False


@dataclass(kw_only=True)
class Session(Harness):
    options: Options
    baseline: Linker | None
    gpu: GpuSettings
    # Where bundles go; without it, findings get none.
    out: Out | None = None

    @cached_property
    def expectations(self) -> Expectations:
        return Expectations(self.options.config, self.linker.released_faults, bool(self.baseline))

    @cached_property
    def reach(self) -> ReachRecord | None:
        """The first use reads the diff."""
        options = self.options
        if not options.reach:
            return None
        diff = read_diff(options.diff) if options.diff else None
        folder, waivers = self.scratch / "reach", options.config.waive
        return ReachRecord(folder, diff, waivers, required=options.require_reach)

    def identify(self, name: str) -> Linker:
        return identify(name, self.options.config.linker, self.env)


@contextlib.contextmanager
def open_session(options: Options, out: Out | None = None) -> Iterator[Session]:
    config = options.config
    gpu = gpu_settings(options.gpu, options.sanitize, options.suppressions, config.sanitizer_skip)
    builds = {str(at): name for at, name in enumerate(dict.fromkeys(options.other_builds), 1)}
    with open_harness(options.linker, config, options.seed, builds) as harness:
        harness.catalogue.enabled([*listed(config.vary), *options.vary])
        session = Session(**vars(harness), options=options, baseline=None, gpu=gpu, out=out)
        if options.baseline:
            session.baseline = session.identify(options.baseline)
            _require_start(session, session.baseline)
        yield session


def _require_start(session: Session, baseline: Linker) -> None:
    """A baseline that links nothing would make every failure look like an old one."""
    if baseline.kind == "unknown" and session.linker.kind != "unknown":
        trivial = session.facts(baseline).trivial_link
        if not trivial.works:
            said = trivial.link(["--version"]).describe()
            raise LinkdetError(f"the baseline {baseline.path} cannot link anything: it {said}")

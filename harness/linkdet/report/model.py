"""The report: what `run` writes to `report.json`, and what every renderer reads.

Fields beyond the documented contract have defaults, so that older reports keep opening.
"""

from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct

from linkdet.report.explanation import Cause, Echo, Picture
from linkdet.report.faults import MACHINE
from linkdet.report.losses import Loss

SCHEMA = 1

Verdict = Literal["deterministic", "divergent", "failed", "error"]
Status = Literal["deterministic", "divergent", "failed", "error", "skipped"]
Kind = Literal["output", "crash", "messages", "sanitizer"]
Level = Literal["failure", "warning", "notice"]
# What the kernel draws anew for each process.
Drawn = Literal["hash-seed", "addresses"]
# Why a changed line is the likeliest.
Lead = Literal["raced", "wrote", "parted", "construct", "ran"]

# Worst first.
LEVELS: tuple[Level, ...] = get_args(Level)
EXIT_STATUS: dict[Verdict, int] = {"deterministic": 0, "divergent": 1, "failed": 1, "error": 2}


class Location(Struct, kw_only=True):
    """A line of a source file. The path is absolute, as the run saw it."""

    path: str
    line: int = 1


class Tally(Struct, kw_only=True):
    """How often a finding showed under one mix of conditions."""

    mix: str
    hits: int
    links: int


class Frame(Struct, kw_only=True):
    """One level of a stack in the linker. Without symbols, `function` is "module+0xoffset"."""

    function: str
    # As the linker's debug information spells it.
    file: str | None = None
    line: int | None = None


class SourceLine(Struct):
    """A line of a diff. One that was removed has the number of the line after it."""

    number: int
    # "+", "-" or " "
    mark: str
    text: str


class Excerpt(Struct, kw_only=True):
    file: str
    lines: list[SourceLine]


class Source(Struct, kw_only=True):
    """Where in the linker a finding comes from. Innermost first, without system libraries."""

    # The stack at the pause that decides the output.
    raced: list[Frame] = []
    # The stack that wrote the first byte of the cause.
    wrote: list[Frame] = []
    # True if nobody wrote that byte; `wrote` then has the writer of the bytes before it.
    unwritten: bool = False
    # Two links that differ only in this give other bytes.
    follows: Drawn | None = None
    # The changed lines that the finding's link ran, the likeliest first. Files are as in the diff.
    changed: list[Frame] = []
    lead: Lead | None = None
    # The diff around the likeliest line of each of the likeliest hunks.
    excerpts: list[Excerpt] = []


class Finding(Struct, kw_only=True):
    kind: Kind
    level: Level
    output: str | None = None
    sizes: tuple[int, int] | None = None
    offset: int | None = None
    triggers: list[str] = []
    bundle: str | None = None
    cause: Cause | None = None
    echoes: list[Echo] = []
    notes: list[str] = []
    key: str = ""
    # What happened, where sizes and an offset cannot say it: a crash, a sanitizer's record.
    message: str | None = None
    evidence: list[Tally] = []
    advice: str | None = None
    # Why the level is `notice`: the reason in linkdet.toml, or the baseline's counts.
    excused: str | None = None
    # The program at fault, when it is not the linker under test: "nvlink".
    tool: str | None = None
    location: Location | None = None
    picture: Picture | None = None
    # The link's arguments, and the input files that the cause lies in.
    command: list[str] = []
    inputs: list[str] = []
    # Whether the bundle holds a schedule that shows it on every link.
    exact: bool = False
    source: Source | None = None
    # How often it showed in the planned relinks that have its trigger.
    frequency: Tally | None = None
    # For the trigger `machine`: each of its parts that the fault needs, and what the linker asked.
    questions: dict[str, str] = {}
    # Those questions as `[[allow]]` names them. Within a part, any one of them shows the fault.
    question_names: list[str] = []

    @property
    def causes(self) -> list[str]:
        """The triggers, with `machine` replaced by its parts."""
        parts = [*self.questions] or [MACHINE]
        return [each for name in self.triggers for each in (parts if name == MACHINE else [name])]


class Coverage(Struct, kw_only=True):
    """What a case's relinks were worth."""

    relinks: int = 0
    # Relinks that ran with more than one thread; only these can show a race.
    concurrent: int = 0
    # condition: the relinks in which it took effect
    conditions: dict[str, int] = {}
    # condition: the values that it took
    settings: dict[str, list[str]] = {}
    # condition or value: why it could not take effect
    not_applied: dict[str, str] = {}
    # The conditions that the user switched off, or that are off unless asked for.
    off: list[str] = []
    # Each difference that was left out of the comparison, and why.
    masks: list[str] = []
    # The options, inputs and links of a bundled case that the linker does not take.
    left_out: list[str] = []
    # Each limit that cut the work short.
    caps: list[str] = []
    # A kind of mix that can show a race: the fewest relinks that any link of the case had with it.
    race_links: dict[str, int] = {}
    # The conditions that were on, but that no relink had, because there were too few.
    not_tried: list[str] = []
    # Each thing that the linker asked of the machine: the condition that varied it, if any did.
    asked: dict[str, str | None] = {}

    @property
    def applied(self) -> set[str]:
        """Each condition that took effect, and each "condition=value"."""
        values = (f"{name}={value}" for name, each in self.settings.items() for value in each)
        return {*self.settings, *values}


class CaseResult(Struct, kw_only=True):
    name: str
    status: Status
    reason: str | None = None
    links: int = 0
    findings: list[Finding] = []
    coverage: Coverage | None = None
    notes: list[str] = []
    # The `link` line of the case's test.toml; None for a bundled case.
    location: Location | None = None
    seconds: float = 0.0
    # The tools of compute-sanitizer that checked the case's program.
    sanitized: list[str] = []
    losses: list[Loss] = []
    # Whether the case ran, but compared no link that succeeds.
    refusals_only: bool = False
    # The relinks that the baseline did. `links` has only the calls of the linker under test.
    baseline_links: int = 0

    @property
    def is_broken(self) -> bool:
        """Whether the case failed, or could not be tested."""
        return self.status in ("failed", "error")


class LinkerInfo(Struct, kw_only=True):
    kind: str
    version: str
    sha256: str
    path: str = ""


class Shard(Struct, kw_only=True):
    index: int
    count: int
    # Digest of all case names before splitting: shards of one run agree on it.
    selection: str = ""


class ChangedFunction(Struct, kw_only=True):
    """A function that the diff touches, at its first changed line."""

    file: str
    line: int
    function: str
    reached: bool
    # Its changed lines that have code, in groups that no unchanged code interrupts.
    code_lines: list[list[int]] = []
    # Those of them that no link ran: without a waiver, and with one.
    unreached_lines: list[int] = []
    waived_lines: list[int] = []
    # Whether it did not run, and need not.
    waived: bool = False
    waiver: str | None = None
    # The lines that ran beside another thread, and those of them at which some link paused none.
    concurrent_lines: list[int] = []
    unpaused_lines: list[int] = []


class Reach(Struct, kw_only=True):
    """How much of the linker's code the run's links ran."""

    functions: int = 0
    reached: int = 0
    # Those that ran while another thread could run too.
    concurrent: int = 0
    changed: list[ChangedFunction] = []
    # What could not be told, and what would help.
    notes: list[str] = []
    # Whether a changed function that no link reached fails the run.
    required: bool = False
    # Why it could not be told which changed functions ran. With `required`, that is an error.
    unknown: str | None = None
    # Which functions `reached` and `concurrent` count, for merging shards: see `reach.packed`.
    reached_set: str = ""
    concurrent_set: str = ""
    # The functions in which a thread was paused. None in a report that did not count them.
    paused: int | None = None
    paused_set: str = ""
    # The cases that were made at a larger size, for changed lines that nothing had run.
    enlarged: list[str] = []

    @property
    def unreached(self) -> list[ChangedFunction]:
        return [each for each in self.changed if not (each.reached or each.waived)]


class Report(Struct, kw_only=True):
    schema: int = SCHEMA
    verdict: Verdict
    seed: int = 0
    linker: LinkerInfo
    cases: list[CaseResult] = []
    # Why the run as a whole could not test, or did not finish.
    error: str | None = None
    warnings: list[str] = []
    baseline: LinkerInfo | None = None
    # In the order of the values of the condition `build`, which count from 1.
    other_builds: list[LinkerInfo] = []
    shard: Shard | None = None
    # Entries of linkdet.toml's `allow` that matched nothing here.
    unused_allowances: list[str] = []
    version: str = ""
    seconds: float = 0.0
    reach: Reach | None = None
    # With `--gpu require --sanitize`: the run cannot pass unless a program was sanitized.
    must_sanitize: bool = False

    @property
    def fixed(self) -> list[str]:
        """The allowances whose faults are gone. One shard cannot tell: another may show them."""
        return [] if self.shard else self.unused_allowances

    @property
    def changed_functions(self) -> list[ChangedFunction]:
        return self.reach.changed if self.reach else []

    def findings(self) -> Iterator[tuple[CaseResult, Finding]]:
        for case in self.cases:
            for finding in case.findings:
                yield case, finding

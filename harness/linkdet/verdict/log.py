"""The log: every call of the linker, and every loss. It is only ever added to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from linkdet.report.losses import Loss, LossKind
from linkdet.report.model import Finding
from linkdet.verdict.hits import Between
from linkdet.verdict.observation import OK, STREAMS, Observation


class ByDesign(NamedTuple):
    """The places with these keys record the value of a condition on purpose."""

    condition: str
    keys: str
    why: str


@dataclass(frozen=True, kw_only=True)
class LinkFacts:
    """What is known of a link before it is repeated."""

    # The conditions that are on, and those that are off.
    on: Sequence[str] = ()
    off: Sequence[str] = ()
    # How it is meant to end.
    ending: str = OK
    # An output's name, as people and allowances know it.
    shown: Callable[[str], str] = str
    # Whether the command line asks for a file.
    is_named: Callable[[str], bool] = lambda _name: False
    # The streams that carry only messages, and no output or map.
    messages: frozenset[str] = frozenset(STREAMS)
    # Outputs that the linker was asked to write in the background.
    background: frozenset[str] = frozenset()
    by_design: Sequence[ByDesign] = ()
    # The program, where it is not the linker under test.
    tool: str | None = None
    # What a link costs, from its inputs. A tiny one costs 1.
    cost: float = 1.0


@dataclass(eq=False)
class LinkLog:
    facts: LinkFacts
    # Tells where the outputs of two calls differ.
    between: Between
    observations: list[Observation] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    # The same link with the baseline, if that was asked and could do it.
    baseline: "LinkLog | None" = None
    # The same link with each remedy that was tried. The judge does not read these.
    trials: "list[LinkLog]" = field(default_factory=list)

    def lose(self, kind: LossKind, subject: str = "", why: str = "") -> None:
        if (loss := Loss(kind, subject, why)) not in self.losses:
            self.losses.append(loss)


class BaselineTrial(NamedTuple):
    """What the baseline made of a case that the linker does not do whole."""

    stop: Loss | None = None
    # The parts that it takes, and that the linker refuses even in the baseline's own link.
    takes: Sequence[str] = ()


@dataclass(eq=False, kw_only=True)
class CaseLog:
    name: str
    bundled: bool = False
    # The suite that it came in; 0 for a user's own.
    since: int = 0
    # Its makers call the linker unfinished in this format.
    is_experimental: bool = False
    # Whether it is a larger size of another case, which nobody asked for.
    is_extra: bool = False
    links: list[LinkLog] = field(default_factory=list)
    # What ended the case early.
    stop: Loss | None = None
    losses: list[Loss] = field(default_factory=list)
    baseline: BaselineTrial | None = None
    # Each command line that was only tried, to see whether the linker takes it, and its ending.
    tries: list[tuple[str, str]] = field(default_factory=list)
    # What running the linked programs showed.
    reported: list[Finding] = field(default_factory=list)
    # Differences that a GPU driver's own builds showed. They count unless relinks show one too.
    second_hand: list[Finding] = field(default_factory=list)
